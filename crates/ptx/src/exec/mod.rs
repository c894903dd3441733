//! Runs a [`Program`] over a grid.
//!
//! Blocks run one after another, and a block's warps advance at about the same pace. Only when a
//! block is seen waiting for another is the next one started beside it. When all of them wait, the
//! execution stops, and can go on later.

mod access;
mod backlog;
mod block;
mod calls;
mod flags;
mod gather;
#[allow(unsafe_code)] // The host's threads may update the same word at the same time.
mod host_atomics;
mod meetings;
mod memory;
mod pace;
mod paths;
mod polls;
mod provided;
mod services;
mod shape;
mod stall;
mod synchronising;
mod transfer;
mod warp;

pub use memory::{GlobalMemory, HostRange};
pub use services::{PrintArg, Reply, RuntimeCall, Services};
pub use stall::Polled;

use crate::program::Pc;
use crate::{Program, Texture};
use backlog::Backlog;
use block::{Block, Progress};
use flags::Flags;
use rustc_hash::FxHashSet;
use shape::Shapes;
use stall::Stall;
use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use trace::{Coalescer, DeviceProfile, WARP_SIZE};

/// One launch.
pub struct Grid<'a> {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The texture and surface objects, by their handles.
    pub textures: &'a BTreeMap<u64, Texture>,
    /// Where a cooperative launch keeps its grid barrier, or else 0.
    pub barrier: u64,
    pub device: &'a DeviceProfile,
    /// What the device's clock reads when the first block starts.
    pub start_cycle: u64,
    /// The most blocks that the device holds at once.
    pub resident_blocks: usize,
    /// The kernel counts as endless after this many warp instructions with no block finishing.
    pub instruction_limit: u64,
    /// The warp instructions that it runs before it may stop as [`Stop::Stalled`].
    pub patience: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub warp_instructions: u64,
    /// Lanes whose guard is false are left out, as in GPGPU-Sim.
    pub thread_instructions: u64,
    /// What the lanes of global accesses asked for, and the lines in which that lay.
    pub global_bytes: u64,
    pub global_lines: u64,
    /// The time that each block would take with an SM to itself: the sum, and the longest.
    pub block_cycles: u64,
    pub longest_block_cycles: u64,
}

/// Why a kernel stopped.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("block {block:?}, thread {thread:?}: {problem} ({place})")]
    Thread { block: (u32, u32, u32), thread: (u32, u32, u32), problem: String, place: String },
    #[error("block {block:?} is deadlocked: its threads wait for each other ({place})")]
    Deadlock { block: (u32, u32, u32), place: String },
    #[error("it seems endless: no block finished within {limit} warp instructions ({place})")]
    Endless { limit: u64, place: String },
    #[error(
        "it seems endless: its threads wait for a lock or a flag that does not change ({place})"
    )]
    Spinning { place: String },
    #[error("{0}")]
    Output(String),
}

/// Why [`Execution::run`] has returned.
pub enum Stop {
    Finished,
    /// The runtime has asked for a turn.
    Paused,
    /// Its threads wait for one of these to change.
    Stalled(Vec<Polled>),
}

/// A launch that has begun.
pub struct Execution {
    state: State,
    shapes: Shapes,
    started: u64,
    written: u64,
    /// The block that was running when the execution paused.
    paused: Option<Block>,
    waiting: VecDeque<Block>,
    spare: Vec<Block>,
    finished_early: BTreeMap<u64, Vec<Vec<u8>>>,
}

/// What all the blocks of a launch share.
#[derive(Default)]
struct State {
    parameters: Vec<u8>,
    /// When each instruction would issue in straight code. Their differences time a warp's path.
    issue_cycles: Vec<u64>,
    /// Empty between instructions.
    coalescer: Coalescer,
    counts: Counts,
    /// The count of warp instructions at which the kernel is given up.
    deadline: u64,
    /// What polls in vain have cost since a wait last ended, which counts toward the deadline too.
    /// A byte of their steps counts as an instruction, so a lock that is never released ends soon.
    futile: u64,
    backlog: Backlog,
    flags: Flags,
    stall: Stall,
    /// The number of the block that is running.
    block: u64,
    must_pause: bool,
    /// The loads that have been reported for straying.
    strays: FxHashSet<Pc>,
}

/// That state, with what the runtime lends for one run.
struct Launch<'l, 'm> {
    program: &'l Program,
    grid: &'l Grid<'l>,
    global: &'l mut GlobalMemory<'m>,
    services: &'l mut dyn Services,
    state: State,
}

impl Execution {
    pub fn new(program: &Program, parameters: Vec<u8>, device: &DeviceProfile) -> Self {
        let issue_cycles = trace::issue_cycles(&program.timings, device);
        Self {
            state: State { parameters, issue_cycles, ..State::default() },
            shapes: Shapes::default(),
            started: 0,
            written: 0,
            paused: None,
            waiting: VecDeque::new(),
            spare: Vec::new(),
            finished_early: BTreeMap::new(),
        }
    }

    /// Each run takes the same program and the same shape of grid.
    pub fn run(
        &mut self,
        program: &Program,
        grid: &Grid<'_>,
        global: &mut GlobalMemory<'_>,
        services: &mut dyn Services,
    ) -> Result<Stop, Fault> {
        let state = std::mem::take(&mut self.state);
        let mut launch = Launch { program, grid, global, services, state };
        launch.put_off_deadline();
        let stop = self.run_blocks(&mut launch);
        self.state = launch.state;
        stop
    }

    /// The waits that end from now on also need the trace's `Resume` with this number.
    pub fn note_resume(&mut self, number: u32) {
        self.state.flags.resume = Some(number);
    }

    pub fn counts(&self) -> Counts {
        self.state.counts
    }

    /// Those that the runtime has been given.
    pub fn blocks_written(&self) -> u64 {
        self.written
    }

    /// Whether a warp's record holds a wait for a flag.
    pub fn has_waits(&self) -> bool {
        self.state.flags.is_awaited
    }

    fn run_blocks(&mut self, launch: &mut Launch<'_, '_>) -> Result<Stop, Fault> {
        let grid = launch.grid;
        let warps = (grid.threads.iter().product::<u32>() as usize).div_ceil(WARP_SIZE);
        let total = grid.blocks.iter().map(|&side| u64::from(side)).product::<u64>();
        let may_stall_from = launch.state.counts.warp_instructions.saturating_add(grid.patience);
        let can_start =
            |it: &Self| it.started < total && it.waiting.len() < grid.resident_blocks.max(1);
        loop {
            let mut block = if let Some(block) = self.paused.take() {
                block
            } else if can_start(self) {
                let mut block = self.spare.pop().unwrap_or_else(|| Block::new(launch));
                block.start(self.started, launch);
                self.started += 1;
                block
            } else if let Some(block) = self.waiting.pop_front() {
                block
            } else {
                return Ok(Stop::Finished);
            };
            launch.state.block = block.number;
            launch.state.backlog.share_among((self.waiting.len() + 1) * warps);
            match block.run(launch, &mut self.shapes, !self.waiting.is_empty())? {
                Progress::Finished => self.retire(block, launch)?,
                Progress::Paused => {
                    self.paused = Some(block);
                    return Ok(Stop::Paused);
                }
                Progress::Waiting => {
                    self.waiting.push_back(block);
                    let State { stall, counts, .. } = &mut launch.state;
                    let now = counts.warp_instructions;
                    if !can_start(self)
                        && stall.end_turn(self.waiting.len(), now, launch.services)
                        && now >= may_stall_from
                    {
                        return Ok(Stop::Stalled(stall.take()));
                    }
                }
            }
        }
    }

    /// The trace takes blocks in order.
    fn retire(&mut self, block: Block, launch: &mut Launch<'_, '_>) -> Result<(), Fault> {
        launch.end_block(block.cycles());
        let steps = block.steps(&mut launch.state.backlog)?;
        if block.number == self.written {
            launch.write(&steps)?;
            self.written += 1;
        } else {
            let steps = steps.into_iter().map(Cow::into_owned).collect();
            self.finished_early.insert(block.number, steps);
        }
        while let Some(warps) = self.finished_early.remove(&self.written) {
            launch.write(&warps)?;
            self.written += 1;
        }
        self.spare.push(block);
        Ok(())
    }
}

impl Launch<'_, '_> {
    /// About when the next block starts, on the device's clock.
    fn now(&self) -> u64 {
        self.grid.start_cycle
            + self.state.counts.block_cycles / self.grid.resident_blocks.max(1) as u64
    }

    fn put_off_deadline(&mut self) {
        let State { counts, deadline, futile, .. } = &mut self.state;
        *deadline = counts.warp_instructions.saturating_add(self.grid.instruction_limit);
        *futile = 0;
    }

    fn end_block(&mut self, cycles: u64) {
        self.put_off_deadline();
        let State { counts, stall, .. } = &mut self.state;
        counts.block_cycles += cycles;
        counts.longest_block_cycles = counts.longest_block_cycles.max(cycles);
        stall.note_progress();
    }

    fn write(&mut self, warps: &[impl AsRef<[u8]>]) -> Result<(), Fault> {
        let warps: Vec<_> = warps.iter().map(AsRef::as_ref).collect();
        self.services.block(&warps).map_err(Fault::Output)
    }

    fn endless(&self, place: String) -> Fault {
        let limit = self.grid.instruction_limit;
        if self.state.futile > limit / 8 {
            Fault::Spinning { place }
        } else {
            Fault::Endless { limit, place }
        }
    }
}

/// The coordinates of the `number`th point of a box, with x changing fastest.
fn coordinates(number: u64, sides: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sides.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|value| value as u32)
}
