//! A crash trial, from the moment that power has failed.

use crate::memory::PowerCut;
use crate::system::System;
use audit::{Auditor, Finding};
use secure::Suite;

/// A machine whose power is off.
#[derive(Clone)]
pub struct Outage<S: Suite>(pub(crate) System<S>);

/// What a recovery came to.
#[derive(Clone, Debug, PartialEq)]
pub struct RecoveryOutcome {
    /// Blocks with an acknowledged write, which had to survive.
    pub acknowledged_writes: u64,
    /// Blocks that hold neither their last acknowledged write nor a later one.
    pub lost_writes: u64,
    /// All that the oracle has found since the machine started.
    pub findings: Vec<Finding>,
}

impl<S: Suite> Outage<S> {
    pub(crate) fn new(mut system: System<S>) -> Self {
        system.power_down();
        Self(system)
    }

    /// Starts recovery, and cuts the power again at its write with this number.
    pub fn interrupt_recovery(&mut self, write: u64) {
        let power = &mut self.0.controller.bus.power;
        power.cut_at(Some(power.writes() + write));
        let (Ok(()) | Err(PowerCut)) = self.0.recover();
        self.0.power_down();
    }

    /// Recovers, and gives the persistent writes of that. Each is a crash point.
    pub fn restart(&mut self) -> u64 {
        let before = self.0.controller.bus.power.writes();
        self.0.recover().expect("no cut is planned");
        self.0.controller.bus.power.writes() - before
    }

    /// After a restart, reads all that the program has written.
    pub fn read_back(&mut self) -> RecoveryOutcome {
        let blocks = self.0.read_back();
        RecoveryOutcome {
            acknowledged_writes: blocks.acknowledged,
            lost_writes: blocks.lost,
            findings: self.auditor().findings().to_vec(),
        }
    }

    pub fn recover(&mut self) -> RecoveryOutcome {
        self.restart();
        self.read_back()
    }

    pub fn auditor(&mut self) -> &mut Auditor {
        &mut self.0.controller.bus.auditor
    }
}
