//! The `context` boundary: commands and address spaces.

mod api;
mod graviton;
mod none;

pub use self::graviton::{Graviton, GravitonParams, GravitonStatistics};
pub(crate) use api::{Api, ApiParams};
pub use none::Unprotected;

use crate::{GpuError, Scale};
use audit::Auditor;
use dyn_clone::DynClone;
use engine::Stats;
use engine::config::{Config, ConfigError};
use std::sync::Arc;
use trace::{HostEvent, Trace};
use units::{Cycles, Frequency};

/// Builds a scheme from its keys.
pub type Builder<S> = fn(&Config, &Surroundings) -> Result<Box<dyn Context<S>>, ConfigError>;

/// What a context scheme knows of its machine.
#[derive(Clone)]
pub struct Surroundings {
    pub clock: Frequency,
    pub gpus: usize,
    /// On each GPU.
    pub sms: u64,
    /// The most that an SM holds.
    pub sm_warps: u64,
    pub scale: Scale,
    /// The bytes that a program can allocate on each GPU.
    pub capacity: u64,
    pub seed: u64,
    /// False if a host scheme or a peer scheme protects PCIe.
    pub covers_copies: bool,
    /// Whether the oracle wants to see the bytes.
    pub is_watched: bool,
    /// Gives the time of a trace's kernels on an idle GPU like the machine's, with its memory scheme.
    pub time_kernels: Arc<dyn Fn(Trace) -> Result<Cycles, GpuError> + Send + Sync>,
}

/// What a scheme adds to a call.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// The calling thread's work. For a copy or a free, it starts once the GPU's earlier work ends.
    pub host: Cycles,
    /// A delay in the call's stream, which the host does not wait for.
    pub queued: Cycles,
}

pub trait Context<S>: DynClone + Send {
    /// Sees each of the program's calls before it goes on to the GPU.
    fn call(&mut self, event: &HostEvent, auditor: &mut Auditor) -> Result<Cost, GpuError>;

    /// Follows the last call.
    fn finish(&mut self, _auditor: &mut Auditor) -> Result<(), GpuError> {
        Ok(())
    }

    /// Whether it encrypts copies itself, so that the adversary on PCIe has nothing more to try.
    fn seals_copies(&self) -> bool {
        false
    }

    /// The form of Graviton's protocol that it takes each call through. A hostile driver attacks
    /// that, and without one, a context that nothing protects.
    fn protocol(&self) -> Option<::graviton::Options> {
        None
    }

    /// Adds what it has counted so far.
    fn report(&self, _stats: &mut Stats) {}

    /// Derives statistics from the counts of the part of the run that was sampled.
    fn conclude(&self, _stats: &mut Stats) {}
}

dyn_clone::clone_trait_object!(<S> Context<S>);
