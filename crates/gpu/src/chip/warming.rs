//! Changes L2 and CXL's frames as an access would, without timing it.

use super::Chip;
use super::effects::{Effect, PageUse};
use super::l2::in_chunk;
use super::request::Ticket;
use crate::backing::Sectors;
use crate::cxl::{Chunks, Residence};
use crate::memory::{Cause, Granularity, Remembered};
use crate::placement::PageNumber;
use engine::{Direction, Task};
use secure::Suite;
use units::{CHUNK, DeviceAddr, HomeAddr, PAGE, VirtAddr, set_bits};

impl<S: Suite> Chip<S> {
    /// While this is set, tasks take no time and need not be done: only state changes.
    pub fn set_untimed(&mut self, is_untimed: bool) {
        self.engine.is_untimed = is_untimed;
        self.backing.off_chip.is_untimed = is_untimed;
    }

    /// Whether an access to some chunks of a home page would bring them from CXL memory.
    #[inline]
    pub fn needs_fill(&self, page: PageNumber, chunks: Chunks) -> bool {
        !self.paging.is_empty()
            && self.backing.residence(page).is_none_or(|it| chunks & !it.present != 0)
    }

    /// Uses chunks of a home page, and gives where that starts in device memory. It has no place
    /// if timed requests are in the way.
    #[inline(always)]
    pub fn warm_frame(
        &mut self,
        page: PageNumber,
        used: Chunks,
        written: Chunks,
    ) -> Option<DeviceAddr> {
        if self.paging.is_empty() {
            return Some(DeviceAddr(page.start().0));
        }
        let present = self.backing.residence(page).filter(|it| used & !it.present == 0);
        let residence = present.or_else(|| self.fill_at_once(page, used))?;
        self.backing.frames[page.gpu()].touch(residence.frame);
        for chunk in set_bits(written) {
            self.backing.mark_dirty(&mut self.engine, page.start() + chunk as u64 * CHUNK);
        }
        Some(residence.address(page.start()))
    }

    /// Gives a line's slice and set, which the host then starts to fetch.
    #[inline(always)]
    pub fn prepare_line(&self, device: DeviceAddr) -> (u16, u16) {
        let (slice, set) = self.backing.layout.in_l2(device);
        self.partitions[usize::from(slice)].prefetch(set.into(), device);
        (slice, set)
    }

    #[inline(always)]
    pub fn warm_line(&mut self, device: DeviceAddr, (slice, set): (u16, u16), ticket: Ticket) {
        let (fetched, evicted) =
            self.partitions[usize::from(slice)].warm(set.into(), device, ticket);
        self.record_dirtying(slice, device);
        if let Some(line) = evicted {
            self.write_back(slice, line);
        }
        if fetched != 0 && self.backing.remembers == Remembered::Accesses {
            self.fetch(slice, device, fetched);
        }
    }

    /// Repeats an access that was recorded, if a GPU's device memory still holds its chunk.
    #[inline]
    pub fn warm_memory(&mut self, chunk: VirtAddr, sectors: Sectors, direction: Direction) {
        let Some(page) = self.backing.placement.settled(chunk) else { return };
        let home = page.start() + chunk.offset(PAGE);
        let Some(device) = self.backing.device_address(home) else { return };
        let Self { backing, engine, .. } = self;
        let place = backing.chunk(home, Some(device));
        match direction {
            Direction::Read => backing.read(engine, place, sectors, Cause::Kernel),
            Direction::Write => {
                backing.write(engine, place, (sectors, 0), Task::DONE, Cause::WriteBack)
            }
        };
    }

    /// Notes that a kernel's request has got its page, if effects are being recorded and pages can move.
    #[inline(always)]
    pub fn record_use(&mut self, line: VirtAddr, gpu: usize, ticket: Ticket) {
        if let Some(recorder) = self.recorder.as_mut().filter(|recorder| recorder.has_pages) {
            recorder.note_use(PageUse::of(line, gpu, ticket));
        }
    }

    /// Follows an access to L2. Each sector that turns dirty is written back once, but in which
    /// launch is down to chance. So a recording has the write-back here.
    #[inline(always)]
    pub(super) fn record_dirtying(&mut self, slice: u16, device: DeviceAddr) {
        if self.recorder.is_some()
            && let dirtied @ 1.. = self.partitions[usize::from(slice)].dirtied
        {
            let home = self.backing.chunk_behind(slice, device).home;
            self.record_access(home, in_chunk(device, dirtied), Direction::Write);
        }
    }

    #[inline]
    pub(super) fn record_access(&mut self, home: HomeAddr, sectors: Sectors, direction: Direction) {
        let least =
            if direction == Direction::Read { Remembered::Accesses } else { Remembered::Writes };
        if let Some(recorder) = self.recorder.as_mut().filter(|_| self.backing.remembers >= least) {
            let chunk = self.backing.placement.virtual_address(home);
            recorder.note(Effect::Access { chunk, sectors, direction });
        }
    }

    #[inline(never)]
    fn fill_at_once(&mut self, page: PageNumber, chunks: Chunks) -> Option<Residence> {
        let gpu = page.gpu();
        if self.paging[gpu].misses.contains_key(&page) {
            return None;
        }
        if self.backing.residence(page).is_none() {
            while self.paging[gpu].occupied >= self.paging[gpu].budget.resident {
                self.vacate_frame(self.backing.frames[gpu].victim()?);
            }
            self.paging[gpu].occupied += 1;
        }
        let is_whole = self.paging[gpu].fill == Granularity::Page;
        self.backing.fill(&mut self.engine, page, if is_whole { Chunks::MAX } else { chunks });
        self.backing.residence(page)
    }
}
