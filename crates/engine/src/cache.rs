//! The tags and LRU order of a cache. What a line holds, and its sectors, are the owner's concern.

use crate::prefetch;
use std::ops::{Index, IndexMut};

const NONE: u32 = u32::MAX;
const VACANT: u64 = u64::MAX;

/// Look-ups are hashed, so 256 ways cost no more than four.
#[derive(Clone, Debug)]
pub struct Cache<T> {
    lines: Vec<Line<T>>,
    sets: Vec<Set>,
    ways: u32,
    buckets: Vec<u32>,
    /// Places that belong to no set.
    spare: Vec<u32>,
}

/// A place in a cache. Places are numbered from 0 in the order of their first use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Way(pub u32);

#[derive(Clone, Debug)]
#[repr(align(32))]
struct Line<T> {
    tag: u64,
    set: u32,
    /// The next line with the same hash.
    collision: u32,
    /// A set's lines form a ring, in which the newest line's `newer` is the oldest.
    newer: u32,
    older: u32,
    value: T,
}

#[derive(Clone, Copy, Debug)]
struct Set {
    oldest: u32,
    lines: u32,
}

impl<T> Cache<T> {
    pub fn new(sets: usize, ways: u32) -> Self {
        Self::sized(sets, ways, sets * ways as usize)
    }

    /// A single set that may be huge, of which about `expected` ways will be used.
    pub fn growing(ways: u32, expected: usize) -> Self {
        Self::sized(1, ways, expected.min(ways as usize))
    }

    fn sized(sets: usize, ways: u32, lines: usize) -> Self {
        let buckets = vec![NONE; (lines * 2).next_power_of_two()];
        let sets = vec![Set { oldest: NONE, lines: 0 }; sets];
        Self { lines: Vec::new(), sets, ways, buckets, spare: Vec::new() }
    }

    /// Empties the cache and gives it a new number of ways.
    pub fn reset(&mut self, ways: u32) {
        if !self.lines.is_empty() {
            self.lines.clear();
            self.spare.clear();
            self.buckets.fill(NONE);
            self.sets.fill(Set { oldest: NONE, lines: 0 });
        }
        self.ways = ways;
    }

    /// As [`Self::reset`], but the lines that are `kept` stay in their places.
    pub fn reset_except(&mut self, ways: u32, kept: impl Fn(&T) -> bool) {
        self.ways = ways;
        self.spare.clear();
        self.buckets.fill(NONE);
        self.sets.fill(Set { oldest: NONE, lines: 0 });
        for index in 0..self.lines.len() as u32 {
            let line = &mut self.lines[index as usize];
            let tag = std::mem::replace(&mut line.tag, VACANT);
            if tag != VACANT && kept(&line.value) {
                self.join_set(index);
                self.hash(Way(index), tag);
                self.touch(Way(index));
            } else {
                self.spare.push(index);
            }
        }
    }

    /// Finds a line without counting that as a use.
    #[inline]
    pub fn peek(&self, tag: u64) -> Option<Way> {
        let mut index = self.buckets[self.bucket(tag)];
        loop {
            let line = self.lines.get(index as usize)?;
            if line.tag == tag {
                return Some(Way(index));
            }
            index = line.collision;
        }
    }

    /// Finds a line and makes it the most recently used.
    #[inline]
    pub fn find(&mut self, tag: u64) -> Option<Way> {
        let way = self.peek(tag)?;
        self.touch(way);
        Some(way)
    }

    #[inline]
    pub fn touch(&mut self, way: Way) {
        let line = &self.lines[way.0 as usize];
        if line.newer == self.sets[line.set as usize].oldest {
            return;
        }
        self.make_oldest(way);
        let line = &self.lines[way.0 as usize];
        self.sets[line.set as usize].oldest = line.newer;
    }

    /// Puts a line in a vacant way, or in place of the oldest one that is `evictable`, and gives
    /// what it replaced. Fails if the set has neither.
    #[inline]
    pub fn insert(
        &mut self,
        set: usize,
        tag: u64,
        value: T,
        evictable: impl Fn(&T) -> bool,
    ) -> Option<(Way, Option<(u64, T)>)> {
        let (way, old) = if self.sets[set].lines < self.ways {
            (self.grow(set, value), None)
        } else {
            let way = self.oldest(set, |line| line.tag == VACANT || evictable(&line.value))?;
            let old_tag = self.unhash(way);
            let old = std::mem::replace(&mut self[way], value);
            (way, (old_tag != VACANT).then_some((old_tag, old)))
        };
        self.hash(way, tag);
        self.touch(way);
        Some((way, old))
    }

    /// Inserts a line in place of the oldest.
    #[inline]
    pub fn replace_oldest(&mut self, set: usize, tag: u64, value: T) -> (Way, Option<(u64, T)>) {
        self.insert(set, tag, value, |_| true).expect("a set has at least one way")
    }

    /// The least recently used line of a set that is `wanted`.
    pub fn victim(&self, set: usize, wanted: impl Fn(&T) -> bool) -> Option<Way> {
        self.oldest(set, |line| line.tag != VACANT && wanted(&line.value))
    }

    /// The line that [`Self::replace_oldest`] would evict, if the set has no room.
    pub fn next_victim(&self, set: usize) -> Option<Way> {
        let Set { oldest, lines } = self.sets[set];
        (lines == self.ways && self.tag(Way(oldest)) != VACANT).then_some(Way(oldest))
    }

    pub fn remove(&mut self, way: Way) {
        self.unhash(way);
        self.make_oldest(way);
    }

    #[inline]
    pub fn tag(&self, way: Way) -> u64 {
        self.lines[way.0 as usize].tag
    }

    #[inline]
    pub fn prefetch(&self, way: Way) {
        self.lines.get(way.0 as usize).into_iter().for_each(prefetch);
    }

    /// Prefetches the first thing that a look-up reads.
    #[inline]
    pub fn prefetch_bucket(&self, tag: u64) {
        prefetch(&self.buckets[self.bucket(tag)]);
    }

    /// The same for any look-up, if that is no more than so many lines of the host's cache.
    #[inline]
    pub fn prefetch_buckets(&self, most: usize) {
        let lines = self.buckets.iter().step_by(16);
        if lines.len() <= most {
            lines.for_each(prefetch);
        }
    }

    /// Prefetches what the set's next evictions read.
    #[inline]
    pub fn prefetch_victims(&self, set: usize) {
        let Set { oldest, lines } = self.sets[set];
        if lines == self.ways {
            let next = &self.lines[oldest as usize];
            self.prefetch_bucket(next.tag);
            self.prefetch(Way(next.newer));
        }
    }

    /// The lines of a set, the least recently used first.
    pub fn ways(&self, set: usize) -> impl Iterator<Item = Way> {
        self.ring(set).filter(|&index| self.lines[index as usize].tag != VACANT).map(Way)
    }

    #[inline]
    fn bucket(&self, tag: u64) -> usize {
        (tag.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.buckets.len() - 1)
    }

    #[inline]
    fn oldest(&self, set: usize, wanted: impl Fn(&Line<T>) -> bool) -> Option<Way> {
        let Set { oldest: mut index, lines } = self.sets[set];
        for _ in 0..lines {
            let line = &self.lines[index as usize];
            if wanted(line) {
                return Some(Way(index));
            }
            index = line.newer;
        }
        None
    }

    #[inline]
    fn ring(&self, set: usize) -> impl Iterator<Item = u32> {
        let Set { oldest, lines } = self.sets[set];
        let ring = std::iter::successors(Some(oldest), |&index| {
            self.lines.get(index as usize).map(|line| line.newer)
        });
        ring.take(lines as usize)
    }

    fn grow(&mut self, set: usize, value: T) -> Way {
        let line =
            Line { tag: VACANT, set: set as u32, collision: NONE, newer: NONE, older: NONE, value };
        let index = self.spare.pop().unwrap_or(self.lines.len() as u32);
        match self.lines.get_mut(index as usize) {
            Some(spare) => *spare = line,
            None => self.lines.push(line),
        }
        self.join_set(index);
        Way(index)
    }

    /// Counts a line into its set. Its first touch links it into the ring.
    fn join_set(&mut self, index: u32) {
        self.link(index, index);
        let set = &mut self.sets[self.lines[index as usize].set as usize];
        set.lines += 1;
        if set.oldest == NONE {
            set.oldest = index;
        }
    }

    #[inline]
    fn hash(&mut self, Way(index): Way, tag: u64) {
        let bucket = self.bucket(tag);
        let line = &mut self.lines[index as usize];
        line.tag = tag;
        line.collision = std::mem::replace(&mut self.buckets[bucket], index);
    }

    /// Puts a line next in turn for eviction.
    #[inline]
    pub fn make_oldest(&mut self, Way(index): Way) {
        let Line { set, newer, older, .. } = self.lines[index as usize];
        let oldest = std::mem::replace(&mut self.sets[set as usize].oldest, index);
        if oldest != index {
            self.link(older, newer);
            self.link(self.lines[oldest as usize].older, index);
            self.link(index, oldest);
        }
    }

    #[inline]
    fn link(&mut self, older: u32, newer: u32) {
        self.lines[older as usize].newer = newer;
        self.lines[newer as usize].older = older;
    }

    #[inline]
    fn unhash(&mut self, Way(index): Way) -> u64 {
        let line = &mut self.lines[index as usize];
        let (tag, after) = (std::mem::replace(&mut line.tag, VACANT), line.collision);
        if tag != VACANT {
            let bucket = self.bucket(tag);
            let mut link = &mut self.buckets[bucket];
            while *link != index {
                let next = *link as usize;
                link = &mut self.lines[next].collision;
            }
            *link = after;
        }
        tag
    }
}

impl<T> Index<Way> for Cache<T> {
    type Output = T;
    #[inline]
    fn index(&self, way: Way) -> &T {
        &self.lines[way.0 as usize].value
    }
}

impl<T> IndexMut<Way> for Cache<T> {
    #[inline]
    fn index_mut(&mut self, way: Way) -> &mut T {
        &mut self.lines[way.0 as usize].value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_behaves_like_a_list_for_each_set(
            ways in 1..5u32,
            steps in prop::collection::vec((0..20u64, prop::bool::weighted(0.2)), 1..200),
        ) {
            let (mut cache, mut lists) = (Cache::new(2, ways), [Vec::new(), Vec::new()]);
            for (tag, remove) in steps {
                let list = &mut lists[tag as usize % 2];
                let known = list.iter().position(|&old| old == tag).map(|index| list.remove(index));
                let way = cache.find(tag);
                prop_assert_eq!(way.map(|way| cache[way]), known);
                if remove {
                    way.into_iter().for_each(|way| cache.remove(way));
                    continue;
                }
                list.push(tag);
                if way.is_none() {
                    let evicted = (list.len() > ways as usize).then(|| list.remove(0));
                    let (_, old) = cache.replace_oldest(tag as usize % 2, tag, tag);
                    prop_assert_eq!(old.map(|(tag, _)| tag), evicted);
                }
            }
        }
    }

    #[test]
    fn a_reset_can_spare_lines_and_change_the_ways() {
        let mut cache = Cache::new(1, 4);
        let ways = [0, 1, 2, 3].map(|tag| cache.replace_oldest(0, tag, tag).0);
        cache.reset_except(3, |value| value % 2 == 1);
        let found = [0, 1, 2, 3].map(|tag| cache.peek(tag));
        assert_eq!(found, [None, Some(ways[1]), None, Some(ways[3])]);
        let evicted = [4, 5, 6, 7].map(|tag| cache.replace_oldest(0, tag, tag).1.map(|old| old.0));
        assert_eq!(evicted, [None, Some(1), Some(3), Some(4)]);
    }
}
