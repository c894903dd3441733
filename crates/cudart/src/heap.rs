//! Hands out addresses in the arena.

use crate::arena::{BASE, BYTES};
use std::collections::BTreeMap;
use trace::AllocKind;

pub struct Heap {
    /// The length of each allocation, by its start.
    pub allocations: BTreeMap<u64, u64>,
    kinds: BTreeMap<u64, AllocKind>,
    /// The end of each free range, by its start.
    gaps: BTreeMap<u64, u64>,
    /// Device memory that is not yet allocated.
    pub available: u64,
}

/// What `cudaMalloc` promises.
const ALIGNMENT: u64 = 256;

impl Heap {
    pub fn new(capacity: u64) -> Self {
        let (allocations, kinds) = Default::default();
        Self {
            allocations,
            kinds,
            gaps: [(BASE, BASE + BYTES)].into(),
            available: capacity.min(BYTES),
        }
    }

    /// Takes the first gap that fits.
    pub fn allocate(&mut self, bytes: u64, align: u64, kind: AllocKind) -> Option<u64> {
        // The UVM driver manages aligned blocks of 2 MiB, and no page is both host and device memory.
        let unit = match kind {
            AllocKind::Device => ALIGNMENT,
            AllocKind::Pinned => units::PAGE,
            AllocKind::Managed => bytes.min(2 << 20).next_power_of_two().max(units::PAGE),
        };
        let (align, span) = (align.max(unit), span(bytes.min(BYTES + 1), kind));
        let available = self.available.checked_sub(device_bytes(span, kind))?;
        let fits = |(start, end): &(&u64, &u64)| start.next_multiple_of(align) + span <= **end;
        let (&start, &end) = self.gaps.iter().find(fits)?;
        let addr = start.next_multiple_of(align);
        self.gaps.remove(&start);
        self.gaps
            .extend([(start, addr), (addr + span, end)].into_iter().filter(|gap| gap.0 < gap.1));
        self.allocations.insert(addr, bytes);
        self.kinds.insert(addr, kind);
        self.available = available;
        Some(addr)
    }

    /// Gives the allocation's length, or nothing if none starts at `addr`.
    pub fn free(&mut self, addr: u64) -> Option<u64> {
        let (bytes, kind) = self.allocations.remove(&addr).zip(self.kinds.remove(&addr))?;
        let end = addr + span(bytes, kind);
        self.available += device_bytes(end - addr, kind);
        let before = self.gaps.range(..addr).next_back().filter(|(_, gap_end)| **gap_end == addr);
        let start = before.map_or(addr, |(&start, _)| start);
        let end = self.gaps.remove(&end).unwrap_or(end);
        self.gaps.insert(start, end);
        Some(bytes)
    }

    /// The kind of the allocation that holds all of these bytes.
    pub fn kind(&self, addr: u64, bytes: u64) -> Option<AllocKind> {
        let (start, length) = self.allocations.range(..=addr).next_back()?;
        (addr.checked_add(bytes)? <= start + length).then(|| self.kinds[start])
    }
}

fn span(bytes: u64, kind: AllocKind) -> u64 {
    bytes.max(1).next_multiple_of(if kind == AllocKind::Device { ALIGNMENT } else { units::PAGE })
}

fn device_bytes(span: u64, kind: AllocKind) -> u64 {
    if kind == AllocKind::Device { span } else { 0 }
}
