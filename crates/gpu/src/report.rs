//! The statistics of a replay. `docs/statistics.md` defines them.

use crate::chip::Chip;
use crate::memory::Layout;
use engine::Stats;
use secure::{Class, Suite, Traffic};
use serde::Serialize;
use trace::Launch;
use units::{ChannelId, Cycles};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub stats: Stats,
    /// One for each kernel, with its launches summed.
    pub kernels: Vec<KernelReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelReport {
    pub name: String,
    pub stats: Stats,
}

/// Splits time and traffic among the host's calls.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub link_bytes: u64,
    footprint: u64,
    launches: usize,
    kernels: Vec<KernelReport>,
    /// The kernel in progress, and the running totals at its launch.
    running: Option<(usize, Stats)>,
    /// When the host's last call ended.
    end: Cycles,
}

impl Ledger {
    pub fn new(footprint: u64) -> Self {
        Self { footprint, ..Self::default() }
    }

    pub fn running(&self) -> Option<&str> {
        self.running.as_ref().map(|(index, _)| self.kernels[*index].name.as_str())
    }

    /// Gives the launch's number.
    pub fn begin_kernel<S: Suite>(&mut self, launch: &Launch, chip: &Chip<S>) -> usize {
        let index = self
            .kernels
            .iter()
            .position(|kernel| kernel.name == launch.kernel)
            .unwrap_or_else(|| {
                self.kernels
                    .push(KernelReport { name: launch.kernel.clone(), stats: Stats::default() });
                self.kernels.len() - 1
            });
        let stats = &mut self.kernels[index].stats;
        stats.add("launches", 1);
        stats.add("blocks", launch.blocks());
        let device = chip.config().profile();
        stats.add("block_slots", u64::from(device.sms) * u64::from(device.occupancy(launch)));
        stats.add("warp_instructions", launch.warp_instructions);
        stats.add("thread_instructions", launch.thread_instructions);
        self.running = Some((index, totals(chip)));
        self.launches += 1;
        self.launches - 1
    }

    pub fn end_call<S: Suite>(&mut self, chip: &Chip<S>) {
        self.end = chip.engine.now();
        if let Some((index, before)) = self.running.take() {
            for (name, total) in totals(chip).counts() {
                self.kernels[index].stats.add(name, total - before.count(name));
            }
        }
    }

    pub fn report<S: Suite>(&self, chip: &Chip<S>) -> Report {
        let (mut stats, mut kernels) = (Stats::default(), self.kernels.clone());
        let counted =
            ["launches", "blocks", "block_slots", "warp_instructions", "thread_instructions"];
        counted
            .into_iter()
            .chain(totals(chip).counts().map(|(name, _)| name))
            .for_each(|name| stats.add(name, 0));
        self.kernels
            .iter()
            .flat_map(|kernel| kernel.stats.counts())
            .for_each(|(name, count)| stats.add(name, count));
        let (layout, traffic, clock) =
            (&chip.backing.layout, &chip.backing.off_chip.traffic, chip.config().sm.clock);
        for stats in kernels.iter_mut().map(|kernel| &mut kernel.stats).chain([&mut stats]) {
            let cycles = stats.count("kernel_cycles");
            stats.set("kernel_seconds", clock.seconds(Cycles(cycles)));
            stats.set("ipc", stats.count("thread_instructions") as f64 / cycles.max(1) as f64);
            for (memory, channels) in memories(layout) {
                stats.set_ratio(
                    format!("{memory}.utilisation"),
                    stats.count(&format!("{memory}.busy_cycles")),
                    cycles * channels.len() as u64,
                );
            }
        }
        stats.set("seconds", clock.seconds(self.end));
        stats.add("footprint_bytes", self.footprint);
        stats.add("pcie.copy_bytes", self.link_bytes);
        report_security(layout, traffic, &mut stats);
        chip.report(&mut stats);
        stats.add_hit_rates();
        Report { stats, kernels }
    }
}

/// The security traffic of the whole run, copies included.
fn report_security(layout: &Layout, traffic: &Traffic, stats: &mut Stats) {
    for class in Class::SECURITY {
        let bytes = traffic.bytes(0..layout.shapes.len(), &[class]).iter().sum();
        stats.add(format!("security.{}_bytes", class.name()), bytes);
        stats.add("security.bytes", bytes);
    }
    stats.add("security.on_chip_bytes", 0);
    stats.add("security.off_chip_bytes", 0);
}

/// The counts that are attributed to kernels, from the start of the run until now.
fn totals<S: Suite>(chip: &Chip<S>) -> Stats {
    let (mut stats, traffic) = (Stats::default(), &chip.backing.off_chip.traffic);
    stats.add("kernel_cycles", chip.engine.now().0);
    for (memory, channels) in memories(&chip.backing.layout) {
        let [read, written] = traffic.bytes(channels.clone(), &Class::ALL);
        let security = traffic.bytes(channels.clone(), &Class::SECURITY).iter().sum();
        let mapping = traffic.bytes(channels.clone(), &[Class::Mapping]).iter().sum();
        let busy = channels.map(|channel| chip.engine.bus_time(ChannelId(channel as u16)).0).sum();
        for (name, count) in [
            ("read_bytes", read),
            ("write_bytes", written),
            ("security_bytes", security),
            ("busy_cycles", busy),
        ] {
            stats.add(format!("{memory}.{name}"), count);
        }
        stats.add("dram.mapping_bytes", mapping);
        stats.add("security.kernel_bytes", security);
    }
    stats
}

pub(crate) fn memories(
    layout: &Layout,
) -> impl Iterator<Item = (&'static str, std::ops::Range<usize>)> {
    let all = [layout.device_channels(), layout.cxl_channels()].into_iter();
    all.filter(|channels| !channels.is_empty())
        .map(|channels| (layout.memory_name(channels.start), channels))
}
