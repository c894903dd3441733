//! Control-flow analysis: where diverged lanes meet again, and which routines can recurse.

use crate::program::{Action, Callee, Inst, Pc, Program};

const UNKNOWN: usize = usize::MAX;

/// Sets each branch's `join` to its immediate post-dominator, by the iteration of Cooper, Harvey
/// and Kennedy ("A Simple, Fast Dominance Algorithm"). The last instruction is the only exit.
pub fn find_joins(code: &mut [Inst], entry: Pc) {
    let exit = code.len() - 1;
    let successors: Vec<_> = (0..code.len()).map(|pc| successors(code, pc, entry)).collect();
    let order = postorder_from_exit(&successors);
    let mut rank = vec![0; code.len()];
    order.iter().enumerate().for_each(|(position, &pc)| rank[pc] = position);

    let mut parent = vec![UNKNOWN; code.len()];
    parent[exit] = exit;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &pc in order.iter().rev().skip(1) {
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    if rank[a] < rank[b] { a = parent[a] } else { b = parent[b] }
                }
                a
            };
            let known = successors[pc].iter().copied().filter(|&next| parent[next] != UNKNOWN);
            let found = known.reduce(meet).unwrap_or(UNKNOWN);
            changed |= std::mem::replace(&mut parent[pc], found) != found;
        }
    }
    for (inst, parent) in code.iter_mut().zip(parent) {
        if let Action::Branch { join, .. } | Action::Switch { join, .. } = &mut inst.action {
            *join = entry + parent.min(exit) as Pc;
        }
    }
}

pub fn mark_recursion(program: &mut Program) {
    let count = program.routines.len();
    let mut callees = vec![Vec::new(); count];
    for inst in &program.code {
        if let Action::Call(call) = &inst.action {
            match call.callee {
                Callee::Routine(routine) => callees[call.caller].push(routine),
                Callee::Pointer(_) => callees[call.caller].extend(1..count),
                _ => {}
            }
        }
    }
    for (start, routine) in program.routines.iter_mut().enumerate() {
        let (mut seen, mut waiting) = (vec![false; count], callees[start].clone());
        while let Some(next) = waiting.pop() {
            if !std::mem::replace(&mut seen[next], true) {
                waiting.extend(&callees[next]);
            }
        }
        routine.recursive = seen[start];
    }
}

/// An instruction that ends its thread has none: the other lanes need not wait for those that
/// take it.
fn successors(code: &[Inst], pc: usize, entry: Pc) -> Vec<usize> {
    let mut next = match &code[pc].action {
        Action::Branch { target, .. } => vec![(target - entry) as usize],
        Action::Switch { targets, .. } => targets.iter().map(|pc| (pc - entry) as usize).collect(),
        Action::Return | Action::Exit | Action::Fail(_) => Vec::new(),
        _ => vec![pc + 1],
    };
    next.extend(code[pc].guard.map(|_| pc + 1));
    next.retain(|&pc| pc < code.len());
    next
}

fn postorder_from_exit(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (pc, next) in successors.iter().enumerate() {
        next.iter().for_each(|&next| predecessors[next].push(pc));
    }
    let exit = successors.len() - 1;
    let (mut order, mut stack, mut seen) = (Vec::new(), vec![exit], vec![false; exit + 1]);
    seen[exit] = true;
    while let Some(&pc) = stack.last() {
        match predecessors[pc].pop() {
            Some(before) if !std::mem::replace(&mut seen[before], true) => stack.push(before),
            Some(_) => {}
            None => order.extend(stack.pop()),
        }
    }
    order
}
