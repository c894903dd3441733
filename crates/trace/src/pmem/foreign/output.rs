//! Makes events of instructions and their accesses, within the limits of an import.

use crate::TraceError;
use crate::pmem::pages::PageNumbers;
use crate::pmem::{Event, EventKind, LINE, PmemWriter};

pub struct Output {
    writer: PmemWriter,
    pages: PageNumbers,
    instructions: u64,
    /// Those of them that events have counted.
    written: u64,
    wanted: u64,
}

pub enum Failure {
    /// The reader knows the place, and adds it.
    Limit(&'static str),
    Write(TraceError),
}

/// This bounds the table of pages.
const MOST_LINES: u64 = if cfg!(test) { 1 << 20 } else { (64 << 30) / LINE };
/// Replay's clocks cannot overflow within this many.
const MOST_INSTRUCTIONS: u64 = 1_000_000_000_000;

impl Output {
    pub fn new(writer: PmemWriter, wanted: Option<u64>) -> Self {
        let wanted = wanted.unwrap_or(u64::MAX);
        Self { writer, pages: PageNumbers::default(), instructions: 0, written: 0, wanted }
    }

    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    pub fn is_full(&self) -> bool {
        self.instructions == self.wanted
    }

    /// Adds instructions, and tells whether all of them are wanted.
    #[inline]
    pub fn advance(&mut self, count: u32) -> Result<bool, Failure> {
        let end = self.instructions + u64::from(count);
        if end - self.written > u32::MAX.into() {
            self.write(Event::after(0, EventKind::Compute)).map_err(Failure::Write)?;
        }
        self.instructions = end.min(self.wanted);
        if self.instructions > MOST_INSTRUCTIONS {
            return Err(Failure::Limit(
                "the trace has over 10^12 instructions; --max-instructions takes its start",
            ));
        }
        Ok(end <= self.wanted)
    }

    /// Adds an access to the last instruction.
    #[inline]
    pub fn access(&mut self, kind: EventKind, address: u64, distance: u32) -> Result<(), Failure> {
        let line = self.pages.renumber(address / LINE);
        if line >= MOST_LINES {
            return Err(Failure::Limit(
                "the trace touches over 64 GiB of pages; --max-instructions takes its start",
            ));
        }
        self.write(Event { line, distance, ..Event::after(0, kind) }).map_err(Failure::Write)
    }

    pub fn finish(mut self) -> Result<(), TraceError> {
        self.write(Event::after(0, EventKind::Compute))?;
        self.writer.end_stream()?;
        self.writer.finish()
    }

    #[inline]
    fn write(&mut self, event: Event) -> Result<(), TraceError> {
        let instructions = (self.instructions - self.written) as u32;
        self.written = self.instructions;
        self.writer.event(Event { instructions, ..event })
    }
}

impl Failure {
    pub fn at(self, place: impl FnOnce(&str) -> TraceError) -> TraceError {
        match self {
            Self::Limit(problem) => place(problem),
            Self::Write(error) => error,
        }
    }
}
