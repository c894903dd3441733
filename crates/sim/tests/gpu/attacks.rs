//! Short campaigns, and planted weaknesses that show the checks can fail. `make campaigns` is longer.

use crate::common::{TINY, TINY_CXL, plan, presets};
use crate::programs::random_program;
use audit::FindingKind;
use sealsim_sim::{AttackOptions, AttackRun, Monitor};
use secure::Weakness;
use std::sync::Arc;

fn campaign(machine: &str, scheme: &str, weakness: Option<Weakness>) -> AttackRun {
    let (gpus, settings) = match machine {
        "v100" => (1, String::new()),
        "salus" => (1, TINY_CXL.into()),
        "laegis" => (1, "uvm.oversubscription=2 vm.page_size=4KiB".into()),
        "multi-gpu" => (3, "l1.sets=8 peer.migration_threshold=8".into()),
        _ => (3, format!("{TINY_CXL} vm.page_size=4KiB peer.migration_threshold=8")),
    };
    let mut plan = plan(machine, scheme, &format!("{TINY} gpus={gpus} {settings}"));
    plan.weakness = weakness;
    let trace = Arc::new(random_program(2, gpus, 12).trace().unwrap());
    // Such a MAC fails only when a splice joins sectors whose counters are equal.
    let trials = if weakness == Some(Weakness::MacWithoutAddress) { 800 } else { 200 };
    sealsim_sim::attack(&plan, &trace, AttackOptions { trials }, &Monitor::default())
        .unwrap()
        .remove(0)
}

pub fn undetected(run: &AttackRun) -> Vec<&str> {
    run.attacks
        .iter()
        .filter(|tally| tally.undetected > 0)
        .map(|tally| tally.kind.as_str())
        .collect()
}

pub fn findings(run: &AttackRun) -> Vec<FindingKind> {
    run.run.findings.iter().flatten().map(|finding| finding.kind).collect()
}

fn holds(machine: &str, scheme: &str, kinds: usize) {
    let run = campaign(machine, scheme, None);
    assert_eq!((undetected(&run), findings(&run)), (vec![], vec![]), "{scheme}");
    assert_eq!(run.attacks.len(), kinds, "{scheme}: {:#?}", run.attacks);
    assert_eq!(run.attacks.iter().map(|tally| tally.injected).sum::<u64>(), 200);
    // A link may reorder messages, and the receivers cope with that.
    for tally in run.attacks.iter().filter(|tally| tally.kind != "reorder-link") {
        assert!(tally.detected > tally.harmless, "{scheme}: {tally:?}");
    }
}

#[test]
fn memory_schemes_detect_every_attack() {
    holds("salus", "pssm", 21);
    holds("salus", "salus", 21);
}

#[test]
fn host_schemes_detect_every_attack() {
    holds("laegis", "cc", 5);
    holds("laegis", "laegis", 5);
}

#[test]
fn peer_schemes_detect_every_attack() {
    for scheme in ["otp-private", "otp-shared", "otp-cached", "otp-dynamic", "otp-batched"] {
        holds("multi-gpu", scheme, 6);
    }
}

#[test]
fn a_boundary_that_is_left_out_is_where_attacks_succeed() {
    let is_on = |run, medium| undetected(run).iter().any(|kind| kind.ends_with(medium));
    let without_peer = campaign("full-stack", "laegis+salus", None);
    assert!(is_on(&without_peer, "link") && !is_on(&without_peer, "data"));
    let without_memory = campaign("full-stack", "laegis+otp-batched", None);
    assert!(is_on(&without_memory, "data") && !is_on(&without_memory, "link"));
}

#[test]
fn no_protection_shows_plaintext_and_falls_to_attacks() {
    for machine in ["salus", "laegis", "multi-gpu"] {
        let run = campaign(machine, "none", None);
        assert_eq!(findings(&run), [FindingKind::Plaintext]);
        assert!(undetected(&run).len() >= 3 && run.attacks.iter().all(|tally| tally.detected == 0));
    }
}

#[test]
fn planted_weaknesses_in_memory_are_caught() {
    let treeless = campaign("v100", "pssm", Some(Weakness::NoTree));
    assert!(undetected(&treeless).contains(&"replay-data+mac+counter"));
    for scheme in ["pssm", "salus"] {
        let weakened = |weakness| campaign("salus", scheme, Some(weakness));
        assert!(undetected(&weakened(Weakness::NoTree)).contains(&"replay-mapping"));
        assert!(undetected(&weakened(Weakness::MacWithoutAddress)).contains(&"splice-data+mac"));
        assert!(findings(&weakened(Weakness::SkippedIncrement)).contains(&FindingKind::PadReuse));
    }
}

#[test]
fn planted_weaknesses_on_links_are_caught() {
    for scheme in ["cc", "laegis"] {
        let weakened = |weakness| campaign("laegis", scheme, Some(weakness));
        assert_eq!(undetected(&weakened(Weakness::UncheckedTags)).len(), 5);
        let stuck = weakened(Weakness::SkippedIncrement);
        assert_eq!(findings(&stuck), [FindingKind::PadReuse]);
        assert!(undetected(&stuck).contains(&"replay-bounce-buffer"));
    }
    for scheme in ["otp-private", "otp-batched"] {
        let run = campaign("multi-gpu", scheme, Some(Weakness::UncheckedTags));
        assert!(undetected(&run).contains(&"tamper-link"));
    }
}

#[test]
fn a_trial_repeats_from_its_seed() {
    let run = campaign("salus", "none", None);
    let example = run.attacks.iter().rev().find_map(|tally| tally.example.clone()).unwrap();
    let mut plan = plan("salus", "none", &format!("{TINY} {TINY_CXL}"));
    plan.seed = example.seed;
    let trace = Arc::new(random_program(2, 1, 12).trace().unwrap());
    let again =
        sealsim_sim::attack(&plan, &trace, AttackOptions { trials: 1 }, &Monitor::default());
    assert_eq!(again.unwrap()[0].attacks[0].example, Some(example));
}

#[test]
fn each_flaw_fails_as_published_and_holds_when_repaired() {
    for system in ["salus", "laegis", "multi-gpu"] {
        for flaw in sealsim_sim::flaws(Some(system), &presets()).unwrap() {
            assert_eq!(
                format!("{:?} {:?}", flaw.as_published, flaw.repaired),
                "Fails Holds",
                "{flaw:#?}"
            );
        }
    }
}
