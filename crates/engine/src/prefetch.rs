//! A large GPU's state is several times the host's cache, and replay visits it at random. Waiting
//! for one miss at a time would be most of its time, so hot paths ask early for what they will need.

/// Starts to bring a small value into the host's cache. It changes nothing.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<i8>();
    hint(first);
    if size_of::<T>() > align_of::<T>() {
        hint(first.wrapping_add(size_of::<T>() - 1));
    }
}

#[inline(always)]
#[allow(unsafe_code)]
fn hint(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault. Safe Rust has none.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address);
    }
}
