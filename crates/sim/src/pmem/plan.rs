//! What a plan for a persistent-memory machine has of its own.

use crate::cpu::CpuFamily;
use crate::plan::{Family, PlanOf};
use crate::registry::{Definition, Registered, Stack};
use crate::{Error, Request};
use audit::Auditor;
use engine::config::{Config, ConfigError, Key};
use pmem::{Machine, MachineParams, Script, Setup};
use secure::{Real, Timing};
use std::sync::Arc;
use trace::pmem::PmemTrace;

pub type PmemPlan = PlanOf<MachineParams>;

const DEFAULT_MACHINE: &str = "dolos";

impl PmemPlan {
    /// Whether a request names a persistent-memory machine, or with no machine such a scheme.
    pub fn is_meant_by(request: &Request) -> bool {
        if request.machine.is_none() {
            let registry = request.registry();
            let mut stacks = request.named().flat_map(|name| registry.stack(name, &request.folder));
            return stacks.any(|stack| stack.definitions().any(Definition::is_for_pmem));
        }
        request.machine_sets(MachineParams::MARK)
    }

    /// A way to drive the first scheme's memory by hand.
    pub fn script(&self) -> Result<Script<Real>, Error> {
        Ok(Script::new(self.setup(&self.tried()[0], Auditor::snooping()))?)
    }

    pub(super) fn setup<S: Registered>(&self, scheme: &Stack, auditor: Auditor) -> Setup<'_, S> {
        let (config, scheme) = (self.config_of(scheme), scheme.boundaries().memory_controller);
        Setup { config, scheme, seed: self.seed, auditor, weakness: self.weakness }
    }
}

impl Family for MachineParams {
    const KEYS: &[&[Key]] = pmem::KEYS;

    fn read(config: &Config) -> Result<Self, ConfigError> {
        Self::checked(config)
    }

    fn admit(name: &str, definition: &Definition) -> Result<(), ConfigError> {
        match definition.is_for_pmem() {
            true => Ok(()),
            false => Err(ConfigError(format!(
                "{name} protects volatile memory or a GPU, and this is a persistent-memory machine"
            ))),
        }
    }

    fn natural_machine(mut schemes: impl Iterator<Item = &'static Definition>) -> &'static str {
        schemes.next().map_or(DEFAULT_MACHINE, |first| first.machine)
    }

    fn check(plan: &PmemPlan) -> Result<(), Error> {
        for scheme in plan.compared() {
            Script::<Timing>::new(plan.setup(&scheme, Auditor::default()))?;
        }
        Ok(())
    }
}

impl CpuFamily for MachineParams {
    type Machine<S: Registered> = Machine<S>;

    fn start<S: Registered>(
        plan: &PmemPlan,
        scheme: &Stack,
        auditor: Auditor,
        trace: Arc<PmemTrace>,
    ) -> Result<Machine<S>, Error> {
        Machine::new(plan.setup(scheme, auditor), trace)
    }
}
