//! The file around the frames: a preamble before them, and after them a seal over them all.

use crate::compressor::Compressor;
use crate::frame::{Frame, Kind, MAX_PLAIN_BYTES};
use crate::{MAGIC, TraceError, VERSION};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

/// A writer starts a new frame at about this size.
pub const FRAME_BYTES: usize = 256 << 10;
const PREAMBLE: u64 = 12;

#[derive(Clone, Debug)]
pub struct FrameFile {
    path: PathBuf,
    file: Arc<File>,
}

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub frame: Frame,
    pub offset: u64,
}

pub struct FrameWriter {
    file: BufWriter<File>,
    compressor: Compressor,
    digest: Xxh3,
}

impl Placed {
    fn end(self) -> u64 {
        self.offset + Frame::BYTES as u64 + u64::from(self.frame.stored_bytes)
    }
}

impl FrameFile {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let file = File::open(path).map_err(|error| TraceError::new(path, error))?;
        let opened = Self { path: path.to_owned(), file: file.into() };
        let (mut magic, mut version) = ([0; 8], [0; 4]);
        opened.read(&mut magic, 0)?;
        if magic != *MAGIC {
            return Err(opened.error("this is not a sealsim trace"));
        }
        opened.read(&mut version, 8)?;
        match u32::from_le_bytes(version) {
            1..=VERSION => Ok(opened),
            other => Err(opened.error(format!(
                "the trace has format version {other}, and this sealsim reads up to version {VERSION}"
            ))),
        }
    }

    pub fn first_kind(&self) -> Result<Kind, TraceError> {
        Ok(self.frame_at(PREAMBLE)?.kind)
    }

    /// Checks that the file is whole. Gives the frames that replay needs, and the file's hash.
    pub fn index(&self) -> Result<(Vec<Placed>, u128), TraceError> {
        let (mut frames, hash) = self.all_frames()?;
        frames.retain(|placed| placed.frame.kind != Kind::Ending);
        Ok((frames, hash))
    }

    /// In a file that is still growing, the frame after another or else the first, once it is all there.
    pub fn frame_after(&self, last: Option<Placed>) -> Result<Option<Placed>, TraceError> {
        let (offset, length) = (last.map_or(PREAMBLE, Placed::end), self.length()?);
        if offset + Frame::BYTES as u64 > length {
            return Ok(None);
        }
        Ok(Some(Placed { frame: self.frame_at(offset)?, offset }).filter(|it| it.end() <= length))
    }

    /// Takes the seal off, so that more frames can follow.
    pub fn unseal(self) -> Result<FrameWriter, TraceError> {
        let (frames, _) = self.all_frames()?;
        let mut digest = Xxh3::new();
        let mut end = PREAMBLE;
        for placed in frames {
            digest.update(&placed.frame.encode());
            end = placed.end();
        }
        let reopen = || {
            let file = File::options().append(true).open(&self.path)?;
            file.set_len(end)?;
            Ok(FrameWriter { file: BufWriter::new(file), compressor: Compressor::new()?, digest })
        };
        reopen().map_err(|error| unwritable(&self.path, error))
    }

    pub fn all_frames(&self) -> Result<(Vec<Placed>, u128), TraceError> {
        let (mut offset, length, mut digest) = (PREAMBLE, self.length()?, Xxh3::new());
        let mut frames = Vec::new();
        loop {
            let placed = Placed { frame: self.frame_at(offset)?, offset };
            offset = placed.end();
            if offset > length {
                return Err(self.truncated(length));
            }
            if placed.frame.kind == Kind::End {
                let hash = digest.digest128();
                let sealed = self.load(&placed)? == hash.to_le_bytes() && offset == length;
                return if sealed { Ok((frames, hash)) } else { Err(self.damaged(placed.offset)) };
            }
            digest.update(&placed.frame.encode());
            frames.push(placed);
        }
    }

    /// A frame's bytes as they are stored, if they pass their checksum.
    pub fn stored(&self, &Placed { frame, offset }: &Placed) -> Result<Vec<u8>, TraceError> {
        let mut stored = vec![0; frame.stored_bytes as usize];
        self.read(&mut stored, offset + Frame::BYTES as u64)?;
        if frame.checksum_of(&stored) == frame.checksum {
            Ok(stored)
        } else {
            Err(self.damaged(offset))
        }
    }

    pub fn load(&self, placed: &Placed) -> Result<Vec<u8>, TraceError> {
        zstd::bulk::decompress(&self.stored(placed)?, placed.frame.plain_bytes as usize)
            .map_err(|_| self.damaged(placed.offset))
    }

    pub fn error(&self, problem: impl ToString) -> TraceError {
        TraceError::new(&self.path, problem)
    }

    pub fn malformed(&self, what: impl std::fmt::Display) -> TraceError {
        self.error(format!("the trace is malformed: {what}"))
    }

    pub fn damaged(&self, offset: u64) -> TraceError {
        self.error(format!("the trace is damaged in the frame at byte {offset}; record it again"))
    }

    fn frame_at(&self, offset: u64) -> Result<Frame, TraceError> {
        let mut bytes = [0; Frame::BYTES];
        self.read(&mut bytes, offset)?;
        Frame::decode(&bytes).ok_or_else(|| self.damaged(offset))
    }

    fn length(&self) -> Result<u64, TraceError> {
        Ok(self.file.metadata().map_err(|error| self.error(error))?.len())
    }

    fn truncated(&self, length: u64) -> TraceError {
        self.error(format!("the trace is truncated at byte {length}; record or copy it again"))
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<(), TraceError> {
        match self.file.read_exact_at(buffer, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(self.truncated(self.length()?))
            }
            other => other.map_err(|error| self.error(error)),
        }
    }
}

impl FrameWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(MAGIC)?;
        file.write_all(&VERSION.to_le_bytes())?;
        let compressor = Compressor::new()?;
        Ok(Self { file, compressor, digest: Xxh3::new() })
    }

    pub fn write(&mut self, kind: Kind, launch: u32, blocks: u32, plain: &[u8]) -> io::Result<()> {
        if plain.len() > MAX_PLAIN_BYTES {
            return Err(io::Error::other("one thread block recorded more than 2 GiB"));
        }
        let stored = self.compressor.compress(plain)?;
        let (plain_bytes, stored_bytes) = (plain.len() as u32, stored.len() as u32);
        let mut frame = Frame { kind, launch, blocks, plain_bytes, stored_bytes, checksum: 0 };
        frame.checksum = frame.checksum_of(stored);
        self.digest.update(&frame.encode());
        self.file.write_all(&frame.encode())?;
        self.file.write_all(stored)
    }

    /// Without this, readers refuse the trace as truncated.
    pub fn seal(&mut self) -> io::Result<()> {
        self.write(Kind::End, 0, 0, &self.digest.digest128().to_le_bytes())?;
        self.flush()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub fn unwritable(path: &Path, error: io::Error) -> TraceError {
    TraceError::new(path, format!("cannot write the trace: {error}"))
}
