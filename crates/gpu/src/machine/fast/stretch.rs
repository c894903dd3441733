//! Leaves stretches of one large call untimed. Its timed blocks or pieces follow each other as if
//! there were none between them, and the call's end is put off by the time of the rest.

use super::super::calls::Work;
use super::super::{Machine, Outcome};
use super::Estimator;
use super::meter::Reading;
use crate::GpuError;
use crate::chip::Unread;
use crate::estimate::{Growth, Interval, Series};
use crate::placement::VA_BLOCK;
use secure::Suite;
use trace::{BlockReader, HostEvent};
use units::Cycles;

#[derive(Clone)]
pub struct Stretch {
    call: u32,
    series: Series,
    /// The blocks or pieces that are timed or passed over together: whole waves, or pairs of pieces.
    unit: u64,
    /// The units that are timed before a sample, while L2 takes on the order that timing gives it.
    settling: u64,
    /// The reading and the progress at which the current sample began. Without, the call is settling.
    began: Option<(Reading, Vec<Progress>)>,
    /// For each GPU's share.
    readers: Vec<BlockReader>,
}

/// Of a transfer, or of one GPU's share of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub started: u64,
    pub left: u64,
    pub work: f64,
}

/// A shorter sample would be mostly noise.
const LEAST_UNIT_WORK: f64 = (128 << 10) as f64;
/// The units that stay timed after a stretch has settled: to sample, and to end.
const RESERVE: u64 = 2;
/// A call is worth sampling if it has so many times the units that one sample takes.
const FEWEST_SAMPLES: u64 = 6;

impl<S: Suite> Machine<S> {
    pub(super) fn plan_stretches(&mut self, estimator: &mut Estimator, id: u32) {
        let (all, wave) = match (&self.calls[&id].work, &self.trace.events[id as usize]) {
            (Work::Transfer(transfer), _) => (transfer.bytes / VA_BLOCK, 2),
            // A block that is passed over would signal no flags.
            (_, HostEvent::Launch(launch)) if launch.has_waits || launch.has_children => return,
            (_, HostEvent::Launch(launch)) => (launch.blocks(), self.block_slots(launch)),
            _ => return,
        };
        let wave_work = estimator.survey.call(id).work * wave as f64 / all.max(1) as f64;
        let unit = wave * (LEAST_UNIT_WORK / wave_work).ceil().max(1.0) as u64;
        let settling = match self.kernel_name(id) {
            Some(_) => {
                // A model's accesses seldom repeat, so fewer of them fill L2.
                let work =
                    self.warming_work() / if self.is_steady(estimator, id) { 4.0 } else { 2.0 };
                (work / (wave_work * (unit / wave) as f64)).ceil() as u64
            }
            None => 1,
        };
        let fewest = if self.is_steady(estimator, id) { 2 } else { FEWEST_SAMPLES };
        if all / unit >= fewest * (settling + RESERVE) && estimator.stretch.is_none() {
            let series = Series::new(all / unit);
            estimator.stretch = Some(Stretch {
                call: id,
                series,
                unit,
                settling,
                began: None,
                readers: Vec::new(),
            });
            // The first wave starts at once.
            self.await_progress(id, wave + settling * unit);
        }
    }

    /// Answers an [`Event::Progress`](crate::event::Event::Progress).
    pub(in crate::machine) fn progress(&mut self, estimator: &mut Estimator, id: u32) -> Outcome {
        let Some(mut stretch) = estimator.stretch.take_if(|it| it.call == id) else {
            return Ok(());
        };
        let mut now = self.progress_of(id);
        let began = stretch.began.take();
        // Another call would take a part of the machine, and would not move on with this one.
        let is_alone = self.active.iter().sum::<u32>() == 1;
        let mut has_passed = false;
        if is_alone {
            let reading = estimator.meter.read(&self.system);
            if let Some((first, earlier)) = began {
                let work =
                    now.iter().zip(&earlier).map(|(now, then)| now.work - then.work).sum::<f64>();
                let mut sample = estimator.sample(work.max(1.0), reading.clone().less(&first));
                sample.growth.set_time(sample.growth.elapsed(), sample.growth.elapsed());
                let (intervals, stride) = stretch.series.measure(sample, 1.0);
                intervals.into_iter().for_each(|interval| self.extend(estimator, id, interval));
                // GPUs that are slower get through fewer blocks.
                let paces: Vec<_> = now
                    .iter()
                    .zip(&earlier)
                    .map(|(now, then)| now.started - then.started)
                    .collect();
                let is_steady = self.is_steady(estimator, id);
                let room = now.iter().zip(&paces).filter_map(|(now, &pace)| {
                    now.left.saturating_sub(is_steady.into()).checked_div(pace)
                });
                let room = room.min().unwrap_or(0);
                let units = match is_steady {
                    true => room,
                    false => room.saturating_sub(stretch.settling + RESERVE).min(stride),
                };
                has_passed = units > 0;
                if has_passed {
                    self.pass_units(estimator, &mut stretch, &paces, units, work)?;
                    now = self.progress_of(id);
                }
            }
            stretch.began = (!has_passed).then(|| (reading, now.clone()));
        }
        let next = if has_passed { stretch.settling * stretch.unit } else { stretch.unit };
        if now.iter().map(|share| share.left).sum::<u64>() > next {
            self.await_progress(id, next);
            estimator.stretch = Some(stretch);
        } else {
            stretch.series.remainder().for_each(|interval| self.extend(estimator, id, interval));
        }
        Ok(())
    }

    fn pass_units(
        &mut self,
        estimator: &mut Estimator,
        stretch: &mut Stretch,
        paces: &[u64],
        units: u64,
        unit_work: f64,
    ) -> Outcome {
        self.freeze(estimator);
        let first = self.system.changes();
        for left in (0..units).rev() {
            let is_far = left as f64 * unit_work >= self.warming_work()
                || self.is_steady(estimator, stretch.call);
            let before = self.system.changes();
            let (work, is_whole) = self.pass_unit(stretch, paces, unit_work, is_far)?;
            estimator.untimed_work += work;
            let changes = self.system.changes().less(before);
            if work == 0.0 || !stretch.series.pass(work, changes).1 || !is_whole {
                break;
            }
        }
        let changes = self.system.changes().less(first);
        self.thaw(estimator);
        if let Some(measurement) = estimator.meter.measurement(stretch.call) {
            measurement.grown.add(&Reading { changes, ..Reading::default() }, 1.0);
        }
        Ok(())
    }

    /// Gives the work that was passed over, and whether that was all of it. A block that makes
    /// changes which no sample had is left to be timed.
    fn pass_unit(
        &mut self,
        stretch: &mut Stretch,
        paces: &[u64],
        unit_work: f64,
        is_far: bool,
    ) -> Result<(f64, bool), GpuError> {
        let id = stretch.call;
        let before: f64 = self.progress_of(id).iter().map(|share| share.work).sum();
        let done =
            |machine: &Self| machine.progress_of(id).iter().map(|it| it.work).sum::<f64>() - before;
        let trace = self.trace.clone();
        let Machine { system, calls, .. } = self;
        let (number, launch) =
            match (calls.get_mut(&id).map(|it| &mut it.work), &trace.events[id as usize]) {
                (Some(Work::Transfer(transfer)), _) => {
                    system.warm_pieces(transfer, paces[0], is_far)?;
                    return Ok((done(self), true));
                }
                (Some(&mut Work::Launch(number)), HostEvent::Launch(launch)) => (number, launch),
                _ => return Ok((0.0, false)),
            };
        stretch.readers.resize_with(paces.len(), || BlockReader::untimed(&trace, number, launch));
        // Units differ in work, so only a kind of change that no sample had stops one.
        let ceiling = self.system.ceiling(stretch.series.limits(4.0 * unit_work));
        let places: Vec<_> = self.system.chip.dispatcher.places(id).collect();
        for turn in 0..paces.iter().copied().max().unwrap_or(0) {
            let shares = places.iter().zip(&mut stretch.readers).zip(paces);
            for ((&place, reader), _) in shares.filter(|&(_, &pace)| turn < pace) {
                let (share, index) = self.system.chip.dispatcher.next_block(place);
                let read = reader.bytes_read();
                let block = Unread::new(self.system.chip.config(), launch, &share, index, reader);
                if is_far && self.system.has_only_caches() {
                    block.reader.skip(&trace, block.number)?;
                } else if self.system.warm_block(block, ceiling)?.is_err() {
                    return Ok((done(self), false));
                }
                self.system.chip.dispatcher.pass_block(place, reader.bytes_read() - read);
            }
        }
        Ok((done(self), true))
    }

    /// Puts off the call's end by an interval's time, and counts the rest of it.
    fn extend(&mut self, estimator: &mut Estimator, id: u32, interval: Interval) {
        let cycles = interval.estimate.duration().round();
        self.call(id).extension += Cycles(cycles as u64);
        estimator.ledger.add(self.kernel_name(id), &interval);
        estimator.ledger.discount(self.kernel_name(id), &Growth::of_time(cycles, cycles));
        if let Some(measurement) = estimator.meter.measurement(id) {
            let mut growth = interval.estimate;
            growth.set_time(0.0, 0.0);
            measurement.grown.growth.add(&growth, 1.0);
            measurement.variance +=
                interval.doubts.iter().map(|it| it.duration().powi(2)).sum::<f64>();
        }
    }

    fn await_progress(&mut self, id: u32, count: u64) {
        match self.calls[&id].work {
            Work::Transfer(_) => self.call(id).pieces_to_progress = count,
            _ => self.system.chip.dispatcher.watched = Some((id, count)),
        }
    }

    fn progress_of(&self, id: u32) -> Vec<Progress> {
        let dispatcher = &self.system.chip.dispatcher;
        match &self.calls[&id].work {
            Work::Transfer(transfer) => {
                let work = crate::estimate::Survey::copy_work(transfer.planned);
                let left = (transfer.bytes - transfer.planned) / VA_BLOCK;
                vec![Progress { started: transfer.planned / VA_BLOCK, left, work }]
            }
            _ => Vec::from_iter(dispatcher.places(id).map(|place| {
                let (share, started) = dispatcher.next_block(place);
                Progress {
                    started,
                    left: share.blocks - started,
                    work: dispatcher.bytes_read(place) as f64,
                }
            })),
        }
    }
}
