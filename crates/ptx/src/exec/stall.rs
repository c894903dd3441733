//! Sees that a whole launch waits for a write from outside it.

use super::Services;
use rustc_hash::FxHashMap;

/// What a thread last saw in global memory.
#[derive(Clone, Copy, Debug)]
pub struct Polled {
    pub addr: u64,
    pub bytes: u32,
    /// Absent if the kernel may have changed it since.
    pub value: Option<u64>,
}

#[derive(Default)]
pub(super) struct Stall {
    /// Whether every block that can run has been seen waiting, so that polls are worth noting.
    pub is_watching: bool,
    /// Whether this turn has changed global memory, or its block is not in a loop that waits.
    pub has_worked: bool,
    polled: FxHashMap<u64, Polled>,
    /// Since the last such turn: the blocks' turns, their polls, and the count of warp
    /// instructions before them.
    quiet_turns: usize,
    polls: u64,
    quiet_from: u64,
    /// That count when a wait or a block last ended.
    waiting_from: u64,
}

/// A loop that waits may hold so many barriers.
pub(super) const MOST_PHASES_IN_WAIT: u32 = 4;
/// A loop that polls more seldom is doing work.
const MOST_INSTRUCTIONS_PER_POLL: u64 = 64;
/// Even a kernel that writes is waiting, if it has polled the host's memory in vain for so long.
const LONG_WAIT: u64 = 1 << 20;

impl Stall {
    pub fn note_poll(&mut self, lanes: impl Iterator<Item = Polled>) {
        self.polled.extend(lanes.map(|polled| (polled.addr, polled)));
        self.polls += 1;
    }

    /// A wait or a block has ended.
    pub fn note_progress(&mut self) {
        self.is_watching = false;
    }

    /// Follows the turn of one of so many blocks, which all wait. Tells whether they are stalled.
    pub fn end_turn(&mut self, blocks: usize, instructions: u64, services: &dyn Services) -> bool {
        let was_watching = std::mem::replace(&mut self.is_watching, true);
        if !was_watching {
            self.waiting_from = instructions;
            self.polled.clear();
        }
        if std::mem::take(&mut self.has_worked) || !was_watching {
            (self.quiet_turns, self.polls, self.quiet_from) = (0, 0, instructions);
        } else {
            self.quiet_turns += 1;
        }
        let only_polls = instructions - self.quiet_from < MOST_INSTRUCTIONS_PER_POLL * self.polls;
        if self.quiet_turns >= (MOST_PHASES_IN_WAIT as usize + 2) * blocks && only_polls {
            return true;
        }
        let is_long = instructions - self.waiting_from > LONG_WAIT;
        if is_long {
            self.waiting_from = instructions;
        }
        is_long && self.polled.keys().any(|&addr| services.is_on_host(addr))
    }

    pub fn take(&mut self) -> Vec<Polled> {
        self.is_watching = false;
        let is_quiet = self.quiet_turns > 0;
        let polled = self.polled.drain().map(|(_, it)| it);
        polled.map(|it| Polled { value: it.value.filter(|_| is_quiet), ..it }).collect()
    }
}
