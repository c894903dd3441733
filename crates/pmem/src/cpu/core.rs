//! An out-of-order core, reduced to what memory and persistence are sensitive to.
//!
//! Its [`Window`] orders the operations. A flush leaves at once, and a fence waits until the
//! flushes before it are persistent.

use super::cached::Cached;
use super::cached::Flag::{Dirty, Prefetched};
use super::prefetcher::Prefetcher;
use super::window::Window;
use super::{CpuStatistics, Fill, Hierarchy, Memory, Op, Program, Shape, Ticket, after};
use crate::crypto::Line;
use crate::memory::Powered;
use engine::Stats;
use secure::Suite;
use trace::TraceError;
use trace::pmem::PmemTrace;
use units::{Cycles, NvmAddr, SECTOR, VirtAddr};

#[derive(Clone)]
pub struct Core {
    index: usize,
    pub window: Window,
    /// The operation that comes next, and when.
    pub op: Op,
    pub time: Cycles,
    /// The core is stalled until this write is persistent.
    pub awaits: Ticket,
    /// When each MSHR is free.
    mshrs: Vec<Cycles>,
    prefetcher: Prefetcher,
    queue: u64,
    block_bytes: usize,
    is_eadr: bool,
    last_flush: Ticket,
    /// The sectors flushed since the last fence, each with the write that it then held.
    flushed: Vec<(VirtAddr, u64)>,
    counts: Counts,
}

#[derive(Clone, Default)]
struct Counts {
    flushes: u64,
    fences: u64,
    stalled: Cycles,
    software_prefetches: u64,
    prefetches: u64,
    used_prefetches: u64,
}

impl Core {
    /// It has no operation until `plan` is called.
    pub fn new(shape: Shape<'_>, index: usize, program: Program) -> Self {
        Self {
            index,
            window: Window::new(shape.cpu, program),
            op: Op::Stall,
            time: Cycles(0),
            awaits: 0,
            mshrs: vec![Cycles(0); shape.cpu.mshrs as usize],
            prefetcher: Prefetcher::new(shape),
            queue: shape.cpu.queue.into(),
            block_bytes: shape.block_bytes as usize,
            is_eadr: shape.is_eadr,
            last_flush: 0,
            flushed: Vec::new(),
            counts: Counts::default(),
        }
    }

    /// Whether it has come to a mark or to its end, where all the cores meet.
    #[inline]
    pub fn is_parked(&self) -> bool {
        self.op.is_mark()
    }

    /// Chooses the next operation, which starts no earlier than `now`.
    #[inline]
    pub fn plan(&mut self, now: Cycles, trace: &PmemTrace) -> Result<(), TraceError> {
        let (op, start) = self.window.plan(trace)?;
        (self.op, self.time) = (op, start.max(now));
        Ok(())
    }

    /// Goes on from an operation that is done.
    #[inline]
    pub fn advance(&mut self, trace: &PmemTrace) -> Result<(), TraceError> {
        self.window.retire(self.time);
        self.plan(self.time, trace)
    }

    /// Tries an access, a flush or a fence. If that must wait, it moves `time` or `awaits` and
    /// gives false.
    #[inline]
    pub fn execute<S: Suite>(
        &mut self,
        caches: &mut Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> Powered<bool> {
        match self.op {
            Op::Load(addr) | Op::Store(addr) | Op::Overwrite(addr) | Op::Prefetch(addr) => {
                match caches.hit(self.index, addr, self.op.stores()) {
                    Some(cached) => self.access(addr, cached, memory).map(|()| true),
                    None => self.miss(addr, caches, memory),
                }
            }
            Op::Flush { addr, keep } => Ok(self.flush(addr, keep, caches, memory)),
            Op::Fence => Ok(self.fence(memory)),
            Op::Compute => Ok(true),
            _ => unreachable!("the processor carries out what concerns several cores"),
        }
    }

    /// Carries out the next operation if it is a hit in L1, which nothing else can see. Such
    /// operations need not wait for their turn among the machine's events.
    #[inline]
    pub fn takes_private_step<S: Suite>(
        &mut self,
        caches: &mut Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> bool {
        let addr = match self.op {
            _ if self.window.has_waiting() => return false,
            Op::Load(addr) => addr,
            Op::Store(addr) if !self.is_eadr => addr,
            _ => return false,
        };
        let hit = caches.hit(self.index, addr, self.op.stores());
        hit.is_some_and(|hit| self.access(addr, hit, memory).is_ok())
    }

    /// The write that it awaited became persistent at `now`.
    #[inline]
    pub fn wake(&mut self, now: Cycles) {
        self.counts.stalled += now.max(self.time) - self.time;
        (self.awaits, self.time) = (0, self.time.max(now));
    }

    pub fn fill(&mut self, fill: &Fill) {
        self.window.fill(fill);
        self.mshrs.iter_mut().for_each(|free| fill.apply(free));
    }

    /// Forgets its flushes, and goes on at `now`.
    pub fn restart(&mut self, now: Cycles) {
        self.flushed.clear();
        (self.awaits, self.last_flush, self.time) = (0, 0, self.time.max(now));
    }

    pub fn report(&self, stats: &mut Stats) {
        stats.add(CpuStatistics::BUSY, self.window.issue_cycles());
        stats.add(CpuStatistics::INSTRUCTIONS, self.window.instructions());
        stats.add(CpuStatistics::FLUSHES, self.counts.flushes);
        stats.add(CpuStatistics::FENCES, self.counts.fences);
        stats.add(CpuStatistics::PERSIST_STALL_CYCLES, self.counts.stalled.0);
        stats.add(CpuStatistics::SOFTWARE_PREFETCHES, self.counts.software_prefetches);
        if !self.prefetcher.is_off() {
            stats.add(CpuStatistics::PREFETCHES, self.counts.prefetches);
            stats.add(CpuStatistics::USED_PREFETCHES, self.counts.used_prefetches);
        }
    }

    fn miss<S: Suite>(
        &mut self,
        addr: NvmAddr,
        caches: &mut Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> Powered<bool> {
        let fetches = self.op != Op::Overwrite(addr);
        let mshr = self.mshrs.iter().position(|&free| free <= self.time);
        if fetches && mshr.is_none() {
            self.time = self.mshrs.iter().copied().min().expect("a core has an MSHR");
            return Ok(false);
        } else if !self.finds_room(memory) {
            return Ok(false);
        }
        let mut cached = match caches.take_for_l1(self.index, addr, self.op.stores(), self.time) {
            Some(cached) => cached,
            None if fetches => self.fetch(addr, "a cache miss", caches, memory)?,
            None => Cached::new(Line::zero(), self.time),
        };
        if let Some(mshr) = mshr.filter(|_| fetches) {
            self.mshrs[mshr] = cached.ready();
        }
        self.counts.used_prefetches += u64::from(cached.take(Prefetched));
        self.counts.software_prefetches += u64::from(self.op == Op::Prefetch(addr));
        self.access(addr, &mut cached, memory)?;
        self.install(0, addr, cached, caches, memory);
        if fetches && !self.prefetcher.is_off() {
            self.prefetch_after(addr, caches, memory)?;
        }
        Ok(true)
    }

    fn prefetch_after<S: Suite>(
        &mut self,
        missed: NvmAddr,
        caches: &mut Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> Powered<()> {
        for addr in self.prefetcher.follow(missed) {
            if self.ticket_for_room(memory).is_some() {
                break;
            }
            let cached = match caches.take_for_l2(addr, self.time) {
                Some(cached) => cached,
                None if caches.peek(addr).is_some() => continue,
                None => self.fetch(addr, "a prefetch", caches, memory)?,
            };
            self.counts.prefetches += 1;
            self.install(1, addr, cached.with(Prefetched), caches, memory);
        }
        Ok(())
    }

    #[inline]
    fn fetch<S: Suite>(
        &self,
        addr: NvmAddr,
        situation: &'static str,
        caches: &Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) -> Powered<Cached<S>> {
        memory.auditor().begin(situation);
        let (line, arrived) = memory.read(addr, self.time)?;
        Ok(Cached::new(line, after(arrived, caches.latency())))
    }

    #[inline]
    fn install<S: Suite>(
        &self,
        depth: usize,
        addr: NvmAddr,
        cached: Cached<S>,
        caches: &mut Hierarchy<S>,
        memory: &mut impl Memory<S>,
    ) {
        if let Some((victim, line)) = caches.install(self.index, depth, addr, cached) {
            memory.write(victim, line, self.time + caches.latency());
        }
    }

    /// A store gives the whole block a new value, after checking the old one as a load would.
    #[inline]
    fn access<S: Suite>(
        &mut self,
        addr: NvmAddr,
        cached: &mut Cached<S>,
        memory: &mut impl Memory<S>,
    ) -> Powered<()> {
        let stores = self.op.stores();
        if stores && self.is_eadr {
            memory.persist_in_cache()?;
        }
        let reads = matches!(self.op, Op::Load(_) | Op::Store(_));
        self.window.started(self.time, if reads { cached.ready() } else { self.time });
        cached.set_if(Dirty, stores);
        if !S::HAS_BYTES {
            return Ok(());
        }
        let auditor = memory.auditor();
        for (at, value) in sectors(addr, self.block_bytes).zip(&mut cached.line.0) {
            if reads {
                auditor.program_read(|| at, value);
            }
            if stores {
                *value = auditor.program_write(|| at);
            }
            if stores && self.is_eadr {
                auditor.acknowledge(at, auditor.version(at));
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
        memory: &mut impl Memory<S>,
    ) -> bool {
        if !self.is_eadr {
            let arrival = self.time + caches.latency();
            let ticket = match caches.peek(addr).filter(|cached| cached.is(Dirty)) {
                Some(cached) if cached.ready() > self.time => {
                    self.time = cached.ready();
                    return false;
                }
                Some(_) if !self.finds_room(memory) => return false,
                Some(cached) => {
                    cached.take(Dirty);
                    Some(memory.write(addr, cached.line, arrival))
                }
                None => memory.ticket_of(addr),
            };
            self.last_flush = self.last_flush.max(ticket.unwrap_or(0));
            if !keep {
                caches.invalidate(addr);
            }
            if S::HAS_BYTES {
                let auditor = memory.auditor();
                let held = sectors(addr, self.block_bytes).map(|at| (at, auditor.version(at)));
                self.flushed.extend(held);
            }
        }
        self.counts.flushes += 1;
        true
    }

    fn fence<S: Suite>(&mut self, memory: &mut impl Memory<S>) -> bool {
        if self.last_flush > memory.persistent() {
            self.awaits = self.last_flush;
            return false;
        }
        for (at, version) in self.flushed.drain(..) {
            memory.auditor().acknowledge(at, version);
        }
        self.last_flush = 0;
        self.counts.fences += 1;
        true
    }

    #[inline]
    fn finds_room<S: Suite>(&mut self, memory: &impl Memory<S>) -> bool {
        self.awaits = self.ticket_for_room(memory).unwrap_or(0);
        self.awaits == 0
    }

    /// The write that must leave the controller's queue before another can enter, if any must.
    #[inline]
    fn ticket_for_room<S: Suite>(&self, memory: &impl Memory<S>) -> Option<Ticket> {
        let needed = (memory.issued() + 1).saturating_sub(self.queue);
        (needed > memory.persistent()).then_some(needed)
    }
}

/// A block's sectors, as the oracle knows them.
#[inline]
pub fn sectors(addr: NvmAddr, block_bytes: usize) -> impl Iterator<Item = VirtAddr> {
    (0..block_bytes as u64).step_by(SECTOR as usize).map(move |offset| VirtAddr(addr.0 + offset))
}
