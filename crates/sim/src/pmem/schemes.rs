//! The registry's schemes for a persistent-memory machine. A new one needs one entry here.

use engine::config::{Key, Params};
use pmem::UnitParams;
use pmem::schemes::{self, AnubisParams, Builder, HorusParams, ThothParams};
use secure::{Real, Repairs, Timing};

pub struct Scheme {
    pub name: &'static str,
    pub summary: &'static str,
    /// The preset that it runs on when the user names none.
    pub machine: &'static str,
    pub keys: &'static [&'static [Key]],
    pub(super) timed: Builder<Timing>,
    pub(super) real: Builder<Real>,
}

macro_rules! scheme {
    ($name:literal, $build:ident, $machine:literal, [$($params:ty),*], $summary:literal) => {
        Scheme {
            name: $name,
            summary: $summary,
            machine: $machine,
            keys: &[$(<$params>::KEYS),*],
            timed: schemes::$build,
            real: schemes::$build,
        }
    };
}

pub const UNPROTECTED: &Scheme = &scheme!("none", unprotected, "dolos", [], "No protection");

pub const SCHEMES: &[Scheme] = &[
    scheme!(
        "anubis",
        anubis,
        "dolos",
        [UnitParams, AnubisParams],
        "Secures each write before the WPQ, with a shadow table and Osiris for recovery"
    ),
    scheme!(
        "anubis-after-wpq",
        after_wpq,
        "dolos",
        [UnitParams, AnubisParams],
        "Hypothetical: secures writes after the WPQ, as if ADR could power that"
    ),
    scheme!(
        "dolos-full",
        dolos_full,
        "dolos",
        [UnitParams, AnubisParams, Repairs],
        "A minor unit with a two-level tree protects the whole WPQ"
    ),
    scheme!(
        "dolos-partial",
        dolos_partial,
        "dolos",
        [UnitParams, AnubisParams, Repairs],
        "One MAC for each WPQ entry, flushed with it in place of some entries"
    ),
    scheme!(
        "dolos-post",
        dolos_post,
        "dolos",
        [UnitParams, AnubisParams, Repairs],
        "As dolos-partial, but the MAC follows the write, on ADR's power if need be"
    ),
    scheme!(
        "epd-lazy",
        epd_lazy,
        "horus",
        [UnitParams],
        "Drains persistent caches in place, under a lazy tree"
    ),
    scheme!(
        "epd-eager",
        epd_eager,
        "horus",
        [UnitParams],
        "Drains persistent caches in place, under an eager tree"
    ),
    scheme!(
        "horus-slm",
        horus_slm,
        "horus",
        [UnitParams, HorusParams, Repairs],
        "Drains persistent caches into a vault, with a MAC for each block"
    ),
    scheme!(
        "horus-dlm",
        horus_dlm,
        "horus",
        [UnitParams, HorusParams, Repairs],
        "As horus-slm, but stores one MAC for eight blocks"
    ),
    scheme!(
        "anubis-strict",
        anubis_strict,
        "thoth",
        [UnitParams],
        "Persists a counter block and a MAC block with each write"
    ),
    scheme!(
        "thoth-wtsc",
        thoth_wtsc,
        "thoth",
        [UnitParams, ThothParams, Repairs],
        "Logs partial updates in a ring, and evicts them by their status bits"
    ),
    scheme!(
        "thoth-wtbc",
        thoth_wtbc,
        "thoth",
        [UnitParams, ThothParams, Repairs],
        "As thoth-wtsc, but evicts by a dirty bit for each counter and MAC"
    ),
];
