//! Takes one scheme's machine through a trace.

use crate::registry::{Registered, Stack};
use crate::{Error, Monitor, Plan};
use audit::{Auditor, Finding};
use engine::Stats;
use engine::config::Json;
use gpu::{Estimate, History, KernelReport, Machine};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use trace::{Feed, Launch, Trace};

/// The work of one replay, for progress, and the events between two reports of it.
pub(crate) const REPLAY: u64 = 1000;
const STEPS: u32 = 4096;

/// The result for one scheme.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    pub machine: String,
    pub scheme: String,
    /// The code that a scheme file runs. With `config`, it names the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    pub config: BTreeMap<&'static str, Json>,
    pub stats: Stats,
    pub kernels: Vec<KernelReport>,
    /// Where a GPU program's host spent its time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<gpu::CallReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// What the oracle found, if it was watching.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<History>,
    /// Whether its kernels were replayed only under `none`, which changes no figure.
    #[serde(skip)]
    pub shares_kernels: bool,
}

/// One scheme's part of an experiment.
pub(crate) struct Replay<'a> {
    plan: &'a Plan,
    scheme: &'a Stack,
    monitor: &'a Monitor,
    /// Where more comes from, if the trace is not whole.
    feed: Option<&'a Feed>,
    /// The progress that the monitor has been told of.
    shown: u64,
}

impl<'a> Replay<'a> {
    pub fn new(
        plan: &'a Plan,
        scheme: &'a Stack,
        monitor: &'a Monitor,
        feed: Option<&'a Feed>,
    ) -> Self {
        Self { plan, scheme, monitor, feed, shown: 0 }
    }

    pub fn machine<S: Registered>(
        &self,
        trace: &Arc<Trace>,
        auditor: Auditor,
    ) -> Result<Machine<S>, Error> {
        Ok(Machine::new(self.plan.setup(self.scheme, auditor), trace.clone())?)
    }

    pub fn finish<S: Registered>(&mut self, mut machine: Machine<S>) -> Result<Run, Error> {
        let Self { plan, scheme, .. } = *self;
        if plan.timeline {
            machine.keep_journal();
        }
        while self.run_until_starved(&mut machine)? {
            let feed = self.feed.expect("only a fed trace is not whole");
            let longer = await_events(feed, machine.trace().events.len(), self.monitor)?;
            if !machine.feed(longer)? {
                return Err(Error::Outgrown);
            }
        }
        self.show(REPLAY);
        let gpu::Report { stats, kernels, calls, estimate } = machine.report();
        let auditor = machine.auditor();
        Ok(Run {
            machine: plan.machine.clone(),
            scheme: scheme.name.clone(),
            base: scheme.base(),
            config: plan.values(scheme)?,
            stats,
            kernels,
            calls,
            estimate,
            findings: auditor.is_snooping().then(|| auditor.findings().to_vec()),
            timeline: machine.history(),
            shares_kernels: false,
        })
    }

    /// Gives false if the replay has ended instead.
    fn run_until_starved<S: Registered>(
        &mut self,
        machine: &mut Machine<S>,
    ) -> Result<bool, Error> {
        let blocks = machine.trace().launches().map(Launch::blocks).sum::<u64>().max(1);
        while !machine.is_starved() {
            self.monitor.check()?;
            if !machine.run(STEPS)? {
                return Ok(false);
            } else if machine.trace().is_whole {
                self.show(machine.blocks_done() * REPLAY / blocks);
            }
        }
        Ok(true)
    }

    fn show(&mut self, reached: u64) {
        self.monitor.advance(reached.saturating_sub(self.shown));
        self.shown = self.shown.max(reached);
    }
}

/// Waits until a trace is whole, or has more than so many events.
pub(crate) fn await_events(
    feed: &Feed,
    events: usize,
    monitor: &Monitor,
) -> Result<Arc<Trace>, Error> {
    loop {
        monitor.check()?;
        if let Some(trace) = feed.beyond(events)? {
            return Ok(trace);
        }
    }
}
