//! The CXL caching policy: translation between L1 and the crossbar, fills on a miss, and eviction
//! in the background.

use super::Chip;
use super::request::Request;
use crate::cxl::{Chunks, Residence, chunk_of};
use crate::event::Event;
use crate::memory::Granularity;
use crate::placement::{GPU_SPAN, PageNumber};
use engine::{Planner, Task};
use secure::Suite;
use std::collections::hash_map::Entry;
use units::{Cycles, HomeAddr, LINE, PAGE};

impl<S: Suite> Chip<S> {
    /// Finds where a request's page lies in device memory.
    #[inline]
    pub(super) fn find_frame(&mut self, id: u32, page: PageNumber) {
        let Request { line, sm, .. } = self.requests[id];
        let home = page.start() + line.offset(PAGE);
        let now = self.engine.now();
        match self.paging[page.gpu()].lookup(sm, home, now) {
            (Some(residence), delay) => self.release(id, home, residence, now + delay),
            (None, _) => self.wait_for_mapping(id, home),
        }
    }

    /// Answers the requests whose chunks are present, and queues a fill for the rest.
    pub(super) fn serve_miss(&mut self, page: PageNumber) {
        let residence = self.backing.residence(page);
        let mut miss = self.paging[page.gpu()].misses.remove(&page).unwrap_or_default();
        let (mut waiting, now) = (std::mem::take(&mut miss).waiting, self.engine.now());
        while let Some(id) = self.requests.pop(&mut waiting) {
            let Request { line, sm, .. } = self.requests[id];
            let home = page.start() + line.offset(PAGE);
            if let Some(residence) = residence.filter(|residence| residence.holds(home)) {
                self.paging[page.gpu()].remember(sm, page, residence);
                self.release(id, home, residence, now);
            } else {
                miss.wanted |= chunk_of(home);
                self.requests.push(&mut miss.waiting, id);
            }
        }
        if miss.wanted != 0 {
            self.paging[page.gpu()].misses.insert(page, miss);
            self.paging[page.gpu()].faults.push_back(page);
            self.move_pages(page.gpu());
        }
    }

    pub(super) fn filled(&mut self, page: PageNumber) {
        self.serve_miss(page);
        self.paging[page.gpu()].filling -= 1;
        if let Some(residence) = self.backing.residence(page) {
            self.backing.frames[page.gpu()].unpin(residence.frame);
        }
        self.move_pages(page.gpu());
    }

    pub(super) fn evicted(&mut self, gpu: usize) {
        self.paging[gpu].evicting -= 1;
        self.move_pages(gpu);
    }

    /// A request has finished with its frame.
    #[inline]
    pub(super) fn unpin(&mut self, frame: PageNumber) {
        let gpu = frame.gpu();
        if let Some(paging) = self.paging.get(gpu)
            && self.backing.frames[gpu].unpin((frame.start().offset(GPU_SPAN) / PAGE) as u32)
            && paging.occupied > paging.budget.resident
        {
            self.move_pages(gpu);
        }
    }

    /// Evicts a resident page that nothing has pinned.
    fn evict(&mut self, page: PageNumber) {
        let evicted = self.vacate_frame(page);
        self.engine.signal(evicted, Event::Evicted(page.gpu() as u8));
        self.paging[page.gpu()].evicting += 1;
    }

    pub(super) fn vacate_frame(&mut self, page: PageNumber) -> Task {
        let residence = self.backing.residence(page).expect("a victim is resident");
        let frame = residence.address(page.start());
        let flushed = (0..PAGE).step_by(LINE as usize).fold(Task::DONE, |flushed, offset| {
            let line = self.flush(frame + offset);
            self.engine.gather(flushed, line)
        });
        let evicted = self.backing.evict(&mut self.engine, page, flushed);
        let handler = &mut self.paging[page.gpu()];
        handler.invalidate(page);
        handler.occupied -= 1;
        evicted
    }

    fn wait_for_mapping(&mut self, id: u32, home: HomeAddr) {
        let page = PageNumber::of(home);
        let miss = match self.paging[page.gpu()].misses.entry(page) {
            Entry::Occupied(miss) => miss.into_mut(),
            Entry::Vacant(vacant) => {
                let read = self.backing.look_up(&mut self.engine, page);
                self.engine.signal(read, Event::MappingKnown(page));
                vacant.insert(Default::default())
            }
        };
        miss.wanted |= chunk_of(home);
        self.requests.push(&mut miss.waiting, id);
    }

    #[inline]
    fn release(&mut self, id: u32, home: HomeAddr, residence: Residence, ready: Cycles) {
        self.backing.frames[PageNumber::of(home).gpu()].pin(residence.frame);
        if self.requests[id].ticket.writes() {
            self.backing.mark_dirty(&mut self.engine, home);
        }
        let frame = PageNumber::of(HomeAddr(residence.address(home).0));
        self.send(id, frame, ready);
    }

    /// Starts each fill that has a frame, and evicts until the resident pages are within budget.
    fn move_pages(&mut self, gpu: usize) {
        loop {
            let (handler, frames) = (&mut self.paging[gpu], &self.backing.frames[gpu]);
            let budget = handler.budget;
            let has_room = handler.occupied + handler.evicting < budget.resident + budget.spare;
            let startable = |page: &PageNumber| {
                handler.filling < budget.spare && (has_room || frames.residence(*page).is_some())
            };
            if let Some(page) = handler.faults.front().copied().filter(startable) {
                handler.faults.pop_front();
                handler.filling += 1;
                handler.occupied += u32::from(frames.residence(page).is_none());
                let chunks = if handler.fill == Granularity::Page {
                    Chunks::MAX
                } else {
                    handler.misses[&page].wanted
                };
                let filled = self.backing.fill(&mut self.engine, page, chunks);
                self.engine.signal(filled, Event::Filled(page));
                let frames = &mut self.backing.frames[gpu];
                frames
                    .residence(page)
                    .into_iter()
                    .for_each(|residence| frames.pin(residence.frame));
            } else if let Some(victim) =
                (handler.occupied > budget.resident).then(|| frames.victim()).flatten()
            {
                self.evict(victim);
            } else {
                return;
            }
        }
    }
}
