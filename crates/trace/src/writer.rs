use crate::frame::{Frame, Kind, MAX_PLAIN_BYTES};
use crate::{Header, HostEvent, MAGIC, TraceError, VERSION, varint};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// Writes a trace. A launch's blocks come first, in order, and then its [`HostEvent::Launch`].
pub struct TraceWriter {
    path: PathBuf,
    file: BufWriter<File>,
    compressor: zstd::bulk::Compressor<'static>,
    digest: Xxh3,
    events: Vec<u8>,
    blocks: Vec<u8>,
    block_count: u32,
    launches: u32,
}

const FRAME_BYTES: usize = 256 << 10;
const COMPRESSION_LEVEL: i32 = 1;

impl TraceWriter {
    pub fn create(path: &Path, header: &Header) -> Result<Self, TraceError> {
        let start = || {
            let mut writer = Self {
                path: path.to_owned(),
                file: BufWriter::new(File::create(path)?),
                compressor: zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?,
                digest: Xxh3::new(),
                events: Vec::new(),
                blocks: Vec::new(),
                block_count: 0,
                launches: 0,
            };
            writer.file.write_all(MAGIC)?;
            writer.file.write_all(&VERSION.to_le_bytes())?;
            writer.write_frame(Kind::Header, &serde_json::to_vec(header)?)?;
            Ok(writer)
        };
        start().map_err(|error| unwritable(path, error))
    }

    pub fn event(&mut self, event: &HostEvent) -> Result<(), TraceError> {
        self.attempt(|writer| {
            if let HostEvent::Launch(_) = event {
                writer.flush_blocks()?;
                writer.launches += 1;
            }
            serde_json::to_writer(&mut writer.events, event)?;
            writer.events.push(b'\n');
            if writer.events.len() >= FRAME_BYTES { writer.flush_events() } else { Ok(()) }
        })
    }

    /// Adds the next block of the coming launch, given each warp's encoded steps.
    pub fn block(&mut self, warps: &[&[u8]]) -> Result<(), TraceError> {
        varint::put(&mut self.blocks, warps.len() as u64);
        for steps in warps {
            varint::put(&mut self.blocks, steps.len() as u64);
            self.blocks.extend_from_slice(steps);
        }
        self.block_count += 1;
        if self.blocks.len() >= FRAME_BYTES { self.attempt(Self::flush_blocks) } else { Ok(()) }
    }

    /// Seals the trace. Without this, readers refuse it as truncated.
    pub fn finish(mut self) -> Result<(), TraceError> {
        self.attempt(|writer| {
            writer.flush_events()?;
            writer.write_frame(Kind::End, &writer.digest.digest128().to_le_bytes())?;
            writer.file.flush()
        })
    }

    fn attempt(&mut self, act: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<(), TraceError> {
        act(self).map_err(|error| unwritable(&self.path, error))
    }

    fn flush_events(&mut self) -> io::Result<()> {
        let events = std::mem::take(&mut self.events);
        self.write_frame(Kind::HostEvents, &events)
    }

    fn flush_blocks(&mut self) -> io::Result<()> {
        let mut blocks = std::mem::take(&mut self.blocks);
        if self.block_count > 0 {
            self.write_frame(Kind::Blocks, &blocks)?;
        }
        blocks.clear();
        (self.blocks, self.block_count) = (blocks, 0);
        Ok(())
    }

    fn write_frame(&mut self, kind: Kind, plain: &[u8]) -> io::Result<()> {
        if plain.len() > MAX_PLAIN_BYTES {
            return Err(io::Error::other("one thread block recorded more than 2 GiB"));
        }
        let stored = self.compressor.compress(plain)?;
        let (launch, blocks) =
            if kind == Kind::Blocks { (self.launches, self.block_count) } else { (0, 0) };
        let (plain_bytes, stored_bytes) = (plain.len() as u32, stored.len() as u32);
        let mut frame = Frame { kind, launch, blocks, plain_bytes, stored_bytes, checksum: 0 };
        frame.checksum = frame.checksum_of(&stored);
        self.digest.update(&frame.encode());
        self.file.write_all(&frame.encode())?;
        self.file.write_all(&stored)
    }
}

fn unwritable(path: &Path, error: io::Error) -> TraceError {
    TraceError::new(path, format!("cannot write the trace: {error}"))
}
