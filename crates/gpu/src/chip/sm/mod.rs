//! One SM. Each of its warps alternates between arithmetic, which takes its turn at the SM's units,
//! and one operation, which may make it wait.

mod agenda;
mod l1;
mod replies;
mod residents;
#[cfg(test)]
mod tests;
mod warp;

pub use agenda::NEVER;
pub use residents::Residents;

use super::request::{Miss, Queue, Ticket};
use crate::params::{L1Params, SmParams};
use agenda::{Agenda, LONGEST_WINDOW};
use l1::L1;
use replies::Replies;
use residents::Member;
use trace::{Barrier, Flag, Op, WarpCursor, Work};
use units::{Cycles, VirtAddr, set_bits};
use warp::Warp;

#[derive(Clone)]
pub struct Sm {
    pub gpu: u8,
    /// When the machine will next run it.
    pub wake: Cycles,
    replies: Replies,
    pub residents: Residents,
    pub l1: L1,
    pub issue_slots: u64,
    warps: Vec<Warp>,
    agenda: Agenda,
    window: Cycles,
    block_startup: Cycles,
    /// When the load-store unit, which the schedulers share, is next free.
    load_store_free: Cycles,
    schedulers: Vec<Scheduler>,
}

/// The slot of a warp whose steps cannot be read.
#[derive(Debug)]
pub struct Malformed(pub u8);

/// What the chip must see to, with the slot of the block or the warp.
#[derive(Debug, PartialEq)]
pub enum Stop {
    BlockEnded(u8),
    /// It stays there until [`Sm::release`].
    AtFlags(u8),
}

/// When a scheduler's issue slot and each of its own units is next free.
#[derive(Clone, Default)]
struct Scheduler {
    issue: Cycles,
    units: [Cycles; Work::LOAD_STORE],
}

impl Sm {
    /// Each reply must be given at least `notice` before it arrives.
    pub fn new(params: &SmParams, l1: &L1Params, gpu: u8, notice: Cycles) -> Self {
        Self {
            gpu,
            wake: NEVER,
            replies: Replies::default(),
            residents: Residents::new(params),
            l1: L1::new(l1),
            issue_slots: 0,
            warps: vec![Warp::default(); params.warps as usize],
            agenda: Agenda::default(),
            window: notice.min(Cycles(LONGEST_WINDOW as u64)),
            block_startup: params.block_startup,
            load_store_free: Cycles(0),
            schedulers: vec![Scheduler::default(); params.schedulers as usize],
        }
    }

    /// The SM must have room for it. `local_memory` gives that of each warp slot.
    pub fn start_block(
        &mut self,
        now: Cycles,
        kernel: u16,
        cursors: Vec<WarpCursor>,
        local_memory: impl Fn(u8) -> VirtAddr,
    ) -> Result<(), Malformed> {
        let now = now.max(self.agenda.now());
        let slots = self.residents.admit(kernel, cursors.len());
        slots.into_iter().zip(cursors).try_for_each(|(slot, cursor)| {
            let warp = &mut self.warps[usize::from(slot)];
            warp.cursor = cursor;
            warp.local_memory = local_memory(slot);
            self.advance(slot, now, now + self.block_startup)
        })
    }

    /// Takes a reply that will arrive at `time`.
    #[inline]
    pub fn deliver(&mut self, queue: Queue, time: Cycles, ticket: Ticket) {
        self.replies.push(queue, time, ticket);
    }

    /// When it next has something to do.
    #[inline]
    pub fn due(&self) -> Cycles {
        self.agenda.due().min(self.replies.first())
    }

    /// Runs from `now` for as long as nothing unknown can reach it, and adds to `misses`. It stops
    /// early when the chip is needed, and gives that time.
    #[inline(never)]
    pub fn run(
        &mut self,
        now: Cycles,
        misses: &mut Vec<Miss>,
    ) -> Result<Option<(Cycles, Stop)>, Malformed> {
        let Self { agenda, replies, warps, l1, .. } = self;
        let horizon = now + self.window;
        agenda.reach(now);
        agenda.open(horizon, |warp| warps[usize::from(warp)].prefetch(0));
        let mut arriving = 0;
        replies.each_before(horizon, |ticket| {
            arriving += 1;
            warps[usize::from(ticket.warp)].prefetch(ticket.slot);
            l1.prefetch_fill(ticket);
        });
        l1.prefetch_for_queue(arriving);
        loop {
            let arrival = self.replies.first();
            if arrival.min(self.agenda.first()) >= horizon {
                return Ok(None);
            } else if arrival <= self.agenda.first() {
                let reply = self.replies.pop();
                let now = self.agenda.reach(arrival);
                self.receive(reply, now, misses)?;
                continue;
            }
            let warp = self.agenda.pop();
            let now = self.agenda.now();
            let barrier = match self.warps[usize::from(warp)].op {
                Op::Access(access) => {
                    self.access(warp, access, now, misses)?;
                    continue;
                }
                Op::Continue | Op::Use(_) | Op::Fence => {
                    self.advance(warp, now, now)?;
                    continue;
                }
                Op::Barrier(barrier) => Some(barrier),
                Op::Exit => None,
                Op::Signal(_) | Op::Await(_) => return Ok(Some((now, Stop::AtFlags(warp)))),
            };
            if let Some(block) = self.arrive(warp, barrier, now)? {
                return Ok(Some((now, Stop::BlockEnded(block))));
            }
        }
    }

    /// The signal or the wait at which a warp is, with its flags unless they are malformed.
    pub fn flags(&self, warp: u8) -> (Op, Option<Vec<(Flag, u32)>>) {
        let Warp { op, cursor, .. } = &self.warps[usize::from(warp)];
        let (Op::Signal(bytes) | Op::Await(bytes)) = *op else { return (*op, None) };
        (*op, cursor.flags(bytes))
    }

    pub fn release(&mut self, warp: u8, now: Cycles, delay: Cycles) -> Result<(), Malformed> {
        let now = now.max(self.agenda.now());
        self.advance(warp, now, now + delay)
    }

    /// Starts a warp's next step, not before `from`.
    #[inline]
    fn advance(&mut self, warp: u8, now: Cycles, from: Cycles) -> Result<(), Malformed> {
        let state = &mut self.warps[usize::from(warp)];
        let (work, op) = state.cursor.step().ok_or(Malformed(warp))?;
        let mut done = from + Cycles(work.latency.into());
        let mut take = |free: &mut Cycles, cycles: u32| {
            if cycles > 0 {
                *free = now.max(*free) + Cycles(cycles.into());
                done = done.max(*free);
            }
        };
        let schedulers = self.schedulers.len() as u8;
        let scheduler = &mut self.schedulers[usize::from(warp % schedulers)];
        take(&mut scheduler.issue, work.issue_slots);
        scheduler.units.iter_mut().zip(work.units).for_each(|(free, cycles)| take(free, cycles));
        take(&mut self.load_store_free, work.units[Work::LOAD_STORE]);
        state.op = op;
        self.issue_slots += u64::from(work.issue_slots);
        match state.unblocked(done) {
            Some(at) => self.agenda.push(at, warp),
            None => state.parked = Some(done),
        }
        Ok(())
    }

    /// A warp reaches a barrier, or with `None` its end. Gives its block's slot if that has ended.
    fn arrive(
        &mut self,
        warp: u8,
        barrier: Option<Barrier>,
        now: Cycles,
    ) -> Result<Option<u8>, Malformed> {
        let Member { block: slot, index: member, .. } = self.residents.members[usize::from(warp)];
        let block = &mut self.residents.blocks[usize::from(slot)].barriers;
        match barrier {
            Some(barrier) => block.arrive(member.into(), barrier),
            None => block.exit(member.into()),
        }
        if block.running() == 0 {
            return Ok(Some(slot));
        }
        let mut released = u32::from(barrier.is_some_and(|barrier| !barrier.wait)) << member;
        while let Some((_, waiters)) = block.release() {
            released |= waiters;
        }
        for member in set_bits(released) {
            self.advance(self.residents.blocks[usize::from(slot)].warps[member], now, now)?;
        }
        Ok(None)
    }

    #[inline]
    fn answer(&mut self, warp: u8, slot: Option<u8>, sectors: u32, now: Cycles) {
        let state = &mut self.warps[usize::from(warp)];
        if let Some(at) = state.answer(slot, sectors, now) {
            state.cursor.unread().first().into_iter().for_each(engine::prefetch);
            self.agenda.push(at, warp);
        }
    }
}
