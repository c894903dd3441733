//! Finds where an L1 miss must go: to its own L2, to another processor, or to wait for its page.

use super::crossbar::Packet;
use super::{Chip, Outcome, Request};
use crate::event::Event;
use crate::params::{Faults, FirstTouch};
use crate::placement::{Kind, Page};
use engine::{Chain, Planner};
use rustc_hash::FxHashMap;
use secure::Suite;
use trace::AccessKind;
use units::{DeviceAddr, HomeAddr, Node, PAGE, VirtAddr};

#[derive(Clone, Debug, Default)]
pub struct PageWatch {
    /// The lines of requests that wait for each page.
    waiting: FxHashMap<VirtAddr, Vec<Chain>>,
    /// The access counters, by page and GPU.
    counters: FxHashMap<(VirtAddr, Node), u32>,
}

impl PageWatch {
    pub fn awaited(&self) -> usize {
        self.waiting.len()
    }
}

impl<S: Suite> Chip<S> {
    /// Takes the requests for one line.
    #[inline]
    pub(super) fn translate(&mut self, line: Chain, sm: u16, addr: VirtAddr) -> Outcome {
        let place = (self.gpu_of(sm), sm);
        if let Some(tlbs) = &mut self.tlbs {
            let known = tlbs.look_up((&mut self.engine, &mut self.fabric.links), place, addr);
            if !self.engine.is_done(known) {
                self.engine.signal(known, Event::Translated(line));
                return Ok(());
            }
        }
        self.route(line)
    }

    #[inline]
    pub(super) fn route(&mut self, line: Chain) -> Outcome {
        let Request { addr, sm, kind, .. } =
            self.requests[line.front().expect("a line has requests")];
        let own = Node::gpu(self.gpu_of(sm));
        let page = self.backing.placement.touch(addr, own);
        self.backing.check_capacity(0)?;
        if page.arriving || page.owner != own && self.summon(addr.floor(PAGE), &page, sm, line) {
            self.pages.waiting.entry(addr.floor(PAGE)).or_default().push(line);
            return Ok(());
        }
        if page.duplicated && matches!(kind, AccessKind::Store | AccessKind::Atomic) {
            self.backing.placement.edit(addr).duplicated = false;
        }
        match page.home(addr.floor(PAGE)) {
            Some(home) if page.owner == own => self.enter(line, sm, home),
            home => self.access_remotely(line, units::Route { from: own, to: page.owner }, home),
        }
        Ok(())
    }

    /// Hands requests to the GPU that has their page at `start`.
    #[inline]
    pub(super) fn enter(&mut self, mut line: Chain, sm: u16, start: HomeAddr) {
        let Some(first) = line.front() else { return };
        let first = start + self.requests[first].addr.offset(PAGE);
        if !self.paging.is_empty() {
            return self.find_frame(line, sm, start, first);
        }
        let place = self.backing.layout.in_l2(DeviceAddr(first.0));
        while let Some(id) = self.requests.pop(&mut line) {
            let request = &mut self.requests[id];
            request.home = start + request.addr.offset(PAGE);
            request.device = DeviceAddr(request.home.0);
            self.send(id, place);
        }
    }

    /// Queues a request whose device address is known for its L2 slice and set.
    #[inline(always)]
    pub(super) fn send(&mut self, id: u32, (slice, set): (u16, u16)) {
        let request = &mut self.requests[id];
        (request.slice, request.set) = (slice, set);
        if request.remote.is_some() {
            let latency = self.config.l2.crossbar_latency + self.config.l2.latency;
            return self
                .engine
                .schedule(self.engine.now() + latency, Event::Lookup { id, slice, set });
        }
        let packet = Packet { request: id, output: slice, set, ready: request.ready };
        self.to_slices.send(&mut self.engine, request.sm, Event::RequestPort(request.sm), packet);
    }

    pub fn is_awaited(&self, page: VirtAddr) -> bool {
        self.pages.waiting.contains_key(&page)
    }

    /// Maps pages at their new place, and replays the requests that wait for them.
    pub fn land(&mut self, pages: &[VirtAddr]) -> Outcome {
        self.shoot_down(pages);
        pages.iter().for_each(|&page| self.backing.placement.edit(page).arriving = false);
        for page in pages {
            for line in self.pages.waiting.remove(page).unwrap_or_default() {
                self.route(line)?;
            }
        }
        Ok(())
    }

    /// Makes the TLBs and the access counters forget pages, which are in order.
    pub fn shoot_down(&mut self, pages: &[VirtAddr]) {
        let size = self.config.vm.page_size.0;
        for unit in pages.chunk_by(|a, b| a.index(size) == b.index(size)) {
            self.tlbs.iter_mut().for_each(|tlbs| tlbs.shoot_down(unit[0]));
            for gpu in 0..self.config.gpus() {
                self.pages.counters.remove(&(unit[0].floor(size), Node::gpu(gpu)));
            }
        }
    }

    /// Asks for a page that lies elsewhere to be moved, if it should be. Tells whether it will.
    fn summon(&mut self, addr: VirtAddr, page: &Page, sm: u16, line: Chain) -> bool {
        let (gpu, now) = (self.gpu_of(sm), self.engine.now());
        let migrate = Event::Migrate { page: addr, gpu: gpu as u8 };
        let event = match page.kind {
            Kind::Fixed | Kind::Freed => return false,
            _ if page.owner == Node::CPU && !self.is_mapped_on_host(page, gpu) => {
                let by_driver = self.config.uvm.faults == Faults::Driver;
                if by_driver { Event::Fault { page: addr, sm } } else { migrate }
            }
            _ if page.advice.preferred.is_none() && self.count_access(addr, gpu, line) => migrate,
            _ => {
                self.backing.placement.edit(addr).populated = true;
                return false;
            }
        };
        self.engine.schedule(now, event);
        true
    }

    /// Whether a GPU accesses the page directly while the host has it.
    pub fn is_mapped_on_host(&self, page: &Page, gpu: usize) -> bool {
        let advised =
            page.advice.preferred == Some(Node::CPU) || page.advice.accessed_by >> gpu & 1 != 0;
        self.reaches_host && (advised || self.config.uvm.first_touch == FirstTouch::Remote)
    }

    /// Tells whether the counter has reached its threshold.
    fn count_access(&mut self, addr: VirtAddr, gpu: usize, line: Chain) -> bool {
        let (threshold, accesses) = (self.config.spread.threshold, self.remote_accesses(line));
        let unit = addr.floor(self.config.vm.page_size.0);
        let counter = self.pages.counters.entry((unit, Node::gpu(gpu))).or_default();
        let is_due = threshold > 0 && *counter >= threshold;
        *counter = counter.saturating_add(accesses);
        is_due
    }
}
