//! The timing of the write pending queue and of the banks behind it.
//!
//! Writes enter in order, and coalesce with an entry for the same block. An entry leaves when its
//! bank takes it, the oldest first. A read goes ahead of all entries, but not of a write that has
//! begun. A read of a block whose write has not ended gets that write's data at once.

use super::tally::Tally;
use super::{Class, Server};
use crate::MachineParams;
use crate::statistics::{BusyStatistics, RunStatistics};
use engine::Stats;
use std::collections::VecDeque;
use units::{Cycles, NvmAddr};

#[derive(Clone, Debug)]
pub struct Wpq {
    capacity: usize,
    drain_from: f64,
    /// The entries at which it drains.
    threshold: usize,
    block_shift: u32,
    read_latency: Cycles,
    write_latency: Cycles,
    banks: Vec<Bank>,
    held: usize,
    /// The banks that have entries, each with the number of its oldest.
    fronts: Vec<(usize, u64)>,
    /// Writes that are not in the queue yet, and how many operations they belong to.
    waiting: VecDeque<Waiting>,
    operations_waiting: usize,
    /// Writes are numbered from 0. This many have entered.
    entered: u64,
    /// Whether the first waiting write has found the queue full.
    blocked: bool,
    clock: Cycles,
    next: Option<(Cycles, Move)>,
    coalesced: u64,
    retries: u64,
    /// When an entry was last added, and the time for which the queue has been full.
    last_added: Cycles,
    full: Cycles,
}

#[derive(Clone, Debug, Default)]
struct Bank {
    server: Server,
    /// Each entry's number and block.
    entries: VecDeque<(u64, NvmAddr)>,
    /// The block that it last took, and when that write ends.
    writing: Option<(NvmAddr, Cycles)>,
}

#[derive(Clone, Copy, Debug)]
struct Waiting {
    addr: NvmAddr,
    class: Class,
    ready: Cycles,
    ends_operation: bool,
}

#[derive(Clone, Copy, Debug)]
enum Move {
    Enter,
    /// A bank takes its oldest entry. This is its index in `fronts`.
    Issue(usize),
}

/// How far back a read looks among the waiting writes. Only a flush of a whole cache has more.
const FORWARDING_DEPTH: usize = 256;
/// Enough for the most that `nvm.banks` allows.
const BANK_BITS: u32 = 8;

impl Wpq {
    pub fn new(params: &MachineParams) -> Self {
        let mut wpq = Self {
            capacity: 0,
            drain_from: params.drain_from.0,
            threshold: 0,
            block_shift: params.block.0.ilog2(),
            read_latency: params.cpu.clock.cycles(params.read_latency),
            write_latency: params.cpu.clock.cycles(params.write_latency),
            banks: vec![Bank::default(); params.banks as usize],
            held: 0,
            fronts: Vec::new(),
            waiting: VecDeque::new(),
            operations_waiting: 0,
            entered: 0,
            blocked: false,
            clock: Cycles(0),
            next: None,
            coalesced: 0,
            retries: 0,
            last_added: Cycles(0),
            full: Cycles(0),
        };
        wpq.resize(params.wpq_entries as usize);
        wpq
    }

    pub fn banks(&self) -> u64 {
        self.banks.len() as u64
    }

    pub fn resize(&mut self, entries: usize) {
        self.capacity = entries;
        self.threshold = (entries as f64 * self.drain_from).ceil() as usize;
    }

    /// For a scheme that keeps the entries itself: nothing is held back, and nothing is refused.
    pub fn serve_only_banks(&mut self) {
        self.drain_from = 0.0;
        self.resize(usize::MAX);
    }

    /// From now on, no entry is held back.
    pub fn drain_at_once(&mut self, now: Cycles) {
        (self.drain_from, self.threshold, self.clock) = (0.0, 0, self.clock.max(now));
        self.plan();
    }

    /// When a read that starts now has its data.
    #[inline]
    pub fn read(&mut self, addr: NvmAddr, class: Class, now: Cycles, tally: &mut Tally) -> Cycles {
        let mut recent = self.waiting.iter().rev().take(FORWARDING_DEPTH);
        let index = self.bank(addr);
        // Without this, a scheme would gain by being slow to hand its writes to the banks.
        let is_being_written =
            self.banks[index].writing.is_some_and(|(block, ends)| block == addr && now < ends);
        if is_being_written || self.holds(addr) || recent.any(|write| write.addr == addr) {
            return now;
        }
        tally.reads[class as usize] += 1;
        let done = self.banks[index].server.hold(now, self.read_latency) + self.read_latency;
        if matches!(self.next, Some((_, Move::Issue(planned))) if self.fronts[planned].0 == index) {
            self.plan();
        }
        done
    }

    /// Adds a write that may enter from `ready` on.
    #[inline]
    pub fn push(&mut self, addr: NvmAddr, class: Class, ready: Cycles, ends_operation: bool) {
        self.waiting.push_back(Waiting { addr, class, ready, ends_operation });
        self.operations_waiting += usize::from(ends_operation);
        if self.waiting.len() == 1 {
            self.plan();
        }
    }

    #[inline]
    pub fn pushed(&self) -> u64 {
        self.entered + self.waiting.len() as u64
    }

    #[inline]
    pub fn entered(&self) -> u64 {
        self.entered
    }

    /// The number of the oldest write that no bank has taken.
    #[inline]
    pub fn oldest_unissued(&self) -> u64 {
        self.fronts.iter().fold(self.entered, |oldest, &(_, number)| oldest.min(number))
    }

    #[inline]
    pub fn operations_waiting(&self) -> usize {
        self.operations_waiting
    }

    /// When the last bank ends what it has begun.
    pub fn quiet_at(&self) -> Cycles {
        self.banks.iter().map(|bank| bank.server.free_at()).fold(self.clock, Cycles::max)
    }

    #[inline]
    pub fn next_event(&self) -> Option<Cycles> {
        self.next.map(|(at, _)| at)
    }

    /// Carries out the next event.
    #[inline]
    pub fn tick(&mut self, tally: &mut Tally) {
        let Some((at, action)) = self.next else { return };
        self.clock = at;
        match action {
            Move::Enter => self.enter(tally),
            Move::Issue(front) => self.issue(front),
        }
        self.plan();
    }

    /// Makes an empty queue hold entries back again, as `earlier` did.
    pub fn hold_back_like(&mut self, earlier: &Self) {
        self.drain_from = earlier.drain_from;
        self.resize(self.capacity);
    }

    pub fn report(&self, now: Cycles, stats: &mut Stats) {
        let held = self.banks.iter().map(|bank| bank.server.busy_until(now));
        stats.add(BusyStatistics::NVM_BANKS, held.sum());
        stats.add(BusyStatistics::WPQ, self.full.0);
        stats.add(RunStatistics::WPQ_COALESCED, self.coalesced);
        stats.add(RunStatistics::WPQ_RETRIES, self.retries);
    }

    /// Counts a write that found a scheme's own front of the queue full, or coalesced there.
    pub fn count_ahead(&mut self, retried: bool, coalesced: bool) {
        self.retries += u64::from(retried);
        self.coalesced += u64::from(coalesced);
    }

    #[inline]
    fn enter(&mut self, tally: &mut Tally) {
        let write = self.waiting[0];
        if self.holds(write.addr) {
            self.coalesced += 1;
        } else if self.held < self.capacity {
            let bank = self.bank(write.addr);
            if self.banks[bank].entries.is_empty() {
                self.fronts.push((bank, self.entered));
            }
            self.banks[bank].entries.push_back((self.entered, write.addr));
            (self.held, self.last_added) = (self.held + 1, self.clock);
            tally.writes[write.class as usize] += 1;
        } else {
            self.blocked = true;
            self.retries += 1;
            return;
        }
        self.waiting.pop_front();
        self.operations_waiting -= usize::from(write.ends_operation);
        self.entered += 1;
        self.blocked = false;
    }

    #[inline]
    fn issue(&mut self, front: usize) {
        let bank = &mut self.banks[self.fronts[front].0];
        let ends = bank.server.hold(self.clock, self.write_latency) + self.write_latency;
        bank.writing = bank.entries.pop_front().map(|(_, addr)| (addr, ends));
        match bank.entries.front() {
            Some(&(number, _)) => self.fronts[front].1 = number,
            None => _ = self.fronts.swap_remove(front),
        }
        if self.held == self.capacity {
            self.full += self.clock - self.last_added;
        }
        self.held -= 1;
    }

    #[inline]
    fn plan(&mut self) {
        let may_try = !self.blocked || self.held < self.capacity;
        let first = self.waiting.front().filter(|_| may_try);
        self.next = first.map(|write| (write.ready.max(self.clock), Move::Enter));
        if self.held == 0 || self.held < self.threshold {
            return;
        }
        // The time, the entry's number and its index are one integer, to be compared with no branch.
        let turns = self.fronts.iter().enumerate().map(|(index, &(bank, number))| {
            let at = self.banks[bank].server.free_at().max(self.clock);
            u128::from(at.0) << 64 | u128::from(number << BANK_BITS | index as u64)
        });
        let first = turns.fold(u128::MAX, u128::min);
        let at = Cycles((first >> 64) as u64);
        if self.next.is_none_or(|(enter, _)| at <= enter) {
            self.next = Some((at, Move::Issue(first as usize % (1 << BANK_BITS))));
        }
    }

    #[inline]
    fn holds(&self, addr: NvmAddr) -> bool {
        self.banks[self.bank(addr)].entries.iter().any(|&(_, held)| held == addr)
    }

    /// Neighbouring blocks go to different banks. Higher bits rotate them, to spread strides too.
    #[inline]
    fn bank(&self, addr: NvmAddr) -> usize {
        let (block, banks) = (addr.0 >> self.block_shift, self.banks.len() as u64);
        let rotation = (block >> banks.trailing_zeros()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        ((block + rotation) & (banks - 1)) as usize
    }
}
