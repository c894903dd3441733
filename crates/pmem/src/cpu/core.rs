//! An out-of-order core, reduced to what persistence is sensitive to.
//!
//! Its [`Window`] orders the operations. A flush leaves at once, and a fence waits until the
//! flushes before it are persistent.

use super::window::Window;
use super::{Cached, Hierarchy, Op, Program};
use crate::controller::{Controller, Ticket};
use crate::crypto::Line;
use crate::memory::Powered;
use crate::statistics::{BusyStatistics, RunStatistics};
use crate::{Domain, MachineParams};
use audit::Auditor;
use engine::Stats;
use secure::Suite;
use trace::TraceError;
use trace::pmem::PmemTrace;
use units::{Cycles, NvmAddr, SECTOR, VirtAddr};

#[derive(Clone)]
pub struct Core {
    index: usize,
    window: Window,
    /// The operation that comes next, and when.
    pub op: Op,
    pub time: Cycles,
    /// The core is stalled until this write is persistent.
    pub awaits: Ticket,
    queue: u64,
    eadr: bool,
    last_flush: Ticket,
    /// The sectors flushed since the last fence, each with the write that it then held.
    flushed: Vec<(VirtAddr, u64)>,
    flushes: u64,
    fences: u64,
    stalled: Cycles,
}

impl Core {
    /// It has no operation until `advance` is called.
    pub fn new(params: &MachineParams, index: usize, program: Program) -> Self {
        Self {
            index,
            window: Window::new(params, program),
            op: Op::Exit,
            time: Cycles(0),
            awaits: 0,
            queue: params.queue.into(),
            eadr: params.domain == Domain::Eadr,
            last_flush: 0,
            flushed: Vec::new(),
            flushes: 0,
            fences: 0,
            stalled: Cycles(0),
        }
    }

    pub fn load(&mut self, program: Program) {
        self.window.load(program);
    }

    /// Whether it has come to a mark or to its end, where all the cores meet.
    #[inline]
    pub fn is_parked(&self) -> bool {
        self.op.is_mark()
    }

    /// Runs up to the next operation.
    #[inline]
    pub fn advance(&mut self, trace: &PmemTrace) -> Result<(), TraceError> {
        self.op = self.window.advance(&mut self.time, trace)?;
        Ok(())
    }

    /// Tries the next operation. If it must wait, it moves `time` or `awaits` and gives false.
    #[inline]
    pub fn execute<S: Suite>(
        &mut self,
        caches: &mut Hierarchy<S>,
        controller: &mut Controller<S>,
    ) -> Powered<bool> {
        match self.op {
            Op::Load(addr) | Op::Store(addr) | Op::Overwrite(addr) => {
                if let Some(cached) = caches.hit(self.index, addr) {
                    return self.hit(addr, cached, controller).map(|()| true);
                }
                self.miss(addr, caches, controller)
            }
            Op::Flush { addr, keep } => Ok(self.flush(addr, keep, caches, controller)),
            Op::Fence => Ok(self.fence(controller)),
            Op::RoiBegin | Op::RoiEnd | Op::Exit => Ok(false),
        }
    }

    /// Carries out the next operation if it is a hit in L1, which nothing else can see. Such
    /// operations need not wait for their turn among the machine's events.
    #[inline]
    pub fn takes_private_step<S: Suite>(
        &mut self,
        caches: &mut Hierarchy<S>,
        controller: &mut Controller<S>,
    ) -> bool {
        let addr = match self.op {
            Op::Load(addr) => addr,
            Op::Store(addr) if !self.eadr => addr,
            _ => return false,
        };
        caches.hit(self.index, addr).is_some_and(|hit| self.hit(addr, hit, controller).is_ok())
    }

    /// The write that it awaited became persistent at `now`.
    #[inline]
    pub fn wake(&mut self, now: Cycles) {
        self.stalled += now.max(self.time) - self.time;
        (self.awaits, self.time) = (0, self.time.max(now));
    }

    /// Loses what was in flight, and goes on at `now`.
    pub fn restart(&mut self, now: Cycles) {
        self.window.drain();
        self.flushed.clear();
        (self.awaits, self.last_flush, self.time) = (0, 0, now);
    }

    pub fn report(&self, stats: &mut Stats) {
        stats.add(BusyStatistics::CORES, self.window.issue_cycles());
        stats.add(RunStatistics::INSTRUCTIONS, self.window.instructions());
        stats.add(RunStatistics::FLUSHES, self.flushes);
        stats.add(RunStatistics::FENCES, self.fences);
        stats.add(RunStatistics::PERSIST_STALL_CYCLES, self.stalled.0);
    }

    #[inline]
    fn hit<S: Suite>(
        &mut self,
        addr: NvmAddr,
        cached: &mut Cached<S>,
        controller: &mut Controller<S>,
    ) -> Powered<()> {
        self.window.hit(self.time, cached.ready);
        self.access(addr, cached, controller)
    }

    fn miss<S: Suite>(
        &mut self,
        addr: NvmAddr,
        caches: &mut Hierarchy<S>,
        controller: &mut Controller<S>,
    ) -> Powered<bool> {
        if !self.finds_room(controller) {
            return Ok(false);
        }
        let mut cached = match caches.take_for_l1(self.index, addr) {
            Some((cached, latency)) => {
                Cached { ready: cached.ready.max(self.time + latency), ..cached }
            }
            None if self.op == Op::Overwrite(addr) => {
                Cached { line: Line::zero(), dirty: false, ready: self.time }
            }
            None => {
                controller.bus.auditor.begin("a cache miss");
                let (line, arrived) = controller.read(addr, self.time)?;
                Cached { line, dirty: false, ready: arrived + caches.latency() }
            }
        };
        self.window.missed(cached.ready);
        self.access(addr, &mut cached, controller)?;
        if let Some((victim, line)) = caches.install(self.index, addr, cached) {
            controller.write(victim, line, self.time + caches.latency());
        }
        Ok(true)
    }

    /// A store gives the whole block a new value, after checking the old one as a load would.
    #[inline]
    fn access<S: Suite>(
        &mut self,
        addr: NvmAddr,
        cached: &mut Cached<S>,
        controller: &mut Controller<S>,
    ) -> Powered<()> {
        let (bus, stores) = (&mut controller.bus, self.op != Op::Load(addr));
        if stores && self.eadr {
            bus.power.persist()?;
        }
        cached.dirty |= stores;
        if !S::HAS_BYTES {
            return Ok(());
        }
        for (at, value) in sectors(addr, bus.block_bytes).zip(&mut cached.line.0) {
            if self.op != Op::Overwrite(addr) {
                bus.auditor.program_read(|| at, value);
            }
            if stores {
                *value = bus.auditor.program_write(|| at);
            }
            if stores && self.eadr {
                bus.auditor.acknowledge(at, bus.auditor.version(at));
            }
        }
        Ok(())
    }

    /// Under eADR the caches are persistent, so a flush does nothing.
    fn flush<S: Suite>(
        &mut self,
        addr: NvmAddr,
        keep: bool,
        caches: &mut Hierarchy<S>,
        controller: &mut Controller<S>,
    ) -> bool {
        if !self.eadr {
            let arrival = self.time + caches.latency();
            let ticket = match caches.peek(self.index, addr).filter(|cached| cached.dirty) {
                Some(cached) if cached.ready > self.time => {
                    self.time = cached.ready;
                    return false;
                }
                Some(_) if !self.finds_room(controller) => return false,
                Some(cached) => {
                    cached.dirty = false;
                    Some(controller.write(addr, cached.line, arrival))
                }
                None => controller.ticket_of(addr),
            };
            self.last_flush = self.last_flush.max(ticket.unwrap_or(0));
            if !keep {
                caches.invalidate(self.index, addr);
            }
            if S::HAS_BYTES {
                self.remember(addr, controller.bus.block_bytes, &controller.bus.auditor);
            }
        }
        self.flushes += 1;
        true
    }

    fn fence<S: Suite>(&mut self, controller: &mut Controller<S>) -> bool {
        if let Some(done) = self.window.drain() {
            self.time = self.time.max(done);
            return false;
        }
        if self.last_flush > controller.persistent() {
            self.awaits = self.last_flush;
            return false;
        }
        for (at, version) in self.flushed.drain(..) {
            controller.bus.auditor.acknowledge(at, version);
        }
        self.fences += 1;
        true
    }

    fn remember(&mut self, addr: NvmAddr, block_bytes: usize, auditor: &Auditor) {
        self.flushed.extend(sectors(addr, block_bytes).map(|at| (at, auditor.version(at))));
    }

    #[inline]
    fn finds_room<S: Suite>(&mut self, controller: &Controller<S>) -> bool {
        let needed = (controller.issued() + 1).saturating_sub(self.queue);
        if needed > controller.persistent() {
            self.awaits = needed;
        }
        self.awaits == 0
    }
}

/// A block's sectors, as the oracle knows them.
#[inline]
pub fn sectors(addr: NvmAddr, block_bytes: usize) -> impl Iterator<Item = VirtAddr> {
    (0..block_bytes as u64).step_by(SECTOR as usize).map(move |offset| VirtAddr(addr.0 + offset))
}
