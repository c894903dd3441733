use crate::container::{FRAME_BYTES, FrameWriter, unwritable};
use crate::frame::Kind;
use crate::{Code, Header, HostEvent, TraceError, varint};
use rustc_hash::FxHashMap;
use std::io;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

/// Writes a trace. A launch's blocks come first, in order, and then its [`HostEvent::Launch`].
pub struct TraceWriter {
    path: PathBuf,
    frames: FrameWriter,
    events: Vec<u8>,
    blocks: Vec<u8>,
    block_count: u32,
    launches: u32,
    /// Of the blocks since events were last written.
    recent_bytes: usize,
    /// The number of each code that has been written, by its hash.
    codes: FxHashMap<u128, u32>,
}

/// Events are not held back for more blocks than this, since a replay may be waiting for them.
const BYTES_BETWEEN_EVENTS: usize = 1 << 20;

impl TraceWriter {
    pub fn create(path: &Path, header: &Header) -> Result<Self, TraceError> {
        let start = || {
            let mut writer = Self {
                path: path.to_owned(),
                frames: FrameWriter::create(path)?,
                events: Vec::new(),
                blocks: Vec::new(),
                block_count: 0,
                launches: 0,
                recent_bytes: 0,
                codes: FxHashMap::default(),
            };
            writer.frames.write(Kind::Header, 0, 0, &serde_json::to_vec(header)?)?;
            writer.frames.flush().map(|()| writer)
        };
        start().map_err(|error| unwritable(path, error))
    }

    pub fn event(&mut self, event: &HostEvent) -> Result<(), TraceError> {
        if let HostEvent::Launch(_) = event {
            self.end_launch()?;
        }
        self.append(event)
    }

    /// Gives the number by which launches name a code, and writes it if it is new.
    pub fn code(&mut self, code: &Code) -> Result<u32, TraceError> {
        let bytes = code.encode();
        let new = self.codes.len() as u32;
        let number = *self.codes.entry(xxh3_128(&bytes)).or_insert(new);
        if number == new {
            self.attempt(|writer| writer.frames.write(Kind::Code, 0, 0, &bytes))?;
        }
        Ok(number)
    }

    /// With [`Self::append`], lets an importer write all the blocks before any event.
    pub(crate) fn end_launch(&mut self) -> Result<(), TraceError> {
        self.attempt(Self::flush_blocks).map(|()| self.launches += 1)
    }

    pub(crate) fn append(&mut self, event: &HostEvent) -> Result<(), TraceError> {
        self.attempt(|writer| {
            serde_json::to_writer(&mut writer.events, event)?;
            writer.events.push(b'\n');
            if writer.events.len() >= FRAME_BYTES { writer.flush_events() } else { Ok(()) }
        })
    }

    /// Adds the next block of the coming launch, given each warp's encoded runs or steps.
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
            writer.frames.seal()
        })
    }

    fn attempt(&mut self, act: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<(), TraceError> {
        act(self).map_err(|error| unwritable(&self.path, error))
    }

    fn flush_events(&mut self) -> io::Result<()> {
        let events = std::mem::take(&mut self.events);
        self.recent_bytes = 0;
        self.frames.write(Kind::HostEvents, 0, 0, &events)?;
        self.frames.flush()
    }

    fn flush_blocks(&mut self) -> io::Result<()> {
        let mut blocks = std::mem::take(&mut self.blocks);
        if self.block_count > 0 {
            self.frames.write(Kind::Blocks, self.launches, self.block_count, &blocks)?;
        }
        self.recent_bytes += blocks.len();
        if self.recent_bytes >= BYTES_BETWEEN_EVENTS && !self.events.is_empty() {
            self.flush_events()?;
        }
        blocks.clear();
        (self.blocks, self.block_count) = (blocks, 0);
        Ok(())
    }
}
