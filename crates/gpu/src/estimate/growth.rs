//! What some work adds to everything that a machine counts.

use engine::StatisticName;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// The run's cycles. Calls that overlap share them.
    Elapsed,
    /// A call's own cycles.
    Duration,
    /// The cycles for which the driver has faults to serve.
    Faults,
    /// The busy cycles of the unit with this place among the machine's readings.
    Busy(usize),
    /// A count of the whole run, and one that is kept for each kernel.
    Run(StatisticName),
    Kernel(StatisticName),
}

/// Numbers the quantities as they turn up, since a scheme may report one only later.
#[derive(Clone, Debug)]
pub struct Quantities(BTreeMap<Quantity, usize>);

/// An amount for each quantity.
#[derive(Clone, Debug, Default)]
pub struct Growth(Vec<f64>);

const ELAPSED: usize = 0;
const DURATION: usize = 1;

impl Default for Quantities {
    fn default() -> Self {
        Self([(Quantity::Elapsed, ELAPSED), (Quantity::Duration, DURATION)].into())
    }
}

impl Quantities {
    pub fn growth(&mut self, amounts: impl Iterator<Item = (Quantity, u64)>) -> Growth {
        let mut growth = Growth::default();
        for (quantity, amount) in amounts {
            let new = self.0.len();
            *growth.at(*self.0.entry(quantity).or_insert(new)) = amount as f64;
        }
        growth
    }

    pub fn amounts(&self, growth: &Growth) -> impl Iterator<Item = (&Quantity, f64)> {
        self.0.iter().map(|(quantity, &place)| (quantity, growth.get(place)))
    }

    pub fn retain(&self, growth: &mut Growth, is_kept: impl Fn(&Quantity) -> bool) {
        let dropped = self.0.iter().filter(|(quantity, _)| !is_kept(quantity));
        dropped.for_each(|(_, &place)| *growth.at(place) = 0.0);
    }
}

impl Growth {
    pub fn of_time(elapsed: f64, duration: f64) -> Self {
        Self(vec![elapsed, duration])
    }

    pub fn elapsed(&self) -> f64 {
        self.get(ELAPSED)
    }

    pub fn duration(&self) -> f64 {
        self.get(DURATION)
    }

    pub fn set_time(&mut self, elapsed: f64, duration: f64) {
        *self.at(ELAPSED) = elapsed;
        *self.at(DURATION) = duration;
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        self.0.resize(self.0.len().max(other.0.len()), 0.0);
        self.0.iter_mut().zip(&other.0).for_each(|(sum, amount)| *sum += times * amount);
    }

    pub fn times(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|amount| amount * factor).collect())
    }

    fn get(&self, place: usize) -> f64 {
        self.0.get(place).copied().unwrap_or_default()
    }

    fn at(&mut self, place: usize) -> &mut f64 {
        self.0.resize(self.0.len().max(place + 1), 0.0);
        &mut self.0[place]
    }
}
