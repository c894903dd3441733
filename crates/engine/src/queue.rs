//! A calendar queue: a bucket for each of the next cycles, and a heap for what lies beyond.

use crate::{Chain, Slab};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use units::Cycles;

const BUCKETS: u64 = 2048;

/// Events come out in order of time, and within a cycle in the order that they went in.
#[derive(Clone, Debug)]
pub struct EventQueue<E> {
    now: u64,
    events: Slab<E>,
    buckets: Box<[Chain; BUCKETS as usize]>,
    occupied: [u64; BUCKETS as usize / 64],
    /// Time, order of arrival and slot.
    distant: BinaryHeap<Reverse<(u64, u64, u32)>>,
    arrivals: u64,
}

impl<E: Copy> EventQueue<E> {
    pub fn new() -> Self {
        let buckets = Box::new([Chain::default(); BUCKETS as usize]);
        let (events, occupied, distant) = Default::default();
        Self { now: 0, events, buckets, occupied, distant, arrivals: 0 }
    }

    #[inline]
    pub fn now(&self) -> Cycles {
        Cycles(self.now)
    }

    /// A time in the past means now.
    #[inline]
    pub fn push(&mut self, at: Cycles, event: E) {
        let (at, slot) = (at.0.max(self.now), self.events.insert(event));
        if at - self.now < BUCKETS {
            self.file(at, slot);
        } else {
            self.arrivals += 1;
            self.distant.push(Reverse((at, self.arrivals, slot)));
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<E> {
        loop {
            if let Some(slot) = self.events.pop(&mut self.buckets[(self.now % BUCKETS) as usize]) {
                return Some(self.events.remove(slot));
            }
            if self.events.is_empty() {
                return None;
            }
            self.advance();
        }
    }

    #[inline]
    fn file(&mut self, at: u64, slot: u32) {
        let bucket = (at % BUCKETS) as usize;
        self.events.push(&mut self.buckets[bucket], slot);
        self.occupied[bucket / 64] |= 1 << (bucket % 64);
    }

    /// Moves on from an empty bucket to the next time at which something may happen.
    fn advance(&mut self) {
        let word = |time: u64| (time % BUCKETS / 64) as usize;
        self.occupied[word(self.now)] &= !(1 << (self.now % 64));
        if self.events.len() == self.distant.len() {
            self.now = self.distant.peek().map_or(self.now, |next| next.0.0);
        } else {
            while self.occupied[word(self.now)] >> (self.now % 64) == 0 {
                self.now = (self.now / 64 + 1) * 64;
            }
            self.now +=
                u64::from((self.occupied[word(self.now)] >> (self.now % 64)).trailing_zeros());
        }
        while let Some(&Reverse((at, _, slot))) = self.distant.peek()
            && at - self.now < BUCKETS
        {
            self.distant.pop();
            self.file(at, slot);
        }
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
        fn events_leave_in_order_of_time_then_arrival(
            delays in prop::collection::vec(prop::option::of(prop_oneof![0..4u64, 0..9000u64]), 1..300),
        ) {
            let (mut queue, mut expected) = (EventQueue::new(), std::collections::BTreeSet::new());
            for (id, delay) in delays.into_iter().chain([None; 300]).enumerate() {
                if let Some(delay) = delay {
                    expected.insert((queue.now() + Cycles(delay), id));
                    queue.push(queue.now() + Cycles(delay), id);
                } else {
                    prop_assert_eq!(queue.pop().map(|id| (queue.now(), id)), expected.pop_first());
                }
            }
        }
    }
}
