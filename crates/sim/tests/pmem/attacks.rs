use crate::support::*;
use audit::FindingKind;
use sealsim_sim::pmem::{self, PmemPlan};
use sealsim_sim::{AttackOptions, AttackRun, Monitor};
use secure::Weakness;

fn attack(plan: &PmemPlan, trials: u64) -> AttackRun {
    let (trace, options) = (random_trace(5, 120), AttackOptions { trials });
    pmem::attack(plan, &trace, options, &Monitor::default()).unwrap().remove(0)
}

fn undetected(result: &AttackRun) -> Vec<&str> {
    result.attacks.iter().filter(|tally| tally.undetected > 0).map(|tally| &*tally.kind).collect()
}

#[test]
fn no_attack_goes_undetected() {
    for (scheme, settings) in VARIANTS {
        let result = attack(&plan(scheme, &[TINY, settings]), 100);
        assert_eq!(undetected(&result), [""; 0], "{scheme} {settings:?}");
        assert_eq!(result.run.findings, Some(vec![]), "{scheme} {settings:?}");
        let detected =
            |part| result.attacks.iter().any(|t| t.kind.ends_with(part) && t.detected > 0);
        assert!(["data", "mac", "counter", "tree"].into_iter().all(detected), "{scheme}");
    }
}

#[test]
fn unprotected_memory_falls_to_every_attack() {
    let result = attack(&plan("none", &[TINY]), 60);
    assert_eq!(undetected(&result), ["spoof-data", "splice-data", "replay-data"]);
    assert_eq!(result.run.findings.unwrap()[0].kind, FindingKind::Plaintext);
}

#[test]
fn planted_defects_are_found() {
    let weakened = |weakness| {
        let mut plan = plan("anubis-strict", &[TINY]);
        plan.weakness = Some(weakness);
        attack(&plan, 300)
    };
    assert!(undetected(&weakened(Weakness::NoTree)).contains(&"replay-data+mac+counter"));
    assert!(
        undetected(&weakened(Weakness::MacWithoutAddress)).iter().any(|k| k.starts_with("splice"))
    );
    let findings = weakened(Weakness::SkippedIncrement).run.findings.unwrap();
    assert_eq!(findings[0].kind, FindingKind::PadReuse);
}
