use audit::{Attack, Opportunities, Outcome, Trial};
use serde::Serialize;
use std::collections::BTreeMap;

/// What came of the trials of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    pub kind: String,
    pub injected: u64,
    pub detected: u64,
    pub harmless: u64,
    pub undetected: u64,
    /// The first undetected trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Example {
    pub seed: u64,
    pub description: String,
}

impl Tally {
    pub(super) fn add(&mut self, outcome: Outcome, example: Example) {
        self.injected += 1;
        match outcome {
            Outcome::Detected => self.detected += 1,
            Outcome::Harmless => self.harmless += 1,
            Outcome::Undetected => {
                self.undetected += 1;
                self.example.get_or_insert(example);
            }
        }
    }
}

/// One for each kind of attack that was tried.
pub(super) fn tally(
    opportunities: &Opportunities,
    results: impl Iterator<Item = (Trial, Outcome)>,
) -> Vec<Tally> {
    let empty = |attack: Attack| (attack, Tally { kind: attack.to_string(), ..Tally::default() });
    let mut tallies: BTreeMap<_, _> = opportunities.attacks().map(empty).collect();
    for (Trial { seed, attack, strike, .. }, outcome) in results {
        let example = Example { seed, description: strike.description };
        tallies.entry(attack).or_default().add(outcome, example);
    }
    tallies.into_values().filter(|tally| tally.injected > 0).collect()
}
