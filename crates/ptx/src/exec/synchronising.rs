//! The accesses by which threads wait for each other: polls, and the writes that they wait for.

use super::access::Access;
use super::flags::Wait;
use super::memory::Spaces;
use super::polls::Sight;
use super::shape::Shapes;
use super::stall::Polled;
use super::warp::Warp;
use crate::program::{MemoryOp, Outcome, Pc, Role};
use crate::registers::{Lanes, Mask, each};
use crate::types::StateSpace;
use std::collections::BTreeMap;
use std::ops::Range;
use trace::{Checkpoint, Flag};
use units::set_bits;

/// Lanes that are in a loop which only waits. How often they go round is down to the order in which
/// blocks run here, so the record keeps only their last turn, after a wait for its flags.
pub(super) struct Spin {
    body: Range<Pc>,
    lanes: Mask,
    /// From before their first poll.
    checkpoint: Checkpoint,
    awaited: BTreeMap<Flag, u32>,
}

impl Warp {
    /// A spin ends when its lanes leave the loop, or others run.
    #[inline(always)]
    pub fn check_spin(&mut self, pc: Pc, lanes: Mask) {
        if self.spin.as_ref().is_some_and(|it| !it.body.contains(&pc) || it.lanes & !lanes != 0) {
            self.spin = None;
        }
    }

    /// Makes an access that is a poll, or has a role.
    #[inline(never)]
    pub fn synchronise(
        &mut self,
        op: &MemoryOp,
        lanes: Mask,
        spaces: &mut Spaces<'_, '_, '_>,
        shapes: &mut Shapes,
    ) -> Outcome {
        // The access may overwrite these.
        let bases = self.registers.read::<u64>(op.base);
        let is_watched = spaces.launch.state.stall.is_watching;
        let operands = op.atomic.as_ref().filter(|_| is_watched);
        let operands = operands.map(|it| it.operands.map(|reg| self.registers.read::<u64>(reg)));
        let before = self.recorder.checkpoint();
        self.access(op, lanes, spaces, shapes)?;
        let sight = op.poll.map(|poll| self.polls.note(poll, self.pc, op, &self.registers, lanes));
        self.polls.has_worked |= sight.is_none() && op.space == StateSpace::Global;
        let flags = |spaces: &Spaces<'_, '_, '_>| flags_of(op, &bases, lanes, spaces);
        match &op.role {
            Role::Signals => {
                let stored = |lane| op.atomic.is_none().then(|| self.value(op, lane));
                let signals: Vec<_> =
                    flags(spaces).into_iter().map(|it| (it.1, stored(it.0))).collect();
                spaces.launch.state.flags.signal(&mut self.recorder, op.bytes, signals.into_iter());
            }
            Role::Waits(body) => {
                let is_same = |spin: &Spin| spin.body == *body && spin.lanes == lanes;
                let spin = self.spin.take().filter(is_same);
                let is_news = spin.is_none() || sight != Some(Sight::Repeated);
                let start = || Spin {
                    body: body.clone(),
                    lanes,
                    checkpoint: before,
                    awaited: BTreeMap::new(),
                };
                self.spin = Some(spin.unwrap_or_else(start));
                if is_news {
                    self.record_wait(op, &flags(spaces), &bases, spaces, shapes)?;
                }
            }
            Role::None if sight == Some(Sight::EndsWait) && op.only_reads() => {
                let awaited = spaces.launch.state.flags.latest(&flags(spaces));
                spaces.launch.state.flags.await_all(&mut self.recorder, &awaited);
            }
            Role::None => {}
        }
        let state = &mut spaces.launch.state;
        if sight == Some(Sight::EndsWait) {
            state.futile = 0;
            state.stall.note_progress();
        } else if is_watched {
            self.watch(op, lanes, (&bases, operands), spaces);
        }
        Ok(())
    }

    #[inline(always)]
    fn access(
        &mut self,
        op: &MemoryOp,
        lanes: Mask,
        spaces: &mut Spaces<'_, '_, '_>,
        shapes: &mut Shapes,
    ) -> Outcome {
        let Self { registers, recorder, pc, .. } = self;
        Access { op, pc: *pc, registers, recorder, shapes }.run(spaces, lanes)
    }

    /// Puts the wait before the poll that has just been made, in place of the spin so far.
    fn record_wait(
        &mut self,
        op: &MemoryOp,
        lanes: &[(usize, Flag)],
        bases: &Lanes<u64>,
        spaces: &mut Spaces<'_, '_, '_>,
        shapes: &mut Shapes,
    ) -> Outcome {
        let Some(spin) = &mut self.spin else { return Ok(()) };
        let (program, flags) = (spaces.launch.program, &mut spaces.launch.state.flags);
        let Role::Waits(body) = &op.role else { return Ok(()) };
        let wait = Wait { program, op, pc: self.pc, body, registers: &self.registers, lanes };
        spin.awaited.extend(flags.needed(&wait));
        let polling = spin.lanes;
        self.recorder.rewind(spin.checkpoint);
        flags.await_all(&mut self.recorder, &Vec::from_iter(spin.awaited.clone()));
        // Only the record is wanted. The host may have changed the flag again meanwhile.
        let seen: Vec<_> = op.values.iter().map(|&reg| self.registers.read::<u64>(reg)).collect();
        self.registers.write(op.base, polling, *bases);
        self.access(op, polling, spaces, shapes)?;
        op.values
            .iter()
            .zip(seen)
            .for_each(|(&reg, seen)| self.registers.write(reg, polling, seen));
        Ok(())
    }

    /// Notes what a launch whose blocks all wait is polling, and whether it changes anything.
    fn watch(
        &self,
        op: &MemoryOp,
        lanes: Mask,
        (bases, operands): (&Lanes<u64>, Option<[Lanes<u64>; 2]>),
        spaces: &mut Spaces<'_, '_, '_>,
    ) {
        let stall = &mut spaces.launch.state.stall;
        let places = each(|lane| op.locate(op.space, bases[lane]).1);
        let global =
            set_bits(lanes).filter(|&it| op.locate(op.space, bases[it]).0 == StateSpace::Global);
        let changes = |lane: usize| match op.atomic.as_ref().zip(operands.as_ref()) {
            _ if op.poll.is_none() => true,
            Some((atomic, [b, c])) => {
                let old = self.value(op, lane) as u64;
                op.ty.extend((atomic.update)(old, b[lane], c[lane])) != op.ty.extend(old)
            }
            None => false,
        };
        let global: Vec<_> = global.collect();
        if global.iter().copied().any(changes) {
            stall.has_worked = true;
        } else if !global.is_empty() {
            let seen = |lane| Some(self.value(op, lane) as u64);
            let bytes = op.bytes.min(8);
            stall.note_poll(global.into_iter().map(|it| Polled {
                addr: places[it],
                bytes,
                value: seen(it),
            }));
        }
    }

    /// What a lane has loaded or stored, as it lies in memory.
    fn value(&self, op: &MemoryOp, lane: usize) -> u128 {
        let element = |&reg| self.registers.lane(reg, lane) & u64::MAX >> (64 - 8 * op.ty.bytes());
        op.values
            .iter()
            .map(element)
            .rfold(0, |all, it| all << (8 * op.ty.bytes()) | u128::from(it))
    }
}

/// The lanes that reach shared or global memory, each with its word.
fn flags_of(
    op: &MemoryOp,
    bases: &Lanes<u64>,
    lanes: Mask,
    spaces: &Spaces<'_, '_, '_>,
) -> Vec<(usize, Flag)> {
    let flag = |lane: usize| match op.locate(op.space, bases[lane]) {
        (StateSpace::Global, addr) => {
            Some((lane, Flag::global(spaces.launch.global.recorded(addr))))
        }
        (StateSpace::Shared, addr) => Some((lane, Flag::shared(spaces.launch.state.block, addr))),
        _ => None,
    };
    set_bits(lanes).filter_map(flag).collect()
}
