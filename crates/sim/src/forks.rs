//! Trials that fork from an honest run, as those of attack and crash campaigns do.

use crate::{Error, Monitor};
use audit::Auditor;
use pmem::Replayed;
use rayon::prelude::*;
use secure::Real;
use std::collections::BTreeMap;

/// The trials whose results may wait in memory to be put in order.
const BATCH: usize = 1024;

/// A machine of any family, with real cryptography. Cloning it forks it.
pub(crate) trait Target: Clone + Send {
    /// Gives false when there is nothing left to do.
    fn step(&mut self) -> Result<bool, Error>;
    fn auditor(&mut self) -> &mut Auditor;
}

/// Each trial comes with the steps that the honest run takes before it forks, in rising order.
/// They run in parallel, and `take` gets their results in order. A fork is made only when a core
/// is free for it, so memory does not grow with the trials.
pub(crate) fn try_each<M: Target, T: Send, R: Send>(
    mut honest: M,
    fork: impl Fn(&M) -> M + Sync,
    trials: impl Iterator<Item = (u64, T)>,
    try_one: impl Fn(M, T) -> Result<R, Error> + Sync,
    mut take: impl FnMut(R),
    monitor: &Monitor,
) -> Result<(), Error> {
    let (mut trials, mut steps) = (trials.peekable(), 0);
    while trials.peek().is_some() {
        let batch: Vec<_> = trials.by_ref().take(BATCH).collect();
        let forks = batch.into_iter().map(|(fork_at, trial)| {
            for _ in std::mem::replace(&mut steps, fork_at)..fork_at {
                honest.step()?;
                monitor.check()?;
            }
            Ok((fork(&honest), trial))
        });
        let results =
            forks.enumerate().par_bridge().map(|(index, forked): (_, Result<_, Error>)| {
                let (fork, trial) = forked?;
                let result = try_one(fork, trial)?;
                monitor.advance(1);
                Ok((index, result))
            });
        results.collect::<Result<BTreeMap<_, _>, Error>>()?.into_values().for_each(&mut take);
    }
    Ok(())
}

impl Target for gpu::Machine<Real> {
    fn step(&mut self) -> Result<bool, Error> {
        Ok(self.run(1)?)
    }

    fn auditor(&mut self) -> &mut Auditor {
        self.auditor()
    }
}

impl Target for pmem::Machine<Real> {
    fn step(&mut self) -> Result<bool, Error> {
        Ok(Replayed::step(self)?)
    }

    fn auditor(&mut self) -> &mut Auditor {
        Replayed::auditor(self)
    }
}

impl Target for pmem::dram::Machine<Real> {
    fn step(&mut self) -> Result<bool, Error> {
        Ok(Replayed::step(self)?)
    }

    fn auditor(&mut self) -> &mut Auditor {
        Replayed::auditor(self)
    }
}
