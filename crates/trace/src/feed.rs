//! A trace that its program is still writing, for several replays to share.

use crate::{Trace, TraceError};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub struct Feed(Mutex<Latest>);

struct Latest {
    trace: Arc<Trace>,
    next_look: Instant,
}

const LEAST_PAUSE: Duration = Duration::from_millis(20);
/// Each look copies the events, so the pause is also so many times as long as the last look.
const PAUSE_PER_LOOK: u32 = 20;

impl Feed {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let trace = Trace::unread(path)?.into();
        Ok(Self(Mutex::new(Latest { trace, next_look: Instant::now() })))
    }

    /// Gives the trace if it is whole or has more than so many events. It waits only briefly.
    pub fn beyond(&self, events: usize) -> Result<Option<Arc<Trace>>, TraceError> {
        let mut latest = self.0.lock().expect("no look panics");
        let will_do = |trace: &Arc<Trace>| trace.is_whole || trace.events.len() > events;
        if !will_do(&latest.trace) {
            std::thread::sleep(latest.next_look.saturating_duration_since(Instant::now()));
            let began = Instant::now();
            Arc::make_mut(&mut latest.trace).read_on()?;
            latest.next_look = Instant::now() + LEAST_PAUSE.max(began.elapsed() * PAUSE_PER_LOOK);
        }
        Ok(Some(latest.trace.clone()).filter(will_do))
    }
}
