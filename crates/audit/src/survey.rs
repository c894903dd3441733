//! Plans attacks by watching an honest run.
//!
//! Runs repeat exactly, so the adversary can know the future and tamper with sectors just before
//! they are read. The sectors that one operation reads are those that vouch for each other, so
//! consistent sets need no knowledge of the scheme's layout. A first survey counts the
//! opportunities, and a second builds a [`Strike`] at each one that a trial has drawn.

use crate::wiretap::{Seen, Wiretap};
use crate::{
    Act, Attack, Content, Medium, Method, Packet, Sector, Situation, Strike, Target, cell,
};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use units::{LINE, Location};

/// How often a run is open to each attack in each situation.
#[derive(Clone, Debug, Default)]
pub struct Opportunities(BTreeMap<Attack, BTreeMap<Situation, u64>>);

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub opportunities: Opportunities,
    /// Those built so far.
    pub trials: Vec<Trial>,
    /// How many steps the machine has finished. Whoever runs it keeps this up to date.
    pub step: u64,
    wiretap: Wiretap,
    /// The seeds of the trials that drew each opportunity.
    wanted: BTreeMap<(Attack, Situation, u64), Vec<u64>>,
    situation: Situation,
    reads: Vec<Read>,
    /// The last operation that each attack could have taken its bytes from, by its shape.
    donors: BTreeMap<(Attack, Shape), Vec<Read>>,
    /// For each sector, its last few contents and when each was replaced.
    history: FxHashMap<u64, Vec<(u64, Option<Sector>)>>,
    clock: u64,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub seed: u64,
    pub attack: Attack,
    pub strike: Strike,
    /// The machine's steps that certainly come before the strike.
    pub fork_at: u64,
}

#[derive(Clone, Copy, Debug)]
struct Read {
    number: u64,
    time: u64,
    at: Location,
    content: Content,
    bytes: Sector,
}

/// The data sectors that an operation reads, and the offset of the first in its line.
type Shape = (usize, u64);
type Edit = (Read, Option<Sector>);

const VERSIONS_KEPT: usize = 8;

impl Opportunities {
    /// The attacks that can be tried at all.
    pub fn attacks(&self) -> impl Iterator<Item = Attack> {
        self.0.keys().copied()
    }

    /// Consecutive seeds go through the attacks in turn, and each draws its own time and place.
    fn draw(&self, seed: u64) -> Option<(Attack, Situation, u64)> {
        let (&attack, situations) =
            self.0.iter().nth(seed.checked_rem(self.0.len() as u64)? as usize)?;
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (&situation, &count) =
            situations.iter().nth(random.random_range(0..situations.len()))?;
        Some((attack, situation, random.random_range(0..count)))
    }
}

impl Survey {
    /// A second survey, which builds a strike for each seed.
    pub fn for_trials(opportunities: &Opportunities, seeds: impl Iterator<Item = u64>) -> Self {
        let mut survey = Self::default();
        for (seed, drawn) in seeds.filter_map(|seed| Some((seed, opportunities.draw(seed)?))) {
            survey.wanted.entry(drawn).or_default().push(seed);
        }
        survey
    }

    /// Ends the operation in progress.
    pub(crate) fn flush(&mut self) {
        if !self.reads.is_empty() {
            let mut reads = std::mem::take(&mut self.reads);
            Attack::on_memory().for_each(|attack| self.consider(attack, &reads));
            reads.clear();
            self.reads = reads;
        }
    }

    pub(crate) fn begin(&mut self, situation: Situation) {
        self.flush();
        self.situation = situation;
    }

    pub(crate) fn read(&mut self, number: u64, at: Location, content: Content, bytes: Sector) {
        self.reads.push(Read { number, time: self.clock, at, content, bytes });
    }

    pub(crate) fn overwrite(&mut self, at: Location, old: Option<Sector>) {
        let versions = self.history.entry(cell(at)).or_default();
        if versions.len() == VERSIONS_KEPT {
            versions.remove(0);
        }
        self.clock += 1;
        versions.push((self.clock, old));
    }

    pub(crate) fn packet(&mut self, number: u64, medium: Medium, packet: Packet<Sector>) {
        let seen = Seen { number, step: self.step, medium, packet };
        for attack in Attack::on_packets(medium) {
            if !self.wiretap.allows(attack.method, &seen) {
                continue;
            }
            for seed in self.offer(attack, seen.situation()) {
                let random = &mut ChaCha8Rng::seed_from_u64(!seed);
                let (victim, interception) = self.wiretap.plan(attack.method, &seen, random);
                let (route, situation) = (seen.packet.route, seen.situation());
                let strike = Strike {
                    act: Act::Link { packet: victim.number, interception },
                    description: format!("{attack} on {route} during {situation}"),
                };
                self.trials.push(Trial { seed, attack, strike, fork_at: victim.step });
            }
        }
        self.wiretap.record(seen);
    }

    /// Counts an opportunity, and gives the seeds of the trials that drew it.
    fn offer(&mut self, attack: Attack, situation: Situation) -> Vec<u64> {
        let count = self.opportunities.0.entry(attack).or_default().entry(situation).or_default();
        let drawn = (attack, situation, std::mem::replace(count, *count + 1));
        self.wanted.remove(&drawn).unwrap_or_default()
    }

    fn consider(&mut self, attack: Attack, reads: &[Read]) {
        let has = |content| reads.iter().any(|read| read.content == content);
        let complete = match attack.target {
            Target::One(content) => has(content),
            Target::Set(deepest) => has(Content::Data) && has(Content::Mac) && has(deepest),
            Target::Packet(_) => false,
        };
        if !complete {
            return;
        }
        let victims: Vec<_> =
            reads.iter().filter(|read| attack.target.includes(read.content)).copied().collect();
        if !self.edits(attack, &victims, None).is_empty() {
            for seed in self.offer(attack, self.situation) {
                let edits =
                    self.edits(attack, &victims, Some(&mut ChaCha8Rng::seed_from_u64(!seed)));
                let first = edits[0].0;
                let description = format!("{attack} at {} during {}", first.at, self.situation);
                let edits = edits.into_iter().map(|(read, bytes)| (read.at, bytes)).collect();
                let act = Act::Memory { before_read: first.number, edits };
                let strike = Strike { act, description };
                self.trials.push(Trial { seed, attack, strike, fork_at: self.step });
            }
        }
        if attack.method == Method::Splice {
            self.donors.insert((attack, shape(attack, &victims)), victims);
        }
    }

    /// What the attack would change, in the order of the reads. Whether that is anything does not
    /// depend on `random`.
    fn edits(
        &self,
        attack: Attack,
        victims: &[Read],
        mut random: Option<&mut ChaCha8Rng>,
    ) -> Vec<Edit> {
        let mut edits: Vec<Edit> = match (attack.method, attack.target) {
            (Method::Spoof, _) => {
                let mut forge = |read: &Read| {
                    random.as_mut().map_or(read.bytes.map(|byte| !byte), |r| r.random())
                };
                victims.iter().map(|read| (*read, Some(forge(read)))).collect()
            }
            (Method::Splice, _) => self.spliced(attack, victims),
            (_, Target::One(_)) => {
                let older = |read: &Read| {
                    let versions: Vec<_> =
                        self.past(read).filter(|(_, old)| *old != Some(read.bytes)).collect();
                    let chosen =
                        random.as_mut().map_or(versions.last(), |random| versions.choose(random));
                    chosen.map(|&(_, bytes)| (*read, bytes))
                };
                victims.iter().filter_map(older).collect()
            }
            _ => self.rolled_back(victims),
        };
        edits.retain(|(read, bytes)| *bytes != Some(read.bytes));
        match (attack.target, random) {
            (Target::One(_), Some(random)) => edits.choose(random).copied().into_iter().collect(),
            (Target::Set(_), _) if edits.iter().all(|(read, _)| read.content != Content::Data) => {
                Vec::new()
            }
            _ => edits,
        }
    }

    /// Gives each sector the bytes of its counterpart in the donor operation.
    fn spliced(&self, attack: Attack, victims: &[Read]) -> Vec<Edit> {
        let mut donors =
            self.donors.get(&(attack, shape(attack, victims))).cloned().unwrap_or_default();
        let mut counterpart = |victim: &Read| {
            let donor =
                donors.remove(donors.iter().position(|donor| donor.content == victim.content)?);
            (donor.at != victim.at).then_some((*victim, Some(donor.bytes)))
        };
        victims.iter().filter_map(&mut counterpart).collect()
    }

    /// Takes each sector back to the moment before the data was last overwritten.
    fn rolled_back(&self, victims: &[Read]) -> Vec<Edit> {
        let data = victims.iter().filter(|read| read.content == Content::Data);
        let Some(moment) = data.filter_map(|read| Some(self.past(read).last()?.0)).min() else {
            return Vec::new();
        };
        let then =
            |read: &Read| Some((*read, self.past(read).find(|&(until, _)| until >= moment)?.1));
        victims.iter().filter_map(then).collect()
    }

    /// What a sector held before this read, oldest first, each with when it was replaced.
    fn past(&self, read: &Read) -> impl Iterator<Item = (u64, Option<Sector>)> {
        let versions = self.history.get(&cell(read.at)).into_iter().flatten().copied();
        versions.take_while(|&(until, _)| until <= read.time)
    }
}

/// A spliced set fits only if each MAC keeps its place in its sector.
fn shape(attack: Attack, reads: &[Read]) -> Shape {
    let mut data = reads.iter().filter(|read| read.content == Content::Data).peekable();
    match attack.target {
        Target::One(_) | Target::Packet(_) => (0, 0),
        Target::Set(_) => {
            let offset = data.peek().map_or(0, |read| read.at.addr.offset(LINE));
            (data.count(), offset)
        }
    }
}
