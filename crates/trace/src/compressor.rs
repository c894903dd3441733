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

#[test]
fn noise_stops_it_only_for_a_while() {
    let noise = (0..1u64 << 14).map(|n| xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()).to_le_bytes());
    let noise: Vec<_> = noise.flatten().collect();
    let (mut compressor, text) = (Compressor::new().unwrap(), noise[..5001].repeat(20));
    let mut shrinks = |plain: &[u8]| {
        let stored = compressor.compress(plain).unwrap();
        assert_eq!(zstd::bulk::decompress(stored, plain.len()).unwrap(), plain);
        stored.len() < plain.len() / 2
    };
    assert!(shrinks(&text) && !shrinks(&noise));
    assert_eq!((0..).position(|_| shrinks(&text)), Some(SKIPS as usize));
}
