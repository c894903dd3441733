//! The trace of a persistent-memory program: a stream of events for each core.
//!
//! Pages are numbered in the order of their first use, so no address depends on ASLR.

mod import;
mod reader;
mod writer;

pub use import::import;
pub use reader::{Cursor, PmemTrace};
pub use writer::PmemWriter;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The bytes of the lines that events name.
pub const LINE: u64 = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PmemHeader {
    /// The versions of the tools that made the trace, by name.
    pub tools: BTreeMap<String, String>,
    /// Stands for no program, but for caches full of dirty lines, whatever their size.
    #[serde(default)]
    pub dirty_caches: bool,
    /// Whether its events have their `distance`.
    #[serde(default)]
    pub dependences: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub instructions: u64,
    pub flushes: u64,
    pub fences: u64,
    /// Regions of interest. With none, the whole stream is one.
    pub regions: u64,
    /// One more than the highest line.
    pub lines: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    /// The instructions since the last event, this one included.
    pub instructions: u32,
    /// For an access or a flush.
    pub line: u64,
    /// For `StreamBytes`, a bit for each byte of the line that is written.
    pub bytes: u64,
    /// For a load or a store, the instructions back to the access that gives its address, or 0.
    pub distance: u32,
}

impl Event {
    /// One with no line.
    pub fn after(instructions: u32, kind: EventKind) -> Self {
        Self { kind, instructions, line: 0, bytes: 0, distance: 0 }
    }
}

/// In the order of pmtrace's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Compute,
    Load,
    Store,
    /// Non-temporal stores to a part of a line that is not known. pmtrace gives `StreamBytes`.
    StreamPart,
    /// Non-temporal stores to all of a line.
    StreamLine,
    Clwb,
    Clflushopt,
    Clflush,
    Fence,
    RoiBegin,
    RoiEnd,
    /// Non-temporal stores to some bytes of a line.
    StreamBytes,
}

const KIND_BITS: u32 = 4;
/// The kind of a word that holds the next event's `distance`.
const DEPENDENCE: u64 = 12;

impl EventKind {
    #[inline]
    fn of(word: u64) -> Option<Self> {
        use EventKind::*;
        const ALL: [EventKind; 12] = [
            Compute,
            Load,
            Store,
            StreamPart,
            StreamLine,
            Clwb,
            Clflushopt,
            Clflush,
            Fence,
            RoiBegin,
            RoiEnd,
            StreamBytes,
        ];
        ALL.get((word % (1 << KIND_BITS)) as usize).copied()
    }

    #[inline]
    pub fn has_line(self) -> bool {
        !matches!(self, Self::Compute | Self::Fence | Self::RoiBegin | Self::RoiEnd)
    }

    #[inline]
    pub fn is_flush(self) -> bool {
        matches!(self, Self::Clwb | Self::Clflushopt | Self::Clflush)
    }
}
