//! L2's prefetcher. It learns from the misses of L1, and stays within their pages.

use super::{Prefetching, Shape};
use std::collections::VecDeque;
use units::{NvmAddr, PAGE};

#[derive(Clone)]
pub struct Prefetcher {
    kind: Prefetching,
    degree: i64,
    distance: i64,
    capacity: usize,
    block_bytes: u64,
    /// The most recently used first.
    streams: VecDeque<Stream>,
}

/// Its blocks are numbered within the page.
#[derive(Clone, Copy)]
struct Stream {
    page: u64,
    last: i64,
    stride: i64,
    /// The furthest that has been prefetched.
    reached: i64,
}

impl Prefetcher {
    pub fn new(shape: Shape<'_>) -> Self {
        Self {
            kind: shape.cpu.prefetcher,
            degree: shape.cpu.prefetch_degree.into(),
            distance: shape.cpu.prefetch_distance.into(),
            capacity: shape.cpu.prefetch_streams as usize,
            block_bytes: shape.block_bytes,
            streams: VecDeque::new(),
        }
    }

    #[inline]
    pub fn is_off(&self) -> bool {
        self.kind == Prefetching::None
    }

    /// The blocks to fetch after a miss.
    pub fn follow(&mut self, addr: NvmAddr) -> impl Iterator<Item = NvmAddr> + use<> {
        let (page, block_bytes) = (addr.index(PAGE), self.block_bytes);
        let block = (addr.offset(PAGE) / block_bytes) as i64;
        let (from, stride, count) = match self.kind {
            Prefetching::NextLine => (block, 1, self.degree),
            _ => self.train(page, block),
        };
        let blocks = (1..=count).map(move |step| from + step * stride);
        let within = blocks.filter(move |block| (0..(PAGE / block_bytes) as i64).contains(block));
        within.map(move |block| NvmAddr(page * PAGE + block as u64 * block_bytes))
    }

    /// Gives the block after which to prefetch, the stride, and how many to prefetch.
    fn train(&mut self, page: u64, block: i64) -> (i64, i64, i64) {
        let known = self.streams.iter().position(|stream| stream.page == page);
        let new = Stream { page, last: block, stride: 0, reached: block };
        let old = known.and_then(|index| self.streams.remove(index)).unwrap_or(new);
        let moved = block - old.last;
        let stride = if self.kind == Prefetching::Stream { moved.signum() } else { moved };
        let (from, count) = if stride != 0 && stride == old.stride {
            let ahead = ((old.reached - block) / stride).max(0);
            (block + ahead * stride, self.degree.min(self.distance - ahead))
        } else {
            (block, 0)
        };
        self.streams.truncate(self.capacity - 1);
        let reached = from + count * stride;
        self.streams.push_front(if moved == 0 { old } else { Stream { stride, reached, ..new } });
        (from, stride, count)
    }
}
