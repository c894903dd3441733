//! `cpu-dram` with no protection, against hand-computed timings.

use crate::support::*;
use sealsim_sim::dram::{self, DramPlan};
use sealsim_sim::{Monitor, Request};
use trace::pmem::Event;
use trace::pmem::EventKind::{self, Compute, Fence, Load, Signal, Store, Wait};

/// In core cycles, of which five make one of the memory's: the three caches, the interconnect, tCL
/// and two sectors.
const ROW_HIT: u64 = (5 + 10 + 20) + 80 + 5 * (11 + 2);
const MISS: u64 = ROW_HIT + 5 * 11;

fn on(line: u64, kind: EventKind) -> Event {
    Event { line, ..Event::after(1, kind) }
}

fn compute(instructions: u32) -> Event {
    Event::after(instructions, Compute)
}

/// At one instruction a cycle.
fn cycles(settings: Settings, threads: Vec<Vec<Event>>) -> u64 {
    let settings = [("core.ipc", "1")].iter().chain(settings);
    let request = Request {
        presets: presets(),
        machine: Some("cpu-dram".into()),
        schemes: vec!["none".into()],
        settings: settings.map(|&(key, value)| (key.into(), value.into())).collect(),
        ..Request::default()
    };
    let plan = DramPlan::new(&request).unwrap();
    let runs = dram::run(&plan, &threads_of(threads), false, &Monitor::default()).unwrap();
    runs[0].stats.count("cycles")
}

#[test]
fn a_read_finds_its_row_open_until_a_refresh() {
    let second_at = |cycle: u32, settings| {
        let events = vec![on(0, Load), on(0, Fence), compute(cycle - 2 - MISS as u32), on(1, Load)];
        cycles(settings, vec![events])
    };
    assert_eq!(second_at(31_000, &[]), 31_000 + ROW_HIT);
    assert_eq!(second_at(31_300, &[]), 5 * (6240 + 11 + 288) + MISS);
    assert_eq!(second_at(31_300, &[("dram.t_rfc", "0")]), 31_300 + ROW_HIT);
}

#[test]
fn a_load_that_misses_holds_the_window_and_a_buffered_store_does_not() {
    let then_work = |kind, settings| cycles(settings, vec![vec![on(0, kind), compute(1000)]]);
    let held = 1 + MISS + (1000 - 100);
    assert_eq!(then_work(Load, &[("core.window", "100")]), held);
    assert_eq!(then_work(Store, &[("core.window", "100")]), 1 + 1000);
    assert_eq!(
        then_work(Store, &[("core.window", "100"), ("core.buffered_stores", "false")]),
        held
    );
}

#[test]
fn a_fence_another_thread_and_a_dependent_load_wait_for_a_buffered_store() {
    let fenced = vec![on(0, Store), on(0, Fence), compute(1000)];
    assert_eq!(cycles(&[], vec![fenced]), 1 + MISS + 1000);
    let first = vec![on(0, Store), Event::after(0, Signal)];
    let second = vec![Event::after(0, Wait { thread: 0, signals: 1 }), compute(1000)];
    assert_eq!(cycles(&[], vec![first, second]), 1 + MISS + 1000);
    let dependent = vec![on(0, Store), Event { distance: 1, ..on(1, Load) }];
    assert_eq!(cycles(&[], vec![dependent]), 1 + MISS + ROW_HIT);
}
