//! Rebuilds the tree's caches after a crash, as Anubis does.
//!
//! The shadow table lists the blocks that may have been dirty. The scheme recovers the counters
//! among them, and nodes follow from their children. Nothing is written, so a second crash costs
//! nothing, and nothing is trusted until a persistent root has vouched for it.

use super::cache::{Entry, MetadataCache};
use super::cache_tree::CacheTree;
use super::tree::{Stored, Tree, TreeKind};
use crate::memory::{Block, Bus, Hashing};
use secure::{Node, Suite};
use std::collections::BTreeMap;

/// Blocks in the shadow table, the lowest level first.
pub type Lost = BTreeMap<Node, LostBlock>;

pub struct LostBlock {
    /// It starts as the copy in memory, and is brought up to date.
    pub bytes: Block,
    stored: Stored,
    place: usize,
}

impl<S: Suite> Tree<S> {
    pub fn find_lost(&mut self, bus: &mut Bus) -> Lost {
        let mut lost = Lost::new();
        let listed = self.shadow.as_mut().map(|shadow| shadow.recover(bus));
        for (place, block) in listed.unwrap_or_default() {
            let Some(node) =
                self.layout.shape.node_at(block).filter(|&node| self.fits(node, place))
            else {
                bus.check(false, "shadow table's check", self.layout.addr(0));
                continue;
            };
            lost.entry(node).or_insert_with(|| {
                bus.auditor.begin("recovery");
                let (stored, _) = self.load(bus, node);
                LostBlock { bytes: stored.bytes, stored, place }
            });
        }
        lost
    }

    /// Takes `lost` with its counters recovered, and leaves all of it verified and dirty.
    pub fn rebuild(&mut self, bus: &mut Bus, mut lost: Lost) {
        let nodes: Vec<_> = lost.keys().copied().collect();
        for &node in nodes.iter().filter(|node| node.level > 0) {
            bus.auditor.begin("recovery");
            let bytes = self.recompute(bus, node, &lost);
            lost.entry(node).and_modify(|block| block.bytes = bytes);
        }
        let mut verified = BTreeMap::new();
        for (&node, block) in &lost {
            bus.auditor.begin("recovery");
            // An eager parent vouches for its child as it is, a lazy one for it as it was stored.
            let mut vouched = block.stored;
            if self.kind == TreeKind::Eager {
                vouched.bytes = block.bytes;
            }
            self.verify_upwards(bus, node, vouched, &lost, &mut verified);
        }

        let sets = self.caches.iter().map(MetadataCache::sets).sum();
        let before =
            self.cache_tree.as_mut().map(|tree| std::mem::replace(tree, CacheTree::new::<S>(sets)));
        for (&node, block) in &lost {
            let stored = self.stored_digest(node, &block.stored.bytes);
            let held =
                self.restore(node, block.place, Entry { stored, ..Entry::dirty(block.bytes) });
            self.cover(held);
        }
        if let (Some(before), Some(after)) = (before, &self.cache_tree) {
            bus.tally.hash(Hashing::CacheTree, (lost.len() + sets) as u64);
            bus.check(
                before.root() == after.root(),
                "check of the rebuilt cache",
                self.layout.addr(0),
            );
        }
    }

    fn fits(&self, node: Node, place: usize) -> bool {
        let cache = node.level.min(1);
        let own = place.checked_sub(cache * self.caches[0].places());
        own.is_some_and(|place| self.caches[cache].fits(self.layout.shape.place(node), place))
    }

    fn recompute(&self, bus: &mut Bus, node: Node, lost: &Lost) -> Block {
        let mut bytes = lost[&node].bytes;
        for child in self.layout.shape.children(node) {
            let (known, slot) = (lost.get(&child), self.layout.shape.slot(child));
            let mut stored = known.map_or_else(|| self.load(bus, child).0, |known| known.stored);
            if let TreeKind::Counters { stop_loss } = self.kind {
                let last = bytes.word(slot);
                let mut versions = (0..stop_loss).map(|ahead| last.wrapping_add(ahead));
                let found = versions.find(|&version| self.has_version(child, &stored, version));
                bytes.set_word(slot, found.unwrap_or(last));
                bus.tally.hash(Hashing::TreeUpdate, stop_loss);
                continue;
            }
            if let Some(known) = known.filter(|_| self.kind == TreeKind::Eager) {
                stored.bytes = known.bytes;
            }
            let field = bytes.field_mut(slot, self.layout.field_bytes());
            self.digest(child, &stored.bytes).store(field);
            bus.tally.hash(Hashing::TreeUpdate, 1);
        }
        bytes
    }

    /// Checks a block against its ancestors, up to one that is checked in its own turn.
    fn verify_upwards(
        &self,
        bus: &mut Bus,
        node: Node,
        stored: Stored,
        lost: &Lost,
        verified: &mut BTreeMap<Node, Block>,
    ) {
        let parent = self.layout.shape.parent(node).map(|parent| {
            let known =
                lost.get(&parent).map(|block| block.bytes).or(verified.get(&parent).copied());
            known.unwrap_or_else(|| {
                let (stored, _) = self.load(bus, parent);
                self.verify_upwards(bus, parent, stored, lost, verified);
                *verified.entry(parent).or_insert(stored.bytes)
            })
        });
        self.check(bus, node, &stored, parent.as_ref());
    }
}
