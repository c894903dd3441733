//! The statistics of a run: its regions of interest, and the power failure that ends it.

use crate::cpu::{CpuStatistics, Regions};
use crate::memory::{TrafficStatistics, report_security_bytes};
use crate::statistics::{BusyStatistics, NvmEnergyStatistics, OutageStatistics, RunStatistics};
use crate::system::System;
use crate::unit::UnitStatistics;
use engine::{EnergyStatistics, StatisticName, Stats};
use secure::Suite;
use units::Cycles;

const JOULES_PER_WATT_HOUR: f64 = 3600.0;
/// Watt-hours in a cubic centimetre (Horus, section 4.3.7).
const BATTERIES: [(&str, f64); 2] = [("supercap", 1e-4), ("lithium", 1e-2)];

/// For a run with no program, in which the drain stands in for one.
pub fn drain_as_region(drain: &Stats) -> Regions {
    let mut regions = Regions::default();
    for (name, count) in drain.counts() {
        if **name != *OutageStatistics::DRAIN_BLOCKS.name {
            regions.measured.add(name, count);
        }
    }
    for name in [CpuStatistics::INSTRUCTIONS, CpuStatistics::FLUSHES, CpuStatistics::FENCES] {
        regions.measured.add(name, 0);
    }
    regions.window = Cycles(drain.count(CpuStatistics::CYCLES));
    regions
}

pub fn conclude<S: Suite>(
    system: &System<S>,
    regions: Regions,
    drain: &Stats,
    recovery: &Stats,
) -> Stats {
    let params = &system.params;
    let units = |name: &str| if name == BusyStatistics::NVM_BANKS.name { params.banks } else { 1 };
    let mut concluded = regions.conclude(&params.cpu, units);
    let stats = &mut concluded;
    let writes = stats.count(CpuStatistics::WRITE_REQUESTS);
    stats.set_ratio(
        RunStatistics::WPQ_RETRIES_PER_1000,
        1000 * stats.count(RunStatistics::WPQ_RETRIES),
        writes,
    );
    report_security_bytes(params.block.0, stats);
    let ciphertext = ["data", "reencryption"]
        .map(|kind| stats.count(TrafficStatistics::BLOCKS_OF_KIND.of([kind, "writes"])))
        .iter()
        .sum();
    stats.add(TrafficStatistics::CIPHERTEXT_WRITES, ciphertext);
    report_energy(system, stats);

    for (phase, work) in [("drain", drain), ("recovery", recovery)] {
        let shown = |name: &str| name.starts_with("nvm.") || name.starts_with("macs.");
        for (name, count) in work.counts().filter(|&(name, _)| shown(name)) {
            stats
                .add(StatisticName::among(OutageStatistics::ALL, format!("{phase}.{name}")), count);
        }
    }
    stats.add(OutageStatistics::DRAIN_BLOCKS, drain.count(OutageStatistics::DRAIN_BLOCKS));
    report_drain(system, drain, stats);
    let costs = system.controller.scheme.costs().with_memory(params);
    let [reads, writes] =
        ["reads", "writes"].map(|to| recovery.count(TrafficStatistics::BLOCKS.of([to])));
    let pads = recovery.count(TrafficStatistics::PADS);
    let macs = recovery.count(TrafficStatistics::MACS);
    stats.set(
        OutageStatistics::RECOVERY_SECONDS,
        params.cpu.clock.seconds(costs.serial(reads, writes, pads, macs)),
    );
    system.controller.scheme.conclude(params, stats);
    concluded
}

/// A pad and a MAC each cover one block.
fn report_energy<S: Suite>(system: &System<S>, stats: &mut Stats) {
    let block = system.params.block.0;
    for (engine, uses) in [("aes", TrafficStatistics::PADS), ("mac", TrafficStatistics::MACS)] {
        stats.add(EnergyStatistics::ENGINE_BYTES.of([engine]), stats.count(uses) * block);
    }
    let memory = nvm_joules(system, stats)
        .map(|(part, joules)| (NvmEnergyStatistics::JOULES.of([part]), joules));
    system.protection_energy.conclude(stats.total(UnitStatistics::CACHE) * block, memory, stats);
}

fn nvm_joules<S: Suite>(system: &System<S>, work: &Stats) -> [(&'static str, f64); 2] {
    let joules = |direction, picojoules: u64| {
        work.count(TrafficStatistics::BLOCKS.of([direction])) as f64 * picojoules as f64 * 1e-12
    };
    [
        ("write", joules("writes", system.energy.write)),
        ("read", joules("reads", system.energy.read)),
    ]
}

fn report_drain<S: Suite>(system: &System<S>, drain: &Stats, stats: &mut Stats) {
    let seconds = system.params.cpu.clock.seconds(Cycles(drain.count(CpuStatistics::CYCLES)));
    let [writes, reads] = nvm_joules(system, drain);
    let parts = [("processor", seconds * system.energy.processor as f64 * 1e-3), writes, reads];
    let joules: f64 = parts.iter().map(|(_, joules)| joules).sum();
    stats.set(OutageStatistics::DRAIN_SECONDS, seconds);
    stats.set(OutageStatistics::DRAIN_JOULES, joules);
    for (part, joules) in parts {
        stats.set(OutageStatistics::DRAIN_PART_JOULES.of([part]), joules);
    }
    for (battery, density) in BATTERIES {
        stats.set(OutageStatistics::BATTERY.of([battery]), joules / JOULES_PER_WATT_HOUR / density);
    }
}
