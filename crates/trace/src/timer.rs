//! Turns a warp's runs into steps, for one kind of core.
//!
//! Warps mostly do what earlier warps did, so the scoreboard meets the same run in the same state
//! again and again. The timer keeps the steps that came of that, and the state that followed.

use crate::assembler::assemble;
use crate::cursor::skip_lines;
use crate::encoder::Buffer;
use crate::frame::MAX_PLAIN_BYTES;
use crate::runs::{Run, RunEnding};
use crate::scoreboard::{Scoreboard, State};
use crate::{Code, DeviceProfile, Op, flags};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use units::{Frequency, Time};

#[derive(Debug)]
pub(crate) struct Timer {
    code: Arc<Code>,
    clock: Frequency,
    scoreboard: Scoreboard,
    /// While the memo knows the warp's state, the scoreboard's own is out of date.
    state: Option<u32>,
    memo: Memo,
}

#[derive(Debug, Default)]
struct Memo {
    states: Vec<State>,
    numbers: FxHashMap<State, u32>,
    /// For each state, the runs that have started in it.
    outcomes: Vec<Vec<Outcome>>,
    entries: usize,
    /// Each instruction earns one, and each entry costs many, so that a kernel which never repeats
    /// itself loses little.
    credit: usize,
}

#[derive(Debug)]
struct Outcome {
    run: Run,
    steps: Buffer,
    next: u32,
}

/// More would not fit the host's cache.
const MOST_ENTRIES: usize = 1 << 13;
/// What a launch may keep before it has earned anything.
const FREE_ENTRIES: usize = 64;

/// For each instruction, the cycle in which it would issue if the code ran straight through with the
/// core to itself, and every load hit L1. One more follows for the end.
pub fn issue_cycles(code: &Arc<Code>, device: &DeviceProfile) -> Vec<u64> {
    let Timer { code, mut scoreboard, .. } = Timer::new(code, device);
    scoreboard.reset(code.registers as usize);
    let began = scoreboard.clock();
    let after_each = code.instructions.iter().map(|instruction| {
        scoreboard.execute(instruction);
        scoreboard.clock() - began
    });
    [0].into_iter().chain(after_each).collect()
}

impl Timer {
    pub fn new(code: &Arc<Code>, device: &DeviceProfile) -> Self {
        let assembles = code.is_virtual && device.pipelines.runs_machine_code();
        let code = if assembles { assemble(code).into() } else { code.clone() };
        Self::with_empty_memo(code, Frequency(device.clock_hz), Scoreboard::new(device.pipelines))
    }

    /// Gives `None` if the runs are malformed.
    pub fn steps(&mut self, mut runs: &[u8]) -> Option<&[u8]> {
        self.scoreboard.reset(self.code.registers as usize);
        self.state = Some(0);
        let mut expected = 0;
        while self.scoreboard.steps.bytes().len() < MAX_PLAIN_BYTES {
            let run = Run::take(&mut runs, expected, self.code.instructions.len())?;
            expected = run.next();
            self.time(run);
            match run.ending {
                RunEnding::Access(..) => self.scoreboard.steps.push_bytes(skip_lines(&mut runs)?),
                RunEnding::Signal | RunEnding::Await => {
                    let list = runs;
                    flags::skip(&mut runs)?;
                    self.scoreboard.steps.push_bytes(&list[..list.len() - runs.len()]);
                }
                RunEnding::Exit => return Some(self.scoreboard.steps.bytes()),
                _ => {}
            }
        }
        None
    }

    fn with_empty_memo(code: Arc<Code>, clock: Frequency, scoreboard: Scoreboard) -> Self {
        let mut timer = Self { code, clock, scoreboard, state: None, memo: Memo::default() };
        timer.memo.credit = FREE_ENTRIES * timer.price();
        timer.memo.number(State::default());
        timer
    }

    /// Of one entry: about four times as many instructions as could be timed meanwhile.
    fn price(&self) -> usize {
        256 + self.code.registers as usize / 2
    }

    #[inline(always)]
    fn time(&mut self, run: Run) {
        self.memo.credit += (run.end - run.start) as usize + 1;
        let known = self.state.map_or(&[][..], |state| &self.memo.outcomes[state as usize]);
        for outcome in known {
            if outcome.run == run {
                self.state = Some(outcome.next);
                return self.scoreboard.steps.repeat(&outcome.steps);
            }
        }
        self.work_out(run);
    }

    #[inline(never)]
    fn work_out(&mut self, run: Run) {
        let before = self.state.take();
        before.inspect(|&state| self.scoreboard.restore(&self.memo.states[state as usize]));
        let written = self.scoreboard.steps.bytes().len();
        self.issue(run);
        let price = self.price();
        let Self { memo, scoreboard, .. } = self;
        // With no state to start from, it needs one entry to find one and another to gain from it.
        let needed = if before.is_some() { price } else { 2 * price };
        if memo.credit >= needed && memo.entries < MOST_ENTRIES {
            memo.credit -= price;
            memo.entries += 1;
            let next = memo.number(scoreboard.state());
            if let Some(before) = before {
                let mut steps = Buffer::default();
                steps.set(&scoreboard.steps.bytes()[written..]);
                memo.outcomes[before as usize].push(Outcome { run, steps, next });
            }
            self.state = Some(next);
        }
    }

    fn issue(&mut self, run: Run) {
        let Self { code, scoreboard, clock, .. } = self;
        let (passed, rest) = code.instructions.split_at(run.end as usize);
        passed[run.start as usize..].iter().for_each(|it| scoreboard.execute(it));
        match run.ending {
            RunEnding::Nothing => {}
            RunEnding::OnChip(class, passes) => scoreboard.execute_on_chip(&rest[0], class, passes),
            RunEnding::Access(kind, space) => scoreboard.begin_access(&rest[0], kind, space),
            RunEnding::Barrier(barrier) => scoreboard.barrier(barrier),
            RunEnding::Fence => scoreboard.fence(),
            RunEnding::CommitCopies => scoreboard.commit_copies(),
            RunEnding::AwaitCopies(pending) => scoreboard.await_copies(pending),
            RunEnding::Sleep(nanoseconds) => {
                scoreboard.sleep(clock.cycles(Time(u64::from(nanoseconds) * 1000)).0 as u32);
            }
            RunEnding::Signal => scoreboard.end_step(Op::Signal(0)),
            RunEnding::Await => scoreboard.end_step(Op::Await(0)),
            RunEnding::Exit => scoreboard.exit(),
        }
    }
}

/// A fork of a machine is short-lived, so it starts without the memo.
impl Clone for Timer {
    fn clone(&self) -> Self {
        Self::with_empty_memo(
            self.code.clone(),
            self.clock,
            Scoreboard::new(self.scoreboard.pipelines),
        )
    }
}

impl Memo {
    fn number(&mut self, state: State) -> u32 {
        *self.numbers.entry(state).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.outcomes.push(Vec::new());
            self.states.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests;
