//! What every machine is built from: events, timed tasks, caches, DRAM, keys and statistics.
//!
//! All of it is plain data. Cloning a machine forks it, events in flight included.

mod cache;
pub mod config;
mod dram;
mod energy;
mod journal;
mod latency;
mod planner;
mod prefetch;
mod queue;
mod resource;
mod run_array;
mod set_cache;
mod slab;
mod sparse;
mod stats;
mod tasks;
mod timeline;

pub use cache::{Cache, Way};
pub use dram::{Direction, DramParams, OpenRows, RefreshParams};
pub use energy::{
    DramEnergyParams, DramEnergyStatistics, EnergyStatistics, ProtectionEnergyParams,
};
pub use journal::{History, Journal, Readings, busiest};
pub use latency::{Intervals, LatencyStatistics};
pub use planner::{Planner, Task};
pub use prefetch::prefetch;
pub use resource::Resource;
pub use run_array::RunArray;
pub use set_cache::{SetCache, Tag};
pub use slab::{Chain, Slab, Stack};
pub use sparse::Sparse;
pub use stats::{Lookup, Stat, Statistic, StatisticGroup, StatisticName, Stats, Unit};
pub use tasks::{Due, Engine};
pub use timeline::{Timeline, TimelineStatistics};

/// Time in fractions of a cycle, for rates that the main clock does not divide.
type Ticks = u64;
const TICKS_PER_CYCLE: Ticks = 1 << 16;
