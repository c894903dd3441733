use super::*;
use crate::rules::Protection;
use crate::sample::{FIRST_LAUNCH, LAST_ALLOC, options, program};

fn outcome(protection: Protection, without: Option<Rule>, plan: Move) -> Outcome {
    let (mut session, events) = (Session::new(options(protection), true), program());
    session.rules = without.into_iter().fold(session.rules, crate::rules::Rules::without);
    let call = match plan.moment() {
        Moment::NewContext | Moment::Code => 0,
        Moment::Allocate => LAST_ALLOC,
        _ => FIRST_LAUNCH,
    };
    let campaign = Campaign::from_session(session, &events).unwrap();
    campaign.demonstrate(plan, call).unwrap_or_else(|| panic!("{plan:?} found no moment")).0
}

#[test]
fn every_move_succeeds_on_an_ordinary_gpu_and_fails_on_graviton() {
    for &plan in Move::KINDS.iter().flat_map(|(_, moves)| *moves) {
        assert_eq!(outcome(Protection::None, None, plan), Outcome::Undetected, "{plan:?}");
        let learns_nothing = matches!(plan, Move::Snoop | Move::ReadFreed);
        let expected = if learns_nothing { Outcome::Harmless } else { Outcome::Detected };
        assert_eq!(outcome(Protection::Repaired, None, plan), expected, "{plan:?}");
    }
}

/// So a move is stopped by the check that is meant to stop it, and not by a slip of its own.
#[test]
fn a_move_succeeds_once_its_own_check_is_removed() {
    use Move::*;
    let cases: [(Rule, &[Move]); 19] = [
        (Rule::MmioRange, &[MmioRead, MmioWrite, MmioTable, ReadPreempted]),
        (Rule::TableContext, &[ShareTable]),
        (Rule::PageRole, &[ForgeOwnTable]),
        (Rule::PageContext, &[MapPage]),
        (Rule::LastReference, &[KeepMapping]),
        (Rule::Authorisation, &[ClearTable]),
        (Rule::TableEmpty, &[ReplaceTable]),
        (Rule::OneMapping, &[ShadowPage]),
        (Rule::KeepSharedTable, &[ClearTable]),
        (Rule::Scrub, &[ReadFreed, DestroyAndRead]),
        (Rule::BootstrapEngines, &[BootstrapCopy]),
        (Rule::BootstrapTarget, &[BootstrapTables]),
        (Rule::ControlArea, &[Rebind]),
        (Rule::ChannelInstance, &[ReplayOnTwin]),
        (Rule::CheckQuote, &[ForgeCertificate, EditQuote, DebugBoot]),
        (Rule::CheckSummary, &[Unprotected, EditSummary]),
        (Rule::CheckMeasurement, &[TamperCode]),
        (Rule::CheckFresh, &[Alias]),
        (Rule::CheckFence, &[DropCommand, TamperCommand]),
    ];
    for (rule, moves) in cases {
        for &plan in moves {
            let got = outcome(Protection::Repaired, Some(rule), plan);
            assert_eq!(got, Outcome::Undetected, "{plan:?} without {rule:?}");
        }
    }
}

#[test]
fn no_trial_goes_undetected_and_each_depends_only_on_its_seed() {
    let events = program();
    let campaign = Campaign::new(options(Protection::Repaired), &events).unwrap();
    let kinds = campaign.kinds().len();
    assert_eq!(kinds, Move::KINDS.len());
    let run = |seeds: std::ops::Range<u64>| {
        campaign.run(seeds.map(|seed| (seed, seed as usize % kinds)), || true).unwrap()
    };
    let trials = run(0..340);
    assert!(trials.len() > 320);
    assert_eq!(trials.iter().find(|trial| trial.outcome == Outcome::Undetected), None);
    assert!(run(100..110).iter().all(|alone| trials.contains(alone)));
}
