//! Asynchronous copies between global and shared memory, which libraries use from `sm_80` on.
//!
//! The bytes move at once. The trace has a load that is first used where the warp waits for it.

use super::decoder::{Decoder, Symbol};
use super::mbarrier;
use crate::program::{Action, Gather, Outcome, Port, Row};
use crate::syntax::Operand;
use crate::types::{StateSpace, Type};
use trace::{AccessKind, OpClass};
use units::set_bits;

/// An address, with the space that the instruction gives it.
type End = (StateSpace, u64);

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Action> {
    d.flag("async").then_some(())?;
    let is_bulk = d.flag("bulk");
    if d.flag("mbarrier") {
        return mbarrier::arrive_after_copies(d);
    }
    if let Some(name) = d.one_of(&["commit_group", "wait_group", "wait_all"]) {
        d.flag("read");
        let pending = match (name, d.operands) {
            ("wait_group", &[Operand::Integer(groups @ 0..)]) => Some(groups.min(255) as u8),
            ("wait_group", _) => return None,
            _ => (name == "wait_all").then_some(0),
        };
        // Bulk groups hold stores, for which a warp is not timed to wait.
        let nothing = Action::Compute(Box::new(|_, _| {}));
        return Some(if is_bulk {
            nothing
        } else {
            Action::Copies { commit: name != "wait_group", pending }
        });
    }
    let to_space = d.take(StateSpace::parse)?;
    let from_space = d.take(StateSpace::parse)?;
    let has_policy = d.flag("L2::cache_hint");
    while d.take(|word| word.starts_with("L2::").then_some(())).is_some() {}
    let operands = &d.operands[..d.operands.len().checked_sub(has_policy.into())?];
    let [to, from, size, rest @ ..] = operands else { return None };
    let to = d.bracketed(to)?;
    let from = d.bracketed(from)?;
    d.class = OpClass::Copy;
    if is_bulk {
        return bulk(d, (to_space, to), (from_space, from), size, rest);
    }
    let &Operand::Integer(size @ (4 | 8 | 16)) = size else { return None };
    let size = size as u64;
    // What is not taken from the source is filled with zeros. A predicate's true is all ones.
    let taken = match rest {
        [] => d.linker.constant(size, false),
        [taken] => d.source(taken, Type::U32)?,
        _ => return None,
    };
    let ignores = rest.first().is_some_and(|operand| d.is_predicate(operand));
    let skips_l1 = d.one_of(&["ca", "cg"])? == "cg";
    let kind = if skips_l1 { AccessKind::UncachedLoad } else { AccessKind::Load };
    Some(Gather::action(kind, move |registers, lanes, port| {
        set_bits(lanes).try_for_each(|lane| {
            let taken = match registers.lane(taken, lane) {
                ignored if ignores => size * u64::from(ignored == 0),
                taken => taken,
            };
            let to = (to_space, to.at(registers, lane));
            copy(port, lane, to, (from_space, from.at(registers, lane)), size, taken)
        })
    }))
}

fn bulk<'a>(
    d: &mut Decoder<'_, 'a>,
    (to_space, to): (StateSpace, Symbol),
    (from_space, from): (StateSpace, Symbol),
    size: &'a Operand,
    rest: &'a [Operand],
) -> Option<Action> {
    let size = d.source(size, Type::U32)?;
    let (kind, barrier) = match (d.one_of(&["mbarrier::complete_tx::bytes", "bulk_group"])?, rest) {
        ("bulk_group", []) => (AccessKind::Store, None),
        (_, [barrier]) => (AccessKind::UncachedLoad, Some(d.bracketed(barrier)?)),
        _ => return None,
    };
    Some(Gather::action(kind, move |registers, lanes, port| {
        set_bits(lanes).try_for_each(|lane| {
            let size = registers.lane(size, lane);
            let to = (to_space, to.at(registers, lane));
            copy(port, lane, to, (from_space, from.at(registers, lane)), size, size)?;
            let barrier = barrier.as_ref().map(|barrier| barrier.at(registers, lane));
            barrier.map_or(Ok(()), |addr| mbarrier::complete(port, lane, addr, size))
        })
    }))
}

/// Writes `size` bytes, of which the first `taken` come from the source.
fn copy(port: &mut dyn Port, lane: usize, to: End, from: End, size: u64, taken: u64) -> Outcome {
    if size == size_of::<Row>() as u64 && (taken == 0 || taken == size) {
        let row = if taken == 0 { Row::default() } else { *port.row(lane, from.0, from.1)? };
        *port.row(lane, to.0, to.1)? = row;
        return Ok(());
    }
    let piece = if taken.is_multiple_of(4) { 4 } else { 1 };
    (0..size).step_by(piece as usize).try_for_each(|offset| {
        let value = match offset < taken {
            true => port.load(lane, from.0, from.1.wrapping_add(offset), piece)?,
            false => 0,
        };
        port.store(lane, to.0, to.1.wrapping_add(offset), piece, value)
    })
}
