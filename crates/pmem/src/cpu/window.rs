//! A core's instruction window: when each operation may start.
//!
//! Instructions enter in order, at a fixed rate. An access whose address comes from a miss waits
//! for it, while later ones go ahead. The oldest that has not ended holds the window.

use super::{Op, Program, Step};
use crate::MachineParams;
use std::collections::VecDeque;
use trace::TraceError;
use trace::pmem::PmemTrace;
use units::Cycles;

#[derive(Clone)]
pub struct Window {
    program: Program,
    size: u64,
    mshrs: usize,
    /// Those that have entered.
    instructions: u64,
    /// Time that is less than a cycle, in 2^-16 cycles.
    fraction: u64,
    fraction_per_instruction: u64,
    /// The instruction of the operation that was given last.
    current: u64,
    /// The program's next operation, if it has been read but has not entered.
    next: Option<Pending>,
    /// The accesses that lack their address, oldest first.
    waiting: VecDeque<Pending>,
    /// Each miss in flight, oldest first: its instruction, and when it ends.
    misses: VecDeque<(u64, Cycles)>,
    /// The same for hits on blocks that are still on their way.
    late_hits: Vec<(u64, Cycles)>,
}

#[derive(Clone, Copy)]
struct Pending {
    op: Op,
    instruction: u64,
    /// The instruction that gives its address.
    source: Option<u64>,
    /// When that ends, once it has started.
    ready: Option<Cycles>,
}

const FRACTION_BITS: u32 = 16;

impl Window {
    pub fn new(params: &MachineParams, program: Program) -> Self {
        Self {
            program,
            size: params.window.into(),
            mshrs: params.mshrs as usize,
            instructions: 0,
            fraction: 0,
            fraction_per_instruction: (f64::from(1 << FRACTION_BITS) / params.ipc.0) as u64,
            current: 0,
            next: None,
            waiting: VecDeque::new(),
            misses: VecDeque::new(),
            late_hits: Vec::new(),
        }
    }

    pub fn load(&mut self, program: Program) {
        self.program = program;
    }

    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// The cycles that the instructions would take if nothing stalled.
    pub fn issue_cycles(&self) -> u64 {
        let issuing = u128::from(self.instructions) * u128::from(self.fraction_per_instruction);
        (issuing >> FRACTION_BITS) as u64
    }

    /// Gives the operation that starts next, and moves `time` to its start.
    #[inline]
    pub fn advance(&mut self, time: &mut Cycles, trace: &PmemTrace) -> Result<Op, TraceError> {
        loop {
            let mut next = match self.next.take() {
                Some(next) => next,
                None => self.read(trace)?,
            };
            if let Some(woken) = self.enter(&next, time) {
                self.next = Some(next);
                return Ok(self.start_waiting(woken, time));
            }
            next.ready = next.source.map_or(Some(*time), |source| self.end_of(source));
            if next.ready.is_some_and(|ready| ready <= *time) {
                self.current = next.instruction;
                return Ok(next.op);
            }
            self.waiting.push_back(next);
        }
    }

    /// The access that was given last has missed, and ends at `done`.
    #[inline]
    pub fn missed(&mut self, done: Cycles) {
        let younger = self.misses.iter().rev().take_while(|miss| miss.0 > self.current).count();
        self.misses.insert(self.misses.len() - younger, (self.current, done));
        self.wake_dependents(done);
    }

    /// The access that was given last has found its block, which arrives at `ready`.
    #[inline]
    pub fn hit(&mut self, now: Cycles, ready: Cycles) {
        if ready > now {
            self.late_hits.retain(|&(_, done)| done > now);
            self.late_hits.push((self.current, ready));
        }
        self.wake_dependents(ready.max(now));
    }

    /// Forgets the misses in flight, and says when the last of them ends.
    pub fn drain(&mut self) -> Option<Cycles> {
        self.late_hits.clear();
        self.misses.drain(..).map(|(_, done)| done).max()
    }

    #[inline]
    fn read(&mut self, trace: &PmemTrace) -> Result<Pending, TraceError> {
        let Step { instructions, op, distance } = self.program.next(trace)?;
        let instruction = self.instructions + instructions;
        let is_near = (1..self.size).contains(&u64::from(distance));
        let source = instruction.checked_sub(distance.into()).filter(|_| is_near);
        Ok(Pending { op, instruction, source, ready: None })
    }

    /// Lets instructions in up to `next`, unless a waiting access starts first. Gives that one.
    #[inline]
    fn enter(&mut self, next: &Pending, time: &mut Cycles) -> Option<usize> {
        let ready = self.waiting.iter().enumerate().filter_map(|(at, it)| Some((it.ready?, at)));
        let woken = ready.min();
        let oldest = self.waiting.front().map(|waiting| waiting.instruction + self.size);
        let end = oldest.map_or(next.instruction, |limit| limit.min(next.instruction));
        while let Some(&(missed, done)) = self.misses.front()
            && (missed + self.size <= end || self.misses.len() >= self.mshrs || next.op.is_mark())
        {
            if missed + self.size <= end {
                self.issue_until(missed + self.size, woken, time);
            }
            if let Some((ready, at)) = woken
                && ready <= done.max(*time)
            {
                return Some(at);
            }
            *time = done.max(*time);
            self.misses.pop_front();
        }
        self.issue_until(end, woken, time);
        let (ready, at) = woken?;
        let is_full = oldest.is_some_and(|limit| limit <= next.instruction);
        (ready <= *time || is_full || self.follows_waiting(next.op)).then_some(at)
    }

    /// Whether an operation must not pass the accesses that are waiting.
    fn follows_waiting(&self, op: Op) -> bool {
        match op {
            Op::Load(_) | Op::Store(_) => false,
            Op::Flush { addr, .. } | Op::Overwrite(addr) => {
                self.waiting.iter().any(|it| it.op == Op::Store(addr) || it.op == Op::Load(addr))
            }
            Op::Fence | Op::RoiBegin | Op::RoiEnd | Op::Exit => true,
        }
    }

    fn start_waiting(&mut self, index: usize, time: &mut Cycles) -> Op {
        let woken = self.waiting.remove(index).expect("it was found there");
        *time = woken.ready.map_or(*time, |ready| ready.max(*time));
        if self.misses.len() >= self.mshrs
            && let Some((_, done)) = self.misses.pop_front()
        {
            *time = done.max(*time);
        }
        self.current = woken.instruction;
        woken.op
    }

    /// When an instruction's accesses end, or nothing if one has yet to start.
    fn end_of(&self, instruction: u64) -> Option<Cycles> {
        if self.waiting.iter().rev().any(|waiting| waiting.instruction == instruction) {
            return None;
        }
        let its = self.misses.iter().chain(&self.late_hits).filter(|it| it.0 == instruction);
        Some(its.map(|&(_, done)| done).max().unwrap_or_default())
    }

    #[inline]
    fn wake_dependents(&mut self, done: Cycles) {
        for waiting in self.waiting.iter_mut().filter(|it| it.source == Some(self.current)) {
            waiting.ready = waiting.ready.max(Some(done));
        }
    }

    /// Stops early, at the time when `woken` is ready.
    #[inline]
    fn issue_until(&mut self, instruction: u64, woken: Option<(Cycles, usize)>, time: &mut Cycles) {
        let mut count = instruction.saturating_sub(self.instructions);
        if let Some((ready, _)) = woken {
            let left = ready.0.saturating_sub(time.0) << FRACTION_BITS;
            count = count.min(left.div_ceil(self.fraction_per_instruction));
        }
        let fraction = u128::from(count) * u128::from(self.fraction_per_instruction);
        let fraction = fraction + u128::from(self.fraction);
        self.instructions += count;
        *time += Cycles((fraction >> FRACTION_BITS) as u64);
        self.fraction = fraction as u64 % (1 << FRACTION_BITS);
    }
}
