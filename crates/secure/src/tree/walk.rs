//! Brings blocks of the tree on chip, verified, and sends changed ones back.

use super::vouch::mac_field;
use crate::{Entry, Kind, Metadata, Node, Port, Slot, Suite, TreeKind, Update, Weakness};
use units::CHUNK;

/// Room for the largest block, and for its MAC beside it.
type Image = [u8; CHUNK as usize + crate::design::NODE_MAC_BYTES];

impl<S: Suite, R: Copy> Metadata<S, R> {
    /// Brings a verified block into its cache.
    #[inline(always)]
    pub fn fetch(&mut self, port: &mut impl Port<Ready = R>, node: Node) -> Slot {
        let block = self.layout.shape.block(node);
        let kind = self.layout.kind(node);
        if node.level == 0 {
            self.caches.retire(kind, |ready| port.is_ready(ready));
        }
        self.caches.find(block, kind).unwrap_or_else(|| self.fill(port, node))
    }

    /// A block that is cached, without counting that as a use.
    #[inline]
    pub fn peek(&self, node: Node) -> Option<Slot> {
        self.caches.peek(self.layout.shape.block(node), self.layout.kind(node))
    }

    /// Must follow a change to a cached leaf. Gives when the tree has taken it in.
    #[inline]
    pub fn update(&mut self, port: &mut impl Port<Ready = R>, leaf: Node, slot: Slot) -> R {
        self.modify(port, slot);
        if self.is(Update::Eager) {
            self.update_path(port, leaf, slot)
        } else {
            self.caches[slot].ready
        }
    }

    /// Writes a block to memory if it is cached and dirty. Gives when that can be done.
    #[inline]
    pub fn persist(&mut self, port: &mut impl Port<Ready = R>, node: Node) -> R {
        if self.peek(node).is_none_or(|slot| !self.caches[slot].dirty) {
            return port.now();
        }
        let parent = self.lazy_parent(port, node);
        // If the parent has taken its place, it is being written back anyway.
        if let Some(slot) = self.peek(node) {
            self.write_under(port, node, slot, parent);
        }
        parent.map_or(port.now(), |parent| self.caches[parent].ready)
    }

    /// Reads a block from memory, and does not verify it.
    #[inline]
    pub fn load(
        &self,
        port: &mut impl Port<Ready = R>,
        node: Node,
        after: R,
        bytes: &mut [u8],
    ) -> R {
        let block = self.layout.shape.block(node);
        let initial =
            |bytes: &mut [u8]| self.root.initial(&self.design, &self.suite, node, block, bytes);
        port.read(block, self.layout.kind(node), after, bytes, initial)
    }

    /// Reads and verifies a leaf of a kind that is not cached, and gives its first bytes.
    pub fn read_through(
        &mut self,
        port: &mut impl Port<Ready = R>,
        leaf: Node,
        to: &mut [u8],
    ) -> R {
        let slot = self.read_verified(port, leaf, port.now());
        to.copy_from_slice(&self.caches.bytes(slot)[..to.len()]);
        let ready = self.caches[slot].ready;
        self.caches.release(slot);
        ready
    }

    pub fn write_through(
        &mut self,
        port: &mut impl Port<Ready = R>,
        leaf: Node,
        value: &[u8],
        after: R,
    ) -> R {
        self.caches.retire(Kind::Tree, |ready| port.is_ready(ready));
        let slot =
            self.caches.allocate(self.layout.shape.block(leaf), self.layout.kind(leaf), after);
        let (first, rest) = self.caches.bytes_mut(slot).split_at_mut(value.len());
        first.copy_from_slice(value);
        rest.fill(0);
        if self.is(Update::Eager) {
            self.update_path(port, leaf, slot);
        }
        let written = self.write_node(port, slot);
        self.caches.release(slot);
        written
    }

    pub(crate) fn write_node(&mut self, port: &mut impl Port<Ready = R>, slot: Slot) -> R {
        let node = self.layout.shape.node_at(self.caches[slot].block);
        let node = node.expect("a block that is not of MACs is in the tree");
        let parent = self.lazy_parent(port, node);
        self.write_under(port, node, slot, parent)
    }

    #[inline(never)]
    fn fill(&mut self, port: &mut impl Port<Ready = R>, node: Node) -> Slot {
        let kind = self.layout.kind(node);
        if let Some(slot) = self.caches.reinstate(self.layout.shape.block(node), kind) {
            self.modify(port, slot);
            return slot;
        }
        let after = self.caches.reserve(kind).unwrap_or(port.now());
        let slot = self.read_verified(port, node, after);
        port.filled(slot, node, self.covered(node, self.caches.bytes(slot)));
        self.caches.fill(slot);
        slot
    }

    /// The parent is fetched at the same time. The block is in no cache yet.
    #[inline]
    fn read_verified(&mut self, port: &mut impl Port<Ready = R>, node: Node, after: R) -> Slot {
        if node.level == 0 {
            self.caches.retire(Kind::Tree, |ready| port.is_ready(ready));
        }
        let block = self.layout.shape.block(node);
        let kind = self.layout.kind(node);
        let slot = self.caches.allocate(block, kind, after);
        let initial =
            |bytes: &mut [u8]| self.root.initial(&self.design, &self.suite, node, block, bytes);
        let mut ready = port.read(block, kind, after, self.caches.bytes_mut(slot), initial);
        if self.design.tree.kind != TreeKind::None {
            let parent = self.layout.shape.parent(node).map(|parent| self.fetch(port, parent));
            let trusted = parent.map_or(port.now(), |parent| self.caches[parent].ready);
            let fields = parent.map(|parent| self.caches.bytes(parent));
            let passed = self.vouches(fields, node, self.caches.bytes(slot));
            ready = port.verify(block, passed || port.has(Weakness::NoTree), ready, trusted);
        }
        self.caches[slot].ready = ready;
        slot
    }

    fn update_path(
        &mut self,
        port: &mut impl Port<Ready = R>,
        mut node: Node,
        mut slot: Slot,
    ) -> R {
        let mut ready = self.caches[slot].ready;
        loop {
            let above = self.layout.shape.parent(node);
            let parent = above.map(|above| self.fetch(port, above));
            self.vouch(port, node, slot, parent);
            ready = port.hash(ready);
            let Some((above, parent)) = above.zip(parent) else { return ready };
            self.modify(port, parent);
            ready = port.both(ready, self.caches[parent].ready);
            node = above;
            slot = parent;
        }
    }

    #[inline]
    fn lazy_parent(&mut self, port: &mut impl Port<Ready = R>, node: Node) -> Option<Slot> {
        let parent = self.layout.shape.parent(node).filter(|_| self.is(Update::Lazy))?;
        Some(self.fetch(port, parent))
    }

    #[inline]
    fn write_under(
        &mut self,
        port: &mut impl Port<Ready = R>,
        node: Node,
        slot: Slot,
        parent: Option<Slot>,
    ) -> R {
        self.caches[slot].mark_clean();
        let Entry { block, kind, ready, .. } = self.caches[slot];
        if self.is(Update::Lazy) {
            let version = self.vouch(port, node, slot, parent);
            port.hash_aside(ready);
            parent.into_iter().for_each(|parent| self.modify(port, parent));
            port.written_back(slot, node, self.covered(node, self.caches.bytes(slot)), version);
        }
        port.write(block, kind, self.caches.bytes(slot), ready)
    }

    /// Makes `parent`, or else the root, vouch for a block as it is now. Gives its new version.
    #[inline(always)]
    fn vouch(
        &mut self,
        port: &mut impl Port<Ready = R>,
        node: Node,
        slot: Slot,
        parent: Option<Slot>,
    ) -> Option<u64> {
        if self.design.tree.kind == TreeKind::Counter {
            return Some(self.advance_version(port, node, slot, parent));
        }
        if S::HAS_BYTES {
            let digest = self.digest(node, self.caches.bytes(slot));
            let field = self.digest_field(node);
            digest.store(&mut self.fields(parent)[field]);
        }
        None
    }

    fn advance_version(
        &mut self,
        port: &mut impl Port<Ready = R>,
        node: Node,
        slot: Slot,
        parent: Option<Slot>,
    ) -> u64 {
        let format = self.parent_format(node);
        let own = self.layout.shape.field(node);
        let mut old: Image = [0; _];
        let fields = self.fields(parent);
        old[..fields.len()].copy_from_slice(fields);
        let overflow = format.advance(fields, own..own + 1);
        let version = format.version(fields, own);
        self.seal(node, slot, version);
        for field in overflow.into_iter().flatten().filter(|&field| field != own) {
            if let Some(sibling) = self.layout.shape.sibling(node, field) {
                let new = format.version(self.fields(parent), field);
                self.reseal(port, sibling, format.version(&old, field), new);
            }
        }
        version
    }

    /// After an overflow in its parent, a block needs a MAC under its new version.
    #[cold]
    fn reseal(&mut self, port: &mut impl Port<Ready = R>, node: Node, old: u64, new: u64) {
        let block = self.layout.shape.block(node);
        let kind = self.layout.kind(node);
        if let Some(slot) = self.caches.held(block, kind) {
            self.seal(node, slot, new);
            return self.modify(port, slot);
        }
        let mut image: Image = [0; _];
        let bytes = &mut image[..self.design.image_bytes()];
        let read = self.load(port, node, port.now(), bytes);
        let passed = self.has_version(node, bytes, old) || port.has(Weakness::NoTree);
        let verified = port.verify(block, passed, read, port.now());
        self.version_mac(node, bytes, new).store(&mut bytes[mac_field(&self.design)]);
        let sealed = port.hash(verified);
        port.write(block, kind, bytes, sealed);
    }

    #[inline]
    fn seal(&mut self, node: Node, slot: Slot, version: u64) {
        let mac = self.version_mac(node, self.caches.bytes(slot), version);
        mac.store(&mut self.caches.bytes_mut(slot)[mac_field(&self.design)]);
    }

    #[inline(always)]
    fn modify(&mut self, port: &mut impl Port<Ready = R>, slot: Slot) {
        self.caches[slot].dirty = true;
        port.modified(slot, &self.caches[slot]);
    }

    #[inline]
    fn fields(&mut self, parent: Option<Slot>) -> &mut [u8] {
        match parent {
            Some(slot) => self.caches.bytes_mut(slot),
            None => &mut self.root.bytes,
        }
    }

    #[inline]
    fn is(&self, update: Update) -> bool {
        self.design.tree.kind != TreeKind::None && self.design.tree.update == update
    }
}
