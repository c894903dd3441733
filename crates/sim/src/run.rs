//! Replays one trace under several schemes, and compares them.

use crate::registry::{Registered, Stack};
use crate::{Error, Interrupt, Plan};
use audit::{Auditor, Finding};
use engine::Stats;
use engine::config::Json;
use gpu::{KernelReport, Machine};
use rayon::prelude::*;
use secure::{Real, Timing};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use trace::Trace;

/// The result for one scheme.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    pub machine: String,
    pub scheme: String,
    pub config: BTreeMap<&'static str, Json>,
    pub stats: Stats,
    pub kernels: Vec<KernelReport>,
    /// What the oracle found, if it was watching.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
}

/// With `verify`, uses real cryptography and the oracle.
pub fn run(
    plan: &Plan,
    trace: &Arc<Trace>,
    verify: bool,
    interrupt: &Interrupt,
) -> Result<Vec<Run>, Error> {
    let compared = plan.compared();
    let one = |scheme| match verify {
        true => replay::<Real>(plan, scheme, trace, Auditor::snooping(), interrupt).map(audited),
        false => {
            replay::<Timing>(plan, scheme, trace, Auditor::default(), interrupt).map(|(run, _)| run)
        }
    };
    compare(&compared, &plan.baseline, one)
}

/// Runs the schemes in parallel. If the baseline is among them, each gets its slowdown.
pub(crate) fn compare<'a>(
    schemes: &'a [Stack],
    baseline: &Stack,
    one: impl Fn(&'a Stack) -> Result<Run, Error> + Send + Sync,
) -> Result<Vec<Run>, Error> {
    let mut runs = schemes.par_iter().map(one).collect::<Result<Vec<_>, _>>()?;
    if let Some(baseline) = runs.iter().find(|run| run.scheme == baseline.name).cloned() {
        runs.iter_mut().for_each(|run| run.compare_with(&baseline));
    }
    Ok(runs)
}

pub(crate) fn replay<S: Registered>(
    plan: &Plan,
    scheme: &Stack,
    trace: &Arc<Trace>,
    auditor: Auditor,
    interrupt: &Interrupt,
) -> Result<(Run, Auditor), Error> {
    let mut machine = Machine::<S>::new(plan.setup(scheme, auditor), trace.clone())?;
    while machine.step()? {
        interrupt.check()?;
    }
    let gpu::Report { stats, kernels } = machine.report();
    let (name, config) = (plan.machine.clone(), plan.values(scheme)?);
    let run =
        Run { machine: name, scheme: scheme.name.clone(), config, stats, kernels, findings: None };
    Ok((run, std::mem::take(machine.auditor())))
}

pub(crate) fn audited((run, auditor): (Run, Auditor)) -> Run {
    Run { findings: Some(auditor.findings().to_vec()), ..run }
}

impl Run {
    pub(crate) fn compare_with(&mut self, baseline: &Self) {
        // A program that does nothing is not slowed down.
        let slowdown = |stats: &mut Stats, baseline: &Stats, name: &str, time: &str| {
            let times = stats.real(time).zip(baseline.real(time).filter(|&time| time > 0.0));
            stats.set(name, times.map_or(1.0, |(own, base)| own / base));
        };
        slowdown(&mut self.stats, &baseline.stats, "slowdown", "seconds");
        let kernels = self
            .kernels
            .iter_mut()
            .zip(&baseline.kernels)
            .map(|(own, base)| (&mut own.stats, &base.stats));
        let whole = self.stats.real("kernel_seconds").map(|_| (&mut self.stats, &baseline.stats));
        for (stats, baseline) in kernels.chain(whole) {
            slowdown(stats, baseline, "kernel_slowdown", "kernel_seconds");
        }
    }
}
