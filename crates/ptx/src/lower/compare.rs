//! Comparisons and selections.

use super::decoder::{Decoder, with_float, with_integer, with_word};
use super::formats::narrow;
use super::half;
use super::rounding::{NEAREST, flush};
use crate::compute::{Compute, map2, map3, per_lane};
use crate::registers::Reg;
use crate::types::{Kind, Type};

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy)]
struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    let ty = d.ty()?;
    match d.name {
        "selp" => {
            let (to, [a, b, c]) = d.typed_registers([ty, ty, Type::PRED])?;
            Some(
                with_word!(ty, T => map3(to, a, b, c, |a: T, b: T, c: bool| if c { a } else { b })),
            )
        }
        "slct" => {
            let (tested, ftz) = (*d.types.get(1)?, d.flag("ftz"));
            let (to, inputs) = d.typed_registers([ty, ty, tested])?;
            Some(per_lane([to], inputs, move |[a, b, c]| {
                let float = flush(f32::from_bits(c as u32), ftz);
                let first = if tested.is_integer() { c as i32 >= 0 } else { float >= 0.0 };
                [if first { a } else { b }]
            }))
        }
        _ if d.types.last()?.element() != *d.types.last()? => pairs(d),
        "setp" => comparison(d, ty, u64::MAX),
        _ => comparison(d, *d.types.get(1)?, truth(ty)),
    }
}

/// What `set` writes for true.
fn truth(ty: Type) -> u64 {
    if ty.is_integer() { u64::MAX } else { narrow(ty.element(), 1.0, NEAREST) }
}

/// Compares two pairs of halves, into two predicates or the halves of one register.
fn pairs(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    let [to, a, b] = d.operands else { return None };
    let (ty, relation, ftz) = (*d.types.last()?, d.take(Relation::parse)?, d.flag("ftz"));
    let (inputs, truth) = ([d.source(a, ty)?, d.source(b, ty)?], truth(d.ty()?) & 0xffff);
    let holds = move |inputs: [u64; 2], shift: u32| {
        let [a, b] = inputs.map(|bits| half::read(ty.element(), bits >> shift, ftz));
        u64::from(relation.holds(a, b))
    };
    Some(match (d.name, d.destinations(to)?) {
        ("setp", (low, Some(high))) => per_lane([low, high], inputs, move |inputs| {
            [0, 16].map(|shift| holds(inputs, shift).wrapping_neg())
        }),
        ("set", (to, None)) => per_lane([to], inputs, move |inputs| {
            [half::each_half(ty, |shift| holds(inputs, shift) * truth)]
        }),
        _ => return None,
    })
}

fn comparison(d: &mut Decoder<'_, '_>, ty: Type, truth: u64) -> Option<Compute> {
    let [to, a, b, rest @ ..] = d.operands else { return None };
    let (a, b, (to, opposite)) = (d.source(a, ty)?, d.source(b, ty)?, d.destinations(to)?);
    let (combine, (other, sense)) = match (d.one_of(&["and", "or", "xor"]), rest) {
        (None, []) if opposite.is_none() && truth == u64::MAX => return test(d, ty, to, a, b),
        (None, []) => ("or", (d.linker.constant(0, false), true)),
        (Some(combine), [other]) => (combine, d.predicate(other)?),
        _ => return None,
    };
    let combine: fn(bool, bool) -> bool = match combine {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        _ => |a, b| a ^ b,
    };
    let scratch = d.linker.register(false);
    let first = test(d, ty, scratch, a, b)?;
    let then =
        per_lane([to, opposite.unwrap_or(scratch)], [scratch, other], move |[held, other]| {
            [held != 0, held == 0]
                .map(|held| u64::from(combine(held, (other != 0) == sense)) * truth)
        });
    Some(Box::new(move |registers, lanes| {
        first(registers, lanes);
        then(registers, lanes);
    }))
}

fn test(d: &mut Decoder<'_, '_>, ty: Type, to: Reg, a: Reg, b: Reg) -> Option<Compute> {
    let relation = d.take(Relation::parse)?;
    Some(match ty.kind {
        _ if ty.is_half() => {
            let ftz = d.flag("ftz");
            per_lane([to], [a, b], move |inputs| {
                let [a, b] = inputs.map(|bits| half::read(ty, bits, ftz));
                [u64::from(relation.holds(a, b)).wrapping_neg()]
            })
        }
        Kind::Float if ty.bits == 32 && d.flag("ftz") => {
            map2(to, a, b, move |a: f32, b: f32| relation.holds(flush(a, true), flush(b, true)))
        }
        Kind::Float => with_float!(ty, T => map2(to, a, b, move |a: T, b: T| relation.holds(a, b))),
        _ if ty.is_integer() => {
            with_integer!(ty, T => map2(to, a, b, move |a: T, b: T| relation.holds(a, b)))
        }
        _ => return None,
    })
}

impl Relation {
    fn parse(name: &str) -> Option<Self> {
        let ordered = name.strip_suffix('u').unwrap_or(name);
        let (less, equal, greater) = match ordered {
            "eq" => (false, true, false),
            "ne" => (true, false, true),
            "lt" | "lo" => (true, false, false),
            "le" | "ls" => (true, true, false),
            "gt" | "hi" => (false, false, true),
            "ge" | "hs" => (false, true, true),
            "num" => (true, true, true),
            "nan" => (false, false, false),
            _ => return None,
        };
        Some(Self { less, equal, greater, unordered: ordered != name || name == "nan" })
    }

    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let unordered = !(less | equal | greater);
        self.less & less | self.equal & equal | self.greater & greater | self.unordered & unordered
    }
}
