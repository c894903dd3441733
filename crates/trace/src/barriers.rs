use crate::Barrier;

/// The barriers of one thread block. Sets of warps are bit masks.
#[derive(Clone, Debug, Default)]
pub struct Barriers {
    running: u32,
    waiting: u32,
    /// The barriers at which some warp has arrived.
    open: u16,
    gates: [Gate; Self::COUNT],
}

#[derive(Clone, Copy, Debug, Default)]
struct Gate {
    arrivals: u32,
    needed: u8,
    waiting: u32,
}

impl Barriers {
    pub const COUNT: usize = 16;

    pub fn new(warps: usize) -> Self {
        Self { running: !u32::MAX.unbounded_shl(warps as u32), ..Self::default() }
    }

    /// The warps that have not exited.
    pub fn running(&self) -> u32 {
        self.running
    }

    /// The running warps that wait at no barrier.
    pub fn ready(&self) -> u32 {
        self.running & !self.waiting
    }

    pub fn arrive(&mut self, warp: usize, barrier: Barrier) {
        let (gate, waiter) =
            (&mut self.gates[usize::from(barrier.id)], u32::from(barrier.wait) << warp);
        *gate = Gate {
            arrivals: gate.arrivals + 1,
            needed: barrier.warps,
            waiting: gate.waiting | waiter,
        };
        self.waiting |= waiter;
        self.open |= 1 << barrier.id;
    }

    pub fn exit(&mut self, warp: usize) {
        self.running &= !(1 << warp);
    }

    /// Resets a barrier that an arrival or an exit has completed, and gives it with its waiters.
    pub fn release(&mut self) -> Option<(usize, u32)> {
        let complete = |gate: &Gate| match gate.needed {
            0 => gate.arrivals >= self.running.count_ones(),
            needed => gate.arrivals >= needed.into(),
        };
        let id = units::set_bits(self.open).find(|&id| complete(&self.gates[id]))?;
        let released = std::mem::take(&mut self.gates[id]).waiting;
        self.open &= !(1 << id);
        self.waiting &= !released;
        Some((id, released))
    }
}
