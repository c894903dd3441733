//! Attack campaigns. Each trial forks from the honest run just before the adversary strikes, and
//! goes on until an alarm, wrong data or the end of the program.

mod context;
mod tally;

use crate::forks::{Target, try_each};
use crate::replay::{REPLAY, Replay};
use crate::{Error, Monitor, Plan, Run};
use audit::{Auditor, Finding, Outcome, Strike, Survey, Trial};
use rayon::prelude::*;
use secure::{Real, Timing};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tally::{Tally, tally};
use trace::Trace;

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct AttackOptions {
    /// Trial `n` has the plan's seed plus `n`, and depends on nothing else.
    pub trials: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AttackRun {
    #[serde(flatten)]
    pub run: Run,
    pub attacks: Vec<Tally>,
}

/// A way to start a machine under attack again.
struct Campaign<'a, F> {
    start: F,
    monitor: &'a Monitor,
}

/// A trial that is left to another campaign: its seed, and its kind among that campaign's.
type Draw = (u64, usize);
type Shared = (Vec<Finding>, Vec<Tally>, Vec<Draw>);

pub fn attack(
    plan: &Plan,
    trace: &Arc<Trace>,
    options: AttackOptions,
    monitor: &Monitor,
) -> Result<Vec<AttackRun>, Error> {
    monitor.expect(plan.tried().len() as u64 * (REPLAY + options.trials));
    let one = |scheme| {
        let mut replay = Replay::new(plan, scheme, monitor, None);
        let run = replay.finish(replay.machine::<Timing>(trace, Auditor::default())?)?;
        let start = |auditor| replay.machine::<Real>(trace, auditor);
        let driver = context::survey(plan, scheme, trace)?;
        let kinds = driver.as_ref().map_or(0, |driver| driver.kinds().len());
        let (findings, mut attacks, draws) = share(start, plan.seed, options, kinds, monitor)?;
        if let Some(driver) = driver {
            attacks.extend(context::tallies(&driver, draws, monitor)?);
        }
        Ok(AttackRun { run: Run { findings: Some(findings), ..run }, attacks })
    };
    plan.tried().par_iter().map(one).collect()
}

/// Gives what the oracle found in the honest run, and what came of the trials.
pub(crate) fn campaign<M: Target>(
    start: impl Fn(Auditor) -> Result<M, Error> + Sync,
    seed: u64,
    options: AttackOptions,
    monitor: &Monitor,
) -> Result<(Vec<Finding>, Vec<Tally>), Error> {
    share(start, seed, options, 0, monitor).map(|(findings, tallies, _)| (findings, tallies))
}

/// As [`campaign`], but seeds go through the machine's kinds of attack and then `others` more.
fn share<M: Target>(
    start: impl Fn(Auditor) -> Result<M, Error> + Sync,
    seed: u64,
    options: AttackOptions,
    others: usize,
    monitor: &Monitor,
) -> Result<Shared, Error> {
    let campaign = Campaign { start, monitor };
    let (findings, honest) = campaign.survey(Auditor::snooping(), Survey::default())?;
    let seeds = (0..options.trials).map(|trial| seed.wrapping_add(trial));
    let own = honest.opportunities.attacks().count();
    let draw = |seed: u64| {
        Some((seed, (seed.checked_rem((own + others) as u64)? as usize).checked_sub(own)?))
    };
    let draws = seeds.clone().filter_map(draw).collect();
    if own == 0 {
        return Ok((findings, Vec::new(), draws));
    }
    let planning =
        Survey::for_trials(&honest.opportunities, seeds.filter(|&seed| draw(seed).is_none()));
    let mut trials = campaign.survey(Auditor::default(), planning)?.1.trials;
    trials.sort_by_key(|trial| trial.fork_at);
    let outcomes = campaign.try_all(&trials)?;
    Ok((findings, tally(&honest.opportunities, trials.into_iter().zip(outcomes)), draws))
}

impl<M: Target, F: Fn(Auditor) -> Result<M, Error> + Sync> Campaign<'_, F> {
    fn survey(&self, auditor: Auditor, survey: Survey) -> Result<(Vec<Finding>, Survey), Error> {
        let mut machine = (self.start)(auditor.surveying(survey))?;
        while machine.step()? {
            self.monitor.check()?;
            machine.auditor().survey().into_iter().for_each(|survey| survey.step += 1);
        }
        let survey = machine.auditor().survey().map(std::mem::take).unwrap_or_default();
        Ok((machine.auditor().findings().to_vec(), survey))
    }

    fn try_all(&self, trials: &[Trial]) -> Result<Vec<Outcome>, Error> {
        let (honest, mut outcomes) = ((self.start)(Auditor::default())?, Vec::new());
        let strikes = trials.iter().map(|trial| (trial.fork_at, &trial.strike));
        let try_one = |fork, strike| self.try_one(fork, strike);
        try_each(
            honest,
            Clone::clone,
            strikes,
            try_one,
            |outcome| outcomes.push(outcome),
            self.monitor,
        )?;
        Ok(outcomes)
    }

    fn try_one(&self, mut fork: M, strike: &Strike) -> Result<Outcome, Error> {
        fork.auditor().arm(strike.clone());
        while fork.auditor().outcome() == Outcome::Harmless && fork.step()? {
            self.monitor.check()?;
        }
        assert!(fork.auditor().has_struck(), "a fork must repeat the honest run up to its strike");
        Ok(fork.auditor().outcome())
    }
}
