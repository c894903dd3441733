//! Graviton's two kernels, which run on the machine's own GPU.

use crate::common::{BASE, MIB, timed};
use trace::{AllocKind, CopyEnd, HostEvent, Sketch};

/// The seconds of the cipher's kernel and of the hash's.
fn kernels(settings: &str, bytes: u64) -> [f64; 2] {
    let (to, from) = (CopyEnd::Device(BASE), CopyEnd::Pageable);
    let mut program = Sketch::default();
    program.allocate(BASE, bytes, AllocKind::Device);
    program.event(HostEvent::Copy { to, from, bytes, stream: 0, blocking: true });
    let stats = timed("graviton", "graviton", settings, &program);
    ["cipher", "hash"].map(|name| stats.real(&format!("graviton.gpu_{name}_seconds")).unwrap())
}

#[track_caller]
fn assert_near(ratio: f64, expected: f64) {
    assert!((ratio / expected - 1.0).abs() < 0.1, "{ratio} is not {expected}");
}

#[test]
fn a_large_copy_follows_the_sms_and_the_rounds() {
    let [cipher, hash] = kernels("sm.count=4", 16 * MIB);
    let wider = kernels("sm.count=8", 16 * MIB);
    assert_near(cipher / wider[0], 2.0);
    assert_near(hash / wider[1], 2.0);
    let [shorter, _] = kernels("sm.count=4 graviton.cipher=aes-128", 16 * MIB);
    assert_near(cipher / shorter, 14.0 / 10.0);
    let [_, longer] = kernels("sm.count=4 graviton.hash=parallelhash256", 16 * MIB);
    assert!(longer > 1.4 * hash, "{longer} and {hash}");
}

#[test]
fn a_small_copy_takes_one_block_whatever_the_number_of_sms() {
    assert_eq!(kernels("sm.count=4", 4096), kernels("sm.count=8", 4096));
    // 32 warps, each with 16 look-ups of 40 cycles in each of 14 rounds.
    assert_near(kernels("sm.clock=1GHz", 4096)[0], 32.0 * 16.0 * 40.0 * 14.0 * 1e-9);
}

#[test]
fn the_blocks_shrink_to_fit_a_small_sm() {
    assert_near(kernels("sm.warps=16", 4096)[0] / kernels("", 4096)[0], 0.5);
}
