//! A call's life once it is issued: it starts, its parts finish, and the links settle.

use super::lanes::Unit;
use super::{Machine, Outcome};
use crate::chip::Share;
use crate::event::Event;
use crate::journal::Track;
use crate::memory;
use crate::params::Deal;
use crate::system::{Job, Transfer};
use engine::{Planner, Task};
use secure::Suite;
use trace::{HostEvent, Launch};
use units::Cycles;

/// Pieces of a transfer in flight, so that one is prepared while the other crosses the link.
const BUFFERS: u32 = 2;

#[derive(Clone, Debug)]
pub struct Call {
    pub done: Task,
    pub work: Work,
    pub device: usize,
    /// The unit that it needs, with its GPU, and its lane once it has one.
    unit: Option<(usize, Unit)>,
    lane: Option<usize>,
    pub started: Cycles,
    /// How long a launch waited behind other kernels.
    pub queued: Cycles,
    /// The time of its stretches that were not timed.
    pub extension: Cycles,
    /// How many more of a transfer's pieces start before an [`Event::Progress`], if one is wanted.
    pub pieces_to_progress: u64,
    unfinished_parts: u32,
    is_settling: bool,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// The launch with this number.
    Launch(usize),
    Transfer(Transfer),
    /// A change to the address space, which takes no time.
    Immediate,
}

impl Call {
    pub fn new(work: Work, device: usize, unit: Option<(usize, Unit)>, done: Task) -> Self {
        Self {
            done,
            work,
            device,
            unit,
            lane: None,
            started: Cycles(0),
            queued: Cycles(0),
            extension: Cycles(0),
            pieces_to_progress: 0,
            unfinished_parts: 0,
            is_settling: false,
        }
    }
}

impl Work {
    /// Its place among the machine's counts of what is active.
    fn kind(&self) -> Option<usize> {
        match self {
            Self::Launch(_) => Some(0),
            Self::Transfer(_) => Some(1),
            Self::Immediate => None,
        }
    }

    /// As the memory scheme is told of it.
    fn described<'a>(&self, event: &'a HostEvent) -> Option<memory::Call<'a>> {
        match (self, event) {
            (Self::Transfer(Transfer { job: Job::Copy { .. } | Job::Memset(_), .. }), _) => {
                Some(memory::Call::Copy)
            }
            (Self::Transfer(_), _) => Some(memory::Call::Migration),
            (_, HostEvent::Launch(launch)) => Some(memory::Call::Kernel { name: &launch.kernel }),
            _ => None,
        }
    }
}

impl<S: Suite> Machine<S> {
    pub(super) fn note_hold(&mut self, cycles: Cycles) {
        let chip = &mut self.system.chip;
        let now = chip.engine.now();
        self.added.host += cycles;
        chip.journal.extend(Track::HostCalls, "protect a call", now - cycles..now);
    }

    pub(super) fn start(&mut self, id: u32) -> Outcome {
        if let Call { unit: Some(unit), lane: None, .. } = *self.call(id) {
            let Some(lane) = self.units.enter(unit, id) else { return Ok(()) };
            self.call(id).lane = Some(lane);
        }
        self.call(id).started = self.system.chip.engine.now();
        if let Some(kind) = self.call(id).work.kind() {
            self.account();
            self.active[kind] += 1;
            let [launches, transfers] = self.active;
            if launches > 0 && launches + transfers > 1 {
                self.system.chip.sharing.end();
            }
        }
        let trace = self.trace.clone();
        let Call { device, ref work, .. } = self.calls[&id];
        match (work, &trace.events[id as usize]) {
            (Work::Immediate, event) => return self.change_address_space(id, event, device),
            (_, HostEvent::Launch(launch)) => {
                self.collector.begin_kernel(id, launch, self.block_slots(launch), &self.system);
            }
            _ => {}
        }
        self.estimating(|machine, it| machine.start_or_stand_in(it, id)).unwrap_or_else(|| {
            self.announce(id);
            self.start_parts(id);
            Ok(())
        })
    }

    /// Tells the memory scheme of a call's start.
    pub(super) fn announce(&mut self, id: u32) {
        if let Some(call) = self.calls[&id].work.described(&self.trace.events[id as usize]) {
            self.system.chip.backing.began(&mut self.system.chip.engine, call);
        }
    }

    /// Tells it of a call's end, and gives when it lets that be.
    pub(super) fn release(&mut self, id: u32) -> Task {
        let chip = &mut self.system.chip;
        let described = self.calls[&id].work.described(&self.trace.events[id as usize]);
        described.map_or(Task::DONE, |call| chip.backing.ended(&mut chip.engine, call))
    }

    pub(super) fn start_parts(&mut self, id: u32) {
        let Call { device, ref work, .. } = self.calls[&id];
        let parts = match (work, &self.trace.events[id as usize]) {
            (&Work::Launch(number), HostEvent::Launch(launch)) => {
                let shares = self.shares(launch, device);
                for &share in &shares {
                    if launch.parent.is_none() {
                        self.system.send_launch(share.gpu, launch.parameter_bytes);
                    }
                    self.system.chip.launch(id, number, launch, share);
                }
                shares.len() as u32
            }
            (Work::Transfer(transfer), _) => {
                let start = self.system.chip.engine.now() + self.system.start_latency(transfer);
                (0..BUFFERS)
                    .for_each(|_| self.system.chip.engine.schedule(start, Event::Continue(id)));
                BUFFERS
            }
            _ => 0,
        };
        self.call(id).unfinished_parts = parts + 1;
        self.finish_part(id);
    }

    /// Ends a call that has no parts, and that needs nothing settled.
    pub(super) fn finish_at(&mut self, id: u32, end: Cycles) {
        if let HostEvent::Launch(launch) = &self.trace.events[id as usize] {
            self.system.chip.dispatcher.blocks_done += launch.blocks();
        }
        let call = self.call(id);
        call.unfinished_parts = 1;
        call.is_settling = true;
        self.system.chip.engine.schedule(end, Event::Finished(id));
    }

    fn change_address_space(&mut self, id: u32, event: &HostEvent, device: usize) -> Outcome {
        self.estimating(Self::thaw);
        match *event {
            HostEvent::Alloc { addr, bytes, kind } => {
                self.system.allocate(addr, bytes, kind, device)?
            }
            HostEvent::Free { addr } | HostEvent::FreeAsync { addr, .. } => self.system.free(addr),
            HostEvent::Advise { addr, bytes, advice, device } => {
                self.system.advise(addr, bytes, advice, device)
            }
            _ => {}
        }
        self.start_parts(id);
        Ok(())
    }

    pub(super) fn continue_transfer(&mut self, id: u32) -> Outcome {
        let Some(Call { work: Work::Transfer(transfer), extension, pieces_to_progress, .. }) =
            self.calls.get_mut(&id)
        else {
            return Ok(());
        };
        let piece = self.system.next_piece(transfer)?;
        if piece.is_some() && transfer.is_planned() && self.staging.is_some_and(|it| it.0 == id) {
            let staged = self.system.chip.engine.wait(*extension, transfer.staged);
            self.system.chip.engine.signal(staged, Event::Staged);
        }
        if *pieces_to_progress == 1 {
            self.system.chip.engine.signal(Task::DONE, Event::Progress(id));
        }
        *pieces_to_progress = pieces_to_progress.saturating_sub(1);
        match piece {
            Some(piece) => self.system.chip.engine.signal(piece, Event::Continue(id)),
            None => self.finish_part(id),
        }
        Ok(())
    }

    pub(super) fn end_staging(&mut self) {
        let (id, returned) = self.staging.take().expect("the host waits for one copy at a time");
        self.note_staging(id);
        self.system.chip.engine.finish(returned);
    }

    /// A call ends only when the links have vouched for all that it sent, and the memory scheme is done.
    pub(super) fn finish_part(&mut self, id: u32) {
        let call = self.call(id);
        call.unfinished_parts -= 1;
        if call.unfinished_parts > 0 {
            return;
        }
        if !std::mem::replace(&mut call.is_settling, true) {
            call.unfinished_parts = 1;
            let settled = self.settle(id);
            let released = self.release(id);
            let engine = &mut self.system.chip.engine;
            let settled = engine.both(settled, released);
            let ended = engine.wait(self.calls[&id].extension, settled);
            return engine.signal(ended, Event::Finished(id));
        }
        let Some(mut call) = self.calls.remove(&id) else { return };
        if let Work::Launch(number) = call.work {
            self.issued.remove(&(number as u32));
            self.system.chip.forget_flags(number);
            self.collector.attribute(&self.system);
            call.queued += self.system.chip.dispatcher.retire(id);
        }
        if call.work.kind().is_some() {
            self.estimating(|machine, estimator| machine.conclude(estimator, id, &call));
        }
        if let Work::Launch(_) = call.work {
            call.started += call.queued;
            let chip = &self.system.chip;
            let latency = chip.config().queued_launch_latency();
            self.collector.end_kernel(id, chip.engine.now() - call.started, latency);
        }
        if let Some(kind) = call.work.kind() {
            self.account();
            self.active[kind] -= 1;
            self.write_up(id, &call);
        }
        if let Some((unit, lane)) = call.unit.zip(call.lane)
            && let Some(next) = self.units.leave(unit, lane)
        {
            self.call(next).lane = Some(lane);
            self.system.chip.engine.signal(Task::DONE, Event::Start(next));
        }
        self.system.chip.engine.finish(call.done);
    }

    fn settle(&mut self, id: u32) -> Task {
        let chip = &mut self.system.chip;
        match &self.calls[&id].work {
            Work::Immediate => Task::DONE,
            Work::Launch(_) => chip.fabric.settle(&mut chip.engine),
            Work::Transfer(Transfer { job, routes, .. }) => {
                let own = chip.fabric.fence(&mut chip.engine, routes);
                if matches!(job, Job::Copy { .. } | Job::Memset(_)) {
                    return own;
                }
                // A host scheme may have sent metadata between GPUs for the pages that moved.
                let others = chip.fabric.settle(&mut chip.engine);
                chip.engine.both(own, others)
            }
        }
    }

    /// Puts a call that has just ended in the journal.
    fn write_up(&mut self, id: u32, call: &Call) {
        if !self.system.chip.journal.is_kept() {
            return;
        }
        let name = match (&call.work, &self.trace.events[id as usize]) {
            (Work::Transfer(transfer), _) => transfer.to_string(),
            (_, HostEvent::Launch(launch)) => launch.kernel.clone(),
            _ => return,
        };
        let on_gpu = |((gpu, unit), lane): ((_, Unit), _)| Track::Gpu(gpu, unit.name(), lane);
        let track = call.unit.zip(call.lane).map_or(Track::HostFaults, on_gpu);
        let chip = &mut self.system.chip;
        chip.journal.add(track, name.into(), call.started..chip.engine.now());
    }

    /// How many of a launch's blocks can run at once.
    pub(super) fn block_slots(&self, launch: &Launch) -> u64 {
        let config = self.system.chip.config();
        let gpus = if self.system.outline.is_spread { config.gpus() as u64 } else { 1 };
        gpus * u64::from(config.sm.count) * u64::from(config.profile().occupancy(launch))
    }

    pub(super) fn kernel_name(&self, id: u32) -> Option<&str> {
        match &self.trace.events[id as usize] {
            HostEvent::Launch(launch) => Some(&launch.kernel),
            _ => None,
        }
    }

    pub(super) fn shares(&self, launch: &Launch, device: usize) -> Vec<Share> {
        let (config, blocks) = (self.system.chip.config(), launch.blocks());
        if !self.system.outline.is_spread {
            return vec![Share { gpu: device, first: 0, stride: 1, blocks }];
        }
        let gpus = config.gpus() as u64;
        let share = |gpu: u64| {
            let (first, stride, blocks) = match config.spread.blocks {
                Deal::Interleaved => (gpu, gpus, blocks.saturating_sub(gpu).div_ceil(gpus)),
                Deal::Contiguous => {
                    let [first, end] = [gpu, gpu + 1].map(|gpu| (gpu * blocks).div_ceil(gpus));
                    (first, 1, end - first)
                }
            };
            Share { gpu: gpu as usize, first, stride, blocks }
        };
        (0..gpus).map(share).filter(|share| share.blocks > 0).collect()
    }

    pub(super) fn call(&mut self, id: u32) -> &mut Call {
        self.calls.get_mut(&id).expect("events name only calls that are under way")
    }
}
