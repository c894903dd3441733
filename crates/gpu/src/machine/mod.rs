//! Replays the host's timeline. The host issues its calls in order, and each starts when its stream
//! and its engine let it.

mod calls;
mod children;
mod collector;
mod early;
mod energy;
mod fast;
mod issue;
mod lanes;
mod profile;
mod sampling;
mod statistics;
mod streams;
mod surroundings;
mod usage;
mod writes;

pub use collector::{KernelReport, Report};
pub use energy::LinkEnergyStatistics;
pub use fast::Estimate;
pub use profile::CallReport;
pub use statistics::{KernelStatistics, RunStatistics};
pub use usage::{BusyStatistics, TimeStatistics};

use crate::chip::{Pause, Role, Sharing};
use crate::context::{Api, Context, Cost, Surroundings};
use crate::estimate::Survey;
use crate::event::Event;
use crate::journal::{History, Journal, Readings};
use crate::system::System;
use crate::{GpuError, Setup};
use audit::Auditor;
use calls::Call;
use children::Issued;
use collector::StatsCollector;
use engine::{LatencyStatistics, Planner, Stats, Task};
use fast::Estimator;
use lanes::Units;
use profile::Profile;
use rustc_hash::FxHashMap;
use sampling::Sample;
use secure::{Suite, Timing};
use std::collections::BTreeMap;
use std::sync::Arc;
use streams::Streams;
use trace::Trace;
use units::{Cycles, VirtAddr};
use usage::{Activity, Totals, Usage};
use writes::Writes;

/// A replay in progress. A clone is a checkpoint.
#[derive(Clone)]
pub struct Machine<S: Suite> {
    system: System<S>,
    context: Box<dyn Context<S>>,
    api: Api,
    api_cycles: Cycles,
    /// How many have been made.
    contexts: u64,
    /// What the schemes have added to the host's calls, and to their streams.
    added: Cost,
    trace: Arc<Trace>,
    /// The host's next event, its current device, and how many launches it has issued.
    next: usize,
    device: usize,
    launches: usize,
    /// Whether that event has not been written yet.
    is_starved: bool,
    /// Whether it is a graph's node, which takes none of the host's time.
    is_in_graph: bool,
    profile: Profile,
    streams: Streams,
    units: Units,
    writes: Writes,
    /// The size of each live allocation, and its GPU if it is device memory.
    allocations: BTreeMap<VirtAddr, (u64, Option<usize>)>,
    /// The pageable copy that the host is staging, and its return.
    staging: Option<(u32, Task)>,
    /// Those that have been issued and have not ended, by their place in the trace.
    calls: FxHashMap<u32, Call>,
    /// The launches among them, by their own numbers.
    issued: BTreeMap<u32, Issued>,
    sample: Arc<Sample>,
    /// The number of the window that is open or comes next.
    window: usize,
    /// Present if some calls may go untimed.
    estimator: Option<Box<Estimator>>,
    collector: StatsCollector,
    usage: Usage,
    /// The launches in progress, and the transfers.
    active: [u32; 2],
    /// When the last counted call ended.
    end: Option<Cycles>,
}

type Outcome = Result<(), GpuError>;

impl Machine<Timing> {
    /// From the start, has one machine replay the kernels for others. They must have the same keys,
    /// and no scheme but for the host and the context. A follower may fail with
    /// [`GpuError::Diverged`], here or later.
    pub fn share_kernels(&mut self, role: Role) -> Outcome {
        let System { chip, outline, .. } = &self.system;
        let is_possible = self.system.has_only_caches()
            && outline.uses_one_gpu
            && self.sample.is_everything
            && !chip.config().vm.iommu
            && chip.backing.placement.extent() == 0;
        self.system.chip.sharing = Sharing::new(role);
        if !is_possible {
            self.system.chip.sharing.end();
        }
        self.check_sharing()
    }

    /// From the start, only warms the machine with most calls, so that the report is an estimate.
    pub fn estimate(&mut self, survey: Arc<Survey>) {
        self.estimator = Some(Estimator::new(survey, &self.sample.windows).into());
    }
}

impl<S: Suite> Machine<S> {
    pub fn new(setup: Setup<'_, S>, trace: Arc<Trace>) -> Result<Self, GpuError> {
        let context = (setup.schemes.context)(setup.config, &Surroundings::of(&setup)?)?;
        let api = Api::new(setup.config.read()?);
        let mut system = System::new(setup, trace.clone())?;
        system.copies_are_sealed = context.seals_copies();
        system.chip.engine.schedule(Cycles(0), Event::Host);
        let config = system.chip.config();
        let mut machine = Self {
            context,
            api,
            api_cycles: Cycles(0),
            contexts: 0,
            added: Cost::default(),
            sample: Sample::of(&trace, &config.report)?.into(),
            streams: Streams::new(config.gpus()),
            units: Units::new(config.gpus(), config.sm.kernels as usize),
            writes: Writes::default(),
            allocations: BTreeMap::new(),
            staging: None,
            profile: Profile::new(&trace),
            is_in_graph: false,
            system,
            trace,
            next: 0,
            device: 0,
            launches: 0,
            is_starved: false,
            calls: FxHashMap::default(),
            issued: BTreeMap::new(),
            window: 0,
            estimator: None,
            collector: StatsCollector::default(),
            usage: Usage::default(),
            active: [0; 2],
            end: None,
        };
        machine.collector = StatsCollector::new(machine.counts());
        machine.usage = Usage::new(machine.totals());
        Ok(machine)
    }

    /// Handles up to so many events. Gives false once the program has ended and all its requests
    /// have drained.
    pub fn run(&mut self, mut events: u32) -> Result<bool, GpuError> {
        while events > 0 && !self.is_starved {
            let chip = &mut self.system.chip;
            let pause = if chip.journal.is_kept() {
                chip.sample_usage();
                events -= 1;
                chip.run(&mut 1)?
            } else {
                chip.run(&mut events)?
            };
            self.check_sharing()?;
            let chip = &mut self.system.chip;
            match pause {
                Pause::Event(event) => self.handle(event)?,
                Pause::Budget => {}
                Pause::Drained if self.end.is_some() && chip.is_idle() => {
                    chip.finish_sharing();
                    return Ok(false);
                }
                Pause::Drained if chip.abandon_waits()? => {}
                Pause::Drained => {
                    let (cycle, waiting) = (chip.engine.now(), chip.waiting());
                    let kernel = self.collector.running().unwrap_or("(none)");
                    return Err(GpuError::Replay(format!(
                        "the replay is stuck at cycle {cycle} in kernel {kernel}: {waiting} wait"
                    )));
                }
            }
        }
        Ok(true)
    }

    fn check_sharing(&self) -> Outcome {
        if self.system.chip.sharing.has_diverged { Err(GpuError::Diverged) } else { Ok(()) }
    }

    fn handle(&mut self, event: Event) -> Outcome {
        match event {
            Event::Host => self.continue_host()?,
            Event::Start(call) => self.start(call)?,
            Event::Continue(call) => self.continue_transfer(call)?,
            Event::Staged => self.end_staging(),
            Event::Progress(call) => {
                self.estimating(|machine, it| machine.progress(it, call)).transpose()?;
            }
            Event::Held(cycles) => self.note_hold(cycles),
            Event::Delayed(cycles) => self.added.queued += cycles,
            Event::Finished(call) => self.finish_part(call),
            Event::Signal { launch, flag } => self.signal(launch, flag),
            event => self.system.handle(event)?,
        }
        Ok(())
    }

    #[inline]
    pub fn auditor(&mut self) -> &mut Auditor {
        &mut self.system.chip.backing.off_chip.auditor
    }

    pub fn report(&self) -> Report {
        match &self.estimator {
            Some(estimator) => self.estimated_report(estimator),
            None => self.corrected_report(|_, _| {}),
        }
    }

    fn corrected_report(&self, correct: impl FnOnce(&mut StatsCollector, &mut Usage)) -> Report {
        let mut collector = self.collector.clone();
        collector.close_window(&self.counts(), self.end.unwrap_or(self.system.chip.engine.now()));
        let mut usage = self.usage.clone();
        correct(&mut collector, &mut usage);
        let mut report = collector.report(&self.system);
        self.context.conclude(&mut report.stats);
        let config = self.system.chip.config();
        LatencyStatistics::conclude(&mut report.stats);
        energy::conclude(config, &mut report.stats);
        let api_cycles = Cycles(report.stats.count(RunStatistics::API_CYCLES));
        report.stats.set(RunStatistics::API_SECONDS, config.sm.clock.seconds(api_cycles));
        let computation = config.cycles(config.host.computation);
        usage.report(config.sm.clock, computation, &mut report.stats);
        let added = self.system.overhead(|added| added.context).unwrap_or_default();
        let context = config.sm.clock.seconds(config.cycles(config.host.context_time) + added);
        report.stats.set(RunStatistics::CONTEXT_SECONDS, self.contexts as f64 * context);
        report.calls = self.profile.report(&self.trace, config.sm.clock, &mut report.stats);
        report.stats.set(RunStatistics::SAMPLE_FRACTION, self.sample.fraction);
        report
    }

    /// The thread blocks that have ended, counted or not.
    pub fn blocks_done(&self) -> u64 {
        self.system.chip.dispatcher.blocks_done
    }

    /// From now on, [`Self::run`] notes what happens when.
    pub fn keep_journal(&mut self) {
        self.system.chip.journal = Journal::kept();
    }

    pub fn history(&self) -> Option<History> {
        let chip = &self.system.chip;
        chip.journal.is_kept().then(|| chip.journal.history(chip.config().sm.clock))
    }

    /// Comes before anything that changes the machine's activity, or whether it counts.
    fn account(&mut self) {
        if self.usage.since() < self.system.chip.engine.now() {
            let activity = match self.active {
                [0, 0] => Activity::Host,
                [0, _] => Activity::Copies,
                _ => Activity::Kernels,
            };
            self.usage.account(self.collector.is_counting().then_some(activity), self.totals());
        }
    }

    fn totals(&self) -> Totals {
        let (chip, Cost { host, queued }) = (&self.system.chip, self.added);
        let mut units: Readings = chip.usage();
        units.extend([("protected_calls", host), ("command_processor", queued)]);
        Totals { now: chip.engine.now(), faults: self.system.fault_cycles(), units }
    }

    /// Issues calls until one keeps the host waiting.
    fn continue_host(&mut self) -> Outcome {
        loop {
            if !self.trace.is_whole
                && (self.next == self.trace.events.len() || !self.sample.is_everything)
            {
                self.is_starved = true;
                return Ok(());
            }
            let (engine, windows) = (&mut self.system.chip.engine, &self.sample.windows);
            let (now, is_counting) = (engine.now(), self.collector.is_counting());
            let edge = windows
                .get(self.window)
                .map(|window| if is_counting { window.end } else { window.start });
            let wait = if edge.is_some_and(|edge| self.next < edge) {
                self.issue()?
            } else {
                // No call may straddle the edge of a window.
                let drained = self.streams.everything(engine);
                if engine.is_done(drained) {
                    self.account();
                    self.estimating(Self::thaw);
                    self.profile.end(now);
                    if self.window + usize::from(is_counting) >= self.sample.windows.len() {
                        self.end = Some(now);
                        let chip = &mut self.system.chip;
                        chip.fabric.settle(&mut chip.engine);
                        return self.context.finish(&mut self.system.chip.backing.off_chip.auditor);
                    } else if is_counting {
                        self.collector.close_window(&self.counts(), now);
                        self.window += 1;
                    } else {
                        self.collector.open_window(self.counts(), now);
                    }
                }
                drained
            };
            if !self.system.chip.engine.is_done(wait) {
                self.system.chip.engine.signal(wait, Event::Host);
                return Ok(());
            }
        }
    }

    fn counts(&self) -> Stats {
        let mut stats = collector::counts(&self.system);
        self.context.report(&mut stats);
        stats.add(RunStatistics::API_CYCLES, self.api_cycles.0);
        stats
    }
}
