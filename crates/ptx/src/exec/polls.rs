//! Sees that a warp is waiting for another thread's store: a poll gives what it gave before.

use crate::program::{MemoryOp, Pc};
use crate::registers::{Mask, Registers};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use units::set_bits;

#[derive(Default)]
pub(super) struct Polls {
    /// A hash of what each recent poll saw.
    seen: [u64; POLLS],
    spinning: bool,
    /// Since the last barrier: the lanes that have polled, and the turns spent spinning.
    pollers: Mask,
    spins: u32,
}

const LONG_SPIN: u32 = 16;
const POLLS: usize = 32;

impl Polls {
    /// Comes after the access, which has this `number` among the polls.
    pub fn note(&mut self, number: u8, pc: Pc, op: &MemoryOp, registers: &Registers, lanes: Mask) {
        let mut seen = u64::from(pc) << 32 | u64::from(lanes);
        for lane in set_bits(lanes) {
            let value = op.values.first().map_or(0, |&reg| registers.lane(reg, lane));
            let sight = FxBuildHasher.hash_one((registers.lane(op.base, lane), value));
            seen = FxBuildHasher.hash_one(seen ^ sight);
        }
        self.pollers |= lanes;
        self.spinning |=
            std::mem::replace(&mut self.seen[usize::from(number) % POLLS], seen) == seen;
    }

    #[inline]
    pub fn spinning(&self) -> bool {
        self.spinning
    }

    /// Tells whether the warp was spinning.
    pub fn end_turn(&mut self) -> bool {
        self.spins = self.spins.saturating_add(self.spinning.into());
        std::mem::take(&mut self.spinning)
    }

    /// Lanes at a join may hold the lock that these lanes want. But letting them go splits the
    /// warp, so that needs a sign: they polled too, or it drags on.
    pub fn may_need_others(&self, lanes: Mask) -> bool {
        self.pollers & !lanes != 0 || self.spins > LONG_SPIN
    }

    pub fn pass_barrier(&mut self) {
        (self.pollers, self.spins) = (0, 0);
    }
}
