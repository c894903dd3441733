//! What a run counts.
//!
//! A component declares its statistics once, with [`statistics!`](crate::statistics), and only a
//! declared one can be written. `sealsim show` and the manual follow from that declaration.

mod declaration;

pub use declaration::{Statistic, StatisticGroup, StatisticName, Unit};

use crate::config::suggest;
use serde::Serialize;
use std::collections::BTreeMap;

/// Statistics by dotted name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stats(BTreeMap<StatisticName, Stat>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Stat {
    Count(u64),
    Real(f64),
}

/// Picks a statistic to read. A declared one may be absent from a run. One that is picked by plain
/// text must be there, so that a misspelt name panics.
pub trait Lookup {
    #[track_caller]
    fn find(self, stats: &Stats) -> Option<Stat>;
}

impl Stat {
    pub fn number(self) -> f64 {
        match self {
            Self::Count(count) => count as f64,
            Self::Real(value) => value,
        }
    }
}

impl Stats {
    /// Adds to a count, so that like components can each report their part.
    #[track_caller]
    pub fn add(&mut self, name: impl Into<StatisticName>, amount: u64) {
        if let Stat::Count(count) = self.0.entry(name.into()).or_insert(Stat::Count(0)) {
            *count += amount;
        }
    }

    #[track_caller]
    pub fn set(&mut self, name: impl Into<StatisticName>, value: f64) {
        self.0.insert(name.into(), Stat::Real(value));
    }

    /// Moves a count by an estimate, but not below 0.
    #[track_caller]
    pub fn shift(&mut self, name: impl Into<StatisticName>, amount: f64) {
        if let Stat::Count(count) = self.0.entry(name.into()).or_insert(Stat::Count(0)) {
            *count = count.saturating_add_signed(amount.round() as i64);
        }
    }

    /// Adds what each count has grown by between two earlier readings.
    pub fn add_growth(&mut self, before: &Self, after: &Self) {
        after.counts().for_each(|(name, total)| self.add(name, total - before.count(name)));
    }

    /// Takes over the statistics that are not counts.
    pub fn copy_reals(&mut self, other: &Self) {
        let reals = other.0.iter().filter(|(_, stat)| matches!(stat, Stat::Real(_)));
        self.0.extend(reals.map(|(name, stat)| (name.clone(), *stat)));
    }

    /// Sets `name` to `part / whole`, or leaves it out if there was nothing to measure.
    #[track_caller]
    pub fn set_ratio(&mut self, name: impl Into<StatisticName>, part: u64, whole: u64) {
        let name = name.into();
        if whole > 0 {
            self.set(name, part as f64 / whole as f64);
        }
    }

    /// Gives each pair of `.accesses` and `.misses` its `.hit_rate`, which is declared beside them.
    pub fn add_hit_rates(&mut self) {
        let caches =
            self.0.keys().filter_map(|name| Some(name.strip_suffix(".accesses")?.to_owned()));
        for cache in caches.collect::<Vec<_>>() {
            let name = |what| StatisticName(format!("{cache}.{what}").into());
            let accesses = self.count(name("accesses"));
            let hits = accesses.saturating_sub(self.count(name("misses")));
            self.set_ratio(name("hit_rate"), hits, accesses);
        }
    }

    /// A count, which is 0 if it is declared and nothing reported it.
    #[track_caller]
    pub fn count(&self, name: impl Lookup) -> u64 {
        match name.find(self) {
            Some(Stat::Count(count)) => count,
            Some(Stat::Real(_)) => panic!("this statistic is no count: read it with `real`"),
            None => 0,
        }
    }

    /// The sum of all the counts that one declaration covers.
    pub fn total(&self, statistic: Statistic) -> u64 {
        self.counts().filter(|(name, _)| statistic.covers(name)).map(|(_, count)| count).sum()
    }

    pub fn values(&self) -> impl Iterator<Item = (&StatisticName, f64)> {
        self.0.iter().map(|(name, stat)| (name, stat.number()))
    }

    pub fn counts(&self) -> impl Iterator<Item = (&StatisticName, u64)> {
        self.0.iter().filter_map(|(name, stat)| match stat {
            Stat::Count(count) => Some((name, *count)),
            Stat::Real(_) => None,
        })
    }

    #[track_caller]
    pub fn real(&self, name: impl Lookup) -> Option<f64> {
        if let Some(Stat::Real(value)) = name.find(self) { Some(value) } else { None }
    }
}

impl Lookup for Statistic {
    fn find(self, stats: &Stats) -> Option<Stat> {
        Lookup::find(self.of([]), stats)
    }
}

impl Lookup for StatisticName {
    fn find(self, stats: &Stats) -> Option<Stat> {
        Lookup::find(&self, stats)
    }
}

impl Lookup for &StatisticName {
    fn find(self, stats: &Stats) -> Option<Stat> {
        stats.0.get(self).copied()
    }
}

impl Lookup for &str {
    fn find(self, stats: &Stats) -> Option<Stat> {
        let Some(&stat) = stats.0.get(self) else {
            let advice = suggest(self, stats.0.keys().map(|name| &**name));
            panic!("this run has no statistic '{self}'{advice}");
        };
        Some(stat)
    }
}

impl Lookup for &String {
    fn find(self, stats: &Stats) -> Option<Stat> {
        Lookup::find(self.as_str(), stats)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    crate::statistics! {
        struct Example {
            /// Lines that were
            /// fetched
            FILLS: Count = "cache.fills",
            /// Traffic
            BYTES: Bytes = "{dram,cxl}.KIND_{,security_}bytes",
            /// Time
            BUSY: Share = "{busy,kernel_busy}.{aes,mac}_engine",
        }
    }

    fn example() -> Stats {
        let mut stats = Stats::default();
        stats.add(Example::FILLS, 2);
        stats.add(Example::BYTES.of(["cxl", "read", ""]), 32);
        stats.set(StatisticName::among(Example::ALL, "kernel_busy.mac_engine".into()), 0.5);
        stats
    }

    #[test]
    fn declarations_give_names_units_and_meanings() {
        let stats = serde_json::to_string(&example()).unwrap();
        assert_eq!(stats, r#"{"cache.fills":2,"cxl.read_bytes":32,"kernel_busy.mac_engine":0.5}"#);
        let first = serde_json::to_string(&Example::ALL[0]).unwrap();
        assert_eq!(
            first,
            r#"{"name":"cache.fills","unit":"count","meaning":"Lines that were fetched"}"#
        );
        assert_eq!(example().count(Example::BYTES.of(["dram", "read", ""])), 0);
    }

    #[test]
    fn a_wrong_name_panics_with_advice() {
        let cases: [(fn(), &str); 6] = [
            (|| _ = example().count("cache.fils"), "did you mean 'cache.fills'?"),
            (|| _ = example().count("kernel_busy.mac_engine"), "is no count"),
            (|| _ = Example::BUSY.of(["bussy", "aes"]), "did you mean 'busy'?"),
            (|| _ = Example::FILLS.of(["dram"]), "has no blank for 'dram'"),
            (|| example().add(Example::BYTES, 1), "needs more words"),
            (|| _ = StatisticName::among(Example::ALL, "busy.aes".into()), "is not declared"),
        ];
        for (case, expected) in cases {
            let panic = std::panic::catch_unwind(case).unwrap_err();
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap();
            assert!(message.contains(expected), "{message}");
        }
    }
}
