//! The heap of `malloc` in device code. The allocator's own accesses are not recorded.

use std::collections::HashMap;
use std::ops::Range;
use units::Gaps;

pub struct DeviceHeap {
    gaps: Gaps,
    /// The end of each allocation, by its start.
    ends: HashMap<u64, u64>,
}

const ALIGNMENT: u64 = 16;

impl DeviceHeap {
    pub fn new(range: Range<u64>) -> Self {
        Self { gaps: Gaps::new(range), ends: HashMap::new() }
    }

    pub fn malloc(&mut self, bytes: u64) -> Option<u64> {
        let bytes = bytes.clamp(1, crate::arena::HALF_BYTES).next_multiple_of(ALIGNMENT);
        let addr = self.gaps.take(bytes, ALIGNMENT)?;
        self.ends.insert(addr, addr + bytes);
        Some(addr)
    }

    /// Whether an allocation of at least so many bytes starts there.
    pub fn holds(&self, addr: u64, bytes: u64) -> bool {
        self.ends.get(&addr).is_some_and(|end| end - addr >= bytes)
    }

    pub fn free(&mut self, addr: u64) -> bool {
        self.ends.remove(&addr).map(|end| self.gaps.give_back(addr, end - addr)).is_some()
    }
}
