//! What passes between an SM and L2: some sectors of one line.

use crate::placement::PageNumber;
use trace::AccessKind;
use units::{Cycles, DeviceAddr, LINE, PAGE, SECTOR, VirtAddr};

/// Some of a line's four sectors.
pub type LineSectors = u8;

/// What a reply brings back to its SM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket {
    /// For a load, the L1 line that it fills. For a store, the bytes that it writes in each sector
    /// that it does not fill.
    pub way_or_bytes: u32,
    pub warp: u8,
    pub slot: u8,
    pub kind: AccessKind,
    /// The sectors in the low half, and those that a store writes only in part in the high half.
    sectors: u8,
}

/// A request as it leaves L1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Miss {
    pub line: VirtAddr,
    pub ticket: Ticket,
    /// When it may leave.
    pub ready: Cycles,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub line: VirtAddr,
    pub ticket: Ticket,
    /// Its page of device memory, and its set in L2, once those are known.
    pub frame: PageNumber,
    pub set: u16,
    pub sm: u16,
}

/// An SM that runs ahead has booked its ports beyond the present. So what happens in the present,
/// after a wait for a page or for memory, has queues of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Queue {
    Ahead,
    Present,
}

impl Ticket {
    #[inline]
    pub fn new(warp: u8, slot: u8, kind: AccessKind, sectors: LineSectors) -> Self {
        Self { way_or_bytes: 0, warp, slot, kind, sectors }
    }

    /// For a store that writes these bytes in each of some sectors.
    #[inline]
    pub fn with_partial(self, partial: LineSectors, bytes: u32) -> Self {
        Self { way_or_bytes: bytes, sectors: self.sectors | partial | partial << 4, ..self }
    }

    /// The same for fewer sectors.
    pub fn within(self, sectors: LineSectors) -> Self {
        Self { sectors: self.sectors & (sectors | sectors << 4), ..self }
    }

    #[inline]
    pub fn sectors(self) -> LineSectors {
        self.sectors & 0b1111
    }

    #[inline]
    pub fn partial(self) -> LineSectors {
        self.sectors >> 4
    }

    #[inline]
    pub fn writes(self) -> bool {
        matches!(self.kind, AccessKind::Store | AccessKind::Atomic)
    }
}

impl Request {
    #[inline]
    pub fn new(line: VirtAddr, ticket: Ticket, sm: u16) -> Self {
        Self { line, ticket, frame: PageNumber(0), set: 0, sm }
    }

    #[inline]
    pub fn device(&self) -> DeviceAddr {
        DeviceAddr(self.frame.start().0 + self.line.offset(PAGE))
    }
}

/// How many sectors these are. A portable build has no instruction for it.
#[inline]
pub fn count(sectors: LineSectors) -> u32 {
    (0x4332_3221_3221_2110_u64 >> (4 * (sectors & 15)) & 15) as u32
}

/// Adds the other sectors of each aligned unit of `bytes` that holds one of these.
#[inline]
pub fn widened(sectors: LineSectors, bytes: u64) -> LineSectors {
    match bytes {
        SECTOR => sectors,
        LINE => 0b1111 * u8::from(sectors != 0),
        _ => sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1,
    }
}
