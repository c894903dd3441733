//! A machine with volatile memory: the same cores and caches, in front of the engine's DRAM.
//!
//! A scheme for it is a choice of `secure`'s parts, with a partition on each channel.

mod channels;
mod controller;
mod params;
mod statistics;

pub use params::{KEYS, MachineParams};
pub use statistics::DramStatistics;

use crate::Replayed;
use crate::cpu::{Hierarchy, Memory, Processor, Status};
use audit::Auditor;
use controller::Controller;
use engine::Stats;
use engine::config::{Config, ConfigError};
use secure::{Suite, Weakness};
use std::sync::Arc;
use trace::TraceError;
use trace::pmem::PmemTrace;

/// What a machine is built from.
pub struct Setup<'a> {
    pub config: &'a Config,
    /// Whether it has the parts that the keys choose, or none.
    pub is_protected: bool,
    pub seed: u64,
    pub auditor: Auditor,
    pub weakness: Option<Weakness>,
}

#[derive(Clone)]
pub struct Machine<S: Suite> {
    params: MachineParams,
    processor: Processor,
    caches: Hierarchy<S>,
    controller: Controller<S>,
    has_ended: bool,
}

impl Setup<'_> {
    /// Refuses what cannot be built.
    pub fn check(self) -> Result<(), ConfigError> {
        Controller::<secure::Timing>::new(&MachineParams::checked(self.config)?, self).map(drop)
    }
}

impl<S: Suite> Machine<S> {
    pub fn new<E>(setup: Setup<'_>, trace: Arc<PmemTrace>) -> Result<Self, E>
    where
        E: From<ConfigError> + From<TraceError>,
    {
        if trace.header.dirty_caches {
            return Err(crate::Domain::eadr_needed_by("dirty-caches").into());
        }
        let mut params = MachineParams::checked(setup.config)?;
        params.cpu.cores = Processor::threads_of(&trace).unwrap_or(params.cpu.cores);
        let shape = params.shape(trace.header.threads);
        Ok(Self {
            caches: Hierarchy::new(shape),
            processor: Processor::new(shape, trace)?,
            controller: Controller::new(&params, setup)?,
            params,
            has_ended: false,
        })
    }
}

impl<S: Suite> Replayed for Machine<S> {
    #[inline]
    fn step(&mut self) -> Result<bool, TraceError> {
        if !self.has_ended {
            let status = self.processor.step(&mut self.caches, &mut self.controller)?;
            self.has_ended = status == Status::Ended;
        }
        Ok(!self.has_ended)
    }

    fn processor(&mut self) -> &mut Processor {
        &mut self.processor
    }

    fn auditor(&mut self) -> &mut Auditor {
        self.controller.auditor()
    }

    fn report(&self) -> Stats {
        let regions = self.processor.regions.clone();
        let mut stats = regions.conclude(&self.params.cpu, |_| self.params.channels);
        self.controller.conclude(&self.params, &mut stats);
        stats
    }
}
