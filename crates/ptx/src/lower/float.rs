//! Floating-point arithmetic. Approximate instructions give the host's more exact result.

use super::decoder::{Decoder, with_float};
use super::exp2;
use super::rounding::{self, NEAREST, flush, fma_f32, saturate};
use crate::compute::{Compute, map1, map2, map3, per_lane};
use crate::registers::{Lane, Reg};
use crate::types::Type;
use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, Round};
use std::num::FpCategory;
use trace::OpClass;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
}

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    let ty = d.ty().filter(|ty| ty.bits >= 32)?;
    d.class = match (d.name, ty.bits) {
        ("add" | "sub" | "mul", 32) => OpClass::F32Add,
        ("fma" | "mad", 32) => OpClass::F32Fma,
        ("add" | "sub" | "mul" | "fma" | "mad", _) => OpClass::F64Arithmetic,
        ("min" | "max", 32) => OpClass::F32MinMax,
        ("min" | "max", _) => OpClass::F64MinMax,
        ("div", 32) => OpClass::F32Div,
        ("div", _) => OpClass::F64Div,
        ("abs" | "neg" | "copysign" | "testp", _) => OpClass::Simple,
        _ => OpClass::Special,
    };
    d.one_of(&["approx", "full"]);
    let round = d.take(rounding::parse).unwrap_or(NEAREST);
    let ftz = d.flag("ftz");
    let (operation, to, inputs) = match d.name {
        "fma" | "mad" => d.registers(ty).map(|(to, inputs)| (Operation::Fma, to, inputs))?,
        "rcp" => {
            let (to, [b]) = d.registers(ty)?;
            let one = if ty.bits == 32 { 1f32.to_bits().into() } else { 1f64.to_bits() };
            (Operation::Div, to, [d.linker.constant(one, ty.bits == 64), b, b])
        }
        "add" | "sub" | "mul" | "div" => {
            let (to, [a, b]) = d.registers(ty)?;
            let operation = match d.name {
                "add" => Operation::Add,
                "sub" => Operation::Sub,
                "mul" => Operation::Mul,
                _ => Operation::Div,
            };
            (operation, to, [a, b, b])
        }
        "min" | "max" | "copysign" => return choose(d, ty, ftz),
        _ => return unary(d, ty, round, ftz),
    };
    let sat = ty.bits == 32 && d.flag("sat");
    match ty.bits {
        32 if round != NEAREST || ftz || sat => {
            Some(modified(d, operation, (to, inputs), (round, ftz, sat)))
        }
        64 if round != NEAREST => {
            Some(per_lane([to], inputs, move |inputs| [soft::<Double>(operation, inputs, round)]))
        }
        _ => plain(operation, ty, to, inputs),
    }
}

fn plain(operation: Operation, ty: Type, to: Reg, [a, b, c]: [Reg; 3]) -> Option<Compute> {
    Some(with_float!(ty, T => match operation {
        Operation::Add => map2(to, a, b, |a: T, b: T| a + b),
        Operation::Sub => map2(to, a, b, |a: T, b: T| a - b),
        Operation::Mul => map2(to, a, b, |a: T, b: T| a * b),
        Operation::Div => map2(to, a, b, |a: T, b: T| a / b),
        Operation::Fma => map3(to, a, b, c, T::mul_add),
    }))
}

/// Single precision with a rounding mode, `.ftz` or `.sat`.
fn modified(
    d: &mut Decoder<'_, '_>,
    operation: Operation,
    (to, [a, b, c]): (Reg, [Reg; 3]),
    (round, ftz, sat): (Round, bool, bool),
) -> Compute {
    let mut constant = |value: f32| d.linker.constant(value.to_bits().into(), false);
    let finish = move |result| saturate(flush(result, ftz), sat);
    let [a, b, c] = match operation {
        Operation::Add => [a, constant(1.0), b],
        Operation::Sub => [b, constant(-1.0), a],
        // Adding this zero changes neither the value nor the sign of a product.
        Operation::Mul => [a, b, constant(if round == Round::TowardNegative { 0.0 } else { -0.0 })],
        Operation::Fma => [a, b, c],
        Operation::Div if round == NEAREST => {
            return map2(to, a, b, move |a, b| finish(flush(a, ftz) / flush(b, ftz)));
        }
        Operation::Div => {
            return per_lane([to], [a, b, c], move |inputs| {
                let inputs = inputs.map(|bits| flush(f32::from_raw(bits), ftz).raw());
                [finish(f32::from_raw(soft::<Single>(operation, inputs, round))).raw()]
            });
        }
    };
    if round == NEAREST {
        return map3(
            to,
            a,
            b,
            c,
            #[inline(always)]
            move |a, b, c| finish(flush(a, ftz).mul_add(flush(b, ftz), flush(c, ftz))),
        );
    }
    map3(
        to,
        a,
        b,
        c,
        #[inline(always)]
        move |a, b, c| finish(fma_f32(flush(a, ftz), flush(b, ftz), flush(c, ftz), round)),
    )
}

fn soft<F: Float>(operation: Operation, inputs: [u64; 3], round: Round) -> u64 {
    let [a, b, c] = inputs.map(|bits| F::from_bits(bits.into()));
    let result = match operation {
        Operation::Add => a.add_r(b, round),
        Operation::Sub => a.sub_r(b, round),
        Operation::Mul => a.mul_r(b, round),
        Operation::Fma => a.mul_add_r(b, c, round),
        Operation::Div => a.div_r(b, round),
    };
    result.value.to_bits() as u64
}

/// The lesser or the greater. A NaN loses to a number, and -0 is less than +0.
#[inline(always)]
pub fn extreme(a: f64, b: f64, least: bool) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() == least { a } else { b }
}

#[allow(clippy::useless_conversion, clippy::unnecessary_cast)] // They are needed for `f32`.
fn choose(d: &mut Decoder<'_, '_>, ty: Type, ftz: bool) -> Option<Compute> {
    let (to, [a, b]) = d.registers(ty)?;
    let (copy_sign, least, nan_wins) = (d.name == "copysign", d.name == "min", d.flag("NaN"));
    Some(with_float!(ty, T => map2(to, a, b, move |a: T, b: T| {
        let flush = |value: T| if ftz && value.is_subnormal() { T::copysign(0.0, value) } else { value };
        match (copy_sign, nan_wins && (a.is_nan() || b.is_nan())) {
            (true, _) => b.copysign(a),
            (_, true) => T::NAN,
            _ => flush(extreme(a.into(), b.into(), least) as T),
        }
    })))
}

fn unary(d: &mut Decoder<'_, '_>, ty: Type, round: Round, ftz: bool) -> Option<Compute> {
    let (to, [a]) = d.registers(ty)?;
    let function: fn(f64) -> f64 = match d.name {
        "testp" => return classify(d, ty, to, a),
        "neg" if !ftz => return Some(with_float!(ty, T => map1(to, a, |a: T| -a))),
        "abs" if !ftz => return Some(with_float!(ty, T => map1(to, a, T::abs))),
        "sqrt" if round != NEAREST => return directed_root(ty, to, a, round, ftz),
        "sqrt" if !ftz => return Some(with_float!(ty, T => map1(to, a, T::sqrt))),
        "ex2" if ty.bits == 32 => return Some(exp2::single(to, a, ftz)),
        "rsqrt" if ty.bits == 32 => {
            return Some(map1(to, a, move |a| f64::from(flush(a, ftz)).sqrt().recip() as f32));
        }
        "neg" => |a| -a,
        "abs" => f64::abs,
        "sqrt" => f64::sqrt,
        "rsqrt" => |a| a.sqrt().recip(),
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tanh" => f64::tanh,
        "ex2" => f64::exp2,
        "lg2" => f64::log2,
        _ => return None,
    };
    Some(per_lane([to], [a], move |[a]| match ty.bits {
        32 => {
            let result = function(flush(f32::from_bits(a as u32), ftz).into());
            [flush(result as f32, ftz).to_bits().into()]
        }
        _ => [function(f64::from_bits(a)).to_bits()],
    }))
}

#[allow(clippy::useless_conversion)] // It is not useless for `f32`.
fn directed_root(ty: Type, to: Reg, a: Reg, round: Round, ftz: bool) -> Option<Compute> {
    Some(with_float!(ty, T => map1(to, a, move |a: T| {
        let a = if ftz && a.is_subnormal() { T::copysign(0.0, a) } else { a };
        let root = a.sqrt();
        // Scaled, so that the remainder of a tiny square does not underflow.
        let scale = if a < 1.0 { 2f64.powi(200) } else { 1.0 };
        let scaled = f64::from(root) * scale;
        match rounding::step(round, scaled.mul_add(-scaled, f64::from(a) * scale * scale), 1.0) {
            1 => root.next_up(),
            -1 => root.next_down(),
            _ => root,
        }
    })))
}

fn classify(d: &mut Decoder<'_, '_>, ty: Type, to: Reg, a: Reg) -> Option<Compute> {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    let wanted: &[FpCategory] = match d.take(Some)? {
        "finite" => &[Zero, Subnormal, Normal],
        "infinite" => &[Infinite],
        "number" => &[Zero, Subnormal, Normal, Infinite],
        "notanumber" => &[Nan],
        "normal" => &[Zero, Normal],
        "subnormal" => &[Subnormal],
        _ => return None,
    };
    Some(with_float!(ty, T => map1(to, a, move |a: T| wanted.contains(&a.classify()))))
}
