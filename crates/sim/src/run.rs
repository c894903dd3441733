//! Replays one trace under several schemes, in parallel.

use crate::registry::{Registered, Stack};
use crate::{Error, Monitor, Plan};
use audit::{Auditor, Finding};
use engine::Stats;
use engine::config::Json;
use gpu::{Estimate, History, KernelReport, Machine, Survey};
use rayon::prelude::*;
use secure::{Real, Timing};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use trace::{Launch, Trace};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// What the oracle found, if it was watching.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<History>,
}

/// With `verify`, uses real cryptography and the oracle.
pub fn run(
    plan: &Plan,
    trace: &Arc<Trace>,
    verify: bool,
    monitor: &Monitor,
) -> Result<Vec<Run>, Error> {
    let compared = plan.compared();
    monitor.expect(compared.len() as u64 * REPLAY);
    let survey = OnceLock::new();
    let one = |scheme| {
        if verify {
            let machine = start::<Real>(plan, scheme, trace, Auditor::snooping())?;
            return replay(plan, scheme, machine, trace, monitor).map(audited);
        }
        let mut machine = start::<Timing>(plan, scheme, trace, Auditor::default())?;
        if plan.fast || machine.leaves_calls_out() {
            let survey = survey.get_or_init(|| Survey::of(trace).map(Arc::new));
            machine.pass_over(survey.clone().map_err(gpu::GpuError::from)?, plan.fast);
        }
        replay(plan, scheme, machine, trace, monitor).map(|(run, _)| run)
    };
    compared.par_iter().map(one).collect()
}

pub(crate) fn start<S: Registered>(
    plan: &Plan,
    scheme: &Stack,
    trace: &Arc<Trace>,
    auditor: Auditor,
) -> Result<Machine<S>, Error> {
    Ok(Machine::new(plan.setup(scheme, auditor), trace.clone())?)
}

pub(crate) fn replay<S: Registered>(
    plan: &Plan,
    scheme: &Stack,
    mut machine: Machine<S>,
    trace: &Trace,
    monitor: &Monitor,
) -> Result<(Run, Auditor), Error> {
    if plan.timeline {
        machine.keep_journal();
    }
    let blocks = trace.launches().map(Launch::blocks).sum::<u64>().max(1);
    let (mut shown, mut is_running) = (0, true);
    while is_running {
        is_running = machine.run(STEPS)?;
        let reached = if is_running { machine.blocks_done() * REPLAY / blocks } else { REPLAY };
        monitor.advance(reached - std::mem::replace(&mut shown, reached));
        monitor.check()?;
    }
    let gpu::Report { stats, kernels, estimate } = machine.report();
    let (name, config) = (plan.machine.clone(), plan.values(scheme)?);
    let run = Run {
        machine: name,
        scheme: scheme.name.clone(),
        base: scheme.base(),
        config,
        stats,
        kernels,
        estimate,
        findings: None,
        timeline: machine.history(),
    };
    Ok((run, std::mem::take(machine.auditor())))
}

pub(crate) fn audited((run, auditor): (Run, Auditor)) -> Run {
    Run { findings: Some(auditor.findings().to_vec()), ..run }
}
