//! Infers allocations from the addresses that are copied or accessed.

use std::collections::BTreeMap;
use std::ops::Range;
use units::PAGE;

/// The driver packs allocations into blocks of this size, so a gap within one is allocated too.
const BLOCK: u64 = 2 << 20;

#[derive(Default)]
pub struct Footprint {
    ranges: Vec<Range<u64>>,
    /// What is accessed in each block, from the first page to the last.
    blocks: BTreeMap<u64, Range<u64>>,
    recent: Range<u64>,
}

impl Footprint {
    pub fn add_range(&mut self, range: Range<u64>) {
        self.ranges.push(pages(range));
    }

    #[inline]
    pub fn add(&mut self, addr: u64, bytes: u64) {
        if addr < self.recent.start || addr + bytes > self.recent.end {
            let new = pages(addr..addr + bytes);
            let known = self.blocks.entry(addr / BLOCK).or_insert(new.clone());
            *known = known.start.min(new.start)..known.end.max(new.end);
            self.recent = known.clone();
        }
    }

    pub fn allocations(mut self) -> Vec<Range<u64>> {
        self.ranges.extend(self.blocks.into_values());
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.dedup_by(|next, last| {
            let joined = next.start <= last.end || next.start / BLOCK == (last.end - 1) / BLOCK;
            last.end = if joined { last.end.max(next.end) } else { last.end };
            joined
        });
        self.ranges
    }
}

fn pages(range: Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)
}
