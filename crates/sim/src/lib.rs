//! The registry of schemes, and the experiments on them: configuration in, result out.

mod attack;
mod catalog;
mod flaws;
mod forks;
mod gpu_plan;
mod plan;
pub mod pmem;
mod registry;
mod run;

pub use attack::{AttackOptions, AttackRun, attack};
pub use catalog::{Catalog, TraceSummary, catalog, describe_machine, summarise_trace};
pub use flaws::{Flaw, flaws};
pub use gpu_plan::Plan;
pub use plan::Request;
pub use run::{Run, run};

use std::sync::atomic::{AtomicBool, Ordering};

/// Why there is no result. The message is meant for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] engine::config::ConfigError),
    #[error(transparent)]
    Trace(#[from] trace::TraceError),
    #[error(transparent)]
    Gpu(#[from] gpu::GpuError),
    #[error("interrupted")]
    Interrupted,
}

/// Lets another thread stop an experiment.
#[derive(Debug, Default)]
pub struct Interrupt(AtomicBool);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    fn check(&self) -> Result<(), Error> {
        if self.0.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
