//! Copies and memsets, a page at a time. They pass through the scheme like any other access.

use crate::backing::Sectors;
use crate::chip::Chip;
use crate::event::{Event, PageNumber};
use engine::{Planner, Task};
use secure::Suite;
use trace::{CopyEnd, LineAccess};
use units::{CHUNK, Cycles, LINE, PAGE, VirtAddr};

/// Pages in flight: enough to cover the latency of device memory at its full bandwidth.
const WINDOW: u64 = 256;

#[derive(Clone, Debug, Default)]
pub struct Transfer {
    /// The ends that are in the GPU's memory.
    to: Option<VirtAddr>,
    from: Option<VirtAddr>,
    /// Which way it crosses PCIe, if it does.
    link: Option<usize>,
    remaining: u64,
    in_flight: u64,
}

impl Transfer {
    pub fn copy(to: CopyEnd, from: CopyEnd, bytes: u64) -> Self {
        let [to, from] =
            [to, from].map(|end| if let CopyEnd::Device(addr) = end { Some(addr) } else { None });
        let link = (to.is_some() != from.is_some()).then_some(usize::from(from.is_some()));
        // A copy within the host is host computation, which is left out.
        Self {
            to,
            from,
            link,
            remaining: if to.or(from).is_some() { bytes } else { 0 },
            in_flight: 0,
        }
    }

    pub fn memset(addr: VirtAddr, bytes: u64) -> Self {
        Self { to: Some(addr), remaining: bytes, ..Self::default() }
    }

    /// The bytes that will cross PCIe.
    pub fn link_bytes(&self) -> u64 {
        self.link.map_or(0, |_| self.remaining)
    }

    /// [`Event::Host`] follows when it has ended.
    pub fn start<S: Suite>(&mut self, chip: &mut Chip<S>) {
        let config = chip.config();
        let latency = if self.remaining == 0 {
            Cycles(0)
        } else {
            config.sm.clock.cycles(config.host.copy_latency)
        };
        self.in_flight = self.remaining.div_ceil(PAGE).clamp(1, WINDOW);
        (0..self.in_flight)
            .for_each(|_| chip.engine.schedule(chip.engine.now() + latency, Event::CopyPage));
    }

    /// Plans one more page, or notes that one fewer is in flight.
    pub fn next_page<S: Suite>(&mut self, chip: &mut Chip<S>) -> Result<(), crate::GpuError> {
        let Some(anchor) = self.to.or(self.from).filter(|_| self.remaining > 0) else {
            self.in_flight -= 1;
            if self.in_flight == 0 {
                chip.engine.schedule(chip.engine.now(), Event::Host);
            }
            return Ok(());
        };
        let bytes = self.remaining.min(PAGE - anchor.offset(PAGE));
        let mut done = Task::DONE;
        if let Some(from) = self.from {
            done = touch(chip, from, bytes, None)?;
        }
        if let Some(link) = self.link {
            done = chip.engine.occupy(chip.pcie[link], bytes as u32, done);
        }
        if let Some(to) = self.to {
            done = touch(chip, to, bytes, Some(done))?;
        }
        chip.engine.signal(done, Event::CopyPage);
        (self.to, self.from) =
            (self.to.map(|addr| addr + bytes), self.from.map(|addr| addr + bytes));
        self.remaining -= bytes;
        Ok(())
    }
}

/// Reads a range, or writes it once its data has `arrived`. Data stays in the memory that holds it.
fn touch<S: Suite>(
    chip: &mut Chip<S>,
    mut addr: VirtAddr,
    bytes: u64,
    arrived: Option<Task>,
) -> Result<Task, crate::GpuError> {
    let (end, mut done) = (addr + bytes, arrived.unwrap_or_default());
    while addr < end {
        let (home, _) = chip.backing.placement.home(addr);
        chip.backing.check_capacity(0)?;
        let device = chip.backing.device_address(home);
        if arrived.is_some() && device.is_none() {
            // Writing one chunk at home may re-encrypt the whole page there, so none of it may be away.
            chip.evict(PageNumber::of(home));
        }
        let (chunk_end, mut sectors, mut partial): (_, Sectors, Sectors) =
            (end.min(addr.floor(CHUNK) + CHUNK), 0, 0);
        while addr < chunk_end {
            let here = (chunk_end.0 - addr.0).min(LINE - addr.offset(LINE));
            let (line, offset) = (LineAccess::of(addr, here), addr.floor(LINE).offset(CHUNK));
            let overwritten = if arrived.is_some() { line.whole_sectors() } else { 0 };
            let cached = device.map_or(0, |device| {
                chip.copy_through(
                    home.floor(CHUNK) + offset,
                    device.floor(CHUNK) + offset,
                    line.sectors(),
                    overwritten,
                )
            });
            let shift = offset / units::SECTOR;
            sectors |= (line.sectors() & !cached) << shift;
            partial |= (line.sectors() & !cached & !overwritten) << shift;
            addr = addr + here;
        }
        let (chunk, Chip { backing, engine, .. }) = (chip.backing.chunk(home, device), &mut *chip);
        let task = match arrived {
            Some(arrived) => {
                device.into_iter().for_each(|_| backing.mark_dirty(engine, home));
                backing.write(engine, chunk, (sectors, partial), arrived, "a copy")
            }
            None => backing.read(engine, chunk, sectors, "a copy"),
        };
        done = engine.both(done, task);
    }
    Ok(done)
}
