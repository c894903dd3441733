//! A block in a cache.

use crate::crypto::Line;
use secure::Suite;
use units::Cycles;

#[derive(Clone)]
pub struct Cached<S: Suite> {
    pub line: Line<S>,
    /// When its fill ends, above its flags. In one word, it halves the size of a timed cache, whose
    /// look-ups are most of a replay.
    state: u64,
}

#[derive(Clone, Copy)]
pub enum Flag {
    Dirty,
    /// Another core may hold it too.
    Shared,
    /// L2's prefetcher brought it, and nothing has used it.
    Prefetched,
}

const FLAG_BITS: u32 = 3;

impl<S: Suite> Cached<S> {
    #[inline]
    pub fn new(line: Line<S>, ready: Cycles) -> Self {
        Self { line, state: ready.0 << FLAG_BITS }
    }

    #[inline]
    pub fn ready(&self) -> Cycles {
        Cycles(self.state >> FLAG_BITS)
    }

    #[inline]
    pub fn set_ready(&mut self, ready: Cycles) {
        self.state = (ready.0 << FLAG_BITS) | (self.state % (1 << FLAG_BITS));
    }

    /// The same block, ready no earlier than this.
    #[inline]
    pub fn delayed(mut self, until: Cycles) -> Self {
        self.set_ready(self.ready().max(until));
        self
    }

    #[inline]
    pub fn is(&self, flag: Flag) -> bool {
        self.state & (1 << flag as u32) != 0
    }

    #[inline]
    pub fn set_if(&mut self, flag: Flag, condition: bool) {
        self.state |= u64::from(condition) << flag as u32;
    }

    #[inline]
    pub fn with(mut self, flag: Flag) -> Self {
        self.set_if(flag, true);
        self
    }

    /// Clears a flag, and tells whether it was set.
    #[inline]
    pub fn take(&mut self, flag: Flag) -> bool {
        let was_set = self.is(flag);
        self.state &= !(1 << flag as u32);
        was_set
    }
}
