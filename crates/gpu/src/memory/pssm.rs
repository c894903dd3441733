//! Conventional protection, after PSSM (Yuan, Solihin and Zhou, ICS 2021), as Salus describes it in
//! section II-C. Each partition keeps its own metadata, tied to the data's location, so a page that
//! moves is decrypted under one memory's counters and encrypted again under the other's.
//!
//! It adds nothing to the parts, so a scheme that is only a choice of parts extends this one.

use super::{
    Access, Built, Granularity, Layout, MemoryScheme, Move, Partitions, Remembered,
    evict_through_chip, fill_through_chip,
};
use engine::config::{Config, key};
use engine::{Direction, Stats, Task, params};
use secure::{Bus, Class, Opened, Plaintext, Run, Span, Suite};
use units::{DeviceAddr, Location};

params! {
    pub struct PssmParams {
        /// Whether page moves cost nothing in security, as in the baseline of Salus's figure 3.
        free_moves: bool = key("pssm.free_moves").or("false", "Salus, III-C"),
        /// What one dirty bit covers in a page that is cached from CXL memory.
        dirty_tracking: Granularity = key("pssm.dirty_tracking").or("page", "Salus, IV-A4"),
        /// Whether an eviction writes back clean pages too, as where page tables have no dirty bit.
        writes_clean: bool = key("pssm.write_back_clean").or("false", "our reading of Salus, IV-A4: a dirty bit is typical, though some GPUs have none"),
    }
}

#[derive(Clone)]
pub struct Pssm<S: Suite> {
    partitions: Partitions<S>,
    dirty_tracking: Granularity,
    writes_clean: bool,
    /// With free moves, data is protected as if it always lay at its home address in device memory,
    /// and a move takes only the time of its data.
    stationary: Option<Layout>,
}

impl<S: Suite> Pssm<S> {
    pub fn build(config: &Config, layout: &Layout, bus: &mut Bus<'_, S>) -> Built<S> {
        let PssmParams { free_moves, dirty_tracking, writes_clean } = config.read()?;
        let partitions = Partitions::new(config, layout, bus)?;
        Ok(Box::new(Self {
            partitions,
            dirty_tracking,
            writes_clean,
            stationary: free_moves.then(|| layout.clone()),
        }))
    }

    /// Where the data is kept, and the time of a copy that should have gone to CXL memory instead.
    fn locate(
        &self,
        bus: &mut Bus<'_, S>,
        span: Span,
        access: Access,
        direction: Direction,
        after: Task,
    ) -> (Location, Task) {
        let Some(layout) = &self.stationary else { return (access.at, Task::DONE) };
        let crossing =
            layout.is_cxl(access.at).then(|| bus.transfer(span, Class::Data, direction, after));
        (layout.device(DeviceAddr(access.home.0)), crossing.unwrap_or_default())
    }
}

impl<S: Suite> MemoryScheme<S> for Pssm<S> {
    fn read(
        &mut self,
        bus: &mut Bus<'_, S>,
        access: Access,
        sectors: u8,
        class: Class,
    ) -> (Run<Plaintext<S>>, Task) {
        let (at, crossing) =
            self.locate(bus, Span { at: access.at, sectors }, access, Direction::Read, Task::DONE);
        let Opened { data, ready, .. } =
            self.partitions.of(at).read(bus, Span { at, sectors }, class);
        (data, bus.plan.both(ready, crossing))
    }

    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        access: Access,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Task {
        let span = Span { at: access.at, sectors: data.len() as u8 };
        let (at, crossing) = self.locate(bus, span, access, Direction::Write, after);
        let written = self.partitions.of(at).write(bus, at, data, after).done;
        bus.plan.both(written, crossing)
    }

    fn fill(&mut self, bus: &mut Bus<'_, S>, layout: &Layout, page: &Move) -> Task {
        match self.stationary {
            Some(_) => time_only(
                bus,
                page.each(page.chunks)
                    .map(|(home, frame)| (layout.cxl(home), layout.device(frame))),
            ),
            None => fill_through_chip(self, bus, layout, page),
        }
    }

    fn evict(&mut self, bus: &mut Bus<'_, S>, layout: &Layout, page: &Move) -> Task {
        match self.stationary {
            Some(_) => time_only(
                bus,
                page.each(page.dirty).map(|(home, frame)| (layout.device(frame), layout.cxl(home))),
            ),
            None => evict_through_chip(self, bus, layout, page),
        }
    }

    fn remembers(&self) -> Remembered {
        Remembered::Writes
    }

    fn partitions(&mut self) -> Option<&mut Partitions<S>> {
        Some(&mut self.partitions)
    }

    fn dirty_tracking(&self) -> Granularity {
        self.dirty_tracking
    }

    fn writes_back_clean(&self) -> bool {
        self.writes_clean
    }

    fn capacity(&self) -> u64 {
        self.stationary.as_ref().map_or(u64::MAX, Layout::device_bytes)
    }

    fn report(&self, layout: &Layout, stats: &mut Stats) {
        self.partitions.report(layout, stats);
    }
}

fn time_only<S: Suite>(
    bus: &mut Bus<'_, S>,
    moves: impl Iterator<Item = (Location, Location)>,
) -> Task {
    moves.fold(Task::DONE, |done, (from, to)| {
        let read = bus.transfer(Span::chunk(from), Class::Data, Direction::Read, Task::DONE);
        let written = bus.transfer(Span::chunk(to), Class::Data, Direction::Write, read);
        bus.plan.gather(done, written)
    })
}
