//! Turns pmtrace's logs, which `pmtrace/README.md` describes, into a trace.

mod log;
mod marks;
mod survey;

use super::pages::PageNumbers;
use super::{Event, EventKind, PmemHeader, PmemWriter};
use crate::TraceError;
use log::{Log, Record};
use std::path::{Path, PathBuf};
use survey::Survey;

/// Each folder holds a recording. Several are copies of a program with one thread. `set_up` names
/// the function that pmtrace looked for, if any. Messages about the recordings name `program`.
pub fn import(
    program: &Path,
    folders: &[PathBuf],
    set_up: Option<&str>,
    header: &PmemHeader,
    path: &Path,
) -> Result<(), TraceError> {
    let survey =
        |folder: &PathBuf| Survey::of(folder, set_up).map_err(|why| TraceError::new(program, why));
    let surveys: Vec<_> = folders.iter().map(survey).collect::<Result<_, _>>()?;
    let (threads, pool_share) = match &surveys[..] {
        [only] => (only.traced.len() > 1, only.pool_share),
        _ => (false, 0.0),
    };
    let mut writer =
        PmemWriter::create(path, &PmemHeader { threads, pool_share, ..header.clone() })?;
    for (folder, survey) in folders.iter().zip(&surveys) {
        let mut pages = PageNumbers::default();
        for &stream in &survey.traced {
            let log = Log::open(folder, stream).map_err(|why| TraceError::new(program, why))?;
            copy_stream(log, stream, survey, &mut pages, &mut writer)?;
        }
    }
    writer.finish()
}

fn copy_stream(
    mut log: Log,
    stream: usize,
    survey: &Survey,
    pages: &mut PageNumbers,
    writer: &mut PmemWriter,
) -> Result<(), TraceError> {
    let begin = survey.begin(stream);
    let mut written = begin;
    let mut write = |position: u64, event: Event| {
        let instructions = (position - std::mem::replace(&mut written, position)) as u32;
        writer.event(Event { instructions, ..event })
    };
    let mut inserted = survey.insertions(stream).into_iter().peekable();
    while let Some(record) = log.next() {
        if log.position <= begin {
            continue;
        }
        while let Some((at, kind)) = inserted.next_if(|&(at, _)| at < log.position) {
            write(at, Event::after(0, kind))?;
        }
        let event = match record {
            Record::Event(event) if event.kind.has_line() => {
                Event { line: pages.renumber(survey.first_name(event.line)), ..event }
            }
            Record::Event(event) => event,
            Record::Wait(point) => Event::after(0, survey.wait_for(point)),
            Record::End => Event::after(0, EventKind::Compute),
            _ => continue,
        };
        write(log.position, event)?;
    }
    inserted.try_for_each(|(_, kind)| write(log.position, Event::after(0, kind)))?;
    writer.end_stream()
}
