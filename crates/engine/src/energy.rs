//! The energy of a memory system, as a fixed cost for each event. This is the part that all
//! machines share.

use crate::config::key;
use crate::{StatisticName, Stats, params, statistics};
use units::{Bytes, Energy};

params! {
    pub struct ProtectionEnergyParams {
        /// The energy for one bit through a pipelined AES engine.
        aes: Energy = key("energy.aes_bit").within("0fJ", "1nJ").or("1.29pJ", "the artifact of SecureLoop (Lee et al., MICRO 2023): pipelined AES"),
        /// The energy for one bit through a MAC engine.
        mac: Energy = key("energy.mac_bit").within("0fJ", "1nJ").or("0.451pJ", "the artifact of SecureLoop (Lee et al., MICRO 2023): 57.7 pJ for 128 bits of GHASH"),
        /// The energy for one bit of an access to a metadata cache, whatever the cache's size.
        cache: Energy = key("energy.metadata_cache_bit").within("0fJ", "1nJ").or("0.156pJ", "assumed: 10 pJ for 64 bits, as is quoted for a small SRAM from Horowitz, ISSCC 2014"),
    }
}

params! {
    pub struct DramEnergyParams {
        /// The energy to open and close a row of DRAM, for each KiB of dram.row.
        activation: Energy = key("energy.dram_activation").within("0fJ", "1000nJ").or("909pJ", FINE_GRAINED_DRAM),
        /// The energy to move one bit between an open row and the memory controller.
        transfer: Energy = key("energy.dram_bit").within("0fJ", "1nJ").or("3.48pJ", FINE_GRAINED_DRAM),
    }
}

const FINE_GRAINED_DRAM: &str =
    "HBM2 in table 3 of O'Connor et al., Fine-Grained DRAM (MICRO 2017), as others quote it";
/// The row for which `energy.dram_activation` is given.
const ROW_BYTES: f64 = 1024.0;

statistics! {
    pub struct DramEnergyStatistics {
        /// Opening and closing rows of DRAM
        ACTIVATION_JOULES: Joules = "energy.activation_joules",
        /// Moving bits between open rows and the memory controllers
        TRANSFER_JOULES: Joules = "energy.transfer_joules",
        /// The rows that were opened. A GPU's copies count too.
        ACTIVATIONS: Count = "{dram,cxl}.activations",
        /// All of a memory's traffic. A GPU's copies count too.
        BYTES: Bytes = "{dram,cxl}.bytes",
    }
}

statistics! {
    pub struct EnergyStatistics {
        /// The sum of the other `energy.` statistics
        JOULES: Joules = "energy.joules",
        /// The work of the AES engines, or of the MAC engines
        ENGINE_JOULES: Joules = "energy.{aes,mac}_joules",
        /// The accesses and fills of a memory scheme's metadata caches
        CACHE_JOULES: Joules = "energy.metadata_cache_joules",
        /// The bytes that hardware has encrypted or decrypted, or has authenticated
        ENGINE_BYTES: Bytes = "{aes,mac}_engine.bytes",
    }
}

impl DramEnergyParams {
    /// Prices the activations and the bytes in `stats`.
    pub fn parts(&self, row: Bytes, stats: &Stats) -> [(StatisticName, f64); 2] {
        let rows = stats.total(DramEnergyStatistics::ACTIVATIONS);
        let moved = stats.total(DramEnergyStatistics::BYTES);
        let opening = self.activation.joules(rows) * (row.0 as f64 / ROW_BYTES);
        [
            (DramEnergyStatistics::ACTIVATION_JOULES.into(), opening),
            (DramEnergyStatistics::TRANSFER_JOULES.into(), self.transfer.joules(8 * moved)),
        ]
    }
}

impl ProtectionEnergyParams {
    /// Prices the engines' bytes in `stats` and `cache_bytes`, and adds the machine's `others`.
    pub fn conclude(
        &self,
        cache_bytes: u64,
        others: impl IntoIterator<Item = (StatisticName, f64)>,
        stats: &mut Stats,
    ) {
        let engines = [("aes", self.aes), ("mac", self.mac)].map(|(engine, cost)| {
            let bytes = stats.count(EnergyStatistics::ENGINE_BYTES.of([engine]));
            (EnergyStatistics::ENGINE_JOULES.of([engine]), cost.joules(8 * bytes))
        });
        let caches = (EnergyStatistics::CACHE_JOULES.into(), self.cache.joules(8 * cache_bytes));
        let mut total = 0.0;
        for (part, joules) in others.into_iter().chain(engines).chain([caches]) {
            stats.set(part, joules);
            total += joules;
        }
        stats.set(EnergyStatistics::JOULES, total);
    }
}
