//! The experiments that both kinds of CPU machine share.

use crate::plan::{Family, PlanOf};
use crate::registry::{Registered, Stack};
use crate::replay::REPLAY;
use crate::{Error, Monitor, Run};
use audit::Auditor;
use pmem::Replayed;
use rayon::prelude::*;
use secure::{Real, Timing};
use std::sync::Arc;
use trace::pmem::PmemTrace;

/// The parameters of a machine that replays a CPU's trace.
pub trait CpuFamily: Family + Sync {
    type Machine<S: Registered>: Replayed;

    fn start<S: Registered>(
        plan: &PlanOf<Self>,
        scheme: &Stack,
        auditor: Auditor,
        trace: Arc<PmemTrace>,
    ) -> Result<Self::Machine<S>, Error>;
}

pub(crate) struct Experiment<'a, F> {
    pub plan: &'a PlanOf<F>,
    pub trace: &'a Arc<PmemTrace>,
    pub monitor: &'a Monitor,
}

/// The steps between two reports of progress.
const STEPS: u32 = 1 << 16;

/// With `verify`, uses real cryptography and the oracle.
pub fn run<F: CpuFamily>(
    plan: &PlanOf<F>,
    trace: &Arc<PmemTrace>,
    verify: bool,
    monitor: &Monitor,
) -> Result<Vec<Run>, Error> {
    let experiment = Experiment { plan, trace, monitor };
    let one = |scheme| if verify { experiment.verified(scheme) } else { experiment.timed(scheme) };
    let compared = plan.compared();
    monitor.expect(compared.len() as u64 * REPLAY);
    compared.par_iter().map(one).collect()
}

impl<F: CpuFamily> Experiment<'_, F> {
    pub fn start<S: Registered>(
        &self,
        scheme: &Stack,
        auditor: Auditor,
    ) -> Result<F::Machine<S>, Error> {
        F::start(self.plan, scheme, auditor, self.trace.clone())
    }

    pub fn timed(&self, scheme: &Stack) -> Result<Run, Error> {
        self.replay(scheme, &mut self.start::<Timing>(scheme, Auditor::default())?)
    }

    pub fn verified(&self, scheme: &Stack) -> Result<Run, Error> {
        let mut machine = self.start::<Real>(scheme, Auditor::snooping())?;
        let run = self.replay(scheme, &mut machine)?;
        Ok(Run { findings: Some(machine.auditor().findings().to_vec()), ..run })
    }

    fn replay(&self, scheme: &Stack, machine: &mut impl Replayed) -> Result<Run, Error> {
        if self.plan.timeline {
            machine.processor().keep_journal();
        }
        let mut shown = 0;
        while machine.run(STEPS)? {
            self.monitor.check()?;
            let reached = shown.max((machine.processor().progress() * REPLAY as f64) as u64);
            self.monitor.advance(reached - std::mem::replace(&mut shown, reached));
        }
        self.monitor.advance(REPLAY - shown);
        let mut config = self.plan.values(scheme)?;
        config.insert("cores", machine.processor().cores().into());
        Ok(Run {
            shares_kernels: false,
            machine: self.plan.machine.clone(),
            scheme: scheme.name.clone(),
            base: scheme.base(),
            config,
            stats: machine.report(),
            kernels: Vec::new(),
            calls: Vec::new(),
            findings: None,
            timeline: machine.processor().history(),
            estimate: None,
        })
    }
}
