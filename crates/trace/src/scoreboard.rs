//! Turns a warp's instructions into steps, by running them through an in-order scoreboard.

use crate::code::{Instruction, NO_REGISTER, OpClass};
use crate::encoder::Encoder;
use crate::pipeline::{Pipelines, Timing};
use crate::step::{Access, AccessKind, Barrier, LOAD_SLOTS, Op, Space, Work};
use units::set_bits;

#[derive(Debug, Default)]
pub(crate) struct Scoreboard {
    pub steps: Encoder,
    pub pipelines: Pipelines,
    /// For each class.
    timings: Vec<Timing>,
    work: Work,
    /// When the next instruction could issue, were every load an L1 hit and the core idle.
    clock: u64,
    step_start: u64,
    unit_free: [u64; Work::UNITS],
    /// For each register: when its value is there, and the last load that filled it.
    ready: Vec<u64>,
    filled_by: Vec<Load>,
    /// The slots of loads whose results are not yet used.
    in_flight: u32,
    /// Numbers each slot's loads, so that a register cannot wait for a later one.
    load_numbers: [u32; LOAD_SLOTS],
    loads: u32,
    copies: Copies,
}

/// The slots in flight that belong to asynchronous copies, which fill no register.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Copies {
    uncommitted: u32,
    /// The committed groups, newest first. The last holds all older ones too.
    groups: [u32; 8],
}

/// All of a scoreboard that bears on later steps, with times counted from its clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct State {
    elapsed: u64,
    issue_slots: u32,
    units: [u32; Work::UNITS],
    unit_waits: [u64; Work::UNITS],
    /// The slots in flight, oldest first.
    slots: Vec<u8>,
    copies: Copies,
    /// The registers that are not ready, each with its wait and the slot of its load.
    registers: Vec<(u32, u32, Option<u8>)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Load {
    number: u32,
    slot: u8,
}

/// Marks a register's time until the first instruction after its load names it. As the top bit, it
/// survives taking the latest of several times.
const LOADING: u64 = 1 << 63;
/// Longer runs of arithmetic are cut, so that one warp cannot hold a scheduler for long.
const LONGEST_STEP: u64 = 512;
/// Longer than any result or unit takes.
const LONGEST_WAIT: u64 = 1 << 16;

impl Scoreboard {
    pub fn new(pipelines: Pipelines) -> Self {
        let timings = OpClass::ALL.iter().map(|&class| pipelines.timing(class)).collect();
        Self { pipelines, timings, ..Self::default() }
    }

    /// Starts a new warp whose registers are numbered below `registers`.
    pub fn reset(&mut self, registers: usize) {
        self.steps.clear();
        self.ready.resize(registers + 1, 0);
        self.filled_by.resize(registers + 1, Load::default());
        self.restore(&State::default());
    }

    /// Records an instruction that stays in the core.
    #[inline(always)]
    pub fn execute(&mut self, instruction: &Instruction) {
        self.issue(instruction, instruction.class, 0);
    }

    /// Records a shared-memory or constant access that needs `passes` turns at the banks.
    #[inline(always)]
    pub fn execute_on_chip(&mut self, instruction: &Instruction, class: OpClass, passes: u32) {
        self.issue(instruction, class, passes.saturating_sub(1));
    }

    /// Records all of an access but its lines.
    pub fn begin_access(&mut self, instruction: &Instruction, kind: AccessKind, space: Space) {
        self.issue(instruction, OpClass::Load, 0);
        let mut slot = 0;
        if kind != AccessKind::Store {
            if self.in_flight == u32::MAX {
                let oldest = (0..LOAD_SLOTS).min_by_key(|&slot| self.load_numbers[slot]);
                self.wait_for(1 << oldest.unwrap_or(0));
            }
            slot = self.in_flight.trailing_ones() as u8;
            self.occupy(slot);
            instruction.for_each_result(|written| self.await_load(written, slot));
            self.ready[NO_REGISTER as usize] = 0;
            if instruction.class == OpClass::Copy {
                self.copies.uncommitted |= 1 << slot;
            }
        }
        self.end_step(Op::Access(Access { kind, space, slot }));
    }

    pub fn barrier(&mut self, barrier: Barrier) {
        self.end_step(Op::Barrier(barrier));
    }

    pub fn fence(&mut self) {
        self.end_step(Op::Fence);
    }

    /// Makes a group of the asynchronous copies that are in none.
    pub fn commit_copies(&mut self) {
        let Copies { uncommitted, groups } = &mut self.copies;
        groups.rotate_right(1);
        groups[groups.len() - 1] |= groups[0];
        groups[0] = std::mem::take(uncommitted);
    }

    /// Waits for all but the newest `pending` groups of copies.
    pub fn await_copies(&mut self, pending: u8) {
        let older = self.copies.groups.iter().skip(pending.into());
        let slots = older.fold(0, |all, group| all | group);
        if slots != 0 {
            self.wait_for(slots);
        }
    }

    /// The warp does nothing for this long.
    pub fn sleep(&mut self, cycles: u32) {
        self.clock += u64::from(cycles);
        self.end_step(Op::Continue);
    }

    /// Only the difference between two readings, with no [`Self::restore`] between, has meaning.
    pub fn clock(&self) -> u64 {
        self.clock
    }

    pub fn exit(&mut self) {
        self.end_step(Op::Exit);
    }

    pub fn state(&self) -> State {
        let wait = |time: u64| (time & !LOADING).saturating_sub(self.clock);
        let mut slots: Vec<_> = set_bits(self.in_flight).map(|slot| slot as u8).collect();
        slots.sort_by_key(|&slot| self.load_numbers[usize::from(slot)]);
        let times = (0..).zip(self.ready.iter().copied());
        let registers =
            times.filter(|&(_, ready)| ready > self.clock).filter_map(|(register, ready)| {
                let slot = self.awaited(register as usize).filter(|_| ready >= LOADING);
                (wait(ready) > 0 || slot.is_some()).then(|| (register, wait(ready) as u32, slot))
            });
        State {
            elapsed: self.clock - self.step_start,
            issue_slots: self.work.issue_slots,
            units: self.work.units,
            unit_waits: self.unit_free.map(wait),
            registers: registers.collect(),
            slots,
            copies: self.copies.clone(),
        }
    }

    pub fn restore(&mut self, state: &State) {
        // The clock runs on, so that no register needs clearing.
        self.clock += LONGEST_WAIT;
        self.step_start = self.clock - state.elapsed;
        self.work = Work { latency: 0, issue_slots: state.issue_slots, units: state.units };
        self.unit_free = state.unit_waits.map(|wait| self.clock + wait);
        self.in_flight = 0;
        self.copies.clone_from(&state.copies);
        state.slots.iter().for_each(|&slot| self.occupy(slot));
        for &(register, wait, slot) in &state.registers {
            self.ready[register as usize] = self.clock + u64::from(wait);
            slot.inspect(|&slot| self.await_load(register as usize, slot));
        }
    }

    #[inline(always)]
    fn issue(&mut self, instruction: &Instruction, class: OpClass, replays: u32) {
        let timing = self.timings[class as usize];
        let mut ready = 0;
        instruction.for_each_operand(|operand| ready = ready.max(self.ready[operand]));
        if ready >= LOADING || self.clock - self.step_start > LONGEST_STEP {
            ready = self.stall_or_cut(instruction);
        }
        let mut issued = self.clock.max(ready);
        // What the assembler has folded into its readers only passes its operands' times on.
        if timing.issue_slots > 0 {
            issued = issued.max(self.unit_free[timing.unit]);
            self.clock = issued + u64::from(timing.stall);
            self.unit_free[timing.unit] = issued + u64::from(timing.interval + replays);
            self.work.issue_slots += timing.issue_slots;
            self.work.units[timing.unit] += timing.interval + replays;
        }
        let (ready, done) = (&mut self.ready[..], issued + u64::from(timing.latency + replays));
        instruction.for_each_result(|written| ready[written] = done);
        ready[NO_REGISTER as usize] = 0;
    }

    /// Ends the step if it must end before this instruction. Gives when the operands are ready.
    #[inline(never)]
    fn stall_or_cut(&mut self, instruction: &Instruction) -> u64 {
        let (mut slots, mut loaded, mut latest) = (0, 0, 0);
        instruction.for_each_operand(
            #[inline(always)]
            |operand| {
                let mut ready = self.ready[operand];
                if ready >= LOADING {
                    ready -= LOADING;
                    self.ready[operand] = ready;
                    if let Some(slot) = self.awaited(operand) {
                        slots |= 1 << slot;
                        loaded = loaded.max(ready);
                    }
                }
                latest = latest.max(ready);
            },
        );
        if slots != 0 {
            self.wait_for(slots);
            // The machine times this stall, but earlier arithmetic finishes during it.
            self.clock = self.clock.max(loaded);
            self.step_start = self.clock;
        } else if self.clock - self.step_start > LONGEST_STEP {
            self.end_step(Op::Continue);
        }
        latest
    }

    fn occupy(&mut self, slot: u8) {
        self.in_flight |= 1 << slot;
        self.loads = self.loads.wrapping_add(1).max(1);
        self.load_numbers[usize::from(slot)] = self.loads;
    }

    fn await_load(&mut self, register: usize, slot: u8) {
        self.ready[register] |= LOADING;
        self.filled_by[register] = Load { number: self.load_numbers[usize::from(slot)], slot };
    }

    /// The slot of the last load that filled a register, if that is still in flight.
    fn awaited(&self, register: usize) -> Option<u8> {
        let Load { number, slot } = self.filled_by[register];
        (self.in_flight >> slot & 1 != 0 && self.load_numbers[usize::from(slot)] == number)
            .then_some(slot)
    }

    fn wait_for(&mut self, slots: u32) {
        self.in_flight &= !slots;
        self.copies.uncommitted &= !slots;
        self.copies.groups.iter_mut().for_each(|group| *group &= !slots);
        self.end_step(Op::Use(slots));
    }

    pub fn end_step(&mut self, op: Op) {
        self.work.latency = (self.clock - self.step_start) as u32;
        self.steps.push(&self.work, op);
        (self.work, self.step_start) = (Work::default(), self.clock);
    }
}
