//! Replays the host's timeline on a GPU. One call ends before the next begins.

use crate::backing::Backing;
use crate::chip::Chip;
use crate::cxl::MissHandler;
use crate::event::Event;
use crate::memory::Builder;
use crate::report::{Ledger, Report};
use crate::transfer::Transfer;
use crate::{GpuConfig, GpuError};
use audit::Auditor;
use engine::Engine;
use engine::config::Config;
use rustc_hash::FxHashMap;
use secure::{Suite, Weakness};
use std::sync::Arc;
use trace::{AllocKind, HostEvent, Trace};
use units::PAGE;

/// What a machine is built from.
pub struct Setup<'a, S> {
    pub config: &'a Config,
    pub scheme: Builder<S>,
    /// Chooses the keys.
    pub seed: u64,
    pub auditor: Auditor,
    pub weakness: Option<Weakness>,
}

/// A replay in progress. A clone is a checkpoint.
#[derive(Clone)]
pub struct Machine<S: Suite> {
    chip: Chip<S>,
    trace: Arc<Trace>,
    /// The host's next event, or one past the end once it has finished.
    next: usize,
    transfer: Transfer,
    ledger: Ledger,
}

impl<S: Suite> Machine<S> {
    pub fn new(setup: Setup<'_, S>, trace: Arc<Trace>) -> Result<Self, GpuError> {
        let (config, footprint) = (GpuConfig::read(setup.config)?, footprint(&trace));
        let budget = config
            .cxl
            .as_ref()
            .map(|cxl| cxl.budget(footprint.div_ceil(PAGE), config.device.capacity));
        let mut engine = Engine::default();
        let backing = Backing::new(setup, &config, budget, &mut engine)?;
        backing.check_capacity(footprint)?;
        engine.schedule(engine.now(), Event::Host);
        let paging =
            config.cxl.as_ref().zip(budget).map(|(cxl, budget)| MissHandler::new(cxl, budget));
        let chip = Chip::new(config, trace.clone(), engine, backing, paging);
        Ok(Self {
            chip,
            trace,
            next: 0,
            transfer: Transfer::default(),
            ledger: Ledger::new(footprint),
        })
    }

    /// Handles one event. Gives false once the program has ended and all its requests have drained.
    #[inline]
    pub fn step(&mut self) -> Result<bool, GpuError> {
        match self.chip.engine.next_event() {
            Some(Event::Host) => self.continue_host()?,
            Some(Event::CopyPage) => self.transfer.next_page(&mut self.chip)?,
            Some(event) => self.chip.handle(event)?,
            None if self.next > self.trace.events.len() && self.chip.is_idle() => return Ok(false),
            None => {
                let (cycle, waiting) = (self.chip.engine.now(), self.chip.waiting());
                let kernel = self.ledger.running().unwrap_or("(none)");
                return Err(GpuError::Replay(format!(
                    "the replay is stuck at cycle {cycle} in kernel {kernel}: {waiting} wait"
                )));
            }
        }
        Ok(true)
    }

    #[inline]
    pub fn auditor(&mut self) -> &mut Auditor {
        &mut self.chip.backing.off_chip.auditor
    }

    pub fn report(&self) -> Report {
        self.ledger.report(&self.chip)
    }

    /// Goes through the host's events up to the next one that takes time.
    fn continue_host(&mut self) -> Result<(), GpuError> {
        self.ledger.end_call(&self.chip);
        loop {
            self.next += 1;
            let Some(event) = self.trace.events.get(self.next - 1) else { return Ok(()) };
            self.transfer = match *event {
                HostEvent::Copy { to, from, bytes, .. } => Transfer::copy(to, from, bytes),
                HostEvent::Memset { addr, bytes, .. } => Transfer::memset(addr, bytes),
                HostEvent::Launch(ref launch) => {
                    let number = self.ledger.begin_kernel(launch, &self.chip);
                    return self.chip.launch(number, launch);
                }
                HostEvent::Alloc { addr, bytes, kind } => {
                    self.chip.backing.placement.allocate(addr, bytes, kind);
                    self.chip.backing.check_capacity(0)?;
                    continue;
                }
                HostEvent::Free { addr } => {
                    self.chip.backing.placement.free(addr);
                    continue;
                }
                _ => continue,
            };
            self.ledger.link_bytes += self.transfer.link_bytes();
            self.transfer.start(&mut self.chip);
            return Ok(());
        }
    }
}

/// The most device and managed memory that the program holds at once, in whole pages.
fn footprint(trace: &Trace) -> u64 {
    let (mut sizes, mut held, mut most) = (FxHashMap::default(), 0u64, 0);
    for event in &trace.events {
        match *event {
            HostEvent::Alloc { addr, bytes, kind: AllocKind::Device | AllocKind::Managed } => {
                let span = bytes.next_multiple_of(units::CHUNK);
                held = held.saturating_add(span) - sizes.insert(addr, span).unwrap_or(0);
                most = most.max(held.min(1 << 56));
            }
            HostEvent::Free { addr } => {
                held = held.saturating_sub(sizes.remove(&addr).unwrap_or(0))
            }
            _ => {}
        }
    }
    most.next_multiple_of(PAGE)
}
