//! A unit or a link that serves in order at a fixed rate, so a task's end is known as it starts.

use crate::{TICKS_PER_CYCLE, Ticks};
use units::Cycles;

/// A pipelined unit or a link: it serves its tasks in order, at a fixed rate and latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource(pub(crate) u32);

#[derive(Clone, Debug)]
pub(crate) struct Server {
    pub name: &'static str,
    pub bytes: u64,
    ticks_per_byte: Ticks,
    latency: Cycles,
    free: Ticks,
    busy: Ticks,
}

impl Server {
    pub fn new(name: &'static str, bytes_per_cycle: f64, latency: Cycles) -> Self {
        let ticks_per_byte = (TICKS_PER_CYCLE as f64 / bytes_per_cycle).round() as Ticks;
        Self { name, bytes: 0, ticks_per_byte, latency, free: 0, busy: 0 }
    }

    /// Gives when the bytes have come out.
    #[inline]
    pub fn book(&mut self, now: Cycles, bytes: u32) -> Cycles {
        let ticks = u64::from(bytes) * self.ticks_per_byte;
        self.free = self.free.max(now.0 * TICKS_PER_CYCLE) + ticks;
        self.busy += ticks;
        self.bytes += u64::from(bytes);
        Cycles(self.free.div_ceil(TICKS_PER_CYCLE)) + self.latency
    }

    /// How long it has been in use, or is already booked for.
    pub fn booked(&self) -> Cycles {
        Cycles(self.busy / TICKS_PER_CYCLE)
    }

    pub fn used(&self, now: Cycles) -> Cycles {
        let ahead = self.free.saturating_sub(now.0 * TICKS_PER_CYCLE);
        Cycles((self.busy - ahead) / TICKS_PER_CYCLE)
    }
}
