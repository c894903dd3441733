//! All-bank refresh, which closes every row of a channel and keeps it from opening another.

use crate::config::{Config, ConfigError, key};
use crate::{Ticks, params};

params! {
    pub struct RefreshParams {
        /// Memory cycles from one refresh of all banks to the next.
        refi: u32 = key("dram.t_refi").within("1", "1000000000"),
        /// Memory cycles for a refresh. With 0 there is none.
        rfc: u32 = key("dram.t_rfc").within("0", "100000"),
    }
}

#[derive(Clone, Debug)]
pub struct Refresh {
    pub due: Ticks,
    interval: Ticks,
    duration: Ticks,
}

impl RefreshParams {
    pub fn checked(config: &Config) -> Result<Self, ConfigError> {
        let params: Self = config.read()?;
        config.require(params.rfc < params.refi, "dram.t_rfc must be less than dram.t_refi")?;
        Ok(params)
    }
}

impl Refresh {
    pub const NEVER: Self = Self { due: Ticks::MAX, interval: Ticks::MAX, duration: 0 };

    pub fn new(params: &RefreshParams, cycle: Ticks) -> Self {
        if params.rfc == 0 {
            return Self::NEVER;
        }
        let interval = u64::from(params.refi) * cycle;
        Self { due: interval, interval, duration: u64::from(params.rfc) * cycle }
    }

    /// Passes the refreshes that are due by `now`, and tells when the last of them ends. The rows
    /// that were open are `closed` by then.
    pub fn end(&mut self, closed: Ticks, now: Ticks) -> Ticks {
        let last = now - now % self.interval;
        self.due = last + self.interval;
        last.max(closed) + self.duration
    }
}
