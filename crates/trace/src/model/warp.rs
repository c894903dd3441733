//! Writes the steps of one modelled warp.

use crate::encoder::Encoder;
use crate::{Access, AccessKind, Barrier, Coalescer, Op, OpClass, Pipelines, Space, Work};
use units::VirtAddr;

#[derive(Clone, Debug, Default)]
pub(crate) struct WarpWriter {
    pipelines: Pipelines,
    steps: Encoder,
    lines: Coalescer,
    /// The arithmetic since the last step, and the slots of the loads in flight.
    work: Work,
    in_flight: u32,
}

impl WarpWriter {
    pub fn new(pipelines: Pipelines) -> Self {
        Self { pipelines, ..Self::default() }
    }

    pub fn bytes(&self) -> &[u8] {
        self.steps.bytes()
    }

    pub(super) fn reset(&mut self) {
        self.steps.clear();
        self.in_flight = 0;
    }

    /// Instructions that do not depend on each other.
    pub(super) fn compute(&mut self, class: OpClass, count: u64) {
        let timing = self.pipelines.timing(class);
        let times = |each: u32| u32::try_from(count).unwrap_or(u32::MAX).saturating_mul(each);
        let work = &mut self.work;
        work.latency = work.latency.saturating_add(times(timing.interval.max(timing.stall)));
        work.issue_slots = work.issue_slots.saturating_add(times(timing.issue_slots));
        work.units[timing.unit] = work.units[timing.unit].saturating_add(times(timing.interval));
    }

    /// Adds to the next access.
    pub(super) fn touch(&mut self, addr: u64, bytes: u64) {
        self.lines.add(VirtAddr(addr), bytes);
    }

    /// Accesses what has been touched, if that is anything.
    pub(super) fn access(&mut self, kind: AccessKind, slot: usize) {
        if self.lines.is_empty() {
            return;
        }
        if kind != AccessKind::Store {
            self.wait(1 << slot);
            self.in_flight |= 1 << slot;
        }
        self.compute(OpClass::Load, 1);
        self.end_step(Op::Access(Access { kind, space: Space::Global, slot: slot as u8 }));
        self.steps.push_lines(self.lines.finish(), 0);
    }

    /// For the loads in these slots.
    pub(super) fn wait(&mut self, slots: u32) {
        if self.in_flight & slots != 0 {
            self.end_step(Op::Use(self.in_flight & slots));
            self.in_flight &= !slots;
        }
    }

    pub(super) fn barrier(&mut self) {
        self.end_step(Op::Barrier(Barrier { id: 0, warps: 0, wait: true }));
    }

    pub(super) fn exit(&mut self) {
        self.wait(u32::MAX);
        self.end_step(Op::Exit);
    }

    fn end_step(&mut self, op: Op) {
        self.steps.push(&std::mem::take(&mut self.work), op);
    }
}
