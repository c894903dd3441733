//! Conventional protection, after PSSM (Yuan, Solihin and Zhou, ICS 2021), as Salus describes it in
//! section II-C. Each partition keeps its own metadata, tied to the data's location, so a page that
//! moves is decrypted under one memory's counters and encrypted again under the other's.

use super::partitions::Partitions;
use super::{
    Granularity, Layout, MemoryScheme, Move, Place, evict_through_chip, fill_through_chip,
};
use audit::Sector;
use engine::config::{Config, ConfigError, key};
use engine::{Direction, Stats, Task, params};
use secure::{Bus, Class, CounterFormat, Plaintext, Run, Span, Suite};
use units::{DeviceAddr, Location};

params! {
    pub struct PssmParams {
        /// The bits of a minor counter.
        minor_bits: u32 = key("pssm.minor_bits").within("1", "7").or("7", "Salus, IV-A1: a 32-bit major and 32 minors fill a sector"),
        /// Whether page moves cost nothing in security, as in the baseline of Salus's figure 3.
        free_moves: bool = key("pssm.free_moves").or("false", "Salus, III-C"),
        /// What one dirty bit covers in a page that is cached from CXL memory.
        dirty_tracking: Granularity = key("pssm.dirty_tracking").or("page", "Salus, IV-A4"),
    }
}

/// A major and 32 minors in each sector.
pub const COUNTERS: CounterFormat = CounterFormat {
    groups: 1,
    tag_bits: 0,
    minors: 32,
    minor_field: 7,
    minor_bits: 7,
    sectors_per_minor: 1,
};

#[derive(Clone)]
pub struct Pssm<S: Suite> {
    partitions: Partitions<S>,
    dirty_tracking: Granularity,
    /// With free moves, data is protected as if it always lay at its home address in device memory,
    /// and a move takes only the time of its data.
    stationary: Option<Layout>,
}

impl<S: Suite> Pssm<S> {
    pub fn build(
        config: &Config,
        layout: &Layout,
        bus: &mut Bus<'_, S>,
    ) -> Result<Box<dyn MemoryScheme<S>>, ConfigError> {
        let PssmParams { minor_bits, free_moves, dirty_tracking } = config.read()?;
        let format = CounterFormat { minor_bits, ..COUNTERS };
        let partitions = Partitions::new(config, layout, bus, format, format)?;
        Ok(Box::new(Self {
            partitions,
            dirty_tracking,
            stationary: free_moves.then(|| layout.clone()),
        }))
    }

    /// Where the data is kept, and the time of a copy that should have gone to CXL memory instead.
    fn locate(
        &self,
        bus: &mut Bus<'_, S>,
        span: Span,
        place: Place,
        direction: Direction,
        after: Task,
    ) -> (Location, Task) {
        let Some(layout) = &self.stationary else { return (place.at, Task::DONE) };
        let crossing =
            layout.is_cxl(place.at).then(|| bus.transfer(span, Class::Data, direction, after));
        (layout.device(DeviceAddr(place.home.0)), crossing.unwrap_or_default())
    }
}

impl<S: Suite> MemoryScheme<S> for Pssm<S> {
    fn read(
        &mut self,
        bus: &mut Bus<'_, S>,
        place: Place,
        sectors: u8,
        class: Class,
    ) -> (Run<Plaintext<S>>, Task) {
        let (at, crossing) =
            self.locate(bus, Span { at: place.at, sectors }, place, Direction::Read, Task::DONE);
        let (data, read) = self.partitions.of(at).read(bus, Span { at, sectors }, at, class);
        (data, bus.plan.both(read, crossing))
    }

    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        place: Place,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Task {
        let span = Span { at: place.at, sectors: data.len() as u8 };
        let (at, crossing) = self.locate(bus, span, place, Direction::Write, after);
        let written = self.partitions.of(at).write(bus, at, at, data, after);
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

    fn read_mapping(&mut self, bus: &mut Bus<'_, S>, at: Location) -> (Sector, Task) {
        self.partitions.read_mapping(bus, at)
    }

    fn write_mapping(
        &mut self,
        bus: &mut Bus<'_, S>,
        at: Location,
        value: Sector,
        after: Task,
    ) -> Task {
        self.partitions.write_mapping(bus, at, value, after)
    }

    fn dirty_tracking(&self) -> Granularity {
        self.dirty_tracking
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
        bus.plan.both(done, written)
    })
}
