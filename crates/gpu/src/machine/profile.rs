//! Splits the host's time among its calls, by their kind and by the line of a script that made them.
//! A call has all the time until the next, so the parts add up to the run.

use super::RunStatistics;
use engine::Stats;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeMap;
use trace::model::Model;
use trace::{CopyEnd, HostEvent, Trace};
use units::{Cycles, Frequency};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CallReport {
    cause: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<String>,
    calls: u64,
    seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Cause {
    Loading,
    Operators,
    Launches,
    Graphs,
    SmallCopies,
    LargeCopies,
    Waits,
    Allocations,
    Paging,
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The place in the trace of the last [`HostEvent::CallSite`].
    pub site: Option<usize>,
    /// The calls before this place load a script's model.
    loaded: usize,
    operators: u64,
    /// The call in progress, and its start.
    current: Option<(Key, Cycles)>,
    totals: FxHashMap<Key, (u64, Cycles)>,
}

type Key = (Cause, Option<usize>);

/// Up to here, a copy's call costs about as much as its bytes under confidential computing.
const SMALL_COPY: u64 = 64 << 10;

impl Profile {
    pub fn new(trace: &Trace) -> Self {
        let computes = |event: &HostEvent| match event {
            HostEvent::Launch(launch) => {
                !matches!(launch.model.as_deref(), Some(Model::Streamed(_)))
            }
            HostEvent::Copy { to, .. } => !matches!(to, CopyEnd::Device(_)),
            _ => false,
        };
        let first = trace.events.iter().position(computes).unwrap_or(0);
        let operator = trace.events[..first].iter().rposition(|it| *it == HostEvent::Operator);
        Self { loaded: operator.unwrap_or(0), ..Self::default() }
    }

    /// The host comes to the event at this place.
    pub fn begin(&mut self, trace: &Trace, place: usize, is_in_graph: bool, now: Cycles) {
        let event = &trace.events[place];
        self.operators += u64::from(*event == HostEvent::Operator);
        if let Some(cause) = Cause::of(event).filter(|_| !is_in_graph) {
            self.end(now);
            let key = (if place < self.loaded { Cause::Loading } else { cause }, self.site);
            self.totals.entry(key).or_default().0 += 1;
            self.current = Some((key, now));
        }
    }

    pub fn end(&mut self, now: Cycles) {
        if let Some((key, start)) = self.current.take() {
            self.totals.entry(key).or_default().1 += now - start;
        }
    }

    pub fn report(&self, trace: &Trace, clock: Frequency, stats: &mut Stats) -> Vec<CallReport> {
        let mut merged = BTreeMap::<_, (u64, Cycles)>::new();
        let mut loading = Cycles(0);
        for (&(cause, site), &(calls, cycles)) in &self.totals {
            let place = site.and_then(|site| match &trace.events[site] {
                HostEvent::CallSite { place } => Some(place),
                _ => None,
            });
            let sum = merged.entry((cause, place)).or_default();
            *sum = (sum.0 + calls, sum.1 + cycles);
            loading += if cause == Cause::Loading { cycles } else { Cycles(0) };
        }
        if self.operators > 0 {
            stats.add(RunStatistics::OPERATORS, self.operators);
            stats.set(RunStatistics::LOADING_SECONDS, clock.seconds(loading));
        }
        let report = |((cause, place), (calls, cycles)): ((_, Option<&String>), _)| CallReport {
            cause,
            place: place.cloned(),
            calls,
            seconds: clock.seconds(cycles),
        };
        merged.into_iter().map(report).collect()
    }
}

impl Cause {
    /// Gives nothing for an event that is no call.
    fn of(event: &HostEvent) -> Option<Self> {
        use HostEvent::*;
        Some(match *event {
            Operator => Self::Operators,
            Launch(trace::Launch { parent: Some(_), .. }) | Resume { .. } => return None,
            Launch(_) | Memset { .. } => Self::Launches,
            BeginGraph { .. } => Self::Graphs,
            Copy { to: CopyEnd::Device(_), from: CopyEnd::Device(_), .. } => Self::Launches,
            Copy { bytes, .. } if bytes > SMALL_COPY => Self::LargeCopies,
            Copy { to: CopyEnd::Device(_), .. } => Self::SmallCopies,
            Copy { .. } | Synchronize { .. } | WaitEvent { stream: None, .. } => Self::Waits,
            Alloc { .. } | Free { .. } | FreeAsync { .. } => Self::Allocations,
            HostAccess { .. } | Prefetch { .. } | Advise { .. } => Self::Paging,
            CallSite { .. } | SetDevice { .. } | EndGraph | BeginRegion | EndRegion => return None,
            BeginRange { .. } | EndRange { .. } => return None,
            _ => Self::Other,
        })
    }
}
