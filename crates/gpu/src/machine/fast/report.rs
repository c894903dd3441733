//! Adds the estimates to a run's counts, and works out each statistic's error.

use super::super::{Machine, Report};
use super::Estimator;
use crate::estimate::REPLICATES;
use engine::{Stat, Stats};
use secure::Suite;
use serde::Serialize;

/// Marks a report whose statistics are estimates.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// Of all the work that counts. A kernel has none of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_share: Option<f64>,
    /// For each statistic that is not certain, how far off it may be in either direction.
    pub errors: Stats,
}

/// An error is so many standard deviations.
const DEVIATIONS: f64 = 2.0;

impl<S: Suite> Machine<S> {
    pub(in crate::machine) fn estimated_report(&self, estimator: &Estimator) -> Report {
        let mut ledger = estimator.ledger.clone();
        for class in &estimator.classes {
            let kernel = class.calls.first().and_then(|&call| self.kernel_name(call));
            class.series.remainder().for_each(|interval| ledger.add(kernel, &interval));
        }
        let report = |replicate| {
            self.corrected_report(|collector, usage| {
                for (kernel, growth) in ledger.corrections(replicate) {
                    for (quantity, amount) in estimator.meter.quantities.amounts(&growth) {
                        collector.correct(kernel, quantity, amount);
                        usage.correct(kernel.is_some(), quantity, amount);
                    }
                }
            })
        };
        let mut best = report(None);
        let replicates: Vec<_> = (0..REPLICATES).map(|replicate| report(Some(replicate))).collect();
        for (index, kernel) in best.kernels.iter_mut().enumerate() {
            let errors =
                errors(&kernel.stats, replicates.iter().map(|it| &it.kernels[index].stats));
            kernel.estimate = Some(Estimate { timed_share: None, errors });
        }
        let errors = errors(&best.stats, replicates.iter().map(|it| &it.stats));
        let timed_share = 1.0 - (estimator.untimed_work / estimator.work.max(1.0)).min(1.0);
        Report { estimate: Some(Estimate { timed_share: Some(timed_share), errors }), ..best }
    }
}

fn errors<'a>(best: &Stats, replicates: impl Iterator<Item = &'a Stats> + Clone) -> Stats {
    let mut errors = Stats::default();
    for (name, value) in best.values() {
        let others = replicates.clone().filter_map(|stats| engine::Lookup::find(name, stats));
        let squares: f64 = others.map(|other| (Stat::number(other) - value).powi(2)).sum();
        if squares > 0.0 {
            errors.set(name.clone(), DEVIATIONS * (squares / REPLICATES as f64).sqrt());
        }
    }
    errors
}
