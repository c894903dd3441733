//! Integer arithmetic on the bytes or the half words of a register.

use super::decoder::Decoder;
use crate::compute::{Compute, per_lane};
use crate::types::Type;
use trace::OpClass;

/// `dp4a` and `dp2a`.
pub fn dot_product(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    d.class = OpClass::IntMad;
    let [first, second] = *d.types else { return None };
    let count = if d.name == "dp4a" { 4 } else { 2 };
    let skipped = if count == 2 && d.one_of(&["lo", "hi"])? == "hi" { 2 } else { 0 };
    let (first, second) = (Type { bits: 32 / count, ..first }, Type { bits: 8, ..second });
    let (to, inputs) = d.registers(Type::U32)?;
    Some(per_lane([to], inputs, move |[a, b, c]| {
        let product = |i| part(first, a, i) * part(second, b, skipped + i);
        [c.wrapping_add((0..count).map(product).sum::<i128>() as u64)]
    }))
}

/// `add`, `min` and `max` of `.s16x2` or `.u16x2`.
pub fn pairs(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    d.class = OpClass::IntAdd;
    let ty = d.take(|word| Type::parse(word.strip_suffix("x2")?))?;
    let operation: fn(i128, i128) -> i128 = match d.name {
        "add" => |a, b| a + b,
        "min" => i128::min,
        "max" => i128::max,
        _ => return None,
    };
    let floor = if d.flag("relu") { 0 } else { i128::MIN };
    let (to, inputs) = d.registers(Type::U32)?;
    Some(per_lane([to], inputs, move |[a, b]| {
        let half = |i| u64::from(operation(part(ty, a, i), part(ty, b, i)).max(floor) as u16);
        [half(0) | half(1) << 16]
    }))
}

pub fn part(ty: Type, register: u64, index: u32) -> i128 {
    ty.integer(register >> (index * ty.bits))
}
