//! Reads a warp's steps.

use crate::step::{Access, Barrier, LineAccess, MAX_LINES, Op, Work};
use crate::{Flag, flags, varint};
use std::ops::Range;
use std::sync::Arc;
use units::{LINE, VirtAddr, set_bits};

/// A position in one warp's steps.
#[derive(Clone, Debug, Default)]
pub struct WarpCursor {
    frame: Arc<[u8]>,
    start: u32,
    end: u32,
    last_line: u64,
}

/// The sectors that a warp touches in one line. The cursor that gave it has their bytes, until it
/// moves on.
#[derive(Clone, Copy, Debug)]
pub struct Touched {
    pub line: VirtAddr,
    /// The whole ones in the low half, and those touched in part in the high half.
    sectors: u8,
}

const MAX_LINE_NUMBER: u64 = (1 << 56) / LINE;

impl Touched {
    #[inline(always)]
    pub fn sectors(self) -> u8 {
        (self.sectors | self.partial()) & 15
    }

    #[inline(always)]
    pub fn whole(self) -> u8 {
        self.sectors & 15 & !self.partial()
    }

    #[inline(always)]
    pub fn partial(self) -> u8 {
        self.sectors >> 4
    }
}

impl WarpCursor {
    /// A frame holds less than 4 GiB.
    pub(crate) fn new(frame: Arc<[u8]>, unread: Range<usize>) -> Self {
        Self { frame, start: unread.start as u32, end: unread.end as u32, last_line: 0 }
    }

    /// Reads the next step, or gives `None` if it is malformed. After an [`Op::Access`], call
    /// [`Self::lines`] once.
    #[inline(always)]
    pub fn step(&mut self) -> Option<(Work, Op)> {
        let bytes = &mut self.unread();
        let take = |bytes: &mut &[u8]| u32::try_from(varint::take(bytes)?).ok();
        let tag = varint::take_byte(bytes)?;
        let mut work = Work { latency: take(bytes)?, issue_slots: take(bytes)?, ..Work::default() };
        for (unit, cycles) in work.units.iter_mut().enumerate() {
            if tag & 8 << unit != 0 {
                *cycles = take(bytes)?;
            }
        }
        let op = match tag & 7 {
            0 => Op::Continue,
            1 => Op::Use(take(bytes)?),
            2 => Op::Access(Access::decode(varint::take_byte(bytes)?)),
            3 => Op::Barrier(Barrier::take(bytes)?),
            4 => Op::Fence,
            5 => Op::Exit,
            6 => Op::Signal(flags::skip(bytes)?.len() as u32),
            _ => Op::Await(flags::skip(bytes)?.len() as u32),
        };
        self.start = self.end - bytes.len() as u32;
        Some((work, op))
    }

    /// The flags of the signal or the wait that [`Self::step`] last gave, each with its count.
    pub fn flags(&self, bytes: u32) -> Option<Vec<(Flag, u32)>> {
        flags::decode(&self.frame[(self.start - bytes) as usize..self.start as usize])
    }

    /// Visits the lines of the access that [`Self::step`] last gave.
    pub fn lines(&mut self, mut visit: impl FnMut(LineAccess)) -> Option<()> {
        for _ in 0..self.preview_lines(drop)? {
            let touched = self.line()?;
            let mut bytes = [0; 4];
            set_bits(touched.whole()).for_each(|sector| bytes[sector] = u32::MAX);
            self.masks(touched).for_each(|(sector, mask)| bytes[sector] = mask);
            visit(LineAccess { line: touched.line, bytes });
        }
        Some(())
    }

    /// As [`Self::lines`], but gives their number, and leaves them for [`Self::line`] to read again.
    #[inline(always)]
    pub fn preview_lines(&mut self, mut visit: impl FnMut(Touched)) -> Option<u16> {
        let bytes = &mut self.unread();
        let mut last_line = self.last_line;
        let count = varint::take(bytes).filter(|&count| count <= MAX_LINES)?;
        let first = self.end - bytes.len() as u32;
        for _ in 0..count {
            visit(take_line(bytes, &mut last_line)?);
        }
        self.start = first;
        Some(count as u16)
    }

    #[inline(always)]
    pub fn line(&mut self) -> Option<Touched> {
        let bytes = &mut &self.frame[self.start as usize..self.end as usize];
        let line = take_line(bytes, &mut self.last_line);
        self.start = self.end - bytes.len() as u32;
        line
    }

    /// As the function of this name.
    pub(crate) fn visit_lines(&mut self, visit: impl FnMut(Touched, u32)) -> Option<()> {
        let bytes = &mut &self.frame[self.start as usize..self.end as usize];
        visit_lines(bytes, &mut self.last_line, visit)?;
        self.start = self.end - bytes.len() as u32;
        Some(())
    }

    /// Each sector that the last line touches in part, with its bytes.
    #[inline(always)]
    pub fn masks(&self, touched: Touched) -> impl Iterator<Item = (usize, u32)> {
        let masks = self.last_masks(touched).iter().map(|mask| u32::from_le_bytes(*mask));
        set_bits(touched.partial()).zip(masks)
    }

    /// Those bytes, if they are the same in each such sector.
    #[inline(always)]
    pub fn common_mask(&self, touched: Touched) -> Option<u32> {
        let Some((first, rest)) = self.last_masks(touched).split_first() else { return Some(0) };
        rest.iter().all(|mask| mask == first).then(|| u32::from_le_bytes(*first))
    }

    /// What will be read next.
    #[inline(always)]
    pub fn unread(&self) -> &[u8] {
        &self.frame[self.start as usize..self.end as usize]
    }

    #[inline(always)]
    fn last_masks(&self, touched: Touched) -> &[[u8; 4]] {
        let end = self.start as usize;
        self.frame[end - mask_bytes(touched.sectors)..end].as_chunks().0
    }
}

/// Gives the bytes of an access's lines, with their count.
#[inline(always)]
pub(crate) fn skip_lines<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let rest = &mut &bytes[..];
    for _ in 0..varint::take(rest)? {
        varint::take(rest)?;
        let sectors = varint::take_byte(rest)?;
        rest.split_off(..mask_bytes(sectors))?;
    }
    let length = bytes.len() - rest.len();
    bytes.split_off(..length)
}

/// Visits an access's lines, each with the bytes of its first sector that is touched in part.
#[inline(always)]
pub(crate) fn visit_lines(
    bytes: &mut &[u8],
    last_line: &mut u64,
    mut visit: impl FnMut(Touched, u32),
) -> Option<()> {
    for _ in 0..varint::take(bytes).filter(|&count| count <= MAX_LINES)? {
        let whole = *bytes;
        let touched = take_line(bytes, last_line)?;
        let masks = &whole[whole.len() - bytes.len() - mask_bytes(touched.sectors)..];
        visit(touched, masks.first_chunk().map_or(0, |mask| u32::from_le_bytes(*mask)));
    }
    Some(())
}

#[inline(always)]
fn take_line(bytes: &mut &[u8], last_line: &mut u64) -> Option<Touched> {
    let number = last_line.wrapping_add_signed(varint::take_signed(bytes)?);
    *last_line = Some(number).filter(|&number| number < MAX_LINE_NUMBER)?;
    let sectors = varint::take_byte(bytes)?;
    bytes.split_off(..mask_bytes(sectors))?;
    Some(Touched { line: VirtAddr(number * LINE), sectors })
}

/// Four for each sector that is touched in part. A portable build cannot count bits quickly.
#[inline(always)]
fn mask_bytes(sectors: u8) -> usize {
    4 * (0x4332_3221_3221_2110_u64 >> (sectors >> 4 << 2) & 15) as usize
}
