//! Loads, stores and atomics.

use super::decoder::Decoder;
use super::formats::{narrow, widen};
use super::half::each_half;
use super::rounding::{NEAREST, flush};
use crate::compute::Compute;
use crate::program::{Action, Atomic, MemoryOp, Role, Sharing};
use crate::syntax::Operand;
use crate::types::{Kind, StateSpace, Type};
use trace::AccessKind;

type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

pub fn decode<'a>(d: &mut Decoder<'_, 'a>) -> Option<Action> {
    let is_128 = matches!(d.name, "ld" | "ldu" | "st") && d.flag("b128");
    let ty = if is_128 { Type::U64 } else { d.ty()? };
    let stated = d.take(StateSpace::parse);
    let order = d.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"]);
    // L1 is not coherent, so a load that must see other SMs' stores skips it.
    let reach = d.one_of(&["cluster", "gpu", "sys", "cg", "cv"]);
    let beyond_l1 =
        reach.is_some() || order == Some("volatile") && stated != Some(StateSpace::Local);
    let hints = ["weak", "cta", "nc", "ca", "cs", "lu", "wb", "wt", "v2", "v4", "noftz", "mmio"];
    let is_hint =
        |word: &str| hints.contains(&word) || word.starts_with("L1::") || word.starts_with("L2::");
    while d.take(|word| is_hint(word).then_some(())).is_some() {}

    let elements = |operand: &'a Operand| match operand {
        Operand::Vector(elements) => {
            Some(&elements[..]).filter(|all| matches!(all.len(), 1 | 2 | 4))
        }
        single => Some(std::slice::from_ref(single)),
    };
    let (kind, address, values, operands) = match (d.name, d.operands) {
        ("ld" | "ldu", [to, address, ..]) => {
            let kind = if beyond_l1 { AccessKind::UncachedLoad } else { AccessKind::Load };
            (kind, address, elements(to)?, &[][..])
        }
        ("st", [address, from, ..]) => (AccessKind::Store, address, elements(from)?, &[][..]),
        ("atom", [to, address, rest @ ..]) => {
            (AccessKind::Atomic, address, std::slice::from_ref(to), rest)
        }
        ("red", [address, rest @ ..]) => (AccessKind::Atomic, address, &[][..], rest),
        _ => return None,
    };
    let symbol = d.bracketed(address)?;
    let space = match (stated, symbol.space) {
        (Some(StateSpace::Param), StateSpace::Frame) => StateSpace::Frame,
        (None, StateSpace::Frame) => StateSpace::Local,
        _ => stated.unwrap_or(symbol.space),
    };
    let is_store = kind == AccessKind::Store;
    let values = match values {
        [whole] if is_128 => d.halves(whole, !is_store)?.into(),
        _ => {
            let register =
                |value| if is_store { d.source(value, ty) } else { d.destination(value) };
            values.iter().map(register).collect::<Option<Vec<_>>>()?
        }
    };
    let atomic = match kind {
        AccessKind::Atomic => {
            // A cache policy may follow them.
            let operation = d.take(Some)?;
            let second = operands.get(usize::from(operation == "cas"))?;
            let operands = [d.source(operands.first()?, ty)?, d.source(second, ty)?];
            let swaps = matches!(operation, "cas" | "exch");
            let is_idle = match operation {
                "cas" => operands[0] == operands[1],
                "add" | "or" | "xor" => operands[0] == d.linker.constant(0, ty.bits == 64),
                _ => false,
            };
            let is_system_wide = reach == Some("sys");
            Some(Atomic {
                swaps,
                is_idle,
                is_system_wide,
                operands,
                update: update(operation, ty, space)?,
            })
        }
        _ => None,
    };
    let is_ordered = order.is_some() || beyond_l1;
    let polls = kind != AccessKind::Store && (is_ordered || d.name == "atom");
    d.linker.polls = d.linker.polls.wrapping_add(polls.into());
    let poll = polls.then_some(d.linker.polls);
    let (base, offset) = (symbol.base, symbol.offset);
    let parameter = (space, kind, values.len()) == (StateSpace::Param, AccessKind::Load, 1)
        && base == d.linker.constant(0, false);
    let bytes = ty.bytes() * values.len().max(1) as u32;
    let sharing = Sharing::of(space, kind);
    let signals = atomic.as_ref().map_or(is_store && is_ordered, |atomic| !atomic.is_idle);
    let role = if signals { Role::Signals } else { Role::None };
    let op = MemoryOp {
        space,
        base,
        offset,
        parameter,
        bytes,
        ty,
        values,
        kind,
        atomic,
        poll,
        sharing,
        role,
    };
    Some(Action::Memory(Box::new(op)))
}

/// `createpolicy`. A cache policy is a hint, so any value will do.
pub fn policy(d: &mut Decoder<'_, '_>) -> Option<Compute> {
    while d.take(Some).is_some() {}
    let to = d.destination(d.operands.first()?)?;
    Some(Box::new(move |registers, lanes| registers.fill(to, lanes, 0)))
}

fn update(operation: &str, ty: Type, space: StateSpace) -> Option<Update> {
    Some(match (operation, ty.kind, ty.bits) {
        ("add", Kind::Float, 32) => {
            // Global memory's adder flushes subnormals, and shared memory's keeps them.
            let flushed = move |value| flush(value, space != StateSpace::Shared);
            let read = move |bits: u64| flushed(f32::from_bits(bits as u32));
            Box::new(move |old, b, _| flushed(read(old) + read(b)).to_bits().into())
        }
        ("add", Kind::Float, 64) => {
            Box::new(|old, b, _| (f64::from_bits(old) + f64::from_bits(b)).to_bits())
        }
        ("add", ..) if ty.is_half() => Box::new(move |old, b, _| {
            let read = |bits| widen(ty.element(), bits, false);
            each_half(ty, |shift| {
                narrow(ty.element(), read(old >> shift) + read(b >> shift), NEAREST)
            })
        }),
        _ if !ty.is_integer() => return None,
        ("add", ..) => Box::new(|old, b, _| old.wrapping_add(b)),
        ("and", ..) => Box::new(|old, b, _| old & b),
        ("or", ..) => Box::new(|old, b, _| old | b),
        ("xor", ..) => Box::new(|old, b, _| old ^ b),
        ("exch", ..) => Box::new(|_, b, _| b),
        ("cas", ..) => {
            Box::new(move |old, b, c| if ty.extend(old) == ty.extend(b) { c } else { old })
        }
        ("min", ..) => Box::new(move |old, b, _| ty.integer(old).min(ty.integer(b)) as u64),
        ("max", ..) => Box::new(move |old, b, _| ty.integer(old).max(ty.integer(b)) as u64),
        ("inc", ..) => Box::new(|old, b, _| if old >= b { 0 } else { old + 1 }),
        ("dec", ..) => Box::new(|old, b, _| if old == 0 || old > b { b } else { old - 1 }),
        _ => return None,
    })
}
