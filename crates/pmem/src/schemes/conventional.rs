//! A security unit before the WPQ (figure 3.1b), with any journal.

use super::{Costs, Persisted, Request, Scheme};
use crate::MachineParams;
use crate::crypto::Line;
use crate::memory::{Bus, Powered};
use crate::unit::{Journal, Secured};
use engine::Stats;
use secure::Suite;
use units::{Cycles, NvmAddr};

impl<S: Suite, J: Journal<S>> Scheme<S> for Secured<S, J> {
    fn read(&mut self, bus: &mut Bus, addr: NvmAddr) -> Powered<(Line<S>, Cycles)> {
        self.unit.read(bus, addr)
    }

    fn accepts_at(&self, bus: &Bus, _: NvmAddr) -> Option<Cycles> {
        self.unit.accepts_at(bus)
    }

    fn write(&mut self, bus: &mut Bus, write: &Request<S>) -> Powered<Persisted> {
        self.secure(bus, write.addr, &write.line)?;
        Ok(Persisted::with_wpq(bus))
    }

    fn power_down(&mut self, bus: &mut Bus) -> Powered<()> {
        self.lose_power(bus)
    }

    fn recover(&mut self, bus: &mut Bus) -> Powered<Vec<(NvmAddr, Line<S>)>> {
        self.recover_metadata(bus).map(|()| Vec::new())
    }

    fn costs(&self) -> Costs {
        self.unit.costs()
    }

    fn report(&self, now: Cycles, stats: &mut Stats) {
        self.unit.report(now, stats);
        self.journal.report(stats);
    }

    fn conclude(&self, machine: &MachineParams, stats: &mut Stats) {
        self.unit.conclude(stats);
        self.journal.conclude(machine.block.0, self.costs().with_memory(machine), stats);
    }
}
