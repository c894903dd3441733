//! L2: sectored, written back, and addressed by device address. A store allocates without a fetch.

use super::crossbar::Packet;
use super::{Chip, Request};
use crate::GpuConfig;
use crate::backing::Sectors;
use crate::event::Event;
use engine::{Chain, Planner, SetCache, Task, Way};
use secure::Suite;
use trace::AccessKind;
use units::{CHUNK, Cycles, DeviceAddr, HomeAddr, LINE, SECTOR};

#[derive(Clone)]
pub struct Slice {
    pub lines: SetCache<Line>,
    /// Look-ups happen in order, so all wait when the first lacks a line or an MSHR.
    stalled: Chain,
    fetches: u32,
    write_backs: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    home: HomeAddr,
    valid: u8,
    fetching: u8,
    dirty: u8,
    /// The bytes written to each sector. When they are all, it is valid without a fetch.
    written: [u32; 4],
    waiters: Chain,
}

impl Slice {
    pub fn new(config: &GpuConfig) -> Self {
        let lines = SetCache::new(
            config.l2.sets as usize,
            (config.l2.size.0 / config.l2_way_bytes()) as u32,
        );
        Self { lines, stalled: Chain::default(), fetches: 0, write_backs: 0 }
    }
}

impl<S: Suite> Chip<S> {
    #[inline]
    pub(super) fn look_up(&mut self, id: u32, slice: usize) {
        if self.slices[slice].stalled.front().is_some() || !self.try_look_up(id) {
            self.requests.push(&mut self.slices[slice].stalled, id);
        }
    }

    #[inline]
    pub(super) fn fetched(&mut self, id: u32, slice: u16, l2_line: Way) {
        let device = self.requests[id].device;
        let state = &mut self.slices[usize::from(slice)];
        state.fetches -= 1;
        let (line, sector) = (&mut state.lines[l2_line], sector_bit(device));
        (line.valid, line.fetching) = (line.valid | sector, line.fetching & !sector);
        let mut waiting = std::mem::take(&mut line.waiters);
        self.reply(id);
        while let Some(other) = self.requests.pop(&mut waiting) {
            if self.requests[other].device == device {
                self.reply(other);
            } else {
                self.requests
                    .push(&mut self.slices[usize::from(slice)].lines[l2_line].waiters, other);
            }
        }
        self.retry(slice);
    }

    #[inline]
    pub(super) fn written_back(&mut self, slice: u16) {
        self.slices[usize::from(slice)].write_backs -= 1;
        self.retry(slice);
    }

    /// Removes a line, and writes it back if it is dirty.
    pub(super) fn flush(&mut self, device: DeviceAddr) -> Task {
        let (slice, set) = self.place(device);
        let lines = &mut self.slices[slice].lines;
        let Some(way) = lines.peek(set, device.index(LINE)) else { return Task::DONE };
        lines.remove(set, way);
        let line = lines[way];
        self.write_back(device, &line)
    }

    /// Empties a line without writing it back. Requests that it is fetching for are still answered.
    pub(super) fn discard(&mut self, device: DeviceAddr) {
        let (slice, set) = self.place(device);
        let lines = &mut self.slices[slice].lines;
        if let Some(way) = lines.peek(set, device.index(LINE)) {
            lines[way] = Line { valid: 0, dirty: 0, written: [0; 4], ..lines[way] };
            lines.make_oldest(set, way);
        }
    }

    /// Keeps L2 in step with a copy that touches `sectors` of a line and overwrites the `whole`
    /// ones. Gives the touched sectors whose newest bytes L2 alone holds in full.
    pub(super) fn copy_through(
        &mut self,
        home: HomeAddr,
        device: DeviceAddr,
        sectors: u8,
        whole: u8,
    ) -> u8 {
        let (slice, set) = self.place(device);
        let found = self.slices[slice].lines.find(set, device.index(LINE));
        let preload = self.config.l2.preload;
        let Some(way) = found.or_else(|| {
            preload.then(|| self.allocate((slice, set), home, device).map(|(way, _)| way))?
        }) else {
            return 0;
        };
        let line = &mut self.slices[slice].lines[way];
        line.dirty &= !whole;
        units::set_bits(whole).for_each(|sector| line.written[sector] = 0);
        line.valid = if preload { line.valid | sectors & !line.dirty } else { line.valid & !whole };
        sectors & line.dirty & line.valid
    }

    /// A line's slice and set.
    #[inline]
    fn place(&self, device: DeviceAddr) -> (usize, usize) {
        let (slice, set) = self.backing.layout.in_l2(device);
        (slice.into(), set.into())
    }

    #[inline]
    fn retry(&mut self, slice: u16) {
        let index = usize::from(slice);
        // A request that succeeds joins another chain, so it leaves this one first.
        let mut rest = self.slices[index].stalled;
        while let Some(id) = self.requests.pop(&mut rest) {
            rest.front().into_iter().for_each(|next| self.requests.prefetch(next));
            if !self.try_look_up(id) {
                return;
            }
            self.slices[index].stalled = rest;
        }
    }

    #[inline]
    fn try_look_up(&mut self, id: u32) -> bool {
        let Request { addr, home, device, slice, set, kind, .. } = self.requests[id];
        if self.backing.placement.has_left(addr, home) {
            // Its page has just moved. A shootdown waits for such requests, so it counts as served.
            self.reply(id);
            return true;
        }
        let (index, sector) = (usize::from(slice), sector_bit(device));
        let state = &mut self.slices[index];
        let found = state.lines.find(set.into(), device.index(LINE));
        let known = found
            .is_some_and(|way| (state.lines[way].valid | state.lines[way].fetching) & sector != 0);
        let fetch = !known && kind != AccessKind::Store;
        if fetch && state.fetches >= self.config.l2.mshrs
            || found.is_none() && state.write_backs >= self.config.l2.write_queue
        {
            return false;
        }
        let Some((way, evicted)) = found
            .map(|way| (way, Task::DONE))
            .or_else(|| self.allocate((index, set.into()), home, device))
        else {
            return false;
        };
        let state = &mut self.slices[index];
        if !self.engine.is_done(evicted) {
            state.write_backs += 1;
            self.engine.signal(evicted, Event::WrittenBack(slice));
        }
        let line = &mut state.lines[way];
        self.counts.l2_accesses += 1;
        self.counts.l2_misses += u64::from(!known && line.dirty & sector == 0 || fetch);
        if matches!(kind, AccessKind::Store | AccessKind::Atomic) {
            line.dirty |= sector;
        }
        if kind == AccessKind::Store {
            let written = &mut line.written[sector.trailing_zeros() as usize];
            *written |= self.requests[id].bytes_or_waiter;
            line.valid |= sector * u8::from(*written == u32::MAX);
            self.reply(id);
        } else if fetch {
            line.fetching |= sector;
            state.fetches += 1;
            let chunk = self.backing.chunk_behind(slice, home, device);
            let read =
                self.backing.read(&mut self.engine, chunk, in_chunk(device, sector), "a read");
            self.engine.signal(read, Event::Fetched { id, slice, line: way });
        } else if line.valid & sector == 0 {
            self.requests.push(&mut line.waiters, id);
        } else {
            self.reply(id);
        }
        true
    }

    /// Gives a new line and the write-back of the one that it replaces.
    #[inline]
    fn allocate(
        &mut self,
        (slice, set): (usize, usize),
        home: HomeAddr,
        device: DeviceAddr,
    ) -> Option<(Way, Task)> {
        let line = Line { home: home.floor(LINE), ..Line::default() };
        let (way, evicted) =
            self.slices[slice]
                .lines
                .insert(set, device.index(LINE), line, |old| old.fetching == 0)?;
        Some((
            way,
            evicted.map_or(Task::DONE, |(tag, old)| self.write_back(DeviceAddr(tag * LINE), &old)),
        ))
    }

    #[inline]
    fn write_back(&mut self, device: DeviceAddr, line: &Line) -> Task {
        if line.dirty == 0 {
            return Task::DONE;
        }
        let sectors = (in_chunk(device, line.dirty), in_chunk(device, line.dirty & !line.valid));
        let chunk = self.backing.chunk(line.home, Some(device));
        self.backing.write(&mut self.engine, chunk, sectors, Task::DONE, "a write-back")
    }

    #[inline(always)]
    fn reply(&mut self, id: u32) {
        let request = &self.requests[id];
        let ready = self.engine.now() + Cycles(1);
        if request.remote.is_some() {
            let left = ready + self.config.l2.crossbar_latency;
            return self.engine.schedule(left, Event::RemoteServed(id));
        }
        let (slice, packet) =
            (request.slice, Packet { request: id, output: request.sm, set: 0, ready });
        if self.is_large && self.to_sms.waiting(slice, 0).is_none() {
            self.prepare_reply(id);
        }
        self.to_sms.send(&mut self.engine, slice, Event::ReplyPort(slice), packet);
    }
}

#[inline]
fn sector_bit(device: DeviceAddr) -> u8 {
    1 << (device.offset(LINE) / SECTOR)
}

/// From the sectors of a line to those of its chunk.
#[inline]
fn in_chunk(device: DeviceAddr, sectors: u8) -> Sectors {
    sectors << (device.floor(LINE).offset(CHUNK) / SECTOR)
}
