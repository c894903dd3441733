use units::Cycles;

/// Something that serves one request at a time, in order: a bank, or a pipeline's first stage.
#[derive(Clone, Copy, Debug, Default)]
pub struct Server {
    free: Cycles,
    booked: Cycles,
}

impl Server {
    #[inline]
    pub fn free_at(&self) -> Cycles {
        self.free
    }

    /// Holds it for `length`, as soon as it is free from `now` on. Gives the start of that.
    #[inline]
    pub fn hold(&mut self, now: Cycles, length: Cycles) -> Cycles {
        let start = self.free.max(now);
        self.free = start + length;
        self.booked += length;
        start
    }

    /// The cycles for which it has been held up to `now`, which no request may have come after.
    pub fn busy_until(&self, now: Cycles) -> u64 {
        self.booked.0 - self.free.0.saturating_sub(now.0)
    }
}
