//! A core's instruction window: when each operation may start.
//!
//! Instructions enter in order, at a fixed rate. An access whose address comes from a miss waits
//! for it, while later ones go ahead. The oldest that has not ended holds the window, unless it
//! is a store that may be buffered.

use super::{CpuParams, Fill, Op, Program, Step, UNKNOWN};
use std::collections::VecDeque;
use trace::TraceError;
use trace::pmem::PmemTrace;
use units::Cycles;

#[derive(Clone)]
pub struct Window {
    program: Program,
    size: u64,
    /// Those that have entered, and when the last did.
    instructions: u64,
    front: Cycles,
    /// Time that is less than a cycle, in 2^-16 cycles.
    fraction: u64,
    fraction_per_instruction: u64,
    /// The program's next operation, once it has been read.
    next: Option<Step>,
    next_instruction: u64,
    /// Whether that is held back by another thread.
    is_blocked: bool,
    /// The accesses that lack their address, oldest first.
    waiting: VecDeque<Waiting>,
    /// Each access that ends after its start, oldest first: its instruction, and its end.
    in_flight: VecDeque<(u64, Cycles)>,
    /// Likewise the stores that hold only their MSHR, if `core.buffered_stores` allows that.
    buffered: VecDeque<(u64, Cycles)>,
    buffers_stores: bool,
    /// The signals that have entered, each with its instruction and the earliest that it may leave.
    signals: VecDeque<(u64, Cycles)>,
    /// Where the operation that was planned last is, and its instruction.
    planned: (Place, u64),
}

#[derive(Clone, Copy)]
struct Waiting {
    op: Op,
    instruction: u64,
    entered: Cycles,
    /// The instruction that gives its address.
    source: u64,
    /// When that ends, once it has started.
    ready: Option<Cycles>,
}

#[derive(Clone, Copy)]
enum Place {
    Next,
    Waiting(usize),
    Signals,
}

const FRACTION_BITS: u32 = 16;
const NEVER: Cycles = Cycles(u64::MAX);

impl Window {
    pub fn new(params: &CpuParams, program: Program) -> Self {
        Self {
            program,
            size: params.window.into(),
            instructions: 0,
            front: Cycles(0),
            fraction: 0,
            fraction_per_instruction: (f64::from(1 << FRACTION_BITS) / params.ipc.0) as u64,
            next: None,
            next_instruction: 0,
            is_blocked: false,
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            buffered: VecDeque::new(),
            buffers_stores: params.buffered_stores,
            signals: VecDeque::new(),
            planned: (Place::Next, 0),
        }
    }

    pub fn load(&mut self, program: Program) {
        self.program = program;
    }

    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// When the last of them entered.
    pub fn front(&self) -> Cycles {
        self.front
    }

    /// The cycles that the instructions would take if nothing stalled.
    pub fn issue_cycles(&self) -> u64 {
        let issuing = u128::from(self.instructions) * u128::from(self.fraction_per_instruction);
        (issuing >> FRACTION_BITS) as u64
    }

    /// Whether the end of a read could let something start before what is planned.
    #[inline]
    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The operation that starts next, and when. That is at least [`UNKNOWN`] if it cannot be told.
    #[inline]
    pub fn plan(&mut self, trace: &PmemTrace) -> Result<(Op, Cycles), TraceError> {
        let (mut op, mut start) = self.plan_next(trace)?;
        self.planned = (Place::Next, self.next_instruction);
        if let Some(leaves) = self.first_signal().filter(|&leaves| leaves <= start) {
            (op, start) = (Op::Signal, leaves);
            self.planned.0 = Place::Signals;
        }
        for (index, waiting) in self.waiting.iter().enumerate().rev() {
            let ready = waiting.ready.map(|ready| ready.max(waiting.entered));
            if let Some(ready) = ready.filter(|&ready| ready <= start) {
                (op, start) = (waiting.op, ready);
                self.planned = (Place::Waiting(index), waiting.instruction);
            }
        }
        Ok((op, start))
    }

    /// What was planned has been carried out.
    #[inline]
    pub fn retire(&mut self, now: Cycles) {
        match self.planned.0 {
            Place::Next => {
                self.next = None;
                self.front = self.front.max(now);
                for accesses in [&mut self.in_flight, &mut self.buffered] {
                    while accesses.front().is_some_and(|&(_, done)| done <= now) {
                        accesses.pop_front();
                    }
                }
            }
            Place::Waiting(index) => _ = self.waiting.remove(index),
            Place::Signals => _ = self.signals.pop_front(),
        }
    }

    /// The access that was planned starts `now`, and ends at `done`.
    #[inline]
    pub fn started(&mut self, now: Cycles, done: Cycles) {
        let instruction = self.planned.1;
        if done > now {
            let is_buffered = self.buffers_stores && self.has_planned_store();
            let accesses = if is_buffered { &mut self.buffered } else { &mut self.in_flight };
            let younger = accesses.iter().rev().take_while(|it| it.0 > instruction).count();
            accesses.insert(accesses.len() - younger, (instruction, done));
        }
        for waiting in self.waiting.iter_mut().filter(|it| it.source == instruction) {
            waiting.ready = waiting.ready.max(Some(done.max(now)));
        }
    }

    /// The next operation is a wait, which holds back all that follows it.
    pub fn block(&mut self) {
        self.is_blocked = true;
    }

    pub fn pass_wait(&mut self, now: Cycles) {
        self.is_blocked = false;
        self.next = None;
        self.front = self.front.max(now);
    }

    pub fn fill(&mut self, fill: &Fill) {
        self.in_flight.iter_mut().chain(&mut self.buffered).for_each(|(_, done)| fill.apply(done));
        self.waiting.iter_mut().flat_map(|it| &mut it.ready).for_each(|ready| fill.apply(ready));
    }

    #[inline]
    fn plan_next(&mut self, trace: &PmemTrace) -> Result<(Op, Cycles), TraceError> {
        loop {
            let Step { op, distance, .. } = match self.next {
                Some(next) => next,
                None => {
                    let next = *self.next.insert(self.program.next(trace)?);
                    self.next_instruction += next.instructions;
                    next
                }
            };
            if self.is_blocked || !self.enter() {
                return Ok((Op::Stall, NEVER));
            }
            let (instruction, entered) = (self.next_instruction, self.front);
            let is_near = (1..self.size).contains(&u64::from(distance));
            if op == Op::Signal {
                self.signals.push_back((instruction, entered));
            } else if let Some(source) = instruction.checked_sub(distance.into())
                && is_near
                && let ready = self.end_of(source)
                && ready.is_none_or(|ready| ready > entered)
            {
                self.waiting.push_back(Waiting { op, instruction, entered, source, ready });
            } else {
                return Ok(self.start_of(op).map_or((Op::Stall, NEVER), |start| (op, start)));
            }
            self.next = None;
        }
    }

    fn has_planned_store(&self) -> bool {
        let op = match self.planned.0 {
            Place::Waiting(index) => Some(self.waiting[index].op),
            _ => self.next.map(|next| next.op),
        };
        matches!(op, Some(Op::Store(_)))
    }

    /// Lets instructions in, and tells whether the next operation is among them.
    #[inline]
    fn enter(&mut self) -> bool {
        let limit = self.waiting.front().map_or(u64::MAX, |oldest| oldest.instruction + self.size);
        let end = limit.min(self.next_instruction);
        while let Some(&(instruction, done)) = self.in_flight.front()
            && instruction + self.size <= end
        {
            self.issue_until(instruction + self.size);
            if done >= UNKNOWN {
                return false;
            }
            for (_, leaves) in self.signals.iter_mut().filter(|signal| signal.0 >= instruction) {
                *leaves = done.max(*leaves);
            }
            self.front = self.front.max(done);
            self.in_flight.pop_front();
        }
        self.issue_until(end);
        limit > self.next_instruction
    }

    /// For the next operation, unless it must follow something that has not started.
    #[inline]
    fn start_of(&self, op: Op) -> Option<Cycles> {
        match op {
            Op::Flush { addr, .. } | Op::Overwrite(addr) => {
                let is_same = |it: &Waiting| it.op == Op::Store(addr) || it.op == Op::Load(addr);
                (!self.waiting.iter().any(is_same)).then_some(self.front)
            }
            Op::Fence | Op::RoiBegin | Op::RoiEnd | Op::Exit => {
                let ends = self.in_flight.iter().chain(&self.buffered).map(|&(_, done)| done);
                let end = ends.fold(self.front, Cycles::max);
                (self.waiting.is_empty() && self.signals.is_empty() && end < UNKNOWN).then_some(end)
            }
            _ => Some(self.front),
        }
    }

    /// Other cores see a store only after all that came before it, but it holds nothing up.
    #[inline]
    fn first_signal(&self) -> Option<Cycles> {
        let &(instruction, entered) = self.signals.front()?;
        let earlier = [&self.in_flight, &self.buffered]
            .into_iter()
            .flat_map(|accesses| accesses.iter().take_while(|access| access.0 <= instruction));
        let has_started = self.waiting.front().is_none_or(|it| it.instruction > instruction);
        has_started.then(|| earlier.map(|&(_, done)| done).fold(entered, Cycles::max))
    }

    /// When an instruction's accesses end, or nothing if one has yet to start.
    fn end_of(&self, instruction: u64) -> Option<Cycles> {
        if self.waiting.iter().rev().any(|waiting| waiting.instruction == instruction) {
            return None;
        }
        let recent = [&self.in_flight, &self.buffered]
            .into_iter()
            .flat_map(|accesses| accesses.iter().rev().take_while(|it| it.0 >= instruction));
        let its = recent.filter(|it| it.0 == instruction);
        Some(its.map(|&(_, done)| done).max().unwrap_or_default())
    }

    #[inline]
    fn issue_until(&mut self, instruction: u64) {
        let count = instruction.saturating_sub(self.instructions);
        let fraction = u128::from(count) * u128::from(self.fraction_per_instruction);
        let fraction = fraction + u128::from(self.fraction);
        self.instructions += count;
        self.front += Cycles((fraction >> FRACTION_BITS) as u64);
        self.fraction = fraction as u64 % (1 << FRACTION_BITS);
    }
}
