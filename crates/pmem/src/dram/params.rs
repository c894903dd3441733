use crate::cpu::{CpuParams, Shape};
use engine::config::{Config, ConfigError, Key, Params, key};
use engine::{DramEnergyParams, DramParams, ProtectionEnergyParams, RefreshParams, params};
use trace::pmem::LINE;
use units::Bytes;

/// The keys of the machine without a scheme.
pub const KEYS: &[&[Key]] = &[
    CpuParams::KEYS,
    MachineParams::KEYS,
    DramParams::KEYS,
    RefreshParams::KEYS,
    DramEnergyParams::KEYS,
    ProtectionEnergyParams::KEYS,
];

params! {
    pub struct MachineParams {
        with cpu: CpuParams;
        with dram: DramParams;
        with refresh: RefreshParams;
        with dram_energy: DramEnergyParams;
        with protection_energy: ProtectionEnergyParams;
        /// The memory that programs can use. Metadata lies beyond it.
        size: Bytes = key("memory.size").within("16KiB", "1TiB"),
        /// Memory channels, which take 256 B in turn. Each has its own metadata caches and engines.
        channels: u32 = key("dram.channels").within("1", "256"),
        /// Dirty blocks that a channel gathers before it writes them, so that its bus turns round less often.
        write_batch: u32 = key("controller.write_batch").within("1", "1024").or("19", "Ramulator 2's controller, which drains a queue of 32 writes from 80% to 20%"),
    }
}

impl MachineParams {
    /// The key that makes a machine a CPU with volatile memory.
    pub const MARK: &str = "memory.size";

    pub fn checked(config: &Config) -> Result<Self, ConfigError> {
        let params = Self {
            dram: DramParams::checked(config)?,
            refresh: RefreshParams::checked(config)?,
            ..config.read()?
        };
        params.shape(false).check(config)?;
        Ok(params)
    }

    pub(super) fn shape(&self, has_threads: bool) -> Shape<'_> {
        Shape {
            cpu: &self.cpu,
            block_bytes: LINE,
            memory_bytes: self.size.0,
            size_key: Self::MARK,
            is_eadr: false,
            has_threads,
        }
    }
}
