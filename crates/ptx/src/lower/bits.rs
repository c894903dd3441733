//! Logic, shifts and bit fields.

use super::decoder::{Decoder, with_integer, with_word};
use crate::compute::{Compute, map1, map2, map3, per_lane};
use crate::types::{Kind, Type};

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    let ty = d.ty()?;
    Some(match d.name {
        "and" | "or" | "xor" => {
            let (to, [a, b]) = d.registers(ty)?;
            with_word!(ty, T => match d.name {
                "and" => map2(to, a, b, |a: T, b: T| a & b),
                "or" => map2(to, a, b, |a: T, b: T| a | b),
                _ => map2(to, a, b, |a: T, b: T| a ^ b),
            })
        }
        "shl" => {
            let (to, [a, b]) = d.typed_registers([ty, Type::U32])?;
            with_word!(ty, T => map2(to, a, b, T::unbounded_shl))
        }
        "shr" => {
            let (to, [a, b]) = d.typed_registers([ty, Type::U32])?;
            with_integer!(ty, T => map2(to, a, b, T::unbounded_shr))
        }
        "shf" => {
            let left = d.one_of(&["l", "r"])? == "l";
            let clamp = d.one_of(&["clamp", "wrap"])? == "clamp";
            let (to, [low, high, count]) = d.registers(ty)?;
            map3(to, low, high, count, move |low: u32, high: u32, count: u32| {
                let both = u64::from(high) << 32 | u64::from(low);
                let count = if clamp { count.min(32) } else { count % 32 };
                (both >> if left { 32 - count } else { count }) as u32
            })
        }
        "lop3" => {
            let table = d.operands.last()?.literal(ty)? as u32;
            let (to, [a, b, c, _]) = d.registers(ty)?;
            let rows: [u32; 8] = std::array::from_fn(|row| (table >> row & 1).wrapping_neg());
            map3(to, a, b, c, move |a: u32, b: u32, c: u32| {
                let pick = |by: u32, set: u32, clear: u32| by & set | !by & clear;
                let pair = |row: usize| pick(c, rows[row + 1], rows[row]);
                pick(a, pick(b, pair(6), pair(4)), pick(b, pair(2), pair(0)))
            })
        }
        "prmt" => {
            let mode = d.one_of(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]);
            let table = selectors(mode.unwrap_or_default());
            let (to, inputs) = d.registers(ty)?;
            per_lane([to], inputs, move |[a, b, c]| {
                [permute(b << 32 | a, table.map_or(c, |table| table[c as usize % 4]))]
            })
        }
        "bfe" if ty == Type::U32 => {
            let (to, [a, start, length]) = d.registers(ty)?;
            map3(to, a, start, length, |a: u32, start: u32, length: u32| {
                a.unbounded_shr(start % 256) & !u32::MAX.unbounded_shl(length % 256)
            })
        }
        "bfe" => {
            let (to, inputs) = d.typed_registers([ty, Type::U32, Type::U32])?;
            per_lane([to], inputs, move |[a, start, length]| {
                let shifted = ty.integer(a).unbounded_shr(start as u8 as u32) as u64;
                let bits = (length as u8 as u32).min(64);
                [if bits == 0 { 0 } else { Type { bits, ..ty }.extend(shifted) }]
            })
        }
        "bfi" => {
            let (to, inputs) = d.typed_registers([ty, ty, Type::U32, Type::U32])?;
            per_lane([to], inputs, |[field, into, start, length]| {
                let (start, length) = (start as u8 as u32, length as u8 as u32);
                let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(start);
                [into & !mask | field.unbounded_shl(start) & mask]
            })
        }
        "fns" => {
            let (to, inputs) = d.registers(ty)?;
            per_lane([to], inputs, |[mask, base, offset]| [nth_set(mask, base % 32, offset as i32)])
        }
        "bmsk" | "szext" => {
            let clamp = d.one_of(&["clamp", "wrap"])? == "clamp";
            let count = move |count: u64| (if clamp { count.min(32) } else { count % 32 }) as u32;
            let (is_mask, (to, inputs)) = (d.name == "bmsk", d.registers(ty)?);
            per_lane([to], inputs, move |[a, b]| match count(b) {
                0 => [0],
                bits if is_mask => [((1 << bits) - 1) << count(a)],
                bits => [Type { bits, ..ty }.extend(a)],
            })
        }
        _ => return unary(d, ty),
    })
}

fn unary(d: &mut Decoder<'_, '_>, ty: Type) -> Option<Compute> {
    let (to, [a]) = d.registers(ty)?;
    let (word, spare) = (Type { kind: Kind::Unsigned, ..ty }, 64 - ty.bits);
    Some(match d.name {
        "not" => with_word!(ty, T => map1(to, a, |a: T| !a)),
        "cnot" => per_lane([to], [a], move |[a]| [u64::from(word.extend(a) == 0)]),
        "popc" => with_word!(ty, T => map1(to, a, T::count_ones)),
        "clz" => per_lane([to], [a], move |[a]| [(word.extend(a).leading_zeros() - spare).into()]),
        "brev" => per_lane([to], [a], move |[a]| [a.reverse_bits() >> spare]),
        "bfind" => {
            let as_shift = d.flag("shiftamt");
            per_lane([to], [a], move |[a]| {
                let value = ty.integer(a);
                let top = (if value < 0 { !value } else { value }).checked_ilog2();
                [top.map_or(u32::MAX, |top| if as_shift { ty.bits - 1 - top } else { top }).into()]
            })
        }
        _ => return None,
    })
}

/// The position of the `offset`th set bit from `base`, upward or downward, or all ones.
fn nth_set(mask: u64, base: u64, offset: i32) -> u64 {
    let (set, skipped) = (|bit: &u64| mask >> bit & 1 != 0, offset.unsigned_abs() as usize);
    let found = match offset {
        0 => Some(base).filter(set),
        1.. => (base..32).filter(set).nth(skipped - 1),
        _ => (0..=base).rev().filter(set).nth(skipped - 1),
    };
    found.unwrap_or(u64::MAX)
}

/// Each of `prmt`'s named modes is four fixed selectors, chosen by the last operand.
fn selectors(mode: &str) -> Option<[u64; 4]> {
    Some(match mode {
        "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
        "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
        "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
        "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
        "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
        "rc16" => [0x1010, 0x3232, 0x1010, 0x3232],
        _ => return None,
    })
}

fn permute(bytes: u64, selector: u64) -> u64 {
    (0..4).fold(0, |result, index| {
        let choice = selector >> (4 * index);
        let byte = (bytes >> (8 * (choice & 7))) as u8;
        let byte = if choice & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 };
        result | u64::from(byte) << (8 * index)
    })
}
