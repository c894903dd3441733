//! Atomics of system scope.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

/// Gives the old value, or nothing if the host has no atomic for these bytes.
pub(super) fn update(bytes: &mut [u8], new: impl Fn(u64) -> u64) -> Option<u64> {
    let start = bytes.as_mut_ptr();
    // SAFETY: each case has checked the length and the alignment, and `bytes` is borrowed.
    unsafe {
        match (bytes.len(), start.align_offset(bytes.len().next_power_of_two())) {
            (4, 0) => AtomicU32::from_ptr(start.cast())
                .fetch_update(SeqCst, SeqCst, |old| Some(new(old.into()) as u32))
                .ok()
                .map(u64::from),
            (8, 0) => AtomicU64::from_ptr(start.cast())
                .fetch_update(SeqCst, SeqCst, |old| Some(new(old)))
                .ok(),
            _ => None,
        }
    }
}
