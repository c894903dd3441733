//! The counters, tree and MACs of one memory, behind their caches. `tree` and `mac` add the methods.

use crate::tree::Root;
use crate::{Caches, Design, Entry, Extent, Kind, MetadataLayout, Node, Slot, Suite, Weakness};

/// `R` is how the machine says when something is ready: a task, or a time.
#[derive(Clone)]
pub struct Metadata<S, R> {
    pub design: Design,
    pub layout: MetadataLayout,
    pub caches: Caches<R>,
    pub suite: S,
    pub(crate) root: Root,
}

/// A machine's side of [`Metadata`]: its memory, its MAC engine and its clock.
pub trait Port {
    type Ready: Copy;

    fn now(&self) -> Self::Ready;
    fn is_ready(&self, ready: Self::Ready) -> bool;
    fn both(&mut self, a: Self::Ready, b: Self::Ready) -> Self::Ready;

    /// Reads a block. One that was never written holds what `initial` puts in a block of zeros.
    fn read(
        &mut self,
        block: u64,
        kind: Kind,
        after: Self::Ready,
        bytes: &mut [u8],
        initial: impl Fn(&mut [u8]),
    ) -> Self::Ready;

    fn write(&mut self, block: u64, kind: Kind, bytes: &[u8], after: Self::Ready) -> Self::Ready;

    /// Checks a block that has been `read`, against a parent that is `trusted`.
    fn verify(
        &mut self,
        block: u64,
        passed: bool,
        read: Self::Ready,
        trusted: Self::Ready,
    ) -> Self::Ready;

    /// Computes the digest or the MAC by which a parent vouches for a changed child.
    fn hash(&mut self, after: Self::Ready) -> Self::Ready;

    /// The same, when nothing waits for the result.
    fn hash_aside(&mut self, after: Self::Ready) {
        self.hash(after);
    }

    fn has(&self, weakness: Weakness) -> bool;

    /// A block of the tree has come from memory. This and the next two are for persistence.
    fn filled(&mut self, _slot: Slot, _node: Node, _bytes: &[u8]) {}

    /// A cached block of the tree is dirty.
    fn modified(&mut self, _slot: Slot, _entry: &Entry<Self::Ready>) {}

    /// A block of a lazy tree has gone to memory, with a new version if the tree has those.
    fn written_back(&mut self, _slot: Slot, _node: Node, _bytes: &[u8], _version: Option<u64>) {}
}

impl<S: Suite, R: Copy> Metadata<S, R> {
    pub fn new(design: Design, extent: Extent, suite: S) -> Self {
        let layout = MetadataLayout::new(&design, extent);
        let root = Root::new(&design, &layout.shape, &suite);
        let caches = Caches::new(&design);
        Self { design, layout, caches, suite, root }
    }

    /// Writes what the caches have evicted, which may evict more. It ends every operation.
    #[inline(always)]
    pub fn write_back(&mut self, port: &mut impl Port<Ready = R>) {
        while self.caches.has_evicted() {
            self.write_next(port);
        }
    }

    #[inline(never)]
    fn write_next(&mut self, port: &mut impl Port<Ready = R>) {
        self.write_back_macs(port);
        if let Some(slot) = self.caches.next_evicted(Kind::Tree) {
            self.write_node(port, slot);
            self.caches.release(slot);
        }
    }
}
