//! The cores and their caches, in front of either kind of memory.

mod cached;
mod core;
mod hierarchy;
mod memory;
mod params;
mod placement;
mod prefetcher;
mod processor;
mod program;
mod regions;
mod statistics;
mod threads;
mod window;
mod write_combining;

pub use core::{Core, sectors};
pub use hierarchy::Hierarchy;
pub use memory::{Fill, Memory, Progress, Ticket, UNKNOWN, after};
pub use params::{CpuParams, Placing, Prefetching, Shape, TABLE_3_1};
pub use processor::{Processor, Status};
pub use program::{Op, Program, Step};
pub use regions::Regions;
pub use statistics::CpuStatistics;
