//! A machine replays a warp as a list of steps: some arithmetic, then one thing that the machine must time.

use crate::varint;
use units::{LINE, VirtAddr};

/// Loads that a warp may have in flight before it uses one.
pub const LOAD_SLOTS: usize = 32;

/// The instructions of one step, as the cycles for which they hold each part of the core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// What the step takes with the core to itself, stalls on earlier results included.
    pub latency: u32,
    pub issue_slots: u32,
    /// The integer, FP32, FP64, special-function and load-store units, in that order.
    pub units: [u32; Work::UNITS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Nothing: a long run of arithmetic was cut, so that warps can interleave.
    Continue,
    /// The first use of the loads in these slots.
    Use(u32),
    Access(Access),
    Barrier(Barrier),
    Fence,
    Exit,
    /// Each has a list of so many bytes, which [`crate::WarpCursor::flags`] reads.
    Signal(u32),
    Await(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub kind: AccessKind,
    pub space: Space,
    /// Where a load's or an atomic's result goes.
    pub slot: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    /// A load that skips L1.
    UncachedLoad,
    Store,
    Atomic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    /// Addresses are offsets into the warp's own area, where lanes interleave every four bytes.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// One of a block's 16 barriers.
    pub id: u8,
    /// The warps that take part, or 0 for all that are still running.
    pub warps: u8,
    /// False for `bar.arrive`.
    pub wait: bool,
}

/// The bytes that a warp touches in one cache line, as a mask for each sector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineAccess {
    pub line: VirtAddr,
    pub bytes: [u32; 4],
}

const KINDS: [AccessKind; 4] =
    [AccessKind::Load, AccessKind::UncachedLoad, AccessKind::Store, AccessKind::Atomic];
pub(crate) const MAX_LINES: u64 = 1024;

impl Work {
    pub const UNITS: usize = 5;
    /// The index of the load-store unit, the only one that an SM's schedulers share.
    pub const LOAD_STORE: usize = 4;
}

impl Access {
    #[inline(always)]
    pub(crate) fn encode(self) -> u8 {
        self.slot << 3 | (self.space as u8) << 2 | self.kind as u8
    }

    #[inline(always)]
    pub(crate) fn decode(flags: u8) -> Self {
        let space = if flags & 4 == 0 { Space::Global } else { Space::Local };
        Self { kind: KINDS[usize::from(flags & 3)], space, slot: flags >> 3 }
    }
}

impl Barrier {
    #[inline(always)]
    pub(crate) fn encode(self) -> [u8; 2] {
        [self.id << 1 | u8::from(self.wait), self.warps]
    }

    #[inline(always)]
    pub(crate) fn take(bytes: &mut &[u8]) -> Option<Self> {
        let flags = varint::take_byte(bytes)?;
        Some(Self { id: flags >> 1 & 15, warps: varint::take_byte(bytes)?, wait: flags & 1 != 0 })
    }
}

impl LineAccess {
    /// A run of one or more bytes that stays within a line.
    #[inline]
    pub fn of(addr: VirtAddr, bytes: u64) -> Self {
        let mask = (u128::MAX >> (LINE - bytes)) << addr.offset(LINE);
        Self { line: addr.floor(LINE), bytes: std::array::from_fn(|i| (mask >> (32 * i)) as u32) }
    }

    /// The sectors that are touched at all.
    #[inline]
    pub fn sectors(&self) -> u8 {
        (0..4).fold(0, |mask, sector| mask | u8::from(self.bytes[sector] != 0) << sector)
    }

    /// The sectors that are touched in every byte.
    #[inline]
    pub fn whole_sectors(&self) -> u8 {
        (0..4).fold(0, |mask, sector| mask | u8::from(self.bytes[sector] == u32::MAX) << sector)
    }
}
