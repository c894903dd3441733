//! The registry of schemes, and the experiments on them: configuration in, result out.

mod attack;
mod call;
mod catalog;
mod cpu;
pub mod dram;
mod flaws;
mod forks;
mod gpu_plan;
mod plan;
pub mod pmem;
mod registry;
mod relevance;
mod replay;
mod run;

pub use attack::{AttackOptions, AttackRun, attack};
pub use call::call;
pub use catalog::{Catalog, TraceSummary, catalog, sources, summarise_trace};
#[doc(hidden)]
pub use engine::config::Params;
pub use flaws::{Flaw, flaws};
pub use gpu_plan::Plan;
pub use plan::Request;
pub use registry::{Boundaries, CXL, DRIVER, Definition, Need, Sources, UVM};
pub use replay::Run;
pub use run::{run, run_early};

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// Every statistic that a machine or a built-in scheme declares.
pub fn statistics() -> Vec<engine::StatisticGroup> {
    [gpu::STATISTICS, ::pmem::STATISTICS].concat()
}

/// Why there is no result. The message is meant for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] engine::config::ConfigError),
    #[error(transparent)]
    Trace(#[from] trace::TraceError),
    #[error(transparent)]
    Gpu(#[from] gpu::GpuError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{} was replaced by another trace while it was in use", .0.display())]
    Replaced(std::path::PathBuf),
    /// An early replay must start again.
    #[error("the program's later calls need another machine")]
    Outgrown,
    #[error("interrupted")]
    Interrupted,
}

/// Lets another thread follow an experiment, and stop it.
#[derive(Debug, Default)]
pub struct Monitor {
    is_interrupted: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
}

impl Monitor {
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Relaxed);
    }

    /// The work that is done, and all of it, in the experiment's own unit.
    pub fn progress(&self) -> (u64, u64) {
        let total = self.total.load(Ordering::Relaxed);
        (self.done.load(Ordering::Relaxed).min(total), total)
    }

    fn expect(&self, work: u64) {
        self.total.fetch_add(work, Ordering::Relaxed);
    }

    fn advance(&self, work: u64) {
        self.done.fetch_add(work, Ordering::Relaxed);
    }

    #[inline]
    fn check(&self) -> Result<(), Error> {
        if self.is_interrupted.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
