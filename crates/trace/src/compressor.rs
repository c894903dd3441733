//! Chooses how hard to compress each frame. The choice depends only on the frames so far.
//!
//! Scattered addresses take longer to compress than to execute, and shrink little. While a trace is
//! small, the disk space is not worth that time.

use std::io;

pub struct Compressor {
    zstd: zstd::bulk::Compressor<'static>,
    stored: Vec<u8>,
    total_bytes: usize,
    /// The coming frames that are to be all but copied.
    skips: u32,
}

const LEVEL: i32 = 1;
const SMALL_TRACE_BYTES: usize = 32 << 20;
/// After a large frame that shrinks less than this, `SKIPS` are not worth trying.
const GOOD_RATIO: usize = 4;
const SKIPS: u32 = 15;
const LARGE_FRAME_BYTES: usize = 64 << 10;

impl Compressor {
    pub fn new() -> io::Result<Self> {
        let zstd = zstd::bulk::Compressor::new(LEVEL)?;
        Ok(Self { zstd, stored: Vec::new(), total_bytes: 0, skips: 0 })
    }

    /// Gives one zstd frame.
    pub fn compress(&mut self, plain: &[u8]) -> io::Result<&[u8]> {
        let skip = self.skips > 0 && self.total_bytes + plain.len() < SMALL_TRACE_BYTES;
        let fastest = *zstd::compression_level_range().start();
        self.zstd.set_compression_level(if skip { fastest } else { LEVEL })?;
        self.stored.clear();
        self.stored.reserve(zstd::zstd_safe::compress_bound(plain.len()));
        let bytes = self.zstd.compress_to_buffer(plain, &mut self.stored)?;
        self.total_bytes += bytes;
        let poor = plain.len() >= LARGE_FRAME_BYTES && bytes * GOOD_RATIO > plain.len();
        self.skips = if skip { self.skips - 1 } else { SKIPS * u32::from(poor) };
        Ok(&self.stored)
    }
}
