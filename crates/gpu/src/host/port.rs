//! All that a host scheme can reach.

use super::{Load, Purpose};
use crate::GpuConfig;
use crate::chip::Chip;
use crate::event::Event;
use crate::memory::Cause;
use crate::placement::{Kind, pages};
use crate::threads::Thread;
use audit::{Medium, Packet, PacketKind};
use engine::{Direction, Planner, Resource, Task};
use secure::{Suite, Weakness};
use units::{Cycles, Node, Route, SECTOR, VirtAddr};

pub struct Port<'a, S: Suite> {
    pub(crate) chip: &'a mut Chip<S>,
    /// Each serves one unit a cycle.
    pub(crate) threads: [Resource; Thread::ALL.len()],
    /// The one that is calling.
    pub(crate) thread: Thread,
    pub seed: u64,
}

impl<S: Suite> Port<'_, S> {
    pub fn config(&self) -> &GpuConfig {
        self.chip.config()
    }

    pub fn suite(&self) -> &S {
        &self.chip.backing.off_chip.suite
    }

    pub fn plan(&mut self) -> &mut dyn Planner {
        &mut self.chip.engine
    }

    /// A task that ends some cycles after another.
    pub fn wait(&mut self, cycles: Cycles, after: Task) -> Task {
        self.chip.engine.wait(cycles, after)
    }

    /// Keeps the calling thread busy. The timeline shows that as `activity`.
    pub fn work(&mut self, activity: &'static str, cycles: Cycles, after: Task) -> Task {
        self.work_on(self.thread, activity, cycles, after)
    }

    /// As [`Self::work`], on any thread.
    pub fn work_on(
        &mut self,
        thread: Thread,
        activity: &'static str,
        cycles: Cycles,
        after: Task,
    ) -> Task {
        let cycles = cycles.0.try_into().unwrap_or(u32::MAX);
        if cycles == 0 {
            return after;
        }
        let done = self.chip.engine.occupy(self.threads[thread as usize], cycles, after);
        if self.chip.journal.is_kept() {
            let activity = self.chip.journal.activity_number(activity);
            self.chip.engine.signal(done, Event::Worked { thread, activity, cycles });
        }
        done
    }

    /// A load as its sender reads it now.
    pub fn plaintext(&mut self, route: Route, purpose: Purpose, load: &Load) -> Packet<S::Sector> {
        let (auditor, sectors) =
            (&mut self.chip.backing.off_chip.auditor, u64::from(load.bytes).div_ceil(SECTOR));
        let body = match purpose {
            Purpose::Migration => {
                (0..sectors).map(|n| auditor.program_value(load.addr + n * SECTOR)).collect()
            }
            _ => auditor.in_transit(sectors as usize),
        };
        Packet::new(PacketKind::Data, route, load.addr.0, body)
    }

    /// Puts a packet in a bounce buffer, and gives what the receiver finds there.
    pub fn exchange(&mut self, packet: Packet<S::Sector>) -> Option<Packet<S::Sector>> {
        self.chip.backing.off_chip.auditor.transmit(Medium::BounceBuffer, packet).next()
    }

    /// Shows the oracle what the receiver should have got, and what it took.
    pub fn deliver(&mut self, sent: &Packet<S::Sector>, received: Vec<S::Sector>) {
        let auditor = &mut self.chip.backing.off_chip.auditor;
        auditor.receive(sent, &received);
    }

    pub fn cross(&mut self, route: Route, bytes: u32, security_bytes: u32, after: Task) -> Task {
        self.chip.fabric.links.send(&mut self.chip.engine, route, bytes, security_bytes, after)
    }

    /// What PCIe takes to start a transfer, beside the time of its bytes.
    pub fn set_up_transfer(&mut self, route: Route, after: Task) -> Task {
        self.chip.fabric.links.set_up_transfer(&mut self.chip.engine, route, after)
    }

    pub fn check(&mut self, passed: bool, check: &str, route: Route) {
        let off_chip = &mut self.chip.backing.off_chip;
        if !passed && off_chip.weakness != Some(Weakness::UncheckedTags) {
            off_chip.auditor.alarm(check, route);
        }
    }

    pub fn has(&self, weakness: Weakness) -> bool {
        self.chip.backing.off_chip.weakness == Some(weakness)
    }

    /// Sets aside some of a GPU's memory, at addresses that no program has.
    pub fn reserve(&mut self, gpu: usize, addr: VirtAddr, bytes: u64) {
        self.chip.sharing.end();
        for page in pages(addr, bytes) {
            self.chip.backing.placement.create(page, Kind::Fixed, Node::gpu(gpu));
        }
    }

    /// Reads or writes reserved memory on behalf of `gpu`, which may not be the one that has it.
    pub fn access(
        &mut self,
        gpu: usize,
        (addr, bytes): (VirtAddr, u32),
        direction: Direction,
    ) -> Task {
        let chip = &mut *self.chip;
        let page = chip.backing.placement.touch(addr, Node::gpu(gpu));
        let Some(home) = page.home(addr) else { return Task::DONE };
        let route = Route { from: Node::gpu(gpu), to: page.owner };
        let send = |chip: &mut Chip<S>, route: Route, after| match route.from == route.to {
            true => after,
            false => chip.fabric.post(&mut chip.engine, route, (addr, bytes), 0, after),
        };
        if direction == Direction::Write {
            let sent = send(chip, route, Task::DONE);
            return chip.dma_write(home, bytes.into(), sent, Cause::Reserved);
        }
        let read = chip.dma_read(home, bytes.into(), Cause::Reserved);
        send(chip, route.reversed(), read)
    }
}
