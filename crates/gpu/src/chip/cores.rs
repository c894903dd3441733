//! Joins the SMs to the rest of the chip: their misses go to translation, and replies come back.

use super::blocks::Kernel;
use super::request::{Miss, Queue, Request, Ticket};
use super::sm::{Malformed, NEVER, Stop};
use super::{Chip, Outcome};
use crate::GpuError;
use crate::event::Event;
use secure::Suite;
use units::Cycles;

/// Room for what one run of an SM sends.
#[derive(Clone, Default)]
pub struct Scratch {
    misses: Vec<Miss>,
    /// Each with its slice, and when it may leave.
    requests: Vec<(Request, u16, Cycles)>,
}

impl<S: Suite> Chip<S> {
    #[inline(never)]
    pub(super) fn run_sm(&mut self, number: u16) -> Outcome {
        let now = self.engine.now();
        let sm = &mut self.sms[usize::from(number)];
        // A wake-up that an earlier one overtook has nothing to do.
        if sm.wake != now {
            return Ok(());
        }
        sm.wake = NEVER;
        let ended = sm.run(now, &mut self.scratch.misses);
        if let Some((time, stop)) = ended.map_err(|warp| self.malformed(number, warp))? {
            let event = match stop {
                Stop::BlockEnded(block) => Event::BlockEnded { sm: number, block },
                Stop::AtFlags(warp) => Event::Flags { sm: number, warp },
            };
            self.engine.schedule(time, event);
        }
        if !self.scratch.misses.is_empty() {
            self.send_misses(number);
        }
        self.wake_sm(number);
        Ok(())
    }

    /// Gives an SM a reply that will reach it at `time`.
    #[inline(always)]
    pub(super) fn deliver(&mut self, sm: u16, time: Cycles, ticket: Ticket) {
        self.sms[usize::from(sm)].deliver(Queue::Present, time, ticket);
        if time < self.sms[usize::from(sm)].wake {
            self.wake_sm(sm);
        }
    }

    #[inline]
    pub(super) fn wake_sm(&mut self, number: u16) {
        let sm = &mut self.sms[usize::from(number)];
        if sm.due() < sm.wake {
            sm.wake = sm.due().max(self.engine.now());
            self.engine.schedule(sm.wake, Event::Sm(number));
        }
    }

    #[cold]
    pub(super) fn malformed(&mut self, sm: u16, Malformed(warp): Malformed) -> GpuError {
        let number = self.kernel_of(sm, warp).number;
        self.trace.malformed(format!("a warp of launch {number} cannot be read")).into()
    }

    /// Goes in passes, so that the host fetches what many requests need at the same time.
    #[inline(never)]
    fn send_misses(&mut self, sm: u16) {
        let Scratch { mut misses, mut requests } = std::mem::take(&mut self.scratch);
        if self.dispatcher.running > 1 {
            misses.iter().for_each(|miss| self.kernel_of(sm, miss.ticket.warp).requests += 1);
        }
        let gpu = self.gpu_of(sm);
        for miss in &misses {
            let Some(frame) = self.translate(miss, sm, gpu) else { continue };
            self.record_use(miss.line, gpu, miss.ticket);
            let mut request = Request { frame, ..Request::new(miss.line, miss.ticket, sm) };
            let slice;
            (slice, request.set) = self.prepare_line(request.device());
            requests.push((request, slice, miss.ready));
        }
        for (request, slice, ready) in &requests {
            self.send_ahead(request, *slice, *ready);
        }
        misses.clear();
        requests.clear();
        self.scratch = Scratch { misses, requests };
    }

    #[inline]
    pub(super) fn kernel_of(&mut self, sm: u16, warp: u8) -> &mut Kernel {
        let member = self.sms[usize::from(sm)].residents.members[usize::from(warp)];
        &mut self.dispatcher.kernels[usize::from(member.kernel)]
    }
}
