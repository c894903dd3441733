//! Like pieces of work, of which some are timed. Those between two samples cost the mean of both.

use super::{Growth, scramble};

/// Lasting changes to a machine that cost time. Untimed work makes them too, so they are known
/// for every piece, and a piece is priced only by a sample that made about as many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Changes {
    pub overflows: f64,
    pub page_moves: f64,
}

/// The parts of a call's duration that the machine needs in order to stand in for it, as shares.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// A launch's wait behind other kernels.
    pub queued: f64,
    /// What is left of a pageable copy when its call returns.
    pub unstaged: f64,
}

/// A piece that was timed.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub work: f64,
    pub growth: Growth,
    pub changes: Changes,
    /// So few overflows would not show in its time.
    pub negligible_overflows: f64,
    pub timing: Timing,
    /// Its standard error as a share, if parts of it were themselves estimated.
    pub error: f64,
}

/// The cost of some untimed pieces, with the independent deviations that it may have.
#[derive(Clone, Debug)]
pub struct Interval {
    pub estimate: Growth,
    pub moves_pages: bool,
    pub doubts: Vec<Growth>,
}

#[derive(Clone, Debug)]
pub struct Series {
    /// The latest of each kind, oldest first, each with the work that it has priced since.
    samples: Vec<(Sample, f64)>,
    /// The work and the changes of untimed pieces that were like no sample.
    strays: Vec<(f64, Changes)>,
    pieces: u64,
    /// The share by which the last samples' times differed, and how many have been compared.
    spread: f64,
    compared: u64,
    /// The squares of all those shares but the first, summed.
    squares: f64,
    stride: u64,
}

/// The standard error that a run aims at.
const TARGET: f64 = 0.015;
/// A series counts as at least this share of its run.
const LEAST_SHARE: f64 = 0.01;
const MOST_KINDS: usize = 8;
/// Changes count as alike within this share, besides the scatter of any count.
const LIKE_CHANGES: f64 = 0.25;
/// Samples that differ by less than this have settled, and the stride grows fast.
const SETTLED: f64 = 0.05;
const FAST_GROWTH: u64 = 16;
/// So many comparisons show that a series will not settle, but only scatters.
const MOST_UNSETTLED: u64 = 3;

impl Changes {
    pub fn less(self, earlier: Self) -> Self {
        Self {
            overflows: self.overflows - earlier.overflows,
            page_moves: self.page_moves - earlier.page_moves,
        }
    }
}

impl Sample {
    /// How far its own cost may be from that after an exact run's history, by chance alone.
    pub fn chance(&self) -> Interval {
        let doubts = vec![self.growth.times(SETTLED)];
        Interval { estimate: Growth::default(), moves_pages: false, doubts }
    }

    fn is_like(&self, work: f64, changes: Changes) -> bool {
        let scale = work / self.work;
        let are_near = |own: f64, other: f64, slack: f64| {
            (own * scale - other).abs() <= LIKE_CHANGES * other.max(own * scale) + slack
        };
        let Changes { overflows, page_moves } = self.changes;
        // One fault can outlast a kernel, so none is unlike any.
        let scatter = (page_moves * scale).min(changes.page_moves).sqrt();
        are_near(overflows, changes.overflows, self.negligible_overflows * scale)
            && are_near(page_moves, changes.page_moves, scatter)
    }

    /// How unlike its changes are, as the sum of the logarithms of their ratios.
    fn distance(&self, work: f64, changes: Changes) -> f64 {
        let scale = work / self.work;
        let apart =
            |own: f64, other: f64, floor: f64| ((own * scale + floor) / (other + floor)).ln().abs();
        apart(self.changes.page_moves, changes.page_moves, 1.0)
            + apart(
                self.changes.overflows,
                changes.overflows,
                1.0 + 10.0 * self.negligible_overflows,
            )
    }

    fn moves_pages(&self) -> bool {
        self.changes.page_moves > 0.0
    }

    fn cost(&self, work: f64) -> Growth {
        self.growth.times(work / self.work)
    }

    /// For work that only this sample prices, give or take a share.
    fn interval(&self, work: f64, doubt: f64) -> Interval {
        let estimate = self.cost(work);
        Interval {
            doubts: vec![estimate.times(doubt.hypot(self.error))],
            moves_pages: self.moves_pages(),
            estimate,
        }
    }
}

impl Series {
    pub fn new(pieces: u64) -> Self {
        let (samples, strays, spread, compared, squares, stride) = Default::default();
        Self { samples, strays, pieces, spread, compared, squares, stride }
    }

    /// The most changes that a piece may make before no sample can be like it.
    pub fn limits(&self, work: f64) -> Changes {
        self.samples.iter().fold(Changes::default(), |most, (sample, _)| {
            let Changes { overflows, page_moves } = sample.changes;
            let scale = work / sample.work / (1.0 - LIKE_CHANGES);
            Changes {
                overflows: most.overflows.max((overflows + sample.negligible_overflows) * scale),
                page_moves: most.page_moves.max(page_moves * scale + page_moves.sqrt()),
            }
        })
    }

    /// Whether some piece has moved pages, but fewer than these.
    pub fn has_moved_under(&self, pages: f64) -> bool {
        let samples = self.samples.iter().map(|(sample, _)| sample.changes);
        let mut all = samples.chain(self.strays.iter().map(|&(_, changes)| changes));
        all.any(|changes| changes.page_moves > 0.0 && changes.page_moves < pages)
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    pub fn has_like(&self, work: f64, changes: Changes) -> bool {
        self.like(work, changes).is_some()
    }

    /// Notes a piece that was not timed, and gives the sample that prices it for now. If that is
    /// not like it, the next piece should be timed.
    pub fn pass(&mut self, work: f64, changes: Changes) -> (&Sample, bool) {
        let Some(index) = self.like(work, changes) else {
            self.strays.push((work, changes));
            self.stride = 0;
            return (self.nearest(work, changes), false);
        };
        self.samples[index].1 += work;
        (&self.samples[index].0, true)
    }

    /// Takes a sample. Gives the costs that it settles, and how many pieces may now go untimed.
    /// `whole` is about how long all the run takes, of which this series may be a small part.
    pub fn measure(&mut self, sample: Sample, whole: f64) -> (Vec<Interval>, u64) {
        let priced =
            self.strays.extract_if(.., |&mut (work, changes)| sample.is_like(work, changes));
        let work: f64 = priced.map(|(work, _)| work).sum();
        let mut intervals = Vec::from_iter((work > 0.0).then(|| sample.interval(work, SETTLED)));
        let stride = match self.like(sample.work, sample.changes) {
            Some(index) => {
                let (earlier, work) = self.samples.remove(index);
                let predicted = earlier.cost(sample.work).duration();
                let stride = self.next_stride(predicted, sample.growth.duration(), whole);
                intervals
                    .extend((work > 0.0).then(|| between(&earlier, &sample, work, self.scatter())));
                stride
            }
            None => 0,
        };
        if self.samples.len() == MOST_KINDS {
            let (oldest, work) = self.samples.remove(0);
            intervals.extend((work > 0.0).then(|| oldest.interval(work, self.spread)));
        }
        self.samples.push((sample, 0.0));
        (intervals, stride)
    }

    /// The costs of the untimed pieces that no later sample has settled.
    pub fn remainder(&self) -> impl Iterator<Item = Interval> {
        let priced = self.samples.iter().filter(|(_, work)| *work > 0.0);
        let strays = self.strays.iter().map(|&(work, changes)| {
            let nearest = self.nearest(work, changes);
            nearest.interval(work, nearest.distance(work, changes).min(2.0) / 2.0)
        });
        priced.map(|(sample, work)| sample.interval(*work, self.spread)).chain(strays)
    }

    /// As in SMARTS, n samples that scatter by s leave an error of s over the root of n. Two
    /// samples differ by the root of 2 times s.
    fn next_stride(&mut self, predicted: f64, measured: f64, whole: f64) -> u64 {
        let difference = (predicted - measured).abs() / predicted.max(measured).max(1.0);
        // The first piece met cold caches, so its difference is soon forgotten.
        let remembered = if self.compared < 2 { 0.0 } else { self.spread / 2.0 };
        self.spread = difference.max(remembered);
        self.squares += if self.compared == 0 { 0.0 } else { difference.powi(2) };
        self.compared += 1;
        let share = (measured * self.pieces as f64 / whole).clamp(LEAST_SHARE, 1.0);
        let growth = match self.spread * share.sqrt() < SETTLED {
            true => FAST_GROWTH,
            false if self.compared < MOST_UNSETTLED => return 0,
            false => 2,
        };
        // The last two may agree by chance.
        let variance = (self.spread.powi(2) / 2.0).max(self.scatter().powi(2));
        let samples = (variance * share / TARGET.powi(2)).max(2.0);
        self.stride = ((self.stride + 1) * growth).min((self.pieces as f64 / samples) as u64);
        // So that it does not keep in step with a period of the program.
        self.stride - scramble(self.compared) % (self.stride / 4 + 1)
    }

    /// The deviation of one sample as a share, from all the differences so far. The second factor
    /// allows for how few they are, as Student's t does.
    fn scatter(&self) -> f64 {
        let count = self.compared.saturating_sub(1).max(1) as f64;
        (self.squares / count / 2.0).sqrt() * (1.0 + 1.0 / count)
    }

    fn like(&self, work: f64, changes: Changes) -> Option<usize> {
        self.samples.iter().rposition(|(sample, _)| sample.is_like(work, changes))
    }

    fn nearest(&self, work: f64, changes: Changes) -> &Sample {
        let samples = self.samples.iter().rev().map(|(sample, _)| sample);
        let distance = |sample: &Sample| sample.distance(work, changes);
        let nearest = samples.min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.expect("a series starts with a sample")
    }
}

/// Each sample bounds two intervals, so their errors add up as if each had only one sample.
fn between(earlier: &Sample, later: &Sample, work: f64, scatter: f64) -> Interval {
    let [mut estimate, second] = [earlier, later].map(|sample| sample.cost(work / 2.0));
    let mut doubt = estimate.times(std::f64::consts::SQRT_2);
    doubt.add(&second, -std::f64::consts::SQRT_2);
    estimate.add(&second, 1.0);
    // Two samples may agree by chance.
    let own = doubt.duration() / estimate.duration().max(1.0);
    let error =
        (scatter.powi(2) - own.powi(2)).max(0.0).sqrt().hypot(earlier.error.max(later.error));
    Interval {
        doubts: vec![doubt, estimate.times(error)],
        moves_pages: later.moves_pages(),
        estimate,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(cycles: f64, page_moves: f64) -> Sample {
        let changes = Changes { page_moves, overflows: 0.0 };
        Sample { work: 1.0, growth: Growth::of_time(cycles, cycles), changes, ..Sample::default() }
    }

    /// Gives the total, and how many were timed. Each piece is its cycles and its page moves.
    fn estimate(pieces: &[(f64, f64)]) -> (f64, usize) {
        let mut series = Series::new(pieces.len() as u64);
        let (mut total, mut timed, mut stride) = (0.0, 0, 0);
        for (index, &(cycles, moves)) in pieces.iter().enumerate() {
            let piece = sample(cycles, moves);
            if stride > 0 && index + 1 < pieces.len() {
                stride = if series.pass(1.0, piece.changes).1 { stride - 1 } else { 0 };
                continue;
            }
            let intervals;
            (intervals, stride) = series.measure(piece, 1.0);
            total += cycles + intervals.iter().map(|it| it.estimate.duration()).sum::<f64>();
            timed += 1;
        }
        (total + series.remainder().map(|it| it.estimate.duration()).sum::<f64>(), timed)
    }

    #[test]
    fn a_steady_drift_is_followed_exactly_with_few_samples() {
        let pieces: Vec<_> =
            (0..1000).map(|index| (1000.0 + f64::from(index) / 8.0, 0.0)).collect();
        let (total, timed) = estimate(&pieces);
        assert!((total - pieces.iter().map(|piece| piece.0).sum::<f64>()).abs() < 1e-3);
        assert!(timed < 15, "{timed}");
    }

    /// These scatter by 9.6%, for which SMARTS asks 41 samples. Uneven strides cost a little.
    #[test]
    fn scatter_takes_enough_samples_for_the_target() {
        const SEEDS: u64 = 200;
        let (mut squares, mut samples) = (0.0, 0);
        for seed in 0..SEEDS {
            let noisy = |index| (1000.0 + (scramble(seed << 32 | index) % 400) as f64, 0.0);
            let pieces: Vec<_> = (0..4000).map(noisy).collect();
            let (total, timed) = estimate(&pieces);
            squares += (total / pieces.iter().map(|piece| piece.0).sum::<f64>() - 1.0).powi(2);
            samples += timed as u64;
        }
        let error = (squares / SEEDS as f64).sqrt();
        assert!(error < 1.2 * TARGET, "{error} from {} samples", samples / SEEDS);
        assert!(samples / SEEDS < 100, "{}", samples / SEEDS);
    }

    #[test]
    fn a_piece_is_priced_by_a_sample_that_moved_as_many_pages() {
        let pieces = [vec![(5000.0, 100.0); 37], vec![(10.0, 0.0); 200]].concat();
        let (total, timed) = estimate(&pieces);
        assert_eq!(total, 37.0 * 5000.0 + 200.0 * 10.0);
        assert!(timed < 15, "{timed}");
    }
}
