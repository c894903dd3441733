//! A warp's asynchronous copies in flight. Each fills a register of its own, which a wait reads.

use super::instruction::REGISTERS;
use crate::LOAD_SLOTS;

#[derive(Default)]
pub struct Copies {
    /// Oldest first.
    in_flight: Vec<InFlight>,
    groups: u64,
}

struct InFlight {
    register: u32,
    /// A bulk copy is in none.
    group: Option<u64>,
    mbarrier: Option<u64>,
    /// Whether the warp has waited at any mbarrier since.
    precedes_wait: bool,
}

impl Copies {
    /// Gives the register of a copy that joins the open group.
    pub fn start(&mut self) -> u32 {
        self.add(Some(self.groups), None)
    }

    /// Gives the register of a copy that reports to an mbarrier.
    pub fn start_bulk(&mut self, mbarrier: u64) -> u32 {
        self.add(None, Some(mbarrier))
    }

    pub fn commit(&mut self) {
        self.groups += 1;
    }

    /// The copies so far will report to this mbarrier.
    pub fn report_to(&mut self, mbarrier: u64) {
        self.in_flight.iter_mut().for_each(|copy| copy.mbarrier = copy.mbarrier.or(Some(mbarrier)));
    }

    /// Ends all but the newest `spared` groups, and gives their registers.
    pub fn await_groups(&mut self, spared: u64) -> Vec<u32> {
        let open = self.groups;
        self.end(|copy| copy.group.is_some_and(|group| group.saturating_add(spared) < open))
    }

    pub fn await_mbarrier(&mut self, mbarrier: u64) -> Vec<u32> {
        self.in_flight.iter_mut().for_each(|copy| copy.precedes_wait = true);
        self.end(|copy| copy.mbarrier == Some(mbarrier))
    }

    /// A producer waits until a buffer is free before it fills it again. So the copies that it made
    /// before that wait have arrived, and it is never further ahead than it has buffers.
    pub fn await_earlier_phase(&mut self, mbarrier: u64) -> Vec<u32> {
        self.end(|copy| copy.mbarrier == Some(mbarrier) && copy.precedes_wait)
    }

    fn add(&mut self, group: Option<u64>, mbarrier: Option<u64>) -> u32 {
        let used = self.in_flight.iter().map(|copy| 1 << (copy.register - REGISTERS)).sum::<u64>();
        let register = match self.in_flight.len() {
            LOAD_SLOTS => self.in_flight.remove(0).register,
            _ => REGISTERS + used.trailing_ones(),
        };
        self.in_flight.push(InFlight { register, group, mbarrier, precedes_wait: false });
        register
    }

    fn end(&mut self, is_due: impl FnMut(&mut InFlight) -> bool) -> Vec<u32> {
        self.in_flight.extract_if(.., is_due).map(|copy| copy.register).collect()
    }
}
