//! The instruction loop of one warp.

use super::access::Access;
use super::memory::Spaces;
use super::paths::{Path, Paths, group_by};
use super::polls::Polls;
use super::shape::Shapes;
use super::{Launch, calls, gather};
use crate::program::{Action, Inst, LaneFault, Outcome, Pc, Program};
use crate::registers::{Mask, Registers};
use crate::simd;
use trace::{Barrier, OpClass, RunRecorder, WARP_SIZE};

pub(super) struct Warp {
    pub registers: Registers,
    pub recorder: RunRecorder,
    pub paths: Paths,
    /// The last instruction reached, for messages.
    pub pc: Pc,
    pub polls: Polls,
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
    /// It waits for a store by another thread.
    Spinning,
    /// It has run for a long time, so another may be what it needs.
    Preempted,
    Deadlocked,
}

/// Warp instructions in one turn.
const TURN: u64 = 1 << 16;

impl Warp {
    pub fn new(program: &Program) -> Self {
        let mut registers = Registers::new(program.registers);
        program.constants.iter().for_each(|&(reg, value)| registers.fill(reg, Mask::MAX, value));
        let local = vec![0; program.local_bytes as usize * WARP_SIZE];
        let (recorder, paths, polls) = Default::default();
        Self { registers, recorder, paths, pc: 0, polls, local }
    }

    pub fn start(&mut self, launch: &Launch<'_, '_>, lanes: Mask) {
        let program = launch.program;
        self.recorder.reset(&launch.memo);
        self.paths.start(lanes);
        program.routines[0].allocated.inspect(|&reg| self.registers.fill(reg, Mask::MAX, 0));
        self.polls = Polls::default();
    }

    pub fn run(
        &mut self,
        launch: &mut Launch<'_, '_>,
        shared: &mut [u8],
        shapes: &mut Shapes,
    ) -> Outcome<Pause> {
        let (program, end) = (launch.program, launch.counts.warp_instructions + TURN);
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
                // A loop made of jump tables or calls never reaches a plain backward branch.
                if spaces.launch.counts.warp_instructions >= end + TURN {
                    break Pause::Preempted;
                }
            } else if self.paths.live == 0 {
                self.recorder.exit(&mut spaces.launch.memo);
                break Pause::Finished;
            } else if !self.meet_at_collective(program) && !self.paths.release_any() {
                break self.meet_at_barrier(program, &mut spaces.launch.memo);
            }
        };
        self.local = local;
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
            self.recorder.begin(start);
            let (passed, lanes) = self.run_straight(code, path, spaces, shapes)?;
            let executed = (passed + 1).min(code.len());
            self.recorder.reach(&mut spaces.launch.memo, start + executed as Pc);
            let counts = &mut spaces.launch.counts;
            counts.warp_instructions += executed as u64;
            let threads = executed as u64 * u64::from(path.lanes.count_ones());
            counts.thread_instructions = counts.thread_instructions.wrapping_add(threads);
            (self.pc, path.pc) = (start + executed as Pc - 1, start + passed as Pc);
            let Some(inst) = code.get(passed) else { break };
            match inst.action {
                Action::Branch { target, .. } if lanes == path.lanes => {
                    let backward = target <= path.pc;
                    path.pc = target;
                    if backward && (self.polls.spinning() || counts.warp_instructions >= end) {
                        return Ok(Some(self.give_way(path)));
                    }
                    continue;
                }
                // With the whole warp here, it has nobody to wait for.
                Action::Collective { ref compute, .. }
                    if lanes == self.paths.live && counts.warp_instructions < end + TURN =>
                {
                    compute.iter().for_each(|compute| compute(&mut self.registers, lanes));
                }
                Action::Fence => self.recorder.fence(&mut spaces.launch.memo),
                Action::Clock(to) => self.registers.fill(to, lanes, counts.warp_instructions),
                _ => return self.redirect(path, lanes, spaces).map(|()| None),
            }
            path.pc += 1;
        }
        self.paths.arrive(path);
        Ok(None)
    }

    /// Runs arithmetic and accesses, up to the first other instruction that has any lanes. Gives
    /// how many came before that one, and its lanes.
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
                let threads = &mut spaces.launch.counts.thread_instructions;
                *threads = threads.wrapping_sub((path.lanes ^ lanes).count_ones().into());
                if lanes == 0 {
                    if let Action::Memory(_) = action {
                        recorder.on_chip(&mut spaces.launch.memo, pc, OpClass::Simple, 1);
                    }
                    continue;
                }
            }
            if let Action::Compute(compute) = action {
                compute(registers, lanes);
                continue;
            }
            self.pc = pc;
            match action {
                Action::Memory(op) => {
                    Access { op, pc, registers, recorder, shapes }.run(spaces, lanes)?;
                    op.poll.inspect(|&poll| self.polls.note(poll, pc, op, registers, lanes));
                }
                Action::Gather(op) => gather::run(op, pc, (registers, lanes), recorder, spaces)?,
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
            Action::Call(call) => {
                calls::call(call, path, &mut self.paths, &mut self.registers, spaces)?
            }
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

    /// Puts a looping path behind the others.
    fn give_way(&mut self, path: Path) -> Pause {
        let spinning = self.polls.end_turn();
        if spinning && self.polls.may_need_others(path.lanes) {
            self.paths.release_any();
        }
        self.paths.ready.insert(0, path);
        if spinning { Pause::Spinning } else { Pause::Preempted }
    }
}
