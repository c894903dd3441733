//! The keys by which a scheme for volatile memory chooses its parts.

use crate::cache::MOST_BLOCKS_PER_LINE;
use crate::{
    Addressing, Arity, CacheDesign, CacheSize, ChannelShape, CounterFormat, Design, Encoding,
    MacFormat, MacPlace, Mode, TreeDesign, TreeKind, Update,
};
use engine::config::{Config, ConfigError, key};
use engine::params;
use units::{Bytes, CHUNK, Cycles, LINE, Ratio, SECTOR};

params! {
    /// The caches and engines of each memory partition, and the shape of its tree.
    pub struct SecurityParams {
        /// The counter cache of each partition.
        counter_cache: Bytes = key("security.counter_cache").within("128B", "64MiB").or("2KiB", TABLE_II),
        /// Ways of the counter cache.
        counter_ways: u32 = key("security.counter_ways").within("1", "1024").or("4", TABLE_II),
        /// The MAC cache of each partition.
        mac_cache: Bytes = key("security.mac_cache").within("128B", "64MiB").or("2KiB", TABLE_II),
        /// Ways of the MAC cache.
        mac_ways: u32 = key("security.mac_ways").within("1", "1024").or("4", TABLE_II),
        /// The cache of tree nodes in each partition.
        tree_cache: Bytes = key("security.tree_cache").within("128B", "64MiB").or("2KiB", TABLE_II),
        /// Ways of the tree cache.
        tree_ways: u32 = key("security.tree_ways").within("1", "1024").or("4", TABLE_II),
        /// Whether the counter, MAC and tree caches are one cache of their total size, with the counter cache's ways.
        unified: bool = key("security.unified_cache").or("false", TABLE_II),
        /// A line of a metadata cache. If it holds several blocks of metadata, it is sectored.
        line: Bytes = key("security.cache_line").within("32B", "128B").or("128B", TABLE_II),
        /// Blocks that each metadata cache can be fetching at once.
        mshrs: u32 = key("security.mshrs").within("1", "65536").or("256", TABLE_II),
        /// Children of a tree node, from the lowest level up. The last number holds for all above.
        arity: Arity = key("security.tree_arity").or("8", "assumed: the usual arity; Salus gives none"),
        /// Whether a parent learns of a change when its child is written back, or at once.
        update: Update = key("security.tree_update").or("lazy", "assumed: the usual choice for volatile memory"),
        /// The time to compute a MAC or a tree digest.
        mac_latency: Cycles = key("security.mac_latency").within("0", "100000").or("40", TABLE_II),
        /// The bytes that a partition's MAC engine takes in a cycle. With 0, it is too wide to be a bottleneck.
        mac_width: u32 = key("security.mac_width").within("0", "65536").or("0", "assumed: Salus gives MACs a latency but no rate"),
        /// The time through the AES pipeline.
        aes_latency: Cycles = key("security.aes_latency").within("0", "100000").or("40", "assumed: equal to the MAC latency; Salus gives none"),
        /// Pipelined AES engines in each partition of device memory, each taking 16 B a cycle.
        aes_engines: u32 = key("security.aes_engines").within("1", "64").or("1", TABLE_II),
        /// The rate of the AES engines in front of CXL memory, over that memory's bandwidth.
        cxl_aes_rate: Ratio = key("cxl.aes_rate").within("1/64", "64").or("1", "assumed: they keep up with the link; Salus gives neither their number nor their rate"),
        /// Whether data goes to the cores before its MAC and its counter have been verified.
        speculative: bool = key("security.speculative").or("false", "assumed: Salus does not say, and this is the safe choice"),
    }
}

params! {
    /// What metadata there is, and how it is laid out. The defaults are PSSM's.
    pub struct FormatParams {
        /// Counter mode, or XTS, which has no counters and so no tree.
        mode: Mode = key("security.cipher").or("counter", PSSM),
        /// Whether metadata follows the address within a partition, or the physical address.
        addressing: Addressing = key("security.addressing").or("partition", "PSSM, abstract"),
        /// The unit in which counters, MACs and tree nodes are laid out, fetched and verified.
        block: Bytes = key("security.metadata_block").within("32B", "128B").or("32B", PSSM),
        /// How the counters of a block are encoded.
        encoding: Encoding = key("security.counter_format").or("split", PSSM),
        /// The counters in a block.
        counters: u32 = key("security.counters_per_block").within("1", "512").or("32", SECTOR_OF_32),
        /// The bits of the major counter that split counters share.
        major_bits: u32 = key("security.major_bits").within("1", "64").or("32", SECTOR_OF_32),
        /// The bits of a minor counter, or of a monolithic one.
        minor_bits: u32 = key("security.minor_bits").within("1", "64").or("7", SECTOR_OF_32),
        /// The data that shares a counter. Writing a part of it encrypts the rest again.
        counter_coverage: Bytes = key("security.counter_coverage").within("32B", "256B").or("32B", SECTOR_OF_32),
        /// What protects the counters: a tree of hashes, a tree of counters, or nothing.
        tree: TreeKind = key("security.tree").or("hash", PSSM),
        /// Where MACs lie: in blocks of their own, in the data's ECC bits, or nowhere.
        mac: MacPlace = key("security.mac").or("blocks", PSSM),
        /// The bytes of a MAC.
        mac_bytes: u32 = key("security.mac_bytes").within("2", "16").or("4", MAC_OF_32),
        /// The data under one MAC. L2 then fetches as much at once, up to a line.
        mac_coverage: Bytes = key("security.mac_coverage").within("32B", "256B").or("32B", MAC_OF_32),
    }
}

params! {
    pub struct Repairs {
        /// Whether a design's flaws are repaired. With false it runs as published.
        enabled: bool = key("repairs").or("true", "sealsim's default: correct first"),
    }
}

const TABLE_II: &str = "Salus, table II";
const PSSM: &str = "PSSM, as Salus describes it in II-C";
const SECTOR_OF_32: &str = "PSSM, by Salus, IV-A1: a 32-bit major and 32 minors fill a sector";
const MAC_OF_32: &str = "PSSM, by Salus, II-A: 32 bits for each sector";
const AES_BLOCK: u32 = 16;
/// Error correction adds an eighth to the data.
const DATA_PER_ECC_BYTE: u64 = 8;
const LEAST_DIGEST_BYTES: usize = 4;
/// So that no version comes round again in a simulation.
const LEAST_VERSION_BITS: u32 = 32;

impl SecurityParams {
    /// A design with these caches, and a hash tree of this shape over 32 B blocks.
    pub fn design(&self, counters: CounterFormat, counter_coverage: u64, mac: MacFormat) -> Design {
        let size = |bytes, ways| CacheSize { bytes, ways };
        let sizes = [
            size(self.counter_cache, self.counter_ways),
            size(self.tree_cache, self.tree_ways),
            size(self.mac_cache, self.mac_ways),
            CacheSize::default(),
        ];
        Design {
            block: SECTOR as usize,
            mode: Mode::Counter,
            counters,
            counter_coverage,
            counter_bytes: SECTOR as usize,
            tree: TreeDesign {
                kind: TreeKind::Hash,
                update: self.update,
                arity: self.arity.clone(),
                root_is_a_node: true,
                macs_in_sideband: false,
            },
            mac,
            caches: CacheDesign {
                sizes,
                is_unified: self.unified,
                blocks_per_line: (self.line.0 / SECTOR) as u32,
                mshrs: self.mshrs,
            },
        }
    }

    /// Refuses caches and a tree that do not fit a design's blocks.
    pub fn check(&self, config: &Config, design: &Design) -> Result<(), ConfigError> {
        let Self { line, .. } = *self;
        let blocks = line.0 / design.block as u64;
        let is_whole =
            line.0.is_power_of_two() && (1..=MOST_BLOCKS_PER_LINE as u64).contains(&blocks);
        let rule =
            "security.cache_line must be 32B, 64B or 128B, and at least security.metadata_block";
        config.require(is_whole, rule)?;
        for (name, size) in ["counter", "tree", "mac"].into_iter().zip(design.caches.sizes) {
            let (owner, ways) =
                if self.unified { ("counter", self.counter_ways) } else { (name, size.ways) };
            let rule = format!(
                "security.{name}_cache ({}) must be a multiple of security.{owner}_ways x {line}",
                size.bytes
            );
            config.require(size.bytes.0.is_multiple_of(line.0 * u64::from(ways)), rule)?;
        }
        design.tree.arity.0.iter().try_for_each(|&arity| check_arity(config, design, arity))
    }

    /// The bytes that a channel's AES engines cover in a core cycle.
    pub fn aes_rate(&self, channel: &ChannelShape) -> f64 {
        if channel.is_cxl {
            self.cxl_aes_rate.0 * channel.bytes_per_cycle
        } else {
            f64::from(self.aes_engines * AES_BLOCK)
        }
    }

    pub fn mac_rate(&self, channel: &ChannelShape) -> f64 {
        match self.mac_width {
            0 => (4.0 * channel.bytes_per_cycle).max(LINE as f64),
            width => width.into(),
        }
    }
}

impl FormatParams {
    /// Refuses parts that do not fit together.
    pub fn design(&self, config: &Config, shared: &SecurityParams) -> Result<Design, ConfigError> {
        for (name, value) in [
            ("metadata_block", self.block.0),
            ("counters_per_block", self.counters.into()),
            ("counter_coverage", self.counter_coverage.0),
            ("mac_coverage", self.mac_coverage.0),
        ] {
            config.require(
                value.is_power_of_two(),
                format!("security.{name} must be a power of two"),
            )?;
        }
        let counters = match self.encoding {
            Encoding::Monolithic => CounterFormat::monolithic(self.counters, self.minor_bits),
            Encoding::Split => {
                CounterFormat::split(self.counters, self.major_bits, self.minor_bits)
            }
            Encoding::Morphing => CounterFormat::morphing(self.counters, self.minor_bits),
        };
        let coverage = if self.mac == MacPlace::None { SECTOR } else { self.mac_coverage.0 };
        let mac = MacFormat { place: self.mac, bytes: self.mac_bytes as usize, coverage };
        let mut design = shared.design(counters, self.counter_coverage.0, mac);
        design.block = self.block.0 as usize;
        design.counter_bytes = design.block;
        design.caches.blocks_per_line = (shared.line.0 / self.block.0) as u32;
        design.mode = self.mode;
        design.tree.kind = if self.mode == Mode::Xts { TreeKind::None } else { self.tree };
        let room = coverage / DATA_PER_ECC_BYTE;
        let rule = format!(
            "the ECC bits of security.mac_coverage hold {room} bytes, and security.mac_bytes is {}",
            mac.bytes
        );
        config.require(self.mac != MacPlace::Ecc || mac.bytes as u64 <= room, rule)?;
        if self.mode == Mode::Counter {
            check_counters(config, &design)?;
        }
        shared.check(config, &design)?;
        Ok(design)
    }
}

fn check_counters(config: &Config, design: &Design) -> Result<(), ConfigError> {
    let format = design.counters;
    let room = design.payload_bytes() as u32 * 8;
    let beside = if design.payload_bytes() < design.block { " beside its MAC" } else { "" };
    let rule = format!(
        "security.counters_per_block of security.minor_bits, with their major, take {} bits, \
         and security.metadata_block has {room}{beside}",
        format.bits()
    );
    config.require(format.bits() <= room, rule)?;
    let rule = format!(
        "a counter must have {LEAST_VERSION_BITS} bits in all, or its pads would come round again; \
         raise security.minor_bits or security.major_bits"
    );
    config.require(format.major_bits + format.minor_bits >= LEAST_VERSION_BITS, rule)?;
    let (is_in_range, rule) = match format.encoding {
        Encoding::Monolithic => (true, ""),
        Encoding::Split => {
            (format.minor_bits <= 32, "split counters take security.minor_bits up to 32")
        }
        Encoding::Morphing => (
            (2..=7).contains(&format.minor_bits) && (2..=256).contains(&format.minors),
            "morphing counters take security.minor_bits from 2 to 7, and 2 to 256 in a block",
        ),
    };
    config.require(is_in_range, rule)?;
    let rule = "security.counters_per_block x security.counter_coverage must be at least 256B";
    config.require(design.block_coverage() >= CHUNK, rule)
}

fn check_arity(config: &Config, design: &Design, arity: u32) -> Result<(), ConfigError> {
    let (most, each) = match design.tree.kind {
        TreeKind::None => return Ok(()),
        TreeKind::Hash => (design.block / LEAST_DIGEST_BYTES, "digests of 4 bytes"),
        TreeKind::Counter if design.node_counters(arity) == design.counters => return Ok(()),
        TreeKind::Counter => (design.payload_bytes() * 4 - 32, "minors of 2 bits"),
    };
    let rule = format!(
        "security.tree_arity is {arity}, and a node of {} holds at most {most} {each}",
        Bytes(design.block as u64)
    );
    config.require(arity as usize <= most, rule)
}
