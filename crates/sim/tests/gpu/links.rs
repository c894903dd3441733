use crate::common::{BASE, timed, try_plan};
use engine::Stats;
use trace::{AllocKind, HostEvent, Sketch, Touch};
use units::PAGE;

/// GPU 1 reads `blocks` blocks of 64 B from a page of GPU 0, each with a warp of its own.
fn remote_reads(blocks: u64) -> Sketch {
    let mut program = Sketch::default();
    program.allocate(BASE, PAGE, AllocKind::Device).event(HostEvent::SetDevice { device: 1 });
    program.launch(0, (0..blocks).map(|block| vec![Touch::load(BASE + 64 * block, 4)]).collect());
    program
}

fn run(scheme: &str, settings: &str, program: &Sketch) -> Stats {
    timed("multi-gpu", scheme, settings, program)
}

#[test]
fn each_message_or_batch_pays_for_its_metadata() {
    let program = remote_reads(32);
    let bytes = |scheme, settings| {
        let stats = run(scheme, settings, &program);
        (
            stats.count("peer.bytes") - stats.count("peer.security_bytes"),
            stats.count("peer.security_bytes"),
        )
    };
    let plain = 32 * (12 + 4 + 64);
    assert_eq!(bytes("none", ""), (plain, 0));
    // A counter, a sender, a MAC and an acknowledgement.
    assert_eq!(bytes("otp-private", ""), (plain, 32 * (8 + 1 + 8 + 8)));
    assert_eq!(bytes("otp-private", "otp.metadata_traffic=false"), (plain, 0));
    let batches = |count: u64| (plain, 32 * (8 + 1) + count * (8 + 1 + 8));
    assert_eq!(bytes("otp-batched", "peer.burst_window=10000"), batches(2));
    assert_eq!(
        bytes("otp-shared", "otp.batching=true otp.batch_size=5 peer.burst_window=10000"),
        batches(7)
    );
}

#[test]
fn a_page_is_one_batch() {
    let mut program = Sketch::default();
    program.allocate(BASE, PAGE, AllocKind::Managed).host_write(BASE, PAGE);
    program.launch(0, vec![vec![Touch::load(BASE, 4)]]);
    assert_eq!(run("otp-private", "", &program).count("pcie.security_bytes"), 64 * 25);
    assert_eq!(run("otp-batched", "", &program).count("pcie.security_bytes"), 64 * 9 + 17);
}

#[test]
fn a_burst_waits_for_its_pads() {
    let program = remote_reads(64);
    let cycles = |scheme, settings: &str| {
        run(scheme, &format!("otp.aes_latency=1000 {settings}"), &program).count("kernel_cycles")
    };
    // The first pads are ready, and each further round of them takes one pass through the engine.
    let added = |scheme, settings| (cycles(scheme, settings) - cycles("none", "") + 500) / 1000;
    assert_eq!(added("otp-private", "otp.pads=64"), 0);
    assert_eq!(added("otp-private", ""), 15);
    assert_eq!(added("otp-private", "otp.pads=1"), 63);
    assert_eq!(added("otp-shared", ""), 63);
    assert!(added("otp-cached", "") < 8 && added("otp-dynamic", "") < 8);
    assert!(added("otp-private", "otp.miss=bypass") <= 2);
}

#[test]
fn a_message_with_ready_pads_still_waits_for_its_xor_and_its_hash() {
    let program = remote_reads(1);
    let added = |scheme, settings| {
        let cycles = |settings| run(scheme, settings, &program).count("kernel_cycles");
        cycles(settings) - cycles("")
    };
    // The sender encrypts and then hashes, and the receiver does both at once.
    assert_eq!(added("otp-private", "otp.ghash_latency=105"), 2 * 100);
    assert_eq!(added("otp-private", "otp.xor_latency=3"), 2);
    assert_eq!(added("otp-batched", "otp.xor_latency=101"), 2 * 100);
}

/// Each of so many blocks reads a word from a managed page of its own.
fn first_touches(pages: u64) -> Sketch {
    let mut program = Sketch::default();
    program.allocate(BASE, pages * PAGE, AllocKind::Managed).host_write(BASE, pages * PAGE);
    program.launch(0, (0..pages).map(|page| vec![Touch::load(BASE + page * PAGE, 4)]).collect());
    program
}

#[test]
fn serial_migration_moves_one_page_at_a_time() {
    let each_further_page = |order| {
        let settings = format!("peer.migration={order} pcie.latency=10us");
        let cycles = |pages| run("none", &settings, &first_touches(pages)).count("kernel_cycles");
        (cycles(9) - cycles(1)) / 8
    };
    // Eleven messages of the protocol, and the page itself.
    assert_eq!(each_further_page("serial") / 10_000, 12);
    assert!(each_further_page("parallel") < 1000);
}

#[test]
fn serial_migration_stops_remote_accesses() {
    let cycles = |order| {
        let (far, mut program) = (BASE + 64 * PAGE, Sketch::default());
        program.allocate(far, PAGE, AllocKind::Device).event(HostEvent::SetDevice { device: 1 });
        program.allocate(BASE, PAGE, AllocKind::Managed).host_write(BASE, PAGE);
        let reads = (0..60).map(|block| Touch { delay: 5000, ..Touch::load(far + 64 * block, 4) });
        let fault = Touch { delay: 50_000, ..Touch::load(BASE, 4) };
        program.launch(0, vec![reads.collect(), vec![fault]]);
        let settings = format!("peer.migration={order} pcie.latency=10us");
        run("none", &settings, &program).count("kernel_cycles")
    };
    // From the drain to the restart, less what was left of the reader's own delay.
    let stopped = cycles("serial") - cycles("parallel");
    assert!((90_000..=101_000).contains(&stopped), "{stopped}");
}

#[test]
fn an_access_counter_moves_the_page_unless_advice_holds_it() {
    let migrations = |settings, advice: Option<u32>| {
        let mut program = Sketch::default();
        program.allocate(BASE, PAGE, AllocKind::Managed).host_write(BASE, PAGE);
        if let Some(advice) = advice {
            program.event(HostEvent::Advise { addr: BASE, bytes: PAGE, advice, device: Some(0) });
        }
        program
            .launch(0, vec![vec![Touch::load(BASE, 4)]])
            .event(HostEvent::SetDevice { device: 1 });
        program.launch(
            0,
            vec![
                (0..20)
                    .map(|block| Touch { delay: 20_000, ..Touch::load(BASE + 64 * block, 4) })
                    .collect(),
            ],
        );
        let stats = run("none", settings, &program);
        (stats.count("peer.remote_accesses"), stats.count("peer.migrations"))
    };
    assert_eq!(migrations("", None), (20, 0));
    assert_eq!(migrations("peer.migration_threshold=8", None), (8, 1));
    assert_eq!(migrations("peer.migration_threshold=8", Some(3)), (20, 0));
}

#[test]
fn placement_decides_what_is_remote() {
    let mut program = Sketch::default();
    program.allocate(BASE, 16 * PAGE, AllocKind::Device);
    program.launch(0, (0..16).map(|page| vec![Touch::load(BASE + page * PAGE, 4)]).collect());
    let remote = |blocks, pages| {
        let settings = format!("uvm.manage_all=false peer.blocks={blocks} peer.pages={pages}");
        run("none", &settings, &program).count("peer.remote_accesses")
    };
    assert_eq!(remote("contiguous", "contiguous"), 0);
    assert_eq!(remote("interleaved", "interleaved"), 0);
    assert_eq!(remote("contiguous", "interleaved"), 12);
}

#[test]
fn a_transfer_is_charged_to_one_scheme() {
    let mut program = Sketch::default();
    program.allocate(BASE, PAGE, AllocKind::Managed).host_write(BASE, PAGE);
    program.launch(0, vec![vec![Touch::load(BASE, 4)]]);
    let stats = timed("full-stack", "cc+otp-private", "", &program);
    assert_eq!((stats.count("pcie.security_bytes"), stats.count("otp.messages_sent")), (2 * 16, 0));
}

#[test]
fn combinations_that_make_no_sense_say_why() {
    let refusal = |machine, scheme| try_plan(machine, scheme, "").err().unwrap().to_string();
    assert!(refusal("full-stack", "cc+laegis").contains("both protect the host boundary"));
    assert!(refusal("full-stack", "none+salus").contains("cannot be joined"));
    assert!(refusal("laegis", "cc+otp-private").contains("has no second GPU"));
    assert!(refusal("multi-gpu", "laegis").contains("needs a UVM driver thread"));
    assert!(refusal("v100", "cc").contains("needs unified memory"));
}
