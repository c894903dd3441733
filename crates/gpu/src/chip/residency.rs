//! Decides whether a GPU uses a page where it lies, or has it moved.
//!
//! The rules for faults are those of NVIDIA's UVM driver (`uvm_va_block_select_residency`) and of
//! the `cudaMemAdvise` reference. Access counters are the multi-GPU paper's policy.

use super::Chip;
use crate::event::Event;
use crate::params::FirstTouch;
use crate::placement::{Kind, Page};
use secure::Suite;
use units::{Cycles, Node, Time, VirtAddr};

/// A page's moves between GPUs.
#[derive(Clone, Copy, Debug)]
pub struct Thrashing {
    /// Where the last one took it, and when.
    to: Node,
    last: Cycles,
    quick_moves: u32,
}

const MICROSECOND: u64 = 1_000_000;
/// The defaults of `uvm_perf_thrashing.c`: what makes a move quick, and how long a page is pinned.
const LAPSE: Time = Time(500 * MICROSECOND);
const PIN: Time = Time(300 * LAPSE.0);

impl<S: Suite> Chip<S> {
    /// For an SM's accesses to a page that its GPU does not simply own. Gives the event that will
    /// move or copy the page, unless they use it where it is.
    pub fn demand(
        &mut self,
        page: &Page,
        (addr, sm): (VirtAddr, u16),
        writes: bool,
        accesses: u32,
    ) -> Option<Event> {
        let gpu = self.gpu_of(sm);
        if matches!(page.kind, Kind::Fixed | Kind::Freed) {
            return None;
        }
        let faults = self.fault_destination(addr, page, gpu, writes).is_some();
        let is_counted = self.counts_accesses
            && !page.is_at(Node::gpu(gpu))
            && page.advice.preferred.is_none()
            && !page.advice.is_accessed_by(gpu);
        if faults && self.config.has_uvm_driver() {
            return Some(Event::Fault { page: addr, sm });
        } else if faults || is_counted && self.count_access(addr, gpu, accesses) {
            return Some(Event::Migrate { page: addr, gpu: gpu as u8 });
        }
        // With no driver to fault to, a write drops the host's copy at no cost.
        if !page.populated || page.duplicated && writes {
            let page = self.backing.placement.edit(addr);
            page.populated = true;
            page.duplicated &= !writes;
        }
        None
    }

    /// Where a GPU's access makes a page go, unless the GPU can use it as it is.
    pub fn fault_destination(
        &self,
        addr: VirtAddr,
        page: &Page,
        gpu: usize,
        writes: bool,
    ) -> Option<Node> {
        let own = Node::gpu(gpu);
        let advice = page.advice;
        if advice.read_mostly && self.config.has_uvm_driver() {
            let is_only_copy = page.owner == own && !page.is_duplicated();
            let is_usable = if writes { is_only_copy } else { page.is_at(own) };
            return (!is_usable).then_some(own);
        }
        let is_reachable = |node: &Node| *node != Node::CPU || self.reaches_host;
        // A page that has never held data is nowhere yet, so there is nothing to map.
        let is_advised = advice.preferred == Some(page.owner)
            || advice.is_accessed_by(gpu) && page.populated && advice.preferred != Some(own);
        let is_mapped = match page.owner {
            _ if page.owner == own || is_advised => true,
            Node::CPU => self.config.uvm.first_touch == FirstTouch::Remote,
            _ => self.counts_accesses || self.is_pinned(addr, page),
        };
        let stays = is_mapped && is_reachable(&page.owner);
        (!stays).then(|| advice.preferred.filter(is_reachable).unwrap_or(own))
    }

    /// Notes that a fault is taking a page from one GPU to another.
    pub fn note_peer_move(&mut self, addr: VirtAddr, to: Node) {
        let now = self.engine.now();
        let quick_moves = self.pages.thrashing.get(&addr).map_or(0, |earlier| {
            let is_quick = now - earlier.last <= self.config.cycles(LAPSE);
            let was_pinned = earlier.quick_moves >= self.config.uvm.thrashing_threshold;
            if was_pinned { 0 } else { earlier.quick_moves + u32::from(is_quick) }
        });
        self.pages.thrashing.insert(addr, Thrashing { to, last: now, quick_moves });
    }

    /// A page that GPUs keep taking from each other stays for a while, and the others map it.
    fn is_pinned(&self, addr: VirtAddr, page: &Page) -> bool {
        self.pages.thrashing.get(&addr).is_some_and(|thrashing| {
            thrashing.to == page.owner
                && (1..=thrashing.quick_moves).contains(&self.config.uvm.thrashing_threshold)
                && self.engine.now() < thrashing.last + self.config.cycles(PIN)
        })
    }

    /// Tells whether the counter has reached its threshold.
    fn count_access(&mut self, addr: VirtAddr, gpu: usize, accesses: u32) -> bool {
        let threshold = self.config.spread.threshold;
        let unit = addr.floor(self.config.vm.page_size.0);
        let counter = self.pages.counters.entry((unit, Node::gpu(gpu))).or_default();
        let is_due = threshold > 0 && *counter >= threshold;
        *counter = counter.saturating_add(accesses);
        is_due
    }
}
