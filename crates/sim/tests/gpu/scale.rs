//! The key that shrinks a whole machine.

use crate::common::{BASE, MIB, timed, try_plan};
use trace::{AllocKind, Sketch, Touch};
use units::LINE;

/// Each block reads one line after another.
fn stream(bytes: u64) -> Sketch {
    let lines =
        |block: u64| (0..8).map(move |line| Touch::load(BASE + (8 * block + line) * LINE, LINE));
    let mut program = Sketch::default();
    program.allocate(BASE, bytes, AllocKind::Device);
    program.launch(0, (0..bytes / LINE / 8).map(|block| lines(block).collect()).collect());
    program
}

#[test]
fn a_share_of_the_work_takes_as_long_on_that_share_of_the_machine() {
    let machines = [("v100", "pssm"), ("salus", "salus"), ("multi-gpu", "otp-private")];
    for (machine, scheme) in machines {
        let cycles = |scale, bytes| {
            let stats = timed(machine, scheme, &format!("scale={scale}"), &stream(bytes));
            stats.count("kernel_duration_cycles") as f64
        };
        let (half, eighth) = (cycles("1/2", 4 * MIB), cycles("1/8", MIB));
        assert!((eighth / half - 1.0).abs() < 0.15, "{machine}: {eighth} and {half}");
        assert!(cycles("1/2", MIB) < 0.5 * half, "{machine}");
    }
}

#[test]
fn caches_and_sms_shrink_but_trees_and_latencies_stay() {
    let mut program = Sketch::default();
    program.allocate(BASE, MIB, AllocKind::Device).launch(0, vec![vec![Touch::load(BASE, 4)]]);
    let counts = |settings| {
        let stats = timed("v100", "pssm", settings, &program);
        ["sms", "l2.bytes", "dram.tree_levels", "memory.data_read_cycles"].map(|it| stats.count(it))
    };
    let [sms, l2, levels, latency] = counts("");
    assert_eq!(counts("scale=1/16"), [sms / 16, l2 / 16, levels, latency]);
}

#[test]
fn less_than_one_channel_is_refused() {
    let refusal = try_plan("laegis", "cc", "scale=1/16").err().unwrap().to_string();
    assert!(refusal.contains("at least 1/8"), "{refusal}");
}
