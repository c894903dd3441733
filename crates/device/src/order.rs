//! Puts off the calls that must follow a suspended kernel, and does them once it has ended.

use crate::error::Status;
use crate::queues::Stream;
use crate::runtime::{DEVICE, Runtime};
use std::cell::Cell;

/// What a call comes after.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    pub stream: Option<Stream>,
    /// All the streams of this one.
    pub device: Option<u32>,
    pub event: Option<u64>,
    /// Whether the host waits for the call.
    pub blocks: bool,
    /// Whether later work in its stream must wait too.
    pub is_work: bool,
}

#[derive(Default)]
pub struct Deferred {
    calls: Vec<Call>,
    tickets: u64,
    /// Whether one is being done, so that its parts need no turn.
    is_busy: bool,
}

struct Call {
    turn: Turn,
    ticket: u64,
    device: u32,
    act: Box<dyn FnOnce(&mut Runtime) -> Status + Send>,
}

thread_local! {
    /// The deferred call for which this thread must wait, once it has unlocked the runtime.
    pub static AWAITED: Cell<Option<u64>> = const { Cell::new(None) };
}

impl Turn {
    pub fn work(stream: Stream) -> Self {
        Self { stream: Some(stream), is_work: true, ..Self::default() }
    }

    pub fn wait_for_stream(stream: Stream) -> Self {
        Self { stream: Some(stream), blocks: true, ..Self::default() }
    }

    pub fn wait_for_device(device: u32) -> Self {
        Self { device: Some(device), blocks: true, ..Self::default() }
    }

    pub fn wait_for_event(event: u64) -> Self {
        Self { event: Some(event), blocks: true, ..Self::default() }
    }

    fn follows(self, earlier: Self) -> bool {
        let Some(theirs) = earlier.stream.filter(|_| earlier.is_work) else { return false };
        let is_ordered = |own: Stream| {
            let are_blocking = own.is_blocking() && theirs.is_blocking();
            own.device == theirs.device
                && (own.number == theirs.number
                    || are_blocking && own.number.min(theirs.number) == 0)
        };
        self.stream.is_some_and(is_ordered)
            || self.device == Some(theirs.device)
            || self.event.is_some() && self.event == earlier.event
    }
}

impl Runtime {
    pub fn must_defer(&self, turn: Turn) -> bool {
        !self.deferred.is_busy && self.is_held_up(turn, self.deferred.calls.len())
    }

    /// Does a call now if it can, or else later.
    pub fn in_turn(
        &mut self,
        turn: Turn,
        act: impl FnOnce(&mut Self) -> Status + Send + 'static,
    ) -> Status {
        if !self.must_defer(turn) {
            return act(self);
        }
        let Deferred { calls, tickets, .. } = &mut self.deferred;
        *tickets += 1;
        calls.push(Call { turn, ticket: *tickets, device: DEVICE.get(), act: Box::new(act) });
        if turn.blocks {
            AWAITED.set(Some(*tickets));
        }
        Ok(())
    }

    pub fn is_deferred(&self, ticket: u64) -> bool {
        self.deferred.calls.iter().any(|call| call.ticket == ticket)
    }

    /// Does those whose turn has come.
    pub(crate) fn do_deferred(&mut self) {
        let mut place = 0;
        while let Some(call) = self.deferred.calls.get(place) {
            if self.is_held_up(call.turn, place) {
                place += 1;
                continue;
            }
            let Call { device, act, .. } = self.deferred.calls.remove(place);
            // Its arguments were checked when it was made, and a lack of memory is warned of.
            self.as_deferred(device, |runtime| _ = act(runtime));
        }
    }

    /// Works for another thread, which had chosen this device.
    pub(crate) fn as_deferred(&mut self, device: u32, act: impl FnOnce(&mut Self)) {
        let own = DEVICE.replace(device);
        self.deferred.is_busy = true;
        act(self);
        self.deferred.is_busy = false;
        DEVICE.set(own);
    }

    fn is_held_up(&self, turn: Turn, earlier_calls: usize) -> bool {
        let kernels = self.suspended.iter().map(|kernel| Turn::work(kernel.stream()));
        let calls = self.deferred.calls[..earlier_calls].iter().rev().map(|call| call.turn);
        kernels.chain(calls).any(|earlier| turn.follows(earlier))
    }
}
