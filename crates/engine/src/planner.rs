//! Timed work with dependencies.
//!
//! A model changes its state at once, in plain sequential code, and as it goes it plans the tasks
//! that the hardware would perform. The engine then times them against each other.

use crate::{Direction, Resource};
use units::{Cycles, Location};

/// Something planned, which later tasks can wait for. It ends when its node of the engine's graph
/// has, and not before a time. Work whose end can be computed at once needs no node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub(crate) node: NodeId,
    pub(crate) time: Cycles,
}

/// A place in the graph, below the number of its earlier uses. As one word, it lets a task be
/// passed in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeId(u64);

/// Plans tasks. Each starts when the task given as `after` has ended.
pub trait Planner {
    /// Moves sectors of one DRAM row.
    fn access(&mut self, at: Location, sectors: u8, direction: Direction, after: Task) -> Task;
    /// Passes bytes through a resource.
    fn occupy(&mut self, resource: Resource, bytes: u32, after: Task) -> Task;
    /// A task that ends when both have.
    fn both(&mut self, a: Task, b: Task) -> Task;
    /// The same, and cheaper, for collecting many tasks in a loop. `all` must be [`Task::DONE`] or
    /// what this last gave, and must not have been kept, since it may now end later too.
    fn gather(&mut self, all: Task, task: Task) -> Task;
    fn is_done(&self, task: Task) -> bool;
    fn now(&self) -> Cycles;
    /// Units of one kind share a `name`, under which the statistics give the busiest. The bytes
    /// through an `aes_engine` or a `mac_engine` also count towards energy.
    fn add_resource(
        &mut self,
        name: &'static str,
        bytes_per_cycle: f64,
        latency: Cycles,
    ) -> Resource;
}

impl Task {
    /// Nothing to wait for.
    pub const DONE: Self = Self::at(Cycles(0));

    /// Ends in this cycle.
    #[inline]
    pub const fn at(time: Cycles) -> Self {
        Self { node: NodeId::NONE, time }
    }
}

impl Default for Task {
    fn default() -> Self {
        Self::DONE
    }
}

impl NodeId {
    const NONE: Self = Self(u32::MAX as u64);

    #[inline]
    pub fn new(index: u32, generation: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(index))
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}
