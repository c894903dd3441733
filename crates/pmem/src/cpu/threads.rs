//! The order between threads: the signals that each has given, and who waits for whom.

use super::{Core, Op};
use std::ops::Range;
use units::Cycles;

#[derive(Clone, Default)]
pub struct Threads {
    signals: Vec<u32>,
    blocked: Vec<Option<Blocked>>,
    /// The time for which they have been blocked, summed.
    pub waited: Cycles,
}

#[derive(Clone, Copy)]
struct Blocked {
    on: usize,
    signals: u32,
    since: Cycles,
}

impl Threads {
    pub fn new(cores: usize) -> Self {
        Self { signals: vec![0; cores], blocked: vec![None; cores], waited: Cycles(0) }
    }

    pub fn start_again(&mut self) {
        self.signals.fill(0);
    }

    pub fn signal(&mut self, core: usize) {
        self.signals[core] = self.signals[core].saturating_add(1);
    }

    /// Tells whether a core may pass a wait. If not, it is blocked.
    pub fn passes(&mut self, core: usize, on: usize, signals: u32, now: Cycles) -> bool {
        let passes = self.signals[on] >= signals;
        self.blocked[core] = (!passes).then_some(Blocked { on, signals, since: now });
        passes
    }

    /// Frees one core whose signal has come, and gives the time for which it was blocked.
    pub fn release(&mut self, now: Cycles) -> Option<(usize, Range<Cycles>)> {
        let is_due = |it: &Option<Blocked>| it.is_some_and(|it| self.signals[it.on] >= it.signals);
        let core = self.blocked.iter().position(is_due)?;
        let since = self.blocked[core].take()?.since.min(now);
        self.waited += now - since;
        Some((core, since..now))
    }

    /// Processes that ran side by side may have passed a mark in another order than their signals.
    /// Gives a signal early if its core is at a mark, and tells whether there was one.
    pub fn forgive(&mut self, cores: &[Core]) -> bool {
        let mut blocked = self.blocked.iter_mut().flatten();
        let found = blocked.find(|it| matches!(cores[it.on].op, Op::RoiBegin | Op::RoiEnd));
        found.map(|blocked| blocked.signals = 0).is_some()
    }
}
