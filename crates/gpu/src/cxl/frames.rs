//! Which home pages lie in one GPU's device memory, and in which frames.

use crate::placement::{GPU_SPAN, PageNumber};
use engine::{Cache, Way};
use units::{CHUNK, DeviceAddr, HomeAddr, PAGE};

/// A set of a page's 16 chunks.
pub type Chunks = u16;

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

/// The resident pages by home page. A way's number is its frame's.
#[derive(Clone, Debug)]
pub struct Frames(Cache<Frame>);

#[derive(Clone, Copy, Debug)]
struct Frame {
    present: Chunks,
    /// Requests and fills that count on the page staying.
    pins: u32,
}

impl Residence {
    #[inline]
    pub fn address(self, home: HomeAddr) -> DeviceAddr {
        DeviceAddr(home.floor(GPU_SPAN).0 + u64::from(self.frame) * PAGE + home.offset(PAGE))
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

impl Frames {
    pub fn new(frames: u32) -> Self {
        Self(Cache::new(1, frames))
    }

    #[inline]
    pub fn residence(&self, page: PageNumber) -> Option<Residence> {
        self.0
            .peek(page.0.into())
            .map(|way| Residence { frame: way.0, present: self.0[way].present })
    }

    /// The frame must hold a page.
    #[inline]
    pub fn home_of(&self, device: DeviceAddr) -> HomeAddr {
        let frame = Way((device.offset(GPU_SPAN) / PAGE) as u32);
        HomeAddr(self.0.tag(frame) * PAGE + device.offset(PAGE))
    }

    /// Gives a page a frame if it has none, and marks chunks as present. The policy must have left
    /// a frame free.
    pub fn move_in(&mut self, page: PageNumber, chunks: Chunks) -> Residence {
        let way = self.0.find(page.0.into()).unwrap_or_else(|| {
            let inserted =
                self.0.insert(0, page.0.into(), Frame { present: 0, pins: 0 }, |_| false);
            inserted.expect("a frame is free").0
        });
        self.0[way].present |= chunks;
        Residence { frame: way.0, present: self.0[way].present }
    }

    pub fn move_out(&mut self, residence: Residence) {
        self.0.remove(Way(residence.frame));
    }

    /// Makes an unwanted page the next to be evicted. It is not dropped, because counters that
    /// advanced in the frame must reach the home, or their pads would be used again.
    pub fn demote(&mut self, page: PageNumber) {
        self.0.peek(page.0.into()).into_iter().for_each(|way| self.0.make_oldest(way));
    }

    /// The least recently used page that nothing has pinned.
    pub fn victim(&self) -> Option<PageNumber> {
        self.0.victim(0, |frame| frame.pins == 0).map(|way| PageNumber(self.0.tag(way) as u32))
    }

    #[inline]
    pub fn touch(&mut self, frame: u32) {
        self.0.touch(Way(frame));
    }

    /// Counts as a use of the page.
    #[inline]
    pub fn pin(&mut self, frame: u32) {
        self.0[Way(frame)].pins += 1;
        self.touch(frame);
    }

    /// Tells whether that was the last pin.
    #[inline]
    pub fn unpin(&mut self, frame: u32) -> bool {
        self.0[Way(frame)].pins -= 1;
        self.0[Way(frame)].pins == 0
    }
}
