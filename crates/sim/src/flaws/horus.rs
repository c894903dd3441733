use super::{About, Bench, Case, Verdict, judge_recovery};
use crate::Error;

pub(super) const CASES: &[Case] = &[Case {
    about: About {
        id: "horus.second_crash",
        system: "horus",
        summary: "A crash during recovery drains the restored blocks over the rest of the vault",
        basis: "Section 4.2.2 restores the vault into the cache as dirty blocks, and starts every drain at the vault's \
                fixed base. It does not discuss a crash during recovery; that draining stays armed is our reading.",
        sequence: "Store to sixteen blocks and cut the power. Cut it again when half of them are back in the cache. \
                   Recover, and read them all.",
        repair: "Disarm the drain of data until recovery ends, then clear eDC and arm it in one step.",
    },
    run: second_crash,
}];

const BLOCKS: u64 = 16;

fn second_crash(bench: &Bench<'_>) -> Result<(Verdict, String), Error> {
    let mut script = bench.pmem_plan("horus-slm", &[])?.script()?;
    (0..BLOCKS).for_each(|block| script.persist(block));
    let mut outage = script.crash();
    outage.interrupt_recovery(BLOCKS / 2 - 1);
    Ok(judge_recovery(&outage.recover()))
}
