//! Reads all that the devices count, and splits its growth among the calls that are being measured.

use super::super::collector;
use crate::cxl::CxlStatistics;
use crate::estimate::{Changes, Growth, Quantities, Quantity};
use crate::system::{MigrationStatistics, System};
use engine::{Statistic, Stats};
use secure::{Class, MetadataStatistics, Suite};
use units::{Cycles, SECTOR};

#[derive(Clone, Default)]
pub struct Meter {
    pub quantities: Quantities,
    /// The reading from which growth has not been given to anything, while any call is measured.
    last: Option<Reading>,
    /// The reading at which untimed work began. What is counted since is to be taken back.
    pub frozen: Option<Reading>,
    /// The timed calls in progress.
    pub calls: Vec<Metered>,
}

#[derive(Clone, Default)]
pub struct Reading {
    pub growth: Growth,
    pub changes: Changes,
    /// The sectors that memory has moved.
    pub sectors: f64,
}

#[derive(Clone)]
pub struct Metered {
    pub call: u32,
    pub is_launch: bool,
    /// Absent if it is timed only to keep others company.
    pub measurement: Option<Measurement>,
}

#[derive(Clone, Default)]
pub struct Measurement {
    pub grown: Reading,
    /// Whether an untimed call overlapped it.
    pub is_spoilt: bool,
    /// Of its estimated stretches, in cycles squared.
    pub variance: f64,
    /// For a migration, the pages that it was to move.
    pub absent_pages: Option<f64>,
    pub staged: Option<Cycles>,
}

/// Untimed work counts these as timed work does, so they are never estimated.
const COUNTED: [Statistic; 9] = [
    MetadataStatistics::COUNTER_OVERFLOWS,
    CxlStatistics::FILLS,
    CxlStatistics::EVICTIONS,
    CxlStatistics::CHUNKS_FILLED,
    CxlStatistics::CHUNKS_WRITTEN_BACK,
    MigrationStatistics::PAGES_TO_GPU,
    MigrationStatistics::PAGES_TO_HOST,
    MigrationStatistics::PAGES_BETWEEN_GPUS,
    MigrationStatistics::EVICTIONS,
];

impl Reading {
    pub fn add(&mut self, other: &Self, times: f64) {
        self.growth.add(&other.growth, times);
        self.changes.overflows += times * other.changes.overflows;
        self.changes.page_moves += times * other.changes.page_moves;
        self.sectors += times * other.sectors;
    }

    pub fn less(mut self, earlier: &Self) -> Self {
        self.add(earlier, -1.0);
        self
    }
}

impl Meter {
    pub fn read<S: Suite>(&mut self, system: &System<S>) -> Reading {
        let each = |stats: Stats, quantity: fn(_) -> Quantity| -> Vec<_> {
            stats.counts().map(|(name, count)| (quantity(name.clone()), count)).collect()
        };
        let units = system.chip.usage().into_iter().enumerate();
        let amounts = each(collector::counts(system), Quantity::Run)
            .into_iter()
            .chain(each(collector::totals(system), Quantity::Kernel))
            .chain(units.map(|(place, (_, busy))| (Quantity::Busy(place), busy.0)))
            .chain([(Quantity::Faults, system.fault_cycles().0)])
            .chain([(Quantity::Elapsed, system.chip.engine.now().0)]);
        let backing = &system.chip.backing;
        let bytes = backing.off_chip.traffic.bytes(0..backing.layout.shapes.len(), &Class::ALL);
        Reading {
            growth: self.quantities.growth(amounts),
            changes: system.changes(),
            sectors: (bytes.iter().sum::<u64>() / SECTOR) as f64,
        }
    }

    pub fn is_measuring(&self) -> bool {
        self.calls.iter().any(|call| call.measurement.is_some())
    }

    pub fn measurement(&mut self, call: u32) -> Option<&mut Measurement> {
        self.calls.iter_mut().find(|it| it.call == call)?.measurement.as_mut()
    }

    /// Comes before the list of calls changes. They share equally what has grown since it last did.
    /// `goes_on` says that a call is about to be measured.
    pub fn split<S: Suite>(&mut self, system: &System<S>, goes_on: bool) {
        if !goes_on && !self.is_measuring() {
            self.last = None;
            return;
        }
        let now = self.read(system);
        let Some(last) = self.last.replace(now.clone()) else { return };
        let grown = now.less(&last);
        let all = self.calls.len() as f64;
        let launches = self.calls.iter().filter(|call| call.is_launch).count() as f64;
        let mut kernels_own = grown.growth.clone();
        self.quantities.retain(&mut kernels_own, |it| matches!(it, Quantity::Kernel(_)));
        for Metered { is_launch, measurement, .. } in &mut self.calls {
            let Some(Measurement { grown: sum, .. }) = measurement else { continue };
            sum.add(&grown, 1.0 / all);
            let share = if *is_launch { 1.0 / launches } else { 0.0 };
            sum.growth.add(&kernels_own, share - 1.0 / all);
        }
    }

    /// Leaves out all since the last [`Self::split`].
    pub fn restart(&mut self, now: Reading) {
        self.last = Some(now);
    }

    pub fn drop_counted(&self, growth: &mut Growth) {
        self.quantities.retain(growth, |quantity| match quantity {
            Quantity::Run(name) => !COUNTED.iter().any(|counted| counted.covers(name)),
            _ => true,
        });
    }
}
