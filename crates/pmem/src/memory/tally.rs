use audit::Content;
use engine::Stats;

/// Why a block moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Data,
    Reencryption,
    Counter,
    Mac,
    Tree,
    TreeOfCounters,
    Shadow,
    /// Thoth's partial updates buffer.
    Pub,
    /// Dolos's WPQ, as it is flushed.
    WpqEntry,
    WpqMac,
    Vault,
    VaultAddress,
    VaultMac,
    /// The metadata caches, as they are flushed.
    MetadataFlush,
}

/// Why a MAC is computed.
#[derive(Clone, Copy, Debug)]
pub enum Hashing {
    Data,
    TreeCheck,
    TreeUpdate,
    CacheTree,
    Wpq,
    Vault,
    SecondLevel,
}

/// Work done since the machine was built.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub reads: [u64; CLASSES.len()],
    pub writes: [u64; CLASSES.len()],
    pub pads: u64,
    macs: [u64; HASHINGS.len()],
}

const CLASSES: [&str; 14] = [
    "data",
    "reencryption",
    "counter",
    "mac",
    "tree",
    "tree",
    "shadow",
    "pub",
    "wpq",
    "wpq",
    "vault",
    "vault_address",
    "vault_mac",
    "metadata_flush",
];
const HASHINGS: [&str; 7] =
    ["data", "tree_check", "tree_update", "cache_tree", "wpq", "vault", "second_level"];

impl Class {
    #[inline]
    pub(super) fn content(self) -> Content {
        match self {
            Self::Data | Self::Reencryption | Self::WpqEntry | Self::Vault => Content::Data,
            Self::Counter => Content::Counter,
            Self::Mac | Self::WpqMac | Self::VaultMac => Content::Mac,
            Self::Tree | Self::TreeOfCounters => Content::Tree,
            Self::Shadow | Self::Pub | Self::VaultAddress | Self::MetadataFlush => Content::Log,
        }
    }

    /// Whether its bytes decide what the machine does, so that even a timed run must keep them.
    #[inline]
    pub(super) fn steers(self) -> bool {
        matches!(self.content(), Content::Counter | Content::Log)
            || matches!(self, Self::TreeOfCounters | Self::WpqEntry)
    }
}

/// Gives the traffic of each class but data in bytes, from the counts of blocks in `stats`.
pub fn report_security_bytes(block_bytes: u64, stats: &mut Stats) {
    let mut kinds = CLASSES[Class::Data as usize + 1..].to_vec();
    kinds.dedup();
    for kind in kinds {
        let [reads, writes] =
            ["reads", "writes"].map(|to| stats.count(&format!("nvm.{kind}_{to}")));
        stats.add(format!("security.{kind}_bytes"), (reads + writes) * block_bytes);
        stats.add("security.bytes", (reads + writes) * block_bytes);
    }
}

impl Tally {
    #[inline]
    pub fn hash(&mut self, why: Hashing, macs: u64) {
        self.macs[why as usize] += macs;
    }

    pub fn report(&self, stats: &mut Stats) {
        for (direction, counts) in [("reads", &self.reads), ("writes", &self.writes)] {
            for (class, &count) in CLASSES.iter().zip(counts) {
                stats.add(format!("nvm.{class}_{direction}"), count);
                stats.add(format!("nvm.{direction}"), count);
                stats.add("nvm.requests", count);
            }
        }
        for (why, count) in HASHINGS.iter().zip(self.macs) {
            stats.add(format!("macs.{why}"), count);
            stats.add("macs.total", count);
        }
        stats.add("pads", self.pads);
    }
}
