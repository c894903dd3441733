//! What must be added to a run's counts, and how sure that is.
//!
//! Each doubt about an estimate goes into several replicates of the total, with a sign that varies
//! among them (the wild bootstrap). The spread of any statistic over them is then its error.

use super::{Growth, Interval, scramble};
use std::collections::BTreeMap;

pub const REPLICATES: usize = 16;

/// The share by which warming without timing may shift all estimates one way. It is half of the 2%
/// that Wunderlich and others bound it by (SMARTS, ISCA 2003), since errors are stated as two
/// deviations.
const BIAS: f64 = 0.01;
/// The same where pages move, since untimed work moves them in a neater order. It is fitted to the
/// workloads that `docs/fast.md` names as used in development.
const PAGING_BIAS: f64 = 0.04;

/// There is an account for each kernel, and one with no name for transfers.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    accounts: BTreeMap<Option<String>, Account>,
    doubts: u64,
}

#[derive(Clone, Debug, Default)]
struct Account {
    estimated: Growth,
    /// What the machine itself counted for the same work.
    counted: Growth,
    bias: Growth,
    deviations: [Growth; REPLICATES],
}

impl Ledger {
    pub fn add(&mut self, kernel: Option<&str>, interval: &Interval) {
        self.account(kernel).estimated.add(&interval.estimate, 1.0);
        self.doubt_warming(kernel, &interval.estimate, interval.moves_pages);
        for doubt in &interval.doubts {
            self.doubts += 1;
            let signs = scramble(self.doubts);
            for (replicate, sum) in self.account(kernel).deviations.iter_mut().enumerate() {
                sum.add(doubt, sign(signs >> replicate));
            }
        }
    }

    /// For what rests on the state in which untimed work has left the machine.
    pub fn doubt_warming(&mut self, kernel: Option<&str>, growth: &Growth, moves_pages: bool) {
        self.account(kernel).bias.add(growth, if moves_pages { PAGING_BIAS } else { BIAS });
    }

    /// Takes back what the machine counted for work that is estimated.
    pub fn discount(&mut self, kernel: Option<&str>, growth: &Growth) {
        self.account(kernel).counted.add(growth, 1.0);
    }

    /// For each account, at its best guess or in a replicate.
    pub fn corrections(
        &self,
        replicate: Option<usize>,
    ) -> impl Iterator<Item = (Option<&str>, Growth)> {
        self.accounts.iter().map(move |(kernel, account)| {
            let mut correction = account.estimated.clone();
            correction.add(&account.counted, -1.0);
            if let Some(replicate) = replicate {
                correction.add(&account.deviations[replicate], 1.0);
                correction.add(&account.bias, sign(replicate as u64));
            }
            (kernel.as_deref(), correction)
        })
    }

    fn account(&mut self, kernel: Option<&str>) -> &mut Account {
        self.accounts.entry(kernel.map(str::to_owned)).or_default()
    }
}

fn sign(bits: u64) -> f64 {
    if bits & 1 == 0 { 1.0 } else { -1.0 }
}
