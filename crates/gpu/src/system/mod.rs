//! The GPUs together with their host: copies, unified memory, and the pages that move between
//! processors.

mod allocation;
mod driver;
mod duplication;
mod migration;
mod outline;
mod serial_migration;
mod transfer;
mod warming;

pub use driver::DriverStatistics;
pub use migration::MigrationStatistics;
pub use outline::Outline;
pub use transfer::{Job, Transfer};
pub use warming::{Ceiling, Warmed};

use crate::backing::Backing;
use crate::chip::Chip;
use crate::cxl::MissHandler;
use crate::event::Event;
use crate::host::{HostScheme, Load, Overheads, Port, Purpose};
use crate::journal::Track;
use crate::params::FirstTouch;
use crate::peer::{Fabric, REQUEST_HEADER, Sender};
use crate::threads::Thread;
use crate::{GpuConfig, GpuError, Setup};
use driver::Driver;
use engine::{Engine, Planner, Resource, Slab, Stats, Task, statistics};
use migration::Migrations;
use rustc_hash::FxHashMap;
use secure::Suite;
use serial_migration::MigrationQueue;
use std::sync::Arc;
use trace::{AllocKind, Trace};
use units::{Cycles, Node, PAGE, Route, Time, VirtAddr};

statistics! {
    pub struct CopyStatistics {
        /// The data of explicit copies
        BYTES: Bytes = "pcie.copy_bytes",
    }
}

#[derive(Clone)]
pub struct System<S: Suite> {
    pub chip: Chip<S>,
    pub outline: Outline,
    /// Whether the context scheme has encrypted the copies that cross PCIe.
    pub copies_are_sealed: bool,
    host: Option<Box<dyn HostScheme<S>>>,
    seed: u64,
    threads: [Resource; Thread::ALL.len()],
    driver: Driver,
    migrations: Migrations,
    migration_queue: MigrationQueue,
    allocations: FxHashMap<VirtAddr, (u64, AllocKind)>,
    arrivals: Slab<transfer::Arrival>,
    scratch: warming::Scratch,
    copied_bytes: u64,
    /// The routes that the piece of a transfer that is being planned has used.
    routes: Vec<Route>,
}

type Outcome = Result<(), GpuError>;

impl<S: Suite> System<S> {
    pub fn new(setup: Setup<'_, S>, trace: Arc<Trace>) -> Result<Self, GpuError> {
        let (keys, schemes, seed) = (setup.config, setup.schemes.clone(), setup.seed);
        let (config, mut engine) = (GpuConfig::read(keys)?, Engine::default());
        let outline = Outline::of(&trace, &config)?;
        let pages_each = outline.footprint.div_ceil(PAGE * config.gpus() as u64);
        let budget = config.cxl.as_ref().map(|cxl| cxl.budget(pages_each, config.device.capacity));
        let backing = Backing::new(setup, &config, budget, &mut engine)?;
        backing.check_capacity(outline.unmanaged_bytes / config.gpus() as u64)?;
        let peer = (schemes.peer)(keys, config.gpus(), &backing.off_chip.suite)?;
        let fabric = Fabric::new(&config, &mut engine, peer);
        let threads = Thread::ALL.map(|thread| engine.add_resource(thread.name(), 1.0, Cycles(0)));
        let paging =
            config.cxl.as_ref().zip(budget).map(|(cxl, budget)| MissHandler::new(cxl, budget));
        let driver = Driver::new(&config);
        let mut chip = Chip::new(config, trace, (engine, backing, fabric), paging);
        let port = &mut Port { chip: &mut chip, threads, thread: Thread::Application, seed };
        let host = schemes.host.map(|build| build(keys, port)).transpose()?;
        chip.reaches_host = host.is_none();
        chip.counts_accesses = outline.is_spread
            || !chip.config().has_uvm_driver()
            || chip.config().uvm.first_touch == FirstTouch::Remote;
        chip.backing.check_capacity(0)?;
        let migrations = Migrations::new(&chip, &outline);
        let (allocations, copied_bytes, routes) = Default::default();
        Ok(Self {
            chip,
            outline,
            copies_are_sealed: false,
            host,
            seed,
            threads,
            driver,
            migrations,
            migration_queue: MigrationQueue::new(),
            allocations,
            arrivals: Slab::default(),
            scratch: warming::Scratch::default(),
            copied_bytes,
            routes,
        })
    }

    /// Handles the events of the driver and of migrations.
    #[inline]
    pub fn handle(&mut self, event: Event) -> Outcome {
        match event {
            Event::Fault { page, sm } => self.fault(page, sm),
            Event::Driver => return self.drive(),
            Event::BackgroundWork => self.offer_background_work(),
            Event::Worked { thread, activity, cycles } => {
                let now = self.chip.engine.now();
                let time = now - Cycles(cycles.into())..now;
                self.chip.journal.add_activity(Track::Thread(thread), activity, time);
            }
            Event::CopyArrived(id) => self.copy_arrived(id),
            Event::Migrate { page, gpu } => self.migrate(page, gpu.into()),
            Event::Migration(step) => return self.continue_migration(step),
            Event::Landed(id) => return self.landed(id),
            _ => unreachable!("the machine and the chip handle the rest"),
        }
        Ok(())
    }

    /// One of the host scheme's overheads, if there is such a scheme.
    pub fn overhead(&self, which: impl FnOnce(&Overheads) -> Time) -> Option<Cycles> {
        self.host.as_ref().map(|scheme| self.chip.config().cycles(which(&scheme.overheads())))
    }

    /// A launch's latency already covers its command, so this only protects it.
    pub fn send_launch(&mut self, gpu: usize, parameter_bytes: u32) {
        if self.host.is_some() {
            let bytes = parameter_bytes.clamp(1, PAGE as u32);
            let command = Load { addr: VirtAddr(0), bytes, ready: Task::DONE };
            let route = Route { from: Node::CPU, to: Node::gpu(gpu) };
            self.carry(Thread::Application, route, Purpose::Launch, &mut [command]);
        }
    }

    pub fn report(&self, stats: &mut Stats) {
        self.chip.report(stats);
        self.host.iter().for_each(|scheme| scheme.report(stats));
        stats.add(CopyStatistics::BYTES, self.copied_bytes);
        self.migrations.report(self.chip.config(), stats);
        if self.chip.config().has_uvm_driver() {
            self.driver.report(stats);
        }
    }

    pub fn report_timelines(&self, stats: &mut Stats) {
        let driver = self.chip.config().has_uvm_driver().then_some(&self.driver.timeline);
        driver.into_iter().chain(self.chip.fabric.timeline()).for_each(|line| line.report(stats));
    }

    /// How long the driver thread has been at work.
    pub fn driver_cycles(&self) -> u64 {
        self.driver.active_cycles()
    }

    /// How long the driver has had faults to serve.
    pub fn fault_cycles(&self) -> Cycles {
        self.driver.fault_cycles(self.chip.engine.now())
    }

    /// Each transfer is protected once: by the host scheme on PCIe, and else by the peer scheme.
    fn carry(&mut self, thread: Thread, route: Route, purpose: Purpose, loads: &mut [Load]) {
        match self.with_host(thread) {
            _ if route.from == route.to => {}
            Some((scheme, mut port)) if route.is_pcie() => {
                scheme.carry(&mut port, route, purpose, loads)
            }
            _ => {
                let Chip { engine, fabric, .. } = &mut self.chip;
                let is_copy = matches!(purpose, Purpose::Copy) && route.is_pcie();
                let sender = match thread {
                    _ if is_copy && self.copies_are_sealed => Sender::SealedCopy,
                    Thread::Application => Sender::Call,
                    _ => Sender::Kernel,
                };
                self.routes
                    .extend(loads.first().filter(|_| sender != Sender::Kernel).map(|_| route));
                let mut last = None;
                for load in loads {
                    let set_up = match load.follows(last.replace(*load), purpose) {
                        true => Task::DONE,
                        false => fabric.links.set_up_transfer(engine, route, load.ready),
                    };
                    let data = (load.addr, load.bytes);
                    let sent =
                        fabric.post_as(sender, engine, route, data, REQUEST_HEADER, load.ready);
                    load.ready = engine.both(set_up, sent);
                }
            }
        }
    }

    fn with_host(&mut self, thread: Thread) -> Option<(&mut dyn HostScheme<S>, Port<'_, S>)> {
        let port = Port { chip: &mut self.chip, threads: self.threads, thread, seed: self.seed };
        Some((self.host.as_deref_mut()?, port))
    }

    fn work(
        &mut self,
        thread: Thread,
        activity: &'static str,
        cycles: Cycles,
        after: Task,
    ) -> Task {
        Port { chip: &mut self.chip, threads: self.threads, thread, seed: self.seed }
            .work(activity, cycles, after)
    }
}
