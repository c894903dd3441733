//! `--fast` leaves calls untimed: those that do not count, and most of those that are like others.
//! `docs/fast.md` gives the method.

mod choice;
mod meter;
mod report;
mod stand_in;
mod stretch;

pub use report::Estimate;

use crate::chip::Effect;
use crate::estimate::{Ledger, Series, Survey};
use meter::Meter;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;
use stretch::Stretch;

#[derive(Clone)]
pub struct Estimator {
    survey: Arc<Survey>,
    /// If so, even a run in which all that counts is timed has an error.
    has_passed_uncounted: bool,
    classes: Vec<Class>,
    /// The calls that are known to be timed, and that have not started.
    due: BTreeSet<u32>,
    /// Every call before this one is timed, so that a sample has the company that it would have.
    timed_until: u32,
    /// The calls in progress that are not timed.
    untimed: u32,
    meter: Meter,
    ledger: Ledger,
    stretch: Option<Stretch>,
    /// By signature, of the launches that will come again.
    repeats: FxHashMap<u64, Repeat>,
    /// The launch whose effects are being recorded.
    recording: Option<u32>,
    stored_effects: usize,
    /// Of the calls that count.
    work: f64,
    untimed_work: f64,
}

#[derive(Clone)]
struct Class {
    /// Its calls that count.
    calls: Vec<u32>,
    /// The first of them that must be timed, and the last that has started.
    due: u32,
    started: u32,
    series: Series,
}

/// The first run of a launch meets another L2 than the later ones, so its effects are not kept.
#[derive(Clone, Default)]
struct Repeat(Option<Arc<Vec<Effect>>>);

impl Estimator {
    pub fn new(survey: Arc<Survey>, windows: &[std::ops::Range<usize>]) -> Self {
        let counts = |call: &u32| {
            let next = windows.partition_point(|window| window.end <= *call as usize);
            windows.get(next).is_some_and(|window| window.contains(&(*call as usize)))
        };
        let classes = survey.classes().iter().map(|class| {
            let calls: Vec<_> = class.calls.iter().copied().filter(counts).collect();
            let series = Series::new(calls.len() as u64);
            Class { due: calls.first().copied().unwrap_or(u32::MAX), started: 0, calls, series }
        });
        let classes: Vec<_> = classes.collect();
        let counted = || classes.iter().flat_map(|class| class.calls.iter().copied());
        let due = classes.iter().filter_map(|class| class.calls.first().copied()).collect();
        Self {
            work: counted().map(|call| survey.call(call).work).sum(),
            untimed_work: 0.0,
            survey,
            has_passed_uncounted: false,
            classes,
            due,
            timed_until: 0,
            untimed: 0,
            meter: Meter::default(),
            ledger: Ledger::default(),
            stretch: None,
            repeats: FxHashMap::default(),
            recording: None,
            stored_effects: 0,
        }
    }

    fn class(&mut self, call: u32) -> &mut Class {
        let number = self.survey.call(call).class.expect("launches and transfers have a class");
        &mut self.classes[number as usize]
    }

    /// Lets so many of a class's next calls go untimed, but never its last. Gives the one after them.
    fn postpone(&mut self, call: u32, stride: u64) -> Option<u32> {
        let class = self.class(call);
        let later = &class.calls[class.calls.partition_point(|&call| call <= class.started)..];
        // A sample just short of the last would be wasted.
        let next = later.get(stride as usize).filter(|_| 4 * later.len() as u64 > 5 * stride);
        let next = next.or(later.last()).copied();
        let old = std::mem::replace(&mut class.due, next.unwrap_or(u32::MAX));
        self.due.remove(&old);
        self.due.extend(next);
        next
    }
}
