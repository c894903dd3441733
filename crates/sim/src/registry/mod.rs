//! Finds a scheme by its name or its path.

mod builtin;
mod definition;
mod files;
mod stack;

pub use builtin::BUILT_IN;
pub use definition::{Boundaries, CXL, DRIVER, Definition, Need, Registered, UVM};
pub use files::{BUNDLED, Sources};
pub use stack::Stack;

use engine::config::{Config, ConfigError, KeyFile, suggest};
use files::Chain;
use std::path::{Path, PathBuf};

pub const BASELINE: &str = "none";

/// The schemes that a request can name.
#[derive(Clone)]
pub struct Registry {
    /// The users' own that are linked in, each named after its folder.
    crates: &'static [Definition],
    /// The folder of the bundled scheme files, and their names.
    folder: PathBuf,
    bundled: Vec<String>,
}

/// Some code, with the values that scheme files give to its keys.
#[derive(Clone)]
pub struct Scheme {
    pub name: String,
    pub summary: String,
    pub definition: &'static Definition,
    pub values: Config,
    /// Where it is, if it is the user's own.
    pub path: Option<PathBuf>,
}

impl Registry {
    /// The bundled scheme files are in `schemes`, beside the folder of presets.
    pub fn new(presets: &Path, crates: &'static [Definition]) -> Self {
        let folder = presets.with_file_name("schemes");
        Self { crates, bundled: KeyFile::names_in(&folder), folder }
    }

    pub fn definitions(&self) -> impl Iterator<Item = &'static Definition> {
        BUILT_IN.iter().chain(self.crates)
    }

    /// Those of sealsim's own schemes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        BUILT_IN.iter().map(|it| it.name).chain(self.bundled.iter().map(String::as_str))
    }

    /// Reads names and paths that are joined with `+`. Paths start in `folder`.
    pub fn stack(&self, text: &str, folder: &Path) -> Result<Stack, ConfigError> {
        let parts = split(text, folder).into_iter().map(|part| self.find(&part, folder));
        Stack::join(parts.collect::<Result<_, _>>()?)
    }

    /// What [`Self::stack`] needs. The crates among that need not be linked in.
    pub fn sources(&self, text: &str, folder: &Path) -> Result<Sources, ConfigError> {
        let mut sources = Sources::default();
        for part in split(text, folder) {
            sources.extend(Chain::follow(self, &part, folder)?.sources());
        }
        Ok(sources)
    }

    pub fn find(&self, name: &str, folder: &Path) -> Result<Scheme, ConfigError> {
        let scheme = Chain::follow(self, name, folder)?.scheme(self)?;
        if let Some(path) = &scheme.path {
            self.check_name(&scheme.name, path)?;
        }
        Ok(scheme)
    }

    fn check_name(&self, name: &str, path: &Path) -> Result<(), ConfigError> {
        let problem = if self.names().any(|taken| taken == name) {
            "sealsim has a scheme of that name"
        } else if name.contains('+') {
            "+ joins schemes"
        } else if name.is_empty() || name != name.trim() {
            "a name must start and end with something other than a space"
        } else {
            return Ok(());
        };
        let path = path.display();
        Err(ConfigError(format!("{path} would be called {name}, but {problem}; rename it")))
    }

    fn unknown(&self, name: &str) -> ConfigError {
        let advice = suggest(name, self.names());
        let advice = if advice.is_empty() { "; 'sealsim list' names them" } else { &advice };
        ConfigError(format!("unknown scheme '{name}'{advice}"))
    }
}

impl Scheme {
    fn of(definition: &'static Definition) -> Self {
        Self {
            name: definition.name.into(),
            summary: definition.summary.into(),
            definition,
            values: Config::default(),
            path: None,
        }
    }

    /// What names it on the command line.
    fn written(&self) -> String {
        self.path.as_ref().map_or_else(|| self.name.clone(), |path| path.display().to_string())
    }

    /// Its name and its path, if it is the user's own.
    pub fn place(&self) -> Option<(&str, &Path)> {
        Some((&self.name, self.path.as_deref()?))
    }
}

/// Refuses two files or folders that a result could not tell apart.
pub fn check_distinct<'a>(
    places: impl Iterator<Item = (&'a str, &'a Path)>,
) -> Result<(), ConfigError> {
    let mut seen = std::collections::BTreeMap::new();
    for (name, path) in places {
        let first = *seen.entry(name).or_insert(path);
        if first.canonicalize().ok() != path.canonicalize().ok() {
            return Err(ConfigError(format!(
                "{} and {} would both be called {name}; rename one",
                first.display(),
                path.display()
            )));
        }
    }
    Ok(())
}

/// Whether a machine of any family has this key without any scheme.
pub fn is_machine_key(name: &str) -> bool {
    [gpu::KEYS, pmem::KEYS, pmem::dram::KEYS]
        .into_iter()
        .flatten()
        .copied()
        .flatten()
        .any(|key| key.name == name)
}

/// A `+` within the path of something that exists, as in `c++/mine.toml`, joins nothing.
fn split(text: &str, folder: &Path) -> Vec<String> {
    const MAX_PIECES: usize = 16;
    let pieces: Vec<_> = text.split('+').collect();
    let mut rest = &pieces[..];
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let joined = |count: usize| rest[..count].join("+").trim().to_owned();
        let is_path = |part: String| part.contains(['/', '.']) && folder.join(part).exists();
        let count = (2..=rest.len().min(MAX_PIECES)).rfind(|&n| is_path(joined(n))).unwrap_or(1);
        parts.push(joined(count));
        rest = &rest[count..];
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use engine::config::RENAMED;

    #[test]
    fn no_two_schemes_share_a_name() {
        let presets = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../python/sealsim/machines");
        let registry = Registry::new(&presets, &[]);
        let names: std::collections::BTreeSet<_> = registry.names().collect();
        assert_eq!(names.len(), registry.names().count());
    }

    #[test]
    fn former_names_lead_to_keys_and_are_no_keys_themselves() {
        let machines = gpu::KEYS.iter().chain(pmem::KEYS).copied().flatten();
        let keys = machines.chain(BUILT_IN.iter().flat_map(Definition::declared));
        let known: Vec<_> = keys.map(|key| key.name).collect();
        for (former, keys) in RENAMED {
            assert!(!known.contains(former), "{former}");
            assert!(keys.iter().all(|key| known.contains(key)), "{former}");
        }
    }
}
