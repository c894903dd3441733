use crate::frame::{Frame, Kind};
use crate::{Header, HostEvent, Launch, MAGIC, TraceError, VERSION, WarpCursor, varint};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

/// An open trace. The host's timeline is in memory, and thread blocks are read on demand.
#[derive(Debug)]
pub struct Trace {
    pub header: Header,
    pub events: Vec<HostEvent>,
    /// Identifies the contents.
    pub hash: u128,
    path: PathBuf,
    file: File,
    /// For each launch, its frames in the order of their blocks.
    launches: Vec<Vec<BlockFrame>>,
}

/// Reads thread blocks in any order, and keeps the last frame.
#[derive(Clone, Debug, Default)]
pub struct BlockReader {
    launch: usize,
    first_block: u64,
    plain: Arc<Vec<u8>>,
    /// Where each block's warps lie in `plain`.
    blocks: Vec<Vec<Range<usize>>>,
}

#[derive(Debug)]
struct BlockFrame {
    frame: Frame,
    offset: u64,
    blocks: Range<u64>,
}

const PREAMBLE: u64 = 12;
const MAX_WARPS_PER_BLOCK: u64 = 32;
const MAX_ADDRESS: u64 = 1 << 56;

impl Trace {
    /// Opens a trace and checks that it is whole.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let file = File::open(path).map_err(|error| TraceError::new(path, error))?;
        let (header, events, launches) = Default::default();
        let mut trace = Self { header, events, hash: 0, path: path.to_owned(), file, launches };
        trace.check_preamble()?;
        trace.index_frames()?;
        trace.check_events()?;
        Ok(trace)
    }

    /// Checks every thread block's checksum now, and not as replay reaches it.
    pub fn check_blocks(&self) -> Result<(), TraceError> {
        self.launches
            .iter()
            .flatten()
            .try_for_each(|found| self.stored(&found.frame, found.offset).map(drop))
    }

    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.events.iter().filter_map(|event| match event {
            HostEvent::Launch(launch) => Some(launch),
            _ => None,
        })
    }

    /// The error for contents that pass their checksum but make no sense.
    pub fn malformed(&self, what: impl std::fmt::Display) -> TraceError {
        self.error(format!("the trace is malformed: {what}"))
    }

    fn error(&self, problem: impl ToString) -> TraceError {
        TraceError::new(&self.path, problem)
    }

    fn damaged(&self, offset: u64) -> TraceError {
        self.error(format!("the trace is damaged in the frame at byte {offset}; record it again"))
    }

    fn length(&self) -> Result<u64, TraceError> {
        Ok(self.file.metadata().map_err(|error| self.error(error))?.len())
    }

    fn truncated(&self, length: u64) -> TraceError {
        self.error(format!("the trace is truncated at byte {length}; record or copy it again"))
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<(), TraceError> {
        match self.file.read_exact_at(buffer, offset) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                Err(self.truncated(self.length()?))
            }
            other => other.map_err(|error| self.error(error)),
        }
    }

    fn check_preamble(&self) -> Result<(), TraceError> {
        let (mut magic, mut version) = ([0; 8], [0; 4]);
        self.read(&mut magic, 0)?;
        if magic != *MAGIC {
            return Err(self.error("this is not a sealsim trace"));
        }
        self.read(&mut version, 8)?;
        match u32::from_le_bytes(version) {
            VERSION => Ok(()),
            other => Err(self.error(format!(
                "the trace has format version {other}, and this sealsim reads version {VERSION}"
            ))),
        }
    }

    fn index_frames(&mut self) -> Result<(), TraceError> {
        let (mut offset, length, mut digest) = (PREAMBLE, self.length()?, Xxh3::new());
        loop {
            let mut bytes = [0; Frame::BYTES];
            self.read(&mut bytes, offset)?;
            let frame = Frame::decode(&bytes).ok_or_else(|| self.damaged(offset))?;
            let next = offset + Frame::BYTES as u64 + u64::from(frame.stored_bytes);
            if next > length {
                return Err(self.truncated(length));
            }
            match frame.kind {
                Kind::Header => {
                    self.header = serde_json::from_slice(&self.load(&frame, offset)?)
                        .map_err(|error| self.malformed(error))?;
                }
                Kind::HostEvents => {
                    let plain = self.load(&frame, offset)?;
                    for event in serde_json::Deserializer::from_slice(&plain).into_iter() {
                        self.events.push(event.map_err(|error| self.malformed(error))?);
                    }
                }
                Kind::Blocks => self.index_blocks(frame, offset)?,
                Kind::End => {
                    self.hash = digest.digest128();
                    let sealed = self.load(&frame, offset)? == self.hash.to_le_bytes();
                    return if sealed && next == length {
                        Ok(())
                    } else {
                        Err(self.damaged(offset))
                    };
                }
            }
            digest.update(&bytes);
            offset = next;
        }
    }

    fn index_blocks(&mut self, frame: Frame, offset: u64) -> Result<(), TraceError> {
        if frame.launch as usize == self.launches.len() {
            self.launches.push(Vec::new());
        } else if frame.launch as usize + 1 != self.launches.len() {
            return Err(self.damaged(offset));
        }
        let frames = &mut self.launches[frame.launch as usize];
        let first = frames.last().map_or(0, |last| last.blocks.end);
        frames.push(BlockFrame { frame, offset, blocks: first..first + u64::from(frame.blocks) });
        Ok(())
    }

    fn check_events(&self) -> Result<(), TraceError> {
        for (index, launch) in self.launches().enumerate() {
            let last = self.launches.get(index).and_then(|frames| frames.last());
            let shaped = (1..=MAX_WARPS_PER_BLOCK).contains(&launch.warps_per_block());
            if !shaped || last.map(|frame| frame.blocks.end) != Some(launch.blocks()) {
                return Err(self.malformed(format!("launch {index} does not match its blocks")));
            }
        }
        let within = |addr: units::VirtAddr, bytes: u64| addr.0.saturating_add(bytes) < MAX_ADDRESS;
        let stray = self.events.iter().position(|event| !event.ranges().all(|(a, n)| within(a, n)));
        stray.map_or(Ok(()), |index| Err(self.malformed(format!("event {index} is out of range"))))
    }

    fn stored(&self, frame: &Frame, offset: u64) -> Result<Vec<u8>, TraceError> {
        let mut stored = vec![0; frame.stored_bytes as usize];
        self.read(&mut stored, offset + Frame::BYTES as u64)?;
        if frame.checksum_of(&stored) == frame.checksum {
            Ok(stored)
        } else {
            Err(self.damaged(offset))
        }
    }

    fn load(&self, frame: &Frame, offset: u64) -> Result<Vec<u8>, TraceError> {
        let stored = self.stored(frame, offset)?;
        zstd::bulk::decompress(&stored, frame.plain_bytes as usize)
            .map_err(|_| self.damaged(offset))
    }
}

impl BlockReader {
    /// The warps of one block. Launches count from 0, and blocks run along x, then y, then z.
    pub fn block(
        &mut self,
        trace: &Trace,
        launch: usize,
        block: u64,
    ) -> Result<impl ExactSizeIterator<Item = WarpCursor>, TraceError> {
        let held = self.first_block..self.first_block + self.blocks.len() as u64;
        if launch != self.launch || !held.contains(&block) {
            let missing = || trace.malformed(format!("launch {launch} lacks block {block}"));
            let frames = trace.launches.get(launch).ok_or_else(missing)?;
            let index = frames.partition_point(|frame| frame.blocks.end <= block);
            let found = frames.get(index).ok_or_else(missing)?;
            let plain = trace.load(&found.frame, found.offset)?;
            let blocks = split_blocks(&plain, found.frame.blocks).ok_or_else(missing)?;
            *self = Self { launch, first_block: found.blocks.start, plain: plain.into(), blocks };
        }
        let warps = &self.blocks[(block - self.first_block) as usize];
        Ok(warps.iter().map(|steps| WarpCursor::new(self.plain.clone(), steps.clone())))
    }
}

fn split_blocks(plain: &[u8], count: u32) -> Option<Vec<Vec<Range<usize>>>> {
    let rest = &mut &plain[..];
    let mut next_block = || {
        let warps = varint::take(rest)?;
        let next_warp = |_| {
            let length = varint::take(rest)? as usize;
            let start = plain.len() - rest.len();
            rest.split_off(..length).map(|_| start..start + length)
        };
        (0..warps).map(next_warp).collect()
    };
    (0..count).map(|_| next_block()).collect()
}
