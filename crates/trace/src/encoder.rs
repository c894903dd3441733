//! Writes one warp's steps or runs as `docs/trace-format.md` lays them out.

use crate::step::{LineAccess, Op, Work};
use units::LINE;

#[derive(Clone, Debug, Default)]
pub(crate) struct Encoder {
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
pub(crate) struct Buffer {
    /// They run on past `length`, so that a field can be written whole and then kept only in part.
    bytes: Vec<u8>,
    length: usize,
}

/// Room for the head of a step, or for a line.
pub(crate) struct Record<'a> {
    bytes: &'a mut [u8; ROOM],
    /// Being a byte, it needs no check against `ROOM`.
    length: u8,
}

const ROOM: usize = u8::MAX as usize + size_of::<u32>();
/// Copying this many bytes takes no call.
const SHORT: usize = 32;
/// A varint, the sectors and four masks.
const LONGEST_LINE: usize = 10 + 1 + 16;

impl Encoder {
    pub fn clear(&mut self) {
        (self.buffer.length, self.last_line) = (0, 0);
    }

    pub fn bytes(&self) -> &[u8] {
        self.buffer.bytes()
    }

    /// All that [`Self::rewind`] needs.
    pub fn position(&self) -> (usize, u64) {
        (self.buffer.length, self.last_line)
    }

    pub fn rewind(&mut self, position: (usize, u64)) {
        (self.buffer.length, self.last_line) = position;
    }

    /// Hands over the bytes so far. The rest continue them.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        let Buffer { mut bytes, length } = std::mem::take(&mut self.buffer);
        bytes.truncate(length);
        bytes
    }

    /// After an [`Op::Access`], call [`Self::push_lines`] once. A list of flags must follow too.
    #[inline(always)]
    pub fn push(&mut self, work: &Work, op: Op) {
        let code = match op {
            Op::Continue => 0,
            Op::Use(_) => 1,
            Op::Access(_) => 2,
            Op::Barrier(_) => 3,
            Op::Fence => 4,
            Op::Exit => 5,
            Op::Signal(_) => 6,
            Op::Await(_) => 7,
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
                    Op::Barrier(barrier) => head.put(barrier.encode(), 2),
                    Op::Access(access) => head.put([access.encode()], 1),
                    Op::Continue | Op::Fence | Op::Exit | Op::Signal(_) | Op::Await(_) => {}
                }
            },
        );
    }

    #[inline(always)]
    pub fn push_lines(&mut self, lines: &EncodedLines, origin: u64) {
        self.buffer.append(
            #[inline(always)]
            |record| {
                record.varint(lines.count);
                if lines.count > 0 {
                    record.distance(self.last_line, origin + lines.first);
                    self.last_line = origin + lines.last;
                }
            },
        );
        self.buffer.extend(&lines.buffer);
    }

    #[inline(always)]
    pub fn append(&mut self, write: impl FnOnce(&mut Record<'_>)) {
        self.buffer.append(write);
    }

    #[inline(always)]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.buffer.room(bytes.len()).copy_from_slice(bytes);
        self.buffer.length += bytes.len();
    }

    /// Appends what [`Self::push`] wrote before.
    #[inline(always)]
    pub fn repeat(&mut self, steps: &Buffer) {
        self.buffer.extend(steps);
    }
}

impl EncodedLines {
    /// Takes the place of what it held.
    #[inline(always)]
    pub(crate) fn encode(&mut self, lines: &[LineAccess]) {
        let first = lines.first().map_or(0, |line| line.line.index(LINE));
        self.buffer.length = 0;
        let room = self.buffer.room(lines.len() * LONGEST_LINE + ROOM);
        let (mut last, mut length) = (first, 0);
        for line in lines {
            let (mut record, number) = (Record::new(&mut room[length..]), line.line.index(LINE));
            if length > 0 {
                record.distance(last, number);
            }
            record.sectors(&line.bytes);
            (last, length) = (number, length + usize::from(record.length));
        }
        (self.count, self.first, self.last) = (lines.len() as u64, first, last);
        self.buffer.length = length;
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Takes only the bytes in use, into its own storage.
    pub fn copy_from(&mut self, other: &Self) {
        (self.count, self.first, self.last) = (other.count, other.first, other.last);
        self.buffer.set(other.buffer.bytes());
    }
}

impl Buffer {
    pub fn set(&mut self, bytes: &[u8]) {
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize(bytes.len().max(SHORT), 0);
        self.length = bytes.len();
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    #[inline(always)]
    fn extend(&mut self, other: &Self) {
        match other.bytes.first_chunk::<SHORT>() {
            Some(short) if other.length <= SHORT => self.room(SHORT).copy_from_slice(short),
            _ => self.room(other.length).copy_from_slice(other.bytes()),
        }
        self.length += other.length;
    }

    #[inline(always)]
    fn append(&mut self, write: impl FnOnce(&mut Record<'_>)) {
        let mut record = Record::new(self.room(ROOM));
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

impl<'a> Record<'a> {
    #[inline(always)]
    fn new(room: &'a mut [u8]) -> Self {
        Self { bytes: room.first_chunk_mut().expect("room was made"), length: 0 }
    }

    /// Which sectors of a line are touched, and the bytes of those that are touched in part.
    #[inline(always)]
    fn sectors(&mut self, masks: &[u32; 4]) {
        let (mut sectors, mut any) = (0, 0);
        for (sector, &mask) in masks.iter().enumerate() {
            let code = if mask == u32::MAX { 1 } else { u32::from(mask != 0) << 4 };
            (sectors, any) = (sectors | code << sector, any | mask);
        }
        self.put([sectors as u8], 1);
        if sectors >= 1 << 4 && sectors.is_power_of_two() {
            // It is a scattered lane's, and which sector it touches cannot be predicted.
            return self.put(any.to_le_bytes(), 4);
        }
        for (sector, mask) in masks.iter().enumerate() {
            self.put(mask.to_le_bytes(), (sectors >> (2 + sector) & 4) as u8);
        }
    }

    /// Appends the first `kept` of some bytes.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N], kept: u8) {
        self.bytes[self.length.into()..][..N].copy_from_slice(&bytes);
        self.length += kept;
    }

    #[inline(always)]
    pub fn varint(&mut self, mut value: u64) {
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

#[test]
fn a_distance_of_any_length_is_a_signed_varint() {
    for distance in (0..50).flat_map(|bits| [1 << bits, (1 << bits) - 1, -1 << bits, !(1 << bits)])
    {
        let mut buffer = Buffer::default();
        buffer
            .append(|record| record.distance(1 << 50, (1u64 << 50).wrapping_add_signed(distance)));
        let mut bytes = buffer.bytes();
        assert_eq!((crate::varint::take_signed(&mut bytes), bytes.len()), (Some(distance), 0));
    }
}
