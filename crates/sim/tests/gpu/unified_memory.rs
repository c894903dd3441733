use crate::common::{BASE, MIB, plan, replay, timed};
use trace::{AllocKind, CopyEnd, HostEvent, Sketch, Touch};
use units::PAGE;

const LEAF: u64 = 16 * PAGE;
/// At 1 GHz, a cycle is a nanosecond.
const SIMPLE: &str = "sm.clock=1GHz uvm.entry_time=0ps uvm.preparation=1us uvm.batch_delay=20us \
    uvm.service_time=0ps cc.sync_time=0ps pcie.transfer_setup=0ps";

fn managed(bytes: u64) -> Sketch {
    let mut program = Sketch::default();
    program.allocate(BASE, bytes, AllocKind::Managed).host_write(BASE, bytes);
    program
}

/// One warp reads a word at each offset in turn, and the host waits for it.
fn read(program: &mut Sketch, offsets: impl IntoIterator<Item = u64>) -> &mut Sketch {
    let touches = offsets.into_iter().map(|offset| Touch::load(BASE + offset, 4));
    program.launch(0, vec![touches.collect()]).event(HostEvent::Synchronize { stream: None })
}

fn moves(settings: &str, program: &Sketch) -> [u64; 4] {
    let stats = timed("laegis", "none", settings, program);
    ["batches", "pages_to_gpu", "pages_to_host", "evictions"]
        .map(|name| stats.count(&format!("uvm.{name}")))
}

#[test]
fn a_sweep_faults_as_the_tree_predicts() {
    let mut program = managed(2 * MIB);
    read(&mut program, (0..32).map(|leaf| leaf * LEAF));
    // Leaves 0, 1, 2-3, 4-7, 8-15 and 16-31.
    assert_eq!(moves("", &program), [6, 512, 0, 0]);
    assert_eq!(moves("uvm.prefetch_threshold=1", &program), [1, 512, 0, 0]);
    assert_eq!(moves("uvm.prefetch_threshold=100", &program), [32, 512, 0, 0]);
    assert_eq!(moves("uvm.prefetch_threshold=100 vm.page_size=4KiB", &program), [32, 32, 0, 0]);
}

#[test]
fn a_batch_holds_no_more_than_its_size() {
    let mut program = managed(8 * LEAF);
    program.launch(0, (0..8).map(|leaf| vec![Touch::load(BASE + leaf * LEAF, 4)]).collect());
    assert_eq!(moves("uvm.prefetch_threshold=100", &program)[0], 1);
    assert_eq!(moves("uvm.prefetch_threshold=100 uvm.batch_size=3", &program)[0], 3);
}

#[test]
fn eviction_takes_the_block_that_migrated_first_even_if_it_is_in_use() {
    let mut program = managed(6 * MIB);
    let offsets = [0, 2 * MIB, 128, 4 * MIB, 2 * MIB + 128, 256];
    read(&mut program, offsets);
    assert_eq!(moves("uvm.oversubscription=1.5", &program), [4, 64, 32, 2]);
}

#[test]
fn the_host_takes_back_what_it_touches_and_untouched_memory_is_not_sent() {
    let mut program = Sketch::default();
    program.allocate(BASE, 4 * LEAF, AllocKind::Managed).host_write(BASE, LEAF);
    read(&mut program, [0, 3 * LEAF]).event(HostEvent::HostAccess {
        addr: BASE + 3 * LEAF,
        bytes: 1,
        write: false,
    });
    assert_eq!(moves("", &program), [2, 16, 16, 0]);
}

#[test]
fn the_hosts_faults_prefetch_as_a_gpus_do() {
    let returned = |settings, leaves, write| {
        let mut program = managed(2 * MIB);
        program.event(HostEvent::Prefetch {
            addr: BASE,
            bytes: 2 * MIB,
            device: Some(0),
            stream: 0,
        });
        program.event(HostEvent::Synchronize { stream: None });
        program.event(HostEvent::HostAccess { addr: BASE, bytes: leaves * LEAF, write });
        moves(settings, &program)[2] / 16
    };
    for write in [false, true] {
        assert_eq!([1, 2, 3, 5, 17].map(|leaves| returned("", leaves, write)), [1, 2, 4, 8, 32]);
    }
    assert_eq!(returned("uvm.prefetch_threshold=1", 1, false), 32);
    assert_eq!(returned("uvm.prefetch_threshold=100", 17, false), 17);
}

#[test]
fn prefetch_and_advice_avoid_faults() {
    let with = |event| {
        let mut program = managed(LEAF);
        read(program.event(event), [0]).event(HostEvent::HostAccess {
            addr: BASE,
            bytes: LEAF,
            write: false,
        });
        program
    };
    let advise =
        |advice, device| with(HostEvent::Advise { addr: BASE, bytes: LEAF, advice, device });
    let prefetch =
        with(HostEvent::Prefetch { addr: BASE, bytes: LEAF, device: Some(0), stream: 0 });
    assert_eq!(moves("", &prefetch), [0, 16, 16, 0]);
    assert_eq!(
        moves("", &advise(1, None)),
        [1, 16, 0, 0],
        "the host keeps its copy of read-mostly pages"
    );
    assert_eq!(moves("", &advise(3, None)), [0; 4]);
    assert_eq!(moves("", &advise(5, Some(0))), [0; 4]);
    let confidential = timed("laegis", "cc", "", &advise(3, None));
    assert_eq!(confidential.count("uvm.pages_to_gpu"), 16, "cc cannot reach the host's memory");
}

#[test]
fn copies_become_host_accesses_unless_a_key_says_otherwise() {
    let mut program = Sketch::default();
    let copy = HostEvent::Copy {
        to: CopyEnd::Device(BASE),
        from: CopyEnd::Pageable,
        bytes: LEAF,
        stream: 0,
        blocking: true,
    };
    read(program.allocate(BASE, LEAF, AllocKind::Device).event(copy), [0]);
    let paths = |settings| {
        let stats = timed("laegis", "cc", settings, &program);
        (stats.count("uvm.pages_to_gpu") * PAGE, stats.count("pcie.copy_bytes"))
    };
    assert_eq!((paths(""), paths("uvm.manage_all=false")), ((LEAF, 0), (0, LEAF)));
}

#[test]
fn one_fault_costs_what_the_driver_does() {
    let mut program = managed(LEAF);
    read(&mut program, [0]);
    let cycles = |scheme, more| {
        timed("laegis", scheme, &format!("{SIMPLE} {more}"), &program).count("kernel_cycles")
    };
    let ideal = cycles("cc-ideal", "");
    assert_eq!(
        cycles("cc-ideal", "uvm.batch_delay=30us uvm.preparation=2us"),
        ideal + 10_000 + 16 * 1000
    );
    // Encryption hides the link's time for all pages but the last, and the GPU's cipher adds a little.
    let near = |scheme, more, extra: u64| {
        let added = cycles(scheme, more) - ideal;
        assert!(added.abs_diff(extra) < 1200, "{scheme} {more}: {added}");
    };
    near("cc", "", 16 * 2980);
    near("cc", "cc.cipher=threads", 16 * 4585);
    near("cc", "cc.cipher=engine", 16 * 141);
    // The second thread starts after 2 us, so 16 us of preparation cover the start of 5 pages.
    near("laegis-f", "", 2000 + 16 * 2980 - 16_000);
    // Time in service hides nothing.
    near("laegis-f", "uvm.service_time=3us", 16 * 3000 + 2000 + 16 * 2980 - 16_000);
    // 20 us of delay cover the start of 7. Then the driver switches back.
    near("laegis-in", "", 2000 + 2000 + 16 * 2980 - 20_000);
}

#[test]
fn only_pages_that_were_not_encrypted_ahead_keep_in_step_and_go_one_by_one() {
    let mut program = managed(LEAF);
    read(&mut program, [0]);
    let added = |scheme, more| {
        let cycles = |more| {
            let settings = format!("{SIMPLE} uvm.batch_delay=200us {more}");
            timed("laegis", scheme, &settings, &program).count("kernel_cycles")
        };
        (cycles(more) + 5000 - cycles("")) / 10_000
    };
    assert_eq!(["cc", "laegis"].map(|it| added(it, "cc.sync_time=10us")), [16, 0]);
    assert_eq!(
        ["none", "laegis", "cc-ideal"].map(|it| added(it, "pcie.transfer_setup=10us")),
        [1; 3]
    );
    // The set-up hides the encryption of every page but the first.
    assert_eq!(added("cc", "pcie.transfer_setup=10us"), (16 * 10_000 - 15 * 2980 + 5000) / 10_000);
}

#[test]
fn preparation_follows_the_entries_as_well_as_the_pages() {
    let mut program = managed(8 * LEAF);
    program.launch(0, (0..8).map(|leaf| vec![Touch::load(BASE + leaf * LEAF, 4)]).collect());
    let stats = timed("laegis", "none", &format!("{SIMPLE} uvm.entry_time=3us"), &program);
    assert_eq!(stats.count("uvm.preparation_cycles"), 8 * 3000 + 8 * 16 * 1000);
}

#[test]
fn a_rewritten_page_is_encrypted_again_and_an_overflow_rotates_the_keys() {
    let mut program = managed(2 * LEAF);
    for _ in 0..5 {
        read(&mut program, [0]).host_write(BASE, 2 * LEAF);
    }
    read(&mut program, [LEAF]);
    let run = replay(
        &plan("laegis", "laegis", "laegis.version_bits=1 uvm.batch_delay=200us"),
        &program,
        true,
    );
    assert_eq!(run.findings, Some(vec![]));
    assert!(run.stats.count("laegis.pre_encrypted_discarded") >= 5 * 16);
    assert_eq!(run.stats.count("laegis.rv_advances"), 5);
    assert!(run.stats.count("laegis.key_rotations") >= 2);
}
