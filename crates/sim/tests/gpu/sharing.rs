//! Kernels that are replayed once, and traces that are replayed early, give the usual results.

use crate::common::{BASE, MIB, TINY, plan, replay, request};
use sealsim_sim::{Monitor, Plan, Request, Run};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;
use trace::{AllocKind, CopyEnd, HostEvent, Sketch, Touch};
use units::{LINE, PAGE, VirtAddr};

const BYTES: u64 = 16 * PAGE;
const ELSEWHERE: VirtAddr = VirtAddr(BASE.0 + 64 * MIB);

fn sweep(start: VirtAddr) -> Vec<Vec<Touch>> {
    let lines = (0..BYTES / LINE).map(|line| start + line * LINE);
    lines.map(|line| vec![Touch::load(line, LINE), Touch::store(line, 40)]).collect()
}

fn copy(to: CopyEnd, from: CopyEnd) -> HostEvent {
    HostEvent::Copy { to, from, bytes: BYTES, stream: 0, blocking: true }
}

/// Copies in, launches twice, does something more, and copies out.
fn program(more: impl Fn(&mut Sketch) -> &mut Sketch) -> Sketch {
    let mut program = Sketch::default();
    program.allocate(BASE, BYTES, AllocKind::Device);
    for _ in 0..3 {
        program.event(copy(CopyEnd::Device(BASE), CopyEnd::Pageable));
        more(program.launch(0, sweep(BASE)).launch(0, sweep(BASE)));
        program.event(copy(CopyEnd::Pageable, CopyEnd::Device(BASE)));
    }
    program
}

/// Also checks that each result is that of the scheme alone.
fn is_shared(machine: &str, scheme: &str, settings: &str, program: &Sketch) -> bool {
    let beside = Plan::new(&Request { alone: false, ..request(machine, scheme, settings) });
    let trace = Arc::new(program.trace().unwrap());
    let runs = sealsim_sim::run(&beside.unwrap(), &trace, false, &Monitor::default()).unwrap();
    for run in &runs {
        let alone = replay(&plan(machine, &run.scheme, settings), program, false);
        assert_eq!(Run { shares_kernels: run.shares_kernels, ..alone }, *run);
    }
    runs[1].shares_kernels
}

#[test]
fn schemes_for_calls_and_copies_share_their_kernels() {
    let plain = program(|it| it);
    // Like local memory, these pages were never allocated.
    let spilling = program(|it| it.launch(0, sweep(ELSEWHERE)));
    for program in [&plain, &spilling] {
        for settings in ["", TINY] {
            assert!(is_shared("h100", "cc", settings, program), "{settings}");
            assert!(is_shared("graviton", "graviton", settings, program), "{settings}");
        }
    }
    assert!(!is_shared("v100", "counterless", TINY, &plain));
    assert!(!is_shared("laegis", "laegis", &format!("{TINY} uvm.manage_all=false"), &plain));
}

#[test]
fn kernels_that_a_scheme_might_change_are_not_shared() {
    let uses = |kind| {
        program(|it| {
            it.allocate(ELSEWHERE, BYTES, kind).launch(0, sweep(ELSEWHERE));
            it.event(HostEvent::Free { addr: ELSEWHERE })
        })
    };
    let overlapping = program(|it| it.launch(1, sweep(BASE)).launch(2, sweep(BASE)));
    let neighbour = BASE + BYTES;
    let shooting_down = program(|it| {
        it.allocate(neighbour, PAGE, AllocKind::Pinned).event(HostEvent::Free { addr: neighbour })
    });
    // The host does not wait for the launch before it uses a pinned page again.
    let mut in_last_launch = Sketch::default();
    in_last_launch.allocate(BASE, BYTES, AllocKind::Device);
    in_last_launch.allocate(neighbour, PAGE, AllocKind::Pinned).launch(0, sweep(BASE));
    in_last_launch.allocate(neighbour, PAGE, AllocKind::Device);
    let kinds = [AllocKind::Managed, AllocKind::Pinned].map(uses);
    for program in kinds.into_iter().chain([overlapping, shooting_down, in_last_launch]) {
        assert!(!is_shared("h100", "cc", &format!("{TINY} vm.page_size=2MiB"), &program));
    }
    assert!(is_shared("h100", "cc", TINY, &uses(AllocKind::Device)));
    // The last launch's write-backs are still queued as the next starts.
    let stores =
        || (0..BYTES / LINE).map(|at| vec![Touch::store(BASE + at * LINE, LINE)]).collect();
    let storing = program(|it| it.launch(0, stores()).launch(0, stores()));
    assert!(is_shared("h100", "cc", TINY, &storing));
    assert!(!is_shared("h100", "cc", &format!("{TINY} dram.latency=50000"), &storing));
}

#[test]
fn an_early_replay_gives_the_result_of_the_whole_trace() {
    // Each takes over a mebibyte of trace, after which the events so far are written.
    let long = || vec![vec![Touch::load(BASE, LINE); 1000]; 160];
    let wait = || HostEvent::Synchronize { stream: None };
    let endings: [&[HostEvent]; 3] = [
        &[],
        &[HostEvent::Alloc { addr: ELSEWHERE, bytes: MIB, kind: AllocKind::Device }],
        &[HostEvent::BeginRegion],
    ];
    let plan = Plan::new(&Request { alone: false, ..request("h100", "cc", TINY) }).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [whole, growing] = ["whole", "growing"].map(|name| folder.path().join(name));
    for ending in endings {
        let mut program = program(|it| it.launch(0, long()).event(wait()));
        if ending.contains(&HostEvent::BeginRegion) {
            program.event(HostEvent::EndRegion).launch(0, long()).launch(0, long());
        }
        ending.iter().for_each(|event| _ = program.event(event.clone()));
        program.launch(0, sweep(BASE)).write(&whole).unwrap();
        let bytes = std::fs::read(&whole).unwrap();
        let mut parts = bytes.chunks(bytes.len() / 12);
        let mut file = std::fs::File::create(&growing).unwrap();
        file.write_all(parts.next().unwrap()).unwrap();
        let early = std::thread::scope(|scope| {
            scope.spawn(move || {
                for part in parts {
                    std::thread::sleep(Duration::from_millis(40));
                    file.write_all(part).unwrap();
                }
            });
            sealsim_sim::run_early(&plan, &growing, false, &Monitor::default())
        });
        let trace = Arc::new(program.trace().unwrap());
        let usual = sealsim_sim::run(&plan, &trace, false, &Monitor::default());
        assert_eq!(early.unwrap(), usual.unwrap());
    }
}
