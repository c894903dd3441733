//! The events that are no calls of the host: launches that kernels make, and the points at which a
//! running kernel has what it waited for.

use super::Machine;
use super::calls::Work;
use super::lanes::Unit;
use crate::event::Event;
use engine::{Planner, Task};
use secure::Suite;
use trace::{Flag, HostEvent, Launch, Parent};

/// A launch that has been issued and has not ended.
#[derive(Clone, Copy, Debug)]
pub struct Issued {
    pub done: Task,
    /// The place in the trace of its last `Resume`, or else its own.
    pub resumed: u32,
}

impl<S: Suite> Machine<S> {
    /// The host's later work in the parent's stream waits for the child too.
    pub(super) fn issue_child(&mut self, launch: &Launch, parent: &Parent) {
        let chip = &mut self.system.chip;
        chip.sharing.end();
        let called = match self.issued.contains_key(&parent.launch) {
            true => chip.child_called(parent.launch as usize, parent.child),
            false => Task::DONE,
        };
        let earlier = self.issued.range(parent.after.clone()).map(|(_, launch)| launch.done);
        let earlier = earlier.fold(Task::DONE, |all, done| chip.engine.both(all, done));
        let unit = Some((self.device, Unit::Kernels));
        let done = self.enqueue(Work::Launch(self.launches), [called, earlier], unit);
        self.note_launch(done);
        let engine = &mut self.system.chip.engine;
        let tail = self.streams.tail(engine, self.device, launch.stream);
        let tail = engine.both(tail, done);
        self.streams.push(engine, self.device, launch.stream, tail);
    }

    pub(super) fn issue_resume(&mut self, launch: u32, number: u32) {
        let place = self.next as u32 - 1;
        let Some(issued) = self.issued.get_mut(&launch) else { return };
        let since = std::mem::replace(&mut issued.resumed, place);
        // Another kernel that is waiting may well be waiting for this one.
        let ids = (since + 1..place).filter(|&id| !waits_for_host(&self.trace.events[id as usize]));
        let calls = ids.filter_map(|id| self.calls.get(&id));
        let chip = &mut self.system.chip;
        let ended = calls.fold(Task::DONE, |all, call| chip.engine.both(all, call.done));
        chip.engine.signal(ended, Event::Signal { launch, flag: Flag::resume(number) });
        chip.sharing.end();
    }

    /// Follows the issue of any launch.
    pub(super) fn note_launch(&mut self, done: Task) {
        self.issued.insert(self.launches as u32, Issued { done, resumed: self.next as u32 - 1 });
        self.launches += 1;
    }

    pub(super) fn signal(&mut self, launch: u32, flag: Flag) {
        if self.issued.contains_key(&launch) {
            self.system.chip.signal(launch as usize, flag, 1);
        }
    }
}

pub fn waits_for_host(event: &HostEvent) -> bool {
    matches!(event, HostEvent::Launch(Launch { waits_for_host: true, .. }))
}

/// Whether its time depends on other calls that run beside it, or theirs on it.
pub fn is_coupled(event: &HostEvent) -> bool {
    matches!(event, HostEvent::Launch(it) if it.waits_for_host || it.has_children || it.parent.is_some())
}
