use super::{DEPENDENCE, Event, EventKind, KIND_BITS, PmemHeader, Totals};
use crate::container::{FRAME_BYTES, FrameWriter, unwritable};
use crate::frame::Kind;
use crate::{TraceError, varint};
use std::io;
use std::path::{Path, PathBuf};

/// Writes the streams one after another.
pub struct PmemWriter {
    path: PathBuf,
    frames: FrameWriter,
    ended: Vec<Totals>,
    totals: Totals,
    events: Vec<u8>,
    last_line: u64,
}

impl PmemWriter {
    pub fn create(path: &Path, header: &PmemHeader) -> Result<Self, TraceError> {
        let start = || {
            let mut frames = FrameWriter::create(path)?;
            frames.write(Kind::PmemHeader, 0, 0, &serde_json::to_vec(header)?)?;
            let (ended, totals, events) = Default::default();
            Ok(Self { path: path.to_owned(), frames, ended, totals, events, last_line: 0 })
        };
        start().map_err(|error| unwritable(path, error))
    }

    #[inline]
    pub fn event(&mut self, event: Event) -> Result<(), TraceError> {
        let Event { kind, instructions, line, bytes, distance } = event;
        self.totals.instructions += u64::from(instructions);
        self.totals.flushes += u64::from(kind.is_flush());
        self.totals.fences += u64::from(kind == EventKind::Fence);
        self.totals.regions += u64::from(kind == EventKind::RoiBegin);
        if distance > 0 {
            varint::put(&mut self.events, u64::from(distance) << KIND_BITS | DEPENDENCE);
        }
        varint::put(&mut self.events, u64::from(instructions) << KIND_BITS | kind.number());
        if kind.has_line() {
            self.totals.lines = self.totals.lines.max(line + 1);
            let last = std::mem::replace(&mut self.last_line, line);
            varint::put_signed(&mut self.events, line.wrapping_sub(last) as i64);
        }
        match kind {
            EventKind::StreamBytes => varint::put(&mut self.events, bytes),
            EventKind::Signal => varint::put(&mut self.events, 0),
            EventKind::Wait { thread, signals } => {
                varint::put(&mut self.events, u64::from(signals) << u8::BITS | u64::from(thread));
            }
            _ => {}
        }
        if self.events.len() >= FRAME_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn end_stream(&mut self) -> Result<(), TraceError> {
        self.flush()?;
        self.ended.push(std::mem::take(&mut self.totals));
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), TraceError> {
        let mut seal = || -> io::Result<()> {
            self.frames.write(Kind::PmemTotals, 0, 0, &serde_json::to_vec(&self.ended)?)?;
            self.frames.seal()
        };
        seal().map_err(|error| unwritable(&self.path, error))
    }

    fn flush(&mut self) -> Result<(), TraceError> {
        let written = self.frames.write(Kind::PmemEvents, self.ended.len() as u32, 0, &self.events);
        self.events.clear();
        self.last_line = 0;
        written.map_err(|error| unwritable(&self.path, error))
    }
}
