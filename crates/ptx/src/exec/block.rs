//! One thread block: its warps, shared memory and barriers.

use super::shape::Shapes;
use super::warp::{Pause, Warp};
use super::{Fault, Launch, coordinates};
use crate::program::Special;
use crate::registers::{Mask, each};
use trace::{Barriers, WARP_SIZE};
use units::set_bits;

pub(super) struct Block {
    pub number: u64,
    warps: Vec<Warp>,
    shared: Vec<u8>,
    barriers: Barriers,
    /// For each barrier, the threads that have arrived and those that voted true.
    votes: [(u32, u32); Barriers::COUNT],
}

#[derive(PartialEq)]
pub(super) enum Progress {
    Finished,
    /// Its warps have only spun, so they seem to need another block.
    Waiting,
}

/// A block whose loop waits for another block may hold barriers, and so seem to advance. It gives
/// way after this many spins.
const PATIENCE: u32 = 256;

impl Block {
    pub fn new(launch: &Launch<'_, '_>) -> Self {
        let Launch { program, grid, .. } = launch;
        let mut warps = Vec::new();
        for first in (0..grid.threads.iter().product()).step_by(WARP_SIZE) {
            let mut warp = Warp::new(program);
            for &(reg, special) in &program.specials {
                let values = each(|lane| thread_constant(launch, special, first + lane as u32));
                warp.registers.write(reg, Mask::MAX, values);
            }
            warps.push(warp);
        }
        let shared = vec![0; (program.shared_bytes + grid.dynamic_shared_bytes) as usize];
        Self { number: 0, warps, shared, barriers: Barriers::new(0), votes: Default::default() }
    }

    pub fn start(&mut self, number: u64, launch: &Launch<'_, '_>) {
        let Launch { program, grid, .. } = launch;
        let (position, threads) =
            (coordinates(number, grid.blocks), grid.threads.iter().product::<u32>());
        (self.number, self.votes) = (number, Default::default());
        self.barriers = Barriers::new(self.warps.len());
        self.shared.fill(0);
        for (warp, first) in self.warps.iter_mut().zip((0..threads).step_by(WARP_SIZE)) {
            warp.start(launch, !Mask::MAX.unbounded_shl(threads - first));
            for &(reg, special) in &program.specials {
                match special {
                    Special::Block(axis) => {
                        warp.registers.fill(reg, Mask::MAX, position[axis].into())
                    }
                    Special::Sm => {
                        warp.registers.fill(reg, Mask::MAX, number % u64::from(grid.sms))
                    }
                    _ => {}
                }
            }
        }
    }

    pub fn run(
        &mut self,
        launch: &mut Launch<'_, '_>,
        shapes: &mut Shapes,
    ) -> Result<Progress, Fault> {
        let mut spins = 0;
        while self.barriers.running() != 0 {
            let mut advanced = false;
            for index in set_bits(self.barriers.ready()) {
                let useful = self.give_turn(index, launch, shapes)?;
                (advanced, spins) = (advanced | useful, spins + u32::from(!useful));
            }
            if self.barriers.running() != 0 && self.barriers.ready() == 0 {
                return Err(
                    self.deadlock(self.barriers.running().trailing_zeros() as usize, launch)
                );
            }
            if self.barriers.running() != 0 && (!advanced || spins >= PATIENCE) {
                return Ok(Progress::Waiting);
            }
        }
        Ok(Progress::Finished)
    }

    /// Each warp's encoded steps.
    pub fn steps(&self) -> impl Iterator<Item = &[u8]> {
        self.warps.iter().map(|warp| warp.recorder.bytes())
    }

    /// Runs one warp for a while, and tells whether it did more than spin.
    fn give_turn(
        &mut self,
        index: usize,
        launch: &mut Launch<'_, '_>,
        shapes: &mut Shapes,
    ) -> Result<bool, Fault> {
        let (program, grid, warp) = (launch.program, launch.grid, &mut self.warps[index]);
        let pause = warp.run(launch, &mut self.shared, shapes).map_err(|fault| Fault::Thread {
            block: coordinates(self.number, grid.blocks).into(),
            thread: coordinates((index * WARP_SIZE + fault.lane) as u64, grid.threads).into(),
            problem: fault.problem,
            place: program.place(warp.pc),
        })?;
        if launch.counts.warp_instructions > launch.deadline {
            return Err(Fault::Endless {
                limit: grid.instruction_limit,
                place: program.place(warp.pc),
            });
        }
        match pause {
            Pause::Finished => self.barriers.exit(index),
            Pause::AtBarrier { barrier, threads, ayes } => {
                let votes = &mut self.votes[usize::from(barrier.id)];
                *votes = (votes.0 + threads, votes.1 + ayes);
                self.barriers.arrive(index, barrier);
                if !barrier.wait {
                    warp.pass_barrier(program, 0, 0);
                }
            }
            Pause::Spinning => return Ok(false),
            Pause::Preempted => {}
            Pause::Deadlocked => return Err(self.deadlock(index, launch)),
        }
        while let Some((id, released)) = self.barriers.release() {
            let (threads, ayes) = std::mem::take(&mut self.votes[id]);
            set_bits(released)
                .for_each(|warp| self.warps[warp].pass_barrier(program, threads, ayes));
        }
        Ok(true)
    }

    fn deadlock(&self, warp: usize, launch: &Launch<'_, '_>) -> Fault {
        let warp = &self.warps[warp];
        let place =
            launch.program.place(warp.paths.blocked.first().map_or(warp.pc, |path| path.pc));
        Fault::Deadlock { block: coordinates(self.number, launch.grid.blocks).into(), place }
    }
}

/// The value of a special register that is the same in every block.
fn thread_constant(launch: &Launch<'_, '_>, special: Special, thread: u32) -> u32 {
    let (grid, lane) = (launch.grid, thread % WARP_SIZE as u32);
    match special {
        Special::Thread(axis) => coordinates(thread.into(), grid.threads)[axis],
        Special::BlockSize(axis) => grid.threads[axis],
        Special::GridSize(axis) => grid.blocks[axis],
        Special::Lane => lane,
        Special::Warp => thread / WARP_SIZE as u32,
        Special::LaneMask(wanted) => {
            let parts = [(1 << lane) - 1, 1 << lane, !1 << lane];
            (0..3).fold(0, |mask, part| mask | (parts[part] * u32::from(wanted[part])))
        }
        Special::Sms => grid.sms,
        Special::DynamicShared => grid.dynamic_shared_bytes,
        Special::StaticShared => launch.program.shared_bytes,
        Special::TotalShared => launch.program.shared_bytes + grid.dynamic_shared_bytes,
        Special::GridBarrier(shift) => (grid.barrier >> shift) as u32,
        Special::Block(_) | Special::Sm => 0,
    }
}
