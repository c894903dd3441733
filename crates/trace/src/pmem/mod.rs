//! The trace of a persistent-memory program: a stream of events for each core.
//!
//! Pages are numbered in the order of their first use, so no address depends on ASLR.

pub mod foreign;
mod pages;
mod pmtrace;
mod reader;
mod writer;

pub use pmtrace::import;
pub use reader::{Cursor, PmemTrace};
pub use writer::PmemWriter;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The bytes of the lines that events name.
pub const LINE: u64 = 64;
/// The most streams that share a memory.
pub const MOST_THREADS: usize = 64;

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
    /// Whether the streams are threads in one memory. Otherwise each is a program in its own.
    #[serde(default)]
    pub threads: bool,
    /// Whether files lay in a volatile cache, so that writing or syncing them persisted nothing.
    #[serde(default)]
    pub page_cache: bool,
    /// In a run with no marks, the share of the flushes that PMDK made to create or open a pool.
    #[serde(default)]
    pub pool_share: f64,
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
    /// For a load, a store or a prefetch, the instructions back to the access that gives its address, or 0.
    pub distance: u32,
}

impl Event {
    /// One with no line.
    pub fn after(instructions: u32, kind: EventKind) -> Self {
        Self { kind, instructions, line: 0, bytes: 0, distance: 0 }
    }
}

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
    /// A software prefetch.
    Prefetch,
    /// A store to all of a line, which need not be fetched.
    Overwrite,
    /// A place that another thread waits for.
    Signal,
    /// Waits until another thread has given this many signals.
    Wait {
        thread: u8,
        signals: u32,
    },
}

const KIND_BITS: u32 = 4;
/// The kind of a word that holds the next event's `distance`.
const DEPENDENCE: u64 = 12;
/// The kind of a signal and of a wait.
const ORDER: u64 = 15;

impl EventKind {
    /// For the kinds that pmtrace and a trace number alike.
    #[inline]
    fn of(word: u64) -> Option<Self> {
        use EventKind::*;
        Some(match word % (1 << KIND_BITS) {
            0 => Compute,
            1 => Load,
            2 => Store,
            3 => StreamPart,
            4 => StreamLine,
            5 => Clwb,
            6 => Clflushopt,
            7 => Clflush,
            8 => Fence,
            9 => RoiBegin,
            10 => RoiEnd,
            11 => StreamBytes,
            13 => Prefetch,
            14 => Overwrite,
            _ => return None,
        })
    }

    #[inline]
    fn number(self) -> u64 {
        use EventKind::*;
        match self {
            Compute => 0,
            Load => 1,
            Store => 2,
            StreamPart => 3,
            StreamLine => 4,
            Clwb => 5,
            Clflushopt => 6,
            Clflush => 7,
            Fence => 8,
            RoiBegin => 9,
            RoiEnd => 10,
            StreamBytes => 11,
            Prefetch => 13,
            Overwrite => 14,
            Signal | Wait { .. } => ORDER,
        }
    }

    #[inline]
    pub fn has_line(self) -> bool {
        use EventKind::*;
        !matches!(self, Compute | Fence | RoiBegin | RoiEnd | Signal | Wait { .. })
    }

    #[inline]
    pub fn is_flush(self) -> bool {
        matches!(self, Self::Clwb | Self::Clflushopt | Self::Clflush)
    }
}
