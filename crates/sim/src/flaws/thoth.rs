use super::{About, Bench, Case, Verdict, judge_recovery};
use crate::Error;

pub(super) const CASES: &[Case] = &[
    Case {
        about: About {
            id: "thoth.wtbc_reversed",
            system: "thoth",
            summary: "WTBC discards exactly the updates that it must persist, so a crash loses counters",
            basis: "Section 5.2.2 persists an evicted update only if its dirty bit is set and its value differs from \
                    the cached one. The newest update is the one that equals it, so we take this for a slip. The \
                    evaluation mostly uses WTSC, which is not affected.",
            sequence: "Write a block once. Write other blocks until its update has been evicted from a small PUB. Cut \
                       the power, recover, and read them all.",
            repair: "Persist the block when the dirty bit is set and the values are equal.",
        },
        run: wtbc_reversed,
    },
    Case {
        about: About {
            id: "thoth.stale_update",
            system: "thoth",
            summary: "Recovery checks each logged MAC against the current ciphertext, so an older update raises a false alarm",
            basis: "Section 5.2.4 goes through every update in the PUB, and uses its second-level MAC to verify the \
                    fetched ciphertext. It does not say what to do when that fails, as it must for a block written \
                    twice; that this counts as tampering is our reading.",
            sequence: "Write a block, write others until its update has left the PCB, and write it again. Cut the \
                       power and recover.",
            repair: "Merge only the updates that fit the ciphertext, skip the others, and let the root decide.",
        },
        run: stale_update,
    },
];

/// Enough to fill a PCB of one entry several times.
const OTHERS: u64 = 40;

fn wtbc_reversed(bench: &Bench<'_>) -> Result<(Verdict, String), Error> {
    let settings = [("pcb.entries", "1"), ("pub.size", "384B")];
    let mut script = bench.pmem_plan("thoth-wtbc", &settings)?.script()?;
    (0..=OTHERS).for_each(|block| script.persist(block));
    Ok(judge_recovery(&script.crash().recover()))
}

fn stale_update(bench: &Bench<'_>) -> Result<(Verdict, String), Error> {
    let mut script = bench.pmem_plan("thoth-wtsc", &[("pcb.entries", "1")])?.script()?;
    (0..=OTHERS).chain([0]).for_each(|block| script.persist(block));
    Ok(judge_recovery(&script.crash().recover()))
}
