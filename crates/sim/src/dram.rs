//! The plans and the attacks of a CPU machine with volatile memory.

pub use crate::cpu::run;

use crate::attack::campaign;
use crate::cpu::{CpuFamily, Experiment};
use crate::plan::{Family, PlanOf};
use crate::registry::{Definition, Registered, Stack};
use crate::replay::REPLAY;
use crate::{AttackOptions, AttackRun, Error, Monitor, Request, Run};
use audit::Auditor;
use engine::config::{Config, ConfigError, Key};
use pmem::dram::{KEYS, Machine, MachineParams, Setup};
use secure::Real;
use std::sync::Arc;
use trace::pmem::PmemTrace;

pub type DramPlan = PlanOf<MachineParams>;

const MACHINE: &str = "cpu-dram";
/// The scheme that is nothing but a choice of parts.
const PARTS: &str = "pssm";

pub fn attack(
    plan: &DramPlan,
    trace: &Arc<PmemTrace>,
    options: AttackOptions,
    monitor: &Monitor,
) -> Result<Vec<AttackRun>, Error> {
    let experiment = Experiment { plan, trace, monitor };
    monitor.expect(plan.tried().len() as u64 * (REPLAY + options.trials));
    let one = |scheme| {
        let run = experiment.timed(scheme)?;
        let machine = |auditor| experiment.start::<Real>(scheme, auditor);
        let (findings, attacks) = campaign(machine, plan.seed, options, monitor)?;
        Ok(AttackRun { run: Run { findings: Some(findings), ..run }, attacks })
    };
    plan.tried().iter().map(one).collect()
}

impl DramPlan {
    pub fn is_meant_by(request: &Request) -> bool {
        request.machine_sets(MachineParams::MARK)
    }

    fn setup(&self, scheme: &Stack, auditor: Auditor) -> Setup<'_> {
        Setup {
            config: self.config_of(scheme),
            is_protected: scheme.protections().next().is_some(),
            seed: self.seed,
            auditor,
            weakness: self.weakness,
        }
    }
}

impl Family for MachineParams {
    const KEYS: &[&[Key]] = KEYS;

    fn read(config: &Config) -> Result<Self, ConfigError> {
        Self::checked(config)
    }

    fn admit(name: &str, definition: &Definition) -> Result<(), ConfigError> {
        if definition.is_baseline() || definition.name == PARTS {
            return Ok(());
        }
        let needs = if definition.is_for_pmem() { "persistent memory" } else { "a GPU" };
        Err(ConfigError(format!(
            "{name} needs {needs}, such as -m {}; a CPU with DRAM runs {PARTS} and the scheme \
             files that extend it, such as vault",
            definition.machine
        )))
    }

    fn natural_machine(_: impl Iterator<Item = &'static Definition>) -> &'static str {
        MACHINE
    }

    fn has_key(&self, name: &str) -> bool {
        !(name.starts_with("cxl.") || name.starts_with("pssm."))
    }

    fn check(plan: &DramPlan) -> Result<(), Error> {
        let check = |scheme| plan.setup(scheme, Auditor::default()).check();
        Ok(plan.compared().iter().try_for_each(check)?)
    }
}

impl CpuFamily for MachineParams {
    type Machine<S: Registered> = Machine<S>;

    fn start<S: Registered>(
        plan: &DramPlan,
        scheme: &Stack,
        auditor: Auditor,
        trace: Arc<PmemTrace>,
    ) -> Result<Machine<S>, Error> {
        Machine::new(plan.setup(scheme, auditor), trace)
    }
}
