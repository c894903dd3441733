//! A core's write-combining buffers, in which non-temporal stores gather into whole blocks.

use super::Shape;
use std::collections::VecDeque;
use trace::pmem::LINE;
use units::{CHUNK, NvmAddr};

#[derive(Clone)]
pub struct WriteCombining {
    /// The least recently used first.
    open: VecDeque<Buffer>,
    capacity: usize,
    block_bytes: u64,
}

/// A block that leaves its buffer.
pub struct Combined {
    pub addr: NvmAddr,
    /// Whether all of it was written.
    pub is_whole: bool,
}

#[derive(Clone)]
struct Buffer {
    addr: NvmAddr,
    /// For each line of the block, a bit for each byte that has been written.
    written: [u64; (CHUNK / LINE) as usize],
}

impl WriteCombining {
    pub fn new(shape: Shape<'_>) -> Self {
        let capacity = shape.cpu.write_combining_buffers as usize;
        Self { open: VecDeque::with_capacity(capacity), capacity, block_bytes: shape.block_bytes }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Stores to some bytes of the line at `at`. Gives the block that this completes or displaces.
    pub fn store(&mut self, at: NvmAddr, bytes: u64) -> Option<Combined> {
        let offset = at.offset(self.block_bytes);
        let addr = NvmAddr(at.0 - offset);
        let mut buffer = self.remove(addr).unwrap_or(Buffer { addr, written: [0; _] });
        buffer.written[(offset / LINE) as usize] |= bytes;
        let lines = &buffer.written[..(self.block_bytes / LINE) as usize];
        if lines.iter().all(|&line| line == u64::MAX) {
            return Some(Combined { addr, is_whole: true });
        }
        let displaced = if self.open.len() == self.capacity { self.close_oldest() } else { None };
        self.open.push_back(buffer);
        displaced
    }

    pub fn close(&mut self, addr: NvmAddr) -> Option<Combined> {
        self.remove(addr).map(Buffer::into_partial)
    }

    pub fn close_oldest(&mut self) -> Option<Combined> {
        self.open.pop_front().map(Buffer::into_partial)
    }

    fn remove(&mut self, addr: NvmAddr) -> Option<Buffer> {
        let index = self.open.iter().position(|buffer| buffer.addr == addr)?;
        self.open.remove(index)
    }
}

impl Buffer {
    fn into_partial(self) -> Combined {
        Combined { addr: self.addr, is_whole: false }
    }
}
