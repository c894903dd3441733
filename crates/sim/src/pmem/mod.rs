//! The experiments on a persistent-memory machine.

mod crash;
mod plan;

pub use crate::cpu::run;
pub use crash::{CrashOptions, Crashes};
pub use plan::PmemPlan;

use crate::attack::campaign;
use crate::cpu::Experiment;
use crate::replay::REPLAY;
use crate::{AttackOptions, AttackRun, Error, Monitor, Run};
use audit::Auditor;
use secure::Real;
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

/// The run is cut short by power failures and goes on after each, so the adversary also tampers
/// with what recovery reads.
pub fn attack(
    plan: &PmemPlan,
    trace: &Arc<PmemTrace>,
    options: AttackOptions,
    monitor: &Monitor,
) -> Result<Vec<AttackRun>, Error> {
    let experiment = Experiment { plan, trace, monitor };
    monitor.expect(plan.tried().len() as u64 * (REPLAY + options.trials));
    let one = |scheme| {
        let run = experiment.timed(scheme)?;
        let writes =
            crash::persistent_writes(experiment.start(scheme, Auditor::default())?, monitor)?;
        let outages: Vec<_> = (1..=OUTAGES).map(|n| writes * n / (OUTAGES + 1)).collect();
        let machine =
            |auditor| Ok(experiment.start::<Real>(scheme, auditor)?.with_outages(&outages));
        let (findings, attacks) = campaign(machine, plan.seed, options, monitor)?;
        Ok(AttackRun { run: Run { findings: Some(findings), ..run }, attacks })
    };
    plan.tried().iter().map(one).collect()
}

pub fn crash(
    plan: &PmemPlan,
    trace: &Arc<PmemTrace>,
    options: CrashOptions,
    monitor: &Monitor,
) -> Result<Vec<CrashRun>, Error> {
    let experiment = Experiment { plan, trace, monitor };
    monitor.expect(plan.tried().len() as u64 * (REPLAY + options.points));
    let one = |scheme| {
        let mut run = experiment.verified(scheme)?;
        let machines = (
            experiment.start(scheme, Auditor::default())?,
            experiment.start(scheme, Auditor::snooping())?,
        );
        let findings = run.findings.get_or_insert_default();
        let crashes = crash::campaign(machines, options, plan.seed, findings, monitor)?;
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
