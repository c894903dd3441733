//! The GPU model, and the schemes that protect it.
//!
//! ```text
//! machine   the host's timeline: copies and launches
//! chip      SMs -> L1 -> (cxl: mapping caches) -> crossbar -> L2
//! backing   device and CXL memory, page placement, the mapping table
//! memory    the boundary at which a scheme protects what is stored off chip
//! ```

mod backing;
mod chip;
mod cxl;
mod event;
mod layout;
mod machine;
pub mod memory;
mod params;
mod placement;
mod report;
mod script;
mod transfer;

pub use machine::{Machine, Setup};
pub use params::{GpuConfig, KEYS};
pub use report::{KernelReport, Report};
pub use script::Script;

/// Why a replay stopped.
#[derive(Debug, thiserror::Error)]
pub enum GpuError {
    #[error(transparent)]
    Config(#[from] engine::config::ConfigError),
    #[error(transparent)]
    Trace(#[from] trace::TraceError),
    #[error("{0}")]
    Replay(String),
}
