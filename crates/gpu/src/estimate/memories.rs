//! Which memory a call uses. The same call costs far more on the host's or on another GPU's.

use std::collections::BTreeMap;
use trace::{AllocKind, BlockReader, CopyEnd, HostEvent, Launch, Space, Trace, TraceError};
use units::VirtAddr;

/// A bit each for pinned memory, managed memory and each GPU's own.
pub type MemorySet = u64;

/// The live allocations, each with its end.
#[derive(Default)]
pub struct Memories {
    allocations: BTreeMap<VirtAddr, (VirtAddr, MemorySet)>,
    ever_allocated: MemorySet,
}

impl Memories {
    pub fn follow(&mut self, event: &HostEvent, device: u32) {
        match *event {
            HostEvent::Alloc { addr, bytes, kind } => {
                let memory = match kind {
                    AllocKind::Pinned => 1,
                    AllocKind::Managed => 2,
                    AllocKind::Device => 4_u64.rotate_left(device),
                };
                self.ever_allocated |= memory;
                self.allocations.insert(addr, (addr + bytes, memory));
            }
            HostEvent::Free { addr } | HostEvent::FreeAsync { addr, .. } => {
                self.allocations.remove(&addr);
            }
            _ => {}
        }
    }

    pub fn at(&self, end: CopyEnd) -> MemorySet {
        let (CopyEnd::Device(addr) | CopyEnd::Pinned(addr)) = end else { return 0 };
        let below = self.allocations.range(..=addr).next_back();
        below.filter(|(_, (end, _))| addr < *end).map_or(0, |(_, &(_, memory))| memory)
    }

    /// Goes by the middle block, since reading all would take much of what is saved.
    pub fn used_by(
        &self,
        trace: &Trace,
        number: usize,
        launch: &Launch,
    ) -> Result<MemorySet, TraceError> {
        if self.ever_allocated.count_ones() < 2 {
            return Ok(self.ever_allocated);
        }
        let mut used = 0;
        let mut reader = BlockReader::untimed(trace, number, launch);
        reader.accesses(trace, launch.blocks() / 2, |_, access, touched, _| {
            if access.space == Space::Global {
                used |= self.at(CopyEnd::Device(touched.line));
            }
        })?;
        Ok(used)
    }
}
