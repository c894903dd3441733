//! Trials that fork from an honest run, as those of attack and crash campaigns do.

use crate::{Error, Monitor};
use audit::Auditor;
use rayon::prelude::*;
use secure::Real;

/// A machine of either family, with real cryptography. Cloning it forks it.
pub(crate) trait Target: Clone + Send {
    /// The forks that may wait in memory for a core.
    const BATCH: usize;

    /// Gives false when there is nothing left to do.
    fn step(&mut self) -> Result<bool, Error>;
    fn auditor(&mut self) -> &mut Auditor;
}

/// Each trial comes with the steps that the honest run takes before it forks, in rising order.
/// They run in parallel, and `take` gets their results in order.
pub(crate) fn try_each<M: Target, T: Send, R: Send>(
    mut honest: M,
    trials: impl Iterator<Item = (u64, T)>,
    try_one: impl Fn(M, T) -> Result<R, Error> + Sync,
    mut take: impl FnMut(R),
    monitor: &Monitor,
) -> Result<(), Error> {
    let (mut trials, mut steps) = (trials.peekable(), 0);
    while trials.peek().is_some() {
        let mut forks = Vec::new();
        for (fork_at, trial) in trials.by_ref().take(M::BATCH) {
            for _ in std::mem::replace(&mut steps, fork_at)..fork_at {
                honest.step()?;
                monitor.check()?;
            }
            forks.push((honest.clone(), trial));
        }
        let results = forks
            .into_par_iter()
            .map(|(fork, trial)| try_one(fork, trial))
            .inspect(|_| monitor.advance(1));
        results.collect::<Result<Vec<_>, _>>()?.into_iter().for_each(&mut take);
    }
    Ok(())
}

impl Target for gpu::Machine<Real> {
    const BATCH: usize = 64;

    fn step(&mut self) -> Result<bool, Error> {
        Ok(self.run(1)?)
    }

    fn auditor(&mut self) -> &mut Auditor {
        self.auditor()
    }
}

impl Target for pmem::Machine<Real> {
    const BATCH: usize = 16;

    fn step(&mut self) -> Result<bool, Error> {
        Ok(self.step()?)
    }

    fn auditor(&mut self) -> &mut Auditor {
        self.auditor()
    }
}
