//! Turns what the user asked for into a checked configuration, before anything is compiled or run.

use crate::Error;
use crate::registry::{self, BASELINE, CXL, Need, Registered, Stack, UVM};
use audit::Auditor;
use engine::config::{Config, ConfigError, Json, Key, KeyInfo, MachineFile, suggest};
use gpu::{GpuConfig, Script, Setup};
use secure::{Timing, Weakness};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use trace::DeviceProfile;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// The folder of preset files.
    pub presets: PathBuf,
    /// A preset or a file. By default, the natural preset for the schemes.
    pub machine: Option<String>,
    /// By default, the machine's main schemes.
    pub schemes: Vec<String>,
    pub settings: Vec<(String, String)>,
    /// What slowdowns are measured against. By default, `none`.
    pub baseline: Option<String>,
    pub seed: u64,
    /// Runs only the schemes named, with no baseline beside them.
    pub alone: bool,
}

pub struct Plan {
    pub machine: String,
    pub(crate) schemes: Vec<Stack>,
    pub(crate) baseline: Stack,
    pub seed: u64,
    /// A defect for tests to plant.
    pub weakness: Option<Weakness>,
    alone: bool,
    config: Config,
    gpu: GpuConfig,
}

const DEFAULT_MACHINE: &str = "v100";
const FULL_MACHINE: &str = "full-stack";

impl Plan {
    pub fn new(request: &Request) -> Result<Self, Error> {
        let find_all = |names: &[String]| {
            names.iter().map(|name| Stack::find(name)).collect::<Result<Vec<_>, _>>()
        };
        let baseline = Stack::find(request.baseline.as_deref().unwrap_or(BASELINE))?;
        let named = find_all(&request.schemes)?;
        let machine = request.machine.as_deref();
        let machine = machine.unwrap_or_else(|| natural_machine(named.iter().chain([&baseline])));
        let MachineFile { name, schemes, mut config, .. } =
            MachineFile::load(machine, &request.presets)?;
        request.settings.iter().for_each(|(key, value)| config.set(key, value, "--set"));
        check_keys(&config, registry::all_keys())?;

        let schemes = distinct(if named.is_empty() { find_all(&schemes)? } else { named });
        let gpu = GpuConfig::read(&config)?;
        let plan = Self {
            machine: name,
            schemes,
            baseline,
            seed: request.seed,
            weakness: None,
            alone: request.alone,
            config,
            gpu,
        };
        plan.check_parts()?;
        for scheme in plan.compared() {
            Script::<Timing>::new(plan.setup(&scheme, Auditor::default()), 0)?;
        }
        Ok(plan)
    }

    pub fn profile(&self) -> DeviceProfile {
        self.gpu.profile()
    }

    pub(crate) fn has_hostile_driver(&self) -> bool {
        self.gpu.has_hostile_driver()
    }

    /// A way to drive the first scheme's memory by hand.
    pub fn script<S: Registered>(&self, pages: u32) -> Result<Script<S>, Error> {
        Ok(Script::new(
            self.setup(self.schemes.first().unwrap_or(&self.baseline), Auditor::snooping()),
            pages,
        )?)
    }

    /// The schemes of a `run`: `none`, then the others, then the baseline if it is not among them.
    pub(crate) fn compared(&self) -> Vec<Stack> {
        if self.alone {
            return self.schemes.clone();
        }
        let none = Stack { name: BASELINE.into(), parts: vec![&registry::SCHEMES[0]] };
        distinct([&none].into_iter().chain(&self.schemes).chain([&self.baseline]).cloned())
    }

    pub(crate) fn setup<S: Registered>(&self, scheme: &Stack, auditor: Auditor) -> Setup<'_, S> {
        Setup {
            config: &self.config,
            schemes: scheme.schemes(),
            seed: self.seed,
            auditor,
            weakness: self.weakness,
        }
    }

    /// The keys that bear on a scheme on this machine.
    pub(crate) fn keys(&self, scheme: &Stack) -> Result<Vec<KeyInfo>, ConfigError> {
        let keys = gpu::KEYS
            .iter()
            .chain(scheme.parts.iter().flat_map(|part| part.keys))
            .copied()
            .flatten();
        keys.filter(|key| self.lacks(key.name).is_none())
            .map(|key| key.describe(&self.config))
            .collect()
    }

    pub(crate) fn values(
        &self,
        scheme: &Stack,
    ) -> Result<BTreeMap<&'static str, Json>, ConfigError> {
        Ok(self.keys(scheme)?.into_iter().map(|key| (key.name, key.value)).collect())
    }

    /// The part that a key belongs to, if this machine does not have it.
    fn lacks(&self, key: &str) -> Option<Need> {
        let need = match key.split_once('.')? {
            ("cxl", "enabled") | ("uvm", "faults") => return None,
            ("cxl", _) => CXL,
            ("uvm", _) => UVM,
            _ => return None,
        };
        (!(need.is_met)(&self.gpu)).then_some(need)
    }

    fn check_parts(&self) -> Result<(), ConfigError> {
        let (stacks, machine) = (self.compared(), &self.machine);
        let parts = stacks.iter().flat_map(|stack| &stack.parts);
        let schemes = parts.filter_map(|part| {
            Some((part.name, part.needs.filter(|need| !(need.is_met)(&self.gpu))?))
        });
        let keys = self.config.origins().filter(|&(_, origin)| !origin.starts_with("preset "));
        let mut unmet = schemes.chain(keys.filter_map(|(key, _)| Some((key, self.lacks(key)?))));
        if let Some((name, Need { what, advice, .. })) = unmet.next() {
            return Err(ConfigError(format!(
                "{name} needs {what}, which {machine} lacks; {advice}"
            )));
        }
        let idle = stacks.iter().find_map(|stack| stack.at("host").zip(stack.at("peer")));
        idle.filter(|_| self.gpu.gpus() == 1).map_or(Ok(()), |(host, peer)| {
            Err(ConfigError(format!(
                "{} would protect nothing: {} takes over PCIe, and {machine} has no second GPU; \
                 use -m full-stack, or --set gpus=4",
                peer.name, host.name
            )))
        })
    }
}

/// The one preset that the schemes were published on, or else the one that has every part.
fn natural_machine<'a>(stacks: impl Iterator<Item = &'a Stack>) -> &'static str {
    let mut machines = stacks.flat_map(|stack| &stack.parts).map(|part| part.machine);
    let Some(first) = machines.find(|&name| name != DEFAULT_MACHINE) else {
        return DEFAULT_MACHINE;
    };
    if machines.all(|name| name == first || name == DEFAULT_MACHINE) { first } else { FULL_MACHINE }
}

pub(crate) fn check_keys(
    config: &Config,
    known: impl Iterator<Item = &'static Key>,
) -> Result<(), ConfigError> {
    let known: Vec<_> = known.collect();
    for (name, origin) in config.origins() {
        let Some(key) = known.iter().find(|key| key.name == name) else {
            let advice = suggest(name, known.iter().map(|key| key.name));
            let advice = if advice.is_empty() {
                "; 'sealsim show' lists a machine's or a scheme's keys"
            } else {
                &advice
            };
            return Err(ConfigError(format!("{origin}: unknown key '{name}'{advice}")));
        };
        key.describe(config)?;
    }
    Ok(())
}

fn distinct(schemes: impl IntoIterator<Item = Stack>) -> Vec<Stack> {
    let mut seen = std::collections::HashSet::new();
    schemes.into_iter().filter(|scheme| seen.insert(scheme.name.clone())).collect()
}
