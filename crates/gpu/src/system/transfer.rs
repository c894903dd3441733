//! The calls that move a range of memory. Each is planned one bounce buffer's worth at a time.

use super::System;
use crate::GpuError;
use crate::event::Event;
use crate::faults::{self, NO_PREFETCH};
use crate::host::{Load, Purpose};
use crate::memory::Cause;
use crate::placement::{Kind, VA_BLOCK};
use crate::threads::Thread;
use engine::{Planner, Task};
use secure::Suite;
use trace::CopyEnd;
use units::{Bytes, Cycles, Node, PAGE, Route, Time, VirtAddr};

#[derive(Clone, Copy, Debug)]
pub enum Job {
    /// An end is absent if it is the host's own memory.
    Copy {
        to: Option<VirtAddr>,
        from: Option<VirtAddr>,
        is_pageable: bool,
    },
    Memset(VirtAddr),
    Prefetch(VirtAddr, Node),
    HostAccess {
        addr: VirtAddr,
        write: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub job: Job,
    pub bytes: u64,
    pub device: usize,
    /// The routes that it has used, and the end of the staging that has been planned.
    pub routes: Vec<Route>,
    pub staged: Task,
    pub planned: u64,
}

/// Some bytes of a copy that lie within one page at each end.
struct Part {
    route: Route,
    load: Load,
    /// Absent if it goes to the host.
    to: Option<VirtAddr>,
}

/// A part that is on its way to a GPU.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    addr: VirtAddr,
    bytes: u32,
    done: Task,
}

impl Transfer {
    pub fn new(job: Job, bytes: u64, device: usize) -> Self {
        Self { job, bytes, device, routes: Vec::new(), staged: Task::DONE, planned: 0 }
    }

    pub fn is_planned(&self) -> bool {
        self.planned == self.bytes
    }

    /// Whether it crosses PCIe as a copy, and if so, whether towards the GPU.
    pub fn crosses_to_gpu(&self) -> Option<bool> {
        let Job::Copy { to, from, .. } = self.job else { return None };
        (to.is_some() != from.is_some()).then_some(to.is_some())
    }
}

impl std::fmt::Display for Transfer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verb = match self.job {
            Job::Copy { .. } => "copy",
            Job::Memset(_) => "set",
            Job::Prefetch(..) => "prefetch",
            Job::HostAccess { write: true, .. } => "write",
            Job::HostAccess { .. } => "read",
        };
        write!(f, "{verb} {}", Bytes(self.bytes))
    }
}

impl<S: Suite> System<S> {
    /// A copy within the host is the host's own computation, so there is nothing to do.
    pub fn copy_job(&self, to: CopyEnd, from: CopyEnd) -> Option<Job> {
        let is_pageable = to == CopyEnd::Pageable || from == CopyEnd::Pageable;
        let [to, from] =
            [to, from].map(|end| if let CopyEnd::Device(addr) = end { Some(addr) } else { None });
        let addr = to.or(from)?;
        let is_managed =
            self.chip.backing.placement.get(addr).is_some_and(|page| page.kind == Kind::Managed);
        Some(match self.outline.manages_all && is_managed && to.and(from).is_none() {
            true => Job::HostAccess { addr, write: to.is_some() },
            false => Job::Copy { to, from, is_pageable },
        })
    }

    /// The time from a call's turn to its first byte.
    pub fn start_latency(&self, transfer: &Transfer) -> Cycles {
        let config = self.chip.config();
        let time = match transfer.job {
            Job::HostAccess { .. } => Time(0),
            Job::Copy { is_pageable, .. } => {
                // The GPU must ask for what it reads from the host.
                let request = u64::from(transfer.crosses_to_gpu() == Some(true))
                    * config.links.pcie_latency.0;
                Time(
                    config.host.copy_latency.0
                        + request
                        + u64::from(is_pageable) * config.host.staging_latency.0,
                )
            }
            _ => config.host.copy_latency,
        };
        config.cycles(time)
    }

    /// Plans up to the end of a VABlock. Gives `None` when nothing is left.
    pub fn next_piece(&mut self, transfer: &mut Transfer) -> Result<Option<Task>, GpuError> {
        let offset = transfer.planned;
        let unaligned = match transfer.job {
            Job::Copy { .. } | Job::Memset(_) => 0,
            Job::Prefetch(addr, _) | Job::HostAccess { addr, .. } => {
                (addr + offset).offset(VA_BLOCK)
            }
        };
        let bytes = (transfer.bytes - offset).min(VA_BLOCK - unaligned);
        if bytes == 0 {
            return Ok(None);
        }
        transfer.planned += bytes;
        let (gpu, ahead) =
            (Node::gpu(transfer.device), |end: Option<VirtAddr>| end.map(|addr| addr + offset));
        let cleared = match transfer.job {
            Job::Copy { to: Some(addr), .. } | Job::Memset(addr) if !self.outline.manages_all => {
                self.populate(addr + offset, bytes, transfer.device)
            }
            _ => Task::DONE,
        };
        let done = match transfer.job {
            Job::Copy { to, from, is_pageable } => {
                let parts = self.read_parts(ahead(to), ahead(from), bytes, gpu);
                self.copy(parts, is_pageable.then_some(&mut transfer.staged))
            }
            Job::Memset(addr) => {
                let mut parts = self.read_parts(Some(addr + offset), None, bytes, gpu);
                parts.iter_mut().for_each(|part| part.route.from = part.route.to);
                self.copy(parts, None)
            }
            Job::Prefetch(addr, to) => self.prefetch(addr + offset, bytes, to),
            Job::HostAccess { addr, write } => self.access_on_host(addr + offset, bytes, write),
        };
        for route in self.routes.drain(..) {
            if !transfer.routes.contains(&route) {
                transfer.routes.push(route);
            }
        }
        self.chip.backing.check_capacity(0)?;
        self.offer_background_work();
        Ok(Some(self.chip.engine.both(done, cleared)))
    }

    /// Stages a pageable copy to a GPU ahead of its turn, which leaves a pinned one.
    pub fn stage_whole(&mut self, transfer: &mut Transfer, after: Task) -> Task {
        if let Job::Copy { is_pageable, .. } = &mut transfer.job {
            *is_pageable = false;
        }
        let config = self.chip.config();
        let time =
            config.host.staging_latency.0 + config.host.staging_bandwidth.time(transfer.bytes).0;
        self.work(Thread::Application, "stage", config.cycles(Time(time)), after)
    }

    /// A GPU does copies and memsets, so the managed pages that they are first to touch start there.
    fn populate(&mut self, addr: VirtAddr, bytes: u64, gpu: usize) -> Task {
        let mut fresh = self.managed(addr, bytes);
        fresh.retain(|&page| !self.page(page).populated && !self.page(page).arriving);
        let place = |page: VirtAddr| self.page(page).advice.preferred.unwrap_or(Node::gpu(gpu));
        let runs =
            fresh.chunk_by(|&a, &b| a.index(VA_BLOCK) == b.index(VA_BLOCK) && place(a) == place(b));
        let runs: Vec<_> = runs.map(|run| (run, place(run[0]))).collect();
        runs.into_iter().fold(Task::DONE, |done, (run, to)| {
            let cleared = self.move_pages(Thread::Application, run, to, Task::DONE);
            self.chip.engine.both(done, cleared)
        })
    }

    /// Each page stays with whichever processor has it.
    fn read_parts(
        &mut self,
        to: Option<VirtAddr>,
        from: Option<VirtAddr>,
        bytes: u64,
        gpu: Node,
    ) -> Vec<Part> {
        let (mut parts, mut offset) = (Vec::new(), 0);
        while offset < bytes {
            let [to, from] = [to, from].map(|end| end.map(|addr| addr + offset));
            let here = to
                .iter()
                .chain(&from)
                .map(|addr| PAGE - addr.offset(PAGE))
                .fold(bytes - offset, u64::min);
            let [(receiver, target), (sender, source)] = [to, from].map(|end| {
                let page = end.map(|addr| (self.chip.backing.placement.touch(addr, gpu), addr));
                page.map_or((Node::CPU, None), |(page, addr)| (page.owner, page.home(addr)))
            });
            if let (Some(addr), None) = (to, target) {
                self.write_on_host(addr.floor(PAGE));
            }
            let ready =
                source.map(|home| self.chip.dma_read(home, here, Cause::Copy)).unwrap_or_default();
            let load = Load { addr: to.or(from).unwrap_or_default(), bytes: here as u32, ready };
            parts.push(Part {
                route: Route { from: sender, to: receiver },
                load,
                to: target.and(to),
            });
            offset += here;
        }
        parts
    }

    /// A pageable copy has `staged`, in which to note when the host has handed over its data.
    fn copy(&mut self, mut parts: Vec<Part>, mut staged: Option<&mut Task>) -> Task {
        parts.sort_by_key(|part| part.route);
        parts.chunk_by(|a, b| a.route == b.route).fold(Task::DONE, |done, parts| {
            let (route, mut loads): (_, Vec<_>) =
                (parts[0].route, parts.iter().map(|part| part.load).collect());
            let crosses = route.from != route.to && route.is_pcie();
            // A host scheme's cipher reads and writes the program's buffer itself.
            let is_staged = crosses && staged.is_some() && self.host.is_none();
            if is_staged && route.from == Node::CPU {
                self.stage(&mut loads);
                // The thread works in order, so the last page ends last.
                staged.iter_mut().for_each(|staged| **staged = loads[loads.len() - 1].ready);
            }
            self.carry(Thread::Application, route, Purpose::Copy, &mut loads);
            if is_staged && route.to == Node::CPU {
                self.stage(&mut loads);
            }
            parts.iter().zip(loads).fold(done, |done, (part, Load { bytes, ready, .. })| {
                self.copied_bytes += u64::from(crosses) * u64::from(bytes);
                let written = part.to.map_or(ready, |addr| self.write_after(addr, bytes, ready));
                self.chip.engine.gather(done, written)
            })
        })
    }

    /// Memory hears of a write only when its data is there. That also keeps the task graph small.
    fn write_after(&mut self, addr: VirtAddr, bytes: u32, arrived: Task) -> Task {
        if self.chip.engine.is_untimed || self.chip.engine.is_done(arrived) {
            return self.write_now(addr, bytes);
        }
        let done = self.chip.engine.promise();
        let id = self.arrivals.insert(Arrival { addr, bytes, done });
        self.chip.engine.signal(arrived, Event::CopyArrived(id));
        done
    }

    pub(super) fn copy_arrived(&mut self, id: u32) {
        let Arrival { addr, bytes, done } = self.arrivals.remove(id);
        let written = self.write_now(addr, bytes);
        self.chip.engine.finish_after(done, written);
    }

    fn write_now(&mut self, addr: VirtAddr, bytes: u32) -> Task {
        self.collapse(addr.floor(PAGE));
        match self.page(addr).home(addr) {
            Some(home) => self.chip.dma_write(home, bytes.into(), Task::DONE, Cause::Copy),
            None => {
                self.write_on_host(addr.floor(PAGE));
                Task::DONE
            }
        }
    }

    fn stage(&mut self, loads: &mut [Load]) {
        let config = self.chip.config().clone();
        for load in loads {
            let cycles = config.cycles(config.host.staging_bandwidth.time(load.bytes.into()));
            load.ready = self.work(Thread::Application, "stage", cycles, load.ready);
        }
    }

    fn prefetch(&mut self, addr: VirtAddr, bytes: u64, to: Node) -> Task {
        let pages = self.managed(addr, bytes);
        if to == Node::CPU {
            for &addr in &pages {
                if !self.page(addr).populated {
                    self.write_on_host(addr);
                }
            }
            return self.fetch(Thread::Application, &pages, (to, false), Task::DONE);
        }
        let claimed = self.claim(pages, (to, false));
        let moved = self.fetch(Thread::Application, &claimed, (to, false), Task::DONE);
        self.land_after(moved, claimed);
        moved
    }

    /// The host's own faults are served by its thread. Each brings back a whole page of
    /// `vm.page_size`, and what the driver prefetches around it.
    fn access_on_host(&mut self, addr: VirtAddr, bytes: u64, write: bool) -> Task {
        let config = self.chip.config();
        let size = config.vm.page_size.0;
        let start = addr.floor(size);
        let mut away = self.managed(start, (addr.0 + bytes).next_multiple_of(size) - start.0);
        away.retain(|&page| {
            self.page(page).owner != Node::CPU && (write || !self.page(page).duplicated)
        });
        let prefetched = self.prefetched_on_host(&away);
        let served = u64::from(config.has_uvm_driver()) * (away.len() + prefetched.len()) as u64;
        let each = config.uvm.preparation.0 + config.uvm.service_time.0;
        let cycles = config.cycles(Time(each * served));
        let prepared = self.work(Thread::Application, "prepare pages", cycles, Task::DONE);
        let taken = self.fetch(Thread::Application, &away, (Node::CPU, write), prepared);
        let more = self.fetch(Thread::Application, &prefetched, (Node::CPU, false), prepared);
        if write {
            self.managed(addr, bytes).into_iter().for_each(|page| self.write_on_host(page));
        }
        self.chip.engine.both(taken, more)
    }

    /// What else comes when the host faults on pages of one VABlock, one after another.
    fn prefetched_on_host(&self, faults: &[VirtAddr]) -> Vec<VirtAddr> {
        let config = self.chip.config();
        let Some(block) = faults.first().map(|page| page.floor(VA_BLOCK)) else {
            return Vec::new();
        };
        let threshold = if config.has_uvm_driver() { config.uvm.threshold } else { NO_PREFETCH };
        let mut tree = faults::tree(&self.chip, block, |_, page| {
            Some(!page.is_at(Node::CPU) || !page.populated)
        });
        let mut brought: Vec<_> = faults
            .iter()
            .flat_map(|page| tree.serve((page.offset(VA_BLOCK) / PAGE) as usize, threshold))
            .map(|index| block + index as u64 * PAGE)
            .filter(|&page| !self.page(page).is_at(Node::CPU))
            .filter(|page| faults.binary_search(page).is_err())
            .collect();
        brought.sort_unstable();
        brought
    }
}
