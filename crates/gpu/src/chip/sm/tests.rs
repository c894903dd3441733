use super::*;
use crate::chip::parts;
use trace::{BlockReader, Sketch, Touch};

/// From when a request may leave L1 until its reply is back.
const MEMORY: u64 = 100;

/// Runs blocks of one warp on an SM alone. Gives the cycle in which each ends.
fn ends(l1: &L1Params, blocks: Vec<Vec<Touch>>) -> Vec<u64> {
    let count = blocks.len() as u64;
    let trace = Sketch::default().launch(0, blocks).trace().unwrap();
    let launch = trace.launches().next().unwrap();
    let mut reader = BlockReader::new(&trace, 0, launch, &trace.header.device);
    let mut sm = Sm::new(&parts::sm(), l1, 0, Cycles(MEMORY));
    for block in 0..count {
        let cursors = reader.block(&trace, block).unwrap();
        sm.start_block(Cycles(0), 0, cursors, |_| VirtAddr(0)).unwrap();
    }
    let mut ends = Vec::new();
    let mut misses = Vec::new();
    while sm.due() != NEVER {
        ends.extend(sm.run(sm.due(), &mut misses).unwrap().map(|(time, _)| time.0));
        for Miss { ticket, ready, .. } in misses.drain(..) {
            sm.deliver(Queue::Ahead, ready + Cycles(MEMORY), ticket);
        }
    }
    ends
}

fn load(addr: u64) -> Touch {
    Touch::load(VirtAddr(addr), 4)
}

#[test]
fn a_hit_takes_l1s_latency_and_a_miss_adds_memorys() {
    assert_eq!(ends(&parts::l1(), vec![vec![load(0)]]), [20 + MEMORY]);
    assert_eq!(ends(&parts::l1(), vec![vec![load(0), load(4)]]), [2 * 20 + MEMORY]);
    assert_eq!(ends(&parts::l1(), vec![vec![load(0), load(32)]]), [2 * (20 + MEMORY)]);
}

#[test]
fn warps_share_a_fetch_and_take_turns_at_the_cache() {
    assert_eq!(ends(&parts::l1(), vec![vec![load(0)]; 2]), [120, 120]);
    assert_eq!(ends(&parts::l1(), vec![vec![load(0)], vec![load(128)]]), [120, 121]);
}

#[test]
fn a_load_waits_for_an_mshr() {
    let one = L1Params { mshrs: 1, ..parts::l1() };
    // The second starts as the first one's reply arrives, having issued long before.
    assert_eq!(ends(&one, vec![vec![load(0)], vec![load(128)]]), [120, 120 + 19 + MEMORY]);
}

#[test]
fn stores_overlap_and_the_warp_ends_with_the_last() {
    let stores = (0..3).map(|line| Touch::store(VirtAddr(line * 128), 4)).collect();
    assert_eq!(ends(&parts::l1(), vec![stores]), [2 + 20 + MEMORY]);
}

#[test]
fn a_line_is_one_request_and_its_reply_takes_a_cycle_for_each_sector() {
    assert_eq!(ends(&parts::l1(), vec![vec![Touch::load(VirtAddr(0), 128)]]), [20 + MEMORY + 3]);
}
