//! Writes one warp's steps as `docs/trace-format.md` lays them out.

use crate::Coalescer;
use crate::step::{Op, Work};
use units::LINE;

#[derive(Clone, Debug, Default)]
pub(crate) struct StepEncoder {
    buffer: Buffer,
    last_line: u64,
}

/// The lines of an access. Each is written as its distance from the one before, so the same bytes
/// serve any access that differs from this one by whole lines.
#[derive(Clone, Debug, Default)]
pub struct EncodedLines {
    count: u64,
    first: u64,
    last: u64,
    /// All but the distance to the first.
    buffer: Buffer,
}

#[derive(Clone, Debug, Default)]
struct Buffer {
    /// They run on past `length`, so that a field can be written whole and then kept only in part.
    bytes: Vec<u8>,
    length: usize,
}

/// Room for the head of a step, or for a line.
struct Record<'a> {
    bytes: &'a mut [u8; ROOM],
    /// Being a byte, it needs no check against `ROOM`.
    length: u8,
}

const ROOM: usize = u8::MAX as usize + SHORT;
/// Copying this many bytes takes one instruction.
const SHORT: usize = 16;

impl StepEncoder {
    pub fn clear(&mut self) {
        (self.buffer.length, self.last_line) = (0, 0);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer.bytes[..self.buffer.length]
    }

    /// Hands over the steps so far. The rest continue them.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        let Buffer { mut bytes, length } = std::mem::take(&mut self.buffer);
        bytes.truncate(length);
        bytes
    }

    /// After an [`Op::Access`], call [`Self::push_lines`] once.
    #[inline(always)]
    pub fn push(&mut self, work: &Work, op: Op) {
        let code = match op {
            Op::Continue => 0,
            Op::Use(_) => 1,
            Op::Access(_) => 2,
            Op::Barrier(_) => 3,
            Op::Fence => 4,
            Op::Exit => 5,
        };
        self.buffer.append(
            #[inline(always)]
            |head| {
                let mut tag = code;
                head.length = 1;
                head.varint(work.latency.into());
                head.varint(work.issue_slots.into());
                for (unit, &cycles) in work.units.iter().enumerate() {
                    if cycles != 0 {
                        head.varint(cycles.into());
                        tag |= 8 << unit;
                    }
                }
                head.bytes[0] = tag;
                match op {
                    Op::Use(slots) => head.varint(slots.into()),
                    Op::Barrier(barrier) => {
                        head.put([barrier.id << 1 | u8::from(barrier.wait), barrier.warps], 2);
                    }
                    Op::Access(access) => {
                        head.put(
                            [access.slot << 3 | (access.space as u8) << 2 | access.kind as u8],
                            1,
                        );
                    }
                    Op::Continue | Op::Fence | Op::Exit => {}
                }
            },
        );
    }

    #[inline(always)]
    pub fn push_lines(&mut self, lines: &EncodedLines, origin: u64) {
        let Buffer { bytes, length } = &lines.buffer;
        let short = bytes.first_chunk::<SHORT>().filter(|_| *length <= SHORT);
        self.buffer.append(
            #[inline(always)]
            |record| {
                record.varint(lines.count);
                if lines.count > 0 {
                    record.distance(self.last_line, origin + lines.first);
                    self.last_line = origin + lines.last;
                }
                short.inspect(|&&bytes| record.put(bytes, *length as u8));
            },
        );
        if short.is_none() {
            self.buffer.room(*length).copy_from_slice(&bytes[..*length]);
            self.buffer.length += length;
        }
    }
}

impl EncodedLines {
    /// Takes the place of what it held.
    #[inline(always)]
    pub fn encode(&mut self, touched: &Coalescer) {
        self.count = touched.lines.len() as u64;
        self.first = touched.lines.first().map_or(0, |line| line.line.index(LINE));
        (self.last, self.buffer.length) = (self.first, 0);
        for (index, line) in touched.lines.iter().enumerate() {
            let previous = std::mem::replace(&mut self.last, line.line.index(LINE));
            self.buffer.append(
                #[inline(always)]
                |record| {
                    if index > 0 {
                        record.distance(previous, line.line.index(LINE));
                    }
                    let (place, mut sectors) = (usize::from(record.length), 0);
                    record.length += 1;
                    for sector in 0..4 {
                        let mask = line.bytes[sector];
                        let partial = u8::from(mask.wrapping_add(1) > 1);
                        record.put(mask.to_le_bytes(), 4 * partial);
                        sectors |= (partial << 4 | u8::from(mask == u32::MAX)) << sector;
                    }
                    record.bytes[place] = sectors;
                },
            );
        }
    }
}

impl Buffer {
    #[inline(always)]
    fn append(&mut self, write: impl FnOnce(&mut Record<'_>)) {
        let bytes = self.room(ROOM).try_into().expect("it has the length that was asked for");
        let mut record = Record { bytes, length: 0 };
        write(&mut record);
        self.length += usize::from(record.length);
    }

    #[inline(always)]
    fn room(&mut self, bytes: usize) -> &mut [u8] {
        let end = self.length + bytes;
        if self.bytes.len() < end {
            self.grow(end);
        }
        &mut self.bytes[self.length..end]
    }

    /// It zeroes only a little ahead, so that the rest of the capacity stays untouched.
    #[cold]
    fn grow(&mut self, end: usize) {
        self.bytes.resize(end + self.length.min(16 << 10), 0);
    }
}

impl Record<'_> {
    /// Appends the first `kept` of some bytes.
    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N], kept: u8) {
        self.bytes[self.length.into()..][..N].copy_from_slice(&bytes);
        self.length += kept;
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put([value as u8 | 0x80], 1);
            value >>= 7;
        }
        self.put([value as u8], 1);
    }

    /// A signed varint. Its length is hard to predict, so up to four bytes take no branch.
    #[inline(always)]
    fn distance(&mut self, from: u64, to: u64) {
        let distance = to.wrapping_sub(from) as i64;
        let value = ((distance << 1) ^ (distance >> 63)) as u64;
        if value >> 28 != 0 {
            return self.varint(value);
        }
        let halves = (value & 0x3fff | (value & !0x3fff) << 2) as u32;
        let groups = halves + (halves & 0x3f80_3f80);
        let last = (groups | 1).ilog2() / 8;
        self.put((groups | 0x0080_8080 >> (24 - 8 * last)).to_le_bytes(), last as u8 + 1);
    }
}
