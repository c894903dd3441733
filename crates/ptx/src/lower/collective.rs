//! Instructions in which threads act together: barriers, shuffles, votes and matches.

use super::decoder::Decoder;
use crate::compute::Compute;
use crate::program::{Action, BarrierOp, Exchange, Reduction};
use crate::registers::{Mask, Reg, each};
use crate::simd;
use crate::types::Type;
use trace::{OpClass, WARP_SIZE};
use units::set_bits;

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Action> {
    if d.name == "activemask" {
        let (to, []) = d.registers(Type::U32)?;
        return Some(Action::Compute(Box::new(move |r, lanes| r.fill(to, lanes, lanes.into()))));
    }
    let is_barrier = d.name.starts_with("bar");
    if is_barrier && !d.flag("warp") {
        return barrier(d);
    }
    let (last, operands) = d.operands.split_last().filter(|_| d.flag("sync"))?;
    let members = d.source(last, Type::U32)?;
    d.operands = operands;
    let exchange = match d.name {
        _ if is_barrier => None,
        "shfl" => Some(shuffle(d)?),
        "elect" => Some(elect(d)?),
        "vote" => Some(vote(d, members)?),
        "match" => Some(matching(d, members)?),
        _ => Some(reduce(d, members)?),
    };
    Some(Action::Collective { members, exchange: exchange.map(Box::new) })
}

fn exchange(
    d: &Decoder<'_, '_>,
    input: Option<(Reg, bool)>,
    (first, second): (Reg, Option<Reg>),
    compute: Compute,
) -> Option<Exchange> {
    let outputs = [first].into_iter().chain(second).collect();
    Some(Exchange { compute, opcode: Some(d.opcode.into()), input, outputs })
}

fn barrier(d: &mut Decoder<'_, '_>) -> Option<Action> {
    while d.one_of(&["cta", "aligned"]).is_some() {}
    let mode = d.one_of(&["sync", "arrive", "red"])?;
    let (reduce, operands) = match (mode, d.operands) {
        ("red", [to, operands @ .., predicate]) => {
            let reduction = match d.one_of(&["popc", "and", "or"])? {
                "popc" => Reduction::Count,
                "and" => Reduction::All,
                _ => Reduction::Any,
            };
            (Some((d.destination(to)?, d.predicate(predicate)?, reduction)), operands)
        }
        (_, operands) => (None, operands),
    };
    let id = d.source(operands.first()?, Type::U32)?;
    let threads = match operands.get(1) {
        Some(count) => Some(d.source(count, Type::U32)?),
        None => None,
    };
    Some(Action::Barrier(Box::new(BarrierOp { id, threads, wait: mode != "arrive", reduce })))
}

fn shuffle(d: &mut Decoder<'_, '_>) -> Option<Exchange> {
    d.class = OpClass::Shuffle;
    let [to, a, b, c] = d.operands else { return None };
    let [a, b, c] = [d.source(a, Type::U32)?, d.source(b, Type::U32)?, d.source(c, Type::U32)?];
    let (to, in_range) = d.destinations(to)?;
    let mode =
        d.take(|word| ["up", "down", "bfly", "idx"].iter().position(|mode| *mode == word))?;
    let compute: Compute = simd::boxed(
        #[inline(always)]
        move |registers, lanes| {
            let (values, b, c) =
                (registers.read::<u32>(a), registers.read::<i32>(b), registers.read::<i32>(c));
            // Negative where it is out of range.
            let sources = each(
                #[inline(always)]
                |lane| {
                    let (own, step, segment) = (lane as i32, b[lane] & 31, c[lane] >> 8 & 31);
                    let bound = own & segment | c[lane] & 31 & !segment;
                    let from = match mode {
                        0 => own - step,
                        1 => own + step,
                        2 => own ^ step,
                        _ => own & segment | step & !segment,
                    };
                    if (mode == 0 && from >= bound) | (mode != 0 && from <= bound) {
                        from
                    } else {
                        -1
                    }
                },
            );
            let taken = each(|lane| if sources[lane] < 0 { lane as i32 } else { sources[lane] });
            registers.write(to, lanes, each(|lane| values[taken[lane] as usize % WARP_SIZE]));
            if let Some(in_range) = in_range {
                registers.write(in_range, lanes, each(|lane| sources[lane] >= 0));
            }
        },
    );
    exchange(d, Some((a, false)), (to, in_range), compute)
}

fn vote(d: &mut Decoder<'_, '_>, members: Reg) -> Option<Exchange> {
    let [to, predicate] = d.operands else { return None };
    let ((predicate, sense), to) = (d.predicate(predicate)?, d.destination(to)?);
    let verdict: fn(Mask, Mask) -> u32 = match d.take(Some)? {
        "ballot" => |ayes, _| ayes,
        "any" => |ayes, _| truth(ayes != 0),
        "all" => |ayes, voters| truth(ayes == voters),
        "uni" => |ayes, voters| truth(ayes == 0 || ayes == voters),
        _ => return None,
    };
    let compute: Compute = Box::new(move |registers, lanes| {
        let ayes = registers.holding(predicate) ^ truth(!sense);
        let voters = registers.read::<u32>(members).map(|members| members & lanes);
        registers.write(to, lanes, voters.map(|voters| verdict(ayes & voters, voters)));
    });
    exchange(d, Some((predicate, !sense)), (to, None), compute)
}

fn elect(d: &mut Decoder<'_, '_>) -> Option<Exchange> {
    let [to] = d.operands else { return None };
    let (leader, is_leader) = d.destinations(to)?;
    let is_leader = is_leader?;
    let compute: Compute = Box::new(move |registers, lanes| {
        let first = lanes.trailing_zeros() as usize;
        registers.fill(leader, lanes, first as u64);
        registers.write(is_leader, lanes, each(|lane| lane == first));
    });
    exchange(d, None, (leader, Some(is_leader)), compute)
}

fn matching(d: &mut Decoder<'_, '_>, members: Reg) -> Option<Exchange> {
    let [to, value] = d.operands else { return None };
    let (value, (to, agreed)) = (d.source(value, d.ty()?)?, d.destinations(to)?);
    let all = d.one_of(&["any", "all"])? == "all";
    let compute: Compute = Box::new(move |registers, lanes| {
        let (values, members) = (registers.read::<u64>(value), registers.read::<u32>(members));
        let result = each(|lane| {
            let group = members[lane] & lanes;
            let equal = set_bits(group).filter(|&other| values[other] == values[lane]);
            let equal = equal.fold(0u32, |mask, other| mask | 1 << other);
            if all && equal != group { 0 } else { equal }
        });
        registers.write(to, lanes, result);
        if let Some(agreed) = agreed {
            registers.write(agreed, lanes, result.map(|mask| mask != 0));
        }
    });
    exchange(d, Some((value, false)), (to, agreed), compute)
}

fn reduce(d: &mut Decoder<'_, '_>, members: Reg) -> Option<Exchange> {
    let ty = d.ty().filter(|ty| ty.is_integer())?;
    let (to, [value]) = d.registers(ty)?;
    let combine: fn(i128, i128) -> i128 = match d.take(Some)? {
        "add" => |a, b| a + b,
        "min" => i128::min,
        "max" => i128::max,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        _ => return None,
    };
    let compute: Compute = Box::new(move |registers, lanes| {
        let (values, members) = (registers.read::<u64>(value), registers.read::<u32>(members));
        let group = |members: u32| set_bits(members & lanes).map(|lane| ty.integer(values[lane]));
        registers.write(to, lanes, members.map(|m| group(m).reduce(combine).unwrap_or(0) as u32));
    });
    exchange(d, Some((value, false)), (to, None), compute)
}

fn truth(value: bool) -> u32 {
    u32::from(value).wrapping_neg()
}
