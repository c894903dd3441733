//! Gives a partition's metadata its channel and its MAC engine, timed as tasks.

use crate::{Bus, Class, Kind, Port, Span, Suite, Weakness};
use audit::Sector;
use engine::{Direction, Resource, Task};
use units::{ChannelId, LINE, LocalAddr, Location, SECTOR};

#[derive(Clone, Copy)]
pub(super) struct Wiring {
    pub channel: ChannelId,
    pub block: u32,
    pub hash: Resource,
    pub speculative: bool,
    /// Whether tree nodes hold counters, whose values decide when they overflow.
    pub has_counting_nodes: bool,
}

pub(super) struct ChannelPort<'a, 'b, S> {
    pub bus: &'a mut Bus<'b, S>,
    pub wiring: Wiring,
}

impl Wiring {
    #[inline]
    pub fn on<'a, 'b, S>(self, bus: &'a mut Bus<'b, S>) -> ChannelPort<'a, 'b, S> {
        ChannelPort { bus, wiring: self }
    }
}

impl<S: Suite> ChannelPort<'_, '_, S> {
    #[inline]
    fn span(&self, block: u64) -> Span {
        let Wiring { channel, block: bytes, .. } = self.wiring;
        let at = Location { channel, addr: LocalAddr(block * u64::from(bytes)) };
        Span { at, sectors: (bytes / SECTOR as u32) as u8 }
    }

    /// A run that is only timed keeps only the bytes that decide what the machine does.
    #[inline]
    fn keeps(&self, kind: Kind) -> bool {
        match kind {
            Kind::Mac => S::HAS_BYTES,
            Kind::Tree => S::HAS_BYTES || self.wiring.has_counting_nodes,
            Kind::Counter | Kind::Table | Kind::Mapping => true,
        }
    }
}

impl<S: Suite> Port for ChannelPort<'_, '_, S> {
    type Ready = Task;

    #[inline]
    fn now(&self) -> Task {
        Task::DONE
    }

    #[inline]
    fn is_ready(&self, task: Task) -> bool {
        self.bus.plan.is_done(task)
    }

    #[inline]
    fn both(&mut self, a: Task, b: Task) -> Task {
        self.bus.plan.both(a, b)
    }

    #[inline]
    fn read(
        &mut self,
        block: u64,
        kind: Kind,
        after: Task,
        bytes: &mut [u8],
        initial: impl Fn(&mut [u8]),
    ) -> Task {
        let span = self.span(block);
        let class = class_of(kind);
        if self.keeps(kind) {
            let mut untouched = None;
            let mut make = || {
                let mut bytes = [0; LINE as usize];
                initial(&mut bytes);
                bytes
            };
            for (index, (at, sector)) in span.locations().zip(bytes.as_chunks_mut().0).enumerate() {
                let first =
                    || -> Sector { untouched.get_or_insert_with(&mut make).as_chunks().0[index] };
                *sector = self.bus.off_chip.auditor.read(at, class.content(), first);
            }
        }
        let after = self.bus.plan.both(self.bus.start, after);
        self.bus.transfer(span, class, Direction::Read, after)
    }

    #[inline]
    fn write(&mut self, block: u64, kind: Kind, bytes: &[u8], after: Task) -> Task {
        let span = self.span(block);
        if self.keeps(kind) {
            let sectors: &[Sector] = bytes.as_chunks().0;
            return self.bus.write(span.at, sectors.iter().copied(), class_of(kind), after);
        }
        self.bus.transfer(span, class_of(kind), Direction::Write, after)
    }

    #[inline]
    fn verify(&mut self, block: u64, passed: bool, read: Task, trusted: Task) -> Task {
        self.bus.check(passed, "tree check", self.span(block).at);
        if self.wiring.speculative {
            self.hash_aside(read);
            return read;
        }
        let hashed = self.hash(read);
        self.bus.plan.both(hashed, trusted)
    }

    #[inline]
    fn hash(&mut self, after: Task) -> Task {
        self.bus.plan.occupy(self.wiring.hash, self.wiring.block, after)
    }

    /// It takes its share of the engine at once, which spares a task.
    #[inline]
    fn hash_aside(&mut self, _after: Task) {
        self.hash(Task::DONE);
    }

    #[inline]
    fn has(&self, weakness: Weakness) -> bool {
        self.bus.has(weakness)
    }
}

#[inline]
fn class_of(kind: Kind) -> Class {
    match kind {
        Kind::Counter | Kind::Table => Class::Counter,
        Kind::Tree => Class::Tree,
        Kind::Mac => Class::Mac,
        Kind::Mapping => Class::Mapping,
    }
}
