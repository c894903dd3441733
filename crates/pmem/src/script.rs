use crate::cpu::{Memory, sectors};
use crate::crypto::Line;
use crate::outage::Outage;
use crate::system::System;
use crate::{Domain, Setup};
use engine::config::ConfigError;
use secure::Suite;
use units::{Location, NvmAddr};

/// Drives a machine's memory by hand, with no trace.
#[derive(Clone)]
pub struct Script<S: Suite>(System<S>);

const POWERED: &str = "no cut is planned";

impl<S: Suite> Script<S> {
    pub fn new(setup: Setup<'_, S>) -> Result<Self, ConfigError> {
        setup.build(None).map(Self)
    }

    /// Gives the block with this number a new value, and waits until that is persistent.
    pub fn persist(&mut self, block: u64) {
        let System { caches, controller, params, .. } = &mut self.0;
        let (addr, now) = (NvmAddr(block * params.block.0), controller.bus.now);
        let (mut line, auditor) = (Line::<S>::zero(), &mut controller.bus.auditor);
        for (at, value) in sectors(addr, params.block.0 as usize).zip(&mut line.0) {
            *value = auditor.program_write(|| at);
            auditor.acknowledge(at, auditor.version(at));
        }
        let leaving = match params.domain {
            Domain::Adr => Some((addr, line)),
            Domain::Eadr => caches.restore(addr, line, now),
        };
        if let Some((addr, line)) = leaving {
            controller.write(addr, line, now);
        }
        while controller.persistent() < controller.issued() {
            controller.tick().expect(POWERED);
        }
    }

    /// Lets the controller finish all that it can.
    pub fn settle(&mut self) {
        while self.0.controller.next_event().is_some() {
            self.0.controller.tick().expect(POWERED);
        }
    }

    /// Where the extra pins put their part of the `n`th block that the scheme flushes at a crash.
    pub fn flushed_sideband(&self, n: u64) -> Location {
        let controller = &self.0.controller;
        controller.bus.sideband_location(controller.scheme.flush_area() + n * self.0.params.block.0)
    }

    pub fn crash(self) -> Outage<S> {
        Outage::new(self.0)
    }
}
