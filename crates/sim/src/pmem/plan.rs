//! A checked request for a persistent-memory machine.

use super::schemes::{SCHEMES, Scheme, UNPROTECTED};
use crate::plan::check_keys;
use crate::registry::Stack;
use crate::{Error, Request};
use audit::Auditor;
use engine::config::{Config, ConfigError, Json, Key, KeyInfo, MachineFile, suggest};
use pmem::schemes::Builder;
use pmem::{Machine, MachineParams, Script, Setup};
use secure::{Real, Suite, Timing, Weakness};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use trace::pmem::PmemTrace;

pub struct PmemPlan {
    pub machine: String,
    pub cores: u32,
    /// A defect for tests to plant.
    pub weakness: Option<Weakness>,
    pub(crate) schemes: Vec<&'static Scheme>,
    pub(crate) baseline: &'static Scheme,
    pub(crate) seed: u64,
    alone: bool,
    config: Config,
}

impl PmemPlan {
    /// Whether a request names a persistent-memory machine, or with no machine such a scheme.
    pub fn is_meant_by(request: &Request) -> bool {
        let Some(machine) = &request.machine else { return natural_machine(request).is_some() };
        let file = MachineFile::load(machine, &request.presets);
        file.is_ok_and(|file| file.config.origins().any(|(key, _)| key == MachineParams::MARK))
    }

    pub fn new(request: &Request) -> Result<Self, Error> {
        let machine = request.machine.as_deref().or(natural_machine(request));
        let MachineFile { name, schemes, mut config, .. } =
            MachineFile::load(machine.unwrap_or(UNPROTECTED.machine), &request.presets)?;
        request.settings.iter().for_each(|(key, value)| config.set(key, value, "--set"));
        check_keys(&config, all_keys())?;

        let names = if request.schemes.is_empty() { &schemes } else { &request.schemes };
        let named: Vec<_> = names.iter().map(|name| find(name)).collect::<Result<_, _>>()?;
        let plan = Self {
            machine: name,
            cores: MachineParams::checked(&config)?.cores,
            weakness: None,
            schemes: distinct(named),
            baseline: request.baseline.as_deref().map_or(Ok(UNPROTECTED), find)?,
            seed: request.seed,
            alone: request.alone,
            config,
        };
        for scheme in plan.compared() {
            Script::new(plan.setup(scheme.timed, Auditor::default()))?;
        }
        Ok(plan)
    }

    /// A way to drive the first scheme's memory by hand.
    pub fn script(&self) -> Result<Script<Real>, Error> {
        Ok(Script::new(self.setup(self.tried()[0].real, Auditor::snooping()))?)
    }

    /// The schemes of a `run`: `none`, then the others, then the baseline if it is not among them.
    pub(super) fn compared(&self) -> Vec<&'static Scheme> {
        if self.alone {
            return self.schemes.clone();
        }
        distinct([&[UNPROTECTED], &self.schemes[..], &[self.baseline]].concat())
    }

    /// The schemes of a campaign.
    pub(super) fn tried(&self) -> &[&'static Scheme] {
        if self.schemes.is_empty() { &[UNPROTECTED] } else { &self.schemes }
    }

    pub(super) fn timed(
        &self,
        scheme: &Scheme,
        trace: &Arc<PmemTrace>,
    ) -> Result<Machine<Timing>, Error> {
        Machine::new(self.setup(scheme.timed, Auditor::default()), trace.clone())
    }

    pub(super) fn real(
        &self,
        scheme: &Scheme,
        trace: &Arc<PmemTrace>,
        auditor: Auditor,
    ) -> Result<Machine<Real>, Error> {
        Machine::new(self.setup(scheme.real, auditor), trace.clone())
    }

    /// The machine's own keys, and those of its schemes that it sets.
    pub(crate) fn machine_keys(&self) -> Result<Vec<KeyInfo>, ConfigError> {
        let mut keys = self.keys(UNPROTECTED)?;
        for (name, _) in self.config.origins() {
            let is_new = keys.iter().all(|known| known.name != name);
            let key = all_keys().find(|key| is_new && key.name == name);
            keys.extend(key.map(|key| key.describe(&self.config)).transpose()?);
        }
        Ok(keys)
    }

    /// The keys that bear on a scheme on this machine.
    fn keys(&self, scheme: &Scheme) -> Result<Vec<KeyInfo>, ConfigError> {
        let keys = pmem::KEYS.iter().chain(scheme.keys).copied().flatten();
        keys.map(|key| key.describe(&self.config)).collect()
    }

    pub(super) fn values(
        &self,
        scheme: &Scheme,
    ) -> Result<BTreeMap<&'static str, Json>, ConfigError> {
        Ok(self.keys(scheme)?.into_iter().map(|key| (key.name, key.value)).collect())
    }

    fn setup<S: Suite>(&self, scheme: Builder<S>, auditor: Auditor) -> Setup<'_, S> {
        Setup { config: &self.config, scheme, seed: self.seed, auditor, weakness: self.weakness }
    }
}

fn all_keys() -> impl Iterator<Item = &'static Key> {
    pmem::KEYS.iter().chain(SCHEMES.iter().flat_map(|scheme| scheme.keys)).copied().flatten()
}

fn natural_machine(request: &Request) -> Option<&'static str> {
    let mut names = request.schemes.iter().chain(&request.baseline).flat_map(|all| all.split('+'));
    names.find_map(|name| Some(SCHEMES.iter().find(|scheme| scheme.name == name)?.machine))
}

fn find(name: &str) -> Result<&'static Scheme, ConfigError> {
    let all = || SCHEMES.iter().chain([UNPROTECTED]);
    all().find(|scheme| scheme.name == name).ok_or_else(|| {
        ConfigError(if name.contains('+') {
            format!(
                "{name}: a persistent-memory machine has one boundary, so schemes cannot be joined"
            )
        } else if Stack::find(name).is_ok() {
            format!("{name} protects a GPU, and this is a persistent-memory machine")
        } else {
            format!("unknown scheme '{name}'{}", suggest(name, all().map(|scheme| scheme.name)))
        })
    })
}

fn distinct(mut schemes: Vec<&'static Scheme>) -> Vec<&'static Scheme> {
    let mut seen = HashSet::new();
    schemes.retain(|scheme| seen.insert(scheme.name));
    schemes
}
