//! Takes the place of a whole call: warms the machine as it would, and waits as long as its like took.

use super::super::Machine;
use super::super::calls::Work;
use super::{Estimator, Repeat};
use crate::GpuError;
use crate::chip::{Recorder, Unread};
use crate::estimate::{Changes, Growth};
use crate::event::Event;
use crate::system::{Ceiling, Warmed};
use secure::Suite;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use trace::{BlockReader, HostEvent};
use units::{Cycles, LINE};

/// The effects that are kept in all, at 24 bytes each.
const MOST_EFFECTS: usize = 1 << 23;
/// A line's access takes about four bytes of a trace, and most accesses hit.
const WARMING_WORK_PER_LINE: f64 = 16.0;
/// The driver's time for fewer pages follows its number of batches, which only timing can tell.
const FEW_PAGES: f64 = 1024.0;
const UNLIMITED: Changes = Changes { overflows: f64::INFINITY, page_moves: f64::INFINITY };

impl<S: Suite> Machine<S> {
    /// Gives false if the call turned out to be like no sample, so that it must be timed after all.
    pub(super) fn stand_in(
        &mut self,
        estimator: &mut Estimator,
        id: u32,
        absent_pages: Option<f64>,
    ) -> Result<bool, GpuError> {
        let is_counted = self.collector.is_counting();
        let work = estimator.survey.call(id).work;
        let before = self.system.changes();
        let limits = if is_counted { self.limits(estimator, id) } else { UNLIMITED };
        let ceiling = self.system.ceiling(limits);
        let next = self.next_due_launch(estimator, id).map(|(due, _)| due);
        let is_far = self.is_forgotten_by(estimator, id, next);
        let Machine { system, calls, .. } = self;
        if let Some(Work::Transfer(transfer)) = calls.get_mut(&id).map(|call| &mut call.work) {
            system.warm_pieces(transfer, u64::MAX, is_far)?;
        } else if self.warm_launch(estimator, id, ceiling)?.is_err() {
            return Ok(false);
        }
        self.release(id);
        self.system.chip.set_untimed(false);
        if !estimator.meter.calls.is_empty() {
            self.thaw(estimator);
        }
        estimator.untimed += 1;
        estimator.has_passed_uncounted |= !is_counted;
        let mut end = self.system.chip.engine.now();
        let mut unstaged = Cycles(0);
        if is_counted {
            let moved = absent_pages.map(|page_moves| Changes { page_moves, overflows: 0.0 });
            let changes = moved.unwrap_or(self.system.changes().less(before));
            let (sample, is_like) = estimator.class(id).series.pass(work, changes);
            let scale = work / sample.work;
            let duration = (sample.growth.duration() * scale).round();
            let time = Growth::of_time(sample.growth.elapsed() * scale, duration);
            let part = |share: f64| Cycles((share.min(1.0) * duration) as u64);
            end += self.fixed_cycles(&self.calls[&id]) + part(1.0);
            unstaged = part(sample.timing.unstaged);
            self.call(id).queued = part(sample.timing.queued);
            estimator.ledger.discount(self.kernel_name(id), &time);
            estimator.untimed_work += work;
            if !is_like {
                estimator.postpone(id, 0);
            }
        }
        if self.staging.is_some_and(|(staged, _)| staged == id) {
            self.system.chip.engine.schedule(end - unstaged, Event::Staged);
        }
        self.finish_at(id, end);
        Ok(true)
    }

    /// The changes past which a launch is timed after all.
    fn limits(&self, estimator: &mut Estimator, id: u32) -> Changes {
        let work = estimator.survey.call(id).work;
        let series = &estimator.class(id).series;
        let limits = series.limits(work);
        match self.system.chip.config().has_uvm_driver() && series.has_moved_under(FEW_PAGES) {
            true => Changes { page_moves: 0.0, ..limits },
            false => limits,
        }
    }

    /// Records a launch that runs alone, if it has run before and will again.
    pub(super) fn begin_recording(&mut self, estimator: &mut Estimator, id: u32) {
        let call = *estimator.survey.call(id);
        if !matches!(self.calls[&id].work, Work::Launch(_)) {
            return;
        }
        let is_alone = estimator.meter.calls.iter().all(|it| it.call == id);
        if !call.recurs {
            estimator.forget(call.signature);
        } else if let Entry::Vacant(first) = estimator.repeats.entry(call.signature) {
            first.insert(Repeat(None));
        } else if is_alone {
            let room = MOST_EFFECTS.saturating_sub(estimator.stored_effects);
            let remembers = self.system.chip.backing.remembers;
            self.system.chip.recorder =
                Some(Recorder::new(self.system.moves_pages(), remembers, room));
            estimator.recording = Some(id);
        }
    }

    pub(super) fn end_recording(&mut self, estimator: &mut Estimator, id: u32) {
        if estimator.recording.take_if(|recorded| *recorded == id).is_some()
            && let Some(effects) = self.system.chip.recorder.take().and_then(Recorder::finish)
        {
            let signature = estimator.survey.call(id).signature;
            estimator.forget(signature);
            estimator.stored_effects += effects.len();
            estimator.repeats.insert(signature, Repeat(Some(Arc::new(effects))));
        }
    }

    pub(super) fn cancel_recording(&mut self, estimator: &mut Estimator) {
        estimator.recording = None;
        self.system.chip.recorder = None;
    }

    /// So much work leaves nothing in L2 of what came before it.
    pub(super) fn warming_work(&self) -> f64 {
        WARMING_WORK_PER_LINE * (self.system.chip.config().l2.size.0 / LINE) as f64
    }

    /// Whether L2 will hold nothing of one call when another starts.
    fn is_forgotten_by(&self, estimator: &Estimator, id: u32, later: Option<u32>) -> bool {
        let call = estimator.survey.call(id);
        let between =
            |later| estimator.survey.call(later).work_before - call.work_before - call.work;
        later.is_none_or(|later| {
            self.is_steady(estimator, later) || between(later) >= self.warming_work()
        })
    }

    fn warm_launch(&mut self, estimator: &mut Estimator, id: u32, ceiling: Ceiling) -> Warmed {
        let survey = estimator.survey.clone();
        let call = survey.call(id);
        let next = self.next_due_launch(estimator, id).map(|(due, _)| due);
        let is_far = self.is_forgotten_by(estimator, id, next);
        // Whatever a whole turn of the program's loop leaves in L2 is there after any turn.
        let is_turn_early = next.is_some_and(|due| id < survey.earlier_like(due));
        let effects = estimator.repeats.get(&call.signature).and_then(|it| it.0.clone());
        let warmed = match effects.filter(|_| is_far || is_turn_early) {
            _ if is_far && self.system.has_only_caches() => Ok(()),
            Some(effects) => self.system.repeat(&effects, ceiling)?,
            None => {
                self.begin_recording(estimator, id);
                let warmed = self.warm_blocks(id, ceiling)?;
                match warmed {
                    Ok(()) => self.end_recording(estimator, id),
                    Err(_) => self.cancel_recording(estimator),
                }
                warmed
            }
        };
        if !call.recurs {
            estimator.forget(call.signature);
        }
        Ok(warmed)
    }

    /// The GPUs take turns.
    fn warm_blocks(&mut self, id: u32, ceiling: Ceiling) -> Warmed {
        let trace = self.trace.clone();
        let call = &self.calls[&id];
        let (&Work::Launch(number), HostEvent::Launch(launch)) =
            (&call.work, &trace.events[id as usize])
        else {
            return Ok(Ok(()));
        };
        let shares = self.shares(launch, call.device);
        let mut readers = vec![BlockReader::untimed(&trace, number, launch); shares.len()];
        let blocks = shares.iter().map(|share| share.blocks).max().unwrap_or(0);
        // A model's blocks share little, so the last that fill L2 leave it as all of them would.
        let l2 = self.system.chip.config().l2.size.0 as f64;
        let model = launch.model.as_ref().filter(|_| self.system.has_only_caches());
        let remembered = model.map_or(1.0, |model| l2 / model.bytes()[0] as f64);
        for index in blocks.saturating_sub((blocks as f64 * remembered).ceil() as u64)..blocks {
            for (share, reader) in shares.iter().zip(&mut readers).filter(|it| index < it.0.blocks)
            {
                let block = Unread::new(self.system.chip.config(), launch, share, index, reader);
                if let Err(exceeded) = self.system.warm_block(block, ceiling)? {
                    return Ok(Err(exceeded));
                }
            }
        }
        Ok(Ok(()))
    }
}

impl Estimator {
    fn forget(&mut self, signature: u64) {
        let effects = self.repeats.remove(&signature).and_then(|repeat| repeat.0);
        self.stored_effects -= effects.map_or(0, |effects| effects.len());
    }
}
