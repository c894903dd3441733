//! The instruction loop of one warp.

use super::access::Access;
use super::memory::Spaces;
use super::pace::Pace;
use super::paths::{Path, Paths, group_by};
use super::polls::Polls;
use super::shape::Shapes;
use super::synchronising::Spin;
use super::{Launch, calls, gather, provided};
use crate::program::{Action, Callee, Inst, LaneFault, Outcome, Pc, Program, Role, Timer};
use crate::registers::{Mask, Reg, Registers};
use crate::simd;
use crate::types::StateSpace;
use trace::{Barrier, LONGEST_SLEEP_NANOSECONDS, OpClass, RunEnding, RunRecorder, WARP_SIZE};
use units::{Cycles, Frequency, Time, set_bits};

pub(super) struct Warp {
    pub registers: Registers,
    pub recorder: RunRecorder,
    pub paths: Paths,
    /// The last instruction reached, for messages.
    pub pc: Pc,
    pub polls: Polls,
    pub spin: Option<Spin>,
    pub pace: Pace,
    /// The number in its block of lane 0.
    first_thread: u32,
    /// When its block started, on the device's clock.
    epoch: u64,
    /// Whether it yielded in the middle of a run of instructions, which the recorder will continue.
    is_mid_run: bool,
    /// Since its paths last changed places: its instructions, and how long its steps were then.
    instructions: u64,
    recorded_bytes: usize,
    local: Vec<u8>,
}

/// Why a warp gave up its turn.
pub(super) enum Pause {
    Finished,
    /// With the number of its threads, and of those that voted true.
    AtBarrier {
        barrier: Barrier,
        threads: u32,
        ayes: u32,
    },
    /// The other warps must catch up before its next access.
    Yielded,
    /// It waits for a store by another thread.
    Spinning,
    /// It has run for a long time, so another may be what it needs.
    Preempted,
    Deadlocked,
}

/// The warp instructions after which a path gives way to the others of its warp.
const TURN: u64 = 1 << 16;
/// What a turn takes the host besides its instructions, in instructions.
const TURN_COST: u64 = 8;

impl Warp {
    pub fn new(program: &Program, first_thread: u32) -> Self {
        let mut registers = Registers::new(program.registers);
        program.constants.iter().for_each(|&(reg, value)| registers.fill(reg, Mask::MAX, value));
        let local = vec![0; program.local_bytes as usize * WARP_SIZE];
        Self {
            registers,
            recorder: RunRecorder::default(),
            paths: Paths::default(),
            pc: 0,
            polls: Polls::default(),
            spin: None,
            pace: Pace::default(),
            first_thread,
            epoch: 0,
            is_mid_run: false,
            instructions: 0,
            recorded_bytes: 0,
            local,
        }
    }

    pub fn start(&mut self, launch: &Launch<'_, '_>, lanes: Mask) {
        let program = launch.program;
        self.recorder.reset();
        self.paths.start(lanes);
        program.routines[0].allocated.inspect(|&reg| self.registers.fill(reg, Mask::MAX, 0));
        self.polls = Polls::default();
        self.spin = None;
        self.pace = Pace::default();
        self.epoch = launch.now();
        self.instructions = 0;
        self.recorded_bytes = 0;
    }

    pub fn run(
        &mut self,
        launch: &mut Launch<'_, '_>,
        shared: &mut [u8],
        shapes: &mut Shapes,
    ) -> Outcome<Pause> {
        let program = launch.program;
        let began = launch.state.counts.warp_instructions - self.instructions;
        let end = began + TURN;
        let mut local = std::mem::take(&mut self.local);
        let spaces = &mut Spaces { launch, shared, local: &mut local };
        let pause = loop {
            if let Some(path) = self.paths.ready.pop() {
                if let Some(pause) = simd::run(
                    #[inline(always)]
                    || self.follow(path, spaces, shapes, end),
                )? {
                    break pause;
                }
                if spaces.launch.state.must_pause {
                    break Pause::Yielded;
                }
                // A loop made of jump tables or calls never reaches a plain backward branch.
                if spaces.launch.state.counts.warp_instructions >= end + TURN {
                    break Pause::Preempted;
                }
            } else if self.paths.live == 0 {
                self.recorder.mark(RunEnding::Exit);
                break Pause::Finished;
            } else if !self.meet_at_collective(program) && !self.paths.release_any() {
                break self.meet_at_barrier(program);
            }
        };
        self.local = local;
        self.instructions = 0;
        match pause {
            Pause::Yielded => {
                self.instructions = launch.state.counts.warp_instructions - began;
                self.polls.interrupt();
            }
            Pause::Spinning => self.pace.wait_out_turn(&self.recorder),
            _ => self.pace.wait_until(0, &self.recorder),
        }
        Ok(pause)
    }

    /// Runs one path until it splits, joins, blocks or ends.
    #[inline(always)]
    fn follow(
        &mut self,
        mut path: Path,
        spaces: &mut Spaces<'_, '_, '_>,
        shapes: &mut Shapes,
        end: u64,
    ) -> Outcome<Option<Pause>> {
        let (program, stop) = (spaces.launch.program, self.paths.stop(&path));
        while path.pc != stop {
            let (start, limit) = (path.pc, if stop > path.pc { stop as usize } else { usize::MAX });
            let code = &program.code[start as usize..limit.min(program.code.len())];
            self.check_spin(start, path.lanes);
            if !std::mem::take(&mut self.is_mid_run) {
                self.recorder.begin(start);
            }
            let (passed, lanes) = self.run_straight(code, path, spaces, shapes)?;
            let executed = passed + usize::from(lanes != 0);
            let counts = &mut spaces.launch.state.counts;
            counts.warp_instructions += executed as u64;
            let threads = executed as u64 * u64::from(path.lanes.count_ones());
            counts.thread_instructions = counts.thread_instructions.wrapping_add(threads);
            path.pc = start + passed as Pc;
            let issue_cycles = &spaces.launch.state.issue_cycles[start as usize..];
            self.pace.advance(issue_cycles[executed] - issue_cycles[0]);
            if executed < code.len() && lanes == 0 {
                self.is_mid_run = true;
                self.paths.ready.push(path);
                return Ok(Some(Pause::Yielded));
            }
            self.recorder.reach(start + executed as Pc);
            self.pc = start + executed as Pc - 1;
            self.check_spin(self.pc, path.lanes);
            let Some(inst) = code.get(passed) else { break };
            match inst.action {
                Action::Branch { target, .. } if lanes == path.lanes => {
                    let backward = target <= path.pc;
                    path.pc = target;
                    if backward && (self.polls.spinning() || counts.warp_instructions >= end) {
                        return Ok(Some(self.yield_to_others(path, spaces.launch)));
                    }
                    continue;
                }
                // With the whole warp here, it has nobody to wait for.
                Action::Collective { ref exchange, .. }
                    if lanes == self.paths.live && counts.warp_instructions < end + TURN =>
                {
                    exchange.iter().for_each(|it| (it.compute)(&mut self.registers, lanes));
                }
                Action::Fence => self.recorder.mark(RunEnding::Fence),
                Action::Clock(to, timer) => {
                    self.registers.fill(to, lanes, self.read_timer(timer, spaces.launch));
                }
                Action::Copies { commit, pending } => {
                    if commit {
                        self.recorder.mark(RunEnding::CommitCopies);
                    }
                    pending.inspect(|&groups| self.recorder.mark(RunEnding::AwaitCopies(groups)));
                }
                Action::Sleep(time) => self.sleep(time, lanes, spaces.launch),
                _ => return self.redirect(path, lanes, spaces).map(|()| None),
            }
            path.pc += 1;
        }
        self.paths.arrive(path);
        Ok(None)
    }

    /// Runs arithmetic and accesses, up to the first other instruction that has any lanes. Gives
    /// how many came before that one, and its lanes. At an access that must yield, it gives none.
    ///
    /// The caller counts them all as if every lane ran, so this takes off the lanes that did not.
    #[inline(always)]
    fn run_straight(
        &mut self,
        code: &[Inst],
        path: Path,
        spaces: &mut Spaces<'_, '_, '_>,
        shapes: &mut Shapes,
    ) -> Outcome<(usize, Mask)> {
        for (index, Inst { action, guard }) in code.iter().enumerate() {
            let (registers, recorder) = (&mut self.registers, &mut self.recorder);
            let (pc, mut lanes) = (path.pc + index as Pc, path.lanes);
            if let &Some((predicate, sense)) = guard {
                lanes &= registers.holding(predicate) ^ u32::from(!sense).wrapping_neg();
                let threads = &mut spaces.launch.state.counts.thread_instructions;
                *threads = threads.wrapping_sub((path.lanes ^ lanes).count_ones().into());
                if lanes == 0 {
                    if let Action::Memory(_) = action {
                        recorder.on_chip(pc, OpClass::Simple, 1);
                    }
                    continue;
                }
            }
            if let Action::Compute(compute) = action {
                compute(registers, lanes);
                continue;
            }
            self.pc = pc;
            let issue_cycles = &spaces.launch.state.issue_cycles[path.pc as usize..];
            let ahead = issue_cycles[index] - issue_cycles[0];
            match action {
                Action::Memory(op) if !self.pace.must_yield(op.sharing, recorder, ahead) => {
                    if op.poll.is_some() || !matches!(op.role, Role::None) {
                        self.synchronise(op, lanes, spaces, shapes)?;
                        continue;
                    }
                    Access { op, pc, registers, recorder, shapes }.run(spaces, lanes)?;
                    self.polls.has_worked |= op.space == StateSpace::Global;
                    spaces.launch.state.stall.has_worked |= op.writes_global();
                }
                Action::Gather(op) if !self.pace.must_yield(op.sharing(), recorder, ahead) => {
                    gather::run(op, pc, (registers, lanes), recorder, spaces)?;
                }
                Action::Memory(_) | Action::Gather(_) => {
                    // Its guard will be tested again.
                    let threads = &mut spaces.launch.state.counts.thread_instructions;
                    *threads = threads.wrapping_add((path.lanes ^ lanes).count_ones().into());
                    return Ok((index, 0));
                }
                _ => return Ok((index, lanes)),
            }
        }
        Ok((code.len(), 0))
    }

    /// Executes an instruction after which the path does not simply go on.
    fn redirect(&mut self, path: Path, lanes: Mask, spaces: &mut Spaces<'_, '_, '_>) -> Outcome {
        let program = spaces.launch.program;
        let fault = |problem| Err(LaneFault { lane: lanes.trailing_zeros() as usize, problem });
        match &program.code[path.pc as usize].action {
            &Action::Branch { target, join } => {
                let groups = [(target, lanes), (path.pc + 1, path.lanes & !lanes)];
                self.paths.split(path, join, groups.into_iter());
            }
            Action::Fail(problem) => return fault(problem.clone()),
            &Action::Alloca { to, bytes, routine } => {
                let routine = &program.routines[routine];
                calls::alloca(program, routine, [to, bytes], &mut self.registers, lanes)?;
                self.paths.ready.push(path.at(path.pc + 1));
            }
            _ if lanes != path.lanes => self.paths.split_on_guard(path, lanes),
            Action::Switch { index, targets, join } => {
                let mut groups = Vec::new();
                for (index, lanes) in group_by(lanes, |lane| self.registers.lane(*index, lane)) {
                    let Some(&target) = targets.get(index as usize) else {
                        return fault(format!(
                            "jump to entry {index} of a table of {}",
                            targets.len()
                        ));
                    };
                    groups.push((target, lanes));
                }
                self.paths.split(path, *join, groups.into_iter());
            }
            Action::Call(call) => match call.callee {
                Callee::Provided(function) => {
                    let frames = self.registers.read(program.routines[call.caller].frame);
                    let caller = provided::Caller { call, frames, first_thread: self.first_thread };
                    caller.call(function, lanes, &mut self.recorder, spaces)?;
                    self.paths.ready.push(path.at(path.pc + 1));
                }
                _ => calls::call(call, path, &mut self.paths, &mut self.registers, spaces)?,
            },
            Action::Return if self.paths.activation(&path).is_some() => {
                if let Some(activation) = self.paths.activation(&path) {
                    calls::finish(activation, lanes, program, &mut self.registers, spaces.local);
                }
                self.paths.arrive(path);
            }
            Action::Return | Action::Exit => self.paths.exit(path),
            Action::Collective { .. } => {
                self.paths.blocked.push(path);
                self.meet_at_collective(program);
            }
            _ => self.paths.blocked.push(path),
        }
        Ok(())
    }

    #[cold]
    fn read_timer(&self, timer: Timer, launch: &Launch<'_, '_>) -> u64 {
        let cycles = self.epoch + self.pace.now(&self.recorder);
        match timer {
            Timer::Cycles(shift) => cycles >> shift,
            Timer::Nanoseconds(shift) => {
                (Frequency(launch.grid.device.clock_hz).seconds(Cycles(cycles)) * 1e9) as u64
                    >> shift
            }
        }
    }

    #[cold]
    fn sleep(&mut self, time: Reg, lanes: Mask, launch: &Launch<'_, '_>) {
        let longest = set_bits(lanes).map(|lane| self.registers.lane(time, lane)).max();
        let nanoseconds = longest.unwrap_or(0).min(LONGEST_SLEEP_NANOSECONDS.into());
        self.pace
            .advance(Frequency(launch.grid.device.clock_hz).cycles(Time(nanoseconds * 1000)).0);
        self.recorder.mark(RunEnding::Sleep(nanoseconds as u32));
    }

    /// Puts a looping path behind the others.
    fn yield_to_others(&mut self, path: Path, launch: &mut Launch<'_, '_>) -> Pause {
        let bytes = self.recorder.bytes().len();
        let recorded = bytes.saturating_sub(std::mem::replace(&mut self.recorded_bytes, bytes));
        if self.polls.is_busy_wait() {
            launch.state.futile += TURN_COST + recorded as u64;
        }
        let spinning = self.polls.end_turn();
        if spinning && self.polls.may_need_others(path.lanes) {
            self.paths.release_any();
        }
        self.paths.ready.insert(0, path);
        if spinning { Pause::Spinning } else { Pause::Preempted }
    }
}
