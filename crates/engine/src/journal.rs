//! What happened when, for `run --timeline`. Keeping it changes no statistic.

use rustc_hash::FxHashMap;
use serde::Serialize;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::Range;
use units::{Cycles, Frequency};

/// Each unit's kind, and how long it has been in use. The order never changes.
pub type Readings = Vec<(&'static str, Cycles)>;

/// A `Track` is a row of the timeline, whose spans never overlap.
#[derive(Clone, Debug)]
pub struct Journal<Track> {
    /// The time between samples, which doubles as the run grows. Absent if no journal is kept.
    interval: Option<Cycles>,
    spans: Vec<(Track, Cow<'static, str>, Range<Cycles>)>,
    /// The place of each track's last span.
    latest: FxHashMap<Track, usize>,
    /// The names of what threads do. An event has room only for a place in this list.
    activities: Vec<&'static str>,
    dropped: u64,
    samples: Vec<(Cycles, Readings)>,
}

/// All times are in seconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct History {
    /// Each one's track, name, start and end.
    pub spans: Vec<(String, String, f64, f64)>,
    /// The spans past the limit.
    pub dropped: u64,
    /// For each kind of resource, the share for which its busiest unit was in use from each time on.
    pub loads: BTreeMap<&'static str, Vec<(f64, f64)>>,
}

const MAX_SPANS: usize = 1_000_000;
const MAX_SAMPLES: usize = 1024;
const FIRST_INTERVAL: Cycles = Cycles(256);

impl<Track> Default for Journal<Track> {
    fn default() -> Self {
        let (interval, spans, latest, activities, dropped, samples) = Default::default();
        Self { interval, spans, latest, activities, dropped, samples }
    }
}

impl<Track: Copy + Eq + Hash + Display> Journal<Track> {
    pub fn kept() -> Self {
        Self { interval: Some(FIRST_INTERVAL), ..Self::default() }
    }

    #[inline]
    pub fn is_kept(&self) -> bool {
        self.interval.is_some()
    }

    pub fn add(&mut self, track: Track, name: Cow<'static, str>, time: Range<Cycles>) {
        if !self.is_kept() || time.is_empty() {
        } else if self.spans.len() == MAX_SPANS {
            self.dropped += 1;
        } else {
            self.latest.insert(track, self.spans.len());
            self.spans.push((track, name, time));
        }
    }

    /// Adds a span, or lengthens the one that it continues.
    pub fn extend(&mut self, track: Track, name: &'static str, time: Range<Cycles>) {
        match self.latest.get(&track).map(|&place| &mut self.spans[place]) {
            Some((_, last, span)) if last == name && span.end == time.start => span.end = time.end,
            _ => self.add(track, name.into(), time),
        }
    }

    pub fn activity_number(&mut self, name: &'static str) -> u16 {
        let known = self.activities.iter().position(|&known| known == name);
        known.unwrap_or_else(|| {
            self.activities.push(name);
            self.activities.len() - 1
        }) as u16
    }

    pub fn add_activity(&mut self, track: Track, activity: u16, time: Range<Cycles>) {
        self.extend(track, self.activities[usize::from(activity)], time);
    }

    #[inline]
    pub fn wants_sample(&self, now: Cycles) -> bool {
        let is_due = |interval| self.samples.last().is_none_or(|last| now >= last.0 + interval);
        self.interval.is_some_and(is_due)
    }

    pub fn sample(&mut self, now: Cycles, readings: Readings) {
        if self.samples.len() == MAX_SAMPLES {
            self.samples = std::mem::take(&mut self.samples).into_iter().step_by(2).collect();
            self.interval = self.interval.map(|interval| interval + interval);
        }
        self.samples.push((now, readings));
    }

    pub fn history(&self, clock: Frequency) -> History {
        let spans = self.spans.iter().map(|(track, name, time)| {
            (
                track.to_string(),
                name.to_string(),
                clock.seconds(time.start),
                clock.seconds(time.end),
            )
        });
        let mut loads = BTreeMap::<_, Vec<_>>::new();
        for ((start, before), (end, after)) in self.samples.iter().zip(self.samples.iter().skip(1))
        {
            let growth = before.iter().zip(after).map(|(old, new)| (new.0, new.1 - old.1));
            for (kind, share) in busiest(growth, *end - *start) {
                loads.entry(kind).or_default().push((clock.seconds(*start), share));
            }
        }
        History { spans: spans.collect(), dropped: self.dropped, loads }
    }
}

/// For each kind of unit, the greatest share of `elapsed` for which one was in use.
pub fn busiest(
    units: impl Iterator<Item = (&'static str, Cycles)>,
    elapsed: Cycles,
) -> BTreeMap<&'static str, f64> {
    let mut shares = BTreeMap::new();
    for (kind, busy) in units {
        // A burst counts as it starts, so the last one may reach past the end.
        let share = (busy.0 as f64 / elapsed.0.max(1) as f64).min(1.0);
        shares.entry(kind).and_modify(|most| *most = share.max(*most)).or_insert(share);
    }
    shares
}
