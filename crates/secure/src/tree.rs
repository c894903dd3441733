//! A Bonsai Merkle tree, updated lazily.
//!
//! What is cached is trusted. A miss is verified against its parent, so a walk stops at the first
//! cached node, and a parent learns a child's new digest only when the child is written back.

use crate::cache::{Entry, MetadataCache};
use crate::{Bus, Class, SecurityParams, Span, Suite, Tags, Weakness};
use audit::{Payload, Sector};
use engine::{Resource, Stats, Task};
use units::{ChannelId, LINE, LocalAddr, Location, SECTOR};

#[derive(Clone)]
pub struct Tree<S: Suite> {
    channel: ChannelId,
    /// Where each level starts, leaves first, and then where the last one ends.
    levels: Vec<LocalAddr>,
    arity: u64,
    /// For each level above the leaves, a node under which nothing has been written.
    untouched: Vec<Tags<S>>,
    root: Tags<S>,
    leaves: MetadataCache<Sector>,
    nodes: MetadataCache<Tags<S>>,
    hash: Resource,
    speculative: bool,
}

impl<S: Suite> Tree<S> {
    /// A tree over `leaves` sectors that start at `base` and hold zeros. Its nodes follow them.
    pub fn new(
        suite: &S,
        params: &SecurityParams,
        base: Location,
        leaves: u64,
        hash: Resource,
    ) -> Self {
        let arity = u64::from(params.arity);
        let full_of = |digest| {
            let mut node = Tags::default();
            (0..arity as usize).for_each(|slot| node.set(slot, (SECTOR / arity) as usize, &digest));
            node
        };
        let (mut levels, mut untouched) = (vec![base.addr], Vec::new());
        let (mut width, mut node) = (leaves, full_of(suite.digest(&Sector::default())));
        loop {
            // A line of padding keeps the levels from all starting in the same cache set.
            levels.push(levels[levels.len() - 1] + (width * SECTOR).next_multiple_of(LINE) + LINE);
            if width <= arity {
                break;
            }
            untouched.push(node);
            (width, node) = (width.div_ceil(arity), full_of(suite.digest(&node.0)));
        }
        let leaves = MetadataCache::new(params.counter_cache, params);
        let nodes = MetadataCache::new(params.tree_cache, params);
        let speculative = params.speculative;
        Self {
            channel: base.channel,
            levels,
            arity,
            untouched,
            root: node,
            leaves,
            nodes,
            hash,
            speculative,
        }
    }

    /// A verified leaf, through the counter cache.
    #[inline]
    pub fn cached_leaf(&mut self, bus: &mut Bus<'_, S>, addr: LocalAddr) -> (Sector, Task) {
        self.leaves.retire(bus.plan);
        let entry = self.leaves.get(addr).unwrap_or_else(|| {
            let after = self.leaves.reserve();
            let (value, ready) = self.read_leaf(bus, addr, Class::Counter, after);
            self.leaves.fill(addr, value, ready)
        });
        self.write_back(bus);
        (entry.value, entry.ready)
    }

    pub fn put_leaf(&mut self, bus: &mut Bus<'_, S>, addr: LocalAddr, value: Sector, ready: Task) {
        self.leaves.put(addr, value, ready);
        self.write_back(bus);
    }

    /// A verified leaf, straight from memory.
    pub fn read_leaf(
        &mut self,
        bus: &mut Bus<'_, S>,
        addr: LocalAddr,
        class: Class,
        after: Task,
    ) -> (Sector, Task) {
        self.nodes.retire(bus.plan);
        let (values, read) =
            bus.read(Span::sector(self.at(addr)), class, after, |_, _| Sector::default());
        (values[0], self.verify(bus, 0, addr, &values[0], read))
    }

    pub fn write_leaf(
        &mut self,
        bus: &mut Bus<'_, S>,
        addr: LocalAddr,
        value: Sector,
        class: Class,
        after: Task,
    ) -> Task {
        self.nodes.retire(bus.plan);
        self.write(bus, 0, addr, value, class, after)
    }

    /// Writes what the caches have evicted, which may evict more from the level above.
    #[inline]
    pub fn write_back(&mut self, bus: &mut Bus<'_, S>) {
        loop {
            if let Some((addr, leaf)) = self.leaves.next_write_back() {
                self.write(bus, 0, addr, leaf.value, Class::Counter, leaf.ready);
            } else if let Some((addr, node)) = self.nodes.next_write_back() {
                let level = self.levels.partition_point(|&start| start <= addr) - 1;
                self.write(bus, level, addr, node.value.0, Class::Tree, node.ready);
            } else {
                return;
            }
        }
    }

    /// The levels of nodes that lie in memory.
    pub fn depth(&self) -> usize {
        self.untouched.len()
    }

    /// The first address after the tree.
    pub fn end(&self) -> LocalAddr {
        self.levels[self.levels.len() - 1]
    }

    pub fn report(&self, prefix: &str, stats: &mut Stats) {
        self.leaves.report(&format!("{prefix}.counter_cache"), stats);
        self.nodes.report(&format!("{prefix}.tree_cache"), stats);
    }

    /// Checks a sector that `read` brings from memory. The parent is fetched at the same time.
    fn verify(
        &mut self,
        bus: &mut Bus<'_, S>,
        level: usize,
        addr: LocalAddr,
        value: &impl Payload,
        read: Task,
    ) -> Task {
        let (parent, slot) = self.parent(level, addr);
        let (node, trusted) = parent.map_or((self.root, Task::DONE), |parent| {
            let entry = self.node(bus, level + 1, parent);
            (entry.value, entry.ready)
        });
        let matches = node.verify(slot, self.digest_bytes(), &bus.off_chip.suite.digest(value));
        bus.check(matches || bus.has(Weakness::NoTree), "tree check", self.at(addr));
        let hashed = bus.plan.occupy(self.hash, SECTOR as u32, read);
        if self.speculative { read } else { bus.plan.both(hashed, trusted) }
    }

    fn node(&mut self, bus: &mut Bus<'_, S>, level: usize, addr: LocalAddr) -> Entry<Tags<S>> {
        self.nodes.get(addr).unwrap_or_else(|| {
            let (after, untouched) = (self.nodes.reserve(), self.untouched[level - 1].0);
            let (values, read) =
                bus.read(Span::sector(self.at(addr)), Class::Tree, after, |_, _| untouched);
            let ready = self.verify(bus, level, addr, &values[0], read);
            self.nodes.fill(addr, Tags(values[0]), ready)
        })
    }

    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        level: usize,
        addr: LocalAddr,
        value: impl Payload,
        class: Class,
        after: Task,
    ) -> Task {
        let ((parent, slot), digest) =
            (self.parent(level, addr), bus.off_chip.suite.digest(&value));
        let width = self.digest_bytes();
        if let Some(parent) = parent {
            let mut entry = self.node(bus, level + 1, parent);
            entry.value.set(slot, width, &digest);
            self.nodes.put(parent, entry.value, entry.ready);
        } else {
            self.root.set(slot, width, &digest);
        }
        bus.plan.occupy(self.hash, SECTOR as u32, after);
        bus.write(self.at(addr), std::iter::once(value), class, after)
    }

    /// The node that holds a sector's digest, or `None` for the root, and the digest's slot.
    #[inline]
    fn parent(&self, level: usize, addr: LocalAddr) -> (Option<LocalAddr>, usize) {
        let index = (addr.0 - self.levels[level].0) / SECTOR;
        let parent = (level < self.depth())
            .then(|| self.levels[level + 1] + (index >> self.arity.ilog2()) * SECTOR);
        (parent, (index & (self.arity - 1)) as usize)
    }

    fn digest_bytes(&self) -> usize {
        (SECTOR >> self.arity.ilog2()) as usize
    }

    fn at(&self, addr: LocalAddr) -> Location {
        Location { channel: self.channel, addr }
    }
}
