//! The memory controller: it takes writes from the caches in order, hands them to the scheme, and
//! says when each has become persistent.

use crate::cpu::{Memory, Progress, Ticket};
use crate::crypto::Line;
use crate::memory::{Bus, Powered};
use crate::schemes::{Persisted, Request, Scheme};
use crate::statistics::BusyStatistics;
use audit::Auditor;
use engine::{LatencyStatistics, Readings, Sparse, Statistic, Stats};
use secure::Suite;
use std::collections::VecDeque;
use units::{Cycles, NvmAddr};

#[derive(Clone)]
pub struct Controller<S: Suite> {
    pub bus: Bus,
    pub scheme: Box<dyn Scheme<S>>,
    /// Writes that the scheme has not seen. They are volatile under ADR.
    inbox: VecDeque<Request<S>>,
    in_progress: VecDeque<Persisted>,
    issued: Ticket,
    persistent: Ticket,
    next: Option<(Cycles, Action)>,
    reads: Reads,
    /// With real bytes, the blocks that it has ever been given.
    given: Sparse<()>,
}

#[derive(Clone, Default)]
struct Reads {
    count: u64,
    cycles: Cycles,
    data_cycles: Cycles,
}

#[derive(Clone, Copy)]
enum Action {
    Wpq,
    Scheme,
    Start,
    Acknowledge,
}

impl<S: Suite> Controller<S> {
    pub fn new(bus: Bus, scheme: Box<dyn Scheme<S>>) -> Self {
        let (inbox, in_progress) = Default::default();
        Self {
            bus,
            scheme,
            inbox,
            in_progress,
            issued: 0,
            persistent: 0,
            next: None,
            reads: Reads::default(),
            given: Sparse::default(),
        }
    }

    pub fn was_given(&self, addr: NvmAddr) -> bool {
        self.given.get(addr.index(self.bus.block_bytes as u64)).is_some()
    }

    #[inline]
    pub fn next_event(&self) -> Option<Cycles> {
        self.next.map(|(at, _)| at)
    }

    /// Carries out the next event.
    #[inline]
    pub fn tick(&mut self) -> Powered<()> {
        let Some((at, action)) = self.next else { return Ok(()) };
        self.bus.now = self.bus.now.max(at);
        match action {
            Action::Wpq => self.bus.wpq.tick(&mut self.bus.tally),
            Action::Scheme => self.scheme.tick(&mut self.bus)?,
            Action::Start => {
                self.in_progress.push_back(self.scheme.write(&mut self.bus, &self.inbox[0])?);
                self.inbox.pop_front();
            }
            Action::Acknowledge => {}
        }
        while self.in_progress.front().is_some_and(|write| write.is_reached(&self.bus)) {
            self.in_progress.pop_front();
            self.persistent += 1;
        }
        self.plan();
        Ok(())
    }

    /// Forgets all writes on their way, and gives those that the scheme has not seen.
    pub fn abandon(&mut self) -> VecDeque<Request<S>> {
        self.in_progress.clear();
        self.issued -= self.inbox.len() as u64;
        (self.persistent, self.next) = (self.issued, None);
        std::mem::take(&mut self.inbox)
    }

    /// Finds the next event. It must follow any change to the bus or the scheme from outside.
    #[inline]
    pub fn plan(&mut self) {
        let start = self.inbox.front().and_then(|write| {
            Some(self.scheme.accepts_at(&self.bus, write.addr)?.max(write.arrival))
        });
        let acknowledge = match self.in_progress.front() {
            Some(&Persisted::At(at)) => Some(at),
            _ => None,
        };
        self.next = self.bus.wpq.next_event().map(|at| (at, Action::Wpq));
        self.consider(acknowledge, Action::Acknowledge);
        self.consider(self.scheme.next_event(&self.bus), Action::Scheme);
        self.consider(start, Action::Start);
    }

    #[inline]
    fn consider(&mut self, at: Option<Cycles>, action: Action) {
        if let Some(at) = at.map(|at| at.max(self.bus.now))
            && self.next.is_none_or(|(earliest, _)| at < earliest)
        {
            self.next = Some((at, action));
        }
    }
}

impl<S: Suite> Memory<S> for Controller<S> {
    fn read(&mut self, addr: NvmAddr, now: Cycles) -> Powered<(Line<S>, Cycles)> {
        self.reads.count += 1;
        if let Some(write) = self.inbox.iter().rfind(|write| write.addr == addr) {
            return Ok((write.line, now));
        }
        self.bus.now = self.bus.now.max(now);
        self.bus.data_arrival = self.bus.now;
        let (line, ready) = self.scheme.read(&mut self.bus, addr)?;
        self.reads.cycles += ready - now;
        self.reads.data_cycles += self.bus.data_arrival - now;
        self.plan();
        Ok((line, ready))
    }

    #[inline]
    fn write(&mut self, addr: NvmAddr, line: Line<S>, arrival: Cycles) -> Ticket {
        if S::HAS_BYTES {
            *self.given.slot(addr.index(self.bus.block_bytes as u64)) = Some(());
        }
        self.inbox.push_back(Request { addr, line, arrival });
        self.issued += 1;
        if self.inbox.len() == 1 {
            self.plan();
        }
        self.issued
    }

    #[inline]
    fn ticket_of(&self, addr: NvmAddr) -> Option<Ticket> {
        let younger = self.inbox.iter().rev().position(|write| write.addr == addr)?;
        Some(self.issued - younger as u64)
    }

    #[inline]
    fn issued(&self) -> Ticket {
        self.issued
    }

    #[inline]
    fn persistent(&self) -> Ticket {
        self.persistent
    }

    #[inline]
    fn persist_in_cache(&mut self) -> Powered<()> {
        self.bus.power.persist()
    }

    #[inline]
    fn tick_before(&mut self, time: Cycles) -> Powered<Progress> {
        match self.next_event() {
            Some(at) if at <= time => self.tick().map(|()| Progress::Ticked),
            _ => Ok(Progress::Idle),
        }
    }

    #[inline]
    fn now(&self) -> Cycles {
        self.bus.now
    }

    fn idle_until(&mut self, time: Cycles) {
        self.bus.now = time;
    }

    #[inline]
    fn auditor(&mut self) -> &mut Auditor {
        &mut self.bus.auditor
    }

    fn report(&self, stats: &mut Stats) {
        stats.add(LatencyStatistics::READS, self.reads.count);
        stats.add(LatencyStatistics::READ_CYCLES, self.reads.cycles.0);
        stats.add(LatencyStatistics::DATA_READ_CYCLES, self.reads.data_cycles.0);
        self.bus.tally.report(stats);
        self.bus.wpq.report(self.bus.now, stats);
        self.scheme.report(self.bus.now, stats);
    }

    fn readings(&self) -> Readings {
        let mut stats = Stats::default();
        self.report(&mut stats);
        let reading = |busy: &Statistic| {
            let kind = busy.name.trim_start_matches("busy.");
            let units = if *busy == BusyStatistics::NVM_BANKS { self.bus.wpq.banks() } else { 1 };
            (kind, Cycles(stats.count(*busy) / units))
        };
        BusyStatistics::ALL.iter().map(reading).collect()
    }
}
