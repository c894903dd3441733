//! All the cores of a machine, one event at a time, and what is measured of them.

use super::threads::Threads;
use super::{
    Core, CpuStatistics, Fill, Hierarchy, Memory, Op, Program, Progress, Regions, Shape, UNKNOWN,
};
use crate::memory::PowerCut;
use engine::{History, Journal, Stats};
use secure::Suite;
use std::fmt;
use std::sync::Arc;
use trace::TraceError;
use trace::pmem::PmemTrace;
use units::{Cycles, Frequency};

#[derive(Clone)]
pub struct Processor {
    pub(crate) trace: Arc<PmemTrace>,
    pub(crate) regions: Regions,
    /// Whether this pass over the trace only warms the machine.
    pub(crate) is_warming: bool,
    cores: Vec<Core>,
    threads: Threads,
    /// When the cores last met.
    met: Cycles,
    /// The instructions at the start of this pass, and those after it that are not measured.
    first_instruction: u64,
    warmup: Option<u64>,
    journal: Journal<Track>,
    clock: Frequency,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    PowerCut,
    /// The program has ended, and memory has finished its writes.
    Ended,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Regions,
    Persists(usize),
    Waits(usize),
}

impl Processor {
    pub(crate) fn new(shape: Shape<'_>, trace: Arc<PmemTrace>) -> Result<Self, TraceError> {
        let core = |index| {
            let mut core = Core::new(shape, index, Program::new(shape, &trace, index)?);
            core.plan(Cycles(0), &trace).map(|()| core)
        };
        let cores: Vec<_> = (0..shape.cpu.cores as usize).map(core).collect::<Result<_, _>>()?;
        let warmup = shape.cpu.warmup_instructions.saturating_mul(shape.copies());
        Ok(Self {
            trace,
            regions: Regions::default(),
            is_warming: false,
            threads: Threads::new(cores.len()),
            cores,
            met: Cycles(0),
            first_instruction: 0,
            warmup: (warmup > 0).then_some(warmup),
            journal: Journal::default(),
            clock: shape.cpu.clock,
        })
    }

    /// The cores that a trace needs, if it is one of threads.
    pub(crate) fn threads_of(trace: &PmemTrace) -> Option<u32> {
        trace.header.threads.then_some(trace.streams.len() as u32)
    }

    pub fn keep_journal(&mut self) {
        self.journal = Journal::kept();
    }

    pub fn history(&self) -> Option<History> {
        self.journal.is_kept().then(|| self.journal.history(self.clock))
    }

    pub fn cores(&self) -> usize {
        self.cores.len()
    }

    /// The share of the trace that this pass has replayed.
    pub fn progress(&self) -> f64 {
        let streams = self.trace.streams.iter().cycle().take(self.cores.len());
        let all: f64 = streams.map(|stream| stream.instructions as f64).sum();
        ((self.instructions() - self.first_instruction) as f64 / all.max(1.0)).min(1.0)
    }

    /// When a core next does something, and which.
    #[inline]
    pub(crate) fn next_core(&self) -> (Cycles, usize) {
        let mut first = (UNKNOWN, usize::MAX);
        for (index, core) in self.cores.iter().enumerate() {
            if core.time < first.0 && core.awaits == 0 && !core.is_parked() {
                first = (core.time, index);
            }
        }
        first
    }

    #[inline]
    pub(crate) fn step<S: Suite>(
        &mut self,
        caches: &mut Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> Result<Status, TraceError> {
        let (time, index) = self.next_core();
        match memory.tick_before(time) {
            Err(PowerCut) => return Ok(Status::PowerCut),
            Ok(Progress::Ticked) => self.wake(memory),
            Ok(Progress::Filled(fill)) => {
                let fill = Fill { ends: fill.ends + caches.latency(), ..fill };
                caches.fill(&fill);
                self.fill(&fill, memory.now())?;
            }
            Ok(Progress::Idle) if time == UNKNOWN => return self.meet(caches, memory),
            Ok(Progress::Idle) => {
                if self.journal.wants_sample(time) {
                    self.sample(time, memory);
                }
                if self.warmup.is_some() {
                    self.end_warmup_if_due(index, caches, memory);
                }
                return self.run_core(index, caches, memory);
            }
        }
        Ok(Status::Running)
    }

    /// Starts the trace again, after its end.
    pub(crate) fn repeat(&mut self, shape: Shape<'_>) -> Result<(), TraceError> {
        self.first_instruction = self.instructions();
        self.threads.start_again();
        for (index, core) in self.cores.iter_mut().enumerate() {
            core.window.load(Program::new(shape, &self.trace, index)?);
        }
        self.leave_mark()
    }

    /// Goes on after a power failure.
    pub(crate) fn restart(&mut self, now: Cycles) {
        self.cores.iter_mut().for_each(|core| core.restart(now));
    }

    #[inline]
    fn run_core<S: Suite>(
        &mut self,
        index: usize,
        caches: &mut Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> Result<Status, TraceError> {
        let core = &mut self.cores[index];
        if matches!(core.op, Op::Signal | Op::Wait { .. }) {
            return self.order(index).map(|()| Status::Running);
        }
        let Ok(is_done) = core.execute(caches, memory) else { return Ok(Status::PowerCut) };
        if is_done {
            core.advance(&self.trace)?;
            let may_run_ahead = !self.trace.header.threads && self.warmup.is_none();
            while may_run_ahead && core.takes_private_step(caches, memory) {
                core.advance(&self.trace)?;
            }
        }
        Ok(Status::Running)
    }

    /// Carries out a signal or a wait.
    fn order(&mut self, index: usize) -> Result<(), TraceError> {
        let core = &mut self.cores[index];
        let now = core.time;
        match core.op {
            Op::Wait { thread, signals }
                if !self.threads.passes(index, thread.into(), signals, now) =>
            {
                core.window.block();
                core.plan(now, &self.trace)
            }
            op => {
                core.advance(&self.trace)?;
                if op == Op::Signal {
                    self.threads.signal(index);
                }
                self.release(now)
            }
        }
    }

    fn release(&mut self, now: Cycles) -> Result<(), TraceError> {
        while let Some((index, time)) = self.threads.release(now) {
            self.journal.extend(Track::Waits(index), "wait for another thread", time);
            let core = &mut self.cores[index];
            core.window.pass_wait(now);
            core.plan(now, &self.trace)?;
        }
        Ok(())
    }

    #[inline]
    fn wake<S: Suite>(&mut self, memory: &impl Memory<S>) {
        let (persistent, now) = (memory.persistent(), memory.now());
        for (index, core) in self.cores.iter_mut().enumerate() {
            if (1..=persistent).contains(&core.awaits) {
                if self.journal.is_kept() {
                    let name = if core.op == Op::Fence { "fence" } else { "full write queue" };
                    self.journal.extend(Track::Persists(index), name, core.time..now);
                }
                core.wake(now);
            }
        }
    }

    fn fill(&mut self, fill: &Fill, now: Cycles) -> Result<(), TraceError> {
        for core in &mut self.cores {
            core.fill(fill);
            if core.awaits == 0 && !core.is_parked() {
                core.plan(now, &self.trace)?;
            }
        }
        Ok(())
    }

    /// No core can go on, and memory has finished its work.
    #[cold]
    fn meet<S: Suite>(
        &mut self,
        caches: &Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> Result<Status, TraceError> {
        let parked = self.cores.iter().filter(|core| core.is_parked());
        let arrived = parked.map(|core| core.time).max().unwrap_or_default();
        if let Some(stuck) = self.cores.iter().position(|core| !core.is_parked()) {
            if !self.threads.forgive(&self.cores) {
                let problem = format!("thread {stuck} waits for a signal that never comes");
                return Err(self.trace.error(format!("the trace is damaged: {problem}")));
            }
            return self.release(arrived.max(memory.now())).map(|()| Status::Running);
        }
        self.met = arrived.max(memory.now());
        memory.idle_until(self.met);
        self.threads.waited += Cycles(self.cores.iter().map(|core| (arrived - core.time).0).sum());
        if self.journal.is_kept() {
            self.sample(self.met, memory);
        }
        match self.cores[0].op {
            Op::Exit if self.warmup.is_some() && !self.is_warming => {
                let count = self.instructions() - self.first_instruction;
                return Err(self.trace.error(format!(
                    "warmup.instructions, or --skip, leaves nothing to measure: the run has only \
                     {count} instructions"
                )));
            }
            Op::Exit => return Ok(Status::Ended),
            _ if self.is_warming => {}
            Op::RoiBegin => self.regions.begin(self.totals(self.met, caches, memory)),
            _ => {
                self.journal.add(Track::Regions, "measured".into(), self.regions.began()..arrived);
                self.regions.end(&self.totals(arrived, caches, memory), self.met);
            }
        }
        self.leave_mark().map(|()| Status::Running)
    }

    fn leave_mark(&mut self) -> Result<(), TraceError> {
        self.cores.iter_mut().try_for_each(|core| {
            core.time = self.met;
            core.advance(&self.trace)
        })
    }

    fn end_warmup_if_due<S: Suite>(
        &mut self,
        core: usize,
        caches: &Hierarchy<S>,
        memory: &impl Memory<S>,
    ) {
        let count = self.instructions() - self.first_instruction;
        if !self.is_warming && self.warmup.take_if(|warmup| count >= *warmup).is_some() {
            let now = self.cores[core].window.front().max(memory.now());
            self.regions = Regions::default();
            self.regions.begin(self.totals(now, caches, memory));
        }
    }

    fn instructions(&self) -> u64 {
        self.cores.iter().map(|core| core.window.instructions()).sum()
    }

    #[cold]
    fn sample<S: Suite>(&mut self, now: Cycles, memory: &impl Memory<S>) {
        let issuing: u64 = self.cores.iter().map(|core| core.window.issue_cycles()).sum();
        let mut readings = memory.readings();
        readings.push(("cores", Cycles(issuing / self.cores.len() as u64)));
        self.journal.sample(now, readings);
    }

    fn totals<S: Suite>(
        &self,
        now: Cycles,
        caches: &Hierarchy<S>,
        memory: &impl Memory<S>,
    ) -> Stats {
        let mut stats = Stats::default();
        stats.add(CpuStatistics::CYCLES, now.0);
        stats.add(CpuStatistics::WRITE_REQUESTS, memory.issued());
        if self.trace.header.threads {
            stats.add(CpuStatistics::THREAD_STALL_CYCLES, self.threads.waited.0);
        }
        self.cores.iter().for_each(|core| core.report(&mut stats));
        caches.report(&mut stats);
        memory.report(&mut stats);
        stats
    }
}

impl fmt::Display for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Regions => f.write_str("Regions of interest"),
            Self::Persists(core) => write!(f, "Core {core}: waits for writes"),
            Self::Waits(core) => write!(f, "Core {core}: waits for threads"),
        }
    }
}
