use super::{About, Bench, Case, Verdict};
use crate::Error;
use audit::Outcome;

pub(super) const CASES: &[Case] = &[Case {
    about: About {
        id: "dolos.cleared_bit",
        system: "dolos",
        summary: "No MAC covers a flushed entry's cleared bit, so setting it drops a committed write",
        basis: "Section 3.2.2 marks finished entries with a cleared bit, and does not compute the MAC again when it is \
                set. That the bit is flushed with its entry, and that recovery obeys it, is our reading: the chapter \
                names no other way to tell which entries are finished.",
        sequence: "Persist a block, and cut the power before the major unit has fetched it. Set the cleared bit of \
                   its entry in memory, recover, and read the block.",
        repair: "Keep the ring's head and occupancy in persistent registers, and ignore the flushed bits.",
    },
    run: cleared_bit,
}];

/// In an entry's sideband, after its address.
const CLEARED: usize = 8;

fn cleared_bit(bench: &Bench<'_>) -> Result<(Verdict, String), Error> {
    let mut script = bench.pmem_plan("dolos-post", &[])?.script()?;
    script.persist(0);
    let (at, mut outage) = (script.flushed_sideband(0), script.crash());
    let mut sideband = outage.auditor().peek(at).unwrap_or_default();
    sideband[CLEARED] = 1;
    outage.auditor().tamper(at, Some(sideband));
    outage.recover();
    Ok(match outage.auditor().outcome() {
        Outcome::Undetected => {
            (Verdict::Fails, "Recovery passed every check, and the write was gone.".into())
        }
        Outcome::Detected => (Verdict::Holds, "Recovery raised an alarm.".into()),
        Outcome::Harmless => {
            (Verdict::Holds, "The bit had no effect, and the write survived.".into())
        }
    })
}
