//! The CPU machines. [`Machine`] has cores, caches, a write pending queue (WPQ) and banked PCM, and
//! [`dram::Machine`] has the same cores and caches in front of DRAM.
//!
//! Persistent memory's one boundary is the memory controller, where a [`schemes::Scheme`] plugs in. An operation
//! takes effect at once, and the WPQ and the banks then time it. Power can fail at any persistent
//! write, which unwinds the operation in progress with a `PowerCut`.

mod controller;
mod costs;
mod cpu;
pub mod crypto;
pub mod dram;
mod machine;
pub mod memory;
mod outage;
mod params;
mod parts;
mod replayed;
mod report;
pub mod schemes;
mod script;
mod statistics;
mod system;
pub mod unit;

pub use cpu::{CpuParams, CpuStatistics, Processor};
pub use machine::Machine;
pub use outage::{Outage, RecoveryOutcome};
pub use params::{Domain, EnergyParams, KEYS, MachineParams};
pub use replayed::Replayed;
pub use script::Script;
pub use statistics::{BusyStatistics, OutageStatistics, STATISTICS};
pub use system::Setup;
pub use unit::UnitParams;
