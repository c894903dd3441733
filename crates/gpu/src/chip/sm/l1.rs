//! The load-store unit and L1: sectored, written through, and addressed before any translation.

use super::replies::Reply;
use super::{Malformed, Sm};
use crate::chip::request::{LineSectors, Miss, Ticket, count, widened};
use crate::params::L1Params;
use arrayvec::ArrayVec;
use engine::{Cache, Slab, Stack, Way};
use std::collections::VecDeque;
use trace::{Access, AccessKind, Space, Touched};
use units::{Cycles, LINE, VirtAddr};

#[derive(Clone)]
pub struct L1 {
    /// In sectors.
    pub accesses: u64,
    pub misses: u64,
    params: L1Params,
    lines: Cache<Line>,
    waiters: Slab<Waiter>,
    /// Accesses are served in order, so all wait when the first lacks a line or an MSHR.
    queue: VecDeque<Queued>,
    /// The line of the first access that is next to be served, once it has been read.
    next: Option<Touched>,
    /// The sectors that have not been answered.
    loads: u32,
    stores: u32,
}

#[derive(Clone, Copy, Default)]
struct Line {
    valid: LineSectors,
    fetching: LineSectors,
    waiters: Stack,
}

/// A load that needs sectors which another has asked for.
#[derive(Clone, Copy)]
struct Waiter {
    warp: u8,
    slot: u8,
    sectors: LineSectors,
}

/// An instruction. Its lines stay in the trace until their turn.
#[derive(Clone, Copy)]
struct Queued {
    warp: u8,
    access: Access,
    unread: u16,
    base: VirtAddr,
    /// When the warp may go on, if all its lines are served by then.
    resume: Cycles,
    turns: Turns,
}

/// When an instruction's latest line has its turn at the cache's banks, and those in use then.
#[derive(Clone, Copy)]
struct Turns {
    latest: Cycles,
    banks: LineSectors,
}

impl Turns {
    /// A line's four sectors lie in four banks. What skips L1 leaves one sector a cycle.
    #[inline]
    fn take(&mut self, kind: AccessKind, sectors: LineSectors) {
        let (clashes, cycles) = match is_cached(kind) {
            true => (self.banks & sectors != 0, 1),
            false => (true, count(self.banks)),
        };
        self.latest += Cycles(u64::from(cycles * u32::from(clashes)));
        self.banks = (self.banks * u8::from(!clashes)) | sectors;
    }
}

impl L1 {
    pub fn new(params: &L1Params) -> Self {
        let ways = params.size.0 / LINE / u64::from(params.sets);
        Self {
            accesses: 0,
            misses: 0,
            params: params.clone(),
            lines: Cache::new(params.sets as usize, ways as u32),
            waiters: Slab::default(),
            queue: VecDeque::new(),
            next: None,
            loads: 0,
            stores: 0,
        }
    }

    pub fn invalidate(&mut self, ways: u32) {
        match self.loads {
            0 => self.lines.reset(ways),
            _ => self.lines.reset_except(ways, |line| line.fetching != 0),
        }
    }

    #[inline]
    pub(super) fn prefetch_fill(&self, reply: Ticket) {
        if reply.kind == AccessKind::Load {
            self.lines.prefetch(Way(reply.way_or_bytes));
        }
    }

    /// So many replies will make room for about as many of the lines that wait.
    #[inline]
    pub(super) fn prefetch_for_queue(&self, replies: usize) {
        if !self.queue.is_empty() {
            self.lines.prefetch_buckets(16 * replies);
        }
    }

    #[inline]
    fn has_room(&self, kind: AccessKind) -> bool {
        match kind {
            AccessKind::Store => self.stores < self.params.store_buffer,
            _ => self.loads < self.params.mshrs,
        }
    }

    /// Finds a line or makes room for it, unless all in its set are being fetched.
    #[inline(always)]
    fn place(&mut self, line: VirtAddr) -> Option<Way> {
        let tag = line.index(LINE);
        self.lines.find(tag).or_else(|| {
            let set = (tag as u32 % self.params.sets) as usize;
            let (way, _) = self.lines.insert(set, tag, Line::default(), |it| it.fetching == 0)?;
            self.lines.prefetch_victims(set);
            Some(way)
        })
    }
}

impl Sm {
    /// A warp issues a memory instruction.
    #[inline]
    pub(super) fn access(
        &mut self,
        warp: u8,
        access: Access,
        now: Cycles,
        misses: &mut Vec<Miss>,
    ) -> Result<(), Malformed> {
        let l1 = &mut self.l1;
        let state = &mut self.warps[usize::from(warp)];
        let base = if access.space == Space::Local { state.local_memory } else { VirtAddr(0) };
        let start = self.load_store_free.max(now);
        let turns = Turns { latest: start, banks: 0 };
        let mut last = turns;
        let is_first = l1.queue.is_empty();
        let unread = state.cursor.preview_lines(|touched| {
            last.take(access.kind, touched.sectors());
            if is_first {
                l1.lines.prefetch_bucket((base + touched.line.0).index(LINE));
            }
        });
        self.load_store_free = last.latest + Cycles(1);
        match unread.ok_or(Malformed(warp))? {
            0 => self.advance(warp, now, start),
            unread => {
                l1.queue.push_back(Queued { warp, access, unread, base, resume: start, turns });
                if is_first { self.serve(now, misses) } else { Ok(()) }
            }
        }
    }

    #[inline]
    pub(super) fn receive(
        &mut self,
        Reply { ticket, sectors, .. }: Reply,
        now: Cycles,
        misses: &mut Vec<Miss>,
    ) -> Result<(), Malformed> {
        let Ticket { warp, slot, kind, .. } = ticket;
        let l1 = &mut self.l1;
        *(if kind == AccessKind::Store { &mut l1.stores } else { &mut l1.loads }) -= sectors;
        self.answer(warp, (kind != AccessKind::Store).then_some(slot), sectors, now);
        if kind == AccessKind::Load {
            self.fill(Way(ticket.way_or_bytes), ticket.sectors(), now);
        }
        match self.l1.queue.front() {
            Some(first) if self.l1.has_room(first.access.kind) => self.serve(now, misses),
            _ => Ok(()),
        }
    }

    #[inline]
    fn fill(&mut self, way: Way, sectors: LineSectors, now: Cycles) {
        let line = &mut self.l1.lines[way];
        line.valid |= sectors;
        line.fetching &= !sectors;
        let mut newest_first = std::mem::take(&mut line.waiters);
        let mut oldest_first = Stack::default();
        while let Some(index) = self.l1.waiters.unstack(&mut newest_first) {
            self.l1.waiters.stack(&mut oldest_first, index);
        }
        while let Some(index) = self.l1.waiters.unstack(&mut oldest_first) {
            let l1 = &mut self.l1;
            l1.waiters[index].sectors &= !sectors;
            if l1.waiters[index].sectors == 0 {
                let Waiter { warp, slot, .. } = l1.waiters.remove(index);
                self.answer(warp, Some(slot), 1, now);
            } else {
                l1.waiters.stack(&mut l1.lines[way].waiters, index);
            }
        }
    }

    /// Serves the queue's lines until one must wait.
    #[inline(never)]
    fn serve(&mut self, now: Cycles, misses: &mut Vec<Miss>) -> Result<(), Malformed> {
        while let Some(&(mut first)) = self.l1.queue.front() {
            let mut next = self.l1.next.take();
            while next.is_some() || first.unread > 0 {
                let touched = next.take().unwrap_or_else(|| {
                    let cursor = &mut self.warps[usize::from(first.warp)].cursor;
                    let touched = cursor.line().expect("the preview has read it");
                    first.unread -= 1;
                    first.turns.take(first.access.kind, touched.sectors());
                    touched
                });
                if self.look_up(&first, touched, now, misses).is_none() {
                    self.l1.next = Some(touched);
                    self.l1.queue[0] = first;
                    return Ok(());
                }
            }
            self.l1.queue.pop_front();
            self.advance(first.warp, now, first.resume.max(now))?;
        }
        Ok(())
    }

    /// Gives nothing if the line must wait.
    #[inline(always)]
    fn look_up(
        &mut self,
        queued: &Queued,
        touched: Touched,
        now: Cycles,
        misses: &mut Vec<Miss>,
    ) -> Option<()> {
        let Queued { warp, access: Access { kind, slot, .. }, turns, base, .. } = *queued;
        let l1 = &mut self.l1;
        if !l1.has_room(kind) {
            return None;
        }
        let line = base + touched.line.0;
        // The cycle in which the instruction issued is already counted.
        let ready = turns.latest.max(now) + l1.params.latency - Cycles(1);
        let mut send = |ticket: Ticket| {
            if ticket.sectors() != 0 {
                misses.push(Miss { line, ticket, ready });
            }
        };
        let state = &mut self.warps[usize::from(warp)];
        let sectors = touched.sectors();
        if !is_cached(kind) {
            l1.loads += count(sectors);
            state.expect(Some(slot), count(sectors));
            send(Ticket::new(warp, slot, kind, sectors));
            return Some(());
        }
        let way = l1.place(line)?;
        let cached = &mut l1.lines[way];
        let missing = sectors & !cached.valid;
        l1.accesses += u64::from(count(sectors));
        l1.misses += u64::from(count(missing & !cached.fetching));
        if kind == AccessKind::Store {
            cached.valid |= touched.whole() & !cached.fetching;
            l1.stores += count(sectors);
            state.expect(None, count(sectors));
            let ticket = Ticket::new(warp, slot, kind, touched.whole());
            match state.cursor.common_mask(touched) {
                Some(bytes) => send(ticket.with_partial(touched.partial(), bytes)),
                None => split_store(ticket, state.cursor.masks(touched)).into_iter().for_each(send),
            }
            return Some(());
        }
        state.ready_at(slot, ready);
        if missing == 0 {
            return Some(());
        }
        let coming = missing & cached.fetching;
        if coming != 0 {
            let index = l1.waiters.insert(Waiter { warp, slot, sectors: coming });
            l1.waiters.stack(&mut cached.waiters, index);
        }
        let wanted = widened(missing & !coming, l1.params.fetch.0);
        let sent = wanted & !cached.valid & !cached.fetching;
        cached.fetching |= sent;
        l1.loads += count(sent);
        state.expect(Some(slot), count(sent) + u32::from(coming != 0));
        let mut ticket = Ticket::new(warp, slot, kind, sent);
        ticket.way_or_bytes = way.0;
        send(ticket);
        Some(())
    }
}

/// A request has one mask, so each sector that is written in part gets its own.
#[cold]
fn split_store(whole: Ticket, masks: impl Iterator<Item = (usize, u32)>) -> ArrayVec<Ticket, 5> {
    let parts = masks.map(|(sector, bytes)| whole.within(0).with_partial(1 << sector, bytes));
    [whole].into_iter().chain(parts).collect()
}

#[inline]
fn is_cached(kind: AccessKind) -> bool {
    matches!(kind, AccessKind::Load | AccessKind::Store)
}
