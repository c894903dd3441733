use serde::Serialize;
use std::collections::BTreeMap;

/// Statistics by dotted name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stats(BTreeMap<String, Stat>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Stat {
    Count(u64),
    Real(f64),
}

impl Stats {
    /// Adds to a count, so that like components can each report their part.
    pub fn add(&mut self, name: impl Into<String>, amount: u64) {
        if let Stat::Count(count) = self.0.entry(name.into()).or_insert(Stat::Count(0)) {
            *count += amount;
        }
    }

    pub fn set(&mut self, name: impl Into<String>, value: f64) {
        self.0.insert(name.into(), Stat::Real(value));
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
    pub fn set_ratio(&mut self, name: impl Into<String>, part: u64, whole: u64) {
        if whole > 0 {
            self.set(name, part as f64 / whole as f64);
        }
    }

    /// Gives each pair of `.accesses` and `.misses` its `.hit_rate`.
    pub fn add_hit_rates(&mut self) {
        let caches =
            self.0.keys().filter_map(|name| Some(name.strip_suffix(".accesses")?.to_owned()));
        for cache in caches.collect::<Vec<_>>() {
            let [accesses, misses] =
                ["accesses", "misses"].map(|what| self.count(&format!("{cache}.{what}")));
            self.set_ratio(format!("{cache}.hit_rate"), accesses.saturating_sub(misses), accesses);
        }
    }

    /// A count, which is 0 if nothing reported it.
    pub fn count(&self, name: &str) -> u64 {
        if let Some(&Stat::Count(count)) = self.0.get(name) { count } else { 0 }
    }

    pub fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().filter_map(|(name, stat)| match stat {
            Stat::Count(count) => Some((name.as_str(), *count)),
            Stat::Real(_) => None,
        })
    }

    pub fn real(&self, name: &str) -> Option<f64> {
        if let Some(&Stat::Real(value)) = self.0.get(name) { Some(value) } else { None }
    }
}
