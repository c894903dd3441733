//! Arithmetic on half and bfloat16 values, alone or in pairs.

use super::decoder::Decoder;
use super::float::extreme;
use super::formats::{narrow, widen};
use super::rounding::{NEAREST, sum_to_odd};
use crate::compute::{Compute, per_lane};
use crate::types::Type;
use trace::OpClass;

type Operation = fn(f64, f64, f64) -> f64;

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    let ty = d.ty()?;
    d.one_of(&["rn", "approx"]);
    let nan_wins = d.flag("NaN");
    let (class, operation): (_, Operation) = match d.name {
        "add" => (OpClass::F32Add, |a, b, _| a + b),
        "sub" => (OpClass::F32Add, |a, b, _| a - b),
        "mul" => (OpClass::F32Add, |a, b, _| a * b),
        "fma" => (OpClass::F32Fma, |a, b, c| sum_to_odd(a * b, c)),
        "min" => (OpClass::F32MinMax, |a, b, _| extreme(a, b, true)),
        "max" => (OpClass::F32MinMax, |a, b, _| extreme(a, b, false)),
        "neg" => (OpClass::Simple, |a, _, _| -a),
        "abs" => (OpClass::Simple, |a, _, _| a.abs()),
        "ex2" => (OpClass::Special, |a, _, _| a.exp2()),
        "tanh" => (OpClass::Special, |a, _, _| a.tanh()),
        _ => return None,
    };
    d.class = class;
    let (to, inputs) = match d.name {
        "fma" => d.registers(ty)?,
        "neg" | "abs" | "ex2" | "tanh" => d.registers(ty).map(|(to, [a])| (to, [a; 3]))?,
        _ => d.registers(ty).map(|(to, [a, b])| (to, [a, b, b]))?,
    };
    let (element, ftz, sat, relu) = (ty.element(), d.flag("ftz"), d.flag("sat"), d.flag("relu"));
    Some(per_lane([to], inputs, move |inputs| {
        [each_half(ty, |shift| {
            let [a, b, c] = inputs.map(|bits| read(element, bits >> shift, ftz));
            let value = match operation(a, b, c) {
                _ if nan_wins && (a.is_nan() || b.is_nan()) => f64::NAN,
                value if sat && value.is_nan() || (sat || relu) && value <= 0.0 => 0.0,
                value if sat => value.min(1.0),
                value => value,
            };
            flush(element, narrow(element, value, NEAREST), ftz)
        })]
    }))
}

/// Joins the results for a type's one or two values, each given its shift.
pub fn each_half(ty: Type, result: impl Fn(u32) -> u64) -> u64 {
    result(0) | if ty.bits == 32 { result(16) << 16 } else { 0 }
}

pub fn read(element: Type, bits: u64, ftz: bool) -> f64 {
    widen(element, flush(element, bits, ftz), false)
}

fn flush(element: Type, bits: u64, ftz: bool) -> u64 {
    let subnormal = || bits & narrow(element, f64::INFINITY, NEAREST) == 0;
    if ftz && subnormal() { bits & 0x8000 } else { bits }
}
