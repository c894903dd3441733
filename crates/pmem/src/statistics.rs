//! The statistics of the machine itself, and the list of all of them.

use crate::cpu::CpuStatistics;
use crate::{dram, memory, schemes, unit};
use engine::{StatisticGroup, statistics};

const CPU: &str = "CPU machines: the cores";
const DRAM: &str = "CPU machines: DRAM";
const RUN: &str = "Persistent memory: the run";
const LIMITS: &str = "Persistent memory: what limits a run";
const ENERGY: &str = "Persistent memory: energy";
const OUTAGE: &str = "Persistent memory: the power failure that ends every run";
const SCHEMES: &str = "Persistent memory: one system";

/// In the manual's order.
pub const STATISTICS: &[StatisticGroup] = &[
    (CPU, CpuStatistics::ALL),
    (CPU, engine::LatencyStatistics::ALL),
    (CPU, secure::StorageStatistics::ALL),
    (CPU, engine::EnergyStatistics::ALL),
    (DRAM, dram::DramStatistics::ALL),
    (DRAM, secure::MetadataStatistics::ALL),
    (DRAM, engine::DramEnergyStatistics::ALL),
    (RUN, RunStatistics::ALL),
    (RUN, memory::TrafficStatistics::ALL),
    (RUN, unit::UnitStatistics::ALL),
    (LIMITS, BusyStatistics::ALL),
    (ENERGY, NvmEnergyStatistics::ALL),
    (OUTAGE, OutageStatistics::ALL),
    (SCHEMES, schemes::DolosStatistics::ALL),
    (SCHEMES, schemes::HorusStatistics::ALL),
    (SCHEMES, schemes::ThothStatistics::ALL),
];

statistics! {
    pub struct RunStatistics {
        /// Writes that merged with an entry of the WPQ
        WPQ_COALESCED: Count = "wpq.coalesced",
        /// Writes that found the WPQ full
        WPQ_RETRIES: Count = "wpq.retries",
        /// `wpq.retries` for each 1,000 `write_requests`
        WPQ_RETRIES_PER_1000: Ratio = "wpq.retries_per_1000",
    }
}

statistics! {
    pub struct BusyStatistics {
        /// The share of the run in which a bank reads or writes
        NVM_BANKS: Share = "busy.nvm_banks",
        /// The share of the run in which the WPQ is full
        WPQ: Share = "busy.wpq",
        /// The share of the run in which the security unit's MAC engines can start no other write
        MAC_ENGINES: Share = "busy.mac_engines",
        /// The share of the run in which Dolos's minor unit can start no other write
        MINOR_UNIT: Share = "busy.minor_unit",
    }
}

statistics! {
    pub struct NvmEnergyStatistics {
        /// The reads, or the writes, of persistent memory
        JOULES: Joules = "energy.nvm_{read,write}_joules",
    }
}

statistics! {
    pub struct OutageStatistics {
        /// The time to flush the persistence domain, metadata included
        DRAIN_SECONDS: Seconds = "drain.seconds",
        /// Dirty blocks drained from the caches
        DRAIN_BLOCKS: Count = "drain.blocks",
        /// The drain's energy
        DRAIN_JOULES: Joules = "drain.joules",
        /// The parts of the drain's energy
        DRAIN_PART_JOULES: Joules = "drain.{processor,write,read}_joules",
        /// The battery for the drain, at the densities of Horus's section 4.3.7
        BATTERY: CubicCentimetres = "drain.{supercap,lithium}_cm3",
        /// The time to recover, one access, pad or MAC at a time, as the papers estimate it
        RECOVERY_SECONDS: Seconds = "recovery.seconds",
        /// The blocks that the drain, or recovery, moves
        BLOCKS: Count = "{drain,recovery}.nvm.{reads,writes,requests}",
        /// The blocks of one kind that the drain, or recovery, moves
        BLOCKS_OF_KIND: Count =
            "{drain,recovery}.nvm.{data,reencryption,counter,mac,tree,shadow,pub,wpq,vault,vault_address,vault_mac,metadata_flush}_{reads,writes}",
        /// The MACs that the drain, or recovery, computes
        MACS: Count = "{drain,recovery}.macs.total",
        /// The MACs of the drain, or of recovery, by purpose
        MACS_BY_PURPOSE: Count =
            "{drain,recovery}.macs.{data,tree_check,tree_update,cache_tree,wpq,vault,second_level}",
    }
}
