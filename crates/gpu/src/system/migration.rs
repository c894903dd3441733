//! Moves pages between processors, and evicts VABlocks to make room.

use super::{Outcome, Outline, System};
use crate::GpuConfig;
use crate::chip::Chip;
use crate::event::Event;
use crate::host::{Load, Purpose};
use crate::memory::Cause;
use crate::params::MigrationOrder;
use crate::placement::{Kind, Page, VA_BLOCK, pages};
use crate::threads::Thread;
use engine::{Cache, Planner, Stats, Task, statistics};
use rustc_hash::FxHashMap;
use secure::Suite;
use std::collections::VecDeque;
use units::{Cycles, Node, PAGE, Route, SECTOR, VirtAddr};

statistics! {
    pub struct MigrationStatistics {
        /// The room for managed pages in one GPU
        CAPACITY_BYTES: Bytes = "uvm.capacity_bytes",
        /// 4 KiB pages whose data moved from the host to a GPU, or was copied for a reader there
        PAGES_TO_GPU: Count = "uvm.pages_to_gpu",
        /// 4 KiB pages whose data moved from a GPU to the host, or was copied for a reader there
        PAGES_TO_HOST: Count = "uvm.pages_to_host",
        /// 4 KiB pages whose data moved between GPUs, or was copied for a reader on another
        PAGES_BETWEEN_GPUS: Count = "peer.migrations",
        /// Evicted 2 MiB blocks
        EVICTIONS: Count = "uvm.evictions",
    }
}

#[derive(Clone, Debug)]
pub struct Migrations {
    /// For each GPU, the VABlocks that it has a chunk for, each with its number of pages there.
    /// The least recently migrated is evicted first: the driver does not see hits.
    chunks: Vec<Cache<u32>>,
    capacity: u64,
    /// Pages that will be mapped when their data has arrived.
    landings: FxHashMap<u32, Vec<VirtAddr>>,
    last_landing: u32,
    /// Moves that wait for a chunk.
    deferred: VecDeque<(VirtAddr, usize)>,
    /// Every page that has changed its place, with data or without.
    pub moves: u64,
    to_gpu: u64,
    to_host: u64,
    between_gpus: u64,
    evictions: u64,
}

impl Migrations {
    pub fn new<S: Suite>(chip: &Chip<S>, outline: &Outline) -> Self {
        let (config, gpus) = (chip.config(), chip.config().gpus() as u64);
        let room = chip.backing.room().saturating_sub(outline.unmanaged_bytes / gpus) / VA_BLOCK;
        let ratio = config.uvm.oversubscription.0;
        let wanted = (outline.managed_blocks as f64 / ratio / gpus as f64).round() as u64;
        let capacity = if ratio > 1.0 { wanted.min(room) } else { room }.max(1);
        let ways = if config.has_uvm() { capacity as u32 } else { 1 };
        Self {
            chunks: vec![Cache::growing(ways, outline.managed_blocks as usize); gpus as usize],
            capacity,
            landings: FxHashMap::default(),
            last_landing: 0,
            deferred: VecDeque::new(),
            moves: 0,
            to_gpu: 0,
            to_host: 0,
            between_gpus: 0,
            evictions: 0,
        }
    }

    pub fn count(&mut self, route: Route, pages: usize) {
        self.moves += pages as u64;
        *match (route.from, route.to) {
            (Node::CPU, _) => &mut self.to_gpu,
            (_, Node::CPU) => &mut self.to_host,
            _ => &mut self.between_gpus,
        } += pages as u64;
    }

    pub fn report(&self, config: &GpuConfig, stats: &mut Stats) {
        if config.has_uvm() {
            stats.add(MigrationStatistics::PAGES_TO_GPU, self.to_gpu);
            stats.add(MigrationStatistics::PAGES_TO_HOST, self.to_host);
            stats.add(MigrationStatistics::EVICTIONS, self.evictions);
            stats.add(MigrationStatistics::CAPACITY_BYTES, self.capacity * VA_BLOCK);
        }
        if config.gpus() > 1 {
            stats.add(MigrationStatistics::PAGES_BETWEEN_GPUS, self.between_gpus);
        }
    }
}

impl<S: Suite> System<S> {
    /// Moves a page with no driver, together with the rest of its TLB entry.
    pub(super) fn migrate(&mut self, addr: VirtAddr, gpu: usize) {
        if self.must_wait_for_room(addr, gpu) {
            return self.migrations.deferred.push_back((addr, gpu));
        }
        let (page, size) = (self.page(addr), self.chip.config().vm.page_size.0);
        let is_alike = |other: &Page| other.kind == page.kind && other.owner == page.owner;
        let placement = &self.chip.backing.placement;
        let unit = pages(addr.floor(size), size)
            .filter(|&at| placement.get(at).as_ref().is_some_and(is_alike));
        let to = page.destination(gpu);
        let claimed = self.claim(unit.collect(), (to, false));
        if claimed.is_empty() {
            if !page.arriving {
                self.land_after(Task::DONE, vec![addr]);
            }
        } else if self.migrates_serially() && !self.chip.engine.is_untimed {
            self.queue_migration(claimed, to);
        } else {
            self.move_claimed(claimed, to, Cycles(0));
        }
    }

    /// Gives when the pages can be used, which is `notice` after their data has arrived.
    pub(super) fn move_claimed(&mut self, pages: Vec<VirtAddr>, to: Node, notice: Cycles) -> Task {
        if self.migrates_serially() {
            // MGPUSim also sends a page that has never held data.
            pages.iter().for_each(|&page| self.chip.backing.placement.edit(page).populated = true);
        }
        let latency = self.chip.config().cycles(self.chip.config().spread.migration_latency);
        let start = self.chip.engine.wait(latency, Task::DONE);
        let moved = self.move_pages(Thread::Driver, &pages, to, start);
        let mapped = self.chip.engine.wait(notice, moved);
        self.land_after(mapped, pages);
        mapped
    }

    fn migrates_serially(&self) -> bool {
        self.chip.config().spread.migration == MigrationOrder::Serial
    }

    /// The same while nothing is timed.
    pub(super) fn migrate_at_once(&mut self, addr: VirtAddr, gpu: usize) -> Outcome {
        if self.must_wait_for_room(addr, gpu) {
            return Ok(());
        }
        let earlier = self.migrations.last_landing;
        self.migrate(addr, gpu);
        match self.migrations.last_landing {
            id if id == earlier => Ok(()),
            id => self.landed(id),
        }
    }

    /// Keeps those of some pages that a processor lacks and that are not on their way, and marks
    /// them as on it. A writer may lack a page that it has, since others have copies.
    pub(super) fn claim(
        &mut self,
        mut pages: Vec<VirtAddr>,
        (to, writes): (Node, bool),
    ) -> Vec<VirtAddr> {
        pages.retain(|&addr| {
            let page = self.chip.backing.placement.edit(addr);
            (writes || !page.is_at(to)) && !std::mem::replace(&mut page.arriving, true)
        });
        pages
    }

    pub(super) fn land_after(&mut self, moved: Task, pages: Vec<VirtAddr>) {
        let migrations = &mut self.migrations;
        migrations.last_landing = migrations.last_landing.wrapping_add(1);
        migrations.landings.insert(migrations.last_landing, pages);
        let id = migrations.last_landing;
        let moved = if self.chip.engine.is_untimed { Task::DONE } else { moved };
        self.chip.engine.signal(moved, Event::Landed(id));
    }

    pub(super) fn landed(&mut self, id: u32) -> Outcome {
        let pages = self.migrations.landings.remove(&id).unwrap_or_default();
        self.land(&pages)
    }

    pub(super) fn land(&mut self, pages: &[VirtAddr]) -> Outcome {
        self.chip.land(pages)?;
        while let Some(&(addr, gpu)) = self.migrations.deferred.front()
            && !self.must_wait_for_room(addr, gpu)
        {
            self.migrations.deferred.pop_front();
            self.migrate(addr, gpu);
        }
        Ok(())
    }

    /// If two moves could evict each other's pages before they were used, neither would ever end.
    fn must_wait_for_room(&self, addr: VirtAddr, gpu: usize) -> bool {
        let page = self.page(addr);
        let chunks = &self.migrations.chunks[page.destination(gpu).as_gpu().unwrap_or(gpu)];
        let needs_chunk = page.kind == Kind::Managed && chunks.peek(addr.index(VA_BLOCK)).is_none();
        needs_chunk
            && chunks.next_victim(0).is_some_and(|way| {
                let victim = self.managed(VirtAddr(chunks.tag(way) * VA_BLOCK), VA_BLOCK);
                victim.into_iter().any(|page| self.page(page).arriving)
            })
    }

    /// Moves pages of one VABlock from wherever they are. The task ends when all have been written.
    pub(super) fn move_pages(
        &mut self,
        thread: Thread,
        pages: &[VirtAddr],
        to: Node,
        after: Task,
    ) -> Task {
        let mut moving: Vec<_> =
            pages.iter().copied().filter(|&page| self.page(page).owner != to).collect();
        let Some(&first) = moving.first() else { return after };
        let after = match to.as_gpu().filter(|_| self.page(first).kind == Kind::Managed) {
            Some(gpu) => self.take_chunk(thread, gpu, first, moving.len() as u32, after),
            None => after,
        };
        self.chip.shoot_down(&moving);
        moving.sort_by_key(|&page| self.page(page).owner);
        let mut done = after;
        while let Some(&page) = moving.first() {
            let from = self.page(page).owner;
            let run: Vec<_> = moving
                .drain(..moving.partition_point(|&page| self.page(page).owner == from))
                .collect();
            let moved = self.move_run(thread, &run, Route { from, to }, after);
            done = self.chip.engine.both(done, moved);
        }
        done
    }

    /// The host changes a page that it owns.
    pub(super) fn write_on_host(&mut self, page: VirtAddr) {
        self.collapse(page);
        self.chip.backing.placement.edit(page).populated = true;
        for offset in (0..PAGE).step_by(SECTOR as usize) {
            self.chip.backing.off_chip.auditor.program_write::<S::Sector>(|| page + offset);
        }
        self.host.iter_mut().for_each(|scheme| scheme.on_host(page));
    }

    /// Gives the GPU that had the page, if it was managed.
    pub(super) fn take_from_gpu(&mut self, addr: VirtAddr) -> Option<usize> {
        let page = self.page(addr);
        self.chip.vacate(addr);
        let gpu = page.owner.as_gpu().filter(|_| page.kind == Kind::Managed)?;
        self.leave_chunk(gpu, addr);
        Some(gpu)
    }

    pub(super) fn leave_chunk(&mut self, gpu: usize, addr: VirtAddr) {
        let chunks = &mut self.migrations.chunks[gpu];
        if let Some(way) = chunks.peek(addr.index(VA_BLOCK)) {
            chunks[way] -= 1;
            if chunks[way] == 0 {
                chunks.remove(way);
            }
        }
    }

    pub(super) fn page(&self, addr: VirtAddr) -> Page {
        self.chip.backing.placement.get(addr).expect("only pages that exist are moved")
    }

    fn move_run(&mut self, thread: Thread, pages: &[VirtAddr], route: Route, after: Task) -> Task {
        // A page that has never held data is just cleared, and the receiver may have a copy.
        let is_sent = |page: &Page| page.populated && !page.is_at(route.to);
        let (sent, unsent): (Vec<_>, Vec<_>) = pages.iter().partition(|&&page| {
            let page = self.page(page);
            is_sent(&page) || page.kind == Kind::Spread
        });
        let mut loads: Vec<_> = sent.into_iter().map(|page| self.read_page(page, after)).collect();
        self.carry(thread, route, Purpose::Migration, &mut loads);
        self.migrations.count(route, loads.len());
        self.migrations.moves += unsent.len() as u64;
        if let (Some(gpu), Some(&page)) = (route.from.as_gpu(), unsent.first())
            && let Some((scheme, mut port)) = self.with_host(thread)
        {
            scheme.dropped(&mut port, gpu, page);
        }
        if let Some(scheme) = self.host.as_mut().filter(|_| route.from == Node::CPU) {
            unsent.iter().for_each(|&page| scheme.freed(page));
        }
        let arrivals = loads.into_iter().map(|load| (load.addr, load.ready));
        arrivals.chain(unsent.into_iter().map(|page| (page, after))).fold(
            after,
            |done, (page, arrived)| {
                let placed = self.place(page, route, arrived);
                self.chip.engine.both(done, placed)
            },
        )
    }

    pub(super) fn read_page(&mut self, addr: VirtAddr, after: Task) -> Load {
        let read =
            self.page(addr).home(addr).map(|home| self.chip.dma_read(home, PAGE, Cause::Migration));
        Load {
            addr,
            bytes: PAGE as u32,
            ready: self.chip.engine.both(after, read.unwrap_or_default()),
        }
    }

    fn place(&mut self, addr: VirtAddr, route: Route, arrived: Task) -> Task {
        self.take_from_gpu(addr);
        let page = self.chip.backing.placement.edit(addr);
        let Some(gpu) = route.to.as_gpu() else {
            page.duplicated = false;
            self.host.iter_mut().for_each(|scheme| scheme.on_host(addr));
            return arrived;
        };
        page.duplicated |= route.from == Node::CPU && page.advice.read_mostly && page.populated;
        let home = self.chip.backing.placement.move_in(addr, gpu);
        self.chip.dma_write(home, PAGE, arrived, Cause::Migration)
    }

    /// Makes room at a GPU for more pages of a VABlock.
    pub(super) fn take_chunk(
        &mut self,
        thread: Thread,
        gpu: usize,
        addr: VirtAddr,
        count: u32,
        after: Task,
    ) -> Task {
        let (chunks, block) = (&mut self.migrations.chunks[gpu], addr.index(VA_BLOCK));
        if let Some(way) = chunks.find(block) {
            chunks[way] += count;
            return after;
        }
        let Some((victim, _)) = chunks.replace_oldest(0, block, count).1 else { return after };
        self.migrations.evictions += 1;
        let mut resident = self.managed(VirtAddr(victim * VA_BLOCK), VA_BLOCK);
        resident.iter().for_each(|&page| self.drop_copy(page, gpu));
        resident.retain(|&page| self.page(page).owner == Node::gpu(gpu));
        self.move_pages(thread, &resident, Node::CPU, after)
    }
}
