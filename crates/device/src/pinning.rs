//! Host memory that `cudaHostRegister` pins.
//!
//! Kernels use it where it lies. That address depends on ASLR, so a pinned allocation stands in for
//! it in the trace.

use crate::error::{Error, Status};
use crate::runtime::Runtime;
use ptx::HostRange;
use std::collections::BTreeMap;
use trace::AllocKind;
use units::PAGE;

/// By the host's address.
#[derive(Default)]
pub struct Registered(BTreeMap<u64, Region>);

struct Region {
    bytes: u64,
    /// At the same offset in its page as the host's memory.
    stand_in: u64,
}

impl Registered {
    pub fn stand_in(&self, addr: u64, bytes: u64) -> Option<u64> {
        let (start, region) = self.0.range(..=addr).next_back()?;
        let offset = addr - start;
        (offset.checked_add(bytes)? <= region.bytes).then_some(region.stand_in + offset)
    }

    pub fn ranges(&mut self) -> Vec<HostRange<'_>> {
        let range = |(&start, region): (&u64, &Region)| {
            // SAFETY: the program vouches for registered memory, and no two regions overlap. The
            // host's own accesses are as in `Arena::bytes`.
            let bytes =
                unsafe { std::slice::from_raw_parts_mut(start as _, region.bytes as usize) };
            HostRange { start, bytes, stand_in: region.stand_in }
        };
        self.0.iter().map(range).collect()
    }
}

impl Runtime {
    pub fn register(&mut self, addr: u64, bytes: u64) -> Status {
        let end = addr.checked_add(bytes).filter(|_| addr != 0 && bytes != 0);
        let last = self.registered.0.range(..end.ok_or(Error::InvalidValue)?).next_back();
        let overlaps = last.is_some_and(|(start, region)| start + region.bytes > addr);
        if overlaps || self.heap.owner(addr, 1).is_some() {
            return Err(Error::HostMemoryAlreadyRegistered);
        }
        // The offset within a page does not depend on ASLR, except on the stack.
        let stand_in = self.allocate(addr % PAGE + bytes, 1, AllocKind::Pinned)? + addr % PAGE;
        self.registered.0.insert(addr, Region { bytes, stand_in });
        Ok(())
    }

    pub fn unregister(&mut self, addr: u64) -> Status {
        let region = self.registered.0.remove(&addr).ok_or(Error::HostMemoryNotRegistered)?;
        self.free(region.stand_in - addr % PAGE)
    }
}
