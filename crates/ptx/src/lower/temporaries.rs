//! Lets short-lived registers share storage.
//!
//! PTX gives almost every value a register of its own, and a warp's would not fit the host's cache.

use crate::registers::Reg;
use crate::syntax::{Function, Operand, Statement};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Temporaries<'a> {
    /// For each name that no jump can enter the life of, its last instruction.
    last_uses: FxHashMap<&'a str, usize>,
    /// Counts the instructions that have been decoded.
    position: usize,
    /// The registers that are lent, by the instruction after which they come back.
    lent: FxHashMap<usize, Vec<Reg>>,
    /// The narrow and the wide.
    free: [Vec<Reg>; 2],
}

/// These read other lanes, even idle ones.
const COLLECTIVES: [&str; 7] = ["shfl", "vote", "match", "redux", "wmma", "mma", "movmatrix"];

impl<'a> Temporaries<'a> {
    pub fn new(function: &'a Function) -> Self {
        // For each name: its first instruction, its last, and whether it can share.
        let mut lives = FxHashMap::<&str, (usize, usize, bool)>::default();
        let (mut position, mut last_label) = (0, 0);
        for statement in &function.body {
            let Statement::Instruction(instruction) = statement else {
                if let Statement::Label(_) = statement {
                    last_label = position;
                }
                continue;
            };
            let private = !COLLECTIVES.iter().any(|name| instruction.opcode.starts_with(name));
            let mut meet = |name| {
                let life = lives.entry(name).and_modify(|(first, last, shares)| {
                    (*last, *shares) =
                        (position, *shares && (last_label..position).contains(first));
                });
                life.or_insert((position, position, instruction.guard.is_none())).2 &= private;
            };
            let operands = instruction.operands.iter().flatten().chain(&instruction.guard);
            operands.for_each(|operand| visit_names(operand, &mut meet));
            position += 1;
        }
        let sharing = lives.into_iter().filter(|(_, (.., shares))| *shares);
        Self {
            last_uses: sharing.map(|(name, (_, last, _))| (name, last)).collect(),
            ..Self::default()
        }
    }

    /// Storage for a register that is first met as a destination.
    pub fn lend(&mut self, name: &str, wide: bool, fresh: impl FnOnce() -> Reg) -> Reg {
        let Some(&last) = self.last_uses.get(name) else { return fresh() };
        let reg = self.free[usize::from(wide)].pop().unwrap_or_else(fresh);
        self.lent.entry(last).or_default().push(reg);
        reg
    }

    pub fn end_instruction(&mut self) {
        for reg in self.lent.remove(&self.position).unwrap_or_default() {
            self.free[usize::from(reg.wide)].push(reg);
        }
        self.position += 1;
    }
}

fn visit_names<'a>(operand: &'a Operand, visit: &mut impl FnMut(&'a str)) {
    match operand {
        // A video instruction's operand may end in a selector.
        Operand::Name(name, _) | Operand::Minus(name) => {
            visit(name.split_once('.').map_or(name, |(register, _)| register));
        }
        Operand::Not(inner) => visit_names(inner, visit),
        Operand::Both(a, b) => [a, b].into_iter().for_each(|inner| visit_names(inner, visit)),
        Operand::Vector(all) | Operand::List(all) | Operand::Address(all) => {
            all.iter().for_each(|inner| visit_names(inner, visit));
        }
        _ => {}
    }
}
