pub(crate) use crate::cpu::TABLE_3_1;
use crate::cpu::{CpuParams, Shape};
use engine::config::{Config, ConfigError, Key, Params, key};
use engine::{ProtectionEnergyParams, choice, params};
use units::{Bytes, Ratio, Time};

/// The keys of the machine without a scheme.
pub const KEYS: &[&[Key]] =
    &[CpuParams::KEYS, MachineParams::KEYS, EnergyParams::KEYS, ProtectionEnergyParams::KEYS];

choice! {
    pub enum Domain {
        /// The WPQ is persistent.
        Adr = "adr",
        /// So are the caches.
        Eadr = "eadr",
    }
}

params! {
    pub struct MachineParams {
        with cpu: CpuParams;
        /// What is flushed when power fails: the WPQ (adr), or the caches as well (eadr).
        domain: Domain = key("persistence_domain").or("adr", "Dolos, section 3.1"),
        /// Entries of the write pending queue. A scheme may set some aside.
        wpq_entries: u32 = key("wpq.entries").within("1", "1024").or("16", "Dolos, section 3.3.2"),
        /// How full the WPQ must be before it drains. Writes that wait there can coalesce.
        drain_from: Ratio = key("wpq.drain_from").within("0", "1").or("0", "assumed: only Thoth's chapter holds writes back"),
        /// The memory that programs can use. Metadata lies beyond it.
        size: Bytes = key("nvm.size").within("16KiB", "1TiB"),
        /// The unit of caching, transfer and protection: 64B, 128B or 256B.
        block: Bytes = key("nvm.block").within("64B", "256B").or("64B", TABLE_3_1),
        /// Banks, each of which serves one access at a time.
        banks: u32 = key("nvm.banks").within("1", "256").or("16", "assumed: as in gem5's NVM model; the dissertation gives none"),
        /// The time for which a read holds its bank.
        read_latency: Time = key("nvm.read_latency").within("1ns", "1ms").or("150ns", TABLE_3_1),
        /// The time for which a write holds its bank.
        write_latency: Time = key("nvm.write_latency").within("1ns", "1ms").or("500ns", TABLE_3_1),
        /// Repeats the trace, unmeasured, until this many blocks have been written. It fills Thoth's ring.
        warmup_writes: u64 = key("warmup.writes").within("0", "1000000000").or("0", "sealsim's default: only the program's own warm-up"),
    }
}

params! {
    pub struct EnergyParams {
        /// Milliwatts that the processor draws while it drains.
        processor: u64 = key("energy.processor_mw").within("0", "10000000").or("159000", "fitted: to Base-LU's 10.21 J in Horus's table 4.2"),
        /// Picojoules to write a block.
        write: u64 = key("energy.nvm_write_pj").within("0", "1000000000").or("531800", "Horus, section 4.3.7"),
        /// Picojoules to read a block.
        read: u64 = key("energy.nvm_read_pj").within("0", "1000000000").or("5500", "Horus, section 4.3.7"),
    }
}

impl Domain {
    pub fn eadr_needed_by(what: &str) -> ConfigError {
        let advice = "use -m horus, or --set persistence_domain=eadr";
        ConfigError(format!("{what} needs persistent caches; {advice}"))
    }
}

impl MachineParams {
    /// The key that makes a machine a persistent-memory one.
    pub const MARK: &str = "nvm.size";

    pub fn checked(config: &Config) -> Result<Self, ConfigError> {
        let params: Self = config.read()?;
        config.require(params.block.0.is_power_of_two(), "nvm.block must be 64B, 128B or 256B")?;
        config.require(params.banks.is_power_of_two(), "nvm.banks must be a power of two")?;
        params.shape(false).check(config)?;
        Ok(params)
    }

    /// The blocks that all the caches hold together.
    pub fn cached_blocks(&self) -> u64 {
        self.shape(false).cached_blocks()
    }

    pub(crate) fn shape(&self, has_threads: bool) -> Shape<'_> {
        Shape {
            cpu: &self.cpu,
            block_bytes: self.block.0,
            memory_bytes: self.size.0,
            size_key: Self::MARK,
            is_eadr: self.domain == Domain::Eadr,
            has_threads,
        }
    }
}
