//! The baselines on a CPU with volatile memory.

use crate::support::*;
use sealsim_sim::dram::{self, DramPlan};
use sealsim_sim::{AttackOptions, Monitor, Request};

const SMALL: Settings = &[
    ("l1.size", "256B"),
    ("l1.ways", "1"),
    ("l2.size", "256B"),
    ("l2.ways", "1"),
    ("llc.size", "512B"),
    ("llc.ways", "2"),
];

fn plan(scheme: &str) -> DramPlan {
    let request = Request {
        presets: presets(),
        machine: Some("cpu-dram".into()),
        schemes: vec![scheme.into()],
        settings: SMALL.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        alone: true,
        ..Request::default()
    };
    DramPlan::new(&request).unwrap()
}

#[test]
fn real_cryptography_gives_the_right_values_and_the_same_counts() {
    let trace = racing_threads(3, 300);
    for scheme in ["pssm", "encrypt-only", "mac-in-ecc", "vault", "morphable"] {
        let [timed, verified] = [false, true].map(|verify| {
            dram::run(&plan(scheme), &trace, verify, &Monitor::default()).unwrap().remove(0)
        });
        assert_eq!(verified.findings, Some(vec![]), "{scheme}");
        assert_eq!(verified.stats, timed.stats, "{scheme}");
        assert!(timed.stats.count("security.bytes") > 0, "{scheme}");
    }
}

#[test]
fn a_tree_detects_what_encryption_alone_lets_through() {
    let outcomes = |scheme| {
        let (trace, options) = (random_trace(5, 300), AttackOptions { trials: 60 });
        let run = dram::attack(&plan(scheme), &trace, options, &Monitor::default()).unwrap();
        let tallies = &run[0].attacks;
        [tallies.iter().any(|it| it.detected > 0), tallies.iter().any(|it| it.undetected > 0)]
    };
    assert_eq!(outcomes("vault"), [true, false]);
    assert_eq!(outcomes("encrypt-only"), [false, true]);
}
