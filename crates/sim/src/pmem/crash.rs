//! Crash campaigns. Each trial forks from the honest run, loses power at one persistent write,
//! runs the scheme's recovery, and reads back all that the program has written.

use crate::forks::try_each;
use crate::{Error, Monitor};
use audit::{Finding, FindingKind};
use pmem::{Machine, RecoveryOutcome, Replayed};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use secure::{Real, Timing};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct CrashOptions {
    /// The most crashes to try. With enough, they cover every write of the run and of recovery.
    pub points: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Crashes {
    pub points: u64,
    /// The points with no lost write and no alarm.
    pub recovered: u64,
    /// Blocks that had to survive, summed over the points. With none, the campaign shows nothing.
    pub acknowledged_writes: u64,
    /// Blocks, summed over the points.
    pub lost_writes: u64,
    /// The points at which recovery, or a read after it, raised an alarm.
    pub false_alarms: u64,
    /// The points at which power failed again during recovery.
    pub during_recovery: u64,
    /// The places in the run at which power can fail.
    pub possible: u64,
    /// The first point that was not recovered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<String>,
}

/// The trials that share the write at which power first fails.
struct Point {
    write: u64,
    /// Whether one trial lets recovery run undisturbed.
    undisturbed: bool,
    /// Trials that cut recovery too, each at another write, and a number that chooses those.
    disturbed: u64,
    draw: u64,
}

struct Trial {
    write: u64,
    recovery_write: Option<u64>,
    recovery_outcome: RecoveryOutcome,
}

/// While points are scarce, one in this many cuts recovery too.
const DISTURBED_EVERY: u32 = 4;

/// `timed` is the same machine as `machine`, and only finds where the writes are. Leaks that the
/// oracle sees only after a crash are added to `findings`.
pub(super) fn campaign(
    (timed, machine): (Machine<Timing>, Machine<Real>),
    options: CrashOptions,
    seed: u64,
    findings: &mut Vec<Finding>,
    monitor: &Monitor,
) -> Result<Crashes, Error> {
    let writes = persistent_writes(timed.clone(), monitor)?;
    let points = draw(writes + 1, options.points, seed);
    let (forks, _) = forks_for(timed, &points, monitor)?;
    let mut crashes = Crashes { possible: writes + 1, ..Crashes::default() };
    let count = |trials: Vec<Trial>| {
        for trial in trials {
            crashes.count(&trial);
            let is_new = |found: &Finding| findings.iter().all(|known| known.kind != found.kind);
            let leaks = [FindingKind::Plaintext, FindingKind::PadReuse];
            let mut found = trial.recovery_outcome.findings;
            found.retain(|found| leaks.contains(&found.kind) && is_new(found));
            findings.extend(found);
        }
    };
    let try_one = |fork, point| try_point(fork, point, monitor);
    try_each(
        machine,
        Machine::fork_for_crash,
        forks.into_iter().zip(&points),
        try_one,
        count,
        monitor,
    )?;
    Ok(crashes)
}

pub(super) fn persistent_writes(timed: Machine<Timing>, monitor: &Monitor) -> Result<u64, Error> {
    Ok(forks_for(timed, &[], monitor)?.1)
}

/// Spreads the trials over the possible points, in order. Those left over go to recovery.
/// The last point is the program's end, which alone may follow its only fence.
fn draw(possible: u64, trials: u64, seed: u64) -> Vec<Point> {
    let (random, chosen) = (&mut ChaCha8Rng::seed_from_u64(seed), trials.min(possible));
    let share = |n: u64, of: u64| (u128::from(n) * u128::from(of) / u128::from(chosen)) as u64;
    let point = |n| {
        let drawn = random.random_range(share(n, possible)..share(n + 1, possible));
        let write = if n + 1 == chosen { possible - 1 } else { drawn };
        let (own, draw) = (share(n + 1, trials) - share(n, trials), random.random());
        let undisturbed = trials >= possible || !random.random_ratio(1, DISTURBED_EVERY);
        Point { write, undisturbed, disturbed: own - u64::from(undisturbed), draw }
    };
    (0..chosen).map(point).collect()
}

/// For each point, the steps that come before its write. Also gives the writes of the whole run.
fn forks_for(
    mut machine: Machine<Timing>,
    points: &[Point],
    monitor: &Monitor,
) -> Result<(Vec<u64>, u64), Error> {
    let (mut forks, mut steps) = (Vec::new(), 0);
    while machine.is_running() {
        machine.step()?;
        monitor.check()?;
        while points.get(forks.len()).is_some_and(|at| at.write < machine.persistent_writes()) {
            forks.push(steps);
        }
        steps += 1;
    }
    forks.resize(points.len(), steps);
    Ok((forks, machine.persistent_writes()))
}

fn try_point(fork: Machine<Real>, point: &Point, monitor: &Monitor) -> Result<Vec<Trial>, Error> {
    let (write, mut outage) = (point.write, fork.crash_at(point.write)?);
    let spare = (point.disturbed > 0).then(|| outage.clone());
    let (writes, mut trials) = (outage.restart(), Vec::new());
    if point.undisturbed || writes == 0 {
        trials.push(Trial { write, recovery_write: None, recovery_outcome: outage.read_back() });
    }
    let count = point.disturbed.min(writes);
    for (n, mut outage) in (0..count).zip(spare.iter().cycle().cloned()) {
        monitor.check()?;
        let cut = (point.draw % writes + n * writes / count) % writes;
        outage.interrupt_recovery(cut);
        trials.push(Trial { write, recovery_write: Some(cut), recovery_outcome: outage.recover() });
    }
    Ok(trials)
}

impl Crashes {
    fn count(&mut self, Trial { write, recovery_write, recovery_outcome }: &Trial) {
        let found = |kind| recovery_outcome.findings.iter().find(|finding| finding.kind == kind);
        let (alarm, wrong) = (found(FindingKind::FalseAlarm), found(FindingKind::WrongData));
        self.points += 1;
        self.during_recovery += u64::from(recovery_write.is_some());
        self.acknowledged_writes += recovery_outcome.acknowledged_writes;
        self.lost_writes += recovery_outcome.lost_writes;
        self.false_alarms += u64::from(alarm.is_some());
        let Some(failure) = wrong.or(alarm) else {
            self.recovered += 1;
            return;
        };
        self.example.get_or_insert_with(|| {
            let again = recovery_write.map(|n| format!(", and again at write {n} of recovery"));
            let again = again.unwrap_or_default();
            format!("power failed at persistent write {write}{again}: {}", failure.example)
        });
    }
}
