//! Hands out addresses in the arena.

use crate::arena::{HALF_BYTES, MANAGED, PLAIN};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use trace::AllocKind;
use units::Gaps;

pub struct Heap {
    /// The length of each allocation, by its start.
    pub allocations: BTreeMap<u64, u64>,
    owners: HashMap<u64, Owner>,
    /// In the plain half of the arena, and in the managed half.
    gaps: [Gaps; 2],
    /// The memory of each device, and what each has allocated.
    capacity: u64,
    used: HashMap<u32, u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Owner {
    pub kind: AllocKind,
    /// The device that was current.
    pub device: u32,
}

/// What `cudaMalloc` promises.
const ALIGNMENT: u64 = 256;

impl Heap {
    pub fn new(capacity: u64) -> Self {
        let (allocations, owners, used) = Default::default();
        let gaps = [PLAIN, MANAGED].map(Gaps::new);
        Self { allocations, owners, gaps, capacity: capacity.min(HALF_BYTES), used }
    }

    /// Device memory that is not yet allocated.
    pub fn available(&self, device: u32) -> u64 {
        self.capacity - self.used.get(&device).unwrap_or(&0)
    }

    pub fn allocate(&mut self, bytes: u64, align: u64, owner: Owner) -> Option<u64> {
        let span = span(bytes.min(HALF_BYTES + 1), owner.kind);
        // The UVM driver manages aligned blocks of 2 MiB, and no page is both host and device memory.
        let unit = match owner.kind {
            AllocKind::Device if span > self.available(owner.device) => return None,
            AllocKind::Device => ALIGNMENT,
            AllocKind::Pinned => units::PAGE,
            AllocKind::Managed => span.min(2 << 20).next_power_of_two(),
        };
        let addr = self.gaps(owner).take(span, align.max(unit))?;
        self.allocations.insert(addr, bytes);
        self.owners.insert(addr, owner);
        *self.used.entry(owner.device).or_default() += device_bytes(span, owner.kind);
        Some(addr)
    }

    /// Gives the allocation's length, or nothing if none starts at `addr`.
    pub fn free(&mut self, addr: u64) -> Option<u64> {
        let (bytes, owner) = self.allocations.remove(&addr).zip(self.owners.remove(&addr))?;
        let end = addr + span(bytes, owner.kind);
        *self.used.entry(owner.device).or_default() -= device_bytes(end - addr, owner.kind);
        self.gaps(owner).give_back(addr, end - addr);
        Some(bytes)
    }

    /// The owner of the allocation that holds all of these bytes.
    pub fn owner(&self, addr: u64, bytes: u64) -> Option<Owner> {
        let (start, length) = self.allocations.range(..=addr).next_back()?;
        (addr.checked_add(bytes)? <= start + length).then(|| self.owners[start])
    }

    /// The starts of the allocations that `owner` has.
    pub fn owned_by(&self, owner: Owner) -> Vec<u64> {
        self.allocations.keys().copied().filter(|start| self.owners[start] == owner).collect()
    }

    /// The part of `range` that lies in each allocation.
    pub fn parts(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let before = self.allocations.range(..range.start).next_back();
        let near = before.into_iter().chain(self.allocations.range(range.clone()));
        let parts =
            near.map(|(&start, bytes)| start.max(range.start)..range.end.min(start + bytes));
        parts.filter(|part| !part.is_empty()).collect()
    }

    fn gaps(&mut self, owner: Owner) -> &mut Gaps {
        &mut self.gaps[usize::from(owner.kind == AllocKind::Managed)]
    }
}

fn span(bytes: u64, kind: AllocKind) -> u64 {
    bytes.max(1).next_multiple_of(if kind == AllocKind::Device { ALIGNMENT } else { units::PAGE })
}

fn device_bytes(span: u64, kind: AllocKind) -> u64 {
    if kind == AllocKind::Device { span } else { 0 }
}
