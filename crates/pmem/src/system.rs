//! All of a machine but its cores, and its way through a power failure: the drain, the loss of all
//! that is volatile, and recovery.

use crate::controller::Controller;
use crate::cpu::{CpuStatistics, Hierarchy, Memory, sectors};
use crate::crypto::Line;
use crate::memory::{Bus, Powered};
use crate::parts::Parts;
use crate::schemes::{Builder, Request};
use crate::statistics::OutageStatistics;
use crate::{Domain, EnergyParams, MachineParams};
use audit::Auditor;
use engine::config::{Config, ConfigError};
use engine::{ProtectionEnergyParams, Stats};
use secure::{Suite, Weakness};
use units::{Cycles, NvmAddr};

/// What a machine is built from.
pub struct Setup<'a, S: Suite> {
    pub config: &'a Config,
    pub scheme: Builder<S>,
    pub seed: u64,
    pub auditor: Auditor,
    pub weakness: Option<Weakness>,
}

#[derive(Clone)]
pub struct System<S: Suite> {
    pub caches: Hierarchy<S>,
    pub controller: Controller<S>,
    pub params: MachineParams,
    pub energy: EnergyParams,
    pub protection_energy: ProtectionEnergyParams,
}

/// Counts of blocks after a recovery.
pub struct ReadBack {
    /// Those with a write that had to survive.
    pub acknowledged: u64,
    pub lost: u64,
}

const ON_RESERVE: &str = "the reserve lasts until the drain ends";

impl<S: Suite> Setup<'_, S> {
    /// With `threads`, it has a core for each.
    pub(crate) fn build(self, threads: Option<u32>) -> Result<System<S>, ConfigError> {
        let mut params = MachineParams::checked(self.config)?;
        params.cpu.cores = threads.unwrap_or(params.cpu.cores);
        let mut bus = Bus::new(&params, self.auditor, self.weakness, S::HAS_BYTES);
        let parts = Parts { config: self.config, machine: &params, seed: self.seed, bus: &mut bus };
        let scheme = (self.scheme)(parts)?;
        Ok(System {
            caches: Hierarchy::new(params.shape(threads.is_some())),
            controller: Controller::new(bus, scheme),
            energy: self.config.read::<EnergyParams>()?,
            protection_energy: self.config.read()?,
            params,
        })
    }
}

impl<S: Suite> System<S> {
    /// A copy of all but what the caches hold.
    pub fn without_cached_blocks(&self, has_threads: bool) -> Self {
        Self {
            caches: Hierarchy::new(self.params.shape(has_threads)),
            controller: self.controller.clone(),
            params: self.params.clone(),
            energy: self.energy.clone(),
            protection_energy: self.protection_energy.clone(),
        }
    }

    /// Loses power once the controller has taken every write, and gives the work of the drain.
    pub fn drain(&mut self) -> Stats {
        let (before, blocks) = (self.totals(), self.power_down());
        let mut work = self.work_since(&before);
        work.add(OutageStatistics::DRAIN_BLOCKS, blocks);
        work
    }

    /// Recovers undisturbed, and gives the work of that.
    pub fn boot(&mut self) -> Stats {
        let before = self.totals();
        self.recover().expect("no cut is planned");
        self.work_since(&before)
    }

    /// Reads each block that the program has written. One that never left the caches lies in
    /// memory like all those that the program has not touched, so the scheme is not asked for it.
    pub fn read_back(&mut self) -> ReadBack {
        let Self { caches, controller, params, .. } = self;
        let mut counts = ReadBack { acknowledged: 0, lost: 0 };
        controller.bus.timed = false;
        for first in controller.bus.auditor.written(params.block.0) {
            let addr = NvmAddr(first.0);
            let was_given = controller.was_given(addr);
            let Controller { bus, scheme, .. } = controller;
            counts.acknowledged += u64::from(bus.auditor.is_acknowledged(first));
            bus.auditor.begin("a read after recovery");
            let line = match caches.peek(addr) {
                Some(cached) => cached.line,
                None if was_given => scheme.read(bus, addr).expect("no cut is planned").0,
                None => Line::zero(),
            };
            let values = sectors(addr, bus.block_bytes).zip(&line.0);
            let lost = values.filter(|(at, value)| !bus.auditor.survived(*at, *value)).count();
            counts.lost += u64::from(lost > 0);
        }
        controller.bus.timed = true;
        counts
    }

    /// Flushes the persistence domain, and gives the number of blocks drained from the caches.
    pub fn power_down(&mut self) -> u64 {
        let controller = &mut self.controller;
        let (start, policy) = (controller.bus.now, controller.bus.wpq.clone());
        controller.bus.power.cut_at(None);
        controller.bus.wpq.drain_at_once(start);
        controller.bus.auditor.begin("a drain");
        // What was evicted is older than what the caches hold, so it goes first.
        let evicted = controller.abandon().into_iter().map(|write| (write.addr, write.line));
        let drains = self.params.domain == Domain::Eadr && controller.scheme.begin_drain();
        let dirty: Vec<_> =
            if drains { evicted.chain(self.caches.dirty()).collect() } else { vec![] };
        self.caches.clear();
        for &(addr, line) in &dirty {
            let ticket = controller.write(addr, line, start + self.caches.latency());
            while controller.persistent() + u64::from(self.params.cpu.queue) <= ticket {
                controller.tick().expect(ON_RESERVE);
            }
        }
        while controller.persistent() < controller.issued() {
            controller.tick().expect(ON_RESERVE);
        }
        let Controller { bus, scheme, .. } = controller;
        scheme.power_down(bus).expect(ON_RESERVE);
        while bus.wpq.next_event().is_some() {
            bus.wpq.tick(&mut bus.tally);
        }
        bus.now = bus.now.max(bus.wpq.quiet_at());
        bus.wpq.hold_back_like(&policy);
        controller.abandon();
        dirty.len() as u64
    }

    pub fn recover(&mut self) -> Powered<()> {
        self.controller.bus.timed = false;
        let recovered = self.restore();
        self.controller.bus.timed = true;
        recovered
    }

    fn restore(&mut self) -> Powered<()> {
        let Self { caches, controller: Controller { bus, scheme, .. }, .. } = self;
        for (addr, line) in scheme.recover(bus)? {
            bus.power.persist()?;
            if let Some((addr, line)) = caches.restore(addr, line, Cycles(0)) {
                scheme.write(bus, &Request { addr, line, arrival: bus.now })?;
            }
            bus.power.interrupt()?;
        }
        scheme.resume(bus)
    }

    fn work_since(&self, before: &Stats) -> Stats {
        let mut work = Stats::default();
        work.add_growth(before, &self.totals());
        work
    }

    fn totals(&self) -> Stats {
        let mut stats = Stats::default();
        stats.add(CpuStatistics::CYCLES, self.controller.bus.now.0);
        stats.add(CpuStatistics::WRITE_REQUESTS, self.controller.issued());
        self.controller.report(&mut stats);
        stats
    }
}
