//! A warp's registers, and the loops that apply one operation to all 32 lanes.

use std::array::from_fn;
use trace::WARP_SIZE;

/// A set of lanes.
pub type Mask = u32;
pub type Lanes<T> = [T; WARP_SIZE];

/// A register. A 64-bit one takes two planes, low half first. Predicates are 0 or all ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reg {
    pub plane: u32,
    pub wide: bool,
}

/// 32 bits of each lane.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Plane(Lanes<u32>);

#[derive(Clone, Debug, Default)]
pub struct Registers {
    pub planes: Vec<Plane>,
}

/// An instruction that touches only registers.
pub type Compute = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;

/// A type that a register can be read as.
pub trait Lane: Copy + Send + Sync + 'static {
    const WIDE: bool;
    fn from_raw(raw: u64) -> Self;
    fn raw(self) -> u64;
}

macro_rules! lanes {
    ($($ty:ty: |$raw:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Lane for $ty {
            const WIDE: bool = size_of::<$ty>() == 8;
            #[inline(always)]
            fn from_raw($raw: u64) -> Self { $from }
            #[inline(always)]
            fn raw(self) -> u64 { let $value = self; $to }
        }
    )*};
}

lanes! {
    u16: |raw| raw as u16, |value| value.into();
    i16: |raw| raw as i16, |value| value as u64;
    u32: |raw| raw as u32, |value| value.into();
    i32: |raw| raw as i32, |value| value as u64;
    u64: |raw| raw, |value| value;
    i64: |raw| raw as i64, |value| value as u64;
    f32: |raw| f32::from_bits(raw as u32), |value| value.to_bits().into();
    f64: |raw| f64::from_bits(raw), |value| value.to_bits();
    bool: |raw| raw as u32 != 0, |value| u64::from(value).wrapping_neg();
}

const LANE_BITS: Lanes<u32> = {
    let (mut bits, mut lane) = ([0; WARP_SIZE], 0);
    while lane < WARP_SIZE {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

impl Registers {
    #[inline(always)]
    pub fn read<T: Lane>(&self, reg: Reg) -> Lanes<T> {
        let low = &self.planes[reg.plane as usize].0;
        let mut values = [T::from_raw(0); WARP_SIZE];
        if T::WIDE && reg.wide {
            let high = &self.planes[reg.plane as usize + 1].0;
            for lane in 0..WARP_SIZE {
                values[lane] = T::from_raw(u64::from(low[lane]) | u64::from(high[lane]) << 32);
            }
        } else {
            for lane in 0..WARP_SIZE {
                values[lane] = T::from_raw(low[lane].into());
            }
        }
        values
    }

    #[inline(always)]
    pub fn write<T: Lane>(&mut self, reg: Reg, lanes: Mask, values: Lanes<T>) {
        self.blend(reg.plane, lanes, &each(|lane| values[lane].raw() as u32));
        if reg.wide {
            self.blend(reg.plane + 1, lanes, &each(|lane| (values[lane].raw() >> 32) as u32));
        }
    }

    pub fn fill(&mut self, reg: Reg, lanes: Mask, value: u64) {
        self.write(reg, lanes, [value; WARP_SIZE]);
    }

    #[inline]
    pub fn lane(&self, reg: Reg, lane: usize) -> u64 {
        let half = |plane: u32| u64::from(self.planes[plane as usize].0[lane]);
        half(reg.plane) | if reg.wide { half(reg.plane + 1) << 32 } else { 0 }
    }

    #[inline]
    pub fn set_lane(&mut self, reg: Reg, lane: usize, value: u64) {
        self.planes[reg.plane as usize].0[lane] = value as u32;
        if reg.wide {
            self.planes[reg.plane as usize + 1].0[lane] = (value >> 32) as u32;
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn holding(&self, predicate: Reg) -> Mask {
        let values = &self.planes[predicate.plane as usize].0;
        values.iter().zip(LANE_BITS).fold(0, |mask, (value, bit)| mask | value & bit)
    }

    /// Copies saved planes back, for some lanes only.
    pub fn restore(&mut self, first: u32, saved: &[Plane], lanes: Mask) {
        (first..).zip(saved).for_each(|(plane, old)| self.blend(plane, lanes, &old.0));
    }

    #[inline(always)]
    fn blend(&mut self, plane: u32, lanes: Mask, values: &Lanes<u32>) {
        let old = &mut self.planes[plane as usize].0;
        if lanes == Mask::MAX {
            *old = *values;
        } else {
            for lane in 0..WARP_SIZE {
                let keep = u32::from(lanes & LANE_BITS[lane] == 0).wrapping_neg();
                old[lane] = old[lane] & keep | values[lane] & !keep;
            }
        }
    }
}

/// Like `array::from_fn`, but always inlined, so that it takes its caller's vector width.
#[inline(always)]
pub fn each<T: Lane>(value: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::from_raw(0); WARP_SIZE];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// `f` runs on idle lanes too, so it must not panic.
pub fn map1<A: Lane, D: Lane>(
    d: Reg,
    a: Reg,
    f: impl Fn(A) -> D + Send + Sync + 'static,
) -> Compute {
    map3(d, a, a, a, move |a, _: u32, _: u32| f(a))
}

pub fn map2<A: Lane, B: Lane, D: Lane>(
    d: Reg,
    a: Reg,
    b: Reg,
    f: impl Fn(A, B) -> D + Send + Sync + 'static,
) -> Compute {
    map3(d, a, b, b, move |a, b, _: u32| f(a, b))
}

pub fn map3<A: Lane, B: Lane, C: Lane, D: Lane>(
    d: Reg,
    a: Reg,
    b: Reg,
    c: Reg,
    f: impl Fn(A, B, C) -> D + Send + Sync + 'static,
) -> Compute {
    vectorised(
        #[inline(always)]
        move |registers, lanes| {
            let (a, b, c) = (registers.read(a), registers.read(b), registers.read(c));
            let values = each(
                #[inline(always)]
                |lane| f(a[lane], b[lane], c[lane]),
            );
            registers.write(d, lanes, values);
        },
    )
}

/// One active lane at a time, on raw bits: for rare instructions, where a loop for each type
/// would cost more to compile than it saves.
pub fn per_lane<const OUT: usize, const IN: usize>(
    outputs: [Reg; OUT],
    inputs: [Reg; IN],
    f: impl Fn([u64; IN]) -> [u64; OUT] + Send + Sync + 'static,
) -> Compute {
    Box::new(move |registers, lanes| {
        for lane in units::set_bits(lanes) {
            let results = f(from_fn(|input| registers.lane(inputs[input], lane)));
            (0..OUT).for_each(|out| registers.set_lane(outputs[out], lane, results[out]));
        }
    })
}

/// Compiles `f` for AVX2 as well as for the baseline, and picks what this CPU can run.
#[allow(unsafe_code)]
fn vectorised(f: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Compute {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        #[allow(clippy::redundant_closure)] // The closure is what inherits the features.
        fn wide(f: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Compute {
            Box::new(move |registers, lanes| f(registers, lanes))
        }
        // SAFETY: both features were just detected. The baseline has no FMA instruction, so there
        // each lane of a multiply-add is a library call.
        return unsafe { wide(f) };
    }
    Box::new(f)
}
