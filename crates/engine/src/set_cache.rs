//! The tags and LRU order of a cache with few ways. Unlike [`crate::Cache`], it searches a set in
//! place, so a look-up reads only a byte for each way and the line that it finds.

use crate::{Way, prefetch};
use std::ops::{Index, IndexMut};

/// `K` is the type of a tag, whose largest value is not used.
#[derive(Clone, Debug)]
pub struct SetCache<T, K = u64> {
    ways: usize,
    /// For each set, a byte of the hash of each way's tag, eight to a word.
    hashes: Vec<u64>,
    words: usize,
    oldest: Vec<u16>,
    lines: Vec<Line<T, K>>,
}

#[derive(Clone, Debug)]
struct Line<T, K> {
    tag: K,
    /// A set's ways form a ring, in which the newest one's `newer` is the oldest.
    newer: u16,
    older: u16,
    value: T,
}

pub trait Tag: Copy + Eq + Into<u64> {
    const VACANT: Self;
}

impl Tag for u32 {
    const VACANT: Self = Self::MAX;
}

impl Tag for u64 {
    const VACANT: Self = Self::MAX;
}

const EACH_BYTE: u64 = u64::MAX / 255;

impl<T: Copy + Default, K: Tag> SetCache<T, K> {
    pub fn new(sets: usize, ways: u16) -> Self {
        let line = |way: u16| Line {
            tag: K::VACANT,
            newer: (way + 1) % ways,
            older: way.checked_sub(1).unwrap_or(ways - 1),
            value: T::default(),
        };
        let words = usize::from(ways).div_ceil(8);
        let mut lines = Vec::with_capacity(sets * usize::from(ways));
        (0..sets).for_each(|_| lines.extend((0..ways).map(line)));
        Self {
            ways: ways.into(),
            hashes: vec![0; sets * words],
            words,
            oldest: vec![0; sets],
            lines,
        }
    }

    /// Finds a line without counting that as a use.
    #[inline(always)]
    pub fn peek(&self, set: usize, tag: K) -> Option<Way> {
        self.search(set, tag, |index| self.lines[index].tag == tag)
    }

    /// Finds a line and makes it the most recently used.
    #[inline(always)]
    pub fn find(&mut self, set: usize, tag: K) -> Option<Way> {
        self.peek(set, tag).inspect(|&way| self.touch(set, way))
    }

    #[inline(always)]
    pub fn touch(&mut self, set: usize, way: Way) {
        if self.lines[way.0 as usize].newer != self.oldest[set] {
            self.make_oldest(set, way);
            self.oldest[set] = self.lines[way.0 as usize].newer;
        }
    }

    /// Puts a line in place of the oldest one that is vacant or `evictable`, and gives what it
    /// replaced. Fails if the set has neither.
    #[inline(always)]
    pub fn insert(
        &mut self,
        set: usize,
        tag: K,
        value: T,
        evictable: impl Fn(&T) -> bool,
    ) -> Option<(Way, Option<(K, T)>)> {
        let can_go = |line: &Line<T, K>| line.tag == K::VACANT || evictable(&line.value);
        let first = set * self.ways;
        let mut index = first + usize::from(self.oldest[set]);
        if !can_go(&self.lines[index]) {
            index = self.ring(set).find(|&index| can_go(&self.lines[index]))?;
            self.make_oldest(set, Way(index as u32));
        }
        let way = index - first;
        let word = &mut self.hashes[set * self.words + way / 8];
        let shift = way % 8 * 8;
        *word = *word & !(0xff << shift) | hash(tag) << shift;
        let line = &mut self.lines[index];
        self.oldest[set] = line.newer;
        let old =
            (std::mem::replace(&mut line.tag, tag), std::mem::replace(&mut line.value, value));
        Some((Way(index as u32), (old.0 != K::VACANT).then_some(old)))
    }

    /// The line that is next in turn for eviction, unless the set has room.
    #[inline(always)]
    pub fn oldest(&self, set: usize) -> Option<&T> {
        let line = &self.lines[set * self.ways + usize::from(self.oldest[set])];
        (line.tag != K::VACANT).then_some(&line.value)
    }

    pub fn remove(&mut self, set: usize, way: Way) {
        self.lines[way.0 as usize].tag = K::VACANT;
        self.make_oldest(set, way);
    }

    /// Set by set, the least recently used first.
    pub fn oldest_first(&self) -> impl Iterator<Item = &T> {
        let lines = (0..self.oldest.len()).flat_map(|set| self.ring(set)).map(|at| &self.lines[at]);
        lines.filter(|line| line.tag != K::VACANT).map(|line| &line.value)
    }

    /// Puts a line next in turn for eviction.
    #[inline]
    fn make_oldest(&mut self, set: usize, way: Way) {
        let first = set * self.ways;
        let own = (way.0 as usize - first) as u16;
        let oldest = std::mem::replace(&mut self.oldest[set], own);
        if oldest != own {
            let lines = &mut self.lines[first..];
            let Line { newer, older, .. } = lines[usize::from(own)];
            link(lines, older, newer);
            link(lines, lines[usize::from(oldest)].older, own);
            link(lines, own, oldest);
        }
    }

    /// Prefetches the line that a look-up would probably find, or else replace.
    #[inline(always)]
    pub fn prefetch_for(&self, set: usize, tag: K) {
        match self.search(set, tag, |_| true) {
            Some(way) => self.prefetch(way),
            None => self.prefetch_victim(set),
        }
    }

    #[inline(always)]
    pub fn prefetch_victim(&self, set: usize) {
        prefetch(&self.lines[set * self.ways + usize::from(self.oldest[set])].newer);
    }

    #[inline(always)]
    pub fn prefetch(&self, way: Way) {
        prefetch(&self.lines[way.0 as usize].newer);
    }

    /// The first way with this tag's hash that is `wanted`.
    #[inline(always)]
    fn search(&self, set: usize, tag: K, wanted: impl Fn(usize) -> bool) -> Option<Way> {
        let pattern = hash(tag) * EACH_BYTE;
        for (word, hashes) in self.hashes[set * self.words..][..self.words].iter().enumerate() {
            // Sets the top bit of each byte that is zero, and seldom of another.
            let differences = hashes ^ pattern;
            let mut zeros = differences.wrapping_sub(EACH_BYTE) & !differences & EACH_BYTE << 7;
            while zeros != 0 {
                let way = word * 8 + zeros.trailing_zeros() as usize / 8;
                if way < self.ways && wanted(set * self.ways + way) {
                    return Some(Way((set * self.ways + way) as u32));
                }
                zeros &= zeros - 1;
            }
        }
        None
    }

    fn ring(&self, set: usize) -> impl Iterator<Item = usize> {
        let place = move |way: u16| set * self.ways + usize::from(way);
        let next = move |&index: &usize| Some(place(self.lines[index].newer));
        std::iter::successors(Some(place(self.oldest[set])), next).take(self.ways)
    }
}

#[inline(always)]
fn hash(tag: impl Tag) -> u64 {
    tag.into().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56
}

#[inline(always)]
fn link<T, K>(lines: &mut [Line<T, K>], older: u16, newer: u16) {
    lines[usize::from(older)].newer = newer;
    lines[usize::from(newer)].older = older;
}

impl<T, K> Index<Way> for SetCache<T, K> {
    type Output = T;
    #[inline]
    fn index(&self, way: Way) -> &T {
        &self.lines[way.0 as usize].value
    }
}

impl<T, K> IndexMut<Way> for SetCache<T, K> {
    #[inline]
    fn index_mut(&mut self, way: Way) -> &mut T {
        &mut self.lines[way.0 as usize].value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cache;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_behaves_like_the_hashed_cache(
            ways in 1..20u16,
            // So many that some hashes collide.
            tags in prop::collection::vec(0..u64::MAX, 60),
            steps in prop::collection::vec((0..60usize, 0..8u8), 1..300),
        ) {
            let mut flat = SetCache::new(2, ways);
            let mut hashed = Cache::new(2, ways.into());
            for (index, step) in steps {
                let tag = tags[index];
                let set = tag as usize % 2;
                let evictable = |old: &u64| !old.is_multiple_of(7);
                let ways = (flat.find(set, tag), hashed.find(tag));
                prop_assert_eq!(ways.0.map(|way| flat[way]), ways.1.map(|way| hashed[way]));
                match ways.0.zip(ways.1) {
                    Some((way, other)) if step == 0 => {
                        flat.remove(set, way);
                        hashed.remove(other);
                    }
                    Some(_) => {}
                    None => prop_assert_eq!(
                        flat.insert(set, tag, tag, evictable).map(|(_, old)| old),
                        hashed.insert(set, tag, tag, evictable).map(|(_, old)| old)
                    ),
                }
            }
        }
    }
}
