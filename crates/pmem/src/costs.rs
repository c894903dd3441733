use crate::MachineParams;
use units::Cycles;

/// The time of each kind of step. Recovery takes them one at a time, as the papers assume.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    pub read: Cycles,
    pub write: Cycles,
    pub pad: Cycles,
    pub mac: Cycles,
}

impl Costs {
    pub fn with_memory(self, machine: &MachineParams) -> Self {
        let cycles = |time| machine.cpu.clock.cycles(time);
        Self { read: cycles(machine.read_latency), write: cycles(machine.write_latency), ..self }
    }

    pub fn serial(self, reads: u64, writes: u64, pads: u64, macs: u64) -> Cycles {
        Cycles(reads * self.read.0 + writes * self.write.0 + pads * self.pad.0 + macs * self.mac.0)
    }
}
