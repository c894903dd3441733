//! A copy engine's way into a GPU's memory. It passes through the scheme like any other access, and
//! data stays in whichever memory holds it.

use super::Chip;
use crate::backing::Sectors;
use crate::memory::{Cause, Place};
use crate::placement::PageNumber;
use engine::{Planner, Task};
use secure::Suite;
use units::{CHUNK, DeviceAddr, HomeAddr, LINE, PAGE, SECTOR, VirtAddr};

impl<S: Suite> Chip<S> {
    /// Reads bytes of one page.
    pub fn dma_read(&mut self, home: HomeAddr, bytes: u64, cause: Cause) -> Task {
        pieces(home, bytes, CHUNK).fold(Task::DONE, |done, (home, bytes)| {
            let device = self.backing.device_address(home);
            let (chunk, (sectors, _)) = self.pass_l2(home, device, bytes, false);
            let read = self.backing.read(&mut self.engine, chunk, sectors, cause);
            self.engine.gather(done, read)
        })
    }

    /// Writes bytes of one page, once they have `arrived`.
    pub fn dma_write(&mut self, home: HomeAddr, bytes: u64, arrived: Task, cause: Cause) -> Task {
        let all = pieces(home, bytes, CHUNK).fold(Task::DONE, |done, (home, bytes)| {
            let device = self.backing.admit_write(&mut self.engine, home);
            let (chunk, sectors) = self.pass_l2(home, device, bytes, true);
            let written = self.backing.write(&mut self.engine, chunk, sectors, arrived, cause);
            self.engine.gather(done, written)
        });
        self.engine.both(all, arrived)
    }

    /// Takes a page from its GPU, and drops what L2 holds of it.
    pub fn vacate(&mut self, page: VirtAddr) {
        let Some(start) = self.backing.placement.get(page).and_then(|entry| entry.home(page))
        else {
            return;
        };
        self.sharing.end();
        for (home, _) in pieces(start, PAGE, LINE) {
            self.backing.device_address(home).into_iter().for_each(|device| self.discard(device));
        }
        self.demote(start);
        self.backing.placement.vacate(page);
    }

    /// With CXL, makes a page that is not wanted the next to leave its frame.
    pub fn demote(&mut self, home: HomeAddr) {
        let page = PageNumber::of(home);
        self.backing.frames.get_mut(page.gpu()).into_iter().for_each(|frames| frames.demote(page));
    }

    /// Of the bytes of one chunk, gives its place, the sectors that go on to memory, and those of
    /// them that are touched only in part.
    #[inline(always)]
    fn pass_l2(
        &mut self,
        home: HomeAddr,
        device: Option<DeviceAddr>,
        bytes: u64,
        writes: bool,
    ) -> (Place, (Sectors, Sectors)) {
        let (first, end) = (home.offset(CHUNK), home.offset(CHUNK) + bytes);
        let between = |from: u64, to: u64| ((1_u32 << to) - (1 << from.min(to))) as Sectors;
        let touched = between(first / SECTOR, end.div_ceil(SECTOR));
        let overwritten = if writes { between(first.div_ceil(SECTOR), end / SECTOR) } else { 0 };
        let Some(device) = device.map(|device| device.floor(CHUNK)) else {
            return (self.backing.chunk(home, None), (touched, touched & !overwritten));
        };
        let (slice, sets) = self.backing.layout.chunk_in_l2(device);
        let mut passed = touched;
        for (offset, set) in [0, LINE].into_iter().zip(sets) {
            let shift = offset / SECTOR;
            let [sectors, whole] = [touched, overwritten].map(|all| all >> shift & 0b1111);
            if sectors != 0 {
                passed &=
                    !(self.copy_through((device + offset, slice, set), sectors, whole) << shift);
            }
        }
        (self.backing.chunk_behind(slice, device), (passed, passed & !overwritten))
    }
}

/// Cuts a range at each multiple of `unit`.
#[inline]
fn pieces(start: HomeAddr, bytes: u64, unit: u64) -> impl Iterator<Item = (HomeAddr, u64)> {
    let end = start.0 + bytes;
    (start.index(unit)..end.div_ceil(unit)).map(move |index| {
        let from = start.0.max(index * unit);
        (HomeAddr(from), end.min((index + 1) * unit) - from)
    })
}
