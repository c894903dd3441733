//! Every scheme. A new one needs one entry here, or in `pmem::schemes`.

use crate::pmem::schemes as pmem;
use engine::config::{ConfigError, Key, Params, suggest};
use gpu::context::{Graviton, GravitonParams};
use gpu::host::{Cc, CipherParams, Laegis, LaegisParams};
use gpu::memory::{Pssm, PssmParams, Salus, SalusParams};
use gpu::peer::{DynamicParams, Otp, OtpParams};
use gpu::{GpuConfig, Schemes};
use secure::{Real, SecurityParams, Suite, Timing};

pub struct Scheme {
    pub name: &'static str,
    pub summary: &'static str,
    /// The preset that it runs on when the user names none.
    pub machine: &'static str,
    pub boundary: &'static str,
    pub needs: Option<Need>,
    pub keys: &'static [&'static [Key]],
    install: (Install<Timing>, Install<Real>),
}

/// A part that a machine must have.
#[derive(Clone, Copy)]
pub struct Need {
    pub what: &'static str,
    pub advice: &'static str,
    pub is_met: fn(&GpuConfig) -> bool,
}

type Install<S> = fn(&mut Schemes<S>);

macro_rules! scheme {
    ($name:literal, $boundary:ident = $build:expr, $machine:literal, $needs:expr, [$($params:ty),*], $summary:literal) => {
        Scheme {
            name: $name,
            summary: $summary,
            machine: $machine,
            boundary: stringify!($boundary),
            needs: $needs,
            keys: &[$(<$params>::KEYS),*],
            install: (|schemes| schemes.$boundary = $build, |schemes| schemes.$boundary = $build),
        }
    };
}

pub const BASELINE: &str = "none";

pub const CXL: Need = Need {
    what: "CXL memory",
    advice: "use -m salus, or --set cxl.enabled=true",
    is_met: GpuConfig::has_cxl,
};
pub const UVM: Need = Need {
    what: "unified memory",
    advice: "use -m laegis or -m h100, or --set uvm.faults=driver",
    is_met: GpuConfig::has_uvm,
};
const DRIVER: Need = Need { what: "a UVM driver thread", is_met: GpuConfig::has_uvm_driver, ..UVM };

#[rustfmt::skip]
pub const SCHEMES: &[Scheme] = &[
    scheme!("none", memory = gpu::memory::Unprotected::build, "v100", None, [], "No protection"),
    scheme!("pssm", memory = Pssm::build, "v100", None, [SecurityParams, PssmParams],
        "Counters, MACs and a tree in each partition, tied to the data's location"),
    scheme!("salus", memory = Salus::build, "salus", Some(CXL), [SecurityParams, SalusParams],
        "Metadata keyed by CXL address, so that pages move without re-encryption"),
    scheme!("cc", host = Some(Cc::build), "laegis", Some(UVM), [CipherParams],
        "NVIDIA's confidential computing: AES-GCM over PCIe, under a synchronised IV"),
    scheme!("cc-ideal", host = Some(Cc::ideal), "laegis", Some(UVM), [CipherParams],
        "cc with cryptography that takes no time"),
    scheme!("laegis", host = Some(Laegis::build), "laegis", Some(DRIVER), [CipherParams, LaegisParams],
        "Pages pre-encrypted in all the driver's idle time, under an IV Bank"),
    scheme!("laegis-f", host = Some(Laegis::false_idle), "laegis", Some(DRIVER), [CipherParams, LaegisParams],
        "laegis only while a batch is prepared, from the fault buffer"),
    scheme!("laegis-ir", host = Some(Laegis::true_idle_random), "laegis", Some(DRIVER), [CipherParams, LaegisParams],
        "laegis only between batches, on random pages"),
    scheme!("laegis-in", host = Some(Laegis::true_idle_next), "laegis", Some(DRIVER), [CipherParams, LaegisParams],
        "laegis only between batches, from the fault buffer"),
    scheme!("otp-private", peer = Otp::private, "multi-gpu", None, [OtpParams],
        "Authenticated messages, with pad buffers fixed for each peer"),
    scheme!("otp-shared", peer = Otp::shared, "multi-gpu", None, [OtpParams],
        "Authenticated messages, with one counter and one pad for all receivers"),
    scheme!("otp-cached", peer = Otp::cached, "multi-gpu", None, [OtpParams],
        "Authenticated messages, with pad buffers as an LRU cache"),
    scheme!("otp-dynamic", peer = Otp::dynamic, "multi-gpu", None, [OtpParams, DynamicParams],
        "Authenticated messages, with pad buffers shared out by recent traffic"),
    scheme!("otp-batched", peer = Otp::batched, "multi-gpu", None, [OtpParams, DynamicParams],
        "otp-dynamic, with one MAC and acknowledgement for each batch or page"),
    scheme!("graviton", context = Graviton::build, "graviton", None, [GravitonParams],
        "Secure contexts: attested, isolated from the driver, with encrypted commands and copies"),
];

/// Schemes for different boundaries, which run as one machine.
#[derive(Clone)]
pub struct Stack {
    pub name: String,
    pub parts: Vec<&'static Scheme>,
}

/// A suite for which every scheme is built.
pub trait Registered: Suite {
    fn installer(scheme: &Scheme) -> Install<Self>;
}

impl Registered for Timing {
    fn installer(scheme: &Scheme) -> Install<Self> {
        scheme.install.0
    }
}

impl Registered for Real {
    fn installer(scheme: &Scheme) -> Install<Self> {
        scheme.install.1
    }
}

impl Stack {
    /// Reads names that are joined with `+`.
    pub fn find(name: &str) -> Result<Self, ConfigError> {
        let parts = name.split('+').map(|part| find(part.trim())).collect::<Result<Vec<_>, _>>()?;
        for (index, second) in parts.iter().enumerate() {
            if second.name == BASELINE && parts.len() > 1 {
                return Err(ConfigError(format!(
                    "{name}: none is no protection at all, so it cannot be joined"
                )));
            }
            if let Some(first) =
                parts[..index].iter().find(|first| first.boundary == second.boundary)
            {
                let (first, boundary, second) = (first.name, second.boundary, second.name);
                return Err(ConfigError(format!(
                    "{first} and {second} both protect the {boundary} boundary, so they cannot be joined; \
                     compare them with -s {first} -s {second}"
                )));
            }
        }
        Ok(Self { name: parts.iter().map(|part| part.name).collect::<Vec<_>>().join("+"), parts })
    }

    pub fn schemes<S: Registered>(&self) -> Schemes<S> {
        let mut schemes = Schemes::default();
        self.parts.iter().for_each(|part| S::installer(part)(&mut schemes));
        schemes.protect_pcie = self.at("host").or(self.at("peer")).is_some();
        schemes
    }

    pub fn at(&self, boundary: &str) -> Option<&'static Scheme> {
        self.parts.iter().copied().find(|part| part.boundary == boundary)
    }
}

fn find(name: &str) -> Result<&'static Scheme, ConfigError> {
    if let Some(other) = pmem::SCHEMES.iter().find(|scheme| scheme.name == name) {
        let machine = other.machine;
        return Err(ConfigError(format!("{name} needs persistent memory, such as -m {machine}")));
    }
    SCHEMES.iter().find(|scheme| scheme.name == name).ok_or_else(|| {
        let names = SCHEMES.iter().map(|scheme| scheme.name);
        let advice = suggest(name, names.chain(pmem::SCHEMES.iter().map(|scheme| scheme.name)));
        let advice = if advice.is_empty() { "; 'sealsim list' names them" } else { &advice };
        ConfigError(format!("unknown scheme '{name}'{advice}"))
    })
}

/// The keys of the machine and of all schemes. Some come more than once.
pub fn all_keys() -> impl Iterator<Item = &'static Key> {
    gpu::KEYS.iter().chain(SCHEMES.iter().flat_map(|scheme| scheme.keys)).copied().flatten()
}
