//! The entries of the fault buffer, and the pages that the driver will move for them.

mod prefetcher;

pub use prefetcher::{NO_PREFETCH, Tree};

use crate::chip::Chip;
use crate::placement::{Kind, Page, VA_BLOCK, pages};
use secure::Suite;
use std::collections::BTreeMap;
use units::{Node, PAGE, VirtAddr};

/// A page, and the SM that wants it.
pub type Fault = (VirtAddr, u16);
/// Where pages go, and whether they are read-mostly ones that are to be written.
pub type Demand = (Node, bool);

/// The prefetcher's tree for each VABlock that some faults touch.
#[derive(Clone, Debug, Default)]
pub struct Trees(BTreeMap<(Demand, VirtAddr), Tree>);

impl Trees {
    /// Adds a fault to its block's tree. Gives the tree if that changed it.
    pub fn add<S: Suite>(&mut self, chip: &Chip<S>, (addr, sm): Fault) -> Option<&Tree> {
        let gpu = chip.gpu_of(sm);
        self.add_access(chip, (addr, gpu), || chip.waiters(addr, gpu).any(|writes| writes))
    }

    /// The same for a GPU's access that no request stands for.
    pub fn add_access<S: Suite>(
        &mut self,
        chip: &Chip<S>,
        (addr, gpu): (VirtAddr, usize),
        writes: impl FnOnce() -> bool,
    ) -> Option<&Tree> {
        let page = chip.backing.placement.get(addr).expect("only pages that exist fault");
        if page.arriving || page.kind != Kind::Managed {
            return None;
        }
        let block = addr.floor(VA_BLOCK);
        let writes = page.advice.read_mostly && writes();
        let to = chip.fault_destination(addr, &page, gpu, writes)?;
        let tree = self.0.entry(((to, writes), block)).or_insert_with(|| {
            tree(chip, block, |addr, other| {
                match chip.fault_destination(addr, other, gpu, writes) {
                    Some(node) => (node == to).then_some(!other.arriving),
                    None => (other.owner != Node::CPU || other.is_at(to)).then_some(false),
                }
            })
        });
        tree.fault((addr.offset(VA_BLOCK) / PAGE) as usize).then_some(tree)
    }

    /// Each block with its tree, in order.
    pub fn into_blocks(self) -> impl Iterator<Item = ((Demand, VirtAddr), Tree)> {
        self.0.into_iter()
    }
}

/// A tree over a block's managed pages. `is_absent` leaves out those for which it gives `None`.
pub fn tree<S: Suite>(
    chip: &Chip<S>,
    block: VirtAddr,
    is_absent: impl Fn(VirtAddr, &Page) -> Option<bool>,
) -> Tree {
    Tree::new((chip.config().vm.page_size.0 / PAGE) as usize, |index| {
        let addr = block + index as u64 * PAGE;
        let page = chip.backing.placement.get(addr)?;
        is_absent(addr, &page).filter(|_| page.kind == Kind::Managed)
    })
}

/// The prefetcher takes no copies from their readers, and the first touch of a block that goes to
/// its preferred location brings all of it.
pub fn threshold<S: Suite>(chip: &Chip<S>, (to, writes): Demand, block: VirtAddr) -> u32 {
    let is_untouched = |page: Page| !page.populated && page.advice.preferred == Some(to);
    let all = pages(block, VA_BLOCK).filter_map(|addr| chip.backing.placement.get(addr));
    match chip.config().uvm.threshold {
        _ if writes => NO_PREFETCH,
        ..NO_PREFETCH if all.filter(|page| page.kind == Kind::Managed).all(is_untouched) => 0,
        threshold => threshold,
    }
}
