//! Kernels that wait for the host, or for a later call. Their launches have returned, and they run
//! again when what they poll changes.

use crate::arena;
use crate::queues::Stream;
use crate::running::Running;
use crate::runtime::Runtime;
use crate::watch;
use ptx::Polled;
use std::time::{Duration, Instant};

pub(crate) struct Suspended {
    running: Running,
    polled: Vec<Polled>,
    /// The trace's events when it last ran.
    events: u64,
    last_news: Instant,
    last_run: Instant,
}

/// A kernel that has a time-out needs to run even when nothing changes.
const NUDGE_INTERVAL: Duration = Duration::from_secs(1);
const NUDGE_INSTRUCTIONS: u64 = 1 << 20;
/// For how long another thread may keep a kernel waiting, while the host waits for that kernel.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

/// What the thread that lets suspended kernels run is doing.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Background,
    Waiting,
    /// It waits, and the program has no other thread that could end a kernel's wait.
    WaitingAlone,
}

impl Suspended {
    pub fn stream(&self) -> Stream {
        self.running.stream
    }
}

impl Runtime {
    pub fn has_suspended(&self) -> bool {
        !self.suspended.is_empty()
    }

    /// Runs the suspended kernels that can go on, and the calls that waited for them.
    pub fn make_progress(&mut self, caller: Caller) {
        let news = self.suspended.iter().position(|kernel| self.has_news(kernel));
        let idle = |time: Duration, since: fn(&Suspended) -> Instant| {
            self.suspended.iter().position(|kernel| since(kernel).elapsed() >= time)
        };
        let given_up = match caller {
            Caller::Background => None,
            Caller::Waiting => idle(LONGEST_IDLE, |kernel| kernel.last_news),
            Caller::WaitingAlone => idle(Duration::ZERO, |kernel| kernel.last_news),
        };
        match (news, given_up, idle(NUDGE_INTERVAL, |kernel| kernel.last_run)) {
            (Some(place), ..) => self.resume(place, 0),
            // It ends by itself, or is found endless.
            (_, Some(place), _) => self.resume(place, u64::MAX),
            (.., Some(place)) => self.resume(place, NUDGE_INSTRUCTIONS),
            _ => {}
        }
        self.do_deferred();
    }

    pub(crate) fn suspend(&mut self, mut running: Running, mut polled: Vec<Polled>) {
        for Polled { addr, bytes, value } in &mut polled {
            value.get_or_insert_with(|| watch::peek(*addr, *bytes));
        }
        running.launch.waits_for_host = true;
        let (events, now) = (self.recorder.events, Instant::now());
        self.suspended.push(Suspended { running, polled, events, last_news: now, last_run: now });
    }

    fn resume(&mut self, place: usize, patience: u64) {
        let Suspended { mut running, events, last_news, .. } = self.suspended.remove(place);
        self.as_deferred(running.stream.device, |runtime| {
            if events != runtime.recorder.events {
                runtime.note_calls_for(&mut running);
            }
            let Some(polled) = runtime.advance(&mut running, patience) else {
                return runtime.end_with_children(running);
            };
            runtime.suspend(running, polled);
            if let Some(kernel) = runtime.suspended.last_mut().filter(|_| patience > 0) {
                kernel.last_news = last_news;
            }
        });
    }

    fn has_news(&self, kernel: &Suspended) -> bool {
        kernel.polled.iter().any(|&Polled { addr, bytes, value }| {
            let is_there = arena::WHOLE.contains(&addr)
                || self.registered.stand_in(addr, bytes.into()).is_some();
            !is_there || Some(watch::peek(addr, bytes)) != value
        })
    }
}
