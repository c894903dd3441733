//! The keys of a GPU machine, and the rules that tie them together.

mod chip;
mod scale;
mod system;

pub(crate) use chip::*;
pub use scale::Scale;
pub(crate) use system::*;

use crate::context::ApiParams;
use crate::cxl::CxlParams;
use engine::config::{Config, ConfigError, Key, Params};
use engine::{DramEnergyParams, DramParams, ProtectionEnergyParams};
use scale::ScaleParams;
use secure::Repairs;
use trace::{DeviceProfile, Pipelines, Rates};
use units::{Bandwidth, Bytes, Cycles, LINE, PAGE, SECTOR, Time};

/// Every key of the machine itself.
pub const KEYS: &[&[Key]] = &[
    ScaleParams::KEYS,
    HostParams::KEYS,
    ApiParams::KEYS,
    LinkParams::KEYS,
    SpreadParams::KEYS,
    UvmParams::KEYS,
    VmParams::KEYS,
    SmParams::KEYS,
    L1Params::KEYS,
    L2Params::KEYS,
    DeviceParams::KEYS,
    DramParams::KEYS,
    CxlParams::KEYS,
    DramEnergyParams::KEYS,
    EnergyParams::KEYS,
    ProtectionEnergyParams::KEYS,
    ThreatParams::KEYS,
    Repairs::KEYS,
    ReportParams::KEYS,
];

#[derive(Clone, Debug)]
pub struct GpuConfig {
    /// It has been applied to the rest.
    pub(crate) scale: Scale,
    pub(crate) host: HostParams,
    pub(crate) links: LinkParams,
    pub(crate) spread: SpreadParams,
    pub(crate) uvm: UvmParams,
    pub(crate) vm: VmParams,
    pub(crate) threats: ThreatParams,
    pub(crate) report: ReportParams,
    pub(crate) sm: SmParams,
    pub(crate) l1: L1Params,
    pub(crate) l2: L2Params,
    pub(crate) device: DeviceParams,
    pub(crate) dram: DramParams,
    pub(crate) cxl: Option<CxlParams>,
    pub(crate) energy: EnergyParams,
    pub(crate) protection_energy: ProtectionEnergyParams,
}

impl GpuConfig {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let cxl: CxlParams = config.read()?;
        let mut gpu = Self {
            scale: Scale::read(config)?,
            host: config.read()?,
            links: config.read()?,
            spread: config.read()?,
            uvm: config.read()?,
            vm: config.read()?,
            threats: config.read()?,
            report: config.read()?,
            sm: config.read()?,
            l1: config.read()?,
            l2: config.read()?,
            device: config.read()?,
            dram: DramParams::checked(config)?,
            cxl: cxl.enabled.then_some(cxl),
            energy: config.read()?,
            protection_energy: config.read()?,
        };
        let Self { l1, l2, sm, device, .. } = &gpu;
        let l1_way = Bytes(LINE * u64::from(l1.sets));
        config.require(
            l1.size.0.is_multiple_of(l1_way.0),
            format!("l1.size ({}) must be a multiple of l1.sets x 128B = {l1_way}", l1.size),
        )?;
        config.require(
            !l1.unified || l1.size.0 >= sm.shared.0 + l1_way.0,
            "with l1.unified, l1.size must exceed sm.shared",
        )?;
        config.require(
            l2.sets.is_power_of_two() && l2.slices.is_power_of_two(),
            "l2.sets and l2.slices_per_channel must be powers of two",
        )?;
        let l2_way = Bytes(gpu.l2_way_bytes());
        let rule = "dram.channels x l2.slices_per_channel x l2.sets x 128B";
        config.require(
            l2.size.0.is_multiple_of(l2_way.0),
            format!("l2.size ({}) must be a multiple of {rule} = {l2_way}", l2.size),
        )?;
        config.require(
            l2.size.0 / l2_way.0 <= u16::MAX.into(),
            "l2.size gives each set more than 65535 ways; raise l2.sets",
        )?;
        config.require(
            device.capacity.0 >= PAGE * u64::from(device.channels),
            "dram.capacity must give each channel at least 4KiB",
        )?;
        config.require(
            gpu.host.gpus * gpu.slices().max(sm.count) <= 16384,
            "all GPUs together may have at most 16384 SMs and as many L2 slices",
        )?;
        config.require(l1.fetch.0.is_power_of_two(), "l1.fetch must be 32B, 64B or 128B")?;
        config
            .require(gpu.vm.page_size.0.is_power_of_two(), "vm.page_size must be a power of two")?;
        gpu.report.launch_ranges()?;
        gpu.shrink();
        Ok(gpu)
    }

    /// Each channel keeps its L2 and its capacity, so its trees keep their depth.
    fn shrink(&mut self) {
        let Self { scale, host, links, uvm, sm, l2, device, cxl, .. } = self;
        let cxl_channels = |channels: u32| cxl.as_ref().map(|cxl| cxl.channels_beside(channels));
        let before = cxl_channels(device.channels);
        sm.count = scale.count(sm.count);
        device.channels = scale.count(device.channels);
        let after = cxl_channels(device.channels);
        for size in [&mut l2.size, &mut device.capacity] {
            size.0 = scale.amount(size.0);
        }
        for rate in
            [&mut links.pcie_bandwidth, &mut links.peer_bandwidth, &mut host.staging_bandwidth]
        {
            *rate = scale.rate(*rate);
        }
        for time in [&mut links.pcie_setup, &mut uvm.preparation, &mut uvm.service_time] {
            *time = scale.time(*time);
        }
        links.burst = scale.cycles(links.burst);
        if let (Some(cxl), Some(before), Some(after)) = (cxl, before, after) {
            let entries = scale.count(cxl.gpcs * cxl.mapping_cache);
            cxl.gpcs = scale.count(cxl.gpcs);
            cxl.mapping_cache = entries.div_ceil(cxl.gpcs);
            cxl.dirty_buffer = scale.count(cxl.dirty_buffer);
            cxl.fills = scale.count(cxl.fills);
            cxl.capacity.0 = (cxl.capacity.0 * u64::from(after)).div_ceil(before.into());
        }
    }

    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// What a program's device queries see.
    pub fn profile(&self) -> DeviceProfile {
        DeviceProfile {
            gpus: self.host.gpus,
            sms: self.sm.count,
            warps_per_sm: self.sm.warps,
            blocks_per_sm: self.sm.blocks,
            registers_per_sm: self.sm.registers,
            shared_bytes_per_sm: self.sm.shared.0,
            l2_bytes: self.l2.size.0,
            memory_bytes: self.cxl.as_ref().map_or(self.device.capacity, |cxl| cxl.capacity).0,
            clock_hz: self.sm.clock.0,
            capability: self.sm.capability,
            pipelines: match self.sm.pipelines {
                PipelineChoice::GpgpuSim => Pipelines::GpgpuSim,
                PipelineChoice::A100 => Pipelines::A100,
                PipelineChoice::H100 => Pipelines::H100,
            },
            memory_bus_bits: self.device.channels * self.device.channel_bits,
            // A channel moves a sector in each DRAM cycle, and data on both edges of this clock.
            memory_clock_hz: self.dram.clock.0 * SECTOR * 4 / u64::from(self.device.channel_bits),
        }
    }

    pub fn rates(&self) -> Rates {
        Rates {
            pcie_bytes_per_second: self.links.pcie_bandwidth.0,
            peer_bytes_per_second: self.links.peer_bandwidth.0,
            staging_bytes_per_second: self.host.staging_bandwidth.0,
            launch_cycles: (self.queued_launch_latency()
                + self.cycles(self.sm.kernel_startup)
                + self.sm.block_startup)
                .0,
            copy_cycles: self.cycles(self.host.copy_latency).0,
        }
    }

    pub fn has_hostile_driver(&self) -> bool {
        self.threats.driver
    }

    pub fn has_cxl(&self) -> bool {
        self.cxl.is_some()
    }

    /// Whether managed memory moves between the host and the GPUs.
    pub fn has_uvm(&self) -> bool {
        self.uvm.faults != Faults::None
    }

    pub fn has_uvm_driver(&self) -> bool {
        self.uvm.faults == Faults::Driver
    }

    pub fn gpus(&self) -> usize {
        self.host.gpus as usize
    }

    /// The channels of each GPU's device memory.
    pub fn dram_channels(&self) -> u32 {
        self.device.channels
    }

    pub fn dram(&self) -> &DramParams {
        &self.dram
    }

    pub fn cycles(&self, time: Time) -> Cycles {
        self.sm.clock.cycles(time)
    }

    /// The part of a launch's latency that must wait for the earlier work of its stream.
    pub(crate) fn queued_launch_latency(&self) -> Cycles {
        Cycles(self.host.launch_latency.0.saturating_sub(self.host.launch_overlap.0))
    }

    pub fn bytes_per_cycle(&self, bandwidth: Bandwidth) -> f64 {
        bandwidth.0 as f64 / self.sm.clock.0 as f64
    }

    /// For each GPU.
    pub(crate) fn slices(&self) -> u32 {
        self.device.channels * self.l2.slices
    }

    pub(crate) fn l2_way_bytes(&self) -> u64 {
        u64::from(self.slices()) * u64::from(self.l2.sets) * LINE
    }
}
