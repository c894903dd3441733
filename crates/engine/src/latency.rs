//! How long reads from memory take.

use crate::{Stats, statistics};
use units::Cycles;

statistics! {
    pub struct LatencyStatistics {
        /// The last-level cache's reads from memory, on its misses
        READS: Count = "memory.reads",
        /// The time of `memory.reads`, summed
        READ_CYCLES: Cycles = "memory.read_cycles",
        /// The part of `memory.read_cycles` in which the data itself is queued or on its way
        DATA_READ_CYCLES: Cycles = "memory.data_read_cycles",
        /// The mean time from a miss in the last-level cache until it may use the data. With CXL,
        /// the wait for a page's fill comes before that.
        READ_LATENCY: Cycles = "memory.read_latency",
        /// The part of `memory.read_latency` that waits only for metadata, ciphers and checks. A
        /// scheme's traffic also lengthens the queues: compare with `none` to see that too.
        SECURITY_READ_LATENCY: Cycles = "security.read_latency",
    }
}

/// Sums the lengths of intervals that may overlap, without remembering when each began.
#[derive(Clone, Copy, Debug, Default)]
pub struct Intervals {
    pub begun: u64,
    open: u64,
    ends_less_starts: u64,
}

impl LatencyStatistics {
    /// Derives the means from the three counts.
    pub fn conclude(stats: &mut Stats) {
        let reads = stats.count(Self::READS);
        let cycles = stats.count(Self::READ_CYCLES);
        let added = cycles.saturating_sub(stats.count(Self::DATA_READ_CYCLES));
        stats.set_ratio(Self::READ_LATENCY, cycles, reads);
        stats.set_ratio(Self::SECURITY_READ_LATENCY, added, reads);
    }
}

impl Intervals {
    #[inline]
    pub fn begin(&mut self, time: Cycles) {
        self.begun += 1;
        self.open += 1;
        self.ends_less_starts = self.ends_less_starts.wrapping_sub(time.0);
    }

    #[inline]
    pub fn end(&mut self, time: Cycles) {
        self.open -= 1;
        self.ends_less_starts = self.ends_less_starts.wrapping_add(time.0);
    }

    /// While none is open, adding to these, with wrapping, adds whole intervals.
    pub fn raw_counts(&mut self) -> [&mut u64; 2] {
        [&mut self.begun, &mut self.ends_less_starts]
    }

    /// Those that are open count until `now`.
    pub fn total(&self, now: Cycles) -> Cycles {
        Cycles(self.ends_less_starts.wrapping_add(self.open.wrapping_mul(now.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_intervals_add_up() {
        let mut intervals = Intervals::default();
        intervals.begin(Cycles(100));
        intervals.begin(Cycles(110));
        intervals.end(Cycles(130));
        assert_eq!(intervals.total(Cycles(135)), Cycles(30 + 25));
    }
}
