use crate::params::TABLE_3_1;
use engine::config::{Config, ConfigError, key};
use engine::params;
use units::{Bytes, Cycles};

params! {
    /// The security unit of the memory controller.
    pub struct UnitParams {
        /// The cache of counter blocks.
        counter_cache: Bytes = key("security.counter_cache").within("64B", "64MiB").or("128KiB", TABLE_3_1),
        /// Ways of the counter cache.
        counter_ways: u32 = key("security.counter_ways").within("1", "64").or("4", TABLE_3_1),
        /// The cache of MAC blocks, if MACs do not travel with their data.
        mac_cache: Bytes = key("security.mac_cache").within("64B", "64MiB").or("128KiB", "Thoth, table 5.1"),
        /// Ways of the MAC cache.
        mac_ways: u32 = key("security.mac_ways").within("1", "64").or("8", "Thoth, table 5.1"),
        /// The cache of tree nodes.
        tree_cache: Bytes = key("security.tree_cache").within("64B", "64MiB").or("256KiB", TABLE_3_1),
        /// Ways of the tree cache.
        tree_ways: u32 = key("security.tree_ways").within("1", "64").or("8", TABLE_3_1),
        /// The time to make a pad.
        aes_latency: Cycles = key("security.aes_latency").within("0", "100000").or("40", TABLE_3_1),
        /// The time to compute a MAC or a tree digest.
        mac_latency: Cycles = key("security.mac_latency").within("0", "100000").or("160", TABLE_3_1),
        /// Whether a write may follow one MAC behind the last. If not, it waits for all of its MACs.
        pipelined: bool = key("security.pipelined").or("true", "assumed: Dolos's queue keeps up with a write every 473 cycles (3.2.2), and one takes 1600"),
        /// Writes that the unit may have begun, but not yet handed to the WPQ.
        in_flight: u32 = key("security.in_flight").within("1", "1024").or("16", "assumed: enough to fill a pipeline of ten MACs"),
        /// MACs in a row that a write spends on the small tree over the metadata caches.
        cache_tree_levels: u32 = key("security.cache_tree_levels").within("1", "16").or("4", TABLE_3_1),
        /// The bits of a minor counter that are used. Fewer make overflows common enough to test.
        minor_bits: u32 = key("security.minor_bits").within("1", "7").or("7", "the dissertation, section 2.1.1"),
    }
}

impl UnitParams {
    pub fn checked(config: &Config, block: Bytes) -> Result<Self, ConfigError> {
        let params: Self = config.read()?;
        for (name, size, ways) in [
            ("counter", params.counter_cache, params.counter_ways),
            ("mac", params.mac_cache, params.mac_ways),
            ("tree", params.tree_cache, params.tree_ways),
        ] {
            let rule = format!(
                "security.{name}_cache ({size}) must be a multiple of security.{name}_ways x nvm.block"
            );
            config.require(size.0.is_multiple_of(block.0 * u64::from(ways)), rule)?;
        }
        Ok(params)
    }

    /// The time from the start of one write to the next, if each needs `macs` in a row.
    pub(crate) fn interval(&self, macs: u64) -> Cycles {
        Cycles(self.mac_latency.0 * if self.pipelined { macs.min(1) } else { macs })
    }
}
