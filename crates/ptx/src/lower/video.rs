//! The video instructions, which work on chosen bytes or half words of their operands.

use super::decoder::Decoder;
use super::packed::part;
use crate::compute::{Compute, per_lane};
use crate::registers::Reg;
use crate::syntax::Operand;
use crate::types::Type;
use trace::OpClass;

type Operation = fn(i128, i128) -> i128;

/// An operand such as `-%r1.b2`.
#[derive(Clone, Copy)]
struct Selected<'a> {
    reg: Reg,
    selector: Option<&'a str>,
    is_negated: bool,
}

/// One part of a register.
#[derive(Clone, Copy)]
struct Field {
    ty: Type,
    index: u32,
}

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    d.class = OpClass::IntAdd;
    let name = d.name.trim_end_matches(['2', '4']);
    let types = match (name, &d.types[..]) {
        ("vset", &[a, b]) => [Type::U32, a, b],
        (_, types) => types.try_into().ok()?,
    };
    let (to, [a, b, rest @ ..]) = d.operands.split_first()? else { return None };
    let none = Selected { reg: d.linker.constant(0, false), selector: None, is_negated: false };
    let c = rest.first().map_or(Some(none), |c| source(d, c))?;
    let sources = [source(d, a)?, source(d, b)?, c];
    let (to, selector) = split(to.name()?);
    let to = Selected { reg: d.write(to)?, selector, is_negated: false };
    if d.name == "vmad" {
        return multiply_add(d, types, to.reg, sources);
    }
    let operation = operation(d, name).filter(|_| sources.iter().all(|it| !it.is_negated))?;
    match d.name[name.len()..].parse() {
        Ok(parts) => vector(d, (operation, parts), types, to, sources),
        Err(_) => scalar(d, operation, types, to, sources),
    }
}

fn operation(d: &mut Decoder<'_, '_>, name: &str) -> Option<Operation> {
    let modes = ["clamp", "wrap", "eq", "ne", "lt", "le", "gt", "ge"];
    Some(match (name, d.one_of(&modes).unwrap_or_default()) {
        ("vadd", "") => |a, b| a + b,
        ("vsub", "") => |a, b| a - b,
        ("vavrg", "") => |a, b| (a + b + (a + b).signum()) / 2,
        ("vabsdiff", "") => |a, b| (a - b).abs(),
        ("vmin", "") => i128::min,
        ("vmax", "") => i128::max,
        ("vshl", "clamp") => |a, b| a << b.clamp(0, 32),
        ("vshl", "wrap") => |a, b| a << (b & 31),
        ("vshr", "clamp") => |a, b| a >> b.clamp(0, 32),
        ("vshr", "wrap") => |a, b| a >> (b & 31),
        ("vset", "eq") => |a, b| (a == b).into(),
        ("vset", "ne") => |a, b| (a != b).into(),
        ("vset", "lt") => |a, b| (a < b).into(),
        ("vset", "le") => |a, b| (a <= b).into(),
        ("vset", "gt") => |a, b| (a > b).into(),
        ("vset", "ge") => |a, b| (a >= b).into(),
        _ => return None,
    })
}

/// The result is then combined with the third operand, or merged into it.
fn scalar(
    d: &mut Decoder<'_, '_>,
    operation: Operation,
    types: [Type; 3],
    to: Selected<'_>,
    sources: [Selected<'_>; 3],
) -> Option<Compute> {
    let result = Field::of(types[0], to)?;
    let fields = [Field::of(types[1], sources[0])?, Field::of(types[2], sources[1])?];
    let saturates = d.flag("sat");
    let combine: Operation = match d.one_of(&["add", "min", "max"]) {
        Some("add") => |value, c| value + c,
        Some("min") => i128::min,
        Some(_) => i128::max,
        None => |value, _| value,
    };
    Some(per_lane([to.reg], sources.map(|it| it.reg), move |[a, b, c]| {
        let value = result.fit(operation(fields[0].get(a), fields[1].get(b)), saturates);
        [result.put(c, combine(value, types[0].integer(c)))]
    }))
}

/// Selectors number the parts of the first two operands together.
fn vector(
    d: &mut Decoder<'_, '_>,
    (operation, parts): (Operation, u32),
    types: [Type; 3],
    to: Selected<'_>,
    sources: [Selected<'_>; 3],
) -> Option<Compute> {
    let types = types.map(|ty| Type { bits: 32 / parts, ..ty });
    let chosen = |operand: Selected<'_>, first: u32| match operand.selector {
        Some(selector) => selector[1..].chars().rev().map(|it| it.to_digit(2 * parts)).collect(),
        None => Some(Vec::from_iter(first..first + parts)),
    };
    let written = chosen(to, 0).filter(|all| all.iter().all(|&index| index < parts))?;
    let whole = |all: &Vec<u32>| all.len() == parts as usize;
    let picks = [chosen(sources[0], 0).filter(whole)?, chosen(sources[1], parts).filter(whole)?];
    let (saturates, sums) = (d.flag("sat"), d.flag("add"));
    Some(per_lane([to.reg], sources.map(|it| it.reg), move |[a, b, c]| {
        let both = a & u64::from(u32::MAX) | b << 32;
        let add = |all: u64, &index: &u32| {
            let [a, b] = [0, 1].map(|it| part(types[it + 1], both, picks[it][index as usize]));
            let result = Field { ty: types[0], index };
            let value = result.fit(operation(a, b), saturates);
            if sums { all.wrapping_add(value as u64) } else { result.put(all, value) }
        };
        [written.iter().fold(c, add)]
    }))
}

fn multiply_add(
    d: &mut Decoder<'_, '_>,
    types: [Type; 3],
    to: Reg,
    sources: [Selected<'_>; 3],
) -> Option<Compute> {
    d.class = OpClass::IntMad;
    let fields = [Field::of(types[1], sources[0])?, Field::of(types[2], sources[1])?];
    let negated = [sources[0].is_negated != sources[1].is_negated, sources[2].is_negated];
    let is_signed = types[1].is_signed() || types[2].is_signed() || negated.contains(&true);
    let result = Field { ty: Type::parse(if is_signed { "s32" } else { "u32" })?, index: 0 };
    let signs = negated.map(|is_negated| if is_negated { -1 } else { 1 });
    let (one, saturates) = (i128::from(d.flag("po")), d.flag("sat"));
    let shift = d.one_of(&["shr7", "shr15"]).map_or(Some(0), |it| it[3..].parse::<u32>().ok())?;
    Some(per_lane([to], sources.map(|it| it.reg), move |[a, b, c]| {
        let sum = signs[0] * fields[0].get(a) * fields[1].get(b) + signs[1] * result.get(c) + one;
        [result.fit(sum >> shift, saturates) as u64]
    }))
}

fn source<'a>(d: &mut Decoder<'_, 'a>, operand: &'a Operand) -> Option<Selected<'a>> {
    let (name, is_negated) = match operand {
        Operand::Minus(name) => (name, true),
        Operand::Name(name, 0) => (name, false),
        _ => {
            let reg = d.source(operand, Type::U32)?;
            return Some(Selected { reg, selector: None, is_negated: false });
        }
    };
    let (name, selector) = split(name);
    Some(Selected { reg: d.read(name)?, selector, is_negated })
}

fn split(operand: &str) -> (&str, Option<&str>) {
    let parts = operand.split_once('.').filter(|(_, selector)| selector.starts_with(['b', 'h']));
    parts.map_or((operand, None), |(name, selector)| (name, Some(selector)))
}

impl Field {
    fn of(ty: Type, operand: Selected<'_>) -> Option<Self> {
        let Some(selector) = operand.selector else {
            return (ty.bits == 32).then_some(Self { ty, index: 0 });
        };
        let bits = if selector.starts_with('b') { 8 } else { 16 };
        let index = selector[1..].parse().ok().filter(|&index| index < 32 / bits)?;
        Some(Self { ty: Type { bits, ..ty }, index })
    }

    fn get(self, register: u64) -> i128 {
        part(self.ty, register, self.index)
    }

    fn fit(self, value: i128, saturates: bool) -> i128 {
        if saturates { self.ty.integer(self.ty.saturate(value)) } else { value }
    }

    fn put(self, register: u64, value: i128) -> u64 {
        let shift = self.index * self.ty.bits;
        let mask = ((1 << self.ty.bits) - 1) << shift;
        register & !mask | (value as u64) << shift & mask
    }
}
