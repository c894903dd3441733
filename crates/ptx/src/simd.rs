//! Compiles hot code for AVX2 as well as for the baseline, and picks what this CPU can run.
//!
//! Only code that is inlined takes the wider form, which is why so much is `#[inline(always)]`.
//! The baseline has no FMA instruction, so there each lane of a multiply-add is a library call.

use crate::registers::{Mask, Registers};

/// An instruction that touches only registers.
pub type Compute = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;

/// Runs `work` now.
#[inline(always)]
pub fn run<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if *avx2::PRESENT {
        // SAFETY: its features were detected.
        return unsafe { avx2::run(work) };
    }
    baseline(work)
}

/// Chooses once, for an instruction that will run many times.
pub fn boxed<F>(f: F) -> Compute
where
    F: Fn(&mut Registers, Mask) + Send + Sync + 'static,
{
    #[cfg(target_arch = "x86_64")]
    if *avx2::PRESENT {
        // SAFETY: its features were detected.
        return Box::new(unsafe { avx2::wrap(f) });
    }
    Box::new(f)
}

#[inline(never)]
fn baseline<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::{Mask, Registers};
    use std::sync::LazyLock;

    pub static PRESENT: LazyLock<bool> = LazyLock::new(|| {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
    });

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    pub fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    #[allow(clippy::redundant_closure)] // The closure is what inherits the features.
    pub fn wrap<F: Fn(&mut Registers, Mask)>(f: F) -> impl Fn(&mut Registers, Mask) {
        move |registers, lanes| f(registers, lanes)
    }
}
