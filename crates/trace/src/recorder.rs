//! Turns a warp's instructions into steps, by running them through an in-order scoreboard.

use crate::pipeline::{Instruction, OpClass};
use crate::step::{Access, AccessKind, Barrier, LOAD_SLOTS, LineAccess, Op, Space};
use crate::step::{StepEncoder, Work};
use units::{LINE, VirtAddr};

/// Records one warp.
#[derive(Clone, Debug, Default)]
pub struct WarpRecorder {
    steps: StepEncoder,
    work: Work,
    /// When the next instruction could issue, were every load an L1 hit and the core idle.
    clock: u64,
    step_start: u64,
    unit_free: [u64; Work::UNITS],
    registers: Vec<Register>,
    /// The slots of loads whose results are not yet used.
    in_flight: u32,
    /// Numbers each slot's loads, so that a register cannot wait for a later tenant.
    tenants: [u32; LOAD_SLOTS],
    loads: u32,
}

/// Gathers the lanes of one access into cache lines.
#[derive(Clone, Debug, Default)]
pub struct Coalescer {
    lines: Vec<LineAccess>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Register {
    ready: u64,
    /// The load that fills it, or 0.
    load: u32,
    slot: u8,
}

/// Longer runs of arithmetic are cut, so that one warp cannot hold a scheduler for long.
const LONGEST_STEP: u64 = 512;

impl WarpRecorder {
    /// Starts a new warp whose registers are numbered below `registers`.
    pub fn reset(&mut self, registers: usize) {
        self.steps.clear();
        self.registers.resize(registers, Register::default());
        // The clock runs on, so that the last warp's registers need no clearing.
        self.clock += u64::from(u32::MAX);
        self.step_start = self.clock;
        (self.work, self.in_flight) = (Work::default(), 0);
    }

    /// Records an instruction that stays in the core.
    #[inline]
    pub fn execute(&mut self, instruction: &Instruction) {
        self.issue(instruction, instruction.class, 0);
    }

    /// Records a shared-memory or constant access that needs `passes` turns at the banks.
    #[inline]
    pub fn execute_on_chip(&mut self, instruction: &Instruction, class: OpClass, passes: u32) {
        self.issue(instruction, class, passes.saturating_sub(1));
    }

    /// Records a global or local access.
    pub fn access(
        &mut self,
        instruction: &Instruction,
        kind: AccessKind,
        space: Space,
        touched: &Coalescer,
    ) {
        self.issue(instruction, OpClass::Memory, 0);
        let mut slot = 0;
        if kind != AccessKind::Store {
            if self.in_flight == u32::MAX {
                let oldest = (0..LOAD_SLOTS).min_by_key(|&slot| self.tenants[slot]);
                self.wait_for(1 << oldest.unwrap_or(0));
            }
            slot = self.in_flight.trailing_ones() as u8;
            self.in_flight |= 1 << slot;
            self.loads = self.loads.wrapping_add(1).max(1);
            self.tenants[usize::from(slot)] = self.loads;
            for &written in &instruction.writes {
                let register = &mut self.registers[written as usize];
                (register.load, register.slot) = (self.loads, slot);
            }
        }
        self.end_step(Op::Access(Access { kind, space, slot }), &touched.lines);
    }

    pub fn barrier(&mut self, barrier: Barrier) {
        self.end_step(Op::Barrier(barrier), &[]);
    }

    pub fn fence(&mut self) {
        self.end_step(Op::Fence, &[]);
    }

    pub fn exit(&mut self) {
        self.end_step(Op::Exit, &[]);
    }

    /// The steps so far, encoded.
    pub fn bytes(&self) -> &[u8] {
        &self.steps.bytes
    }

    /// Hands over the steps so far. The rest continue them.
    pub(crate) fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.steps.bytes)
    }

    #[inline]
    fn issue(&mut self, instruction: &Instruction, class: OpClass, replays: u32) {
        let timing = class.timing();
        let mut ready = self.unit_free[timing.unit];
        let (mut slots, mut loaded) = (0, 0);
        for operands in [&instruction.reads, &instruction.writes] {
            for &operand in operands {
                let register = &self.registers[operand as usize];
                let slot = usize::from(register.slot) % LOAD_SLOTS;
                if register.load != 0 && self.tenants[slot] == register.load {
                    slots |= 1 << slot;
                    loaded = loaded.max(register.ready);
                } else {
                    ready = ready.max(register.ready);
                }
            }
        }
        if slots & self.in_flight != 0 {
            self.wait_for(slots & self.in_flight);
            // The machine times this stall, but earlier arithmetic finishes during it.
            self.clock = self.clock.max(loaded);
            self.step_start = self.clock;
        } else if self.clock - self.step_start > LONGEST_STEP {
            self.end_step(Op::Continue, &[]);
        }
        let issued = self.clock.max(ready);
        self.clock = issued + 1;
        self.unit_free[timing.unit] = issued + u64::from(timing.interval + replays);
        self.work.issue_slots += 1;
        self.work.units[timing.unit] += timing.interval + replays;
        let ready = issued + u64::from(timing.latency + replays);
        for &written in &instruction.writes {
            self.registers[written as usize] = Register { ready, load: 0, slot: 0 };
        }
    }

    fn wait_for(&mut self, slots: u32) {
        self.in_flight &= !slots;
        self.end_step(Op::Use(slots), &[]);
    }

    fn end_step(&mut self, op: Op, lines: &[LineAccess]) {
        self.work.latency = (self.clock - self.step_start) as u32;
        self.steps.push(&self.work, op, lines);
        (self.work, self.step_start) = (Work::default(), self.clock);
    }
}

impl Coalescer {
    pub fn clear(&mut self) {
        self.lines.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Adds a run of global bytes.
    #[inline]
    pub fn add(&mut self, mut addr: VirtAddr, mut bytes: u64) {
        while bytes > 0 {
            let here = bytes.min(LINE - addr.offset(LINE));
            let new = LineAccess::of(addr, here);
            self.merge(self.lines.iter().rposition(|old| old.line == new.line), new);
            (addr, bytes) = (addr + here, bytes - here);
        }
    }

    /// Adds one lane of an atomic. Lanes that update the same bytes need a request each.
    pub fn add_atomic(&mut self, addr: VirtAddr, bytes: u64) {
        let new = LineAccess::of(addr, bytes.min(LINE - addr.offset(LINE)));
        let apart = |old: &LineAccess| (0..4).all(|i| old.bytes[i] & new.bytes[i] == 0);
        self.merge(self.lines.iter().position(|old| old.line == new.line && apart(old)), new);
    }

    /// Adds a run of one lane's local bytes.
    pub fn add_local(&mut self, lane: usize, offset: u64, bytes: u64) {
        for offset in (offset..offset + bytes).step_by(4) {
            self.add(VirtAddr(offset / 4 * LINE + lane as u64 * 4 + offset % 4), bytes.min(4));
        }
    }

    #[inline]
    fn merge(&mut self, with: Option<usize>, new: LineAccess) {
        match with {
            Some(index) => (0..4).for_each(|i| self.lines[index].bytes[i] |= new.bytes[i]),
            None => self.lines.push(new),
        }
    }
}
