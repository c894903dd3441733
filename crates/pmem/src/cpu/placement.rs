//! Where the lines of a trace lie in memory.

use super::{Placing, Shape};
use audit::mix;
use trace::pmem::LINE;
use units::{NvmAddr, PAGE};

#[derive(Clone)]
pub struct Placement {
    pub base: NvmAddr,
    /// The pages of the range, if they are shuffled.
    shuffled: Option<u64>,
}

impl Placement {
    pub fn new(shape: Shape<'_>, core: usize) -> Self {
        let copy = if shape.has_threads { 0 } else { core as u64 };
        let is_random = shape.cpu.placing == Placing::Random;
        Self {
            base: NvmAddr(copy * shape.range_bytes()),
            shuffled: is_random.then_some(shape.range_bytes() / PAGE),
        }
    }

    #[inline]
    pub fn of(&self, line: u64) -> NvmAddr {
        let at = line * LINE;
        match self.shuffled {
            None => self.base + at,
            Some(pages) => self.base + shuffle(at / PAGE, pages, self.base.0) * PAGE + at % PAGE,
        }
    }
}

/// A permutation of the numbers below `count`: one of the next power of two, repeated until the
/// result is in range.
#[inline]
fn shuffle(mut number: u64, count: u64, seed: u64) -> u64 {
    let mask = count.next_power_of_two() - 1;
    let half = mask.count_ones().div_ceil(2).max(1);
    loop {
        for round in 1..=3 {
            number = number.wrapping_mul(mix(round) | 1).wrapping_add(mix(seed + round)) & mask;
            number ^= number >> half;
        }
        if number < count {
            return number;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_page_gets_a_frame_of_its_own() {
        for count in [1, 2, 3, 64, 1000, 4097] {
            let mut frames: Vec<_> = (0..count).map(|page| shuffle(page, count, 7)).collect();
            let neighbours = frames.windows(2).filter(|pair| pair[0] + 1 == pair[1]).count();
            assert!(neighbours < 8, "{neighbours} of {count}");
            frames.sort_unstable();
            assert!(frames.into_iter().eq(0..count));
        }
    }
}
