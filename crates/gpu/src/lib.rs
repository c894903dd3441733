//! The GPU model, and the schemes that protect it.
//!
//! ```text
//! machine    the host's timeline: calls, streams, and what is counted
//!   context    the boundary that protects commands and address spaces
//! system     copies, and (uvm) the pages that move between processors
//!   host       the boundary that protects what crosses PCIe
//! chip       SMs -> L1 -> TLBs -> (cxl: mapping caches) -> crossbar -> L2
//!   peer       the links, and the boundary that protects messages on them
//! backing    device and CXL memory, page placement, the mapping table
//!   memory     the boundary that protects what is stored off chip
//! ```

mod backing;
mod chip;
pub mod context;
mod cxl;
mod estimate;
mod event;
mod faults;
pub mod host;
mod journal;
mod layout;
mod machine;
pub mod memory;
mod params;
pub mod peer;
mod placement;
mod script;
mod setup;
mod statistics;
mod system;
mod threads;

pub use chip::{Role, Transcript, TranscriptReader};
pub use estimate::Survey;
pub use journal::History;
pub use machine::{CallReport, Estimate, KernelReport, Machine, Report};
pub use params::{GpuConfig, KEYS, Scale};
pub use script::Script;
pub use setup::{Schemes, Setup};
pub use statistics::STATISTICS;
pub use system::DriverStatistics;

/// Why a replay stopped.
#[derive(Debug, thiserror::Error)]
pub enum GpuError {
    #[error(transparent)]
    Config(#[from] engine::config::ConfigError),
    #[error(transparent)]
    Trace(#[from] trace::TraceError),
    #[error("{0}")]
    Replay(String),
    /// A follower must be built again, and run alone.
    #[error("the machine's kernels may not do what its leader's did")]
    Diverged,
}

/// With an honest driver, only a lack of memory stops the runtime.
impl From<graviton::Alarm> for GpuError {
    fn from(alarm: graviton::Alarm) -> Self {
        Self::Replay(format!(
            "the program's context failed: {alarm}. Its objects take whole pages, and share memory \
             with page tables and Graviton's hidden region; raise dram.capacity, or cxl.capacity"
        ))
    }
}
