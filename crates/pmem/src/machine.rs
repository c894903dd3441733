//! The whole machine, one event at a time.

use crate::cpu::{Memory, Processor, Status};
use crate::outage::Outage;
use crate::system::{Setup, System};
use crate::{Domain, Replayed, report};
use audit::Auditor;
use engine::Stats;
use engine::config::ConfigError;
use secure::Suite;
use std::sync::Arc;
use trace::TraceError;
use trace::pmem::PmemTrace;

/// A run ends with a power failure and a recovery, so that their cost is known too.
#[derive(Clone)]
pub struct Machine<S: Suite> {
    system: System<S>,
    processor: Processor,
    /// The work of the drain that ends the run, and then the run's statistics.
    drain: Stats,
    stats: Stats,
    /// The writes at the start of this pass over the trace.
    earlier_writes: u64,
    /// The persistent writes at which power will fail and come back, the last first.
    outages: Vec<u64>,
    phase: Phase,
    ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    Draining,
    Recovering,
    ReadingBack,
    Finished,
}

impl<S: Suite> Machine<S> {
    pub fn new<E>(setup: Setup<'_, S>, trace: Arc<PmemTrace>) -> Result<Self, E>
    where
        E: From<ConfigError> + From<TraceError>,
    {
        let system = setup.build(Processor::threads_of(&trace))?;
        if trace.header.dirty_caches && system.params.domain != Domain::Eadr {
            return Err(Domain::eadr_needed_by("dirty-caches").into());
        }
        if trace.header.page_cache {
            let problem = "it was recorded for volatile memory, so its files are not persisted; \
                record it again on this machine, or replay it with -m cpu-dram";
            return Err(trace.error(problem).into());
        }
        let mut processor = Processor::new(system.params.shape(trace.header.threads), trace)?;
        processor.is_warming = system.params.warmup_writes > 0;
        let (drain, stats, earlier_writes, outages, ended) = Default::default();
        let phase = Phase::Running;
        Ok(Self { system, processor, drain, stats, earlier_writes, outages, phase, ended })
    }

    /// Makes power fail at each of these persistent writes, in rising order. The program goes on
    /// after each recovery. The statistics then mean nothing.
    pub fn with_outages(mut self, writes: &[u64]) -> Self {
        self.outages = writes.iter().rev().copied().collect();
        self.plan_outage();
        self
    }

    /// Whether the program has yet to end.
    pub fn is_running(&self) -> bool {
        !self.ended
    }

    /// The persistent writes so far. Each is a crash point.
    pub fn persistent_writes(&self) -> u64 {
        self.system.controller.bus.power.writes()
    }

    /// A copy for `crash_at` a write of the next step. Caches that will be lost unread, and are most
    /// of the machine, are left out.
    pub fn fork_for_crash(&self) -> Self {
        let event = self.system.controller.next_event();
        let is_controllers = event.is_some_and(|at| at <= self.processor.next_core().0);
        if self.system.params.domain == Domain::Eadr || !(is_controllers || self.ended) {
            return self.clone();
        }
        Self {
            system: self.system.without_cached_blocks(self.processor.trace.header.threads),
            processor: self.processor.clone(),
            drain: self.drain.clone(),
            stats: self.stats.clone(),
            outages: self.outages.clone(),
            ..*self
        }
    }

    /// Runs on until power fails at the write with this number, or else at the program's end.
    pub fn crash_at(mut self, write: u64) -> Result<Outage<S>, TraceError> {
        self.system.controller.bus.power.cut_at(Some(write));
        while self.phase == Phase::Running {
            self.step_program()?;
        }
        Ok(Outage::new(self.system))
    }

    #[inline]
    fn step_program(&mut self) -> Result<(), TraceError> {
        let System { caches, controller, .. } = &mut self.system;
        let status = self.processor.step(caches, controller)?;
        match status {
            Status::Running if controller.bus.power.interrupt().is_ok() => {}
            Status::Running | Status::PowerCut => self.phase = Phase::Draining,
            Status::Ended if self.processor.is_warming => self.repeat()?,
            Status::Ended => (self.phase, self.ended) = (Phase::Draining, true),
        }
        Ok(())
    }

    /// Takes one phase of a power failure, and gives the next.
    #[cold]
    fn step_outage(&mut self) -> Phase {
        if self.phase == Phase::Draining {
            match self.ended {
                true => self.drain = self.system.drain(),
                false => _ = self.system.power_down(),
            }
            return Phase::Recovering;
        }
        if self.phase == Phase::Recovering {
            let recovery = self.system.boot();
            if self.ended {
                let regions = match self.processor.trace.header.dirty_caches {
                    true => report::drain_as_region(&self.drain),
                    false => self.processor.regions.clone(),
                };
                self.stats = report::conclude(&self.system, regions, &self.drain, &recovery);
            }
            return Phase::ReadingBack;
        }
        self.system.read_back();
        self.processor.restart(self.system.controller.bus.now);
        self.plan_outage();
        if self.ended { Phase::Finished } else { Phase::Running }
    }

    /// Starts the trace again, without the clean blocks that it would be lucky to find.
    #[cold]
    fn repeat(&mut self) -> Result<(), TraceError> {
        let System { caches, controller, params, .. } = &mut self.system;
        let (writes, now) = (controller.issued(), controller.bus.now);
        let earlier = std::mem::replace(&mut self.earlier_writes, writes);
        self.processor.is_warming = writes > earlier && writes < params.warmup_writes;
        let dirty: Vec<_> = caches.dirty().collect();
        caches.clear();
        for (addr, line) in dirty {
            let victim = caches.restore(addr, line, now);
            victim.into_iter().for_each(|(addr, line)| _ = controller.write(addr, line, now));
        }
        self.processor.repeat(params.shape(self.processor.trace.header.threads))
    }

    fn plan_outage(&mut self) {
        let next = self.outages.pop().map(|write| write.max(self.persistent_writes() + 1));
        self.system.controller.bus.power.cut_at(next);
    }
}

impl<S: Suite> Replayed for Machine<S> {
    #[inline]
    fn step(&mut self) -> Result<bool, TraceError> {
        match self.phase {
            Phase::Running => self.step_program()?,
            Phase::Finished => return Ok(false),
            _ => self.phase = self.step_outage(),
        }
        Ok(true)
    }

    fn processor(&mut self) -> &mut Processor {
        &mut self.processor
    }

    fn auditor(&mut self) -> &mut Auditor {
        self.system.controller.auditor()
    }

    fn report(&self) -> Stats {
        self.stats.clone()
    }
}
