//! Shrinks a whole machine, so that a small program loads it as a large one loads the original.

use engine::config::{Config, ConfigError, key};
use engine::params;
use units::{Bandwidth, Cycles, Ratio, Time};

use super::DeviceParams;

params! {
    pub struct ScaleParams {
        /// Shrinks the SMs, L2, the memory channels and every rate together, to a whole number of channels. Latencies stay.
        ratio: Ratio = key("scale").within("1/256", "1").or("1", "the machine as it stands"),
    }
}

/// The share of the machine that is left. A scheme applies it to any rate of its own that the
/// whole GPU shares.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    kept: u64,
    channels: u64,
}

impl Scale {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let Ratio(ratio) = config.read::<ScaleParams>()?.ratio;
        let channels = u64::from(config.read::<DeviceParams>()?.channels);
        let kept = ratio * channels as f64;
        let rule = format!("scale must be at least 1/{channels}, which leaves one memory channel");
        config.require(kept > 0.999, rule)?;
        Ok(Self { kept: kept.round() as u64, channels })
    }

    /// To the nearest, but at least one.
    pub fn count(self, count: u32) -> u32 {
        self.amount(count.into()) as u32
    }

    pub fn amount(self, amount: u64) -> u64 {
        ((amount * self.kept + self.channels / 2) / self.channels).max(1)
    }

    pub fn rate(self, rate: Bandwidth) -> Bandwidth {
        Bandwidth(self.amount(rate.0))
    }

    /// How long something then holds a unit that serves one thing at a time.
    pub fn time(self, time: Time) -> Time {
        Time(time.0 * self.channels / self.kept)
    }

    pub fn cycles(self, cycles: Cycles) -> Cycles {
        Cycles(cycles.0 * self.channels / self.kept)
    }
}
