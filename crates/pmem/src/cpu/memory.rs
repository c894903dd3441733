//! What the cores need of whatever lies behind their caches.

use crate::crypto::Line;
use crate::memory::Powered;
use audit::Auditor;
use engine::{Readings, Stats};
use secure::Suite;
use units::{Cycles, NvmAddr};

/// Writes are numbered from 1, and become persistent in that order.
pub type Ticket = u64;

/// A read whose end is not known yet ends at this time or a later one, which is its own. It is
/// later than every real time, so it holds up all that it should until a [`Fill`] replaces it.
pub const UNKNOWN: Cycles = Cycles(1 << 60);

/// The end of a read has become known.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    pub addr: NvmAddr,
    /// What [`Memory::read`] gave.
    pub unknown: Cycles,
    pub ends: Cycles,
}

pub enum Progress {
    /// There was no event to carry out.
    Idle,
    Ticked,
    Filled(Fill),
}

pub trait Memory<S: Suite> {
    /// A block, and when it leaves the controller.
    fn read(&mut self, addr: NvmAddr, now: Cycles) -> Powered<(Line<S>, Cycles)>;

    fn write(&mut self, addr: NvmAddr, line: Line<S>, arrival: Cycles) -> Ticket;

    /// What a flush of a block that no cache holds dirty must wait for.
    fn ticket_of(&self, addr: NvmAddr) -> Option<Ticket>;

    fn issued(&self) -> Ticket;

    fn persistent(&self) -> Ticket;

    /// Comes before each store to a persistent cache.
    fn persist_in_cache(&mut self) -> Powered<()> {
        Ok(())
    }

    /// Carries out the next event, if it must come before what a core does at `time`.
    fn tick_before(&mut self, time: Cycles) -> Powered<Progress>;

    fn now(&self) -> Cycles;

    /// It has no events, and the cores meet at `time`.
    fn idle_until(&mut self, _time: Cycles) {}

    fn auditor(&mut self) -> &mut Auditor;

    /// Adds its running counts.
    fn report(&self, stats: &mut Stats);

    /// The mean time for which the units of each kind have been in use.
    fn readings(&self) -> Readings;
}

impl Fill {
    #[inline]
    pub fn apply(&self, time: &mut Cycles) {
        if *time == self.unknown {
            *time = self.ends;
        }
    }
}

/// Some cycles after a time, which stays as it is if it is not known.
#[inline]
pub fn after(time: Cycles, cycles: Cycles) -> Cycles {
    if time >= UNKNOWN { time } else { time + cycles }
}
