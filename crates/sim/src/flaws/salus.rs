use super::{About, Bench, Case, Verdict};
use crate::Error;
use audit::{FindingKind, Outcome};
use secure::Real;
use units::{HomeAddr, PAGE};

pub(super) const CASES: &[Case] = &[
    Case {
        about: About {
            id: "salus.stale_tag",
            system: "salus",
            summary: "A counter tag outlives its page's eviction, so honest data fails and replayed data passes",
            basis: "Section IV-A3 trusts device-side metadata whenever its tag matches the page. Neither it nor the \
                    eviction of section IV-A4 clears a tag; that nothing else does is our reading.",
            sequence: "Write a chunk, evict its page, overwrite the chunk in CXL memory, and fill the page into the same \
                       frame. Read the chunk: once as it is, and once with its old device ciphertext put back.",
            repair: "Clear the page's tags at eviction. They lie in counter sectors, so the tree protects that.",
        },
        run: stale_tag,
    },
    Case {
        about: About {
            id: "salus.dirty_mask",
            system: "salus",
            summary: "Dirty masks lie unprotected in device memory, so clearing one rolls a write back",
            basis: "Section IV-B evicts a mapping with its dirty mask to memory with no further processing, and section \
                    II-C trusts no memory. The paper names no protection for mappings.",
            sequence: "Write a chunk, and write to another page so that the mask leaves the buffer. Put the mapping's \
                       earlier bytes back, evict the page, and read the chunk from CXL memory.",
            repair: "Make the mapping table's sectors leaves of device memory's tree.",
        },
        run: dirty_mask,
    },
];

const CHUNK: HomeAddr = HomeAddr(0);

fn stale_tag(bench: &Bench<'_>) -> Result<(Verdict, String), Error> {
    let mut honest = bench.plan("salus", &[])?.script::<Real>(1)?;
    honest.fill(CHUNK);
    honest.write(CHUNK, 1);
    let at = honest.location(CHUNK);
    let old = honest.auditor().peek(at);
    honest.evict(CHUNK);
    honest.write(CHUNK, 1);
    honest.fill(CHUNK);

    let mut attacked = honest.clone();
    honest.read(CHUNK, 1);
    let false_alarm =
        honest.auditor().findings().iter().any(|finding| finding.kind == FindingKind::FalseAlarm);
    attacked.auditor().tamper(at, old);
    attacked.read(CHUNK, 1);
    let outcome = attacked.auditor().outcome();

    let first = if false_alarm {
        "The honest read raised a false alarm."
    } else {
        "The honest read succeeded."
    };
    let verdict =
        if false_alarm || outcome == Outcome::Undetected { Verdict::Fails } else { Verdict::Holds };
    Ok((verdict, format!("{first} {}", account(outcome))))
}

fn dirty_mask(bench: &Bench<'_>) -> Result<(Verdict, String), Error> {
    let other = CHUNK + 4 * PAGE;
    let mut script =
        bench.plan("salus", &[("cxl.dirty_buffer_entries", "1")])?.script::<Real>(5)?;
    script.fill(CHUNK);
    script.fill(other);
    let mapping = script.mapping_location(CHUNK);
    let clean = script.auditor().peek(mapping);
    script.write(CHUNK, 1);
    script.write(other, 1);

    script.auditor().tamper(mapping, clean);
    script.evict(CHUNK);
    script.read(CHUNK, 1);
    let outcome = script.auditor().outcome();
    Ok((
        if outcome == Outcome::Undetected { Verdict::Fails } else { Verdict::Holds },
        account(outcome).into(),
    ))
}

fn account(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Detected => "The replay raised an alarm.",
        Outcome::Harmless => "The replay had no effect.",
        Outcome::Undetected => "The replay passed every check, and the program read its old data.",
    }
}
