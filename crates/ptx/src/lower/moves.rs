//! `mov`, with its packing forms, and conversions between address spaces.

use super::decoder::{Decoder, with_word};
use crate::compute::{Compute, map_raw, map1, map2};
use crate::program::{Action, Timer};
use crate::registers::{Reg, each};
use crate::simd;
use crate::syntax::Operand;
use crate::types::{StateSpace, Type};
use units::set_bits;

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Action> {
    let [to, from] = d.operands else { return None };
    let compute = match (d.name, to, from) {
        ("mov", ..) if d.flag("b128") => move_128(d, to, from)?,
        ("isspacep", ..) => {
            let space = d.take(StateSpace::parse)?;
            let (to, [from]) = d.registers(Type::U64)?;
            map1(to, from, move |addr: u64| StateSpace::of(addr) == space)
        }
        ("cvta", ..) => {
            let window = d.take(StateSpace::parse)?.window();
            let shift = if d.flag("to") { window.wrapping_neg() } else { window };
            address(d, to, from, shift)?
        }
        (_, Operand::Vector(parts), _) => {
            let (ty, count) = (d.ty()?, parts.len() as u32);
            let from = d.source(from, ty)?;
            let parts = parts.iter().map(|part| d.destination(part)).collect::<Option<_>>()?;
            unpack(parts, from, ty.bits.checked_div(count).filter(|&bits| bits >= 8)?)
        }
        (_, _, Operand::Vector(parts)) => {
            let bits = d.ty()?.bits.checked_div(parts.len() as u32).filter(|&bits| bits >= 8)?;
            let part = Type { bits, ..Type::U32 };
            let parts = parts.iter().map(|name| d.source(name, part)).collect::<Option<_>>()?;
            pack(d.destination(to)?, parts, part)
        }
        _ if timer(from).is_some() => return Some(Action::Clock(d.destination(to)?, timer(from)?)),
        _ => match d.source(from, d.ty()?) {
            Some(from) => with_word!(d.ty()?, T => map1(d.destination(to)?, from, |a: T| a)),
            None => address(d, to, from, 0)?,
        },
    };
    Some(Action::Compute(compute))
}

/// Each side is one register, two of 64 bits or four of 32.
fn move_128<'a>(d: &mut Decoder<'_, 'a>, to: &'a Operand, from: &'a Operand) -> Option<Compute> {
    let mut parts = |operand: &'a Operand, is_written| match operand {
        Operand::Vector(parts) if matches!(parts.len(), 2 | 4) => {
            let ty = if parts.len() == 2 { Type::U64 } else { Type::U32 };
            let part = |name| if is_written { d.destination(name) } else { d.source(name, ty) };
            parts.iter().map(part).collect()
        }
        whole => d.halves(whole, is_written).map(Vec::from),
    };
    let (from, to) = (parts(from, false)?, parts(to, true)?);
    Some(Box::new(move |registers, lanes| {
        for lane in set_bits(lanes) {
            let append =
                |all: u128, &reg| all << (128 / from.len()) | u128::from(registers.lane(reg, lane));
            let value = from.iter().rfold(0, append);
            for (index, &reg) in to.iter().enumerate() {
                registers.set_lane(reg, lane, (value >> (index * 128 / to.len())) as u64);
            }
        }
    }))
}

fn timer(operand: &Operand) -> Option<Timer> {
    Some(match operand.name()? {
        "%clock" | "%clock64" => Timer::Cycles(0),
        "%clock_hi" => Timer::Cycles(32),
        "%globaltimer" | "%globaltimer_lo" => Timer::Nanoseconds(0),
        "%globaltimer_hi" => Timer::Nanoseconds(32),
        _ => return None,
    })
}

fn address<'a>(
    d: &mut Decoder<'_, 'a>,
    to: &'a Operand,
    from: &'a Operand,
    shift: u64,
) -> Option<Compute> {
    let symbol = d.address(from)?;
    let offset = shift.wrapping_add_signed(symbol.offset);
    Some(map_raw(d.destination(to)?, symbol.base, move |base| base.wrapping_add(offset)))
}

fn pack(to: Reg, parts: Vec<Reg>, part: Type) -> Compute {
    if let [low, high] = parts[..] {
        let join =
            move |low: u32, high: u32| part.extend(low.into()) | u64::from(high) << part.bits;
        return match to.wide {
            true => map2(to, low, high, join),
            false => map2(to, low, high, move |low, high| join(low, high) as u32),
        };
    }
    Box::new(move |registers, lanes| {
        for lane in set_bits(lanes) {
            let values = parts.iter().rev().map(|&reg| part.extend(registers.lane(reg, lane)));
            let packed = values.fold(0u64, |packed, value| packed.unbounded_shl(part.bits) | value);
            registers.set_lane(to, lane, packed);
        }
    })
}

fn unpack(parts: Vec<Reg>, from: Reg, bits: u32) -> Compute {
    simd::boxed(
        #[inline(always)]
        move |registers, lanes| {
            let packed = registers.read::<u64>(from);
            for (index, &part) in (0..).zip(&parts) {
                registers.write(part, lanes, each(|lane| packed[lane] >> (index * bits)));
            }
        },
    )
}
