//! Joins L2's partitions to memory, to copies and to the crossbar.
//!
//! L2's latency is charged on the way back, which lets SMs run ahead (`sm/agenda.rs`).

use super::Chip;
use super::crossbar::Packet;
use super::partition::{Lookup, WriteBack};
use super::request::{LineSectors, Queue, Request, Ticket, count};
use crate::backing::Sectors;
use crate::event::Event;
use crate::memory::Cause;
use crate::placement::{PageNumber, original_address};
use engine::{Direction, Planner, Task, Way};
use secure::Suite;
use trace::AccessKind;
use units::{CHUNK, Cycles, DeviceAddr, LINE, SECTOR};

impl<S: Suite> Chip<S> {
    /// Sends a request whose slice and set are known, for an SM that runs ahead. A hit is served
    /// now. What needs memory has its look-up in turn, so that memory sees its accesses in order.
    #[inline(always)]
    pub(super) fn send_ahead(&mut self, request: &Request, slice: u16, ready: Cycles) {
        let Request { ticket, set, sm, .. } = *request;
        let arrival = self.cross(Queue::Ahead, (sm, slice), ticket, ready);
        if self.partitions[usize::from(slice)].serve(set.into(), request.device(), ticket) {
            self.record_dirtying(slice, request.device());
            let answered = arrival + self.reply_latency();
            self.sms[usize::from(sm)].deliver(Queue::Ahead, answered, ticket);
        } else {
            let id = self.requests.insert(*request);
            self.engine.schedule(arrival, Event::Lookup { id, slice, set });
        }
    }

    /// Sends a request that has waited for its page of device memory.
    #[inline]
    pub(super) fn send(&mut self, id: u32, frame: PageNumber, ready: Cycles) {
        let request = &mut self.requests[id];
        request.frame = frame;
        let (slice, set) = self.backing.layout.in_l2(request.device());
        request.set = set;
        let Request { line, sm, ticket, .. } = *request;
        let mut arrival = ready + self.config.l2.crossbar_latency;
        if self.gpu_of(sm) == frame.gpu() {
            self.record_use(original_address(line), frame.gpu(), ticket);
            arrival = self.cross(Queue::Present, (sm, slice), ticket, ready);
        }
        self.engine.schedule(arrival, Event::Lookup { id, slice, set });
    }

    #[inline]
    pub(super) fn look_up(&mut self, id: u32, slice: u16) {
        let index = usize::from(slice);
        if self.partitions[index].stalled.front().is_some() || !self.try_look_up(id, slice) {
            self.requests.push(&mut self.partitions[index].stalled, id);
        }
    }

    #[inline]
    pub(super) fn fetched(&mut self, id: u32, slice: u16, way: Way, sectors: LineSectors) {
        self.counts.fetches.end(self.engine.now());
        let partition = &mut self.partitions[usize::from(slice)];
        let mut answered = partition.fill(&mut self.requests, id, way, sectors);
        while let Some(id) = self.requests.unstack(&mut answered) {
            self.reply(id, slice);
        }
        self.retry(slice);
    }

    #[inline]
    pub(super) fn written_back(&mut self, slice: u16) {
        self.partitions[usize::from(slice)].write_backs -= 1;
        self.retry(slice);
    }

    /// Removes a line, and writes it back if it is dirty.
    pub(super) fn flush(&mut self, device: DeviceAddr) -> Task {
        let (slice, set) = self.backing.layout.in_l2(device);
        let removed = self.partitions[usize::from(slice)].remove(set.into(), device);
        removed.map_or(Task::DONE, |line| self.write_back(slice, line))
    }

    pub(super) fn discard(&mut self, device: DeviceAddr) {
        let (slice, set) = self.backing.layout.in_l2(device);
        self.partitions[usize::from(slice)].discard(set.into(), device);
    }

    /// As the partition's method of this name, for a line with this slice and set.
    #[inline(always)]
    pub(super) fn copy_through(
        &mut self,
        (device, slice, set): (DeviceAddr, u16, u16),
        sectors: LineSectors,
        whole: LineSectors,
    ) -> LineSectors {
        let line = (device, sectors, whole);
        let known = if self.sharing.is_on() { self.shared_line(line) } else { None };
        let passed @ (held, evicted) = match known {
            Some(passed) => passed,
            None => {
                self.partitions[usize::from(slice)].copy_through(set.into(), device, sectors, whole)
            }
        };
        self.sharing.note_line(line, passed);
        if let Some(line) = evicted {
            self.write_back(slice, line);
        }
        held
    }

    #[inline]
    fn retry(&mut self, slice: u16) {
        let index = usize::from(slice);
        // A request that succeeds joins another chain, so it leaves this one first.
        let mut rest = self.partitions[index].stalled;
        while let Some(id) = self.requests.pop(&mut rest) {
            rest.front().into_iter().for_each(|next| self.requests.prefetch(next));
            if !self.try_look_up(id, slice) {
                return;
            }
            self.partitions[index].stalled = rest;
            if !self.partitions[index].has_free_mshr() {
                return;
            }
        }
    }

    #[inline(never)]
    fn try_look_up(&mut self, id: u32, slice: u16) -> bool {
        let request = self.requests[id];
        let device = request.device();
        if self.backing.has_left(request.line, device) {
            // Its page has just moved. A shootdown waits for such requests, so it counts as served.
            self.reply(id, slice);
            return true;
        }
        let index = usize::from(slice);
        let Some((lookup, evicted)) = self.partitions[index].look_up(&mut self.requests, id) else {
            return false;
        };
        self.record_dirtying(slice, device);
        if let Some(line) = evicted {
            let written = self.write_back(slice, line);
            if !self.engine.is_done(written) {
                self.partitions[index].write_backs += 1;
                self.engine.signal(written, Event::WrittenBack(slice));
            }
        }
        match lookup {
            Lookup::Reply => self.reply(id, slice),
            Lookup::Fetch(line, sectors) => {
                self.counts.fetches.begin(self.engine.now());
                let read = self.fetch(slice, device, sectors);
                self.engine.signal(read, Event::Fetched { id, slice, line, sectors });
            }
            Lookup::Wait => {}
        }
        true
    }

    #[inline(always)]
    pub(super) fn fetch(&mut self, slice: u16, device: DeviceAddr, sectors: LineSectors) -> Task {
        let chunk = self.backing.chunk_behind(slice, device);
        let wanted = in_chunk(device, sectors);
        self.record_access(chunk.home, wanted, Direction::Read);
        self.engine.watch(Some(chunk.at + u64::from(wanted.ilog2()) * SECTOR));
        let read = self.backing.read(&mut self.engine, chunk, wanted, Cause::Kernel);
        self.engine.watch(None);
        read
    }

    #[inline(never)]
    pub(super) fn write_back(&mut self, slice: u16, line: WriteBack) -> Task {
        let WriteBack { device, dirty, partial } = line;
        let sectors = (in_chunk(device, dirty), in_chunk(device, partial));
        let chunk = self.backing.chunk_behind(slice, device);
        self.backing.write(&mut self.engine, chunk, sectors, Task::DONE, Cause::WriteBack)
    }

    #[inline(always)]
    fn reply(&mut self, id: u32, slice: u16) {
        let Request { sm, ticket, frame, .. } = self.requests[id];
        let answered = self.engine.now() + self.reply_latency();
        let gpu = self.partitions[usize::from(slice)].gpu;
        if self.sms[usize::from(sm)].gpu == gpu {
            self.deliver(sm, answered, ticket);
            self.requests.remove(id);
        } else {
            self.respond(id, units::Node::gpu(gpu.into()), answered - self.config.l2.latency);
        }
        self.unpin(frame);
    }

    /// Gives when a request has its turn at its slice's tags.
    #[inline(always)]
    fn cross(&mut self, queue: Queue, ends: (u16, u16), ticket: Ticket, ready: Cycles) -> Cycles {
        let now = self.engine.now();
        let flits = count(ticket.sectors());
        let input = 2 * usize::from(ends.0) + queue as usize;
        let output = ends.1.into();
        let crosses = self.crossbar.send(now, Packet { input, output, ready, flits });
        let arrival = crosses + self.config.l2.crossbar_latency;
        match self.config.l2.store_interval.0 as u32 {
            // The tags are as fast as the port.
            1 => arrival,
            interval => {
                let each = if ticket.kind == AccessKind::Store { interval } else { 1 };
                self.tags.book(now, output, arrival, flits * each)
            }
        }
    }

    #[inline(always)]
    fn reply_latency(&self) -> Cycles {
        Cycles(1) + self.config.l2.latency + self.config.l2.crossbar_latency
    }
}

/// From the sectors of a line to those of its chunk.
#[inline]
pub(super) fn in_chunk(device: DeviceAddr, sectors: LineSectors) -> Sectors {
    sectors << (device.floor(LINE).offset(CHUNK) / SECTOR)
}
