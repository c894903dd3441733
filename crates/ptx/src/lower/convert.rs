//! `cvt`. Each floating-point value fits an `f64` exactly, so that is the common form.

use super::decoder::Decoder;
use super::rounding::{self, flush, saturate};
use crate::registers::{Compute, map1, per_lane};
use crate::types::{Kind, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

const NEAREST: Round = Round::NearestTiesToEven;

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    let scalar = |ty: &Type| ty.is_integer() || matches!(ty.kind, Kind::Float | Kind::BFloat);
    let [to_type, from_type] = *d.types.iter().copied().filter(scalar).collect::<Vec<_>>() else {
        return None;
    };
    let (to, [from]) = d.registers(from_type)?;
    let round = d.take(rounding::parse).unwrap_or(NEAREST);
    let whole = d.take(|word| rounding::parse(word.strip_suffix('i')?));
    let (ftz, sat) = (d.flag("ftz"), d.flag("sat"));
    let read = move |bits| {
        let value = widen(from_type, bits, ftz);
        whole.map_or(value, |round| round_to_whole(value, round))
    };
    Some(match (to_type.is_integer(), from_type.is_integer()) {
        (true, true) if sat => {
            per_lane([to], [from], move |[a]| [to_type.saturate(from_type.integer(a))])
        }
        (true, true) => map1(to, from, move |a: u64| to_type.extend(from_type.extend(a))),
        (true, false) => per_lane([to], [from], move |[a]| match read(a) {
            // PTX gives 0 for NaN, except with a 64-bit source or result.
            value if value.is_nan() && to_type.bits.max(from_type.bits) == 64 => {
                [to_type.extend(1 << (to_type.bits - 1))]
            }
            value => [to_type.saturate(value as i128)],
        }),
        (false, true) if from_type.bits == 64 && !sat => {
            per_lane([to], [from], move |[a]| [from_integer(to_type, from_type.integer(a), round)])
        }
        (false, integer) => per_lane([to], [from], move |[a]| {
            let value = if integer {
                from_type.integer(a).clamp(-1 << 32, 1 << 32) as i64 as f64
            } else {
                read(a)
            };
            let value = if sat && (value <= 0.0 || value.is_nan()) { 0.0 } else { value };
            let bits = narrow(to_type, if sat { value.min(1.0) } else { value }, round);
            match to_type.bits {
                32 => [saturate(flush(f32::from_bits(bits as u32), ftz), sat).to_bits().into()],
                _ => [bits],
            }
        }),
    })
}

fn widen(ty: Type, bits: u64, ftz: bool) -> f64 {
    match (ty.kind, ty.bits) {
        (Kind::BFloat, _) => f32::from_bits((bits as u32) << 16).into(),
        (_, 16) => f64::from_bits(soft::<Half, Double>(bits & 0xffff, NEAREST)),
        (_, 32) => flush(f32::from_bits(bits as u32), ftz).into(),
        _ => f64::from_bits(bits),
    }
}

fn narrow(ty: Type, value: f64, round: Round) -> u64 {
    match (ty.kind, ty.bits) {
        (Kind::BFloat, _) => soft::<Double, BFloat>(value.to_bits(), round),
        (_, 16) => soft::<Double, Half>(value.to_bits(), round),
        (_, 32) if round == NEAREST => (value as f32).to_bits().into(),
        (_, 32) => soft::<Double, Single>(value.to_bits(), round),
        _ => value.to_bits(),
    }
}

fn soft<From: FloatConvert<To>, To: Float>(bits: u64, round: Round) -> u64 {
    From::from_bits(bits.into()).convert_r(round, &mut false).value.to_bits() as u64
}

/// A 64-bit integer may not fit an `f64`, and rounding twice could be wrong.
fn from_integer(ty: Type, value: i128, round: Round) -> u64 {
    let bits = match (ty.kind, ty.bits) {
        (Kind::BFloat, _) => BFloat::from_i128_r(value, round).value.to_bits(),
        (_, 16) => Half::from_i128_r(value, round).value.to_bits(),
        (_, 32) if round == NEAREST => (value as f32).to_bits().into(),
        (_, 32) => Single::from_i128_r(value, round).value.to_bits(),
        _ if round == NEAREST => (value as f64).to_bits().into(),
        _ => Double::from_i128_r(value, round).value.to_bits(),
    };
    bits as u64
}

fn round_to_whole(value: f64, round: Round) -> f64 {
    match round {
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    }
}
