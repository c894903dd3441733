//! The address range that holds device, managed and pinned memory.
//!
//! It is the same in every run, so traces do not depend on ASLR. The host can reach all of it,
//! which is what managed and pinned memory need.

use std::ops::Range;
use units::PAGE;

/// Device and pinned memory.
pub const PLAIN: Range<u64> = 0x2000_0000_0000..0x2000_0000_0000 + HALF_BYTES;
/// Managed memory lies apart, so that one call can protect all of it.
pub const MANAGED: Range<u64> = PLAIN.end..PLAIN.end + HALF_BYTES;
/// `python/sealsim/cuda/preload.c` knows these addresses too.
pub const WHOLE: Range<u64> = PLAIN.start..MANAGED.end;
pub const HALF_BYTES: u64 = 128 << 30;

const BYTES: usize = 2 * HALF_BYTES as usize;

/// Proof that the range is mapped.
pub struct Arena(());

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: it is our own mapping, and every borrow of it has ended.
        unsafe { libc::munmap(WHOLE.start as _, BYTES) };
    }
}

impl Arena {
    pub fn map() -> Result<Self, String> {
        use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE};
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the flags forbid replacing any mapping.
        let start = unsafe { libc::mmap(WHOLE.start as _, BYTES, protection, flags, -1, 0) };
        if start as u64 != WHOLE.start {
            let cause = std::io::Error::last_os_error();
            return Err(format!(
                "cannot reserve 256 GiB of address space (see ulimit -v): {cause}"
            ));
        }
        // SAFETY: advice on our own mapping. Large pages make filling it much cheaper.
        unsafe { libc::madvise(start, BYTES, libc::MADV_HUGEPAGE) };
        Ok(Self(()))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the range stays mapped for the life of the `Arena`, and only one exists.
        // The host touches memory that a kernel is using only to signal it, and each of the
        // kernel's accesses reads that memory afresh.
        unsafe { std::slice::from_raw_parts_mut(WHOLE.start as _, BYTES) }
    }

    pub fn slice(&mut self, addr: u64, bytes: u64) -> &mut [u8] {
        &mut self.bytes()[(addr - WHOLE.start) as usize..][..bytes as usize]
    }

    /// Gives the whole pages of a freed range back to the system.
    pub fn release(&mut self, range: Range<u64>) {
        let (start, end) = (range.start.next_multiple_of(PAGE), range.end / PAGE * PAGE);
        if start < end {
            let pages = self.slice(start, end - start);
            // SAFETY: the pages lie in our own private mapping, and read as zero afterwards.
            unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_DONTNEED) };
        }
    }
}
