//! Attack campaigns. Each trial forks from the honest session, and replaces its driver.

mod hostile;
mod moves;
mod pages;
mod spy;

pub use moves::Move;

use crate::crypto::Random;
use crate::driver::{Driver, Honest};
use crate::rules::Rule;
use crate::runtime::Alarm;
use crate::session::{Options, Session};
use audit::{FindingKind, Outcome};
use hostile::Hostile;
use moves::Moment;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use std::collections::BTreeMap;
use trace::HostEvent;

/// A program, and the moments at which it is open to each move.
pub struct Campaign<'a> {
    start: Session,
    events: &'a [HostEvent],
    moments: BTreeMap<Moment, Vec<Place>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    pub seed: u64,
    pub kind: &'static str,
    pub outcome: Outcome,
    pub description: String,
}

/// A request, by its call and its number within that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    call: usize,
    request: usize,
}

impl<'a> Campaign<'a> {
    pub fn new(options: Options, events: &'a [HostEvent]) -> Result<Self, Alarm> {
        Self::from_session(Session::new(options, true), events)
    }

    /// The kinds of attack that the program is open to, each with its moves.
    pub fn kinds(&self) -> Vec<(&'static str, Vec<Move>)> {
        let open = |plan: &Move| self.moments.contains_key(&plan.moment());
        let all =
            Move::KINDS.iter().map(|(kind, moves)| (*kind, moves.iter().copied().filter(open)));
        all.map(|(kind, moves)| (kind, Vec::from_iter(moves)))
            .filter(|it| !it.1.is_empty())
            .collect()
    }

    /// Runs a trial for each seed and index into [`Self::kinds`], for as long as `go_on` says so.
    /// A trial depends on nothing else. One that finds nothing to attack is left out.
    pub fn run(
        &self,
        draws: impl Iterator<Item = (u64, usize)>,
        go_on: impl Fn() -> bool,
    ) -> Result<Vec<Trial>, Alarm> {
        let (kinds, mut planned) = (self.kinds(), Vec::new());
        for (seed, index) in draws {
            let (mut random, (kind, moves)) = (Random::seed_from_u64(seed), &kinds[index]);
            let plan = *moves.choose(&mut random).expect("a kind has moves");
            let place = *self.moments[&plan.moment()].choose(&mut random).expect("a move is open");
            planned.push((place, seed, *kind, plan, random));
        }
        planned.sort_by_key(|&(place, seed, ..)| (place, seed));

        let (mut honest, mut done, mut trials) = (self.start.clone(), 0, Vec::new());
        for (place, seed, kind, plan, random) in planned.into_iter().take_while(|_| go_on()) {
            self.advance(&mut honest, std::mem::replace(&mut done, place.call)..place.call)?;
            let hostile = Hostile::new(plan, place.request, random);
            if let Some((outcome, account)) = self.try_one(honest.clone(), place.call, hostile) {
                let (call, what) = (place.call + 1, plan.description());
                let description = format!("from call {call} on, the driver {what}: {account}");
                trials.push(Trial { seed, kind, outcome, description });
            }
        }
        Ok(trials)
    }

    /// Makes one move at its first moment from a given call on, and says what came of it.
    pub fn demonstrate(&self, plan: Move, call: usize) -> Option<(Outcome, String)> {
        let place = self.moments.get(&plan.moment())?.iter().find(|place| place.call >= call)?;
        let mut honest = self.start.clone();
        self.advance(&mut honest, 0..place.call).ok()?;
        self.try_one(
            honest,
            place.call,
            Hostile::new(plan, place.request, Random::seed_from_u64(0)),
        )
    }

    fn from_session(start: Session, events: &'a [HostEvent]) -> Result<Self, Alarm> {
        let (mut session, mut moments) = (start.clone(), BTreeMap::<_, Vec<Place>>::new());
        let is_secure = start.rules.has(Rule::Encryption);
        for (call, event) in events.iter().enumerate() {
            let mut numbers = 0..;
            session.call_through(event, &mut |driver, request| {
                let place = Place { call, request: numbers.next().unwrap_or_default() };
                for &moment in Moment::of(event, &request, is_secure) {
                    let places = moments.entry(moment).or_default();
                    // A launch is its call's last group. Any before it load modules.
                    places.pop_if(|last| moment == Moment::Launch && last.call == call);
                    places.push(place);
                }
                driver.serve(request)
            })?;
            session.take_findings();
        }
        Ok(Self { start, events, moments })
    }

    fn advance(&self, session: &mut Session, calls: std::ops::Range<usize>) -> Result<(), Alarm> {
        self.events[calls].iter().try_for_each(|event| session.call(event).map(drop))?;
        session.take_findings();
        Ok(())
    }

    fn try_one(
        &self,
        mut fork: Session,
        from: usize,
        mut hostile: Hostile,
    ) -> Option<(Outcome, String)> {
        for event in &self.events[from..] {
            let had_struck = hostile.struck;
            let result = fork.call_through(event, &mut |driver, it| hostile.serve(driver, it));
            // Launches change no memory here, and a command that is missing may yet be noticed.
            let may_differ = !had_struck || !matches!(event, HostEvent::Launch(_));
            let is_final = fork.is_settled() || !hostile.is_covering_up();
            if result.is_ok() && hostile.struck && may_differ && is_final {
                fork.check_memory();
            }
            if let Some(verdict) = judge(&mut fork, &hostile, result.err()) {
                return Some(verdict);
            }
            if hostile.refused {
                break;
            }
        }
        if !hostile.struck {
            return None;
        }
        let result = fork.finish_through(&mut |driver: &mut Honest, it| hostile.serve(driver, it));
        judge(&mut fork, &hostile, result.err()).or(Some(match hostile.refused {
            true => (Outcome::Detected, "the command processor refused".into()),
            false => (Outcome::Harmless, "it learnt nothing and changed nothing".into()),
        }))
    }
}

/// A leak counts even if an alarm follows it.
fn judge(fork: &mut Session, hostile: &Hostile, alarm: Option<Alarm>) -> Option<(Outcome, String)> {
    let leak = hostile.leaked.then(|| "it read the program's bytes".into());
    let mut findings = fork.take_findings().into_iter();
    let wrong = findings.find(|(kind, _)| *kind == FindingKind::WrongData).map(|(_, what)| what);
    let undetected = leak.or(wrong).map(|account| (Outcome::Undetected, account));
    undetected
        .or(alarm.map(|alarm| (Outcome::Detected, format!("the runtime stopped, as {alarm}"))))
}

#[cfg(test)]
mod tests;
