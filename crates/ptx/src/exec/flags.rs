//! Counts the writes to each word that could be a flag, so that a wait can name the one it needs.

use crate::program::{Action, MemoryOp, Pc, Program};
use crate::registers::{Mask, Registers};
use rustc_hash::FxHashMap;
use std::ops::Range;
use trace::{Flag, RunEnding, RunRecorder};

#[derive(Default)]
pub(super) struct Flags {
    words: FxHashMap<Flag, History>,
    /// The number of the launch's last `Resume`.
    pub resume: Option<u32>,
    pub is_awaited: bool,
}

#[derive(Default)]
struct History {
    signals: u32,
    /// What the last of them stored, back to an atomic or to a store of another size.
    values: Vec<u128>,
    bytes: u32,
}

/// Some lanes that are about to poll in a loop that only waits.
pub(super) struct Wait<'a> {
    pub program: &'a Program,
    pub op: &'a MemoryOp,
    pub pc: Pc,
    pub body: &'a Range<Pc>,
    pub registers: &'a Registers,
    /// Each with its flag.
    pub lanes: &'a [(usize, Flag)],
}

impl Flags {
    /// Takes each lane's flag, with what it stored unless it was an atomic.
    pub fn signal(
        &mut self,
        recorder: &mut RunRecorder,
        bytes: u32,
        lanes: impl Iterator<Item = (Flag, Option<u128>)>,
    ) {
        let mut signals = Vec::new();
        for (flag, value) in lanes {
            let history = self.words.entry(flag).or_default();
            if std::mem::replace(&mut history.bytes, bytes) != bytes || value.is_none() {
                history.values.clear();
            }
            history.values.extend(value);
            history.signals = history.signals.saturating_add(1);
            match signals.last_mut() {
                Some((last, count)) if *last == flag => *count += 1,
                _ => signals.push((flag, 1)),
            }
        }
        recorder.mark_flags(RunEnding::Signal, &signals);
    }

    /// All the signals that these flags have had.
    pub fn latest(&self, lanes: &[(usize, Flag)]) -> Vec<(Flag, u32)> {
        self.counts(lanes, |history| history.signals)
    }

    /// The signals that a wait needs. Its producer may have run far ahead, and the later values
    /// that would also have ended the wait are not needed.
    pub fn needed(&self, wait: &Wait<'_>) -> Vec<(Flag, u32)> {
        let depth = |history: &History| match history.bytes == wait.op.bytes {
            true => history.values.len().saturating_sub(1),
            false => 0,
        };
        let histories = || wait.lanes.iter().map(|(_, flag)| self.words.get(flag));
        let deepest = histories().flatten().map(depth).max().unwrap_or(0);
        let passes = |back: usize, seen: &Registers| {
            let mut registers = seen.clone();
            for (&(lane, _), history) in wait.lanes.iter().zip(histories()) {
                let Some(history) = history.filter(|it| depth(it) > 0) else { continue };
                let value = history.values[depth(history).saturating_sub(back)];
                for (&reg, shift) in wait.op.values.iter().zip((0..).step_by(wait.op.ty.bits as _))
                {
                    registers.set_lane(
                        reg,
                        lane,
                        wait.op.ty.extend(value.unbounded_shr(shift) as u64),
                    );
                }
            }
            wait.would_end(registers)
        };
        // A flag that toggles passes again further back, so the search must not leap.
        let mut back = 0;
        while back < deepest && passes(back + 1, wait.registers) {
            back += 1 + back / 4;
        }
        while back > 0 && !passes(back, wait.registers) {
            back -= 1;
        }
        self.counts(wait.lanes, |history| history.signals - back.min(depth(history)) as u32)
    }

    pub fn await_all(&mut self, recorder: &mut RunRecorder, flags: &[(Flag, u32)]) {
        self.is_awaited |= !flags.is_empty();
        recorder.mark_flags(RunEnding::Await, flags);
    }

    fn counts(&self, lanes: &[(usize, Flag)], count: impl Fn(&History) -> u32) -> Vec<(Flag, u32)> {
        let known =
            lanes.iter().filter_map(|&(_, flag)| Some((flag, count(self.words.get(&flag)?))));
        let mut counts: Vec<_> = known.chain(self.resume.map(|it| (Flag::resume(it), 1))).collect();
        counts.dedup();
        counts
    }
}

impl Wait<'_> {
    /// Whether the lanes would all leave the loop, had the poll left these registers.
    fn would_end(&self, mut registers: Registers) -> bool {
        let all: Mask = self.lanes.iter().fold(0, |mask, (lane, _)| mask | 1 << lane);
        let mut pc = self.pc + 1;
        for _ in self.body.clone() {
            let Some(inst) = self.program.code.get(pc as usize).filter(|_| self.body.contains(&pc))
            else {
                return true;
            };
            let holding = |(predicate, sense): (_, bool)| {
                registers.holding(predicate) ^ Mask::from(!sense).wrapping_neg()
            };
            let lanes = all & inst.guard.map_or(Mask::MAX, holding);
            pc += 1;
            match &inst.action {
                _ if lanes == 0 => {}
                Action::Compute(compute) => compute(&mut registers, lanes),
                Action::Collective { exchange: Some(it), .. } => {
                    (it.compute)(&mut registers, lanes)
                }
                &Action::Branch { target, .. } if lanes == all => pc = target,
                Action::Branch { .. } | Action::Memory(_) => return false,
                _ => {}
            }
        }
        false
    }
}
