//! Conflicts at the banks of shared memory.

use crate::WARP_SIZE;
use units::set_bits;

const BANKS: usize = 32;

/// The most distinct words that are asked of one bank. It may reorder them.
#[inline(always)]
pub fn word_passes(words: &mut [u32]) -> u32 {
    let mut bits = 0;
    for word in &*words {
        bits |= word;
    }
    if bits < BANKS as u32 {
        return 1;
    }
    if bits >= BANKS as u32 * u64::BITS {
        return sorted_passes(words);
    }
    // Each bank has a bit for each of its words.
    let (mut asked, mut most) = ([0u64; BANKS], 0);
    for &word in &*words {
        asked[word as usize % BANKS] |= 1 << (word / BANKS as u32);
    }
    for bank in asked {
        most = most.max(bank.count_ones());
    }
    most
}

/// Lanes that each ask for 16 bytes are served eight at a time. `rows` count in those units.
pub fn row_passes(rows: &[Option<u32>; WARP_SIZE]) -> u32 {
    const TOGETHER: usize = BANKS / 4;
    let passes = |rows: &[Option<u32>; TOGETHER]| {
        let mut asked = [0; TOGETHER];
        for (lane, row) in rows.iter().enumerate() {
            if let Some(number) = *row {
                let asked = &mut asked[number as usize % TOGETHER];
                *asked += u32::from(*asked == 0 || !rows[..lane].contains(row));
            }
        }
        asked.into_iter().fold(0, u32::max)
    };
    rows.as_chunks().0.iter().map(passes).sum()
}

/// The same as [`word_passes`], given the lanes' addresses.
pub(crate) fn bank_passes(addrs: &[u64; WARP_SIZE], lanes: u32) -> u32 {
    let lowest = set_bits(lanes).map(|lane| addrs[lane] / 4).min().unwrap_or(0);
    let mut words = [0; WARP_SIZE];
    set_bits(lanes).for_each(|lane| words[lane] = (addrs[lane] / 4 - lowest) as u32);
    word_passes(&mut words)
}

fn sorted_passes(words: &mut [u32]) -> u32 {
    let mut passes = [0; BANKS];
    words.sort_unstable();
    words.chunk_by(u32::eq).for_each(|same| passes[same[0] as usize % BANKS] += 1);
    passes.into_iter().fold(1, u32::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn rows_conflict_only_within_eight_lanes() {
        let passes =
            |row: fn(u32) -> u32| row_passes(&std::array::from_fn(|it| Some(row(it as u32))));
        assert_eq!(passes(|lane| lane), 4);
        assert_eq!(passes(|lane| 8 * lane), 32);
        assert_eq!(passes(|lane| 8 * lane + lane % 8), 4);
        assert_eq!(passes(|lane| lane / 4 * 8), 8);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn passes_are_the_distinct_words_in_the_busiest_bank(
            rows in prop::collection::vec(0..70u32, 1..40),
            stride in prop::sample::select(vec![1, 2, 17, 32, 33, 64]),
        ) {
            let mut words: Vec<_> = rows.iter().map(|row| row * stride).collect();
            let distinct: std::collections::BTreeSet<_> = words.iter().copied().collect();
            let in_bank = |bank| distinct.iter().filter(|&word| word % 32 == bank).count() as u32;
            prop_assert_eq!(Some(word_passes(&mut words)), (0..32).map(in_bank).max());
        }
    }
}
