//! One thread block: its warps, shared memory and barriers.

use super::backlog::Backlog;
use super::pace::{ALONE, LEAD};
use super::shape::Shapes;
use super::stall::MOST_PHASES_IN_WAIT;
use super::warp::{Pause, Warp};
use super::{Fault, Launch, coordinates};
use crate::program::Special;
use crate::registers::{Mask, each};
use std::borrow::Cow;
use trace::{Barriers, WARP_SIZE};
use units::set_bits;

pub(super) struct Block {
    pub number: u64,
    warps: Vec<Warp>,
    shared: Vec<u8>,
    barriers: Barriers,
    arrivals: [Arrivals; Barriers::COUNT],
    /// Whether some of its steps are in the launch's spool.
    is_spooled: bool,
    /// Whether a warp has spun in the current phase, and the phases of this run in which one did.
    has_spun: bool,
    spun_phases: u32,
    phases: u32,
    /// The phases since a warp last spun, in any run.
    working_phases: u32,
}

/// The threads at one barrier.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    threads: u32,
    /// Those that voted true.
    ayes: u32,
    latest: u64,
}

#[derive(PartialEq)]
pub(super) enum Progress {
    Finished,
    /// It gives way, since it or another block is waiting.
    Waiting,
    /// The runtime has asked for a turn.
    Paused,
}

/// A block whose loop waits for another block may hold barriers or busy warps, and so seem to
/// advance. It gives way after spinning in this many phases, which end at a barrier or a preemption.
const PATIENCE: u32 = 256;

impl Block {
    pub fn new(launch: &Launch<'_, '_>) -> Self {
        let Launch { program, grid, .. } = launch;
        let mut warps = Vec::new();
        for first in (0..grid.threads.iter().product()).step_by(WARP_SIZE) {
            let mut warp = Warp::new(program, first);
            for &(reg, special) in &program.specials {
                let values = each(|lane| thread_constant(launch, special, first + lane as u32));
                warp.registers.write(reg, Mask::MAX, values);
            }
            warps.push(warp);
        }
        let shared = vec![0; (program.shared_bytes + grid.dynamic_shared_bytes) as usize];
        Self {
            number: 0,
            warps,
            shared,
            barriers: Barriers::new(0),
            arrivals: Default::default(),
            is_spooled: false,
            has_spun: false,
            spun_phases: 0,
            phases: 0,
            working_phases: 0,
        }
    }

    pub fn start(&mut self, number: u64, launch: &Launch<'_, '_>) {
        let Launch { program, grid, .. } = launch;
        let (position, threads) =
            (coordinates(number, grid.blocks), grid.threads.iter().product::<u32>());
        self.number = number;
        self.arrivals = Default::default();
        self.is_spooled = false;
        self.working_phases = 0;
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
                        warp.registers.fill(reg, Mask::MAX, number % u64::from(grid.device.sms))
                    }
                    _ => {}
                }
            }
        }
    }

    /// With `has_company`, other blocks have started and not ended. They then take turns phase by
    /// phase, since programs rely on blocks leaving a grid's barrier at about the same time.
    pub fn run(
        &mut self,
        launch: &mut Launch<'_, '_>,
        shapes: &mut Shapes,
        has_company: bool,
    ) -> Result<Progress, Fault> {
        self.has_spun = false;
        self.spun_phases = 0;
        self.phases = 0;
        while self.barriers.running() != 0 {
            let mut advanced = false;
            let ready = self.barriers.ready();
            let horizon = self.horizon(ready);
            for index in set_bits(ready) {
                if self.warps[index].pace.due < horizon {
                    self.give_turn(index, horizon, launch, shapes)?;
                }
                if std::mem::take(&mut launch.state.must_pause) {
                    return Ok(Progress::Paused);
                }
                let is_waiting = self.warps[index].polls.is_waiting();
                advanced |= !is_waiting || self.barriers.ready() != ready;
                self.has_spun |= is_waiting;
                self.working_phases *= u32::from(!is_waiting);
            }
            if self.barriers.running() != 0 && self.barriers.ready() == 0 {
                return Err(
                    self.deadlock(self.barriers.running().trailing_zeros() as usize, launch)
                );
            }
            let gives_way = self.spun_phases >= PATIENCE || has_company && self.phases > 0;
            if self.barriers.running() != 0 && (!advanced || gives_way) {
                launch.state.stall.has_worked |= self.working_phases > MOST_PHASES_IN_WAIT;
                return Ok(Progress::Waiting);
            }
        }
        Ok(Progress::Finished)
    }

    /// Once it has finished: each warp's encoded steps.
    pub fn steps(&self, backlog: &mut Backlog) -> Result<Vec<Cow<'_, [u8]>>, Fault> {
        let held = self.warps.iter().map(|warp| warp.recorder.bytes());
        if !self.is_spooled {
            return Ok(held.map(Cow::from).collect());
        }
        let spooled = backlog.take(self.number, self.warps.len())?.into_iter();
        let join = |(mut steps, rest): (Vec<u8>, &[u8])| {
            steps.extend_from_slice(rest);
            steps.into()
        };
        Ok(spooled.zip(held).map(join).collect())
    }

    /// Once it has finished: how long it would take with an SM to itself.
    pub fn cycles(&self) -> u64 {
        self.warps.iter().map(|warp| warp.pace.due).max().unwrap_or(0)
    }

    /// The time up to which these warps run in the next round.
    fn horizon(&self, ready: u32) -> u64 {
        let slowest = set_bits(ready).map(|index| self.warps[index].pace.due).min();
        slowest.filter(|_| !ready.is_power_of_two()).map_or(ALONE, |due| due + LEAD)
    }

    fn give_turn(
        &mut self,
        index: usize,
        horizon: u64,
        launch: &mut Launch<'_, '_>,
        shapes: &mut Shapes,
    ) -> Result<(), Fault> {
        let (program, grid, warp) = (launch.program, launch.grid, &mut self.warps[index]);
        warp.pace.begin_turn(horizon);
        let pause = warp.run(launch, &mut self.shared, shapes).map_err(|fault| Fault::Thread {
            block: coordinates(self.number, grid.blocks).into(),
            thread: coordinates((index * WARP_SIZE + fault.lane) as u64, grid.threads).into(),
            problem: fault.problem,
            place: program.place(warp.pc),
        })?;
        if launch.state.counts.warp_instructions + launch.state.futile > launch.state.deadline {
            return Err(launch.endless(program.place(warp.pc)));
        }
        if warp.recorder.bytes().len() > launch.state.backlog.bytes_per_warp {
            launch.state.backlog.push((self.number, index as u8), &warp.recorder.take_bytes())?;
            self.is_spooled = true;
            warp.spin = None;
        }
        match pause {
            Pause::Finished => self.barriers.exit(index),
            Pause::AtBarrier { barrier, threads, ayes } => {
                let arrivals = &mut self.arrivals[usize::from(barrier.id)];
                arrivals.threads += threads;
                arrivals.ayes += ayes;
                arrivals.latest = arrivals.latest.max(warp.pace.due);
                self.barriers.arrive(index, barrier);
                if !barrier.wait {
                    warp.pass_barrier(program, 0, 0);
                }
            }
            Pause::Yielded | Pause::Spinning => return Ok(()),
            Pause::Preempted => self.end_phase(),
            Pause::Deadlocked => return Err(self.deadlock(index, launch)),
        }
        while let Some((id, released)) = self.barriers.release() {
            let Arrivals { threads, ayes, latest } = std::mem::take(&mut self.arrivals[id]);
            for index in set_bits(released) {
                let warp = &mut self.warps[index];
                warp.pass_barrier(program, threads, ayes);
                warp.pace.wait_until(latest, &warp.recorder);
            }
            self.end_phase();
        }
        Ok(())
    }

    fn end_phase(&mut self) {
        self.phases += 1;
        self.working_phases = self.working_phases.saturating_add(1);
        self.spun_phases += u32::from(std::mem::take(&mut self.has_spun));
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
        Special::Sms => grid.device.sms,
        Special::DynamicShared => grid.dynamic_shared_bytes,
        Special::StaticShared => launch.program.shared_bytes,
        Special::TotalShared => launch.program.shared_bytes + grid.dynamic_shared_bytes,
        Special::GridBarrier(shift) => (grid.barrier >> shift) as u32,
        Special::Block(_) | Special::Sm => 0,
    }
}
