//! Where the counted time went, and which resources were in use meanwhile.

use super::collector::shifted;
use crate::estimate::Quantity;
use crate::journal::{Readings, busiest};
use engine::{Statistic, Stats, Unit, statistics};
use units::{Cycles, Frequency};

statistics! {
    pub struct TimeStatistics {
        /// The part of `seconds` in which a kernel runs and the driver has no fault to serve
        KERNELS: Seconds = "time.kernels_seconds",
        /// The part of `seconds` in which a kernel runs and the driver has faults to serve
        FAULTS: Seconds = "time.faults_seconds",
        /// The part of `seconds` in which data is copied, set or migrated, and no kernel runs
        COPIES: Seconds = "time.copies_seconds",
        /// The rest of `seconds`: the host's calls, with what a scheme adds to them
        HOST: Seconds = "time.host_seconds",
    }
}

statistics! {
    pub struct BusyStatistics {
        /// The use of the SMs' issue slots, as a mean over all of them
        ISSUE: Share = "{busy,kernel_busy}.issue",
        /// The use of the busiest channel's data bus
        MEMORY: Share = "{busy,kernel_busy}.{dram,cxl}",
        /// The use of the busiest such engine of a memory scheme
        ENGINES: Share = "{busy,kernel_busy}.{aes,mac}_engine",
        /// The use of the busiest such link
        LINKS: Share = "{busy,kernel_busy}.{pcie_to_gpu,pcie_to_host,peer_link}",
        /// The time for which one end of a route stood still for want of a pad
        PAD_BUFFERS: Share = "{busy,kernel_busy}.pad_buffers",
        /// A CPU thread's work on staging, faults and cryptography
        THREADS: Share = "{busy,kernel_busy}.{application,driver,assistant}_thread",
        /// The use of the cipher in a GPU's copy engine
        GPU_CIPHER: Share = "{busy,kernel_busy}.gpu_cipher",
        /// What schemes add to the host's calls. It counts as each call ends.
        PROTECTED_CALLS: Share = "{busy,kernel_busy}.protected_calls",
        /// The time that commands wait to be decrypted, summed over the streams
        COMMAND_PROCESSOR: Share = "{busy,kernel_busy}.command_processor",
    }
}

/// Wider than [`BusyStatistics`], since a scheme may add a resource of a kind of its own.
const BUSY: Statistic = Statistic::new("{busy,kernel_busy}.KIND", Unit::Share, "");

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

    /// Adds an estimate for launches, or for transfers.
    pub fn correct(&mut self, is_launch: bool, quantity: &Quantity, amount: f64) {
        let activity = if is_launch { Activity::Kernels } else { Activity::Copies };
        let spent = &mut self.spent[activity as usize];
        let total = match *quantity {
            Quantity::Elapsed => &mut spent.now,
            Quantity::Faults => &mut spent.faults,
            Quantity::Busy(unit) => &mut spent.units[unit].1,
            _ => return,
        };
        *total = shifted(*total, amount);
    }

    /// `computation` is the host's own time, which the replay does not contain.
    pub fn report(&self, clock: Frequency, computation: Cycles, stats: &mut Stats) {
        let [kernels, copies, host] = &self.spent;
        let faults = kernels.faults.min(kernels.now);
        for (part, cycles) in [
            (TimeStatistics::KERNELS, kernels.now - faults),
            (TimeStatistics::FAULTS, faults),
            (TimeStatistics::COPIES, copies.now),
            (TimeStatistics::HOST, host.now + computation),
        ] {
            stats.set(part, clock.seconds(cycles));
        }
        for (prefix, parts) in [("busy", &self.spent[..]), ("kernel_busy", &self.spent[..1])] {
            let units = kernels.units.iter().enumerate().map(|(unit, &(kind, _))| {
                (kind, parts.iter().map(|part| part.units[unit].1).sum())
            });
            for (kind, share) in busiest(units, parts.iter().map(|part| part.now).sum()) {
                stats.set(BUSY.of([prefix, kind]), share);
            }
        }
    }
}
