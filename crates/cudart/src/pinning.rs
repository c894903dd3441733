//! Host memory that `cudaHostRegister` pins.
//!
//! Its own address depends on ASLR, so a pinned allocation stands in for it in the trace. Kernels
//! use the stand-in too, which is copied from and to the host's memory around each launch.

use crate::error::{Error, Status};
use crate::runtime::Runtime;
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
    /// Whether the program has asked for the address that kernels use.
    mapped: bool,
}

impl Registered {
    pub fn stand_in(&self, addr: u64, bytes: u64) -> Option<u64> {
        let (start, region) = self.0.range(..=addr).next_back()?;
        let offset = addr - start;
        (offset.checked_add(bytes)? <= region.bytes).then_some(region.stand_in + offset)
    }

    /// Gives the address that kernels use.
    pub fn map(&mut self, addr: u64) -> Option<u64> {
        let stand_in = self.stand_in(addr, 1)?;
        self.0.range_mut(..=addr).next_back()?.1.mapped = true;
        Some(stand_in)
    }

    /// Does work that may use the stand-ins: any of them, or only those that hold `addrs`.
    pub fn mirrored<T>(&self, addrs: Option<&[u64]>, work: impl FnOnce() -> T) -> T {
        let holds = |region: &Region, addr: &u64| addr.wrapping_sub(region.stand_in) < region.bytes;
        let used = |region| addrs.is_none_or(|addrs| addrs.iter().any(|addr| holds(region, addr)));
        let mapped = || self.0.iter().filter(|(_, region)| region.mapped && used(region));
        // SAFETY: the program vouches for registered memory, and a stand-in is as long.
        let bytes =
            |addr, length| unsafe { std::slice::from_raw_parts_mut(addr as *mut u8, length) };
        let copy = |to, from, length: u64| {
            let (to, from) = (bytes(to, length as usize), bytes(from, length as usize));
            // The host's memory may be read-only.
            if to != from {
                to.copy_from_slice(from);
            }
        };
        mapped().for_each(|(&host, region)| copy(region.stand_in, host, region.bytes));
        let result = work();
        mapped().for_each(|(&host, region)| copy(host, region.stand_in, region.bytes));
        result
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
        self.registered.0.insert(addr, Region { bytes, stand_in, mapped: false });
        Ok(())
    }

    pub fn unregister(&mut self, addr: u64) -> Status {
        let region = self.registered.0.remove(&addr).ok_or(Error::HostMemoryNotRegistered)?;
        self.free(region.stand_in - addr % PAGE)
    }
}
