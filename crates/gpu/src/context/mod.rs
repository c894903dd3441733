//! The `context` boundary: commands and address spaces.

mod none;

pub use none::Unprotected;

use audit::Auditor;
use dyn_clone::DynClone;
use engine::Stats;
use engine::config::{Config, ConfigError};
use trace::HostEvent;
use units::{Cycles, Frequency};

/// Builds a scheme from its keys.
pub type Builder<S> = fn(&Config, &Surroundings) -> Result<Box<dyn Context<S>>, ConfigError>;

/// What a context scheme knows of its machine.
pub struct Surroundings {
    pub clock: Frequency,
    pub seed: u64,
    /// False if a host scheme protects copies.
    pub covers_copies: bool,
}

pub trait Context<S>: DynClone + Send {
    /// Sees each of the program's calls, and gives the time that the host spends on it before the
    /// call goes on to the GPU.
    fn call(&mut self, event: &HostEvent, auditor: &mut Auditor) -> Cycles;

    fn report(&self, _stats: &mut Stats) {}
}

dyn_clone::clone_trait_object!(<S> Context<S>);
