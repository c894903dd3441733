//! What a run's regions of interest add up to.

use super::{CpuParams, CpuStatistics};
use engine::{LatencyStatistics, Stats};
use secure::StorageStatistics;
use units::Cycles;

#[derive(Clone, Default)]
pub struct Regions {
    pub measured: Stats,
    /// The time of the regions, each until the controller has finished its writes.
    pub window: Cycles,
    /// The running totals at the start of the region in progress.
    start: Stats,
}

impl Regions {
    pub fn begin(&mut self, totals: Stats) {
        self.start = totals;
    }

    pub fn end(&mut self, totals: &Stats, quiet_at: Cycles) {
        self.measured.add_growth(&self.start, totals);
        self.window += quiet_at - self.began();
    }

    pub fn began(&self) -> Cycles {
        Cycles(self.start.count(CpuStatistics::CYCLES))
    }

    /// Adds what follows from the counts. `units` says how many a `busy.` count is summed over.
    pub fn conclude(self, cpu: &CpuParams, units: impl Fn(&str) -> u32) -> Stats {
        let mut stats = self.measured.clone();
        let cycles = stats.count(CpuStatistics::CYCLES);
        let instructions = stats.count(CpuStatistics::INSTRUCTIONS);
        stats.set(CpuStatistics::SECONDS, cpu.clock.seconds(Cycles(cycles)));
        stats.set(CpuStatistics::IPC, instructions as f64 / cycles.max(1) as f64);
        for (name, busy) in self.measured.counts().filter(|(name, _)| name.starts_with("busy.")) {
            let units = if **name == *CpuStatistics::BUSY.name { cpu.cores } else { units(name) };
            stats.set(name, busy as f64 / f64::from(units) / self.window.0.max(1) as f64);
        }
        stats.add(StorageStatistics::ON_CHIP_BYTES, 0);
        stats.add(StorageStatistics::OFF_CHIP_BYTES, 0);
        stats.add_hit_rates();
        LatencyStatistics::conclude(&mut stats);
        stats
    }
}
