use super::*;
use crate::chip::parts::l2;
use AccessKind::{Load, Store};
use units::VirtAddr;

struct Bench(Partition, Requests);

impl Bench {
    fn new(fetch_bytes: u64) -> Self {
        Self(Partition::new(&l2(), 2, fetch_bytes, 0), Requests::default())
    }

    fn look_up(&mut self, line: u64, ticket: Ticket) -> Option<(Lookup, Option<WriteBack>)> {
        let id = self.1.insert(Request::new(VirtAddr(line * LINE), ticket, 0));
        self.0.look_up(&mut self.1, id)
    }

    fn load(&mut self, line: u64, sectors: LineSectors) -> Option<Lookup> {
        self.look_up(line, load(sectors)).map(|(lookup, _)| lookup)
    }

    /// Requests are numbered as they are made.
    fn fill(&mut self, id: u32, way: Way, sectors: LineSectors) -> Vec<u32> {
        let mut answered = self.0.fill(&mut self.1, id, way, sectors);
        std::iter::from_fn(|| self.1.unstack(&mut answered)).collect()
    }
}

fn load(sectors: LineSectors) -> Ticket {
    Ticket::new(0, 0, Load, sectors)
}

fn store(whole: LineSectors, partial: LineSectors, bytes: u32) -> Ticket {
    Ticket::new(0, 0, Store, whole).with_partial(partial, bytes)
}

#[test]
fn a_sector_is_fetched_once_and_the_mshrs_limit_the_fetches() {
    let mut bench = Bench::new(SECTOR);
    let Some(Lookup::Fetch(way, 0b01)) = bench.load(0, 0b01) else { panic!("it is empty") };
    assert_eq!(
        [0b01, 0b11, 0b10, 0b100].map(|sectors| bench.load(0, sectors)),
        [Some(Lookup::Wait), Some(Lookup::Fetch(way, 0b10)), Some(Lookup::Wait), None]
    );
    assert_eq!(bench.fill(2, way, 0b10), [3], "the fetcher still lacks the first sector");
    assert_eq!(bench.fill(0, way, 0b01), [0, 1, 2]);
    assert_eq!(
        [0b11, 0b100].map(|sectors| bench.load(0, sectors)),
        [Some(Lookup::Reply), Some(Lookup::Fetch(way, 0b100))]
    );
    assert_eq!([bench.0.accesses, bench.0.misses], [8, 3]);
}

#[test]
fn a_wider_fetch_takes_one_mshr_and_is_one_miss() {
    let mut bench = Bench::new(LINE);
    let fetched = [0, 1].map(|line| bench.load(line, 0b0110));
    assert!(fetched.iter().all(|lookup| matches!(lookup, Some(Lookup::Fetch(_, 0b1111)))));
    assert_eq!((bench.0.misses, bench.0.has_free_mshr()), (2, false));
}

#[test]
fn stores_need_no_fetch_and_leave_with_the_oldest_line() {
    let mut bench = Bench::new(SECTOR);
    for (line, ticket) in [(0, store(1, 0b10, 15)), (1, store(0, 1, 15)), (1, store(0, 1, !15))] {
        assert_eq!(bench.look_up(line, ticket), Some((Lookup::Reply, None)));
    }
    assert_eq!(bench.load(1, 1), Some(Lookup::Reply));
    let oldest = WriteBack { device: DeviceAddr(0), dirty: 0b11, partial: 0b10 };
    assert_eq!(bench.look_up(2, store(0, 0b10, !15)), Some((Lookup::Reply, Some(oldest))));
    assert!(matches!(bench.load(2, 0b10), Some(Lookup::Fetch(..))), "the old bytes have gone");
    bench.0.write_backs = 1;
    assert_eq!(bench.look_up(3, store(1, 0, 0)), None, "the write queue is full");
}

#[test]
fn only_what_needs_nothing_of_memory_is_served_ahead() {
    let mut bench = Bench::new(SECTOR);
    let whole = store(1, 0, 0);
    let requests = [(0, load(1)), (0, whole), (0, load(1)), (0, load(3)), (1, whole), (2, whole)];
    let served = requests.map(|(line, ticket)| bench.0.serve(0, DeviceAddr(line * LINE), ticket));
    assert_eq!(served, [false, true, true, false, true, false]);
}
