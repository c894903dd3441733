//! Threads: a core for each, coherent caches, and signals.

use crate::support::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sealsim_sim::pmem::CrashOptions;
use sealsim_sim::{Monitor, pmem};
use trace::pmem::Event;
use trace::pmem::EventKind::{self, *};

/// A read of the memory, and the way through three caches.
const MISS: u64 = 600 + 2 + 20 + 32;
/// The way through three caches, and into another core's L2.
const TRANSFER: u64 = 2 + 20 + 32 + 20;
const ONE_A_CYCLE: Settings = &[("core.ipc", "1")];

fn on(line: u64, kind: EventKind) -> Event {
    Event { line, ..Event::after(1, kind) }
}

fn compute(instructions: u32) -> Event {
    Event::after(instructions, Compute)
}

fn signal() -> Event {
    Event::after(0, Signal)
}

fn wait(thread: u8, signals: u32) -> Event {
    Event::after(0, Wait { thread, signals })
}

fn counts<const N: usize>(threads: Vec<Vec<Event>>, names: [&str; N]) -> [u64; N] {
    let stats = stats(&plan("none", &[ONE_A_CYCLE]), &threads_of(threads));
    names.map(|name| stats.count(name))
}

#[test]
fn threads_run_side_by_side_until_one_waits() {
    let names = ["cycles", "instructions", "thread_stall_cycles"];
    assert_eq!(counts(vec![vec![compute(1000)]; 3], names), [1000, 3000, 0]);
    let first = vec![compute(100), signal(), compute(700), signal(), compute(200)];
    let second = vec![compute(300), wait(0, 2), compute(700)];
    assert_eq!(counts(vec![first, second], names), [1500, 2000, 500 + 500]);
}

#[test]
fn a_block_comes_from_the_cache_that_holds_it() {
    let writer = vec![on(0, Store), signal()];
    let reader = vec![wait(0, 1), on(0, Load)];
    let names = ["cycles", "nvm.reads", "coherence.transfers", "coherence.invalidations"];
    assert_eq!(counts(vec![writer, reader], names), [1 + MISS + 1 + TRANSFER, 1, 1, 0]);
}

#[test]
fn a_store_takes_every_other_copy() {
    let reader = vec![on(0, Load), signal(), wait(2, 1), on(0, Load)];
    let writer = vec![wait(0, 1), wait(1, 1), on(0, Store), signal()];
    let names = ["nvm.reads", "coherence.invalidations", "coherence.transfers"];
    assert_eq!(counts(vec![reader.clone(), reader, writer], names), [1, 2, 4]);
}

#[test]
fn one_thread_can_persist_what_another_stored() {
    let threads = |fences| {
        let flusher = [wait(0, 1), on(0, Clwb)].into_iter().chain(vec![on(0, Fence); fences]);
        threads_of([vec![on(0, Store), signal(), on(0, Fence)], flusher.collect()])
    };
    let acknowledged = |fences| {
        let (plan, options) = (plan("anubis", &[]), CrashOptions { points: 1 });
        let run = pmem::crash(&plan, &threads(fences), options, &Monitor::default());
        run.unwrap().remove(0).crashes.acknowledged_writes
    };
    // A fence acknowledges only its own core's flushes.
    assert_eq!([acknowledged(0), acknowledged(1)], [0, 1]);
}

#[test]
fn racing_threads_read_the_last_value_under_every_scheme() {
    let trace = racing_threads(4, 300);
    for (scheme, own) in VARIANTS {
        let plan = plan(scheme, &[TINY, own]);
        let run = pmem::run(&plan, &trace, true, &Monitor::default()).unwrap().remove(0);
        assert_eq!(run.findings, Some(vec![]), "{scheme} {own:?}");
        assert_eq!(run.stats, stats(&plan, &trace), "{scheme} {own:?}");
        assert!(run.stats.count("coherence.invalidations") > 100);
    }
}

#[test]
fn a_wait_that_cannot_end_is_a_damaged_trace() {
    let trace = threads_of([vec![wait(1, 1), signal()], vec![wait(0, 1), signal()]]);
    let error = pmem::run(&plan("none", &[]), &trace, false, &Monitor::default()).unwrap_err();
    assert!(error.to_string().contains("thread 0 waits for a signal that never comes"), "{error}");
}

#[test]
fn any_events_give_a_result_or_a_message() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let plan = plan("anubis", &[TINY]);
    let kinds =
        [Load, Store, Overwrite, Prefetch, StreamBytes, Clwb, Clflush, Fence, Signal, Signal];
    let mut outcomes = [0; 2];
    for _ in 0..400 {
        let marks: Vec<_> =
            (0..random.random_range(0..4)).map(|_| random.random_bool(0.5)).collect();
        let mut thread = || {
            let event = |_| {
                let (thread, signals) = (random.random_range(0..3), random.random_range(1..3));
                let kind =
                    *kinds.get(random.random_range(0..11)).unwrap_or(&Wait { thread, signals });
                let line = if kind.has_line() { random.random_range(0..20) } else { 0 };
                let (instructions, distance) =
                    (random.random_range(0..3), random.random_range(0..4));
                Event { kind, instructions, line, bytes: 1, distance }
            };
            let mut events: Vec<_> = (0..20).map(event).collect();
            for &begins in &marks {
                let mark = Event::after(0, if begins { RoiBegin } else { RoiEnd });
                events.insert(random.random_range(0..20), mark);
            }
            events
        };
        let trace = threads_of([thread(), thread(), thread()]);
        let run = pmem::run(&plan, &trace, true, &Monitor::default());
        outcomes[usize::from(run.is_ok())] += 1;
        assert!(run.into_iter().flatten().all(|run| run.findings == Some(vec![])));
    }
    assert!(outcomes.iter().all(|&count| count > 20), "{outcomes:?}");
}

#[test]
fn skipped_instructions_warm_the_caches_and_are_not_counted() {
    let pass = || (0..100).map(|line| Event { line, ..Event::after(1000, Load) });
    let trace = trace_of(pass().chain(pass()));
    let skipping = |count| plan("none", &[ONE_A_CYCLE, &[("warmup.instructions", count)]]);
    let stats = stats(&skipping("100001"), &trace);
    assert_eq!([stats.count("nvm.reads"), stats.count("instructions")], [0, 100_000 - 256]);
    let unbroken = crate::support::stats(&skipping("2560"), &trace_of([compute(100_000)]));
    assert_eq!([unbroken.count("cycles"), unbroken.count("instructions")], [97_440; 2]);
    let error = pmem::run(&skipping("200001"), &trace, false, &Monitor::default()).unwrap_err();
    assert!(error.to_string().contains("only 200000 instructions"), "{error}");
}
