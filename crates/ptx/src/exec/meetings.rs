//! Where a warp's blocked paths meet: collective instructions and barriers.

use super::paths::Path;
use super::warp::{Pause, Warp};
use crate::program::{Action, BarrierOp, Exchange, Program, Reduction};
use crate::registers::{Mask, Registers};
use trace::{Barrier, RunEnding};
use units::set_bits;

impl Warp {
    /// Runs a collective instruction, if one has all of its members.
    pub fn meet_at_collective(&mut self, program: &Program) -> bool {
        let collective = |path: &Path| match &program.code[path.pc as usize].action {
            Action::Collective { members, exchange } => Some((*members, exchange.as_deref())),
            _ => None,
        };
        for index in 0..self.paths.blocked.len() {
            let path = self.paths.blocked[index];
            let Some((members, exchange)) = collective(&path) else { continue };
            let named_by = |lanes: Mask, members| {
                let named = set_bits(lanes).map(|lane| self.registers.lane(members, lane) as Mask);
                named.fold(lanes, |all, mask| all | mask)
            };
            let named = named_by(path.lanes, members);
            // Any `__syncwarp` answers another. So does an exchange of the same kind and members.
            let is_peer = |other: &&Path| match (exchange, collective(other)) {
                _ if other.pc == path.pc => true,
                (None, Some((_, None))) => true,
                (Some(own), Some((members, Some(theirs)))) => {
                    own.opcode.is_some()
                        && own.opcode == theirs.opcode
                        && named_by(other.lanes, members) == named
                }
                _ => false,
            };
            let peers = self.paths.blocked.iter().filter(is_peer);
            let present = peers.clone().fold(0, |mask, other| mask | other.lanes);
            if named & self.paths.live & !present != 0 {
                continue;
            }
            let met = present & named;
            if peers.clone().all(|other| other.pc == path.pc) {
                exchange.iter().for_each(|it| (it.compute)(&mut self.registers, met));
            } else {
                let sides = peers.filter_map(|it| Some((collective(it)?.1?, it.lanes & met)));
                exchange_between(&sides.collect::<Vec<_>>(), met, &mut self.registers);
            }
            let mut blocked = std::mem::take(&mut self.paths.blocked);
            blocked.retain_mut(|other| {
                if other.lanes & met != 0 {
                    self.paths.resume(other.only(other.lanes & met).at(other.pc + 1));
                    other.lanes &= !met;
                }
                other.lanes != 0
            });
            self.paths.blocked = blocked;
            return true;
        }
        false
    }

    /// With every live lane blocked, they are at one barrier or the warp is stuck.
    pub fn meet_at_barrier(&mut self, program: &Program) -> Pause {
        let (mut agreed, mut ayes) = (None, 0);
        for path in &self.paths.blocked {
            let Some(op) = barrier_at(program, path) else { return Pause::Deadlocked };
            let value = |reg| self.registers.lane(reg, path.lanes.trailing_zeros() as usize);
            let warps = op.threads.map_or(0, |threads| value(threads).div_ceil(32).min(255) as u8);
            let barrier = Barrier { id: value(op.id) as u8 % 16, warps, wait: op.wait };
            if *agreed.get_or_insert(barrier) != barrier {
                return Pause::Deadlocked;
            }
            if let Some((_, (predicate, sense), _)) = op.reduce {
                let holding = self.registers.holding(predicate);
                ayes += (path.lanes & if sense { holding } else { !holding }).count_ones();
            }
        }
        let Some(barrier) = agreed else { return Pause::Deadlocked };
        self.recorder.mark(RunEnding::Barrier(barrier));
        Pause::AtBarrier { barrier, threads: self.paths.live.count_ones(), ayes }
    }

    /// Moves the warp past its barrier, at which `ayes` of `threads` voted true.
    pub fn pass_barrier(&mut self, program: &Program, threads: u32, ayes: u32) {
        let mut blocked = std::mem::take(&mut self.paths.blocked);
        for path in blocked.drain(..) {
            if let Some((to, _, reduction)) = barrier_at(program, &path).and_then(|op| op.reduce) {
                let value = match reduction {
                    Reduction::Count => ayes.into(),
                    Reduction::All => u64::from(ayes == threads).wrapping_neg(),
                    Reduction::Any => u64::from(ayes > 0).wrapping_neg(),
                };
                self.registers.fill(to, path.lanes, value);
            }
            self.paths.resume(path.at(path.pc + 1));
        }
        self.paths.blocked = blocked;
        self.polls.pass_barrier();
    }
}

/// For lanes that stand at different instructions. Each computes as if all had been at its own.
#[cold]
fn exchange_between(sides: &[(&Exchange, Mask)], all: Mask, registers: &mut Registers) {
    let before = registers.clone();
    for &(own, lanes) in sides {
        let mut view = before.clone();
        for &(other, theirs) in sides {
            if let Some(((to, inverts), (from, is_inverted))) = own.input.zip(other.input) {
                let flip = u64::from(inverts != is_inverted).wrapping_neg();
                view.write(to, theirs, before.read::<u64>(from).map(|value| value ^ flip));
            }
        }
        (own.compute)(&mut view, all);
        own.outputs.iter().for_each(|&reg| registers.write(reg, lanes, view.read::<u64>(reg)));
    }
}

fn barrier_at<'a>(program: &'a Program, path: &Path) -> Option<&'a BarrierOp> {
    match &program.code[path.pc as usize].action {
        Action::Barrier(op) => Some(op),
        _ => None,
    }
}
