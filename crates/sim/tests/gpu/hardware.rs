//! What the presets of real cards add to GPGPU-Sim's model, against hand-computed timings.

use crate::common::{BASE, MIB, micros, spin, timed};
use trace::{AllocKind, HostEvent, Sketch, Touch};
use units::{LINE, PAGE};

/// At 1 GHz, a cycle is a nanosecond.
const LAUNCHES: &str = "sm.clock=1GHz sm.kernel_startup=600ns sm.block_startup=400 host.launch_call=2us \
    host.launch_latency=7000 host.launch_overlap=6000";

fn program(kind: AllocKind) -> Sketch {
    let mut program = Sketch::default();
    program.allocate(BASE, 64 * MIB, kind);
    program
}

fn duration(machine: &str, settings: &str, program: &Sketch) -> u64 {
    timed(machine, "none", settings, program).count("kernel_duration_cycles")
}

#[test]
fn a_queued_launch_hides_most_of_its_latency() {
    let time = |settings: &str, queued| {
        let mut program = program(AllocKind::Device);
        program.launch(0, vec![spin(1_000_000)]);
        for _ in 0..queued {
            program.launch(0, vec![vec![]]);
        }
        let stats = timed("h100", "none", &format!("{LAUNCHES} {settings}"), &program);
        ["seconds", "kernel_duration_seconds"].map(|name| stats.real(name).unwrap() * 1e6)
    };
    let added = |settings| [0, 1].map(|i| (time(settings, 100)[i] - time(settings, 0)[i]).round());
    assert_eq!(added(""), [200.0, 100.0]);
    assert_eq!(added("host.launch_overlap=0"), [800.0, 100.0]);
}

#[test]
fn each_wave_of_blocks_pays_for_its_start() {
    let mut program = program(AllocKind::Device);
    program.launch(0, vec![vec![]; 6]);
    let settings = "sm.count=1 sm.blocks=2 sm.kernel_startup=0ps sm.block_startup=400";
    assert_eq!(duration("h100", settings, &program), 3 * 400);
}

#[test]
fn loads_take_the_latencies_that_were_measured() {
    // The differences are those of 64 more loads: again from L1 or L2, or each from another row.
    for (machine, expected) in [("h100", [32, 280, 680]), ("a100", [33, 205, 550])] {
        let each = |settings: &str, offset: &dyn Fn(u64) -> u64| {
            let time = |count| {
                let load = |i| Touch::load(BASE + offset(i), 4);
                let mut program = program(AllocKind::Device);
                program.launch(0, vec![(0..count).map(load).collect()]);
                duration(machine, &format!("vm.tlb_entries=0 {settings}"), &program)
            };
            (time(128) - time(64)) / 64
        };
        let tiny_l1 = "l1.size=512B l1.unified=false";
        let ours =
            [each("", &|_| 0), each(tiny_l1, &|i| i % 32 * LINE), each("", &|i| i * 97 * PAGE)];
        for (ours, expected) in ours.into_iter().zip(expected) {
            assert!(ours.abs_diff(expected) <= expected / 50, "{machine}: {ours}, not {expected}");
        }
    }
}

#[test]
fn stores_hold_their_slice_for_their_interval() {
    let mut program = program(AllocKind::Device);
    program.launch(0, vec![vec![Touch::store(BASE, LINE); 100]]);
    let time = |interval| duration("h100", &format!("l2.store_interval={interval}"), &program);
    // Of the 100 lines, all but the last hold up another for each of their four sectors.
    assert_eq!(time(5) - time(3), 99 * 4 * 2);
}

#[test]
fn two_copies_of_each_line_halve_what_l2_holds() {
    let lines = 384;
    let mut program = program(AllocKind::Device);
    for _ in 0..2 {
        program.launch(0, vec![(0..lines).map(|i| Touch::load(BASE + i * LINE, 4)).collect()]);
    }
    let misses = |copies| {
        let settings = format!("dram.channels=2 l2.sets=4 l2.size=64KiB l2.copies={copies}");
        timed("h100", "none", &settings, &program).count("l2.misses")
    };
    assert_eq!([misses(1), misses(2)], [lines, 2 * lines]);
}

#[test]
fn under_cc_a_wide_kernel_pays_for_each_fault_and_a_narrow_one_does_not() {
    let run = |warps: u64, settings: &str| {
        let mut program = program(AllocKind::Managed);
        program.host_write(BASE, 2 * MIB);
        let load = |warp| vec![Touch::load(BASE + warp * LINE, 4)];
        program.launch(0, (0..warps).map(load).collect());
        let stats = timed("h100", "cc", &format!("sm.clock=1GHz sm.count=4 {settings}"), &program);
        ["uvm.relayed_faults", "kernel_duration_cycles"].map(|name| stats.count(name))
    };
    let cost = |warps, limit| {
        let with = |time| run(warps, &format!("uvm.faults_per_sm={limit} cc.fault_time={time}"));
        (with("10us")[0], with("20us")[1] - with("10us")[1])
    };
    assert_eq!(cost(1, 32), (1, 10_000));
    assert_eq!(cost(100, 32), (100, 1_000_000), "most are duplicates, for four pages");
    assert_eq!(cost(100, 8), (32, 320_000));
    let block = |time| run(1, &format!("cc.block_overhead={time}"))[1];
    assert_eq!(block("300us") - block("100us"), 200_000);
}

#[test]
fn making_a_context_is_reported_apart() {
    let mut program = Sketch::default();
    program.event(HostEvent::CreateContext { device: 0 });
    for (scheme, seconds) in [("none", 0.17), ("cc", 1.172)] {
        let reported = timed("h100", scheme, "", &program).real("context_seconds").unwrap();
        assert!((reported - seconds).abs() < 1e-6);
        assert_eq!(micros("h100", scheme, "", &program), 0.0);
    }
}
