//! Schemes on the disk: a user's crate, or TOML that gives values to the keys of what it extends.

use super::{BUILT_IN, Definition, Registry, Scheme};
use engine::config::{Config, ConfigError, KeyFile, suggest};
use std::path::{Path, PathBuf};

const DEFAULT_BASE: &str = "pssm";
/// How the origin of a bundled file's values starts.
pub const BUNDLED: &str = "scheme ";

/// Scheme files, each of which extends the next, and the code that the last one extends.
pub(super) struct Chain {
    files: Vec<Link>,
    base: Base,
}

/// What some schemes are made from.
#[derive(Debug, Default)]
pub struct Sources {
    pub files: Vec<PathBuf>,
    /// The name and the folder of each.
    pub crates: Vec<(String, PathBuf)>,
}

enum Base {
    BuiltIn(&'static Definition),
    Crate { name: String, folder: PathBuf },
}

struct Link {
    path: PathBuf,
    is_bundled: bool,
    /// What messages call it.
    origin: String,
    contents: KeyFile,
}

impl Chain {
    pub fn follow(registry: &Registry, name: &str, folder: &Path) -> Result<Self, ConfigError> {
        let mut files: Vec<Link> = Vec::new();
        loop {
            let (name, folder) = files.last().map_or((name, folder), Link::extends);
            let blame = |error: ConfigError| match files.last() {
                Some(last) => ConfigError(format!("{}: {error}", last.origin)),
                None => error,
            };
            if let Some(base) = Base::find(registry, name, folder).map_err(blame)? {
                return Ok(Self { files, base });
            }
            if files.len() > KeyFile::MAX_EXTENDS {
                let origin = &files[0].origin;
                return Err(ConfigError(format!("{origin}: extends goes round in a circle")));
            }
            let link = Link::read(registry, name, folder).map_err(blame)?;
            files.push(link);
        }
    }

    pub fn sources(self) -> Sources {
        let crates = match self.base {
            Base::BuiltIn(_) => Vec::new(),
            Base::Crate { name, folder } => vec![(name, folder)],
        };
        Sources { files: self.files.into_iter().map(|link| link.path).collect(), crates }
    }

    pub fn scheme(self, registry: &Registry) -> Result<Scheme, ConfigError> {
        let mut scheme = match self.base {
            Base::BuiltIn(definition) => Scheme::of(definition),
            Base::Crate { name, folder } => {
                let linked = registry.crates.iter().find(|definition| definition.name == name);
                let unbuilt = || ConfigError(format!("{} has not been built", folder.display()));
                let definition = linked.ok_or_else(unbuilt)?;
                Scheme { path: Some(folder), ..Scheme::of(definition) }
            }
        };
        for Link { path, is_bundled, contents, .. } in self.files.into_iter().rev() {
            check_keys(&contents.config, &scheme)?;
            scheme.values.overlay(&contents.config);
            scheme.summary =
                contents.description.unwrap_or_else(|| format!("A variant of {}", scheme.name));
            scheme.name = KeyFile::name_of(&path);
            scheme.path = (!is_bundled).then_some(path);
        }
        Ok(scheme)
    }
}

impl Sources {
    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.crates.extend(other.crates);
    }
}

impl Base {
    /// `None` leaves the name to be that of a file.
    fn find(registry: &Registry, name: &str, folder: &Path) -> Result<Option<Self>, ConfigError> {
        if let Some(definition) = BUILT_IN.iter().find(|definition| definition.name == name) {
            return Ok(Some(Self::BuiltIn(definition)));
        }
        let folder = folder.join(name);
        // A worker has the code, but not the folder.
        if registry.crates.iter().any(|definition| definition.name == name) && !folder.is_file() {
            return Ok(Some(Self::Crate { name: name.into(), folder }));
        }
        if name.is_empty() || registry.names().any(|taken| taken == name) || !folder.is_dir() {
            return Ok(None);
        }
        let refuse = |problem: &dyn std::fmt::Display| {
            ConfigError(format!("{}: {problem}", folder.display()))
        };
        if !folder.join("Cargo.toml").is_file() {
            return Err(refuse(
                &"the folder has no Cargo.toml; 'sealsim new-scheme' writes a crate",
            ));
        }
        let real = folder.canonicalize().map_err(|error| refuse(&error))?;
        let name = real.file_name().unwrap_or_default().to_string_lossy().into_owned();
        registry.check_name(&name, &folder)?;
        Ok(Some(Self::Crate { name, folder }))
    }
}

impl Link {
    fn read(registry: &Registry, name: &str, folder: &Path) -> Result<Self, ConfigError> {
        let is_bundled = registry.bundled.iter().any(|bundled| bundled == name);
        let (path, origin) = if is_bundled {
            (registry.folder.join(format!("{name}.toml")), format!("{BUNDLED}{name}"))
        } else if name.contains(['/', '.']) || folder.join(name).is_file() {
            (folder.join(name), folder.join(name).display().to_string())
        } else {
            return Err(registry.unknown(name));
        };
        let contents = KeyFile::read(&path, &origin)?;
        if contents.schemes.is_some() {
            return Err(ConfigError(format!(
                "{origin}: only a machine file has schemes; give it with -m"
            )));
        }
        if contents.extends.is_none() && contents.config.origins().next().is_none() {
            return Err(ConfigError(format!("{origin}: it has no keys, and extends nothing")));
        }
        Ok(Self { path, is_bundled, origin, contents })
    }

    /// The name or path of what it extends, and where that path starts.
    fn extends(&self) -> (&str, &Path) {
        let name = self.contents.extends.as_deref().unwrap_or(DEFAULT_BASE);
        (name, self.path.parent().unwrap_or(Path::new("")))
    }
}

fn check_keys(config: &Config, base: &Scheme) -> Result<(), ConfigError> {
    let declared = || base.definition.declared();
    for (name, origin) in config.origins() {
        if let Some(key) = declared().find(|key| key.name == name) {
            key.describe(config)?;
            continue;
        }
        let advice = match suggest(name, declared().map(|key| key.name)) {
            _ if super::is_machine_key(name) => {
                "; it is a machine's, so set it in a machine file or with --set".into()
            }
            near if near.ends_with('?') => near,
            _ => format!("; 'sealsim show {}' lists its keys", base.written()),
        };
        let name = config.written_name(name);
        return Err(ConfigError(format!("{origin}: {} has no key '{name}'{advice}", base.name)));
    }
    Ok(())
}
