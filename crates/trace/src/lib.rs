//! The trace: what a program did, recorded once and replayed under any machine and scheme.
//!
//! `docs/trace-format.md` describes the bytes.

pub mod accelsim;
mod assembler;
mod banks;
mod barriers;
mod coalescer;
mod code;
mod compressor;
mod container;
mod cursor;
mod device;
mod encoder;
mod ending;
mod feed;
mod flags;
mod frame;
mod host;
mod lines;
pub mod model;
mod pipeline;
pub mod pmem;
mod reader;
mod runs;
mod scoreboard;
mod sketch;
mod spool;
mod step;
mod timer;
mod unpack;
mod varint;
mod writer;

pub use banks::{row_passes, word_passes};
pub use barriers::Barriers;
pub use coalescer::Coalescer;
pub use code::{Code, Instruction, OpClass, Operands};
pub use cursor::{Touched, WarpCursor};
pub use device::{DeviceProfile, Footprint, Rates};
pub use encoder::EncodedLines;
pub use ending::Ending;
pub use feed::Feed;
pub use flags::Flag;
pub use host::{AllocKind, CopyEnd, Header, HostEvent, Launch, Parent, kernel_name};
pub use pipeline::Pipelines;
pub use reader::{BlockReader, Trace};
pub use runs::{Checkpoint, LONGEST_SLEEP_NANOSECONDS, RunEnding, RunRecorder};
pub use sketch::{Coalesced, Sketch, Touch};
pub use spool::Spool;
pub use step::{Access, AccessKind, Barrier, LOAD_SLOTS, LineAccess, Op, Space, Work};
pub use timer::issue_cycles;
pub use writer::TraceWriter;

use banks::bank_passes;
use std::path::{Path, PathBuf};

/// The first bytes of every trace.
pub const MAGIC: &[u8; 8] = b"SEALTRC\n";
/// The format version that this release writes. It reads all the earlier ones too.
pub const VERSION: u32 = 2;
/// Threads in a warp.
pub const WARP_SIZE: usize = 32;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct TraceError {
    path: PathBuf,
    problem: String,
}

impl TraceError {
    fn new(path: &Path, problem: impl ToString) -> Self {
        Self { path: path.to_owned(), problem: problem.to_string() }
    }
}
