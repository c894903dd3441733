//! Sees that a warp is waiting for another thread's store: a poll gives what it gave before.

use crate::program::{MemoryOp, Pc};
use crate::registers::{Mask, Registers};
use crate::types::StateSpace;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use units::set_bits;

#[derive(Default)]
pub(super) struct Polls {
    /// A hash of what each recent poll saw.
    seen: [u64; POLLS],
    /// The same for the places in global memory that were last polled, each after a hash of the
    /// place. A loop may go round several flags.
    recent: [(u64, u64); RECENT],
    turn: usize,
    /// A bit for each poll that last saw what it saw before.
    repeated: u32,
    spinning: bool,
    /// The coming turns that may still be part of the loop in which the warp last spun.
    doubtful_turns: u8,
    /// Since the warp last gave way: whether it made a global access that is no poll, and whether
    /// it has missed a lock again.
    pub has_worked: bool,
    has_missed_lock: bool,
    /// Since the last barrier: the lanes that have polled, and the turns spent spinning.
    pollers: Mask,
    spins: u32,
}

/// What a poll has given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sight {
    New,
    Repeated,
    /// Something new, after a repeat.
    EndsWait,
}

const LONG_SPIN: u32 = 16;
const POLLS: usize = 32;
const RECENT: usize = 16;
const DOUBTFUL_TURNS: u8 = 4;

impl Polls {
    /// Comes after the access, which has this `number` among the polls.
    pub fn note(
        &mut self,
        number: u8,
        pc: Pc,
        op: &MemoryOp,
        registers: &Registers,
        lanes: Mask,
    ) -> Sight {
        let mut place = u64::from(pc) << 32 | u64::from(lanes);
        let mut seen = 0;
        for lane in set_bits(lanes) {
            let value = op.values.first().map_or(0, |&reg| registers.lane(reg, lane));
            place = FxBuildHasher.hash_one((place, registers.lane(op.base, lane)));
            seen = FxBuildHasher.hash_one((seen, value));
        }
        let seen = FxBuildHasher.hash_one((place, seen));
        self.pollers |= lanes;
        let slot = usize::from(number) % POLLS;
        let mut is_repeat = std::mem::replace(&mut self.seen[slot], seen) == seen;
        if op.space != StateSpace::Shared && op.only_reads() {
            let known = self.recent.iter().position(|recent| recent.0 == place);
            self.turn = (self.turn + usize::from(known.is_none())) % RECENT;
            let last =
                std::mem::replace(&mut self.recent[known.unwrap_or(self.turn)], (place, seen));
            is_repeat = last == (place, seen);
        }
        if is_repeat {
            self.spinning = true;
            self.has_missed_lock |= op.atomic.as_ref().is_some_and(|atomic| atomic.swaps);
            self.repeated |= 1 << slot;
            return Sight::Repeated;
        }
        let has_ended = self.repeated >> slot & 1 != 0;
        if has_ended {
            self.repeated &= !(1 << slot);
            self.doubtful_turns = 0;
        }
        if has_ended { Sight::EndsWait } else { Sight::New }
    }

    #[inline]
    pub fn spinning(&self) -> bool {
        self.spinning
    }

    /// A loop that does work and checks a flag on the side is not waiting.
    pub fn is_busy_wait(&self) -> bool {
        self.has_missed_lock || self.spinning && !self.has_worked
    }

    /// Tells whether the warp was spinning.
    pub fn end_turn(&mut self) -> bool {
        self.spins = self.spins.saturating_add(self.spinning.into());
        self.doubtful_turns = if self.spinning { DOUBTFUL_TURNS } else { 0 };
        self.has_worked = false;
        self.has_missed_lock = false;
        std::mem::take(&mut self.spinning)
    }

    /// Ends a turn within a loop's body.
    pub fn interrupt(&mut self) {
        self.doubtful_turns = self.doubtful_turns.saturating_sub(1);
    }

    /// Whether the warp seems to be within a loop that waits.
    pub fn is_waiting(&self) -> bool {
        self.doubtful_turns > 0
    }

    /// Lanes at a join may hold the lock that these lanes want. But letting them go splits the
    /// warp, so that needs a sign: they polled too, or it drags on.
    pub fn may_need_others(&self, lanes: Mask) -> bool {
        self.pollers & !lanes != 0 || self.spins > LONG_SPIN
    }

    pub fn pass_barrier(&mut self) {
        self.pollers = 0;
        self.spins = 0;
        self.doubtful_turns = 0;
    }
}
