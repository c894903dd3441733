//! The statistics of a run: its regions of interest, and the power failure that ends it.

use crate::MachineParams;
use crate::memory::report_security_bytes;
use crate::system::System;
use engine::Stats;
use secure::Suite;
use units::Cycles;

#[derive(Clone, Default)]
pub struct Ledger {
    measured: Stats,
    /// The running totals at the start of the region in progress.
    start: Stats,
    /// The time of the regions, each until the controller has finished its writes.
    window: Cycles,
    /// The work of the drain that ends the run.
    pub drain: Stats,
}

const JOULES_PER_WATT_HOUR: f64 = 3600.0;
/// Watt-hours in a cubic centimetre (Horus, section 4.3.7).
const BATTERIES: [(&str, f64); 2] = [("supercap", 1e-4), ("lithium", 1e-2)];

impl Ledger {
    pub fn begin(&mut self, totals: Stats) {
        self.start = totals;
    }

    pub fn end(&mut self, totals: &Stats, quiet_at: Cycles) {
        self.measured.add_growth(&self.start, totals);
        self.window += quiet_at - Cycles(self.start.count("cycles"));
    }

    /// With `drain_is_measured`, there was no program, and the drain stands in for it.
    pub fn conclude<S: Suite>(
        &mut self,
        system: &System<S>,
        recovery: &Stats,
        drain_is_measured: bool,
    ) {
        let (stats, params) = (&mut self.measured, &system.params);
        let drain = &self.drain;
        if drain_is_measured {
            let counts = drain.counts().filter(|&(name, _)| name != "blocks");
            counts.for_each(|(name, count)| stats.add(name, count));
            ["instructions", "flushes", "fences"].into_iter().for_each(|name| stats.add(name, 0));
            self.window += Cycles(drain.count("cycles"));
        }
        let [cycles, writes] = ["cycles", "write_requests"].map(|name| stats.count(name));
        stats.set("seconds", params.clock.seconds(Cycles(cycles)));
        stats.set("ipc", stats.count("instructions") as f64 / cycles.max(1) as f64);
        stats.set_ratio("wpq.retries_per_1000", 1000 * stats.count("wpq.retries"), writes);
        report_security_bytes(params.block.0, stats);
        share_busy_cycles(params, self.window, stats);
        let ciphertext = stats.count("nvm.data_writes") + stats.count("nvm.reencryption_writes");
        stats.add("nvm.ciphertext_writes", ciphertext);
        stats.add("security.on_chip_bytes", 0);
        stats.add("security.off_chip_bytes", 0);
        stats.add_hit_rates();

        for (phase, work) in [("drain", drain), ("recovery", recovery)] {
            let shown = |name: &str| name.starts_with("nvm.") || name.starts_with("macs.");
            let counts = work.counts().filter(|&(name, _)| shown(name) || name == "blocks");
            counts.for_each(|(name, count)| stats.add(format!("{phase}.{name}"), count));
        }
        report_drain(system, drain, stats);
        let costs = system.controller.scheme.costs().with_memory(params);
        let counts = ["nvm.reads", "nvm.writes", "pads", "macs.total"];
        let [reads, writes, pads, macs] = counts.map(|name| recovery.count(name));
        stats
            .set("recovery.seconds", params.clock.seconds(costs.serial(reads, writes, pads, macs)));
        system.controller.scheme.conclude(params, stats);
    }

    pub fn stats(&self) -> Stats {
        self.measured.clone()
    }
}

/// Turns the cycles of each resource, summed over its like units, into their mean share of `window`.
fn share_busy_cycles(params: &MachineParams, window: Cycles, stats: &mut Stats) {
    for (name, cycles) in stats.clone().counts().filter(|(name, _)| name.starts_with("busy.")) {
        let units = match name {
            "busy.cores" => params.cores,
            "busy.nvm_banks" => params.banks,
            _ => 1,
        };
        stats.set(name, cycles as f64 / f64::from(units) / window.0.max(1) as f64);
    }
}

fn report_drain<S: Suite>(system: &System<S>, drain: &Stats, stats: &mut Stats) {
    let seconds = system.params.clock.seconds(Cycles(drain.count("cycles")));
    let energy = &system.energy;
    let parts = [
        ("processor", seconds * energy.processor as f64 * 1e-3),
        ("write", drain.count("nvm.writes") as f64 * energy.write as f64 * 1e-12),
        ("read", drain.count("nvm.reads") as f64 * energy.read as f64 * 1e-12),
    ];
    let joules: f64 = parts.iter().map(|(_, joules)| joules).sum();
    stats.set("drain.seconds", seconds);
    stats.set("drain.joules", joules);
    parts.into_iter().for_each(|(part, joules)| stats.set(format!("drain.{part}_joules"), joules));
    for (battery, density) in BATTERIES {
        stats.set(format!("drain.{battery}_cm3"), joules / JOULES_PER_WATT_HOUR / density);
    }
}
