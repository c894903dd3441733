//! Replays a trace that its program is still writing. The whole machine stands still whenever the
//! host would issue a call that is not known yet, so the result is that of the whole trace.

use super::Machine;
use super::sampling::Sample;
use crate::GpuError;
use crate::system::Outline;
use secure::Suite;
use std::sync::Arc;
use trace::Trace;

impl<S: Suite> Machine<S> {
    pub fn trace(&self) -> &Arc<Trace> {
        &self.trace
    }

    /// Whether it can go on only after [`Self::feed`].
    pub fn is_starved(&self) -> bool {
        self.is_starved
    }

    /// Takes more of its trace. Gives false if it would have been built otherwise for that.
    pub fn feed(&mut self, trace: Arc<Trace>) -> Result<bool, GpuError> {
        let config = self.system.chip.config();
        let sample = Sample::of(&trace, &config.report)?;
        if Outline::of(&trace, config)? != self.system.outline
            || !(self.sample.is_everything && sample.is_everything)
        {
            return Ok(false);
        }
        self.sample = sample.into();
        self.system.chip.trace = trace.clone();
        self.trace = trace;
        self.is_starved = false;
        self.continue_host().map(|()| true)
    }
}
