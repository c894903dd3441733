//! Finds the loops in which a thread waits for another's write, and the writes that could end them.
//!
//! Blocks are executed one after another, so a thread often finds its flag already set. Only the
//! code tells that it would have waited.

use crate::program::{Action, Inst, MemoryOp, Pc, Program, Role};
use crate::types::StateSpace;
use rustc_hash::FxHashSet;
use std::ops::Range;
use trace::{AccessKind, Instruction};

/// A loop with more instructions than this for each poll, besides those that use what it read, is
/// doing work. There is room for a time-out or a back-off.
const MOST_OTHERS: usize = 10;

/// A poll, and the instructions of its loop.
type WaitLoop = (usize, Range<usize>);

pub fn assign_roles(program: &mut Program) {
    let timings = program.timings.clone();
    let code = &mut program.code;
    let (mut in_global, mut in_shared) = (false, false);
    let mut waits = Vec::new();
    if accesses(code).all(|(_, op)| op.poll.is_none()) {
        return clear_signals(code, |_| true);
    }
    for body in loops(code) {
        let (code, timings) = (&code[body.clone()], &timings.instructions[body.clone()]);
        let polls = steady_polls(code, timings);
        let is_wait = !polls.is_empty() && only_waits(code, timings, &polls);
        for (index, op) in accesses(code).filter(|(index, _)| polls.contains(index)) {
            // Warp-synchronous code is full of volatile shared loads that wait for nothing.
            in_global |= op.space != StateSpace::Shared;
            in_shared |= is_wait && op.space != StateSpace::Global;
            waits.extend(is_wait.then(|| (body.start + index, body.clone())));
        }
    }
    // A lock goes to whoever comes first, so the order in which it was taken here must not bind.
    let read: FxHashSet<_> = timings.instructions.iter().flat_map(|it| it.reads.iter()).collect();
    let takes_lock = |(pc, op): (usize, &MemoryOp)| {
        op.atomic.as_ref().is_some_and(|atomic| atomic.swaps && !atomic.is_idle)
            && timings.instructions[pc].writes.iter().any(|result| read.contains(&result))
    };
    waits.retain(|&(pc, _)| !alike(code, pc).any(takes_lock));
    let copies: Vec<_> = waits.iter_mut().filter_map(|wait| include_copy(code, wait)).collect();
    for (pc, body) in waits.into_iter().chain(copies) {
        if let Action::Memory(op) = &mut code[pc].action {
            op.role = Role::Waits(body.start as Pc..body.end as Pc);
        }
    }
    signal_after_fences(code);
    clear_signals(code, |space| match space {
        StateSpace::Global => !in_global,
        StateSpace::Shared => !in_shared,
        StateSpace::Generic => !in_global && !in_shared,
        _ => true,
    });
}

/// Outer ones come first.
fn loops(code: &[Inst]) -> Vec<Range<usize>> {
    let bodies = code.iter().enumerate().rev().filter_map(|(pc, inst)| match inst.action {
        Action::Branch { target, .. } if target as usize <= pc => Some(target as usize..pc + 1),
        _ => None,
    });
    bodies.collect()
}

fn accesses(code: &[Inst]) -> impl Iterator<Item = (usize, &MemoryOp)> {
    code.iter().enumerate().filter_map(|(index, inst)| match &inst.action {
        Action::Memory(op) => Some((index, &**op)),
        _ => None,
    })
}

/// The accesses that name the same address as this one.
fn alike(code: &[Inst], pc: usize) -> impl Iterator<Item = (usize, &MemoryOp)> {
    let own = accesses(&code[pc..]).next().map(|(_, op)| (op.base, op.offset));
    accesses(code).filter(move |(_, op)| Some((op.base, op.offset)) == own)
}

fn is_poll(op: &MemoryOp) -> bool {
    op.poll.is_some() && op.only_reads()
}

/// Those of a loop that read the same address in each turn.
fn steady_polls(code: &[Inst], timings: &[Instruction]) -> Vec<usize> {
    let written: FxHashSet<_> = timings.iter().flat_map(|it| it.writes.iter()).collect();
    let polls = accesses(code).filter(|&(index, op)| {
        let mut reads = timings[index].reads.iter().skip(code[index].guard.iter().count());
        is_poll(op) && !reads.any(|register| written.contains(&register))
    });
    polls.map(|(index, _)| index).collect()
}

fn only_waits(code: &[Inst], timings: &[Instruction], polls: &[usize]) -> bool {
    let mut derived = FxHashSet::default();
    let (mut decides, mut others) = (false, 0);
    for (index, (inst, timing)) in code.iter().zip(timings).enumerate() {
        if polls.contains(&index) || timing.reads.iter().any(|it| derived.contains(&it)) {
            derived.extend(timing.writes.iter());
            decides |= matches!(inst.action, Action::Branch { .. });
        } else {
            others += 1;
        }
    }
    decides && others <= MOST_OTHERS * polls.len() && code.iter().all(is_idle)
}

fn is_idle(inst: &Inst) -> bool {
    match &inst.action {
        Action::Memory(op) => op.only_reads(),
        Action::Compute(_) | Action::Collective { .. } | Action::Branch { .. } => true,
        Action::Fence | Action::Sleep(_) | Action::Clock(..) => true,
        _ => false,
    }
}

/// Compilers put a copy of a loop's first test before it. Gives that, and counts it into the loop.
fn include_copy(code: &[Inst], (pc, body): &mut WaitLoop) -> Option<WaitLoop> {
    let copies = alike(code, *pc).filter(|&(other, op)| other < body.start && is_poll(op));
    let copy = copies.last()?.0;
    (body.start - copy <= 2 * MOST_OTHERS && code[copy..body.start].iter().all(is_idle)).then(
        || {
            body.start = copy;
            (copy, body.clone())
        },
    )
}

/// A plain store sets a flag if a fence comes just before it.
fn signal_after_fences(code: &mut [Inst]) {
    let mut is_fenced = false;
    for inst in code {
        match &mut inst.action {
            Action::Fence => is_fenced = true,
            Action::Memory(op) if !op.only_reads() => {
                if is_fenced && op.kind == AccessKind::Store {
                    op.role = Role::Signals;
                }
                is_fenced = false;
            }
            _ => {}
        }
    }
}

fn clear_signals(code: &mut [Inst], is_unheard: impl Fn(StateSpace) -> bool) {
    for inst in code {
        if let Action::Memory(op) = &mut inst.action
            && op.role == Role::Signals
            && is_unheard(op.space)
        {
            op.role = Role::None;
        }
    }
}
