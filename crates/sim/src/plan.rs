//! Turns what the user asked for into a checked configuration, before anything is compiled or run.

use crate::Error;
use crate::registry::{BASELINE, Definition, Registry, Scheme, Stack, check_distinct};
use engine::config::{Config, ConfigError, Json, Key, KeyInfo, MachineFile, suggest};
use secure::Weakness;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// The folder of preset files.
    pub presets: PathBuf,
    /// A preset or a file. By default, the natural preset for the schemes.
    pub machine: Option<String>,
    /// By default, the machine's main schemes.
    pub schemes: Vec<String>,
    /// Where the paths among `schemes` and `baseline` start.
    pub folder: PathBuf,
    pub settings: Vec<(String, String)>,
    /// What slowdowns are measured against. By default, `none`.
    pub baseline: Option<String>,
    pub seed: u64,
    /// Runs only the schemes named, with no baseline beside them.
    pub alone: bool,
    /// Whether runs say what happened when.
    pub timeline: bool,
    /// Whether a GPU's runs may be estimates, unless they are verified.
    pub fast: bool,
    /// The users' schemes that are linked in.
    #[serde(skip)]
    pub crates: &'static [Definition],
}

impl Request {
    pub(crate) fn registry(&self) -> Registry {
        Registry::new(&self.presets, self.crates)
    }

    pub(crate) fn machine_sets(&self, key: &str) -> bool {
        let file = self.machine.as_ref().and_then(|it| MachineFile::load(it, &self.presets).ok());
        file.is_some_and(|file| file.config.origins().any(|(name, _)| name == key))
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = &String> {
        self.schemes.iter().chain(&self.baseline)
    }
}

/// A checked request for a machine of one family.
pub struct PlanOf<F> {
    pub machine: String,
    pub(crate) schemes: Vec<Stack>,
    pub(crate) baseline: Stack,
    pub seed: u64,
    /// A defect for tests to plant.
    pub weakness: Option<Weakness>,
    pub(crate) timeline: bool,
    pub(crate) fast: bool,
    pub(crate) alone: bool,
    /// The machine before the request's settings.
    pub(crate) file: MachineFile,
    /// The request's settings.
    settings: Config,
    /// The machine with those.
    pub(crate) config: Config,
    pub(crate) registry: Registry,
    /// For each scheme, only the keys that its results record. Those then name a run exactly.
    narrowed: BTreeMap<String, Config>,
    pub params: F,
}

/// The parameters of a family of machine, and the rules that are its own.
pub trait Family: Sized {
    /// The keys of the machine without a scheme.
    const KEYS: &[&[Key]];

    fn read(config: &Config) -> Result<Self, ConfigError>;

    /// Refuses a scheme of the other family.
    fn admit(name: &str, definition: &Definition) -> Result<(), ConfigError>;

    /// The preset for these schemes when the user names none.
    fn natural_machine(schemes: impl Iterator<Item = &'static Definition>) -> &'static str;

    /// Whether this machine has the part that a key belongs to.
    fn has_key(&self, _name: &str) -> bool {
        true
    }

    /// Refuses a plan whose machines cannot be built.
    fn check(plan: &PlanOf<Self>) -> Result<(), Error>;
}

impl<F: Family> PlanOf<F> {
    /// The origin of the request's settings.
    pub(crate) const SETTINGS: &str = "--set";

    pub fn new(request: &Request) -> Result<Self, Error> {
        let registry = request.registry();
        let find_all = |names: &[String], folder| {
            let stacks = names.iter().map(|name| find::<F>(&registry, name, folder));
            stacks.collect::<Result<Vec<_>, _>>()
        };
        let baseline = request.baseline.as_deref().unwrap_or(BASELINE);
        let baseline = find::<F>(&registry, baseline, &request.folder)?;
        let named = find_all(&request.schemes, &request.folder)?;
        let parts = named.iter().chain([&baseline]).flat_map(Stack::protections);
        let natural = F::natural_machine(parts.map(|part| part.definition));
        let machine = request.machine.as_deref().unwrap_or(natural);
        let file = MachineFile::load(machine, &request.presets)?;
        let mut settings = Config::default();
        request.settings.iter().for_each(|(key, value)| settings.set(key, value, Self::SETTINGS));
        let mut config = file.config.clone();
        config.overlay(&settings);
        check_keys(&config, &all_keys::<F>(&registry))?;

        let schemes =
            if named.is_empty() { find_all(&file.schemes, &file.schemes_folder)? } else { named };
        let parts = schemes.iter().chain([&baseline]).flat_map(|stack| &stack.parts);
        check_distinct(parts.filter_map(Scheme::place))?;
        let schemes = distinct(schemes);
        let params = F::read(&config)?;
        let mut plan = Self {
            machine: file.name.clone(),
            schemes,
            baseline,
            seed: request.seed,
            weakness: None,
            timeline: request.timeline,
            fast: request.fast,
            alone: request.alone,
            file,
            settings,
            config,
            registry,
            narrowed: BTreeMap::new(),
            params,
        };
        for stack in plan.compared().into_iter().chain([plan.baseline.clone()]) {
            let config = plan.whole_config(&stack).narrowed(keys_with::<F>(stack.definitions()));
            plan.narrowed.insert(stack.name, config);
        }
        F::check(&plan)?;
        Ok(plan)
    }

    /// The schemes of a `run`: `none`, then the others, then the baseline if it is not among them.
    pub(crate) fn compared(&self) -> Vec<Stack> {
        if self.alone {
            return self.schemes.clone();
        }
        let none = Stack::unprotected();
        distinct([&none].into_iter().chain(&self.schemes).chain([&self.baseline]).cloned())
    }

    pub(crate) fn config_of(&self, scheme: &Stack) -> &Config {
        &self.narrowed[&scheme.name]
    }

    /// The machine's values, then those of the scheme's files, then the request's.
    pub(crate) fn whole_config(&self, scheme: &Stack) -> Config {
        let mut config = scheme.over(&self.file.config);
        config.overlay(&self.settings);
        config
    }

    /// The schemes of a campaign. There is at least one.
    pub(crate) fn tried(&self) -> &[Stack] {
        if self.schemes.is_empty() { std::slice::from_ref(&self.baseline) } else { &self.schemes }
    }

    /// The machine's own keys, and those of schemes that it sets.
    pub(crate) fn machine_keys(&self) -> Result<Vec<KeyInfo>, ConfigError> {
        let own = || F::KEYS.iter().copied().flatten();
        let others = self.config.origins().filter(|&(name, _)| own().all(|key| key.name != name));
        let known = all_keys::<F>(&self.registry);
        let others = others.filter_map(|(name, _)| known.iter().find(|key| key.name == name));
        self.describe(own().chain(others.copied()), &self.config)
    }

    /// The keys that bear on a scheme on this machine, with their values.
    pub(crate) fn values(
        &self,
        scheme: &Stack,
    ) -> Result<BTreeMap<&'static str, Json>, ConfigError> {
        let keys = self.describe(keys_with::<F>(scheme.definitions()), self.config_of(scheme))?;
        let mut values = BTreeMap::new();
        for KeyInfo { name, value, .. } in keys {
            if *values.entry(name).or_insert_with(|| value.clone()) != value {
                return Err(ConfigError(format!(
                    "{} has two keys called {name}, with different values; rename yours",
                    scheme.name
                )));
            }
        }
        Ok(values)
    }

    pub(crate) fn describe(
        &self,
        keys: impl Iterator<Item = &'static Key>,
        config: &Config,
    ) -> Result<Vec<KeyInfo>, ConfigError> {
        let present = keys.filter(|key| self.params.has_key(key.name));
        present.map(|key| key.describe(config)).collect()
    }
}

fn find<F: Family>(registry: &Registry, name: &str, folder: &Path) -> Result<Stack, ConfigError> {
    let stack = registry.stack(name, folder)?;
    stack.protections().try_for_each(|part| F::admit(&part.name, part.definition))?;
    Ok(stack)
}

/// The keys of the machine and of these schemes. Some come more than once.
pub(crate) fn keys_with<F: Family>(
    schemes: impl Iterator<Item = &'static Definition>,
) -> impl Iterator<Item = &'static Key> {
    F::KEYS.iter().chain(schemes.flat_map(|scheme| scheme.keys)).copied().flatten()
}

/// The schemes that can run on this family of machine.
pub(crate) fn admitted<F: Family>(
    registry: &Registry,
) -> impl Iterator<Item = &'static Definition> {
    registry.definitions().filter(|it| F::admit(it.name, it).is_ok())
}

fn all_keys<F: Family>(registry: &Registry) -> Vec<&'static Key> {
    keys_with::<F>(admitted::<F>(registry)).collect()
}

fn check_keys(config: &Config, known: &[&Key]) -> Result<(), ConfigError> {
    for (name, origin) in config.origins() {
        let Some(key) = known.iter().find(|key| key.name == name) else {
            let advice = suggest(name, known.iter().map(|key| key.name));
            let advice = if advice.is_empty() {
                "; 'sealsim show' lists a machine's or a scheme's keys"
            } else {
                &advice
            };
            let name = config.written_name(name);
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
