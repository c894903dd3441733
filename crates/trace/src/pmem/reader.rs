use super::{DEPENDENCE, Event, EventKind, KIND_BITS, MOST_THREADS, ORDER, PmemHeader, Totals};
use crate::container::{FrameFile, Placed};
use crate::frame::Kind;
use crate::{TraceError, varint};
use serde::de::DeserializeOwned;
use std::path::Path;
use std::sync::Arc;

/// An open trace, whose events are read on demand.
#[derive(Debug)]
pub struct PmemTrace {
    pub header: PmemHeader,
    pub streams: Vec<Totals>,
    /// Identifies the contents.
    pub hash: u128,
    file: FrameFile,
    frames: Vec<Placed>,
}

/// A place in one stream.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    stream: usize,
    next_frame: usize,
    plain: Arc<Vec<u8>>,
    offset: usize,
    last_line: u64,
}

impl PmemTrace {
    /// Whether a file starts as a trace of this kind does.
    pub fn recognises(path: &Path) -> bool {
        matches!(FrameFile::open(path).and_then(|file| file.first_kind()), Ok(Kind::PmemHeader))
    }

    /// Opens a trace and checks that it is whole.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let file = FrameFile::open(path)?;
        let (mut frames, hash) = file.index()?;
        if file.first_kind()? != Kind::PmemHeader {
            return Err(file.error("this is a GPU trace; it needs a machine such as -m v100"));
        }
        let header: PmemHeader = json(&file, &frames, Kind::PmemHeader)?;
        let streams: Vec<Totals> = json(&file, &frames, Kind::PmemTotals)?;
        let agree = streams.iter().all(|stream| stream.regions == streams[0].regions);
        if !agree || streams.is_empty() != header.dirty_caches {
            return Err(file.malformed("its streams are missing, or differ in their regions"));
        }
        if header.threads && !(1..=MOST_THREADS).contains(&streams.len()) {
            return Err(file.malformed(format!("it must have 1 to {MOST_THREADS} threads")));
        }
        frames.retain(|placed| placed.frame.kind == Kind::PmemEvents);
        Ok(Self { header, streams, hash, file, frames })
    }

    /// Checks every frame's checksum now, and not as replay reaches it.
    pub fn check_events(&self) -> Result<(), TraceError> {
        self.frames.iter().try_for_each(|placed| self.file.stored(placed).map(drop))
    }

    pub fn error(&self, problem: impl ToString) -> TraceError {
        self.file.error(problem)
    }
}

impl Cursor {
    pub fn new(stream: usize) -> Self {
        Self { stream, ..Self::default() }
    }

    #[inline]
    pub fn next(&mut self, trace: &PmemTrace) -> Result<Option<Event>, TraceError> {
        while self.offset == self.plain.len() {
            if !self.load(trace)? {
                return Ok(None);
            }
        }
        match self.decode(trace) {
            None => Err(trace.file.malformed("an event makes no sense")),
            event => Ok(event),
        }
    }

    #[inline]
    fn decode(&mut self, trace: &PmemTrace) -> Option<Event> {
        let rest = &mut &self.plain[self.offset..];
        let (mut word, mut distance) = (varint::take(rest)?, 0);
        if word % (1 << KIND_BITS) == DEPENDENCE {
            distance = (word >> KIND_BITS).try_into().ok()?;
            word = varint::take(rest)?;
        }
        let kind = match word % (1 << KIND_BITS) {
            ORDER => order(varint::take(rest)?, trace)?,
            _ => EventKind::of(word)?,
        };
        let mut line = 0;
        if kind.has_line() {
            line = self.last_line.wrapping_add_signed(varint::take_signed(rest)?);
            self.last_line = (line < trace.streams[self.stream].lines.max(1)).then_some(line)?;
        }
        let bytes = if kind == EventKind::StreamBytes { varint::take(rest)? } else { 0 };
        self.offset = self.plain.len() - rest.len();
        Some(Event {
            kind,
            instructions: (word >> KIND_BITS).try_into().ok()?,
            line,
            bytes,
            distance,
        })
    }

    fn load(&mut self, trace: &PmemTrace) -> Result<bool, TraceError> {
        let mut rest = trace.frames.iter().enumerate().skip(self.next_frame);
        let Some((index, placed)) = rest.find(|(_, at)| at.frame.launch as usize == self.stream)
        else {
            return Ok(false);
        };
        let plain = trace.file.load(placed)?.into();
        *self = Self { next_frame: index + 1, plain, ..Self::new(self.stream) };
        Ok(true)
    }
}

#[cold]
fn order(word: u64, trace: &PmemTrace) -> Option<EventKind> {
    if word == 0 {
        return Some(EventKind::Signal);
    }
    let (thread, signals) = (word as u8, (word >> u8::BITS).try_into().ok()?);
    let exists = trace.header.threads && usize::from(thread) < trace.streams.len();
    exists.then_some(EventKind::Wait { thread, signals })
}

fn json<T: DeserializeOwned>(
    file: &FrameFile,
    frames: &[Placed],
    kind: Kind,
) -> Result<T, TraceError> {
    let found = frames.iter().find(|placed| placed.frame.kind == kind);
    let plain = file.load(found.ok_or_else(|| file.malformed("a frame is missing"))?)?;
    serde_json::from_slice(&plain).map_err(|error| file.malformed(error))
}
