//! Schemes for different boundaries, which run as one machine.

use super::definition::Boundaries;
use super::{BASELINE, BUILT_IN, Definition, Registered, Scheme};
use engine::config::{Config, ConfigError};
use gpu::Schemes;

#[derive(Clone)]
pub struct Stack {
    pub name: String,
    pub parts: Vec<Scheme>,
}

impl Stack {
    pub fn unprotected() -> Self {
        Self { name: BASELINE.into(), parts: vec![Scheme::of(&BUILT_IN[0])] }
    }

    pub(super) fn join(parts: Vec<Scheme>) -> Result<Self, ConfigError> {
        let name = parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join("+");
        for (index, second) in parts.iter().enumerate() {
            if second.definition.is_baseline() && parts.len() > 1 {
                return Err(ConfigError(format!(
                    "{name}: {} is no protection at all, so it cannot be joined",
                    second.name
                )));
            }
            parts[..index].iter().try_for_each(|first| check_pair(first, second))?;
        }
        Ok(Self { name, parts })
    }

    /// The code that it runs, if scheme files give it another name.
    pub fn base(&self) -> Option<String> {
        let base = self.definitions().map(|it| it.name).collect::<Vec<_>>().join("+");
        (base != self.name).then_some(base)
    }

    /// A machine's settings, with those of its scheme files in their place.
    pub fn over(&self, machine: &Config) -> Config {
        let mut config = machine.clone();
        self.parts.iter().for_each(|part| config.overlay(&part.values));
        config
    }

    /// A boundary for which it has no scheme is left unprotected.
    pub fn boundaries<S: Registered>(&self) -> Boundaries<S> {
        let mut all =
            Boundaries { gpu: Schemes::default(), memory_controller: pmem::schemes::unprotected };
        self.definitions().for_each(|part| S::installer(part)(&mut all));
        all.gpu.protect_pcie = self.at("host").or(self.at("peer")).is_some();
        all
    }

    pub fn definitions(&self) -> impl Iterator<Item = &'static Definition> {
        self.parts.iter().map(|part| part.definition)
    }

    /// Its parts, unless it is `none`, which belongs to no family and no preset.
    pub fn protections(&self) -> impl Iterator<Item = &Scheme> {
        self.parts.iter().filter(|part| !part.definition.is_baseline())
    }

    /// Whether it protects something, but only calls and copies. A user's code might do anything.
    pub fn leaves_kernels_alone(&self) -> bool {
        self.definitions().all(|part| {
            matches!(part.boundary, "host" | "context")
                && BUILT_IN.iter().any(|built_in| built_in.name == part.name)
        })
    }

    pub fn at(&self, boundary: &str) -> Option<&Scheme> {
        self.parts.iter().find(|part| part.definition.boundary == boundary)
    }
}

fn check_pair(first: &Scheme, second: &Scheme) -> Result<(), ConfigError> {
    let both = format!("{} and {} both", first.name, second.name);
    if first.definition.boundary == second.definition.boundary {
        return Err(ConfigError(format!(
            "{both} protect the {} boundary, so they cannot be joined; compare them with -s {} -s {}",
            second.definition.boundary(),
            first.written(),
            second.written()
        )));
    }
    let is_set = |scheme: &Scheme, key: &str| scheme.values.origins().any(|(name, _)| name == key);
    for key in
        first.definition.declared().filter(|it| is_set(first, it.name) && is_set(second, it.name))
    {
        if key.describe(&first.values)?.value != key.describe(&second.values)?.value {
            return Err(ConfigError(format!("{both} set {}, to different values", key.name)));
        }
    }
    Ok(())
}
