//! `--fast` against exact runs, on machines so small that a few pages overflow every cache.

use crate::common::{BASE, MIB, TINY, TINY_CXL, plan, replay, request};
use engine::Lookup;
use sealsim_sim::{Plan, Request, Run};
use trace::{AllocKind, CopyEnd, HostEvent, Sketch, Touch};
use units::{LINE, PAGE};

const BYTES: u64 = 16 * PAGE;

/// An exact run and a fast one.
struct Pair(Run, Run);

impl Pair {
    fn new(machine: &str, scheme: &str, settings: &str, program: &Sketch) -> Self {
        let [exact, fast] = [false, true].map(|fast| {
            let request =
                Request { fast, ..request(machine, scheme, &format!("{TINY} {settings}")) };
            replay(&Plan::new(&request).unwrap(), program, false)
        });
        Self(exact, fast)
    }

    fn values(&self, name: &str) -> [f64; 2] {
        [&self.0, &self.1].map(|run| Lookup::find(name, &run.stats).unwrap().number())
    }

    fn timed_share(&self) -> f64 {
        self.1.estimate.as_ref().unwrap().timed_share.unwrap()
    }

    #[track_caller]
    fn assert_near(&self, name: &str, share: f64) {
        let [exact, fast] = self.values(name);
        assert!(exact > 0.0 && (fast / exact - 1.0).abs() <= share, "{name}: {fast}, not {exact}");
    }
}

/// Each block reads a line and writes it back.
fn sweep(bytes: u64) -> Vec<Vec<Touch>> {
    let lines = (0..bytes / LINE).map(|line| BASE + line * LINE);
    lines.map(|line| vec![Touch::load(line, LINE), Touch::store(line, LINE)]).collect()
}

fn repeat(program: &mut Sketch, stream: u64, blocks: Vec<Vec<Touch>>) {
    program.launch(stream, blocks).last_launch().kernel = "sweep".into();
}

fn iterations(kind: AllocKind, bytes: u64, count: usize) -> Sketch {
    let mut program = Sketch::default();
    program.allocate(BASE, bytes, kind);
    (0..count).for_each(|_| repeat(&mut program, 0, sweep(bytes)));
    program
}

#[test]
fn repeated_launches_are_timed_until_they_settle() {
    let program = iterations(AllocKind::Device, BYTES, 100);
    let cases = [("v100", "none", 0.02), ("v100", "shm", 0.02), ("multi-gpu", "otp-batched", 0.1)];
    for (machine, scheme, share) in cases {
        let pair = Pair::new(machine, scheme, "", &program);
        assert!(pair.0.estimate.is_none() && pair.timed_share() < 0.3, "{scheme}");
        for name in ["seconds", "kernel_cycles", "dram.read_bytes", "l2.accesses", "busy.dram"] {
            pair.assert_near(name, share);
        }
        pair.assert_near("warp_instructions", 0.0);
        let [exact, fast] = pair.values("seconds");
        let errors = &pair.1.estimate.as_ref().unwrap().errors;
        assert!((exact - fast).abs() <= errors.real("seconds").unwrap(), "{scheme}");
        assert!(errors.values().all(|(name, _)| **name != *"launches"));
    }
}

#[test]
fn a_program_with_nothing_to_leave_out_is_exact() {
    let pair = Pair::new("v100", "pssm", "", &iterations(AllocKind::Device, BYTES, 3));
    assert_eq!((&pair.0.stats, pair.timed_share()), (&pair.1.stats, 1.0));
}

#[test]
fn counters_overflow_in_launches_that_are_not_timed() {
    // Minors of 7 bits overflow in the 128th launch and in the 256th.
    let pair = Pair::new("v100", "pssm", "", &iterations(AllocKind::Device, BYTES, 300));
    assert!(pair.timed_share() < 0.15);
    pair.assert_near("dram.counter_overflows", 0.02);
    pair.assert_near("security.reencryption_bytes", 0.3);
    pair.assert_near("seconds", 0.02);
}

#[test]
fn pages_move_in_launches_that_are_not_timed() {
    let cached = Pair::new("salus", "salus", TINY_CXL, &iterations(AllocKind::Device, BYTES, 100));
    assert!(cached.timed_share() < 0.3);
    cached.assert_near("cxl.evictions", 0.02);
    cached.assert_near("seconds", 0.04);

    let mut program = Sketch::default();
    program.allocate(BASE, 6 * MIB, AllocKind::Managed).host_write(BASE, 6 * MIB);
    let words =
        || (0..6 * MIB / (16 * PAGE)).map(|at| vec![Touch::store(BASE + at * 16 * PAGE, 4)]);
    (0..40).for_each(|_| repeat(&mut program, 0, words().collect()));
    let managed = Pair::new("laegis", "laegis", "uvm.oversubscription=150%", &program);
    assert!(managed.timed_share() < 0.8);
    managed.assert_near("uvm.evictions", 0.05);
    managed.assert_near("seconds", 0.08);
}

#[test]
fn a_launch_that_faults_after_many_that_did_not_is_timed() {
    let mut program = iterations(AllocKind::Managed, BYTES, 60);
    program.event(HostEvent::Synchronize { stream: None }).host_write(BASE, BYTES);
    (0..60).for_each(|_| repeat(&mut program, 0, sweep(BYTES)));
    let pair = Pair::new("laegis", "cc", "", &program);
    assert!(pair.timed_share() < 0.2);
    pair.assert_near("uvm.batches", 0.0);
    pair.assert_near("time.faults_seconds", 0.01);
}

#[test]
fn launches_that_each_fault_on_a_few_pages_take_their_own_batches() {
    const SLICE: u64 = 49 * PAGE;
    let mut program = Sketch::default();
    program.allocate(BASE, 200 * SLICE, AllocKind::Managed).host_write(BASE, 200 * SLICE);
    for start in (0..200).map(|slice| BASE + slice * SLICE) {
        let block = |page| vec![Touch::load(start + page * PAGE, 4)];
        repeat(&mut program, 0, (0..SLICE / PAGE).map(block).collect());
    }
    let pair = Pair::new("laegis", "cc", "", &program);
    pair.assert_near("uvm.batches", 0.03);
    pair.assert_near("seconds", 0.02);
}

#[test]
fn salus_fetches_no_metadata_again_for_chunks_that_were_read_untimed() {
    const SLICE: u64 = 16 * PAGE;
    let mut program = Sketch::default();
    program.allocate(BASE, 101 * SLICE, AllocKind::Device);
    // Each launch reads a new slice, and the one that the last launch was first to read.
    for start in (0..100).map(|slice| BASE + slice * SLICE) {
        let block = |line| vec![Touch::load(start + line * LINE, LINE)];
        repeat(&mut program, 0, (0..2 * SLICE / LINE).map(block).collect());
    }
    let pair = Pair::new("salus", "salus", "dram.channels=2 l2.size=4KiB l2.sets=4", &program);
    pair.assert_near("salus.metadata_fetches", 0.03);
}

#[test]
fn a_large_launch_and_a_large_copy_are_sampled_in_stretches() {
    let mut launch = iterations(AllocKind::Device, 32 * MIB, 1);
    let mut copy = Sketch::default();
    let (to, from, bytes) = (CopyEnd::Device(BASE), CopyEnd::Pageable, 160 * MIB);
    copy.allocate(BASE, bytes, AllocKind::Device);
    copy.event(HostEvent::Copy { to, from, bytes, stream: 0, blocking: true });
    for (program, scheme) in [(&mut launch, "pssm"), (&mut copy, "none")] {
        let pair = Pair::new("v100", scheme, "", program);
        assert!(pair.timed_share() < 0.5, "{scheme}: {}", pair.timed_share());
        pair.assert_near("seconds", 0.02);
        pair.assert_near("dram.bytes", 0.02);
    }
}

#[test]
fn launches_that_share_the_gpu_are_sampled_together() {
    let mut program = Sketch::default();
    program.allocate(BASE, BYTES, AllocKind::Device);
    for _ in 0..100 {
        [1, 2].into_iter().for_each(|stream| repeat(&mut program, stream, sweep(BYTES)));
        program.event(HostEvent::Synchronize { stream: None });
    }
    let pair = Pair::new("v100", "none", "", &program);
    pair.assert_near("seconds", 0.05);
    pair.assert_near("dram.bytes", 0.05);
}

#[test]
fn calls_on_other_memory_are_not_alike() {
    let other = BASE + 64 * MIB;
    let mut launches = Sketch::default();
    launches.allocate(BASE, BYTES, AllocKind::Device).allocate(other, BYTES, AllocKind::Pinned);
    let mut copies = Sketch::default();
    copies.event(HostEvent::SetDevice { device: 1 }).allocate(other, BYTES, AllocKind::Device);
    copies.event(HostEvent::SetDevice { device: 0 }).allocate(BASE, 2 * BYTES, AllocKind::Device);
    for turn in 0..200 {
        let start = if (30..60).contains(&turn) { other } else { BASE };
        let lines = (0..BYTES / LINE).map(|line| vec![Touch::load(start + line * LINE, LINE)]);
        repeat(&mut launches, 0, lines.collect());
        let (to, from) = (CopyEnd::Device(start), CopyEnd::Device(BASE + BYTES));
        copies.event(HostEvent::Copy { to, from, bytes: BYTES, stream: 0, blocking: true });
    }
    for program in [launches, copies] {
        let pair =
            Pair::new("h100", "none", "gpus=2 pcie.bandwidth=1GB/s peer.bandwidth=1GB/s", &program);
        assert!(pair.timed_share() < 0.3);
        pair.assert_near("seconds", 0.03);
    }
}

#[test]
fn like_calls_may_start_out_of_order() {
    let mut program = iterations(AllocKind::Device, BYTES, 0);
    let copy = |stream| {
        let (to, from) = (CopyEnd::Device(BASE), CopyEnd::Device(BASE + PAGE));
        HostEvent::Copy { to, from, bytes: PAGE, stream, blocking: false }
    };
    for turn in 0..40 {
        repeat(&mut program, 1, sweep(BYTES));
        if turn == 10 {
            program.event(HostEvent::RecordEvent { event: 1, stream: 1 });
        }
    }
    program.event(copy(1)).event(HostEvent::WaitEvent { event: 1, stream: Some(2) }).event(copy(2));
    Pair::new("h100", "none", "", &program).assert_near("seconds", 0.05);
}

#[test]
fn only_an_estimate_skips_the_work_before_its_window() {
    let program = iterations(AllocKind::Device, BYTES, 20);
    let settings = format!("{TINY_CXL} sample.launches=20");
    let pair = Pair::new("salus", "salus", &settings, &program);
    let verified = replay(&plan("salus", "salus", &format!("{TINY} {settings}")), &program, true);
    assert_eq!(pair.0.stats, verified.stats);
    let [exact, fast] = pair.values("seconds");
    let error = pair.1.estimate.unwrap().errors.real("seconds").unwrap();
    assert!((exact - fast).abs() <= error && error < exact / 5.0);
}

#[test]
fn a_verified_run_is_never_an_estimate() {
    let request = Request { fast: true, ..request("v100", "pssm", TINY) };
    let program = iterations(AllocKind::Device, PAGE, 40);
    let verified = replay(&Plan::new(&request).unwrap(), &program, true);
    assert_eq!(verified.stats, Pair::new("v100", "pssm", "", &program).0.stats);
    assert!(verified.estimate.is_none());
}
