//! Where the counted time went, and which resources were in use meanwhile.

use crate::journal::{Readings, busiest};
use engine::Stats;
use units::{Cycles, Frequency};

/// What the machine is doing. Kernels hide the copies that overlap them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Kernels,
    Copies,
    Host,
}

/// The running totals at one time.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub now: Cycles,
    /// How long the driver has had faults to serve.
    pub faults: Cycles,
    pub units: Readings,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    last: Totals,
    /// What the totals grew by during each activity.
    spent: [Totals; 3],
}

impl Usage {
    pub fn new(start: Totals) -> Self {
        let units = start.units.iter().map(|&(kind, _)| (kind, Cycles(0))).collect();
        let nothing = Totals { units, ..Totals::default() };
        Self { last: start, spent: std::array::from_fn(|_| nothing.clone()) }
    }

    pub fn since(&self) -> Cycles {
        self.last.now
    }

    /// Gives the time since the last call to an activity, or with `None` leaves it uncounted.
    pub fn account(&mut self, activity: Option<Activity>, totals: Totals) {
        let (old, new) = (std::mem::replace(&mut self.last, totals), &self.last);
        let Some(spent) = activity.map(|activity| &mut self.spent[activity as usize]) else {
            return;
        };
        spent.now += new.now - old.now;
        spent.faults += new.faults - old.faults;
        for (sum, (old, new)) in spent.units.iter_mut().zip(old.units.iter().zip(&new.units)) {
            sum.1 += new.1 - old.1;
        }
    }

    /// `computation` is the host's own time, which the replay does not contain.
    pub fn report(&self, clock: Frequency, computation: Cycles, stats: &mut Stats) {
        let [kernels, copies, host] = &self.spent;
        for (part, cycles) in [
            ("kernels", kernels.now - kernels.faults),
            ("faults", kernels.faults),
            ("copies", copies.now),
            ("host", host.now + computation),
        ] {
            stats.set(format!("time.{part}_seconds"), clock.seconds(cycles));
        }
        for (prefix, parts) in [("busy", &self.spent[..]), ("kernel_busy", &self.spent[..1])] {
            let units = kernels.units.iter().enumerate().map(|(unit, &(kind, _))| {
                (kind, parts.iter().map(|part| part.units[unit].1).sum())
            });
            for (kind, share) in busiest(units, parts.iter().map(|part| part.now).sum()) {
                stats.set(format!("{prefix}.{kind}"), share);
            }
        }
    }
}
