//! Turns pmtrace's records, which `pmtrace/README.md` describes, into a trace.

use super::{DEPENDENCE, Event, EventKind, KIND_BITS, LINE, PmemHeader, PmemWriter};
use crate::TraceError;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use units::PAGE;

const GAP_BITS: u32 = 17;
/// The kind of the last record, and the endings that it can have in place of a line.
const END: u64 = 15;
const EXIT: u64 = 0;
const THREAD: u64 = 1;
const EXEC: u64 = 2;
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
    let mut pages = FxHashMap::default();
    let (mut measuring, mut distance) = (false, 0);
    while let Some(word) = next_word(&mut log) {
        let instructions = (word >> KIND_BITS) as u32 % (1 << GAP_BITS);
        let mut line = word >> (KIND_BITS + GAP_BITS);
        if word % (1 << KIND_BITS) == DEPENDENCE {
            distance = instructions;
            continue;
        }
        if word % (1 << KIND_BITS) == END {
            if line != EXIT {
                return refuse(why_not_traced(line));
            }
            let kind = if measuring { EventKind::RoiEnd } else { EventKind::Compute };
            writer.event(Event::after(instructions, kind))?;
            return writer.end_stream();
        }
        let Some(kind) = EventKind::of(word) else { break };
        let bytes = if kind == EventKind::StreamBytes { next_word(&mut log) } else { Some(0) };
        let Some(bytes) = bytes else { break };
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
        writer.event(Event { kind, instructions, line, bytes, distance })?;
        distance = 0;
    }
    refuse("the recording stops before the program's end")
}

fn next_word(log: &mut impl Read) -> Option<u64> {
    let mut bytes = [0; 8];
    log.read_exact(&mut bytes).ok().map(|()| u64::from_le_bytes(bytes))
}

fn why_not_traced(ending: u64) -> &'static str {
    match ending {
        THREAD => {
            "the program starts a thread, and sealsim traces only programs that have one; \
             to load several cores, run it single-threaded with --set cores=4"
        }
        EXEC => "the program execs another; run that one directly",
        _ => {
            "the program uses io_uring or io_submit, whose writes sealsim cannot see; \
             use write or a mapping"
        }
    }
}
