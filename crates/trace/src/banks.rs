//! Conflicts at the banks of shared memory.

use crate::WARP_SIZE;
use units::set_bits;

pub const SHARED_BANKS: usize = 32;

/// The most distinct words that the lanes ask of one shared-memory bank.
#[inline]
pub fn bank_passes(addrs: &[u64; WARP_SIZE], lanes: u32) -> u32 {
    let word = |lane: usize| (addrs[lane] / 4) as u32;
    let bank = |lane: usize| word(lane) as usize % SHARED_BANKS;
    let mut latest = [0; SHARED_BANKS];
    set_bits(lanes).for_each(|lane| latest[bank(lane)] = word(lane));
    if set_bits(lanes).all(|lane| latest[bank(lane)] == word(lane)) {
        return 1;
    }
    // For each bank, the lanes that were first to ask for one of its words.
    let mut firsts = [0u32; SHARED_BANKS];
    for lane in set_bits(lanes) {
        if set_bits(firsts[bank(lane)]).all(|earlier| word(earlier) != word(lane)) {
            firsts[bank(lane)] |= 1 << lane;
        }
    }
    firsts.iter().map(|lanes| lanes.count_ones()).max().unwrap_or(1)
}
