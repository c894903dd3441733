//! Dotted keys with values that carry units.
//!
//! A component declares its keys once, with [`params!`](crate::params). Parsing, limits, help and
//! the check for unknown keys all follow from that declaration.

mod file;
mod machine;
mod renamed;
mod value;

pub use file::KeyFile;
pub use machine::MachineFile;
pub use renamed::RENAMED;
#[doc(hidden)]
pub use serde_json::Value as Json;
pub use value::Value;

use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// What machine files and the user have set, as text.
#[derive(Clone, Debug, Default)]
pub struct Config {
    settings: BTreeMap<String, Setting>,
    /// If present, the only keys that may be read.
    declared: Option<BTreeSet<&'static str>>,
}

#[derive(Clone, Debug)]
struct Setting {
    /// As it was written, which may be a former name of the key.
    name: String,
    text: String,
    /// Where it was set: a file, or the command line.
    origin: String,
    /// Why it has this value: a table of a paper, a measurement or an assumption.
    source: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// The declaration of one key.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    help: &'static str,
    limits: Option<(&'static str, &'static str)>,
    /// A value and its source.
    default: Option<(&'static str, &'static str)>,
    expects: fn() -> String,
    canonical: fn(&Key, &Config) -> Result<serde_json::Value, ConfigError>,
}

/// A key as `sealsim show` presents it.
#[derive(Clone, Debug, Serialize)]
pub struct KeyInfo {
    pub name: &'static str,
    pub value: serde_json::Value,
    pub expects: String,
    pub help: &'static str,
    pub source: String,
}

/// A component's parameters.
pub trait Params: Sized {
    const KEYS: &'static [Key];
    fn read(config: &Config) -> Result<Self, ConfigError>;
}

/// Declares a struct of parameters: each field with its help, type and [`key`].
///
/// `with NAME: TYPE;` reads other parameters into a field. Their keys are not among its `KEYS`.
#[macro_export]
macro_rules! params {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $(with $part:ident: $part_ty:ty;)*
        $($(#[doc = $help:literal])+ $field:ident: $ty:ty = $key:expr,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        $vis struct $name { $(pub $part: $part_ty,)* $($(#[doc = $help])+ pub $field: $ty,)* }

        impl $crate::config::Params for $name {
            const KEYS: &'static [$crate::config::Key] = &[$($key.of::<$ty>(concat!($($help),+)),)*];

            fn read(config: &$crate::config::Config) -> Result<Self, $crate::config::ConfigError> {
                Ok(Self { $($part: config.read()?,)* $($field: $key.value(config)?,)* })
            }
        }
    };
}

/// Starts the declaration of a key.
pub const fn key(name: &'static str) -> Key {
    Key {
        name,
        help: "",
        limits: None,
        default: None,
        expects: String::new,
        canonical: canonical::<bool>,
    }
}

impl Key {
    /// The least and the greatest value.
    pub const fn within(self, least: &'static str, greatest: &'static str) -> Self {
        Self { limits: Some((least, greatest)), ..self }
    }

    /// The value if nothing sets one, and where it comes from.
    pub const fn or(self, value: &'static str, source: &'static str) -> Self {
        Self { default: Some((value, source)), ..self }
    }

    #[doc(hidden)]
    pub const fn of<T: Value>(self, help: &'static str) -> Self {
        Self { help, expects: T::expects, canonical: canonical::<T>, ..self }
    }

    #[doc(hidden)]
    pub fn value<T: Value>(&self, config: &Config) -> Result<T, ConfigError> {
        let (name, setting) = (self.name, config.settings.get(self.name));
        if config.declared.as_ref().is_some_and(|declared| !declared.contains(name)) {
            let advice = "add its parameters to those that the scheme declares";
            return Err(ConfigError(format!("a scheme reads the undeclared key {name}: {advice}")));
        }
        let (text, origin) = match (setting, self.default) {
            (Some(setting), _) => (setting.text.trim(), setting.origin.as_str()),
            (None, Some((value, _))) => (value, "default"),
            (None, None) => {
                let advice = "set it, or extend a preset with extends = \"v100\"";
                return Err(ConfigError(format!("the machine does not set {name}: {advice}")));
            }
        };
        let name = setting.map_or(name, |setting| &setting.name);
        let refuse = |problem: String| ConfigError(format!("{origin}: {name}={text}: {problem}"));
        let value = T::parse(text).map_err(refuse)?;
        if let Some((least, greatest)) = self.limits
            && !(T::parse(least).map_err(refuse)?..=T::parse(greatest).map_err(refuse)?)
                .contains(&value)
        {
            return Err(refuse(format!("expected a value from {least} to {greatest}")));
        }
        Ok(value)
    }

    pub fn describe(&self, config: &Config) -> Result<KeyInfo, ConfigError> {
        let source = match config.settings.get(self.name) {
            Some(setting) => setting.source.as_ref().unwrap_or(&setting.origin),
            None => self.default.map_or("", |(_, source)| source),
        };
        let limits = self.limits.map(|(least, greatest)| format!(", {least} to {greatest}"));
        Ok(KeyInfo {
            name: self.name,
            value: (self.canonical)(self, config)?,
            expects: (self.expects)() + &limits.unwrap_or_default(),
            help: self.help.trim(),
            source: source.into(),
        })
    }
}

impl Config {
    pub fn set(&mut self, name: &str, text: &str, origin: &str) {
        let name = name.trim().into();
        self.insert(
            Setting { name, text: text.into(), origin: origin.into(), source: None },
            RENAMED,
        );
    }

    /// Takes all of another's settings, in place of its own.
    pub fn overlay(&mut self, other: &Self) {
        self.settings.extend(other.settings.clone());
    }

    /// The name under which a key was set, which may be a former one.
    pub fn written_name<'a>(&'a self, key: &'a str) -> &'a str {
        self.settings.get(key).map_or(key, |setting| &setting.name)
    }

    /// A copy in which reading any other key is an error.
    pub fn narrowed<'a>(&self, keys: impl Iterator<Item = &'a Key>) -> Self {
        Self { settings: self.settings.clone(), declared: Some(keys.map(|key| key.name).collect()) }
    }

    pub fn read<P: Params>(&self) -> Result<P, ConfigError> {
        P::read(self)
    }

    /// The keys that are set, each with where that happened.
    pub fn origins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.iter().map(|(name, setting)| (name.as_str(), setting.origin.as_str()))
    }

    /// Refuses values that are each allowed but do not fit together.
    pub fn require(&self, holds: bool, rule: impl std::fmt::Display) -> Result<(), ConfigError> {
        if holds { Ok(()) } else { Err(ConfigError(format!("impossible geometry: {rule}"))) }
    }
}

/// The end of a message about an unknown name: the nearest known one, or else all of a few.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut known: Vec<_> = known.into_iter().collect();
    let likeness = |name: &str| likeness(unknown, name);
    known.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    match known.first() {
        Some(best) if likeness(best) >= 0.6 => format!("; did you mean '{best}'?"),
        _ if known.len() > 24 => String::new(),
        _ => {
            known.sort_unstable();
            format!("; choose from {}", known.join(", "))
        }
    }
}

/// From 0 for names with nothing in common, to 1 for the same name.
pub fn likeness(first: &str, second: &str) -> f64 {
    strsim::normalized_damerau_levenshtein(first, second)
}

fn canonical<T: Value>(key: &Key, config: &Config) -> Result<serde_json::Value, ConfigError> {
    key.value::<T>(config).map(|value| value.json())
}
