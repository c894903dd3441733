//! A power failure: the drain, the loss of all that is volatile, and recovery.

use crate::controller::Controller;
use crate::cpu::{Cached, Hierarchy, sectors};
use crate::memory::{PowerCut, Powered};
use crate::schemes::Request;
use crate::{Domain, EnergyParams, MachineParams};
use audit::{Auditor, Finding};
use engine::Stats;
use secure::Suite;
use units::{Cycles, NvmAddr};

/// All of a machine but its cores.
#[derive(Clone)]
pub struct System<S: Suite> {
    pub caches: Hierarchy<S>,
    pub controller: Controller<S>,
    pub params: MachineParams,
    pub energy: EnergyParams,
}

/// A machine whose power is off.
#[derive(Clone)]
pub struct Outage<S: Suite>(pub(crate) System<S>);

/// What a recovery came to.
#[derive(Clone, Debug, PartialEq)]
pub struct Aftermath {
    /// The persistent writes of the last attempt at recovery. Each is a crash point.
    pub recovery_writes: u64,
    /// Blocks that hold neither their last acknowledged write nor a later one.
    pub lost_writes: u64,
    /// All that the oracle has found since the machine started.
    pub findings: Vec<Finding>,
}

const ON_RESERVE: &str = "the reserve lasts until the drain ends";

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

    /// Recovers, and then reads all that the program has written.
    pub fn recover(&mut self) -> Aftermath {
        let before = self.0.controller.bus.power.writes();
        self.0.recover().expect("no cut is planned");
        let recovery_writes = self.0.controller.bus.power.writes() - before;
        let lost_writes = self.0.read_back();
        Aftermath { recovery_writes, lost_writes, findings: self.auditor().findings().to_vec() }
    }

    pub fn auditor(&mut self) -> &mut Auditor {
        &mut self.0.controller.bus.auditor
    }
}

impl<S: Suite> System<S> {
    /// Loses power once the controller has taken every write, and gives the work of the drain.
    pub fn drain(&mut self) -> Stats {
        let (before, blocks) = (self.totals(), self.power_down());
        let mut work = self.work_since(&before);
        work.add("blocks", blocks);
        work
    }

    /// Recovers undisturbed, and gives the work of that.
    pub fn boot(&mut self) -> Stats {
        let before = self.totals();
        self.recover().expect("no cut is planned");
        self.work_since(&before)
    }

    /// Reads each block that the program has written, and counts those that are wrong.
    pub fn read_back(&mut self) -> u64 {
        let Self { caches, controller: Controller { bus, scheme, .. }, params, .. } = self;
        let mut blocks: Vec<_> = bus.auditor.written().iter().map(|at| NvmAddr(at.0)).collect();
        blocks.retain(|addr| addr.offset(params.block.0) == 0);
        bus.timed = false;
        let is_lost = |&addr: &NvmAddr| {
            bus.auditor.begin("a read after recovery");
            let line = match caches.peek(params.owner(addr), addr) {
                Some(cached) => cached.line,
                None => scheme.read(bus, addr).expect("no cut is planned").0,
            };
            let values = sectors(addr, bus.block_bytes).zip(&line.0);
            values.filter(|(at, value)| !bus.auditor.survived(*at, *value)).count() > 0
        };
        let lost = blocks.into_iter().filter(is_lost).count();
        bus.timed = true;
        lost as u64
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
        let mut dirty: Vec<_> = evicted.chain(self.caches.empty()).collect();
        if self.params.domain == Domain::Adr || !controller.scheme.begin_drain() {
            dirty.clear();
        }
        for &(addr, line) in &dirty {
            let ticket = controller.write(addr, line, start + self.caches.latency());
            while controller.persistent() + u64::from(self.params.queue) <= ticket {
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

    fn recover(&mut self) -> Powered<()> {
        self.controller.bus.timed = false;
        let recovered = self.restore();
        self.controller.bus.timed = true;
        recovered
    }

    fn restore(&mut self) -> Powered<()> {
        let Self { caches, controller: Controller { bus, scheme, .. }, params, .. } = self;
        for (addr, line) in scheme.recover(bus)? {
            bus.power.persist()?;
            let core = params.owner(addr);
            caches.invalidate(core, addr);
            let cached = Cached { line, dirty: true, ready: Cycles(0) };
            if let Some((addr, line)) = caches.install(core, addr, cached) {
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
        stats.add("cycles", self.controller.bus.now.0);
        self.controller.report(&mut stats);
        stats
    }
}
