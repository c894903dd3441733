use crate::support::*;
use sealsim_sim::{Monitor, pmem};
use trace::pmem::EventKind::{self, *};

/// The statistics of `measured`, after `warm`, at one instruction a cycle on one core.
fn measure(
    scheme: &str,
    settings: Settings,
    warm: &[(EventKind, u64)],
    measured: &[(EventKind, u64)],
) -> engine::Stats {
    let events = [warm, &[(RoiBegin, 0)], measured, &[(RoiEnd, 0)]].concat();
    stats(&plan(scheme, &[&[("core.ipc", "1"), ("cores", "1")], settings]), &trace(events))
}

/// A store, a flush and the mark at the end, and the way through three caches.
const TO_CONTROLLER: u64 = 3 + 2 + 20 + 32;

#[test]
fn a_persist_waits_for_what_comes_before_the_wpq() {
    let lazy: Settings = &[("anubis.tree", "lazy-counters")];
    for (scheme, settings, latency) in [
        ("none", &[][..], 0),
        ("anubis", &[], 40 + 10 * 160),
        ("anubis", lazy, 40 + 4 * 160),
        ("anubis-after-wpq", &[], 0),
        ("dolos-full", &[], 320),
        ("dolos-partial", &[], 160),
        ("dolos-post", &[], 0),
        ("anubis-strict", &[], 40 + 5 * 40),
        ("thoth-wtsc", &[], 40 + 4 * 40),
    ] {
        let stats = measure(scheme, settings, &persist(0), &persist(0));
        assert_eq!(stats.count("cycles"), TO_CONTROLLER + latency, "{scheme}");
    }
}

#[test]
fn a_read_has_the_latency_and_the_energy_of_its_parts() {
    let plain = measure("none", &[], &[], &[(Load, 0)]);
    assert_eq!(plain.real("memory.read_latency"), Some(600.0));
    assert_eq!(plain.real("security.read_latency"), Some(0.0));
    assert_eq!(plain.real("energy.joules"), Some(5500.0 * 1e-12));
    // The first read leaves the counters in their cache, so only the check follows the data.
    let secure = measure("anubis", &[], &[(Load, 0)], &[(Load, 1)]);
    assert_eq!(secure.real("memory.read_latency"), Some(600.0 + 160.0));
    assert_eq!(secure.real("security.read_latency"), Some(160.0));
    let picojoules = secure.real("energy.joules").unwrap() * 1e12;
    assert!((picojoules - (5500.0 + 512.0 * (1.29 + 0.451 + 0.156))).abs() < 1e-6, "{picojoules}");
}

#[test]
fn under_eadr_a_persist_costs_only_its_instructions() {
    let stats = measure("horus-slm", &[], &persist(0), &persist(0));
    assert_eq!([stats.count("cycles"), stats.count("nvm.writes")], [4, 0]);
}

#[test]
fn a_pipelined_unit_overlaps_writes() {
    let burst: Vec<_> = (0..4).map(|line| (StreamLine, line)).chain([(Fence, 0)]).collect();
    let cycles = |pipelined| {
        measure("anubis", &[("security.pipelined", pipelined)], &persist(0), &burst).count("cycles")
    };
    assert_eq!(cycles("false") - cycles("true"), 3 * (1600 - 160));
}

#[test]
fn misses_overlap_within_the_window() {
    let cycles = |window| {
        measure("none", &[("core.window", window)], &[], &[(Load, 0), (Load, 1)]).count("cycles")
    };
    assert_eq!([cycles("192"), cycles("1")], [2 + 54 + 600, 1 + 2 * (54 + 600)]);
}

#[test]
fn a_full_wpq_waits_for_its_bank_and_coalesces() {
    let settings: Settings = &[("nvm.banks", "1"), ("wpq.entries", "2")];
    let stream = |lines: &[u64]| {
        let events: Vec<_> = lines.iter().flat_map(|&at| [(StreamLine, at), (Fence, 0)]).collect();
        let stats = measure("none", settings, &[], &events);
        ["nvm.writes", "wpq.coalesced", "wpq.retries", "cycles"].map(|name| stats.count(name))
    };
    // A whole line does not wait for its fence.
    // The bank takes the first at once, and the fourth enters when it takes the second.
    assert_eq!(stream(&[0, 1, 2, 3]), [4, 0, 1, 1 + 54 + 2000 + 1]);
    assert_eq!(stream(&[0, 1, 2, 1]), [3, 1, 0, 4 * (1 + 54) + 1]);
}

/// Each stream writes four lines, a word at a time and in turn with the others.
fn interleaved(streams: u64, settings: Settings) -> [u64; 2] {
    let turn = |word: u64| {
        (0..streams).map(move |n| (StreamBytes, n * 64 + word / 8, 0xFF << (word % 8 * 8)))
    };
    let trace = trace_with_bytes((0..32).flat_map(turn).chain([(Fence, 0, 0)]));
    let stats = stats(&plan("none", &[settings]), &trace);
    ["write_requests", "llc.misses"].map(|name| stats.count(name))
}

#[test]
fn interleaved_streams_combine_while_the_buffers_last() {
    for streams in [1, 2, 3, 16] {
        assert_eq!(interleaved(streams, &[]), [4 * streams; 2]);
        assert_eq!(interleaved(streams, &[("nvm.block", "256B")]), [streams; 2]);
    }
    assert_eq!(interleaved(3, &[("core.write_combining_buffers", "2")]), [3 * 32; 2]);
}

#[test]
fn only_a_block_that_is_streamed_in_part_is_fetched() {
    let reads = |masks: [u64; 2]| {
        let events = masks.map(|mask| [(StreamBytes, 0, mask), (StreamLine, 9, 0)]).concat();
        let stats = stats(&plan("none", &[]), &trace_with_bytes(events));
        assert_eq!(stats.count("write_requests"), 3);
        stats.count("nvm.reads")
    };
    assert_eq!([reads([0xFF, !0xFF]), reads([0xFF, !0x1FF])], [0, 1]);
}

#[test]
fn a_scheme_gains_nothing_by_holding_back_a_block_that_is_read_again() {
    let turn = [(Store, 0), (Clflushopt, 0), (Store, 64), (Clflushopt, 64)];
    let events = [turn.repeat(8), vec![(Fence, 0)]].concat();
    let cycles = |scheme| measure(scheme, &[], &[], &events).count("cycles");
    assert!(cycles("none") < cycles("dolos-partial").min(cycles("anubis")));
}

#[test]
fn a_resource_is_busy_for_the_time_that_it_is_held() {
    let busy = |stats: &engine::Stats, name| stats.real(&format!("busy.{name}")).unwrap();
    let stats = measure("none", &[], &[], &[(Load, 0), (Load, 1)]);
    let cycles = stats.count("cycles") as f64;
    assert_eq!(busy(&stats, "nvm_banks"), 2.0 * 600.0 / 16.0 / cycles);
    assert_eq!([busy(&stats, "cores"), busy(&stats, "wpq")], [3.0 / cycles, 0.0]);

    // The first write's bank is still held when the region ends, and the rest is not counted.
    let events: Vec<_> = (0..2).flat_map(|at| [(StreamLine, at), (Fence, 0)]).collect();
    let stats = measure("none", &[("nvm.banks", "1"), ("wpq.entries", "1")], &[], &events);
    let (first, second) = (1.0 + 54.0, 2.0 * (1.0 + 54.0));
    assert_eq!(busy(&stats, "nvm_banks"), 2000.0 / (first + 2000.0));
    assert_eq!(busy(&stats, "wpq"), (first + 2000.0 - second) / (first + 2000.0));

    // The controller is done when the bank has ended the warming write, and takes this one.
    for (pipelined, macs) in [("true", 1.0), ("false", 10.0)] {
        let stats =
            measure("anubis", &[("security.pipelined", pipelined)], &persist(0), &persist(0));
        assert_eq!(busy(&stats, "mac_engines"), macs * 160.0 / 2000.0);
    }

    // The ring's one entry is taken from the write's arrival until the major unit is done with it.
    let stats = measure("dolos-full", &[("wpq.entries", "1")], &persist(0), &persist(0));
    let ratio = busy(&stats, "wpq") / busy(&stats, "minor_unit");
    assert!((ratio - (320.0 + 1640.0) / 160.0).abs() < 1e-9, "{ratio}");
}

#[test]
fn shares_lie_within_the_run_and_the_kinds_of_traffic_add_up() {
    let cases = VARIANTS.iter().map(|&(scheme, own)| (scheme, own, random_trace(1, 300)));
    for (scheme, own, trace) in cases.chain([("horus-dlm", &[][..], dirty_caches())]) {
        let stats = stats(&plan(scheme, &[TINY, own]), &trace);
        for name in ["busy.nvm_banks", "busy.mac_engines", "busy.wpq"] {
            assert!((0.0..=1.0).contains(&stats.real(name).unwrap()), "{scheme} {name}");
        }
        let is_kind = |name: &str| {
            name.starts_with("security.") && name.ends_with("_bytes") && !name.contains("_chip_")
        };
        let kinds = stats.counts().filter(|(name, _)| is_kind(name)).map(|(_, bytes)| bytes);
        assert_eq!(kinds.sum::<u64>(), stats.count("security.bytes"), "{scheme}");
        let block = own.iter().find(|(key, _)| *key == "nvm.block").map_or("64B", |set| set.1);
        let data = stats.count("nvm.data_reads") + stats.count("nvm.data_writes");
        let block: u64 = block.trim_end_matches('B').parse().unwrap();
        assert_eq!(stats.count("security.bytes"), (stats.count("nvm.requests") - data) * block);
    }
}

#[test]
fn thoth_packs_what_strict_persistence_writes_whole() {
    let events: Vec<_> = (0..900).flat_map(|page| persist(page % 90 * 128)).collect();
    let (warm, measured) = events.split_at(3 * 90);
    let writes = |scheme| {
        let stats = measure(scheme, &[("wpq.entries", "2"), ("pcb.entries", "1")], warm, measured);
        ["data", "counter", "mac", "pub"].map(|class| stats.count(&format!("nvm.{class}_writes")))
    };
    assert_eq!(writes("anubis-strict"), [810, 810, 810, 0]);
    assert_eq!(writes("thoth-wtsc"), [810, 0, 0, 810 / 9]);
}

#[test]
fn the_vault_takes_an_address_and_a_mac_for_each_cached_block() {
    let sizes: Settings = &[("l1.size", "4KiB"), ("l2.size", "12KiB"), ("llc.size", "48KiB")];
    for (scheme, mac_blocks, macs) in [("horus-slm", 128, 1024), ("horus-dlm", 16, 1152)] {
        let stats = stats(&plan(scheme, &[sizes]), &dirty_caches());
        let names = [
            "blocks",
            "nvm.vault_address_writes",
            "nvm.vault_mac_writes",
            "macs.vault",
            "nvm.reads",
        ];
        let counts = names.map(|name| stats.count(&format!("drain.{name}")));
        assert_eq!(counts, [1024, 128, mac_blocks, macs, 0], "{scheme}");
    }
}

#[test]
fn warming_repeats_the_trace_unmeasured() {
    let trace = trace((0..40).flat_map(|line| persist(2 * line)));
    let small: Settings = &[("pub.size", "4KiB"), ("pcb.entries", "1"), ("cores", "1")];
    let run = |writes| stats(&plan("thoth-wtsc", &[small, &[("warmup.writes", writes)]]), &trace);
    let (cold, warm) = (run("0"), run("400"));
    assert_eq!([cold.count("write_requests"), warm.count("write_requests")], [40, 40]);
    assert_eq!(cold.count("pub.evictions"), 0);
    assert!(warm.count("pub.evictions") > 0);
}

#[test]
fn real_cryptography_changes_no_statistic_and_reads_what_was_written() {
    let trace = random_trace(1, 1500);
    for (scheme, settings) in VARIANTS {
        let plan = plan(scheme, &[TINY, settings]);
        let verified = pmem::run(&plan, &trace, true, &Monitor::default()).unwrap().remove(0);
        assert_eq!(verified.findings, Some(vec![]), "{scheme} {settings:?}");
        assert_eq!(verified.stats, stats(&plan, &trace), "{scheme} {settings:?}");
        assert!(verified.stats.count("security.overflows") > 0, "{scheme} {settings:?}");
    }
}
