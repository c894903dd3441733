use engine::config::{Config, ConfigError, key};
use engine::{choice, params};
use units::{Bytes, Cycles, Frequency, PAGE, Ratio};

pub const TABLE_3_1: &str = "Dolos, table 3.1";
const STREAMER: &str = "the L2 streamer of Intel's optimisation manual";

choice! {
    pub enum Prefetching {
        None = "none",
        NextLine = "next-line",
        Stream = "stream",
        Stride = "stride",
    }
}

choice! {
    pub enum Placing {
        FirstUse = "first-use",
        Random = "random",
    }
}

params! {
    pub struct CpuParams {
        /// Copies of a single-threaded program, each on a core with its own range of memory. A program with several threads or processes runs once, with a core for each.
        cores: u32 = key("cores").within("1", "64").or("1", TABLE_3_1),
        /// The clock of the cores, the caches and the security unit.
        clock: Frequency = key("core.clock").within("100MHz", "20GHz").or("4GHz", TABLE_3_1),
        /// Instructions a cycle while nothing stalls.
        ipc: Ratio = key("core.ipc").within("0.05", "16").or("2", "assumed: half of a four-wide core's peak; the dissertation gives no width"),
        /// Instructions that may follow a miss before it must have ended.
        window: u32 = key("core.window").within("1", "4096").or("192", "assumed: the reorder buffer of gem5's out-of-order core"),
        /// Misses that a core may have in flight.
        mshrs: u32 = key("core.mshrs").within("1", "256").or("16", "assumed: as in recent x86 cores"),
        /// Whether a store that misses leaves the window at once, and holds only its MSHR. A fence still waits for it.
        buffered_stores: bool = key("core.buffered_stores").or("true", "as in ChampSim and Ramulator 2"),
        /// Blocks in which a core can gather non-temporal stores at once. With more streams than this, blocks leave half written.
        write_combining_buffers: u32 = key("core.write_combining_buffers").within("1", "256").or("16", "Intel's Golden Cove core, which combines writes in its 16 fill buffers; the dissertation gives none"),
        /// The L1 data cache of each core.
        l1_size: Bytes = key("l1.size").within("64B", "16MiB").or("32KiB", TABLE_3_1),
        /// Ways of L1.
        l1_ways: u32 = key("l1.ways").within("1", "64").or("2", TABLE_3_1),
        /// The time to look in L1.
        l1_latency: Cycles = key("l1.latency").within("0", "10000").or("2", TABLE_3_1),
        /// The L2 cache of each core.
        l2_size: Bytes = key("l2.size").within("64B", "64MiB").or("512KiB", TABLE_3_1),
        /// Ways of L2.
        l2_ways: u32 = key("l2.ways").within("1", "64").or("8", TABLE_3_1),
        /// The time to look in L2.
        l2_latency: Cycles = key("l2.latency").within("0", "10000").or("20", TABLE_3_1),
        /// What L2 fetches, within the page, after a miss in L1: the next blocks, those ahead of a rising or falling stream, or those ahead at a stride that has repeated.
        prefetcher: Prefetching = key("l2.prefetcher").or("none", "Dolos, table 3.1, which names none"),
        /// The most blocks that one miss prefetches.
        prefetch_degree: u32 = key("l2.prefetch_degree").within("1", "64").or("2", STREAMER),
        /// How many blocks, or strides, the prefetcher may run ahead of a stream.
        prefetch_distance: u32 = key("l2.prefetch_distance").within("1", "64").or("20", STREAMER),
        /// The pages in which the prefetcher can follow a stream at once.
        prefetch_streams: u32 = key("l2.prefetch_streams").within("1", "1024").or("32", STREAMER),
        /// The last-level cache, which the cores share.
        llc_size: Bytes = key("llc.size").within("64B", "512MiB").or("8MiB", TABLE_3_1),
        /// Ways of the last-level cache.
        llc_ways: u32 = key("llc.ways").within("1", "64").or("16", TABLE_3_1),
        /// The time to look in the last-level cache.
        llc_latency: Cycles = key("llc.latency").within("0", "10000").or("32", TABLE_3_1),
        /// Writes that may be on their way from the caches to the WPQ, or through DRAM's controllers.
        queue: u32 = key("controller.queue").within("1", "1024").or("64", "assumed: the dissertation gives none"),
        /// Where a program's 4 KiB pages lie: side by side in the order of their first use, or all over memory.
        placing: Placing = key("pages.placement").or("first-use", "assumed: a pool lies in one extent of persistent memory"),
        /// The instructions of each copy of the program, in all its threads, that only warm the machine.
        warmup_instructions: u64 = key("warmup.instructions").or("0", "sealsim's default: the whole run counts"),
    }
}

/// The cores and caches of a machine, and what they must know of its memory.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub cpu: &'a CpuParams,
    pub block_bytes: u64,
    pub memory_bytes: u64,
    /// The key that gives those.
    pub size_key: &'static str,
    pub is_eadr: bool,
    /// Whether the cores run threads in one memory.
    pub has_threads: bool,
}

impl CpuParams {
    /// The size and the ways of L1, L2 and the last level.
    pub(crate) fn caches(&self) -> [(Bytes, u32); 3] {
        [(self.l1_size, self.l1_ways), (self.l2_size, self.l2_ways), (self.llc_size, self.llc_ways)]
    }
}

impl Shape<'_> {
    pub fn check(&self, config: &Config) -> Result<(), ConfigError> {
        let size = self.size_key;
        let is_whole = self.memory_bytes.is_multiple_of(4 * PAGE);
        config.require(is_whole, format!("{size} must be a multiple of 16KiB"))?;
        let has_room = self.memory_bytes >= PAGE * u64::from(self.cpu.cores);
        config.require(has_room, format!("{size} must give each of the cores at least 4KiB"))?;
        let block = Bytes(self.block_bytes);
        for (name, (size, ways)) in ["l1", "l2", "llc"].into_iter().zip(self.cpu.caches()) {
            let rule = format!("{name}.size ({size}) must be a multiple of {name}.ways x {block}");
            config.require(size.0.is_multiple_of(block.0 * u64::from(ways)), rule)?;
        }
        Ok(())
    }

    /// The blocks that all the caches hold together.
    pub fn cached_blocks(&self) -> u64 {
        let CpuParams { cores, l1_size, l2_size, llc_size, .. } = self.cpu;
        (u64::from(*cores) * (l1_size.0 + l2_size.0) + llc_size.0) / self.block_bytes
    }

    /// The programs that run side by side.
    pub fn copies(&self) -> u64 {
        if self.has_threads { 1 } else { self.cpu.cores.into() }
    }

    /// The memory of each copy. With several, an odd number of pages keeps like addresses of
    /// different cores out of the same cache sets.
    pub fn range_bytes(&self) -> u64 {
        let pages = self.memory_bytes / PAGE / self.copies();
        PAGE * if self.copies() == 1 { pages } else { (pages - 1) | 1 }
    }
}
