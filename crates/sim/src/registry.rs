//! Every scheme. A new one needs one entry here.

use engine::config::{ConfigError, Key, Params, suggest};
use gpu::memory::{Builder, Pssm, PssmParams, Salus, SalusParams, Unprotected};
use secure::{Real, SecurityParams, Suite, Timing};

pub struct Scheme {
    pub name: &'static str,
    pub summary: &'static str,
    /// The preset that it runs on when the user names none.
    pub machine: &'static str,
    pub needs_cxl: bool,
    pub keys: &'static [&'static [Key]],
    builders: (Builder<Timing>, Builder<Real>),
}

macro_rules! scheme {
    ($name:literal, $scheme:ident, $machine:literal, [$($params:ty),*], $summary:literal) => {
        Scheme {
            name: $name,
            summary: $summary,
            machine: $machine,
            needs_cxl: false,
            keys: &[$(<$params>::KEYS),*],
            builders: ($scheme::build, $scheme::build),
        }
    };
}

pub const BASELINE: &str = "none";

pub const SCHEMES: &[Scheme] = &[
    scheme!("none", Unprotected, "v100", [], "No protection"),
    scheme!(
        "pssm",
        Pssm,
        "v100",
        [SecurityParams, PssmParams],
        "Counters, MACs and a tree in each partition, tied to the data's location"
    ),
    scheme!(
        "salus",
        Salus,
        "salus",
        [SecurityParams, SalusParams],
        "Metadata keyed by CXL address, so that pages move without re-encryption"
    )
    .only_with_cxl(),
];

/// A suite for which every scheme is built.
pub trait Registered: Suite {
    fn builder(scheme: &Scheme) -> Builder<Self>;
}

impl Registered for Timing {
    fn builder(scheme: &Scheme) -> Builder<Self> {
        scheme.builders.0
    }
}

impl Registered for Real {
    fn builder(scheme: &Scheme) -> Builder<Self> {
        scheme.builders.1
    }
}

impl Scheme {
    const fn only_with_cxl(self) -> Self {
        Self { needs_cxl: true, ..self }
    }
}

pub fn find(name: &str) -> Result<&'static Scheme, ConfigError> {
    if let Some((first, rest)) = name.split_once('+') {
        let (first, second) = (find(first)?.name, find(rest)?.name);
        let advice = format!("compare them with -s {first} -s {second}");
        return Err(ConfigError(format!(
            "{first} and {second} both protect the memory boundary, so they cannot be joined; {advice}"
        )));
    }
    SCHEMES.iter().find(|scheme| scheme.name == name).ok_or_else(|| {
        ConfigError(format!(
            "unknown scheme '{name}'{}",
            suggest(name, SCHEMES.iter().map(|scheme| scheme.name))
        ))
    })
}

/// The keys of the machine and of all schemes. Some come more than once.
pub fn all_keys() -> impl Iterator<Item = &'static Key> {
    gpu::KEYS.iter().chain(SCHEMES.iter().flat_map(|scheme| scheme.keys)).copied().flatten()
}
