//! `cvt`.

use super::decoder::Decoder;
use super::formats::{half_to_single, narrow, widen};
use super::rounding::{self, NEAREST, flush, round_to_whole, saturate};
use crate::compute::{Compute, map_raw, map1, per_lane};
use crate::registers::Reg;
use crate::types::{Kind, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round};

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    if d.flag("pack") {
        return pack(d);
    } else if d.flag("tf32") {
        return to_tf32(d);
    }
    let [to_type, from_type] = *d.types else { return None };
    let round = d.take(rounding::parse).unwrap_or(NEAREST);
    let rectifies = to_type.is_half() && from_type == Type::F32 && d.flag("relu");
    let half = move |bits| {
        let value = widen(from_type, bits, false);
        narrow(to_type.element(), if rectifies && value <= 0.0 { 0.0 } else { value }, round)
    };
    if to_type != to_type.element() {
        let (to, inputs) = d.registers(from_type)?;
        return Some(per_lane([to], inputs, move |[a, b]| [half(a) << 16 | half(b)]));
    }
    let (to, [from]) = d.registers(from_type)?;
    if rectifies {
        return Some(per_lane([to], [from], move |[a]| [half(a)]));
    }
    let whole = d.take(|word| rounding::parse(word.strip_suffix('i')?));
    let (ftz, sat) = (d.flag("ftz"), d.flag("sat"));
    if round == NEAREST
        && !ftz
        && !sat
        && let Some(compute) = common(to_type, from_type, whole, to, from)
    {
        return Some(compute);
    }
    if sat && whole.is_none() && [to_type, from_type] == [Type::F32; 2] {
        return Some(map1(to, from, move |a: f32| saturate(flush(a, ftz), true)));
    }
    let read = move |bits| {
        let value = widen(from_type, bits, ftz);
        whole.map_or(value, |round| round_to_whole(value, round))
    };
    Some(match (to_type.is_integer(), from_type.is_integer()) {
        (true, true) if sat => {
            per_lane([to], [from], move |[a]| [to_type.saturate(from_type.integer(a))])
        }
        (true, true) => map_raw(to, from, move |a| to_type.extend(from_type.extend(a))),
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
                32 => [flush(f32::from_bits(bits as u32), ftz).to_bits().into()],
                _ => [bits],
            }
        }),
    })
}

/// Saturates two integers, and shifts them in at the bottom of a third.
fn pack(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    const S32: Type = Type { kind: Kind::Signed, bits: 32 };
    let narrow = d.take(super::wmma::sub_byte).or(d.ty());
    let ty = narrow.filter(|ty| ty.bits <= 16 && d.flag("sat"))?;
    let (to, inputs) = match ty.bits {
        16 => d.registers(S32).map(|(to, [a, b])| (to, [a, b, b]))?,
        _ => d.registers(S32)?,
    };
    let part = move |value| ty.saturate(S32.integer(value)) & ((1 << ty.bits) - 1);
    Some(per_lane([to], inputs, move |[a, b, c]| [(c << ty.bits | part(a)) << ty.bits | part(b)]))
}

/// Keeps ten bits of the fraction.
fn to_tf32(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    const DROPPED: u32 = 0x1fff;
    let mode = d.one_of(&["rna", "rn", "rz"])?;
    let (half, ties_to_even) = (u32::from(mode != "rz") << 12, mode == "rn");
    let (to, [from]) = d.registers(Type::F32)?;
    Some(map1(to, from, move |bits: u32| match f32::from_bits(bits).is_nan() {
        true => 0x7fff_ffff & !DROPPED,
        false => (bits + half - u32::from(ties_to_even && bits >> 13 & 1 == 0)) & !DROPPED,
    }))
}

/// The conversions that C's casts make, for all lanes at once.
fn common(
    to_type: Type,
    from_type: Type,
    whole: Option<Round>,
    to: Reg,
    from: Reg,
) -> Option<Compute> {
    use Kind::{Float, Signed, Unsigned};
    Some(match ((to_type.kind, to_type.bits), (from_type.kind, from_type.bits), whole) {
        ((Signed | Unsigned, 64), (Signed, 32), None) => map1(to, from, |a: i32| i64::from(a)),
        ((Float, 32), (Signed, 32), None) => map1(to, from, |a: i32| a as f32),
        ((Float, 32), (Unsigned, 32), None) => map1(to, from, |a: u32| a as f32),
        ((Float, 32), (Float, 16), None) => map1(to, from, half_to_single),
        ((Float, 32), (Kind::BFloat, 16), None) => map1(to, from, |a: u32| a << 16),
        ((Float, 32), (Float, 64), None) => map1(to, from, |a: f64| a as f32),
        ((Float, 64), (Signed, 32), None) => map1(to, from, |a: i32| f64::from(a)),
        ((Float, 64), (Float, 32), None) => map1(to, from, |a: f32| f64::from(a)),
        ((Signed, 32), (Float, 32), Some(Round::TowardZero)) => map1(to, from, |a: f32| a as i32),
        _ => return None,
    })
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
