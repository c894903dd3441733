//! What a machine with a battery does with its metadata caches (Horus, section 4.2.1).
//!
//! Under an eager tree, dirty blocks go to their own places. Under a lazy tree the root is stale,
//! so they go to an area of their own with their addresses, and a small tree vouches for them.

use super::cache::{Entry, MetadataCache};
use super::cache_tree::{CacheTree, Digest};
use super::layout::TREE;
use super::{TreeKind, Unit};
use crate::memory::{Block, Bus, Class, Hashing, Powered, Write};
use secure::Suite;
use units::NvmAddr;

#[derive(Clone)]
pub struct MetadataFlush {
    blocks: NvmAddr,
    addresses: NvmAddr,
    /// The bytes of the area, and of the caches that it serves.
    pub area_bytes: u64,
    pub cache_bytes: u64,
    // Persistent registers.
    count: usize,
    root: Digest,
}

impl MetadataFlush {
    pub fn new<S: Suite>(unit: &mut Unit<S>) -> Self {
        let places = unit.caches().map(MetadataCache::places).sum::<usize>() as u64;
        let layout = &mut unit.tree.layout;
        let (block_bytes, before) = (layout.addr(1).0, layout.metadata_bytes());
        let (mut blocks, mut addresses) = Default::default();
        if unit.tree.kind != TreeKind::Eager {
            blocks = layout.reserve(places);
            addresses = layout.reserve((places * 8).div_ceil(block_bytes));
        }
        let (area_bytes, cache_bytes) = (layout.metadata_bytes() - before, places * block_bytes);
        Self { blocks, addresses, area_bytes, cache_bytes, count: 0, root: Digest::default() }
    }

    pub fn flush<S: Suite>(&mut self, unit: &mut Unit<S>, bus: &mut Bus) -> Powered<()> {
        let dirty = unit.empty_caches();
        let (layout, size) = (&unit.tree.layout, bus.block_bytes as u64);
        if unit.tree.kind == TreeKind::Eager {
            return dirty.into_iter().try_for_each(|(block, bytes)| {
                let class =
                    layout.shape.node_at(block).map_or(Class::Mac, |node| unit.tree.class(node));
                bus.write(&Write::new(layout.addr(block), class, bytes), bus.now)
            });
        }
        let mut next = self.blocks;
        for (index, group) in (0..).zip(dirty.chunks(bus.words_per_block())) {
            for &(_, bytes) in group {
                bus.write(&Write::new(next, Class::MetadataFlush, bytes), bus.now)?;
                next = next + size;
            }
            let addresses = Block::of_words(group.iter().map(|&(block, _)| block));
            let write = Write::new(self.addresses + index * size, Class::MetadataFlush, addresses);
            bus.write(&write, bus.now)?;
        }
        (self.count, self.root) = (dirty.len(), root_over(unit, bus, &dirty));
        Ok(())
    }

    /// Puts the flushed blocks back in the caches, dirty.
    pub fn restore<S: Suite>(&self, unit: &mut Unit<S>, bus: &mut Bus) {
        let (per_block, size) = (bus.words_per_block(), bus.block_bytes as u64);
        let (mut dirty, mut addresses) = (Vec::new(), Block::ZERO);
        for index in 0..self.count {
            if index % per_block == 0 {
                bus.auditor.begin("recovery");
                let at = self.addresses + (index / per_block) as u64 * size;
                addresses = bus.read_plain(at, Class::MetadataFlush);
            }
            let bytes = bus.read_plain(self.blocks + index as u64 * size, Class::MetadataFlush);
            dirty.push((addresses.word(index % per_block), bytes));
        }
        let genuine = root_over(unit, bus, &dirty) == self.root;
        bus.check(genuine, "check of the flushed metadata", self.blocks);
        for (block, bytes) in dirty.into_iter().filter(|_| genuine) {
            let cache = match unit.tree.layout.shape.node_at(block) {
                Some(node) => &mut unit.tree.caches[node.level.min(1)],
                None => &mut unit.macs,
            };
            cache.install(block, Entry::dirty(bytes));
        }
    }
}

/// The blocks are in a fixed order here, so a leaf covers eight neighbours in the list.
fn root_over<S: Suite>(unit: &Unit<S>, bus: &mut Bus, dirty: &[(u64, Block)]) -> Digest {
    let (crypto, mut tree) = (&unit.tree.crypto, CacheTree::new::<S>(dirty.len().div_ceil(8)));
    for (index, (block, bytes)) in dirty.iter().enumerate() {
        let digest = CacheTree::digest(crypto, *block, bytes, bus.block_bytes);
        tree.set(crypto, index / 8, index as u64, Some(digest));
    }
    bus.tally.hash(Hashing::CacheTree, TREE.widths(dirty.len() as u64).sum());
    tree.root()
}
