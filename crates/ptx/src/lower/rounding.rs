//! IEEE 754's directed rounding, which the host's arithmetic does not offer.

use rustc_apfloat::Round;

pub const NEAREST: Round = Round::NearestTiesToEven;

pub fn parse(modifier: &str) -> Option<Round> {
    Some(match modifier {
        "rn" => NEAREST,
        "rz" => Round::TowardZero,
        "rm" => Round::TowardNegative,
        "rp" => Round::TowardPositive,
        _ => return None,
    })
}

/// `.ftz`: a subnormal becomes a zero of its sign.
#[inline(always)]
pub fn flush(value: f32, ftz: bool) -> f32 {
    if ftz && value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

/// `.sat`: into the range 0 to 1, with NaN as 0.
#[inline(always)]
pub fn saturate(value: f32, sat: bool) -> f32 {
    match sat {
        true if value > 0.0 => value.min(1.0),
        true => 0.0,
        false => value,
    }
}

/// `a * b + c` with one rounding. `expf` uses it, so it avoids software floating point: the
/// product is exact in 64 bits, and the error of the addition is known.
#[inline(always)]
pub fn fma_f32(a: f32, b: f32, c: f32, round: Round) -> f32 {
    let nearest = a.mul_add(b, c);
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let (sum, error) = two_sum(product, addend);
    let excess = (sum - f64::from(nearest)) + error;
    let cancelled = (sum == 0.0) & (product.is_sign_negative() | addend.is_sign_negative());
    // The bits are sign and magnitude. A zero that must move already has the sign of its direction.
    let step = step(round, excess, sum);
    let outward = if nearest.is_sign_negative() { -step } else { step };
    let moved = f32::from_bits(nearest.to_bits().wrapping_add_signed(outward));
    if cancelled & (round == Round::TowardNegative) { -0.0 } else { moved }
}

/// A sum whose last bit is set if it is inexact, so that rounding it again is right.
pub fn sum_to_odd(a: f64, b: f64) -> f64 {
    match two_sum(a, b) {
        (sum, error) if sum.to_bits() & 1 == 0 && error > 0.0 => sum.next_up(),
        (sum, error) if sum.to_bits() & 1 == 0 && error < 0.0 => sum.next_down(),
        (sum, _) => sum,
    }
}

pub fn round_to_whole(value: f64, round: Round) -> f64 {
    match round {
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    }
}

/// Knuth's two-sum: the rounded sum, and exactly what it leaves out.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

/// Which way to move from the nearest value, given the sign of what it leaves out of `exact`.
#[inline(always)]
pub fn step(round: Round, excess: f64, exact: f64) -> i32 {
    let inward = round == Round::TowardZero;
    let up = (round == Round::TowardPositive) | inward & (exact < 0.0);
    let down = (round == Round::TowardNegative) | inward & (exact > 0.0);
    i32::from(up & (excess > 0.0)) - i32::from(down & (excess < 0.0))
}
