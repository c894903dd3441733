//! `ex2` in single precision, on which `expf` and most activation functions rest.

use super::rounding::flush;
use crate::compute::Compute;
use crate::registers::{Reg, each, lanes_where};
use crate::simd;
use std::f64::consts::LN_2;

/// Taylor's series for 2^x. From -1/2 to 1/2, it is within 2^7 units in an `f64`'s last place.
const SERIES: [f64; 12] = {
    let (mut terms, mut power) = ([1.0; 12], 1);
    while power < terms.len() {
        terms[power] = terms[power - 1] * LN_2 / power as f64;
        power += 1;
    }
    terms
};
/// In those units: the distance between neighbouring `f32`s, and a safe bound on the error.
const SPACING: u64 = 1 << 29;
const MARGIN: u64 = 1 << 10;

/// Gives the host's double-precision result, rounded, but seldom has to ask the host.
pub fn single(to: Reg, from: Reg, ftz: bool) -> Compute {
    simd::boxed(
        #[inline(always)]
        move |registers, lanes| {
            let inputs = registers.read::<f32>(from);
            let mut results = each(
                #[inline(always)]
                |lane| estimate(inputs[lane]),
            );
            for lane in units::set_bits(lanes & lanes_where(|lane| results[lane].is_nan())) {
                results[lane] = flush(f64::from(inputs[lane]).exp2() as f32, ftz);
            }
            registers.write(to, lanes, results);
        },
    )
}

/// Gives NaN unless it is sure how the result rounds.
#[inline(always)]
fn estimate(x: f32) -> f32 {
    /// Adding this leaves the nearest whole number in the low bits.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    let shifted = f64::from(x) + SHIFTER;
    let (fraction, mut sum) = (f64::from(x) - (shifted - SHIFTER), 0.0);
    for term in SERIES.into_iter().rev() {
        sum = sum * fraction + term;
    }
    let bits = sum.to_bits().wrapping_add(shifted.to_bits() << 52);
    let clear = bits.wrapping_add(SPACING / 2 + MARGIN) % SPACING > 2 * MARGIN;
    let unsure = if x < -151.0 { 0.0 } else { f32::NAN };
    if clear & (x.abs() < 126.0) { f64::from_bits(bits) as f32 } else { unsure }
}

#[test]
fn an_estimate_is_the_hosts_result_or_none() {
    let (mut sure, mut ordinary) = (0, 0);
    for x in (0..=u32::MAX).step_by(4099).map(f32::from_bits) {
        let estimate = estimate(x);
        assert!(estimate.is_nan() || estimate == f64::from(x).exp2() as f32, "{x}");
        if x.abs() < 126.0 {
            (sure, ordinary) = (sure + u32::from(!estimate.is_nan()), ordinary + 1);
        }
    }
    assert!(ordinary - sure < ordinary / 1000);
}
