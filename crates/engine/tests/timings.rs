//! The task engine and DRAM, against hand-computed timings.

use sealsim_engine::Direction::{self, Read, Write};
use sealsim_engine::{DramParams, Engine, Planner, RefreshParams, Task};
use units::{Bytes, ChannelId, Cycles, Frequency, LocalAddr, Location};

const CLOCK: Frequency = Frequency(1_000_000_000);
/// With four banks and rows of 1 KiB, these are the same bank's next row, and another bank.
const NEXT_ROW: u64 = 4096;
const NEXT_BANK: u64 = 256;

fn ends<const N: usize>(mut engine: Engine<usize>, tasks: [Task; N]) -> [u64; N] {
    tasks.iter().enumerate().for_each(|(index, &task)| engine.signal(task, index));
    let mut ends = [u64::MAX; N];
    while let Some(index) = engine.next_event() {
        ends[index] = engine.now().0;
    }
    ends
}

fn engine_with_channel() -> (Engine<usize>, ChannelId) {
    let params = DramParams {
        clock: CLOCK,
        banks: 4,
        bank_groups: 2,
        row: Bytes(1024),
        queue: 64,
        latency: Cycles(100),
        ccdl: 2,
        rrd: 3,
        rcd: 10,
        ras: 30,
        rp: 12,
        cl: 14,
        wl: 2,
        wr: 9,
        rtp: 4,
        rtw: 13,
        wtr: 6,
    };
    let mut engine = Engine::default();
    let channel = engine.add_channel(&params, CLOCK, 1.0, Cycles(0));
    (engine, channel)
}

/// Each access has its address and sectors, and all arrive at once.
fn dram<const N: usize>(accesses: [(Direction, u64, u8); N]) -> [u64; N] {
    let (mut engine, channel) = engine_with_channel();
    let tasks = accesses.map(|(direction, addr, sectors)| {
        engine.access(Location { channel, addr: LocalAddr(addr) }, sectors, direction, Task::DONE)
    });
    ends(engine, tasks).map(|end| end - 100)
}

#[test]
fn a_resource_serves_in_order_at_its_rate_and_its_latency_overlaps() {
    let mut engine = Engine::default();
    let link = engine.add_resource("link", 4.0, Cycles(50));
    let first = engine.occupy(link, 40, Task::DONE);
    let second = engine.occupy(link, 80, Task::DONE);
    let dependent = engine.occupy(link, 4, first);
    assert_eq!(ends(engine, [first, second, dependent]), [10 + 50, 30 + 50, 60 + 1 + 50]);
}

#[test]
fn a_join_ends_with_the_later_task() {
    let mut engine = Engine::default();
    let short = engine.wait(Cycles(5), Task::DONE);
    let long = engine.wait(Cycles(70_000), short);
    let both = engine.both(short, long);
    let after = engine.wait(Cycles(1), both);
    assert_eq!(ends(engine, [short, long, both, after]), [5, 70_005, 70_005, 70_006]);
}

#[test]
fn a_read_opens_its_row_and_a_hit_follows_by_the_column_delay() {
    assert_eq!(dram([(Read, 0, 4)]), [10 + 14 + 4]);
    assert_eq!(dram([(Read, 0, 1), (Read, 32, 1)]), [25, 25 + 2]);
}

#[test]
fn another_row_waits_for_the_precharge_and_a_hit_goes_before_it() {
    let conflict = 30 + 12 + 10 + 14 + 1;
    assert_eq!(dram([(Read, 0, 1), (Read, NEXT_ROW, 1), (Read, 32, 1)]), [25, conflict, 27]);
}

#[test]
fn banks_open_their_rows_side_by_side() {
    assert_eq!(dram([(Read, 0, 1), (Read, NEXT_BANK, 1)]), [25, 25 + 3]);
}

#[test]
fn a_refresh_closes_the_rows_and_holds_up_what_comes_during_it() {
    let reads_at = |rfc, times: [u64; 2]| {
        let (mut engine, channel) = engine_with_channel();
        engine.set_refresh(channel, &RefreshParams { refi: 1000, rfc });
        let tasks = times.map(|time| {
            let arrival = engine.wait(Cycles(time), Task::DONE);
            engine.access(Location { channel, addr: LocalAddr(0) }, 1, Read, arrival)
        });
        ends(engine, tasks)[1] - 100
    };
    let (hit, miss) = (14 + 1, 10 + 14 + 1);
    assert_eq!(reads_at(200, [1, 999]), 999 + hit);
    assert_eq!(reads_at(200, [1, 1050]), 1000 + 12 + 200 + miss);
    assert_eq!(reads_at(200, [990, 1050]), 990 + 30 + 12 + 200 + miss);
    assert_eq!(reads_at(200, [1, 1500]), 1500 + miss);
    assert_eq!(reads_at(200, [1, 7050]), 7000 + 200 + miss);
    assert_eq!(reads_at(0, [1, 1050]), 1050 + hit);
}

#[test]
fn the_bus_turns_around_between_reads_and_writes() {
    assert_eq!(dram([(Read, 0, 1), (Write, 32, 1)]), [25, 10 + 13 + 2 + 1]);
    assert_eq!(dram([(Write, 0, 1), (Read, 32, 1)]), [10 + 2 + 1, 10 + 6 + 14 + 1]);
}
