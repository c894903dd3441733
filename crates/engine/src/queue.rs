//! A calendar queue: a bucket for each of the next cycles, and a heap for what lies beyond.

use crate::Slab;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use units::Cycles;

const BUCKETS: u64 = 2048;

/// Events come out in order of time, and within a cycle in the order that they went in.
#[derive(Clone, Debug)]
pub struct EventQueue<E> {
    now: u64,
    buckets: Box<[Vec<E>; BUCKETS as usize]>,
    /// How many of this cycle's events have been taken.
    taken: usize,
    /// The buckets that are not empty, as bits and as a count.
    occupied: [u64; BUCKETS as usize / 64],
    in_use: usize,
    /// The storage of emptied buckets, which is used again while the host still has it cached.
    spare: Vec<Vec<E>>,
    /// Time, order of arrival and slot.
    distant: BinaryHeap<Reverse<(u64, u64, u32)>>,
    distant_events: Slab<E>,
    arrivals: u64,
}

impl<E: Copy> EventQueue<E> {
    pub fn new() -> Self {
        let buckets = Box::new([const { Vec::new() }; BUCKETS as usize]);
        let (now, taken, occupied, in_use, spare, distant, distant_events) = Default::default();
        Self { now, buckets, taken, occupied, in_use, spare, distant, distant_events, arrivals: 0 }
    }

    #[inline]
    pub fn now(&self) -> Cycles {
        Cycles(self.now)
    }

    /// A time in the past means now.
    #[inline(always)]
    pub fn push(&mut self, at: Cycles, event: E) {
        let at = at.0.max(self.now);
        // An empty bucket has no storage, so this cannot skip marking it.
        let bucket = &mut self.buckets[(at % BUCKETS) as usize];
        if at - self.now < BUCKETS && bucket.len() < bucket.capacity() {
            bucket.push(event);
        } else {
            self.file(at, event);
        }
    }

    /// The next event of this cycle.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<E> {
        let event = *self.buckets[(self.now % BUCKETS) as usize].get(self.taken)?;
        self.taken += 1;
        Some(event)
    }

    /// Once this cycle's events have been taken, moves on to the next that has any.
    #[inline]
    pub fn advance(&mut self) -> Option<()> {
        let bucket = (self.now % BUCKETS) as usize;
        if std::mem::take(&mut self.taken) > 0 {
            self.buckets[bucket].clear();
            self.spare.push(std::mem::take(&mut self.buckets[bucket]));
            self.occupied[bucket / 64] &= !(1 << (bucket % 64));
            self.in_use -= 1;
        }
        self.now = match self.in_use {
            0 => self.distant.peek()?.0.0,
            _ => self.first_occupied(self.now),
        };
        while let Some(&Reverse((at, _, slot))) = self.distant.peek()
            && at - self.now < BUCKETS
        {
            self.distant.pop();
            let event = self.distant_events.remove(slot);
            self.file(at, event);
        }
        Some(())
    }

    /// What is known so far of this cycle's events, and of those of the next cycle that has any.
    #[inline]
    pub fn upcoming(&self) -> [&[E]; 2] {
        let next = if self.in_use > 1 { self.first_occupied(self.now + 1) } else { self.now + 1 };
        [self.now, next].map(|time| &self.buckets[(time % BUCKETS) as usize][..])
    }

    #[inline(never)]
    fn file(&mut self, at: u64, event: E) {
        if at - self.now >= BUCKETS {
            self.arrivals += 1;
            let slot = self.distant_events.insert(event);
            return self.distant.push(Reverse((at, self.arrivals, slot)));
        }
        let bucket = (at % BUCKETS) as usize;
        if self.buckets[bucket].is_empty() {
            self.buckets[bucket] = self.spare.pop().unwrap_or_default();
            self.occupied[bucket / 64] |= 1 << (bucket % 64);
            self.in_use += 1;
        }
        self.buckets[bucket].push(event);
    }

    #[inline]
    fn first_occupied(&self, mut time: u64) -> u64 {
        loop {
            match self.occupied[(time % BUCKETS / 64) as usize] >> (time % 64) {
                0 => time = (time / 64 + 1) * 64,
                bits => return time + u64::from(bits.trailing_zeros()),
            }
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
                    let next = queue.pop().or_else(|| queue.advance().and_then(|()| queue.pop()));
                    prop_assert_eq!(next.map(|id| (queue.now(), id)), expected.pop_first());
                }
            }
        }
    }
}
