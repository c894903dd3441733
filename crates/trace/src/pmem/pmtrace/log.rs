//! Reads the records of one stream.

use crate::pmem::{DEPENDENCE, Event, EventKind, KIND_BITS, MOST_THREADS};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

const GAP_BITS: u32 = 17;
const NOTE: u64 = 15;
const NOTE_BITS: u32 = 8;

pub struct Log {
    file: BufReader<File>,
    /// The instructions up to the last record.
    pub position: u64,
}

pub enum Record {
    /// Its `instructions` are left at 0.
    Event(Event),
    End,
    Alive,
    AsynchronousIo,
    TooManyThreads,
    Wait(Point),
    /// What a page's number stands for: a device, an inode and an index.
    SharedPage {
        number: u64,
        place: [u64; 3],
    },
    Mark(Mark),
    InPool(bool),
}

/// An instruction of some stream.
#[derive(Clone, Copy)]
pub struct Point {
    pub stream: usize,
    pub position: u64,
}

pub struct Mark {
    pub kind: MarkKind,
    /// Its place among the marks of all the streams.
    pub order: u64,
    /// Where each stream was. One that is missing had not started.
    pub positions: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MarkKind {
    TraceBegin,
    RoiBegin,
    RoiEnd,
    SetUpEnd,
}

impl Log {
    pub fn exists(folder: &Path, stream: usize) -> bool {
        folder.join(stream.to_string()).exists()
    }

    pub fn open(folder: &Path, stream: usize) -> Result<Self, String> {
        let file = File::open(folder.join(stream.to_string()))
            .map_err(|error| format!("cannot read the recording: {error}"))?;
        Ok(Self { file: BufReader::with_capacity(1 << 16, file), position: 0 })
    }

    /// Gives nothing at the end, or where the log makes no sense.
    #[inline]
    pub fn next(&mut self) -> Option<Record> {
        let (mut word, mut distance) = (self.word()?, 0);
        let gap = |word: u64| (word >> KIND_BITS) % (1 << GAP_BITS);
        if word % (1 << KIND_BITS) == DEPENDENCE {
            distance = gap(word) as u32;
            word = self.word()?;
        }
        self.position += gap(word);
        let line = word >> (KIND_BITS + GAP_BITS);
        if word % (1 << KIND_BITS) == NOTE {
            return self.note(line);
        }
        let kind = EventKind::of(word)?;
        let bytes = if kind == EventKind::StreamBytes { self.word()? } else { 0 };
        Some(Record::Event(Event { kind, instructions: 0, line, bytes, distance }))
    }

    fn note(&mut self, about: u64) -> Option<Record> {
        use MarkKind::*;
        let words: Vec<_> = (0..about >> NOTE_BITS).map(|_| self.word()).collect::<Option<_>>()?;
        let streams = MOST_THREADS as u64;
        Some(match (about % (1 << NOTE_BITS), &words[..]) {
            (0, []) => Record::End,
            (1, []) => Record::Alive,
            (2, []) => Record::AsynchronousIo,
            (3, []) => Record::TooManyThreads,
            (4, [point]) => Record::Wait(Point {
                stream: (point % streams) as usize,
                position: point / streams,
            }),
            (5, &[number, device, inode, index]) => {
                Record::SharedPage { number, place: [device, inode, index] }
            }
            (6, [kind, order, positions @ ..]) => Record::Mark(Mark {
                kind: *[TraceBegin, RoiBegin, RoiEnd, SetUpEnd].get(*kind as usize)?,
                order: *order,
                positions: positions.to_vec(),
            }),
            (7, []) => Record::InPool(true),
            (8, []) => Record::InPool(false),
            _ => return None,
        })
    }

    #[inline]
    fn word(&mut self) -> Option<u64> {
        let mut bytes = [0; 8];
        self.file.read_exact(&mut bytes).ok().map(|()| u64::from_le_bytes(bytes))
    }
}
