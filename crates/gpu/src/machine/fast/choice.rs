//! Chooses the calls to time, and takes samples from them.

use super::super::calls::{Call, Work};
use super::super::children::is_coupled;
use super::super::{Machine, Outcome};
use super::Estimator;
use super::meter::{Measurement, Metered, Reading};
use crate::estimate::{Changes, Quantity, Sample, Surveyed, Timing};
use secure::Suite;
use trace::{HostEvent, Launch};
use units::Cycles;

/// An overflow moves about 64 sectors, so one for this many adds a hundredth to the traffic.
const SECTORS_PER_NEGLIGIBLE_OVERFLOW: f64 = 6400.0;
/// A spoilt sample is taken again in good company if its class returns within so many events.
const LONGEST_COMPANY: u32 = 256;
/// The work before a sample that is timed too, over the sample's own.
const LEAD_UP: f64 = 1.5;
const MANY_WAVES: u64 = 32;
/// Assumed: the deviation of a steady launch's only sample, as a share.
const STEADY_ERROR: f64 = 0.025;

impl Estimator {
    pub(super) fn sample(&self, work: f64, mut grown: Reading) -> Sample {
        self.meter.drop_counted(&mut grown.growth);
        Sample {
            work,
            growth: grown.growth,
            changes: grown.changes,
            negligible_overflows: grown.sectors / SECTORS_PER_NEGLIGIBLE_OVERFLOW,
            ..Sample::default()
        }
    }
}

impl<S: Suite> Machine<S> {
    /// Lends out the estimator, if there is one.
    pub(in crate::machine) fn estimating<T>(
        &mut self,
        act: impl FnOnce(&mut Self, &mut Estimator) -> T,
    ) -> Option<T> {
        let mut estimator = self.estimator.take()?;
        let result = act(self, &mut estimator);
        self.estimator = Some(estimator);
        Some(result)
    }

    /// Starts a launch or a transfer.
    pub(in crate::machine) fn start_or_stand_in(
        &mut self,
        estimator: &mut Estimator,
        id: u32,
    ) -> Outcome {
        let is_counted = self.collector.is_counting();
        let is_launch = matches!(self.calls[&id].work, Work::Launch(_));
        let absent_pages = match &self.calls[&id].work {
            Work::Transfer(transfer) => self.system.absent_pages(transfer),
            _ => None,
        };
        let work = estimator.survey.call(id).work;
        let class = estimator.class(id);
        class.started = class.started.max(id);
        let is_new =
            |page_moves| !class.series.has_like(work, Changes { page_moves, overflows: 0.0 });
        let mut is_due = is_counted
            && (id >= class.due || class.series.is_empty() || absent_pages.is_some_and(is_new));
        let keeps_company = estimator.meter.is_measuring()
            || is_coupled(&self.trace.events[id as usize])
            || is_counted && id < estimator.timed_until
            || self.leads_up(estimator, id);
        estimator.due.remove(&id);
        self.cancel_recording(estimator);
        if !is_due && !keeps_company {
            self.freeze(estimator);
            self.announce(id);
            if self.stand_in(estimator, id, absent_pages)? {
                return Ok(());
            }
            is_due = true;
            self.thaw(estimator);
        } else {
            self.thaw(estimator);
            self.announce(id);
        }
        estimator.meter.split(&self.system, is_due);
        let is_spoilt = estimator.untimed > 0;
        let measurement = Measurement { is_spoilt, absent_pages, ..Measurement::default() };
        let measurement = is_due.then_some(measurement);
        estimator.meter.calls.push(Metered { call: id, is_launch, measurement });
        self.begin_recording(estimator, id);
        self.start_parts(id);
        if is_due {
            self.plan_stretches(estimator, id);
        }
        Ok(())
    }

    /// Follows the end of a launch or a transfer.
    pub(in crate::machine) fn conclude(&mut self, estimator: &mut Estimator, id: u32, call: &Call) {
        let Some(place) = estimator.meter.calls.iter().position(|it| it.call == id) else {
            estimator.untimed -= 1;
            return;
        };
        self.end_recording(estimator, id);
        estimator.meter.split(&self.system, false);
        let Some(measured) = estimator.meter.calls.remove(place).measurement else { return };
        if measured.is_spoilt {
            let next = estimator.postpone(id, 0).filter(|next| next - id <= LONGEST_COMPANY);
            estimator.timed_until = estimator.timed_until.max(next.unwrap_or(0));
            return;
        }
        let now = self.system.chip.engine.now();
        let whole = (now - call.started).0.max(1) as f64;
        let duration = (whole - self.fixed_cycles(call).0 as f64).max(1.0);
        let mut sample = estimator.sample(estimator.survey.call(id).work, measured.grown);
        sample.growth.set_time(duration * (sample.growth.elapsed() / whole).min(1.0), duration);
        sample.error = measured.variance.sqrt() / duration;
        let is_steady = self.is_steady(estimator, id);
        sample.error = sample.error.max(if is_steady { STEADY_ERROR } else { 0.0 });
        let unstaged = measured.staged.map_or(0, |staged| (now - staged).0);
        sample.timing = Timing {
            queued: call.queued.0 as f64 / duration,
            unstaged: unstaged as f64 / duration,
        };
        if let Some(page_moves) = measured.absent_pages {
            sample.changes = Changes { page_moves, overflows: 0.0 };
        }
        if estimator.has_passed_uncounted {
            let moves_pages = self.system.moves_pages();
            estimator.ledger.doubt_warming(self.kernel_name(id), &sample.growth, moves_pages);
            estimator.ledger.add(self.kernel_name(id), &sample.chance());
        }
        let call = estimator.survey.call(id);
        let whole_run = now.0 as f64 * estimator.survey.work() / (call.work_before + call.work);
        let (intervals, stride) = estimator.class(id).series.measure(sample, whole_run);
        intervals.iter().for_each(|it| estimator.ledger.add(self.kernel_name(id), it));
        estimator.postpone(id, stride);
        if is_steady {
            let due = std::mem::replace(&mut estimator.class(id).due, u32::MAX);
            estimator.due.remove(&due);
        }
    }

    /// Whether one sample will do. Nothing that came before can change such a launch by much.
    pub(super) fn is_steady(&self, estimator: &Estimator, id: u32) -> bool {
        estimator.survey.call(id).is_steady && self.system.has_only_caches()
    }

    /// A pageable copy's call returns.
    pub(in crate::machine) fn note_staging(&mut self, id: u32) {
        let now = self.system.chip.engine.now();
        let measurement = self.estimator.as_mut().and_then(|it| it.meter.measurement(id));
        measurement.into_iter().for_each(|measurement| measurement.staged = Some(now));
    }

    /// Comes before untimed work. Until the thaw, nothing that the devices count will stand.
    pub(super) fn freeze(&mut self, estimator: &mut Estimator) {
        if estimator.meter.frozen.is_none() && self.collector.is_counting() {
            self.collector.freeze(&self.system);
            estimator.meter.split(&self.system, false);
            estimator.meter.frozen = Some(estimator.meter.read(&self.system));
        }
        self.system.chip.set_untimed(true);
    }

    /// Comes before anything that is timed.
    pub(in crate::machine) fn thaw(&mut self, estimator: &mut Estimator) {
        self.system.chip.set_untimed(false);
        let Some(frozen) = estimator.meter.frozen.take() else { return };
        self.collector.thaw(&self.system);
        let now = estimator.meter.read(&self.system);
        let mut grown = now.clone().less(&frozen).growth;
        estimator.meter.restart(now);
        let mut changes = grown.clone();
        estimator.meter.drop_counted(&mut grown);
        changes.add(&grown, -1.0);
        estimator.ledger.doubt_warming(None, &changes, true);
        let is_taken_back = |it: &Quantity| matches!(it, Quantity::Run(_) | Quantity::Busy(_));
        estimator.meter.quantities.retain(&mut grown, is_taken_back);
        estimator.ledger.discount(None, &grown);
    }

    /// Whether a call comes just before a sample. Warming leaves caches and frames in a neater order
    /// than blocks that run side by side do, which shows in a launch of few waves.
    fn leads_up(&self, estimator: &Estimator, id: u32) -> bool {
        self.next_due_launch(estimator, id).is_some_and(|(due, launch)| {
            let survey = &estimator.survey;
            let Surveyed { work, work_before, previous_launch, .. } = *survey.call(due);
            let follows =
                id >= previous_launch && survey.call(previous_launch).work <= LEAD_UP * work;
            (follows || work_before - survey.call(id).work_before <= LEAD_UP * work)
                && !self.is_steady(estimator, due)
                && launch.blocks() < MANY_WAVES * self.block_slots(launch)
        })
    }

    pub(super) fn next_due_launch(&self, estimator: &Estimator, id: u32) -> Option<(u32, &Launch)> {
        estimator.due.range(id + 1..).find_map(|&due| match &self.trace.events[due as usize] {
            HostEvent::Launch(launch) => Some((due, launch)),
            _ => None,
        })
    }

    /// The part of a call's duration that does not follow its work.
    pub(super) fn fixed_cycles(&self, call: &Call) -> Cycles {
        let config = self.system.chip.config();
        match &call.work {
            Work::Transfer(transfer) => self.system.start_latency(transfer),
            _ => config.queued_launch_latency() + config.cycles(config.sm.kernel_startup),
        }
    }
}
