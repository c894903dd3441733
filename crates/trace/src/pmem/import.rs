//! Turns pmtrace's records, which `pmtrace/README.md` describes, into a trace.

use super::{Event, EventKind, KIND_BITS, LINE, PmemHeader, PmemWriter};
use crate::TraceError;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use units::PAGE;

const GAP_BITS: u32 = 17;
const EXIT: u64 = 11;
const THREAD: u64 = 12;
const LINES_PER_PAGE: u64 = PAGE / LINE;

/// Makes a stream of each log. Messages about what the logs hold name `program`.
pub fn import(
    program: &Path,
    logs: &[PathBuf],
    header: &PmemHeader,
    path: &Path,
) -> Result<(), TraceError> {
    let mut writer = PmemWriter::create(path, header)?;
    for log in logs {
        let file = File::open(log).map_err(|error| TraceError::new(log, error))?;
        copy_stream(program, BufReader::with_capacity(1 << 16, file), &mut writer)?;
    }
    writer.finish()
}

fn copy_stream(
    program: &Path,
    mut log: impl Read,
    writer: &mut PmemWriter,
) -> Result<(), TraceError> {
    let refuse = |problem| Err(TraceError::new(program, problem));
    let (mut pages, mut measuring, mut bytes) = (FxHashMap::default(), false, [0; 8]);
    while log.read_exact(&mut bytes).is_ok() {
        let word = u64::from_le_bytes(bytes);
        let instructions = (word >> KIND_BITS) as u32 % (1 << GAP_BITS);
        let (kind, mut line) = match (EventKind::of(word), word % (1 << KIND_BITS)) {
            (Some(kind), _) => (kind, word >> (KIND_BITS + GAP_BITS)),
            (None, EXIT) => {
                let kind = if measuring { EventKind::RoiEnd } else { EventKind::Compute };
                writer.event(Event { kind, instructions, line: 0 })?;
                return writer.end_stream();
            }
            (None, THREAD) => {
                return refuse(
                    "the program starts a thread, and sealsim traces only programs that have one; \
                     to load several cores, run it single-threaded with --set cores=4",
                );
            }
            (None, _) => break,
        };
        if kind.has_line() {
            let unused = pages.len() as u64;
            let page = *pages.entry(line / LINES_PER_PAGE).or_insert(unused);
            line = page * LINES_PER_PAGE + line % LINES_PER_PAGE;
        } else if matches!(kind, EventKind::RoiBegin | EventKind::RoiEnd) {
            measuring = !measuring;
            if measuring != (kind == EventKind::RoiBegin) {
                return refuse("SEALSIM_ROI_BEGIN and SEALSIM_ROI_END must alternate");
            }
        }
        writer.event(Event { kind, instructions, line })?;
    }
    refuse("the recording stops early; if the program execs another, run that one directly")
}
