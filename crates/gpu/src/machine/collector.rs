//! Keeps the statistics of a replay.

use super::{CallReport, Estimate, KernelStatistics, RunStatistics, energy};
use crate::estimate::Quantity;
use crate::system::System;
use engine::{Statistic, StatisticName, Stats};
use secure::{Class, StorageStatistics, Suite};
use serde::Serialize;
use std::collections::BTreeMap;
use trace::Launch;
use units::{ChannelId, Cycles};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub stats: Stats,
    /// One for each kernel, with its launches summed.
    pub kernels: Vec<KernelReport>,
    pub calls: Vec<CallReport>,
    pub estimate: Option<Estimate>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelReport {
    pub name: String,
    /// Whether its traffic comes from its operands, and not from its code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub modelled: bool,
    pub stats: Stats,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
}

/// Splits time and traffic among kernels, and leaves out what lies between the counted windows.
#[derive(Clone, Debug, Default)]
pub struct StatsCollector {
    kernels: Vec<KernelReport>,
    /// The launches in progress, oldest first.
    running: Vec<Running>,
    /// The running totals when that list last changed, and that time.
    totals: Stats,
    changed: Cycles,
    /// How long the list has not been empty.
    kernel_cycles: Cycles,
    /// The sizes that the machine starts with, and what it counted in the windows that have closed.
    counted: Stats,
    corrections: BTreeMap<StatisticName, f64>,
    cycles: Cycles,
    /// All the counts when the open window began, and that time.
    window: Option<(Stats, Cycles)>,
    /// While this is set, kernels are given their time but no traffic.
    is_frozen: bool,
}

#[derive(Clone, Copy, Debug)]
struct Running {
    call: u32,
    kernel: usize,
    /// Its requests when the list last changed.
    requests: u64,
}

const PER_LAUNCH: [Statistic; 5] = [
    KernelStatistics::LAUNCHES,
    KernelStatistics::BLOCKS,
    KernelStatistics::BLOCK_SLOTS,
    KernelStatistics::WARP_INSTRUCTIONS,
    KernelStatistics::THREAD_INSTRUCTIONS,
];

impl StatsCollector {
    pub fn new(counts: Stats) -> Self {
        Self { counted: counts, ..Self::default() }
    }

    pub fn is_counting(&self) -> bool {
        self.window.is_some()
    }

    pub fn open_window(&mut self, counts: Stats, now: Cycles) {
        self.window = Some((counts, now));
    }

    pub fn close_window(&mut self, counts: &Stats, now: Cycles) {
        if let Some((before, since)) = self.window.take() {
            self.counted.add_growth(&before, counts);
            self.counted.copy_reals(counts);
            self.cycles += now - since;
        }
    }

    pub fn running(&self) -> Option<&str> {
        self.running.first().map(|running| self.kernels[running.kernel].name.as_str())
    }

    /// The machine has `slots` for its blocks.
    pub fn begin_kernel<S: Suite>(
        &mut self,
        call: u32,
        launch: &Launch,
        slots: u64,
        system: &System<S>,
    ) {
        if !self.is_counting() {
            return;
        }
        self.attribute(system);
        let known = self.kernels.iter().position(|kernel| kernel.name == launch.kernel);
        let index = known.unwrap_or_else(|| {
            let name = launch.kernel.clone();
            let modelled = launch.model.is_some();
            self.kernels.push(KernelReport {
                name,
                modelled,
                stats: Stats::default(),
                estimate: None,
            });
            self.kernels.len() - 1
        });
        let counts =
            [1, launch.blocks(), slots, launch.warp_instructions, launch.thread_instructions];
        PER_LAUNCH
            .into_iter()
            .zip(counts)
            .for_each(|(name, n)| self.kernels[index].stats.add(name, n));
        self.running.push(Running { call, kernel: index, requests: 0 });
    }

    /// Follows [`Self::attribute`]. The launch's `time` starts with its `latency`.
    pub fn end_kernel(&mut self, call: u32, time: Cycles, latency: Cycles) {
        if let Some(place) = self.running.iter().position(|running| running.call == call) {
            let Running { kernel, .. } = self.running.remove(place);
            self.kernels[kernel].stats.add(KernelStatistics::CYCLES, time.0);
            self.kernels[kernel].stats.add(KernelStatistics::DURATION_CYCLES, (time - latency).0);
        }
    }

    pub fn freeze<S: Suite>(&mut self, system: &System<S>) {
        self.attribute(system);
        self.is_frozen = true;
    }

    pub fn thaw<S: Suite>(&mut self, system: &System<S>) {
        self.is_frozen = false;
        self.totals = totals(system);
    }

    /// Adds an estimate for a kernel's launches, or for transfers, once the last window is closed.
    pub fn correct(&mut self, kernel: Option<&str>, quantity: &Quantity, amount: f64) {
        let own = self.kernels.iter_mut().find(|it| Some(it.name.as_str()) == kernel);
        match (quantity, own.map(|kernel| &mut kernel.stats)) {
            (Quantity::Elapsed, own) => {
                self.cycles = shifted(self.cycles, amount);
                self.kernel_cycles = shifted(self.kernel_cycles, own.map_or(0.0, |_| amount));
            }
            (Quantity::Duration, Some(stats)) => {
                stats.shift(KernelStatistics::CYCLES, amount);
                stats.shift(KernelStatistics::DURATION_CYCLES, amount);
            }
            (Quantity::Run(name), _) => {
                *self.corrections.entry(name.clone()).or_default() += amount
            }
            (Quantity::Kernel(name), Some(stats)) => stats.shift(name, amount),
            _ => {}
        }
    }

    /// The last window must have been closed.
    pub fn report<S: Suite>(&self, system: &System<S>) -> Report {
        let (mut stats, mut kernels) = (self.counted.clone(), self.kernels.clone());
        self.corrections.iter().for_each(|(name, &amount)| stats.shift(name, amount));
        let (config, layout) = (system.chip.config(), &system.chip.backing.layout);
        PER_LAUNCH.into_iter().for_each(|name| stats.add(name, 0));
        totals(system).counts().for_each(|(name, _)| stats.add(name, 0));
        let each = self.kernels.iter().flat_map(|kernel| kernel.stats.counts());
        each.filter(|&(name, _)| **name != *KernelStatistics::CYCLES.name)
            .for_each(|(name, count)| stats.add(name, count));
        stats.add(KernelStatistics::CYCLES, self.kernel_cycles.0);
        for stats in kernels.iter_mut().map(|kernel| &mut kernel.stats).chain([&mut stats]) {
            let cycles = stats.count(KernelStatistics::CYCLES);
            stats.set(KernelStatistics::SECONDS, config.sm.clock.seconds(Cycles(cycles)));
            stats.add(KernelStatistics::DURATION_CYCLES, 0);
            let duration = Cycles(stats.count(KernelStatistics::DURATION_CYCLES));
            stats.set(KernelStatistics::DURATION_SECONDS, config.sm.clock.seconds(duration));
            stats.set(
                KernelStatistics::IPC,
                stats.count(KernelStatistics::THREAD_INSTRUCTIONS) as f64 / cycles.max(1) as f64,
            );
            for (memory, channels) in layout.memories() {
                let busy = stats.count(KernelStatistics::BUS_CYCLES.of([memory]));
                stats.set_ratio(
                    KernelStatistics::UTILISATION.of([memory]),
                    busy,
                    cycles * channels.len() as u64,
                );
                let [read, written] = ["read", "write"].map(|what| {
                    stats.count(KernelStatistics::MEMORY_BYTES.of([memory, what])) as f64
                });
                let security =
                    stats.count(KernelStatistics::MEMORY_SECURITY_BYTES.of([memory])) as f64;
                let used = stats.real(KernelStatistics::UTILISATION.of([memory])).unwrap_or(0.0);
                stats.set(
                    KernelStatistics::SECURITY_UTILISATION.of([memory]),
                    used * security / (read + written).max(1.0),
                );
            }
            if config.has_uvm_driver() {
                let active = stats.count(KernelStatistics::DRIVER_CYCLES).min(cycles);
                stats.set_ratio(KernelStatistics::DRIVER_ACTIVE_SHARE, active, cycles);
                stats.set_ratio(KernelStatistics::DRIVER_IDLE_SHARE, cycles - active, cycles);
            }
        }
        stats.set(
            RunStatistics::SECONDS,
            config.sm.clock.seconds(self.cycles + config.cycles(config.host.computation)),
        );
        stats.add(RunStatistics::FOOTPRINT_BYTES, system.outline.footprint);
        if kernels.iter().any(|kernel| kernel.modelled) {
            let duration = |stats: &Stats| stats.count(KernelStatistics::DURATION_CYCLES);
            let modelled = kernels.iter().filter(|it| it.modelled).map(|it| duration(&it.stats));
            let all = kernels.iter().map(|it| duration(&it.stats));
            stats.set_ratio(RunStatistics::MODELLED_SHARE, modelled.sum(), all.sum());
        }
        system.report_timelines(&mut stats);
        stats.add_hit_rates();
        Report { stats, kernels, calls: Vec::new(), estimate: None }
    }

    /// Gives the running kernels the traffic since the list last changed. Several share it by the
    /// requests that each sent past L1 meanwhile, or equally if none sent any.
    pub fn attribute<S: Suite>(&mut self, system: &System<S>) {
        if !self.is_counting() {
            return;
        }
        let now = system.chip.engine.now();
        let since = std::mem::replace(&mut self.changed, now);
        if !self.running.is_empty() {
            self.kernel_cycles += now - since;
        }
        if self.is_frozen {
            return;
        }
        let before = std::mem::replace(&mut self.totals, totals(system));
        if self.running.is_empty() {
            return;
        }
        let mut weights = BTreeMap::<usize, u64>::new();
        for running in &mut self.running {
            let requests = system.chip.dispatcher.requests(running.call);
            *weights.entry(running.kernel).or_default() +=
                requests - std::mem::replace(&mut running.requests, requests);
        }
        if weights.values().all(|&weight| weight == 0) {
            weights.values_mut().for_each(|weight| *weight = 1);
        }
        for (name, total) in self.totals.counts() {
            let mut left = total - before.count(name);
            let mut all: u64 = weights.values().sum();
            for (&kernel, &weight) in &weights {
                let share = (u128::from(left) * u128::from(weight) / u128::from(all.max(1))) as u64;
                self.kernels[kernel].stats.add(name, share);
                left -= share;
                all -= weight;
            }
        }
    }
}

pub fn shifted(cycles: Cycles, amount: f64) -> Cycles {
    Cycles(cycles.0.saturating_add_signed(amount.round() as i64))
}

/// The counts of the whole run so far, copies included.
pub fn counts<S: Suite>(system: &System<S>) -> Stats {
    let (mut stats, backing) = (Stats::default(), &system.chip.backing);
    let in_memory = Class::SECURITY.map(|class| {
        (
            class.name(),
            backing.off_chip.traffic.bytes(0..backing.layout.shapes.len(), &[class]).iter().sum(),
        )
    });
    for (name, bytes) in in_memory.into_iter().chain([("link", system.chip.fabric.links.bytes().1)])
    {
        stats
            .add(StatisticName::among(RunStatistics::ALL, format!("security.{name}_bytes")), bytes);
        stats.add(RunStatistics::SECURITY_BYTES, bytes);
    }
    stats.add(StorageStatistics::ON_CHIP_BYTES, 0);
    stats.add(StorageStatistics::OFF_CHIP_BYTES, 0);
    system.report(&mut stats);
    energy::count(&system.chip, &mut stats);
    stats
}

/// The counts that are attributed to kernels, from the start of the run until now.
pub fn totals<S: Suite>(system: &System<S>) -> Stats {
    let (mut stats, chip) = (Stats::default(), &system.chip);
    let traffic = &chip.backing.off_chip.traffic;
    for (memory, channels) in chip.backing.layout.memories() {
        let [read, written] = traffic.bytes(channels.clone(), &Class::ALL);
        let security = traffic.bytes(channels.clone(), &Class::SECURITY).iter().sum();
        let mapping = traffic.bytes(channels.clone(), &[Class::Mapping]).iter().sum();
        let busy = channels.map(|channel| chip.engine.bus_time(ChannelId(channel as u16)).0).sum();
        stats.add(KernelStatistics::MEMORY_BYTES.of([memory, "read"]), read);
        stats.add(KernelStatistics::MEMORY_BYTES.of([memory, "write"]), written);
        stats.add(KernelStatistics::MEMORY_SECURITY_BYTES.of([memory]), security);
        stats.add(KernelStatistics::BUS_CYCLES.of([memory]), busy);
        stats.add(KernelStatistics::MAPPING_BYTES, mapping);
        stats.add(KernelStatistics::SECURITY_BYTES, security);
    }
    let (bytes, security) = chip.fabric.links.bytes();
    stats.add(KernelStatistics::SECURITY_BYTES, security);
    stats.add(KernelStatistics::LINK_BYTES, bytes);
    stats.add(KernelStatistics::LINK_BLOCKS, chip.fabric.blocks);
    stats.add(KernelStatistics::PCIE_CYCLES, chip.fabric.links.pcie_busy(&chip.engine));
    if chip.config().has_uvm_driver() {
        stats.add(KernelStatistics::DRIVER_CYCLES, system.driver_cycles());
    }
    stats
}
