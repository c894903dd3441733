//! One protected memory channel: its metadata, its cipher and their engines.
//!
//! [`Partition::read`] and [`Partition::write`] do everything. A scheme with a mechanism of its own
//! takes their steps apart: counters, then versions, then `open` or `seal`.

mod addressing;
mod counters;
mod data;
mod macs;
mod port;

pub use addressing::{Addressing, Interleave};
pub use counters::{Counters, Versions};
pub use data::{Opened, Sealed};

use crate::{
    Bus, CacheSize, Cipher, Design, Extent, Kind, MacBlock, Metadata, MetadataStatistics,
    SecurityParams, StorageStatistics, Suite, TreeKind,
};
use addressing::AddressMap;
use audit::Sector;
use engine::{Resource, Stats, Task};
use port::Wiring;
use std::sync::Arc;
use units::{ChannelId, LocalAddr, PAGE, SECTOR};

/// What a channel holds before any metadata.
#[derive(Clone, Copy, Debug)]
pub struct ChannelShape {
    pub id: ChannelId,
    pub data_bytes: u64,
    /// Sectors after the data in which the machine keeps its mappings, and that the tree can cover.
    pub table_bytes: u64,
    /// The part of a whole channel that this is.
    pub share: f64,
    /// The most that it carries in a core cycle.
    pub bytes_per_cycle: f64,
    pub is_cxl: bool,
}

/// What a scheme adds to a partition.
#[derive(Clone)]
pub struct Extras<S: Suite> {
    /// A table of the scheme's own, which starts as zeros and which the tree covers.
    pub table_bytes: u64,
    pub table_cache: CacheSize,
    /// MACs of its own, which share the MAC cache.
    pub macs: u64,
    /// Fills the room that MACs leave in their block, from the version of the last that was made.
    pub mac_trailer: Option<MacTrailer<S>>,
}

type MacTrailer<S> = Arc<dyn Fn(&mut MacBlock<S>, u64) + Send + Sync>;

#[derive(Clone)]
pub struct Partition<S: Suite> {
    metadata: Metadata<S, Task>,
    cipher: Cipher<S>,
    map: AddressMap,
    wiring: Wiring,
    aes: Resource,
    mac_trailer: Option<MacTrailer<S>>,
    overflows: u64,
}

impl<S: Suite> Default for Extras<S> {
    fn default() -> Self {
        Self { table_bytes: 0, table_cache: CacheSize::default(), macs: 0, mac_trailer: None }
    }
}

impl<S: Suite> Partition<S> {
    /// With `interleave`, metadata follows the physical address.
    pub fn new(
        bus: &mut Bus<'_, S>,
        params: &SecurityParams,
        mut design: Design,
        shape: ChannelShape,
        interleave: Option<Arc<dyn Interleave>>,
        extras: Extras<S>,
    ) -> Self {
        let aes = bus.plan.add_resource("aes_engine", params.aes_rate(&shape), params.aes_latency);
        let hash = bus.plan.add_resource("mac_engine", params.mac_rate(&shape), params.mac_latency);
        let map = AddressMap { channel: shape.id, data_bytes: shape.data_bytes, interleave };
        let block = design.block as u64;
        design.caches.sizes[Kind::Table as usize] = extras.table_cache;
        let extent = Extent {
            first: shape.data_bytes / block,
            data_bytes: shape.data_bytes * map.sharers(),
            mapping_blocks: shape.table_bytes / SECTOR,
            table_blocks: extras.table_bytes.div_ceil(design.payload_bytes() as u64),
            extra_macs: extras.macs,
            mac_alignment: PAGE / block,
        };
        let wiring = Wiring {
            channel: shape.id,
            block: block as u32,
            hash,
            speculative: params.speculative,
            has_counting_nodes: design.tree.kind == TreeKind::Counter,
        };
        let suite = &bus.off_chip.suite;
        Self {
            cipher: Cipher::new(suite, design.mode),
            metadata: Metadata::new(design, extent, suite.clone()),
            map,
            wiring,
            aes,
            mac_trailer: extras.mac_trailer,
            overflows: 0,
        }
    }

    #[inline]
    pub fn design(&self) -> &Design {
        &self.metadata.design
    }

    /// Gives a byte of the scheme's table, verified by the tree, and stores what `edit` makes of it.
    #[inline]
    pub fn edit_table(
        &mut self,
        bus: &mut Bus<'_, S>,
        index: u64,
        edit: impl FnOnce(u8) -> u8,
    ) -> (u8, Task) {
        let port = &mut self.wiring.on(bus);
        let per_block = self.design().payload_bytes() as u64;
        let leaf = self.metadata.layout.leaf(Kind::Table, index / per_block);
        let slot = self.metadata.fetch(port, leaf);
        let ready = self.metadata.caches[slot].ready;
        let byte = &mut self.metadata.caches.bytes_mut(slot)[(index % per_block) as usize];
        let old = std::mem::replace(byte, edit(*byte));
        if *byte != old {
            self.metadata.update(port, leaf, slot);
        }
        self.metadata.write_back(port);
        (old, ready)
    }

    /// Reads a sector of the machine's mappings, verified by the tree.
    pub fn read_mapping(&mut self, bus: &mut Bus<'_, S>, addr: LocalAddr) -> (Sector, Task) {
        let port = &mut self.wiring.on(bus);
        let mut sector = Sector::default();
        let ready = self.metadata.read_through(port, self.mapping_leaf(addr), &mut sector);
        self.metadata.write_back(port);
        (sector, ready)
    }

    pub fn write_mapping(
        &mut self,
        bus: &mut Bus<'_, S>,
        addr: LocalAddr,
        value: Sector,
        after: Task,
    ) -> Task {
        let port = &mut self.wiring.on(bus);
        let written = self.metadata.write_through(port, self.mapping_leaf(addr), &value, after);
        self.metadata.write_back(port);
        written
    }

    /// Counts an overflow that a scheme handled itself.
    pub fn count_overflow(&mut self, bus: &mut Bus<'_, S>) {
        bus.off_chip.overflows += 1;
        self.overflows += 1;
    }

    /// `memory` names the memory that this channel belongs to.
    pub fn report(&self, memory: &str, stats: &mut Stats) {
        let Metadata { design, layout, caches, .. } = &self.metadata;
        for (name, accesses, misses) in caches.counts() {
            stats.add(MetadataStatistics::CACHE.of([memory, name, "accesses"]), accesses);
            stats.add(MetadataStatistics::CACHE.of([memory, name, "misses"]), misses);
        }
        // Hardware would keep one copy of what the partitions share.
        let stored = layout.blocks() * design.block as u64 / self.map.sharers();
        stats.add(MetadataStatistics::BYTES.of([memory]), stored);
        stats.add(StorageStatistics::OFF_CHIP_BYTES, stored);
        stats.add(MetadataStatistics::COUNTER_OVERFLOWS.of([memory]), self.overflows);
        let levels = MetadataStatistics::TREE_LEVELS.of([memory]);
        stats.add(&levels, (layout.shape.levels() as u64 - 1).saturating_sub(stats.count(&levels)));
        let root = if design.tree.kind == TreeKind::None { 0 } else { design.block as u64 };
        stats.add(StorageStatistics::ON_CHIP_BYTES, caches.total_bytes() + root);
    }

    /// Each sector of mappings has a block to itself.
    fn mapping_leaf(&self, addr: LocalAddr) -> crate::Node {
        self.metadata.layout.leaf(Kind::Mapping, (addr.0 - self.map.data_bytes) / SECTOR)
    }
}
