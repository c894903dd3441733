//! The shape of a device: its regions, its page sizes and its two levels of page tables.

use serde::{Deserialize, Serialize};
use std::ops::Range;
use units::{PAGE, VirtAddr};

/// A channel's identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Chid(pub u8);

/// The number of a small physical page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum PageSize {
    Small,
    Big,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Unprotected,
    Protected,
    Hidden,
}

/// Consecutive virtual pages of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pages {
    pub start: VirtAddr,
    pub size: PageSize,
    pub count: u32,
}

/// The regions follow each other in the order of [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// Bytes in a small page.
    pub page: u64,
    /// Small pages in a big one.
    pub big: u32,
    /// Small pages under one slot of a page directory.
    pub reach: u32,
    /// Slots in a page directory, each with an entry for a small table and one for a big table.
    pub slots: u16,
    pub channels: u8,
    /// Frames in each region.
    pub unprotected: u32,
    pub protected: u32,
    pub hidden: u32,
}

/// Bytes in an entry of a page directory, a page table or the PMM.
pub const ENTRY: u64 = 8;

impl Frame {
    pub fn run(self, count: u32) -> impl Iterator<Item = Self> + Clone {
        (0..count).map(move |index| Self(self.0.saturating_add(index)))
    }
}

impl PageSize {
    pub const BOTH: [Self; 2] = [Self::Small, Self::Big];

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

impl Geometry {
    /// A GPU with the paper's 4 KiB and 128 KiB pages, and Kepler's 40-bit addresses.
    pub fn of_gpu(capacity: u64) -> Self {
        let (frames, channels) = (u32::try_from(capacity / PAGE).unwrap_or(u32::MAX), 128);
        let hidden = (u64::from(frames) * ENTRY).div_ceil(PAGE) as u32 + u32::from(channels);
        let unprotected = 256;
        let protected = frames.saturating_sub(unprotected + hidden);
        let (big, reach, slots) = (32, 1 << 15, 1 << 13);
        Self { page: PAGE, big, reach, slots, channels, unprotected, protected, hidden }
    }

    pub fn pmm_bytes(&self) -> u64 {
        u64::from(self.frames(Region::Hidden).end) * ENTRY
    }

    pub fn frames(&self, region: Region) -> Range<u32> {
        let hidden = self.unprotected + self.protected;
        match region {
            Region::Unprotected => 0..self.unprotected,
            Region::Protected => self.unprotected..hidden,
            Region::Hidden => hidden..hidden + self.hidden,
        }
    }

    /// Nothing, past the end of memory.
    pub fn region(&self, frame: Frame) -> Option<Region> {
        let all = [Region::Unprotected, Region::Protected, Region::Hidden];
        all.into_iter().find(|&region| self.frames(region).contains(&frame.0))
    }

    pub fn address(&self, frame: Frame) -> u64 {
        u64::from(frame.0) * self.page
    }

    /// Where a channel's preempted kernel is kept: the end of hidden memory, after the PMM.
    pub fn save_area(&self, chid: Chid) -> Frame {
        Frame(self.frames(Region::Hidden).end - 1 - u32::from(chid.0) % self.hidden)
    }

    pub fn frames_in(&self, size: PageSize) -> u32 {
        if size == PageSize::Big { self.big } else { 1 }
    }

    pub fn bytes_in(&self, size: PageSize) -> u64 {
        self.page * u64::from(self.frames_in(size))
    }

    pub fn bytes_of(&self, pages: Pages) -> u64 {
        self.bytes_in(pages.size) * u64::from(pages.count)
    }

    /// The bytes of virtual memory under one slot.
    pub fn slot_bytes(&self) -> u64 {
        self.page * u64::from(self.reach)
    }

    pub fn table_entries(&self, size: PageSize) -> u32 {
        self.reach / self.frames_in(size)
    }

    pub fn table_frames(&self, size: PageSize) -> u32 {
        (u64::from(self.table_entries(size)) * ENTRY).div_ceil(self.page) as u32
    }

    pub fn directory_frames(&self) -> u32 {
        (2 * u64::from(self.slots) * ENTRY).div_ceil(self.page) as u32
    }

    /// The slot of the directory and the entry of its table that translate an address.
    pub fn locate(&self, addr: VirtAddr, size: PageSize) -> Option<(u16, u32)> {
        let slot = u16::try_from(addr.index(self.slot_bytes())).ok().filter(|&s| s < self.slots)?;
        Some((slot, (addr.offset(self.slot_bytes()) / self.bytes_in(size)) as u32))
    }

    /// Splits pages where they pass from one table to the next.
    pub fn by_table(&self, pages: Pages) -> impl Iterator<Item = Pages> + use<> {
        let (mut rest, slot, page) = (pages, self.slot_bytes(), self.bytes_in(pages.size));
        std::iter::from_fn(move || {
            let count = rest.count.min(((slot - rest.start.offset(slot)) / page) as u32);
            let part = Pages { count, ..rest };
            rest.start = rest.start + u64::from(count) * page;
            rest.count -= count;
            (count > 0).then_some(part)
        })
    }
}
