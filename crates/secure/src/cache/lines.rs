//! The lines and the MSHRs of one cache. They name slots, and hold no bytes.

use super::{CacheSize, MOST_BLOCKS_PER_LINE, Slot};
use engine::SetCache;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

#[derive(Clone)]
pub struct Cache {
    pub lines: SetCache<Line>,
    pub sets: u64,
    pub ways: usize,
    pub taken: Vec<bool>,
    pub mshrs: FxHashMap<u64, Slot>,
    /// The MSHRs, oldest first.
    pub arriving: VecDeque<Slot>,
    /// The block that was found last, if no line has moved since. Finding it again changes nothing.
    pub last: (u64, Slot),
}

#[derive(Clone, Copy)]
pub struct Line {
    pub slots: [Slot; MOST_BLOCKS_PER_LINE],
    pub place: u32,
}

pub const ABSENT: Slot = Slot(u32::MAX);
pub const NO_BLOCK: (u64, Slot) = (u64::MAX, ABSENT);

impl Default for Line {
    fn default() -> Self {
        Self { slots: [ABSENT; _], place: 0 }
    }
}

impl Cache {
    pub fn new(size: CacheSize, line_bytes: u64) -> Self {
        Self::sized((size.bytes.0 / line_bytes / u64::from(size.ways)).max(1), size.ways as usize)
    }

    pub fn sized(sets: u64, ways: usize) -> Self {
        Self {
            lines: SetCache::new(sets as usize, ways as u16),
            sets,
            ways,
            taken: vec![false; sets as usize * ways],
            mshrs: FxHashMap::default(),
            arriving: VecDeque::new(),
            last: NO_BLOCK,
        }
    }

    #[inline]
    pub fn set_of(&self, line: u64) -> usize {
        let is_masked = self.sets & (self.sets - 1) == 0;
        (if is_masked { line & (self.sets - 1) } else { line % self.sets }) as usize
    }

    /// The line with this number, and the one that it has just replaced.
    #[inline]
    pub fn line_for(&mut self, number: u64, place: Option<usize>) -> (&mut Line, Option<Line>) {
        self.last = NO_BLOCK;
        let set = self.set_of(number);
        if let Some(way) = self.lines.find(set, number) {
            return (&mut self.lines[way], None);
        }
        let inserted = self.lines.insert(set, number, Line::default(), |_| true);
        let (way, replaced) = inserted.expect("a set has at least one way");
        let replaced = replaced.map(|(_, line)| line);
        let vacant = || (set * self.ways..).find(|&place| !self.taken[place]);
        let place = replaced.map(|line| line.place as usize).or(place).or_else(vacant);
        let place = place.unwrap_or_default();
        self.taken[place] = true;
        self.lines[way].place = place as u32;
        (&mut self.lines[way], replaced)
    }
}
