//! Finds where an L1 miss must go: to its own L2, to another processor, or to wait for its page.

use super::request::{Miss, Request};
use super::residency::Thrashing;
use super::{Chip, Outcome, remote};
use crate::event::Event;
use crate::placement::{Kind, Page, PageNumber, copy_address};
use engine::{Planner, Task};
use rustc_hash::FxHashMap;
use secure::Suite;
use units::{Cycles, Node, PAGE, VirtAddr};

#[derive(Clone, Debug, Default)]
pub struct PageWatch {
    /// The requests that wait for each page.
    waiting: FxHashMap<VirtAddr, Vec<u32>>,
    /// The access counters, by page and GPU.
    pub counters: FxHashMap<(VirtAddr, Node), u32>,
    pub thrashing: FxHashMap<VirtAddr, Thrashing>,
}

impl PageWatch {
    pub fn awaited(&self) -> usize {
        self.waiting.len()
    }
}

impl<S: Suite> Chip<S> {
    /// Gives a miss's page of device memory if it can go on at once. The miss lies in the future,
    /// and in every other case it waits until then.
    #[inline(always)]
    pub(super) fn translate(&mut self, miss: &Miss, sm: u16, gpu: usize) -> Option<PageNumber> {
        let Miss { line, ticket, ready } = *miss;
        let mut known = Task::at(ready);
        let mut is_prompt = self.paging.is_empty();
        if let Some(tlbs) = &mut self.tlbs {
            // The look-up overlaps L1's.
            let asked = Task::at(ready + Cycles(1) - self.config.l1.latency);
            let parts = (&mut self.engine, &mut self.fabric.links);
            let answered = tlbs.look_up(parts, (gpu, sm), line, asked);
            known = self.engine.both(known, answered);
            is_prompt &= self.engine.end_of(known) == Some(ready);
        }
        let home = is_prompt.then(|| self.backing.placement.settled(line)).flatten();
        let frame = home.filter(|home| home.gpu() == gpu);
        if frame.is_none() {
            let id = self.requests.insert(Request::new(line, ticket, sm));
            self.engine.signal(known, Event::Translated(id));
        }
        frame
    }

    pub(super) fn route(&mut self, id: u32) -> Outcome {
        let Request { line, ticket, sm, .. } = self.requests[id];
        let own = Node::gpu(self.gpu_of(sm));
        if self.sharing.is_on() {
            self.note_touch(line);
        }
        let page = self.backing.placement.touch(line, own);
        self.backing.check_capacity(0)?;
        let is_usable = page.owner == own && !(page.is_duplicated() && ticket.writes());
        match page.home(line) {
            Some(home) if is_usable && !page.arriving => self.enter(id, PageNumber::of(home)),
            _ => self.route_elsewhere(id, &page),
        }
        Ok(())
    }

    /// For a page that the GPU does not simply own.
    fn route_elsewhere(&mut self, id: u32, page: &Page) {
        let Request { line, ticket, sm, .. } = self.requests[id];
        let start = line.floor(PAGE);
        let gpu = self.gpu_of(sm);
        let own = Node::gpu(gpu);
        let accesses = remote::accesses(ticket.sectors());
        let mut waits = page.arriving;
        if self.remote.held.is_some() && !waits && self.is_remote(page, start, gpu, ticket.writes())
        {
            return self.remote.held.iter_mut().for_each(|held| held.push(id));
        }
        if !waits && let Some(event) = self.demand(page, (start, sm), ticket.writes(), accesses) {
            self.engine.signal(Task::DONE, event);
            waits = true;
        }
        if waits {
            return self.pages.waiting.entry(start).or_default().push(id);
        }
        match page.home(start).map(PageNumber::of) {
            Some(home) if page.owner == own => self.enter(id, home),
            _ if page.is_at(own) => self.enter_copy(id, copy_address(line, gpu)),
            home => self.access_remotely(id, units::Route { from: own, to: page.owner }, home),
        }
    }

    /// Whether an access would use a page where it lies, at another processor.
    fn is_remote(&self, page: &Page, addr: VirtAddr, gpu: usize, writes: bool) -> bool {
        let is_fixed = matches!(page.kind, Kind::Fixed | Kind::Freed);
        !page.is_at(Node::gpu(gpu))
            && (is_fixed || self.fault_destination(addr, page, gpu, writes).is_none())
    }

    fn enter_copy(&mut self, id: u32, copy: VirtAddr) {
        self.requests[id].line = copy;
        let home = self.backing.placement.get(copy).and_then(|page| page.home(copy));
        self.enter(id, PageNumber::of(home.expect("a GPU's copy has a home")));
    }

    /// Hands a request to the GPU that has its page.
    #[inline]
    pub(super) fn enter(&mut self, id: u32, home: PageNumber) {
        match self.paging.is_empty() {
            true => self.send(id, home, self.engine.now()),
            false => self.find_frame(id, home),
        }
    }

    /// For each line that a GPU has waiting for a page, whether it writes.
    pub fn waiters(&self, page: VirtAddr, gpu: usize) -> impl Iterator<Item = bool> {
        let requests = self.pages.waiting.get(&page).into_iter().flatten();
        let requests = requests.map(|&id| self.requests[id]);
        requests.filter(move |it| self.gpu_of(it.sm) == gpu).map(|request| request.ticket.writes())
    }

    /// The faults that each GPU raises after a replay: one for each line that waits, up to a limit.
    pub fn raised_faults(&self) -> Vec<u64> {
        let mut lines = vec![0; self.sms.len()];
        for &id in self.pages.waiting.values().flatten() {
            lines[usize::from(self.requests[id].sm)] += 1;
        }
        let raised = |count: &u32| u64::from(self.config.uvm.sm_faults.min(*count));
        lines
            .chunks(self.config.sm.count as usize)
            .map(|sms| sms.iter().map(raised).sum())
            .collect()
    }

    /// Maps pages at their new place, and replays the requests that wait for them.
    pub fn land(&mut self, pages: &[VirtAddr]) -> Outcome {
        self.shoot_down(pages);
        pages.iter().for_each(|&page| self.backing.placement.edit(page).arriving = false);
        pages.iter().try_for_each(|&page| self.replay(page))
    }

    pub fn replay(&mut self, page: VirtAddr) -> Outcome {
        let requests = self.pages.waiting.remove(&page).unwrap_or_default();
        requests.into_iter().try_for_each(|id| self.route(id))
    }

    pub fn forget_moves(&mut self, page: VirtAddr) {
        self.pages.thrashing.remove(&page);
    }

    /// Makes the TLBs and the access counters forget pages, which are in order.
    pub fn shoot_down(&mut self, pages: &[VirtAddr]) {
        let size = self.config.vm.page_size.0;
        for unit in pages.chunk_by(|a, b| a.index(size) == b.index(size)) {
            self.tlbs.iter_mut().for_each(|tlbs| tlbs.shoot_down(unit[0]));
            if self.sharing.is_on() {
                self.note_shoot_down(unit[0].floor(size), size);
            }
            for gpu in 0..self.config.gpus() {
                self.pages.counters.remove(&(unit[0].floor(size), Node::gpu(gpu)));
            }
        }
    }
}
