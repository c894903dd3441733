//! Decides whom each `BAR` instruction holds.
//!
//! Replay keeps no order between warps at an mbarrier. Barriers for a part of a block may depend on
//! that order, and could then pair the wrong warps and never open. So a kernel that has both is
//! left with only the barriers for a whole block, as is one whose trace lacks their operands.

use super::instruction::Line;
use crate::{Barrier, Barriers, WARP_SIZE};

pub struct BarrierPolicy {
    block_warps: u64,
    pub whole_blocks_only: bool,
    /// Whether a barrier was recorded that `whole_blocks_only` would have changed.
    has_named: bool,
    /// Whether `whole_blocks_only` has changed one.
    pub has_simplified: bool,
}

pub const WHOLE_BLOCK: Barrier = Barrier { id: 0, warps: 0, wait: true };

impl BarrierPolicy {
    pub fn new(block_warps: u64, whole_blocks_only: bool) -> Self {
        Self { block_warps, whole_blocks_only, has_named: false, has_simplified: false }
    }

    /// Whether the kernel must be read again, with `whole_blocks_only` from its start.
    pub fn is_inconsistent(&self) -> bool {
        self.has_named && self.whole_blocks_only
    }

    pub fn barrier(&mut self, line: &Line<'_>, wait: bool) -> Result<Option<Barrier>, String> {
        let (id, threads) = operands(line);
        let warps = threads.map(|threads| threads.div_ceil(WARP_SIZE as u64));
        if id >= Some(Barriers::COUNT as u64) || warps > Some(self.block_warps) {
            return Err("expected a barrier below 16, for no more threads than a block has".into());
        }
        self.whole_blocks_only |= id.is_none() || warps.is_none();
        if let (Some(id), Some(warps), false) = (id, warps, self.whole_blocks_only) {
            let barrier = Barrier { id: id as u8, warps: warps as u8, wait };
            self.has_named |= barrier != WHOLE_BLOCK;
            return Ok(Some(barrier));
        }
        let is_for_all = warps == Some(self.block_warps) || wait && warps == Some(0);
        self.has_simplified |= !(is_for_all && wait);
        Ok(is_for_all.then_some(WHOLE_BLOCK))
    }
}

/// The barrier and its threads, 0 for all, where the line shows them. The tracer lists a register in
/// the first place as a result.
fn operands(line: &Line<'_>) -> (Option<u64>, Option<u64>) {
    let value = line.first_value.map(u64::from);
    match (line.register_counts, &line.immediates[..]) {
        ([0, 0], &[id, threads]) => (Some(id), Some(threads)),
        ([_, 0], &[threads, _]) => (value.map(|id| id & 15), Some(threads)),
        ([0, _], &[id, _]) => (Some(id), value),
        // One register holds both.
        (_, [_, _]) => (value.map(|both| both & 15), value.map(|both| both >> 16)),
        // An older tracer gives the last immediate, or none.
        ([_, 0], &[threads]) if (32..=1024).contains(&threads) => (None, Some(threads)),
        ([_, 0], _) => (None, Some(0)),
        _ => (None, None),
    }
}
