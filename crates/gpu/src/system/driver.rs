//! The UVM driver's thread. It sleeps, prepares a batch of faults, services it, and replays.
//!
//! A replay flushes the fault buffer, and unserved warps fault again at once. That leaves the
//! buffer as it was but for the served entries, which is how it is modelled. Under confidential
//! computing the GPU's firmware must first encrypt every one of those faults for the driver.

use super::{Outcome, System};
use crate::GpuConfig;
use crate::event::Event;
use crate::faults::{self, Demand, Fault, Trees};
use crate::host::{DriverPhase, DriverView, Port};
use crate::journal::Track;
use crate::threads::Thread;
use engine::{Planner, Stats, Task, Timeline, statistics};
use rustc_hash::FxHashSet;
use secure::Suite;
use std::collections::VecDeque;
use units::{Cycles, Node, PAGE, Time, VirtAddr};

statistics! {
    pub struct DriverStatistics {
        /// Fault-buffer entries that were fetched
        FAULTS: Count = "uvm.faults",
        /// The faults that the GPU's firmware encrypted for the driver, if `cc.fault_time` gives
        /// that a cost
        RELAYED_FAULTS: Count = "uvm.relayed_faults",
        /// Batches of faults
        BATCHES: Count = "uvm.batches",
        /// The 4 KiB pages that the batches brought
        BATCH_PAGES: Count = "uvm.batch_pages",
        /// The 2 MiB blocks of each batch, summed
        BATCH_BLOCKS: Count = "uvm.batch_blocks",
        /// The driver's phases. Handling is preparation and service.
        PHASE_CYCLES: Cycles = "uvm.{delay,preparation,service,handling}_cycles",
    }
}

#[derive(Clone, Debug)]
pub struct Driver {
    pub timeline: Timeline,
    phase: DriverPhase,
    /// When the phase began.
    since: Cycles,
    /// Each SM's TLB reports a page once, so a page may be there many times.
    buffer: VecDeque<Fault>,
    reported: FxHashSet<Fault>,
    /// The batch: the pages of each VABlock, and where they go. The first `serviced` have begun.
    jobs: Vec<(Demand, Vec<VirtAddr>)>,
    faulted: Vec<VirtAddr>,
    serviced: usize,
    /// The last job that began, and all of them.
    moving: [Task; 2],
    /// What the host scheme is doing in the background, which cannot be preempted.
    background: Task,
    counts: Counts,
}

#[derive(Clone, Debug, Default)]
struct Counts {
    faults: u64,
    relayed_faults: u64,
    blocks: u64,
    batches: u64,
    pages: u64,
    preparation: u64,
    service: u64,
    delay: u64,
    /// The host scheme's background work on the driver's thread.
    background: u64,
}

impl Driver {
    pub fn new(config: &GpuConfig) -> Self {
        Self {
            timeline: Timeline::new(
                config.report.timeline,
                ["batches", "batch_pages", "buffer_entries"],
            ),
            phase: DriverPhase::Asleep,
            since: Cycles(0),
            serviced: 0,
            background: Task::DONE,
            buffer: VecDeque::new(),
            reported: FxHashSet::default(),
            jobs: Vec::new(),
            faulted: Vec::new(),
            moving: [Task::DONE; 2],
            counts: Counts::default(),
        }
    }

    pub fn active_cycles(&self) -> u64 {
        self.counts.preparation + self.counts.service + self.counts.background
    }

    pub fn report(&self, stats: &mut Stats) {
        let counts = &self.counts;
        stats.add(DriverStatistics::FAULTS, counts.faults);
        stats.add(DriverStatistics::RELAYED_FAULTS, counts.relayed_faults);
        stats.add(DriverStatistics::BATCH_BLOCKS, counts.blocks);
        stats.add(DriverStatistics::BATCHES, counts.batches);
        stats.add(DriverStatistics::BATCH_PAGES, counts.pages);
        stats.add(DriverStatistics::PHASE_CYCLES.of(["delay"]), counts.delay);
        stats.add(DriverStatistics::PHASE_CYCLES.of(["preparation"]), counts.preparation);
        stats.add(DriverStatistics::PHASE_CYCLES.of(["service"]), counts.service);
        stats.add(
            DriverStatistics::PHASE_CYCLES.of(["handling"]),
            counts.preparation + counts.service,
        );
    }

    pub fn fault_cycles(&self, now: Cycles) -> Cycles {
        let current = if self.phase == DriverPhase::Asleep { Cycles(0) } else { now - self.since };
        current + Cycles(self.counts.delay + self.counts.preparation + self.counts.service)
    }
}

impl<S: Suite> System<S> {
    pub(super) fn fault(&mut self, page: VirtAddr, sm: u16) {
        if self.driver.reported.insert((page, sm)) {
            self.driver.buffer.push_back((page, sm));
            self.await_batch();
        }
    }

    pub(super) fn drive(&mut self) -> Outcome {
        let next = match self.driver.phase {
            DriverPhase::Waiting => self.relay().unwrap_or_else(|| self.prepare()),
            DriverPhase::Relaying => self.prepare(),
            DriverPhase::Preparing => {
                self.enter(DriverPhase::Servicing);
                self.driver.background
            }
            DriverPhase::Servicing => self.service(),
            DriverPhase::Replaying | DriverPhase::Asleep => return self.replay(),
        };
        self.chip.engine.signal(next, Event::Driver);
        self.offer_background_work();
        Ok(())
    }

    /// Lets the host scheme begin a piece of background work, unless one is under way.
    pub(super) fn offer_background_work(&mut self) {
        let Self { chip, host: Some(scheme), driver, threads, seed, .. } = self else { return };
        if chip.engine.is_untimed || !chip.engine.is_done(driver.background) {
            return;
        }
        let own_thread = threads[Thread::Driver as usize];
        let before = chip.engine.busy_time(own_thread);
        let view = DriverView { phase: driver.phase, fault_buffer: &driver.buffer };
        let port = &mut Port { chip, threads: *threads, thread: Thread::Driver, seed: *seed };
        if let Some(work) = scheme.work_in_background(port, view) {
            driver.counts.background += (chip.engine.busy_time(own_thread) - before).0;
            driver.background = work;
            chip.engine.signal(work, Event::BackgroundWork);
        }
    }

    /// Serves one fault as a batch of its own, while nothing is timed.
    pub(super) fn serve_at_once(&mut self, addr: VirtAddr, gpu: usize, writes: bool) -> Outcome {
        let mut trees = Trees::default();
        trees.add_access(&self.chip, (addr, gpu), || writes);
        for (demand, pages) in self.claim_wanted(trees) {
            // A scheme hears of one batch at a time.
            let is_told = self.driver.phase == DriverPhase::Asleep;
            self.host.iter_mut().filter(|_| is_told).for_each(|it| _ = it.batch_began(&pages));
            self.note_peer_moves(&pages, demand.0);
            self.fetch(Thread::Driver, &pages, demand, Task::DONE);
            self.host.iter_mut().filter(|_| is_told).for_each(|scheme| scheme.batch_ended());
            self.land(&pages)?;
        }
        Ok(())
    }

    fn claim_wanted(&mut self, trees: Trees) -> Vec<(Demand, Vec<VirtAddr>)> {
        let jobs = trees.into_blocks().map(|((demand, block), tree)| {
            let wanted = tree.wanted(faults::threshold(&self.chip, demand, block));
            (demand, self.claim(wanted.map(|page| block + page as u64 * PAGE).collect(), demand))
        });
        jobs.collect()
    }

    fn note_peer_moves(&mut self, pages: &[VirtAddr], to: Node) {
        for &addr in pages {
            let page = self.page(addr);
            if page.owner != Node::CPU && to != Node::CPU && !page.advice.read_mostly {
                self.chip.note_peer_move(addr, to);
            }
        }
    }

    fn enter(&mut self, phase: DriverPhase) {
        let (now, driver) = (self.chip.engine.now(), &mut self.driver);
        let (since, counts) = (std::mem::replace(&mut driver.since, now), &mut driver.counts);
        let (name, count) = match std::mem::replace(&mut driver.phase, phase) {
            DriverPhase::Asleep => return,
            DriverPhase::Waiting => ("wait for a batch", &mut counts.delay),
            DriverPhase::Relaying => ("encrypt the faults", &mut counts.delay),
            DriverPhase::Preparing => ("prepare the batch", &mut counts.preparation),
            DriverPhase::Servicing | DriverPhase::Replaying => {
                ("service the batch", &mut counts.service)
            }
        };
        *count += (now - since).0;
        self.chip.journal.extend(Track::FaultBatches, name, since..now);
    }

    fn await_batch(&mut self) {
        if self.driver.phase == DriverPhase::Asleep && !self.driver.buffer.is_empty() {
            let (now, config) = (self.chip.engine.now(), self.chip.config());
            let due = now + config.cycles(config.uvm.batch_delay);
            self.enter(DriverPhase::Waiting);
            self.chip.engine.schedule(due, Event::Driver);
        }
        self.offer_background_work();
    }

    /// Gives when the firmware has passed the faults on, if the scheme needs that.
    fn relay(&mut self) -> Option<Task> {
        let each = self.overhead(|added| added.fault).filter(|&cycles| cycles > Cycles(0))?;
        let raised = self.chip.raised_faults();
        self.enter(DriverPhase::Relaying);
        self.driver.counts.relayed_faults += raised.iter().sum::<u64>();
        // Each GPU has its own firmware.
        let cycles = each.0 * raised.into_iter().max().unwrap_or(0);
        Some(self.chip.engine.wait(Cycles(cycles), Task::DONE))
    }

    /// Fetches a batch, and decides what it will move. Gives the end of the preparation.
    fn prepare(&mut self) -> Task {
        let (now, params) = (self.chip.engine.now(), self.chip.config().uvm.clone());
        self.enter(DriverPhase::Preparing);
        let entries = self.driver.buffer.len();
        let mut trees = Trees::default();
        let batch: Vec<_> =
            self.driver.buffer.drain(..entries.min(params.batch_size as usize)).collect();
        for &fault in &batch {
            self.driver.reported.remove(&fault);
            trees.add(&self.chip, fault);
        }
        self.driver.jobs = self.claim_wanted(trees);
        self.driver.faulted = batch.iter().map(|fault| fault.0).collect();
        let driver = &mut self.driver;
        let pages: Vec<_> = driver.jobs.iter().flat_map(|(_, pages)| pages).copied().collect();
        let count = pages.len() as u64;
        driver.counts.faults += batch.len() as u64;
        driver.counts.batches += 1;
        driver.counts.pages += count;
        [1, count, entries as u64]
            .into_iter()
            .enumerate()
            .for_each(|(name, n)| driver.timeline.add(now, name, n));
        let delay = self.host.as_mut().map_or(Cycles(0), |scheme| scheme.batch_began(&pages));
        let time = params.entry_time.0 * batch.len() as u64 + params.preparation.0 * count;
        let preparation = self.chip.config().cycles(Time(time));
        // This queues behind any background work on the driver's own thread.
        self.work(Thread::Driver, "prepare pages", delay + preparation, Task::DONE)
    }

    /// Begins the next job. Gives when to go on: one job is always planned ahead of the link.
    fn service(&mut self) -> Task {
        let [last, all] = self.driver.moving;
        let Some((demand @ (to, _), mut pages)) =
            self.driver.jobs.get(self.driver.serviced).cloned()
        else {
            self.enter(DriverPhase::Replaying);
            let command = self.chip.config().cycles(self.chip.config().links.pcie_latency);
            return self.chip.engine.wait(command, all);
        };
        // A stream may have freed some since the batch was prepared.
        pages.retain(|&page| self.page(page).arriving);
        self.note_peer_moves(&pages, to);
        let added = self.overhead(|added| added.block).unwrap_or_default();
        let config = self.chip.config();
        let own = config.cycles(Time(config.uvm.service_time.0 * pages.len() as u64));
        let ready = self.work(Thread::Driver, "prepare pages", added + own, Task::DONE);
        let moved = self.fetch(Thread::Driver, &pages, demand, ready);
        self.driver.counts.blocks += 1;
        self.driver.serviced += 1;
        self.driver.moving = [moved, self.chip.engine.both(all, moved)];
        last
    }

    fn replay(&mut self) -> Outcome {
        self.enter(DriverPhase::Asleep);
        self.driver.serviced = 0;
        self.host.iter_mut().for_each(|scheme| scheme.batch_ended());
        // Advice or another call may have settled a fault, and left the batch nothing to move.
        for page in std::mem::take(&mut self.driver.faulted) {
            if !self.page(page).arriving {
                self.chip.replay(page)?;
            }
        }
        for (_, pages) in std::mem::take(&mut self.driver.jobs) {
            self.land(&pages)?;
        }
        let Driver { buffer, reported, .. } = &mut self.driver;
        buffer.retain(|fault @ &(page, sm)| {
            self.chip.waiters(page, self.chip.gpu_of(sm)).next().is_some()
                || !reported.remove(fault)
        });
        self.await_batch();
        Ok(())
    }
}
