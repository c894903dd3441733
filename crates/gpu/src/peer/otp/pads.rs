//! One processor's pad buffers, and the ways to share them among its peers (figures 7 and 18).
//!
//! An entry starts on its next pad as soon as it is used or moved. Counters live apart from the entries, so
//! moving an entry throws a pad away but never repeats a counter.

use super::OtpStatistics;
use super::dynamic::{Allocator, apportion};
use super::{Miss, OtpParams};
use engine::Stats;
use engine::config::{Config, ConfigError};
use std::collections::VecDeque;
use units::Cycles;

/// Its place among a side's counts.
const MISS: usize = 2;

#[derive(Clone, Debug)]
pub enum Policy {
    Private,
    Shared,
    Cached,
    Dynamic(Allocator),
}

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Send,
    Receive,
}

#[derive(Clone, Debug)]
pub struct PadTable {
    policy: Policy,
    latency: Cycles,
    refill: Cycles,
    miss: Miss,
    /// One for sending to each peer, and then one for receiving from each.
    queues: Vec<Queue>,
    /// Entries that no queue has been given.
    spare: Vec<Entry>,
    /// One more than any counter that this processor has sent.
    high_water: u64,
    /// For each side: hits, partial hits and misses.
    counts: [[u64; 3]; 2],
}

#[derive(Clone, Debug, Default)]
struct Queue {
    /// The pads for `counter` and those after it.
    entries: VecDeque<Entry>,
    counter: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    ready: Cycles,
    used: Cycles,
}

impl Policy {
    pub fn dynamic(config: &Config, peers: usize) -> Result<Self, ConfigError> {
        Allocator::new(config, peers).map(Self::Dynamic)
    }
}

impl Side {
    pub fn name(self) -> &'static str {
        ["send", "receive"][self as usize]
    }
}

impl PadTable {
    /// Every policy has as many entries as Private.
    pub fn new(params: &OtpParams, refill: Cycles, peers: usize, policy: Policy) -> Self {
        let each = params.pads as usize;
        let mut sizes = vec![each; 2 * peers];
        if matches!(policy, Policy::Shared) {
            sizes = [
                vec![1],
                vec![0; peers - 1],
                apportion(2 * peers * each - 1, &vec![1.0 / peers as f64; peers]),
            ]
            .concat();
        }
        let queue =
            |size| Queue { entries: vec![Entry::default(); size].into(), ..Queue::default() };
        Self {
            policy,
            latency: params.latency,
            refill,
            miss: params.miss,
            queues: sizes.into_iter().map(queue).collect(),
            spare: Vec::new(),
            high_water: 0,
            counts: Default::default(),
        }
    }

    /// Gives the next counter for a peer, and when its pad is ready.
    #[inline]
    pub fn for_sending(&mut self, peer: usize, since: Cycles, now: Cycles) -> (u64, Cycles) {
        let index = if matches!(self.policy, Policy::Shared) { 0 } else { peer };
        let queue = &self.queues[index];
        // Cached forgets a peer's counter with its last entry.
        let is_forgotten = matches!(self.policy, Policy::Cached) && queue.entries.is_empty();
        let counter = if is_forgotten { self.high_water } else { queue.counter };
        self.high_water = self.high_water.max(counter + 1);
        (counter, self.take(Side::Send, index, counter, since, now))
    }

    #[inline]
    pub fn for_receiving(
        &mut self,
        peer: usize,
        counter: u64,
        since: Cycles,
        now: Cycles,
    ) -> Cycles {
        self.take(Side::Receive, self.queues.len() / 2 + peer, counter, since, now)
    }

    pub fn entries(&self) -> u64 {
        (self.queues.iter().map(|queue| queue.entries.len()).sum::<usize>() + self.spare.len())
            as u64
    }

    pub fn monitor_bits(&self) -> u64 {
        if let Policy::Dynamic(allocator) = &self.policy { allocator.monitor_bits() } else { 0 }
    }

    pub fn report(&self, stats: &mut Stats) {
        for (side, counts) in [Side::Send, Side::Receive].map(Side::name).iter().zip(self.counts) {
            for (what, count) in ["hits", "partial_hits", "misses"].into_iter().zip(counts) {
                stats.add(OtpStatistics::PADS.of([side, what]), count);
                stats.add(OtpStatistics::PADS.of([side, "pads"]), count);
            }
        }
        if let Policy::Dynamic(allocator) = &self.policy {
            allocator.report(stats);
        }
    }

    #[inline]
    fn take(
        &mut self,
        side: Side,
        index: usize,
        counter: u64,
        since: Cycles,
        now: Cycles,
    ) -> Cycles {
        let is_prepared = self.queues[index].skip_to(counter, now + self.refill);
        let is_prepared = self.share_out(index, now) && is_prepared;
        let queue = &mut self.queues[index];
        queue.counter = counter + 1;
        // The engine is pipelined, so a pad that needs no entry starts when its message comes.
        let on_demand = (since + self.latency).max(now);
        let Some(entry) = queue.entries.pop_front() else {
            self.counts[side as usize][MISS] += 1;
            return on_demand;
        };
        let (ready, longest) = match self.miss {
            Miss::Wait => (entry.ready.max(now), self.refill),
            Miss::Bypass => (entry.ready.clamp(now, on_demand), self.latency),
        };
        queue.entries.push_back(Entry { ready: ready + self.refill, used: ready });
        let waited = Cycles(ready.0.saturating_sub(since.0));
        let is_miss = !is_prepared || waited >= longest;
        self.counts[side as usize][if is_miss { MISS } else { usize::from(waited.0 > 0) }] += 1;
        ready
    }

    /// Lets the policy move entries, as a queue is about to use one. Gives false if the message
    /// gets an entry that had not been preparing its pad.
    #[inline]
    fn share_out(&mut self, index: usize, now: Cycles) -> bool {
        match &mut self.policy {
            Policy::Private | Policy::Shared => {}
            Policy::Cached => return !self.take_oldest(index, now + self.refill, now),
            Policy::Dynamic(allocator) => {
                let entries = self.queues.iter().map(|queue| queue.entries.len());
                let total = || entries.sum::<usize>() + self.spare.len();
                let Some((moved, sizes)) = allocator.observe(index, now, total) else {
                    return true;
                };
                for (queue, &size) in self.queues.iter_mut().zip(&sizes) {
                    self.spare.extend(queue.entries.drain(size.min(queue.entries.len())..));
                }
                for (queue, size) in self.queues.iter_mut().zip(sizes) {
                    let kept = self.spare.len() - (size - queue.entries.len());
                    self.spare
                        .drain(kept..)
                        .for_each(|entry| queue.adopt(entry, moved + self.refill));
                }
            }
        }
        true
    }

    /// Under Cached, a message whose pad is not ready takes the least recently used entry.
    /// Tells whether it is then served from that entry.
    fn take_oldest(&mut self, index: usize, fresh: Cycles, now: Cycles) -> bool {
        let own = self.queues[index].entries.front().copied();
        if own.is_some_and(|entry| entry.ready <= now) {
            return false;
        }
        let oldest = |(index, queue): (usize, &Queue)| Some((queue.entries.front()?.used, index));
        let victim = self.queues.iter().enumerate().filter_map(oldest).min();
        // A route with entries gains nothing by one whose pad is under way too.
        let is_idle = |from: usize| self.queues[from].entries[0].ready <= now;
        let victim = victim.filter(|&(_, from)| own.is_none() || is_idle(from));
        let Some(mut entry) = victim.and_then(|(_, from)| self.queues[from].entries.pop_front())
        else {
            return false;
        };
        entry.ready = entry.ready.max(fresh);
        let entries = &mut self.queues[index].entries;
        let place = entries.partition_point(|held| held.ready <= entry.ready);
        entries.insert(place, entry);
        place == 0
    }
}

impl Queue {
    /// Throws away the pads for counters that the sender used elsewhere. Tells whether the pad for
    /// `counter` had been started.
    #[inline]
    fn skip_to(&mut self, counter: u64, fresh: Cycles) -> bool {
        let (skipped, held) = (counter - self.counter, self.entries.len());
        let stale = held.min(skipped as usize);
        self.entries.iter_mut().take(stale).for_each(|entry| entry.ready = entry.ready.max(fresh));
        self.entries.rotate_left(stale);
        stale < held
    }

    fn adopt(&mut self, entry: Entry, fresh: Cycles) {
        self.entries.push_back(Entry { ready: entry.ready.max(fresh), ..entry });
    }
}
