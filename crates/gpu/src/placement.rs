//! Maps a virtual page to its owner, its home address and its frame. It knows no scheme.
//!
//! A policy, such as CXL caching, decides when pages move, and hands each [`Move`] to the scheme.

use crate::event::PageNumber;
use engine::{Cache, Sparse, Way};
use rustc_hash::FxHashMap;
use std::ops::Range;
use trace::AllocKind;
use units::{CHUNK, DeviceAddr, HomeAddr, PAGE, VirtAddr};

/// A set of a page's 16 chunks.
pub type Chunks = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Host,
    Gpu,
}

/// A page's place in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residence {
    pub frame: u32,
    pub present: Chunks,
}

/// Chunks of one page that pass between its home and a frame.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub home: HomeAddr,
    pub frame: DeviceAddr,
    pub chunks: Chunks,
    /// In an eviction, those of `chunks` that must be written back.
    pub dirty: Chunks,
}

#[derive(Clone, Debug)]
pub struct Placement {
    /// For each virtual page. It keeps its home for good, so freed and reused memory stays where it was.
    homes: Sparse<(PageNumber, Owner)>,
    /// For each home page.
    virtuals: Vec<VirtAddr>,
    allocations: FxHashMap<VirtAddr, u64>,
    /// The resident pages by home page. A way's number is its frame's.
    frames: Cache<Frame>,
}

#[derive(Clone, Copy, Debug)]
struct Frame {
    present: Chunks,
    /// Requests and fills that count on the page staying.
    pins: u32,
}

impl Residence {
    #[inline]
    pub fn address(self, home: HomeAddr) -> DeviceAddr {
        DeviceAddr(u64::from(self.frame) * PAGE + home.offset(PAGE))
    }

    #[inline]
    pub fn holds(self, home: HomeAddr) -> bool {
        self.present & chunk_of(home) != 0
    }
}

impl Move {
    /// The home and the device address of each of some chunks.
    pub fn each(&self, chunks: Chunks) -> impl Iterator<Item = (HomeAddr, DeviceAddr)> {
        units::set_bits(chunks)
            .map(|chunk| (self.home + chunk as u64 * CHUNK, self.frame + chunk as u64 * CHUNK))
    }
}

#[inline]
pub fn chunk_of(home: HomeAddr) -> Chunks {
    1 << (home.offset(PAGE) / CHUNK)
}

impl Placement {
    pub fn new(frames: u32) -> Self {
        let (homes, virtuals, allocations) = Default::default();
        Self { homes, virtuals, allocations, frames: Cache::new(1, frames) }
    }

    pub fn allocate(&mut self, addr: VirtAddr, bytes: u64, kind: AllocKind) {
        let owner = if kind == AllocKind::Pinned { Owner::Host } else { Owner::Gpu };
        self.allocations.insert(addr, bytes);
        for page in pages(addr, bytes) {
            let (home, _) = self.home(VirtAddr(page * PAGE));
            *self.homes.slot(page) = Some((PageNumber::of(home), owner));
        }
    }

    /// Freed pages are the next to be evicted. They are not dropped, because counters that
    /// advanced in the frame must reach the home, or their pads would be used again.
    pub fn free(&mut self, addr: VirtAddr) {
        let bytes = self.allocations.remove(&addr).unwrap_or(0);
        for page in addr.0.div_ceil(PAGE)..(addr.0 + bytes) / PAGE {
            if let Some(way) =
                self.homes.get(page).and_then(|(home, _)| self.frames.peek(home.0.into()))
            {
                self.frames.make_oldest(way);
            }
        }
    }

    /// A page that was never allocated, such as local memory, gets its home when first touched.
    #[inline]
    pub fn home(&mut self, addr: VirtAddr) -> (HomeAddr, Owner) {
        let (page, owner) = self.homes.get(addr.index(PAGE)).unwrap_or_else(|| {
            self.virtuals.push(addr.floor(PAGE));
            *self
                .homes
                .slot(addr.index(PAGE))
                .insert((PageNumber(self.virtuals.len() as u32 - 1), Owner::Gpu))
        });
        (page.start() + addr.offset(PAGE), owner)
    }

    #[inline]
    pub fn virtual_address(&self, home: HomeAddr) -> VirtAddr {
        self.virtuals[home.index(PAGE) as usize] + home.offset(PAGE)
    }

    /// The bytes of home memory in use.
    pub fn extent(&self) -> u64 {
        self.virtuals.len() as u64 * PAGE
    }

    #[inline]
    pub fn residence(&self, page: PageNumber) -> Option<Residence> {
        self.frames
            .peek(page.0.into())
            .map(|way| Residence { frame: way.0, present: self.frames[way].present })
    }

    /// Gives a page a frame if it has none, and marks chunks as present. The policy must have left
    /// a frame free.
    pub fn move_in(&mut self, page: PageNumber, chunks: Chunks) -> Residence {
        let way = self.frames.find(page.0.into()).unwrap_or_else(|| {
            let inserted =
                self.frames.insert(0, page.0.into(), Frame { present: 0, pins: 0 }, |_| false);
            inserted.expect("a frame is free").0
        });
        self.frames[way].present |= chunks;
        Residence { frame: way.0, present: self.frames[way].present }
    }

    pub fn move_out(&mut self, residence: Residence) {
        self.frames.remove(Way(residence.frame));
    }

    /// The least recently used page that nothing has pinned.
    pub fn victim(&self) -> Option<PageNumber> {
        self.frames
            .victim(0, |frame| frame.pins == 0)
            .map(|way| PageNumber(self.frames.tag(way) as u32))
    }

    /// Counts as a use of the page.
    #[inline]
    pub fn pin(&mut self, frame: u32) {
        self.frames[Way(frame)].pins += 1;
        self.frames.touch(Way(frame));
    }

    /// Tells whether that was the last pin.
    #[inline]
    pub fn unpin(&mut self, frame: u32) -> bool {
        self.frames[Way(frame)].pins -= 1;
        self.frames[Way(frame)].pins == 0
    }
}

/// The numbers of the virtual pages that some bytes touch.
fn pages(addr: VirtAddr, bytes: u64) -> Range<u64> {
    addr.index(PAGE)..(addr.0 + bytes).div_ceil(PAGE)
}
