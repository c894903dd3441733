//! The rows of a GPU machine's timeline.

use crate::threads::Thread;
pub use engine::{History, Readings, busiest};

pub type Journal = engine::Journal<Track>;

/// Its spans never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Track {
    /// One of a GPU's units, and a lane of it.
    Gpu(usize, &'static str, usize),
    HostCalls,
    HostFaults,
    FaultBatches,
    Thread(Thread),
}

impl std::fmt::Display for Track {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Gpu(gpu, unit, 0) => write!(f, "GPU {gpu}: {unit}"),
            Self::Gpu(gpu, unit, lane) => write!(f, "GPU {gpu}: {unit} ({})", lane + 1),
            Self::HostCalls => f.write_str("CPU: protected calls"),
            Self::HostFaults => f.write_str("CPU: accesses to managed memory"),
            Self::FaultBatches => f.write_str("Driver: fault batches"),
            Self::Thread(thread) => write!(f, "CPU: {}", thread.name().replace('_', " ")),
        }
    }
}
