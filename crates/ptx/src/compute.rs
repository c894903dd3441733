//! Builds an instruction that touches only registers, from what it does to one lane.

use crate::registers::{Lane, Reg, each};
use crate::simd;
use std::array::from_fn;

pub use simd::Compute;

/// `f` runs on idle lanes too, so it must not panic.
pub fn map1<A: Lane, D: Lane>(
    d: Reg,
    a: Reg,
    f: impl Fn(A) -> D + Send + Sync + 'static,
) -> Compute {
    map2(
        d,
        a,
        Reg::default(),
        #[inline(always)]
        move |a, _: u32| f(a),
    )
}

pub fn map2<A: Lane, B: Lane, D: Lane>(
    d: Reg,
    a: Reg,
    b: Reg,
    f: impl Fn(A, B) -> D + Send + Sync + 'static,
) -> Compute {
    map3(
        d,
        a,
        b,
        Reg::default(),
        #[inline(always)]
        move |a, b, _: u32| f(a, b),
    )
}

pub fn map3<A: Lane, B: Lane, C: Lane, D: Lane>(
    d: Reg,
    a: Reg,
    b: Reg,
    c: Reg,
    f: impl Fn(A, B, C) -> D + Send + Sync + 'static,
) -> Compute {
    // PTX lets a register be wider than its instruction's type, though compilers seldom use that.
    if [d, a, b, c].map(|reg| reg.wide) != [D::WIDE, A::WIDE, B::WIDE, C::WIDE] {
        let raw =
            move |[a, b, c]: [u64; 3]| [f(A::from_raw(a), B::from_raw(b), C::from_raw(c)).raw()];
        let raw: Box<dyn Fn([u64; 3]) -> [u64; 1] + Send + Sync> = Box::new(raw);
        return per_lane([d], [a, b, c], raw);
    }
    simd::boxed(
        #[inline(always)]
        move |registers, lanes| {
            let (a, b, c) =
                (registers.view::<A>(a), registers.view::<B>(b), registers.view::<C>(c));
            let values = each(
                #[inline(always)]
                |lane| f(A::at(a, lane), B::at(b, lane), C::at(c, lane)),
            );
            registers.write_fitting(d, lanes, values);
        },
    )
}

/// Like [`map1`], on the raw bits of registers of either width.
pub fn map_raw(d: Reg, a: Reg, f: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Compute {
    match (d.wide, a.wide) {
        (false, false) => map1(d, a, move |a: u32| f(a.into()) as u32),
        (false, true) => map1(d, a, move |a: u64| f(a) as u32),
        (true, false) => map1(d, a, move |a: u32| f(a.into())),
        (true, true) => map1(d, a, f),
    }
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
