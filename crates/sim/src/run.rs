//! Replays one trace under several schemes, in parallel.

use crate::registry::Stack;
use crate::replay::{REPLAY, Replay, await_events};
use crate::{Error, Monitor, Plan, Run};
use audit::Auditor;
use gpu::{GpuError, Role, Survey, Transcript, TranscriptReader};
use rayon::prelude::*;
use secure::{Real, Timing};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread;
use trace::{Feed, Trace, TraceError};

/// What the replays of one trace have in common.
struct Comparison<'a> {
    plan: &'a Plan,
    trace: &'a Arc<Trace>,
    verify: bool,
    monitor: &'a Monitor,
    feed: Option<&'a Feed>,
    survey: OnceLock<Result<Arc<Survey>, TraceError>>,
}

/// A program that keeps allocating, or that counts only a region, is replayed once it has ended.
const MOST_RESTARTS: u32 = 4;

/// With `verify`, uses real cryptography and the oracle.
pub fn run(
    plan: &Plan,
    trace: &Arc<Trace>,
    verify: bool,
    monitor: &Monitor,
) -> Result<Vec<Run>, Error> {
    monitor.expect(plan.compared().len() as u64 * REPLAY);
    Comparison { plan, trace, verify, monitor, feed: None, survey: OnceLock::new() }.run()
}

/// The same, beside the program that writes the trace. The caller must check the trace afterwards.
pub fn run_early(
    plan: &Plan,
    path: &Path,
    verify: bool,
    monitor: &Monitor,
) -> Result<Vec<Run>, Error> {
    monitor.expect(plan.compared().len() as u64 * REPLAY);
    let feed = &Feed::open(path)?;
    // An estimate needs a survey of all the calls.
    let mut events = if plan.fast { usize::MAX } else { 0 };
    let mut restarts = 0;
    loop {
        let trace = &await_events(feed, events, monitor)?;
        let survey = OnceLock::new();
        match (Comparison { plan, trace, verify, monitor, feed: Some(feed), survey }).run() {
            Err(Error::Outgrown) if restarts < MOST_RESTARTS => events = trace.events.len(),
            Err(Error::Outgrown) => events = usize::MAX,
            other => return other,
        }
        restarts += 1;
    }
}

impl Comparison<'_> {
    /// Followers mostly wait for their leader, so they take no thread of the pool.
    fn run(&self) -> Result<Vec<Run>, Error> {
        let schemes = self.plan.compared();
        let may_share = !(self.verify || self.plan.fast || self.plan.timeline || self.plan.alone);
        thread::scope(|scope| {
            let mut transcript = Transcript::default();
            let mut follow = |scheme| {
                let reader = transcript.reader();
                scope.spawn(move || self.follow(scheme, reader))
            };
            let followers: Vec<_> = (schemes.iter())
                .map(|scheme| (may_share && scheme.leaves_kernels_alone()).then(|| follow(scheme)))
                .collect();
            // `none` comes first.
            let mut leader = followers.iter().any(Option::is_some).then_some(transcript);
            let others = schemes.iter().zip(&followers).filter(|(_, thread)| thread.is_none());
            let others: Vec<_> = others.map(|(scheme, _)| (scheme, leader.take())).collect();
            let others = others.into_par_iter().map(|(scheme, transcript)| {
                self.replay(&mut self.part(scheme), transcript.map(Role::Leader))
            });
            let mut others = others.collect::<Result<Vec<_>, _>>()?.into_iter();
            let runs = followers.into_iter().map(|follower| match follower {
                Some(thread) => thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it)),
                None => Ok(others.next().expect("each scheme has run")),
            });
            runs.collect()
        })
    }

    fn follow(&self, scheme: &Stack, transcript: TranscriptReader) -> Result<Run, Error> {
        let mut part = self.part(scheme);
        match self.replay(&mut part, Some(Role::Follower(transcript))) {
            Err(Error::Gpu(GpuError::Diverged)) => rayon::scope(|_| self.replay(&mut part, None)),
            run => Ok(Run { shares_kernels: true, ..run? }),
        }
    }

    fn replay(&self, part: &mut Replay<'_>, role: Option<Role>) -> Result<Run, Error> {
        if self.verify {
            return part.finish(part.machine::<Real>(self.trace, Auditor::snooping())?);
        }
        let mut machine = part.machine::<Timing>(self.trace, Auditor::default())?;
        role.into_iter().try_for_each(|role| machine.share_kernels(role))?;
        if self.plan.fast {
            let survey = self.survey.get_or_init(|| Survey::of(self.trace).map(Arc::new));
            machine.estimate(survey.clone()?);
        }
        part.finish(machine)
    }

    fn part<'a>(&'a self, scheme: &'a Stack) -> Replay<'a> {
        Replay::new(self.plan, scheme, self.monitor, self.feed)
    }
}
