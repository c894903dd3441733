use engine::Stats;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sealsim_sim::pmem::{self, PmemPlan};
use sealsim_sim::{Monitor, Request};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use trace::pmem::{Event, EventKind, PmemHeader, PmemTrace, PmemWriter};

pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// So small that every cache evicts, counters overflow and Thoth's ring wraps within a few writes.
pub const TINY: Settings = &[
    ("nvm.size", "1MiB"),
    ("nvm.block", "64B"),
    ("cores", "1"),
    ("l1.size", "256B"),
    ("l1.ways", "1"),
    ("l2.size", "256B"),
    ("l2.ways", "1"),
    ("llc.size", "512B"),
    ("llc.ways", "2"),
    ("wpq.entries", "6"),
    ("security.counter_cache", "512B"),
    ("security.counter_ways", "2"),
    ("security.mac_cache", "512B"),
    ("security.mac_ways", "2"),
    ("security.tree_cache", "256B"),
    ("security.tree_ways", "1"),
    ("security.minor_bits", "3"),
    ("pcb.entries", "2"),
    ("pub.size", "2KiB"),
];

/// Each scheme, and each key that gives it another mechanism.
pub const VARIANTS: &[(&str, Settings)] = &[
    ("anubis", &[]),
    ("anubis", &[("anubis.tree", "lazy-counters")]),
    ("anubis", &[("persistence_domain", "eadr")]),
    ("anubis-after-wpq", &[]),
    ("dolos-full", &[]),
    ("dolos-partial", &[("anubis.tree", "lazy-counters")]),
    ("dolos-post", &[("nvm.block", "128B"), ("cores", "2")]),
    ("epd-lazy", &[]),
    ("epd-eager", &[("nvm.block", "256B")]),
    ("horus-slm", &[("cores", "2")]),
    ("horus-dlm", &[]),
    ("horus-dlm", &[("horus.recover_into", "memory"), ("nvm.block", "128B")]),
    ("anubis-strict", &[]),
    ("thoth-wtsc", &[("pub.size", "384B")]),
    ("thoth-wtsc", &[("pcb.placement", "after-wpq"), ("pub.size", "512B")]),
    ("thoth-wtbc", &[("pub.size", "384B")]),
    ("thoth-wtbc", &[("nvm.block", "256B"), ("pcb.entries", "1"), ("pub.size", "512B")]),
    ("anubis", &[("anubis.tree", "lazy-counters"), ("security.tree_arity", "3/2")]),
    ("thoth-wtsc", &[("security.counters_per_block", "4"), ("security.tree_arity", "4")]),
];

pub fn presets() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../python/sealsim/machines")
}

/// A scheme on its own machine. Later settings win.
pub fn plan(scheme: &str, settings: &[Settings]) -> PmemPlan {
    let settings = settings.concat().into_iter().map(|(key, value)| (key.into(), value.into()));
    let request = Request {
        presets: presets(),
        machine: (scheme == "none").then(|| "dolos".into()),
        schemes: vec![scheme.into()],
        settings: settings.collect(),
        alone: true,
        ..Request::default()
    };
    PmemPlan::new(&request).unwrap()
}

pub fn stats(plan: &PmemPlan, trace: &Arc<PmemTrace>) -> Stats {
    pmem::run(plan, trace, false, &Monitor::default()).unwrap().remove(0).stats
}

/// Each event is one instruction.
pub fn trace(events: impl IntoIterator<Item = (EventKind, u64)>) -> Arc<PmemTrace> {
    trace_with_bytes(events.into_iter().map(|(kind, line)| (kind, line, 0)))
}

pub fn trace_with_bytes(events: impl IntoIterator<Item = (EventKind, u64, u64)>) -> Arc<PmemTrace> {
    let event = |(kind, line, bytes)| Event { line, bytes, ..Event::after(1, kind) };
    trace_of(events.into_iter().map(event))
}

pub fn trace_of(events: impl IntoIterator<Item = Event>) -> Arc<PmemTrace> {
    written(&PmemHeader::default(), |writer| {
        events.into_iter().for_each(|event| writer.event(event).unwrap());
        writer.end_stream().unwrap();
    })
}

pub fn threads_of(threads: impl IntoIterator<Item = Vec<Event>>) -> Arc<PmemTrace> {
    written(&PmemHeader { threads: true, ..PmemHeader::default() }, |writer| {
        for events in threads {
            events.into_iter().for_each(|event| writer.event(event).unwrap());
            writer.end_stream().unwrap();
        }
    })
}

pub fn dirty_caches() -> Arc<PmemTrace> {
    written(&PmemHeader { dirty_caches: true, ..PmemHeader::default() }, |_| {})
}

pub fn persist(line: u64) -> [(EventKind, u64); 3] {
    [(EventKind::Store, line), (EventKind::Clwb, line), (EventKind::Fence, 0)]
}

/// Loads, stores, flushes and fences on a few hot lines and many far apart.
pub fn random_trace(seed: u64, operations: usize) -> Arc<PmemTrace> {
    trace(random_events(seed, operations))
}

/// All use the same lines, in no order.
pub fn racing_threads(threads: u64, operations: usize) -> Arc<PmemTrace> {
    let event = |(kind, line)| Event { line, ..Event::after(1, kind) };
    threads_of((0..threads).map(|n| random_events(n, operations).into_iter().map(event).collect()))
}

fn random_events(seed: u64, operations: usize) -> Vec<(EventKind, u64)> {
    use EventKind::*;
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut events = Vec::new();
    for _ in 0..operations {
        let line = match random.random_range(0..5) {
            0 | 1 => random.random_range(0..2) * 1024,
            2 => random.random_range(0..12),
            _ => random.random_range(0..24) * 320 + random.random_range(0..2),
        };
        match random.random_range(0..10) {
            0 => events.push((Load, line)),
            1 => events.push((Store, line)),
            2 => events.extend([(StreamLine, line), (StreamPart, line + 1)]),
            3 => events.extend([(Store, line), (Clflush, line)]),
            4 | 5 => events.extend([(Store, line), (Clflushopt, line)]),
            _ => events.extend(persist(line)),
        }
    }
    events
}

fn written(header: &PmemHeader, write: impl FnOnce(&mut PmemWriter)) -> Arc<PmemTrace> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = PmemWriter::create(file.path(), header).unwrap();
    write(&mut writer);
    writer.finish().unwrap();
    Arc::new(PmemTrace::open(file.path()).unwrap())
}
