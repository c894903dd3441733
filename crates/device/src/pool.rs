//! The memory pool of `cudaMallocAsync`.
//!
//! A stream's next allocation of the same size takes over what it has freed, with no wait. As in
//! CUDA's default pool, the rest is given back when the host waits for the stream.

use crate::error::{Error, Status};
use crate::queues::Stream;
use crate::runtime::Runtime;
use std::collections::HashSet;
use trace::{AllocKind, HostEvent};
use units::VirtAddr;

#[derive(Default)]
pub struct Pool {
    /// The allocations that the program holds from it.
    lent: HashSet<u64>,
    freed: Vec<Freed>,
}

struct Freed {
    stream: Stream,
    addr: u64,
    bytes: u64,
}

impl Pool {
    pub fn has_lent(&self, addr: u64) -> bool {
        self.lent.contains(&addr)
    }

    pub fn has_freed(&self, addr: u64) -> bool {
        self.freed.iter().any(|freed| freed.addr == addr)
    }
}

impl Runtime {
    pub fn allocate_in_order(&mut self, stream: Stream, bytes: u64) -> Status<u64> {
        let fits = |freed: &Freed| freed.stream == stream && freed.bytes == bytes;
        let is_captured = self.capture_of(stream).is_some();
        let addr = match self.pool.freed.iter().rposition(fits).filter(|_| !is_captured) {
            Some(index) => self.pool.freed.remove(index).addr,
            None => self.allocate_on(stream.device, bytes, 1, AllocKind::Device)?,
        };
        self.pool.lent.insert(addr);
        Ok(addr)
    }

    pub fn free_in_order(&mut self, stream: Stream, addr: u64) -> Status {
        let bytes = *self.heap.allocations.get(&addr).ok_or(Error::InvalidValue)?;
        // A graph keeps its allocations, for all its launches.
        if self.capture_of(stream).is_some() {
            return Ok(());
        }
        self.release_held()?;
        self.pool.lent.remove(&addr);
        self.pool.freed.push(Freed { stream, addr, bytes });
        Ok(())
    }

    /// Comes before the host waits for these streams, so their addresses are then free to use again.
    pub fn trim_pool(&mut self, is_awaited: impl Fn(Stream) -> bool) {
        let freed = self.pool.freed.extract_if(.., |freed| is_awaited(freed.stream));
        for Freed { stream, addr, .. } in freed.collect::<Vec<_>>() {
            self.release(addr);
            let event = HostEvent::FreeAsync { addr: VirtAddr(addr), stream: stream.number };
            self.record_on(stream.device, event);
        }
    }

    /// Waits for all that the pool could give back. Tells whether there was any.
    pub fn drain_pool(&mut self) -> bool {
        let had_any = !self.pool.freed.is_empty();
        while let Some(stream) = self.pool.freed.first().map(|freed| freed.stream) {
            self.record_wait(stream);
        }
        had_any
    }

    /// Forgets the allocations of a device that was reset.
    pub fn forget_lent(&mut self) {
        self.pool.lent.retain(|addr| self.heap.allocations.contains_key(addr));
    }
}
