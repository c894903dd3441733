//! The keys of a GPU machine, and the rules that tie them together.

use crate::cxl::CxlParams;
use engine::config::{Config, ConfigError, Key, Params, key};
use engine::{DramParams, params};
use secure::Repairs;
use trace::DeviceProfile;
use units::{Bandwidth, Bytes, Cycles, Frequency, LINE, PAGE, Time};

/// Every key of the machine itself.
pub const KEYS: &[&[Key]] = &[
    HostParams::KEYS,
    SmParams::KEYS,
    L1Params::KEYS,
    L2Params::KEYS,
    DeviceParams::KEYS,
    DramParams::KEYS,
    CxlParams::KEYS,
    Repairs::KEYS,
];

params! {
    pub struct HostParams {
        /// The number of GPUs.
        gpus: u32 = key("gpus").within("1", "1").or("1", "this release models one GPU"),
        /// Core cycles from a launch to its first block.
        launch_latency: Cycles = key("host.launch_latency").within("0", "1000000000"),
        /// The fixed cost of a copy or a memset.
        copy_latency: Time = key("host.copy_latency").within("0ps", "1s"),
        /// What the link to the host carries in each direction.
        bandwidth: Bandwidth = key("pcie.bandwidth").within("1MB/s", "10TB/s"),
        /// The round trip of a kernel's access to pinned host memory.
        latency: Time = key("pcie.latency").within("0ps", "1ms"),
    }
}

params! {
    pub struct SmParams {
        /// Streaming multiprocessors.
        count: u32 = key("sm.count").within("1", "1024"),
        /// The clock of the SMs, the crossbar and L2.
        clock: Frequency = key("sm.clock").within("10MHz", "10GHz"),
        /// Warp schedulers in each SM, each issuing one instruction a cycle to its own units.
        schedulers: u32 = key("sm.schedulers").within("1", "64"),
        /// Warps that an SM holds.
        warps: u32 = key("sm.warps").within("1", "256"),
        /// Thread blocks that an SM holds.
        blocks: u32 = key("sm.blocks").within("1", "256"),
        /// 32-bit registers in each SM.
        registers: u32 = key("sm.registers").within("1024", "16777216"),
        /// Shared memory in each SM.
        shared: Bytes = key("sm.shared").within("0B", "16MiB"),
    }
}

params! {
    pub struct L1Params {
        /// The data cache of each SM.
        size: Bytes = key("l1.size").within("512B", "16MiB"),
        /// Whether each kernel's shared memory is carved out of l1.size.
        unified: bool = key("l1.unified"),
        /// Sets. The ways follow from the size.
        sets: u32 = key("l1.sets").within("1", "4096"),
        /// Core cycles from a load that hits to its use.
        latency: Cycles = key("l1.latency").within("1", "100000"),
        /// Sectors that an SM can be loading at once.
        mshrs: u32 = key("l1.mshrs").within("1", "65536"),
        /// Stored sectors that an SM can have unacknowledged.
        store_buffer: u32 = key("l1.store_buffer").within("1", "65536"),
    }
}

params! {
    pub struct L2Params {
        /// Core cycles through the crossbar in each direction. Each port moves one sector a cycle.
        crossbar_latency: Cycles = key("crossbar.latency").within("0", "100000"),
        /// The capacity of all slices together.
        size: Bytes = key("l2.size").within("128B", "1GiB"),
        /// Slices in each memory channel.
        slices: u32 = key("l2.slices_per_channel").within("1", "16"),
        /// Sets in each slice. The ways follow from the size.
        sets: u32 = key("l2.sets").within("1", "4096"),
        /// Core cycles from a slice's input to its look-up.
        latency: Cycles = key("l2.latency").within("0", "100000"),
        /// Sectors that a slice can be fetching at once.
        mshrs: u32 = key("l2.mshrs").within("1", "65536"),
        /// Lines that a slice can be writing back at once.
        write_queue: u32 = key("l2.write_queue").within("1", "65536"),
        /// Whether copies leave their data in L2.
        preload: bool = key("l2.preload"),
    }
}

params! {
    pub struct DeviceParams {
        /// Memory channels, which are also the partitions of security metadata.
        channels: u32 = key("dram.channels").within("1", "256"),
        /// The nominal size of device memory, which sets the depth of its trees.
        capacity: Bytes = key("dram.capacity").within("4KiB", "4TiB"),
    }
}

#[derive(Clone, Debug)]
pub struct GpuConfig {
    pub(crate) host: HostParams,
    pub(crate) sm: SmParams,
    pub(crate) l1: L1Params,
    pub(crate) l2: L2Params,
    pub(crate) device: DeviceParams,
    pub(crate) dram: DramParams,
    pub(crate) cxl: Option<CxlParams>,
}

impl GpuConfig {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let cxl: CxlParams = config.read()?;
        let gpu = Self {
            host: config.read()?,
            sm: config.read()?,
            l1: config.read()?,
            l2: config.read()?,
            device: config.read()?,
            dram: DramParams::checked(config)?,
            cxl: cxl.enabled.then_some(cxl),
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
            device.capacity.0 >= PAGE * u64::from(device.channels),
            "dram.capacity must give each channel at least 4KiB",
        )?;
        Ok(gpu)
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
        }
    }

    pub fn has_cxl(&self) -> bool {
        self.cxl.is_some()
    }

    pub(crate) fn slices(&self) -> u32 {
        self.device.channels * self.l2.slices
    }

    pub(crate) fn l2_way_bytes(&self) -> u64 {
        u64::from(self.slices()) * u64::from(self.l2.sets) * LINE
    }
}
