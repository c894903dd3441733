use crate::support::*;
use audit::FindingKind;
use sealsim_sim::pmem::{self, CrashOptions, Crashes, PmemPlan};
use sealsim_sim::{Monitor, flaws};
use std::sync::Arc;
use trace::pmem::PmemTrace;

fn crash(plan: &PmemPlan, trace: &Arc<PmemTrace>, points: u64) -> Crashes {
    let options = CrashOptions { points };
    let result = pmem::crash(plan, trace, options, &Monitor::default()).unwrap().remove(0);
    let findings = result.run.findings.unwrap();
    assert!(findings.iter().all(|found| found.kind != FindingKind::PadReuse), "{findings:?}");
    result.crashes
}

fn assert_all_recover(trace: &Arc<PmemTrace>, settings: Settings, points: impl Fn(u64) -> u64) {
    for (scheme, own) in VARIANTS {
        let plan = plan(scheme, &[TINY, own, settings]);
        let crashes = crash(&plan, trace, points(crash(&plan, trace, 1).possible));
        assert_eq!(crashes.example, None, "{scheme} {own:?}");
        assert_eq!(crashes.recovered, crashes.points);
        assert!(crashes.during_recovery > 0 || !scheme.starts_with("dolos"), "{scheme}");
    }
}

#[test]
fn every_point_of_a_short_sequence_recovers() {
    assert_all_recover(&random_trace(2, 14), &[], |possible| 2 * possible);
}

#[test]
fn every_point_of_an_overflow_recovers() {
    // The stores to other sets push block 0 out of caches that need no flush.
    let trace =
        trace([1, 0, 8, 16, 24, 32, 40, 0, 8, 16, 24, 32].into_iter().flat_map(persist).take(24));
    for (scheme, own) in VARIANTS.iter().filter(|(_, own)| own.len() < 2) {
        let plan = plan(scheme, &[TINY, own, &[("security.minor_bits", "1")]]);
        let crashes = crash(&plan, &trace, crash(&plan, &trace, 1).possible);
        assert_eq!(crashes.example, None, "{scheme} {own:?}");
    }
}

#[test]
fn points_drawn_from_a_long_sequence_recover() {
    assert_all_recover(&random_trace(3, 400), &[], |_| 40);
}

#[test]
fn points_drawn_from_threads_that_share_their_blocks_recover() {
    assert_all_recover(&racing_threads(3, 60), &[], |_| 20);
}

#[test]
#[ignore = "part of `make campaigns`"]
fn every_point_of_many_sequences_and_of_their_recoveries_recovers() {
    for seed in 0..3 {
        assert_all_recover(&random_trace(10 + seed, 8), &[], |_| 10_000_000);
        assert_all_recover(&random_trace(20 + seed, 40), &[("security.minor_bits", "2")], |n| {
            2 * n
        });
    }
}

#[test]
fn a_write_back_metadata_cache_with_no_recovery_loses_data() {
    let plan = plan("anubis", &[TINY, &[("anubis.recoverable", "false")]]);
    let crashes = crash(&plan, &random_trace(2, 20), 50);
    assert!(crashes.lost_writes > 0 && crashes.false_alarms > 0, "{crashes:?}");
    assert!(crashes.recovered < crashes.points);
}

#[test]
fn an_unflushed_store_may_be_lost_and_that_is_no_failure() {
    let trace = trace(persist(0).into_iter().chain(persist(0)[..1].to_vec()));
    let crashes = crash(&plan("none", &[]), &trace, 10);
    assert_eq!((crashes.possible, crashes.points, crashes.recovered), (2, 2, 2));
}

#[test]
fn only_a_fence_gives_a_campaign_a_write_to_check() {
    let flushes = (0..100).flat_map(|line| persist(line).into_iter().take(2));
    let checked = |fences| {
        let trace = trace(flushes.clone().chain(persist(0).into_iter().skip(2).take(fences)));
        crash(&plan("none", &[]), &trace, 2).acknowledged_writes
    };
    assert_eq!([checked(0), checked(1)], [0, 100]);
}

#[test]
fn a_campaign_finds_the_published_flaws_unaided() {
    for scheme in ["horus-slm", "thoth-wtsc", "thoth-wtbc"] {
        let plan = plan(scheme, &[TINY, &[("repairs", "false"), ("pub.size", "384B")]]);
        assert!(crash(&plan, &random_trace(4, 100), 40).example.is_some(), "{scheme}");
    }
}

#[test]
fn each_flaw_fails_as_published_and_holds_when_repaired() {
    for (system, count) in [("dolos", 1), ("horus", 1), ("thoth", 2)] {
        let found = serde_json::to_value(flaws(Some(system), &presets()).unwrap()).unwrap();
        let found = found.as_array().unwrap();
        assert_eq!(found.len(), count);
        for flaw in found {
            assert_eq!([&flaw["as_published"], &flaw["repaired"]], ["fails", "holds"], "{flaw}");
        }
    }
}

/// The second write arrives while the major unit holds the first.
#[test]
fn dolos_does_not_coalesce_into_a_fetched_entry() {
    let mut script = plan("dolos-partial", &[]).script().unwrap();
    [0, 1, 0].into_iter().for_each(|block| script.persist(block));
    script.settle();
    assert_eq!(script.crash().recover().findings, []);
}

/// Block 1's second update merges ahead of the entry that answers for its counter block.
#[test]
fn a_merged_update_stays_recoverable_under_wtsc() {
    let settings: Settings = &[("nvm.block", "64B"), ("pcb.entries", "2"), ("pub.size", "256B")];
    let mut script = plan("thoth-wtsc", &[settings]).script().unwrap();
    for block in (0..400u64).map(|n| n * n % 23 % 3 + n * 7 % 11 * 64) {
        script.persist(block);
        assert_eq!(script.clone().crash().recover().findings, []);
    }
}
