//! Turns what the user asked for into a checked configuration, before anything is compiled or run.

use crate::Error;
use crate::registry::{self, BASELINE, Registered, Scheme};
use audit::Auditor;
use engine::config::{Config, ConfigError, Json, KeyInfo, MachineFile, suggest};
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
    pub(crate) schemes: Vec<&'static Scheme>,
    pub(crate) baseline: &'static Scheme,
    pub(crate) seed: u64,
    /// A defect for tests to plant.
    pub weakness: Option<Weakness>,
    alone: bool,
    config: Config,
    gpu: GpuConfig,
}

const COMMAND_LINE: &str = "--set";
const DEFAULT_MACHINE: &str = "v100";

impl Plan {
    pub fn new(request: &Request) -> Result<Self, Error> {
        let find_all = |names: &[String]| {
            names.iter().map(|name| registry::find(name)).collect::<Result<Vec<_>, _>>()
        };
        let baseline = registry::find(request.baseline.as_deref().unwrap_or(BASELINE))?;
        let named = find_all(&request.schemes)?;
        let natural = named
            .iter()
            .chain([&baseline])
            .map(|scheme| scheme.machine)
            .find(|&name| name != DEFAULT_MACHINE);
        let machine = request.machine.as_deref().or(natural).unwrap_or(DEFAULT_MACHINE);
        let MachineFile { name, schemes, mut config, .. } =
            MachineFile::load(machine, &request.presets)?;
        request.settings.iter().for_each(|(key, value)| config.set(key, value, COMMAND_LINE));
        check_keys(&config)?;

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
        plan.check_cxl()?;
        for scheme in plan.compared() {
            Script::<Timing>::new(plan.setup(scheme, Auditor::default()), 0)?;
        }
        Ok(plan)
    }

    pub fn profile(&self) -> DeviceProfile {
        self.gpu.profile()
    }

    /// A way to drive the first scheme's memory by hand.
    pub fn script<S: Registered>(&self, pages: u32) -> Result<Script<S>, Error> {
        Ok(Script::new(
            self.setup(self.schemes.first().unwrap_or(&self.baseline), Auditor::snooping()),
            pages,
        )?)
    }

    /// The schemes of a `run`: `none`, then the others, then the baseline if it is not among them.
    pub(crate) fn compared(&self) -> Vec<&'static Scheme> {
        if self.alone {
            return self.schemes.clone();
        }
        distinct(
            [&registry::SCHEMES[0]]
                .into_iter()
                .chain(self.schemes.iter().copied())
                .chain([self.baseline]),
        )
    }

    pub(crate) fn setup<S: Registered>(&self, scheme: &Scheme, auditor: Auditor) -> Setup<'_, S> {
        Setup {
            config: &self.config,
            scheme: S::builder(scheme),
            seed: self.seed,
            auditor,
            weakness: self.weakness,
        }
    }

    /// The keys that bear on a scheme on this machine.
    pub(crate) fn keys(&self, scheme: &Scheme) -> Result<Vec<KeyInfo>, ConfigError> {
        let keys = gpu::KEYS.iter().chain(scheme.keys).copied().flatten();
        keys.filter(|key| !self.is_idle(key.name)).map(|key| key.describe(&self.config)).collect()
    }

    pub(crate) fn values(
        &self,
        scheme: &Scheme,
    ) -> Result<BTreeMap<&'static str, Json>, ConfigError> {
        Ok(self.keys(scheme)?.into_iter().map(|key| (key.name, key.value)).collect())
    }

    fn is_idle(&self, key: &str) -> bool {
        !self.gpu.has_cxl() && key.starts_with("cxl.") && key != "cxl.enabled"
    }

    fn check_cxl(&self) -> Result<(), ConfigError> {
        let scheme =
            self.compared().into_iter().find(|scheme| scheme.needs_cxl && !self.gpu.has_cxl());
        let key = self
            .config
            .origins()
            .find(|&(key, origin)| origin == COMMAND_LINE && self.is_idle(key));
        scheme.map(|scheme| scheme.name).or(key.map(|(key, _)| key)).map_or(Ok(()), |name| {
            let advice = "use -m salus, or --set cxl.enabled=true";
            Err(ConfigError(format!(
                "{name} needs CXL memory, which {} lacks; {advice}",
                self.machine
            )))
        })
    }
}

fn check_keys(config: &Config) -> Result<(), ConfigError> {
    for (name, origin) in config.origins() {
        let Some(key) = registry::all_keys().find(|key| key.name == name) else {
            let advice = suggest(name, registry::all_keys().map(|key| key.name));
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

fn distinct(schemes: impl IntoIterator<Item = &'static Scheme>) -> Vec<&'static Scheme> {
    let mut seen = std::collections::HashSet::new();
    schemes.into_iter().filter(|scheme| seen.insert(scheme.name)).collect()
}
