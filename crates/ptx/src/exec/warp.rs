//! The instruction loop of one warp.

use super::access::Access;
use super::memory::Spaces;
use super::paths::{Path, Paths, group_by};
use super::shape::Shapes;
use super::{Launch, calls, gather};
use crate::program::{Action, BarrierOp, Inst, LaneFault, MemoryOp, Pc, Program, Reduction};
use crate::registers::{Mask, Registers};
use crate::simd;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use trace::{Barrier, Memo, OpClass, RunRecorder, WARP_SIZE};
use units::set_bits;

pub(super) struct Warp {
    pub registers: Registers,
    pub recorder: RunRecorder,
    pub paths: Paths,
    /// The last instruction reached, for messages.
    pub pc: Pc,
    local: Vec<u8>,
    /// What recent polls saw. A poll that sees the same again shows that its lanes are waiting.
    polls: [u64; POLLS],
    spinning: bool,
    /// Since the last barrier: the lanes that have polled, and the turns spent spinning.
    pollers: Mask,
    spins: u32,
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

type Outcome<T> = Result<T, LaneFault>;

/// Warp instructions in one turn.
const TURN: u64 = 1 << 16;
const LONG_SPIN: u32 = 16;
const POLLS: usize = 32;

impl Warp {
    pub fn new(program: &Program) -> Self {
        let mut registers = Registers::new(program.registers);
        program.constants.iter().for_each(|&(reg, value)| registers.fill(reg, Mask::MAX, value));
        let local = vec![0; program.local_bytes as usize * WARP_SIZE];
        let (recorder, paths, polls) = Default::default();
        Self {
            registers,
            recorder,
            paths,
            pc: 0,
            local,
            polls,
            spinning: false,
            pollers: 0,
            spins: 0,
        }
    }

    pub fn start(&mut self, launch: &Launch<'_, '_>, lanes: Mask) {
        let program = launch.program;
        self.recorder.reset(&launch.memo);
        self.paths.start(lanes);
        program.routines[0].allocated.inspect(|&reg| self.registers.fill(reg, Mask::MAX, 0));
        (self.polls, self.spinning, self.pollers, self.spins) = ([0; POLLS], false, 0, 0);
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
        (self.paths.blocked, self.pollers, self.spins) = (blocked, 0, 0);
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
                    if backward && (self.spinning || counts.warp_instructions >= end) {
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
                    op.poll.inspect(|&poll| self.note_poll(op, poll, lanes));
                }
                Action::Gather(op) => gather::run(op, pc, (registers, lanes), recorder, spaces)?,
                _ => return Ok((index, lanes)),
            }
        }
        Ok((code.len(), 0))
    }

    /// Executes an instruction after which the path does not simply go on.
    fn redirect(
        &mut self,
        path: Path,
        lanes: Mask,
        spaces: &mut Spaces<'_, '_, '_>,
    ) -> Outcome<()> {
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

    fn note_poll(&mut self, op: &MemoryOp, poll: u8, lanes: Mask) {
        let mut seen = u64::from(self.pc) << 32 | u64::from(lanes);
        for lane in set_bits(lanes) {
            let value = op.values.first().map_or(0, |&reg| self.registers.lane(reg, lane));
            let sight = FxBuildHasher.hash_one((self.registers.lane(op.base, lane), value));
            seen = FxBuildHasher.hash_one(seen ^ sight);
        }
        self.pollers |= lanes;
        let slot = &mut self.polls[usize::from(poll) % POLLS];
        self.spinning |= std::mem::replace(slot, seen) == seen;
    }

    /// Puts a looping path behind the others. Lanes at a join may hold the lock that it wants,
    /// but letting them go splits the warp, so that needs a sign: they polled too, or it drags on.
    fn give_way(&mut self, path: Path) -> Pause {
        let spinning = std::mem::take(&mut self.spinning);
        self.spins = self.spins.saturating_add(spinning.into());
        if spinning && (self.pollers & !path.lanes != 0 || self.spins > LONG_SPIN) {
            self.paths.release_any();
        }
        self.paths.ready.insert(0, path);
        if spinning { Pause::Spinning } else { Pause::Preempted }
    }

    /// Runs a collective instruction, if one has all of its members.
    fn meet_at_collective(&mut self, program: &Program) -> bool {
        let collective = |path: &Path| match &program.code[path.pc as usize].action {
            Action::Collective { members, compute } => Some((*members, compute.as_ref())),
            _ => None,
        };
        for index in 0..self.paths.blocked.len() {
            let path = self.paths.blocked[index];
            let Some((members, compute)) = collective(&path) else { continue };
            // Any `__syncwarp` answers another, wherever it stands.
            let is_peer = |other: &Path| {
                other.pc == path.pc
                    || compute.is_none() && matches!(collective(other), Some((_, None)))
            };
            let peers = self.paths.blocked.iter().filter(|other| is_peer(other));
            let present = peers.fold(0, |mask, other| mask | other.lanes);
            let named = set_bits(path.lanes).map(|lane| self.registers.lane(members, lane) as Mask);
            let named = named.fold(path.lanes, |all, mask| all | mask);
            if named & self.paths.live & !present != 0 {
                continue;
            }
            if let Some(compute) = compute {
                compute(&mut self.registers, present & named);
            }
            let mut blocked = std::mem::take(&mut self.paths.blocked);
            blocked.retain_mut(|other| {
                if is_peer(other) && other.lanes & named != 0 {
                    self.paths.resume(other.only(other.lanes & named).at(other.pc + 1));
                    other.lanes &= !named;
                }
                other.lanes != 0
            });
            self.paths.blocked = blocked;
            return true;
        }
        false
    }

    /// With every live lane blocked, they are at one barrier or the warp is stuck.
    fn meet_at_barrier(&mut self, program: &Program, memo: &mut Memo<'_>) -> Pause {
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
        self.recorder.barrier(memo, barrier);
        Pause::AtBarrier { barrier, threads: self.paths.live.count_ones(), ayes }
    }
}

fn barrier_at<'a>(program: &'a Program, path: &Path) -> Option<&'a BarrierOp> {
    match &program.code[path.pc as usize].action {
        Action::Barrier(op) => Some(op),
        _ => None,
    }
}
