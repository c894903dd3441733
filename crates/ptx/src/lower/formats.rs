//! The floating-point formats. Each value fits an `f64` exactly, so that is the common form.

use super::rounding::{NEAREST, flush, round_to_whole};
use crate::types::{Kind, Type};
use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

/// What a 16-bit instruction gives for NaN.
const NAN_16: u64 = 0x7fff;

/// `ftz` flushes only 32-bit values.
pub fn widen(ty: Type, bits: u64, ftz: bool) -> f64 {
    match (ty.kind, ty.bits) {
        (Kind::BFloat, _) => f32::from_bits((bits as u32) << 16).into(),
        (_, 16) => half_to_single(bits as u32).into(),
        (_, 32) => flush(f32::from_bits(bits as u32), ftz).into(),
        _ => f64::from_bits(bits),
    }
}

/// The low half of `bits`, without branches, so that it can be vectorised.
#[inline(always)]
pub fn half_to_single(bits: u32) -> f32 {
    const REBIAS: f32 = f32::from_bits((127 + 112) << 23);
    let finite = (f32::from_bits((bits & 0x7fff) << 13) * REBIAS).to_bits();
    let special = if bits & 0x7c00 == 0x7c00 { 0x7f80_0000 } else { 0 };
    f32::from_bits(finite | special | (bits & 0x8000) << 16)
}

pub fn narrow(ty: Type, value: f64, round: Round) -> u64 {
    match (ty.kind, ty.bits) {
        (Kind::BFloat, _) => narrow_to_16(7, value, round),
        (_, 16) => narrow_to_16(10, value, round),
        (_, 32) if round == NEAREST => (value as f32).to_bits().into(),
        (_, 32) => {
            let wide = Double::from_bits(value.to_bits().into());
            FloatConvert::<Single>::convert_r(wide, round, &mut false).value.to_bits() as u64
        }
        _ => value.to_bits(),
    }
}

/// Programs that compute in half precision do little else, so this avoids software floating point.
fn narrow_to_16(fraction_bits: i32, value: f64, round: Round) -> u64 {
    let sign = u64::from(value.is_sign_negative()) << 15;
    let infinity = NAN_16 >> fraction_bits << fraction_bits;
    if !value.is_finite() {
        return if value.is_nan() { NAN_16 } else { sign | infinity };
    }
    let least = 2 - (1 << (14 - fraction_bits));
    let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(least);
    let units = round_to_whole(value / power_of_two(exponent - fraction_bits), round).abs();
    // A fraction that rounds up carries into the exponent.
    let magnitude = (((exponent - least) as u64) << fraction_bits) + units as u64;
    let outward = if sign == 0 { Round::TowardPositive } else { Round::TowardNegative };
    sign | magnitude.min(infinity - u64::from(round != NEAREST && round != outward))
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
