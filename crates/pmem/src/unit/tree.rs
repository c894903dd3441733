//! The counters and the integrity tree over them, with their caches.
//!
//! What is cached is trusted, and a miss is verified against its parent. A parent's field vouches
//! for a child: its digest in a Merkle tree, or the version in its MAC in a tree of counters.

use super::UnitParams;
use super::cache::{Entry, MetadataCache};
use super::cache_tree::{CacheTree, Digest};
use super::layout::{ARITY, Layout};
use super::shadow::Shadow;
use crate::crypto::{Crypto, Nonce, Purpose};
use crate::memory::{Block, Bus, COUNTER_BYTES, Class, Hashing, Write};
use audit::Sector;
use engine::Way;
use secure::{Mac, Node, Suite, Weakness};
use std::collections::VecDeque;
use units::{Bytes, Cycles, NvmAddr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeKind {
    /// A write updates every level, and the root.
    Eager,
    /// A parent learns of a change when its child is written back.
    Lazy,
    /// A lazy tree of counters. A node is persisted whenever a version reaches a multiple of this.
    Counters { stop_loss: u64 },
}

#[derive(Clone)]
pub struct Tree<S: Suite> {
    pub layout: Layout,
    pub kind: TreeKind,
    /// The counter cache, and the cache of all levels above.
    pub caches: [MetadataCache; 2],
    pub crypto: Crypto<S>,
    /// A persistent register, which holds the top node's field.
    pub(super) root: Block,
    pub(super) shadow: Option<Shadow>,
    /// With a shadow table, a lazy tree has this as well. Only its root is persistent.
    pub(super) cache_tree: Option<CacheTree>,
    /// For each level, a block under which nothing has been written.
    untouched: Vec<Block>,
    mac_latency: Cycles,
    // These three are empty between operations.
    evicted: VecDeque<(Node, Entry)>,
    due: Vec<Node>,
    modified: Vec<Held>,
}

/// A cached block. It is valid until the next fetch.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    cache: usize,
    way: Way,
}

/// A block as it lies in memory. In a tree of counters, its MAC travels with it.
#[derive(Clone, Copy)]
pub struct Stored {
    pub bytes: Block,
    sideband: Sector,
}

const SIDEBAND_MAC: usize = 8;

impl<S: Suite> Tree<S> {
    pub fn new(
        params: &UnitParams,
        block: Bytes,
        mut layout: Layout,
        crypto: Crypto<S>,
        kind: TreeKind,
        shadowed: bool,
    ) -> Self {
        let caches = [
            MetadataCache::new(params.counter_cache, params.counter_ways, block),
            MetadataCache::new(params.tree_cache, params.tree_ways, block),
        ];
        let places: usize = caches.iter().map(MetadataCache::places).sum();
        let sets = caches.iter().map(MetadataCache::sets).sum();
        let shadow_blocks = (places as u64 * 8).div_ceil(block.0);
        let mut tree = Self {
            shadow: shadowed.then(|| Shadow::new(layout.reserve(shadow_blocks), places)),
            cache_tree: (shadowed && kind != TreeKind::Eager).then(|| CacheTree::new::<S>(sets)),
            layout,
            kind,
            caches,
            crypto,
            root: Block::ZERO,
            untouched: Vec::new(),
            mac_latency: params.mac_latency,
            evicted: VecDeque::new(),
            due: Vec::new(),
            modified: Vec::new(),
        };
        tree.untouched = tree.layout.shape.untouched(Block::ZERO, |level, child| {
            let (mut parent, digest) = (Block::ZERO, tree.digest(Node { level, index: 0 }, child));
            for slot in (0..ARITY as usize).filter(|_| !tree.has_versions()) {
                digest.store(parent.field_mut(slot, tree.layout.field_bytes()));
            }
            parent
        });
        tree.root = tree.untouched[tree.layout.shape.levels()];
        tree
    }

    /// Brings a verified block into its cache.
    #[inline]
    pub fn fetch(&mut self, bus: &mut Bus, node: Node) -> Held {
        let cache = node.level.min(1);
        match self.caches[cache].find(self.layout.shape.place(node)) {
            Some(way) => Held { cache, way },
            None => self.fill(bus, node),
        }
    }

    /// A block that is cached, without counting that as a use.
    #[inline]
    pub fn peek(&self, node: Node) -> Option<Held> {
        let cache = node.level.min(1);
        self.caches[cache].peek(self.layout.shape.place(node)).map(|way| Held { cache, way })
    }

    /// Must follow a change to a counter block. Gives the time when all that it needs is on chip.
    #[inline]
    pub fn update(&mut self, bus: &mut Bus, mut node: Node, mut held: Held) -> Cycles {
        let mut ready = self[held].ready;
        self.modify(held);
        while self.kind == TreeKind::Eager {
            let (digest, width) = (self.digest(node, &self[held].bytes), self.layout.field_bytes());
            bus.tally.hash(Hashing::TreeUpdate, 1);
            let Some(parent) = self.layout.shape.parent(node) else {
                digest.store(self.root.field_mut(0, width));
                break;
            };
            let slot = self.layout.shape.slot(node);
            held = self.fetch(bus, parent);
            digest.store(self[held].bytes.field_mut(slot, width));
            self.modify(held);
            (node, ready) = (parent, ready.max(self[held].ready));
        }
        ready
    }

    /// Writes a block to memory if it is cached and dirty. Gives the time when that can be done.
    #[inline]
    pub fn persist(&mut self, bus: &mut Bus, node: Node) -> Cycles {
        if self.peek(node).is_none_or(|held| !self[held].dirty) {
            return bus.now;
        }
        let parent = self.parent_to_update(bus, node);
        // If the parent has taken its place, it is being written back anyway.
        if let Some(held) = self.peek(node) {
            let bytes = self[held].bytes;
            self[held].mark_clean();
            self[held].stored = self.stored_digest(node, &bytes);
            self.write_back(bus, node, bytes, parent);
        }
        parent.map_or(bus.now, |parent| self[parent].ready)
    }

    /// Ends an operation: writes what it has evicted, and records what it has left dirty.
    #[inline]
    pub fn settle(&mut self, bus: &mut Bus) {
        loop {
            if let Some(&(node, _)) = self.evicted.front() {
                let parent = self.parent_to_update(bus, node);
                let (_, entry) = self.evicted.pop_front().expect("only ancestors were fetched");
                self.write_back(bus, node, entry.bytes, parent);
            } else if let Some(node) = self.due.pop() {
                self.persist(bus, node);
            } else {
                break;
            }
        }
        while let Some(held) = self.modified.pop() {
            if self[held].dirty {
                let (block, place) = (self.caches[held.cache].block(held.way), self.place(held));
                self.shadow.iter_mut().for_each(|shadow| shadow.list(bus, place, block));
                self.cover(held);
            }
        }
    }

    /// Reads a block from memory, and does not verify it.
    pub fn load(&self, bus: &mut Bus, node: Node) -> (Stored, Cycles) {
        let (addr, class) = (self.addr(node), self.class(node));
        let untouched = &self.untouched[node.level];
        let (bytes, arrived) = bus.read(addr, class, || *untouched);
        let sideband = match self.has_versions() {
            true => bus.read_sideband(addr, class, || self.sideband(node, untouched, 0)),
            false => Sector::default(),
        };
        (Stored { bytes, sideband }, arrived)
    }

    #[inline]
    pub fn addr(&self, node: Node) -> NvmAddr {
        self.layout.addr(self.layout.shape.place(node))
    }

    #[inline]
    pub fn class(&self, node: Node) -> Class {
        match node.level {
            0 => Class::Counter,
            _ if self.has_versions() => Class::TreeOfCounters,
            _ => Class::Tree,
        }
    }

    /// Raises an alarm unless `parent`, or the root, vouches for a block.
    pub(super) fn check(&self, bus: &mut Bus, node: Node, stored: &Stored, parent: Option<&Block>) {
        let (parent, slot) = (parent.unwrap_or(&self.root), self.layout.shape.slot(node));
        let vouches = match self.has_versions() {
            true => self.has_version(node, stored, parent.word(slot)),
            false => {
                let field = parent.field(slot, self.layout.field_bytes());
                self.digest(node, &stored.bytes).verify(field)
            }
        };
        bus.tally.hash(Hashing::TreeCheck, 1);
        bus.check(vouches || bus.has(Weakness::NoTree), "tree check", self.addr(node));
    }

    pub(super) fn has_version(&self, node: Node, stored: &Stored, version: u64) -> bool {
        self.version_mac(node, &stored.bytes, version).verify(&stored.sideband[..SIDEBAND_MAC])
    }

    #[inline]
    pub(super) fn digest(&self, node: Node, bytes: &Block) -> Mac<S> {
        self.crypto.mac(Purpose::Node, Nonce::count(node.level as u64), &bytes[..self.used(node)])
    }

    pub(super) fn stored_digest(&self, node: Node, bytes: &Block) -> Digest {
        let digest = |_| {
            CacheTree::digest(&self.crypto, self.layout.shape.place(node), bytes, self.used(node))
        };
        self.cache_tree.as_ref().map(digest).unwrap_or_default()
    }

    /// Brings the small tree up to date with a cached block.
    pub(super) fn cover(&mut self, held: Held) {
        let block = self.caches[held.cache].block(held.way);
        if let Some(node) = self.layout.shape.node_at(block).filter(|_| S::HAS_BYTES) {
            let digest = self.stored_digest(node, &self[held].bytes);
            self.set_cover(node, Some(digest).filter(|digest| *digest != self[held].stored));
        }
    }

    /// Puts a block back in its place in the shadow table's numbering.
    pub(super) fn restore(&mut self, node: Node, place: usize, entry: Entry) -> Held {
        let cache = node.level.min(1);
        let place = place - cache * self.caches[0].places();
        Held { cache, way: self.caches[cache].restore(self.layout.shape.place(node), place, entry) }
    }

    fn fill(&mut self, bus: &mut Bus, node: Node) -> Held {
        let queued = self.evicted.iter().position(|&(evicted, _)| evicted == node);
        let entry = match queued.and_then(|at| self.evicted.remove(at)) {
            Some((_, entry)) => entry,
            None => {
                let (stored, arrived) = self.load(bus, node);
                let parent = self.layout.shape.parent(node).map(|parent| self.fetch(bus, parent));
                self.check(bus, node, &stored, parent.map(|parent| &self[parent].bytes));
                let trusted = parent.map_or(bus.now, |parent| self[parent].ready);
                let entry = Entry::clean(stored.bytes, trusted.max(arrived + self.mac_latency));
                Entry { stored: self.stored_digest(node, &stored.bytes), ..entry }
            }
        };
        let cache = node.level.min(1);
        let (way, victim) = self.caches[cache].install(self.layout.shape.place(node), entry);
        let victim =
            victim.and_then(|(block, entry)| Some((self.layout.shape.node_at(block)?, entry)));
        self.evicted.extend(victim);
        let held = Held { cache, way };
        if self[held].dirty {
            self.modify(held);
        }
        held
    }

    #[inline]
    fn modify(&mut self, held: Held) {
        self[held].dirty = true;
        if let Some(shadow) = &self.shadow {
            let listed = shadow.lists(self.place(held), self.caches[held.cache].block(held.way));
            if !listed || (S::HAS_BYTES && self.cache_tree.is_some()) {
                self.modified.push(held);
            }
        }
    }

    #[inline]
    fn parent_to_update(&mut self, bus: &mut Bus, node: Node) -> Option<Held> {
        let parent = self.layout.shape.parent(node).filter(|_| self.kind != TreeKind::Eager)?;
        Some(self.fetch(bus, parent))
    }

    fn write_back(&mut self, bus: &mut Bus, node: Node, bytes: Block, parent: Option<Held>) {
        let mut write = Write::new(self.addr(node), self.class(node), bytes);
        let (slot, width) = (self.layout.shape.slot(node), self.layout.field_bytes());
        match self.kind {
            TreeKind::Eager => return bus.stage(write),
            TreeKind::Lazy => {
                self.digest(node, &bytes).store(self.fields(parent).field_mut(slot, width));
            }
            TreeKind::Counters { stop_loss } => {
                let version = self.fields(parent).word(slot).wrapping_add(1);
                self.fields(parent).set_word(slot, version);
                write.sideband = Some(self.sideband(node, &bytes, version));
                self.due.extend(
                    self.layout.shape.parent(node).filter(|_| version.is_multiple_of(stop_loss)),
                );
            }
        }
        bus.tally.hash(Hashing::TreeUpdate, 1);
        bus.stage(write);
        parent.into_iter().for_each(|parent| self.modify(parent));
        self.set_cover(node, None);
    }

    fn set_cover(&mut self, node: Node, digest: Option<Digest>) {
        let (cache, block) = (node.level.min(1), self.layout.shape.place(node));
        if let Some(cache_tree) = self.cache_tree.as_mut().filter(|_| S::HAS_BYTES) {
            let set = cache * self.caches[0].sets() + self.caches[cache].set_of(block);
            cache_tree.set(&self.crypto, set, block, digest);
        }
    }

    #[inline]
    fn fields(&mut self, parent: Option<Held>) -> &mut Block {
        match parent {
            Some(held) => &mut self[held].bytes,
            None => &mut self.root,
        }
    }

    #[inline]
    fn place(&self, held: Held) -> usize {
        held.cache * self.caches[0].places() + self[held].place as usize
    }

    fn sideband(&self, node: Node, bytes: &Block, version: u64) -> Sector {
        let mut sideband = Sector::default();
        self.version_mac(node, bytes, version).store(&mut sideband[..SIDEBAND_MAC]);
        sideband
    }

    fn version_mac(&self, node: Node, bytes: &Block, version: u64) -> Mac<S> {
        let nonce = Nonce { high: version, low: self.layout.shape.place(node) };
        self.crypto.mac(Purpose::Node, nonce, &bytes[..self.used(node)])
    }

    #[inline]
    fn has_versions(&self) -> bool {
        matches!(self.kind, TreeKind::Counters { .. })
    }

    #[inline]
    fn used(&self, node: Node) -> usize {
        if node.level == 0 { COUNTER_BYTES } else { self.layout.field_bytes() * ARITY as usize }
    }
}

impl<S: Suite> std::ops::Index<Held> for Tree<S> {
    type Output = Entry;
    #[inline]
    fn index(&self, held: Held) -> &Entry {
        &self.caches[held.cache][held.way]
    }
}

impl<S: Suite> std::ops::IndexMut<Held> for Tree<S> {
    #[inline]
    fn index_mut(&mut self, held: Held) -> &mut Entry {
        &mut self.caches[held.cache][held.way]
    }
}
