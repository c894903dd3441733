//! Accesses whose address comes from an earlier one.

use crate::support::*;
use sealsim_sim::{Monitor, pmem};
use trace::pmem::Event;
use trace::pmem::EventKind::{self, *};

/// A read of the memory, and the way through three caches.
const MISS: u64 = 600 + 2 + 20 + 32;

fn access(kind: EventKind, line: u64, distance: u32) -> Event {
    Event { line, distance, ..Event::after(1, kind) }
}

/// In whole misses. Enough banks keep them from waiting for each other.
fn misses(settings: Settings, events: impl IntoIterator<Item = Event>) -> u64 {
    let plan = plan("none", &[&[("core.ipc", "1"), ("nvm.banks", "256")], settings]);
    stats(&plan, &trace_of(events)).count("cycles") / MISS
}

#[test]
fn a_chain_takes_a_whole_miss_for_each_link() {
    let plan = plan("none", &[&[("core.ipc", "1")]]);
    let chain = trace_of((0..500).map(|line| access(Load, line, 1)));
    assert_eq!(stats(&plan, &chain).count("cycles"), 1 + 500 * MISS);
}

#[test]
fn chains_overlap_with_each_other() {
    let interleaved = (0..40).map(|line| access(Load, line, 4));
    assert_eq!(misses(&[], interleaved), 10);
    let pairs = || (0..16).map(|line| access(Load, line, line as u32 % 2));
    assert_eq!(misses(&[], pairs()), 2);
    assert_eq!(misses(&[("core.window", "2")], pairs()), 9);
    assert_eq!(misses(&[("core.mshrs", "1")], pairs()), 16);
}

#[test]
fn a_hit_on_a_block_in_flight_passes_its_wait_on() {
    let events = [access(Load, 0, 0), access(Load, 1, 0), access(Load, 8, 1)];
    assert_eq!(misses(&[("nvm.block", "128B")], events), 2);
}

#[test]
fn a_flush_does_not_pass_a_store_that_lacks_its_address() {
    let events = [access(Load, 0, 0), access(Store, 1, 1), access(Clwb, 1, 0), access(Fence, 0, 0)];
    assert_eq!(stats(&plan("none", &[]), &trace_of(events)).count("write_requests"), 1);
}

#[test]
fn any_distances_keep_the_counts_and_the_values() {
    let kinds = [Load, Load, Store, Store, Store, Clwb, Clflushopt, StreamLine, Load, Fence, Load];
    let events = |depends: bool| {
        trace_of((0..3000_u64).map(move |n| {
            let mixed = n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 20;
            let (kind, distance) = (kinds[mixed as usize % 11], mixed as u32 / 11 % 6);
            access(kind, mixed / 66 % 300, distance * u32::from(depends))
        }))
    };
    for scheme in ["dolos-partial", "horus-slm"] {
        let plan = plan(scheme, &[&[("core.window", "8"), ("core.mshrs", "2")]]);
        let [free, bound] = [false, true].map(|depends| {
            pmem::run(&plan, &events(depends), true, &Monitor::default()).unwrap().remove(0)
        });
        assert!(bound.findings.as_ref().unwrap().is_empty(), "{scheme}");
        assert!(bound.stats.count("cycles") > free.stats.count("cycles"), "{scheme}");
        for name in ["instructions", "l1.accesses", "flushes", "fences"] {
            assert_eq!(bound.stats.count(name), free.stats.count(name), "{scheme}: {name}");
        }
    }
}
