//! The experiments on a persistent-memory machine.

mod crash;
mod plan;
pub(crate) mod schemes;

pub use crash::{CrashOptions, Crashes};
pub use plan::PmemPlan;

use crate::attack::{Target, campaign};
use crate::{AttackOptions, AttackRun, Error, Interrupt, Run};
use audit::Auditor;
use pmem::Machine;
use rayon::prelude::*;
use schemes::Scheme;
use secure::{Real, Suite};
use serde::Serialize;
use std::path::Path;
use std::sync::Arc;
use trace::pmem::{PmemHeader, PmemTrace, Totals};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CrashRun {
    #[serde(flatten)]
    pub run: Run,
    pub crashes: Crashes,
}

/// The times that power fails under attack, besides at the end.
const OUTAGES: u64 = 3;

#[derive(Debug, Serialize)]
pub struct TraceSummary {
    hash: String,
    header: PmemHeader,
    instructions: u64,
    flushes: u64,
    fences: u64,
}

struct Experiment<'a> {
    plan: &'a PmemPlan,
    trace: &'a Arc<PmemTrace>,
    interrupt: &'a Interrupt,
}

/// With `verify`, uses real cryptography and the oracle.
pub fn run(
    plan: &PmemPlan,
    trace: &Arc<PmemTrace>,
    verify: bool,
    interrupt: &Interrupt,
) -> Result<Vec<Run>, Error> {
    let experiment = Experiment { plan, trace, interrupt };
    let one = |scheme| if verify { experiment.verified(scheme) } else { experiment.timed(scheme) };
    let mut runs = plan.compared().into_par_iter().map(one).collect::<Result<Vec<_>, _>>()?;
    if let Some(baseline) = runs.iter().find(|run| run.scheme == plan.baseline.name).cloned() {
        runs.iter_mut().for_each(|run| run.compare_with(&baseline));
    }
    Ok(runs)
}

/// The run is cut short by power failures and goes on after each, so the adversary also tampers
/// with what recovery reads.
pub fn attack(
    plan: &PmemPlan,
    trace: &Arc<PmemTrace>,
    options: AttackOptions,
    interrupt: &Interrupt,
) -> Result<Vec<AttackRun>, Error> {
    let experiment = Experiment { plan, trace, interrupt };
    let baseline = experiment.timed(plan.baseline)?;
    let one = |&scheme| {
        let mut run = experiment.timed(scheme)?;
        run.compare_with(&baseline);
        let writes = crash::persistent_writes(plan.timed(scheme, trace)?, interrupt)?;
        let outages: Vec<_> = (1..=OUTAGES).map(|n| writes * n / (OUTAGES + 1)).collect();
        let machine = |auditor| Ok(plan.real(scheme, trace, auditor)?.with_outages(&outages));
        let (findings, attacks) = campaign(machine, plan.seed, options, interrupt)?;
        Ok(AttackRun { run: Run { findings: Some(findings), ..run }, attacks })
    };
    plan.tried().iter().map(one).collect()
}

pub fn crash(
    plan: &PmemPlan,
    trace: &Arc<PmemTrace>,
    options: CrashOptions,
    interrupt: &Interrupt,
) -> Result<Vec<CrashRun>, Error> {
    let experiment = Experiment { plan, trace, interrupt };
    let baseline = experiment.timed(plan.baseline)?;
    let one = |&scheme| {
        let mut run = experiment.verified(scheme)?;
        run.compare_with(&baseline);
        let machines = (plan.timed(scheme, trace)?, plan.real(scheme, trace, Auditor::snooping())?);
        let findings = run.findings.get_or_insert_default();
        let crashes = crash::campaign(machines, options, plan.seed, findings, interrupt)?;
        Ok(CrashRun { run, crashes })
    };
    plan.tried().iter().map(one).collect()
}

/// Also checks all of the trace.
pub fn summarise_trace(path: &Path) -> Result<TraceSummary, Error> {
    let trace = PmemTrace::open(path)?;
    trace.check_events()?;
    let sum =
        |count: fn(&Totals) -> u64| trace.streams.iter().map(count).fold(0, u64::saturating_add);
    Ok(TraceSummary {
        hash: format!("{:032x}", trace.hash),
        instructions: sum(|stream| stream.instructions),
        flushes: sum(|stream| stream.flushes),
        fences: sum(|stream| stream.fences),
        header: trace.header,
    })
}

impl Target for Machine<Real> {
    fn step(&mut self) -> Result<bool, Error> {
        Ok(self.step()?)
    }

    fn auditor(&mut self) -> &mut Auditor {
        self.auditor()
    }
}

impl Experiment<'_> {
    fn timed(&self, scheme: &Scheme) -> Result<Run, Error> {
        self.replay(scheme, &mut self.plan.timed(scheme, self.trace)?)
    }

    fn verified(&self, scheme: &Scheme) -> Result<Run, Error> {
        let mut machine = self.plan.real(scheme, self.trace, Auditor::snooping())?;
        let run = self.replay(scheme, &mut machine)?;
        Ok(Run { findings: Some(machine.auditor().findings().to_vec()), ..run })
    }

    fn replay<S: Suite>(&self, scheme: &Scheme, machine: &mut Machine<S>) -> Result<Run, Error> {
        while machine.step()? {
            self.interrupt.check()?;
        }
        Ok(Run {
            machine: self.plan.machine.clone(),
            scheme: scheme.name.into(),
            config: self.plan.values(scheme)?,
            stats: machine.report(),
            kernels: Vec::new(),
            findings: None,
        })
    }
}
