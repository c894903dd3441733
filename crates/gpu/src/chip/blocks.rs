//! Deals a kernel's thread blocks to the SMs, as many to each as its resources allow.

use super::{Chip, Outcome};
use crate::GpuError;
use crate::event::Event;
use secure::Suite;
use trace::{BlockReader, Launch};
use units::LINE;

/// The launch in progress.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Its number in the trace.
    pub number: usize,
    /// The local memory of one warp.
    pub local_bytes: u64,
    pub warps_per_block: u16,
    blocks_per_sm: u16,
    blocks: u64,
    started: u64,
    finished: u64,
    reader: BlockReader,
}

/// Volta carves shared memory out of L1 in powers of two from this size.
const SMALLEST_CARVE_OUT: u64 = 8 << 10;

impl Kernel {
    pub fn is_finished(&self) -> bool {
        self.finished == self.blocks
    }
}

impl<S: Suite> Chip<S> {
    /// Starts a launch. [`Event::Host`] follows when its last block ends.
    pub fn launch(&mut self, number: usize, launch: &Launch) -> Outcome {
        let blocks_per_sm = self.config.profile().occupancy(launch);
        if blocks_per_sm == 0 {
            let Launch { kernel, registers, shared_bytes, .. } = launch;
            let needs = format!(
                "{} warps, {registers} registers a thread and {shared_bytes} B of shared memory",
                launch.warps_per_block()
            );
            return Err(GpuError::Replay(format!(
                "a block of kernel {kernel} ({needs}) does not fit on this machine's SMs"
            )));
        }
        self.kernel = Kernel {
            number,
            local_bytes: u64::from(launch.local_bytes).div_ceil(4) * LINE,
            warps_per_block: launch.warps_per_block() as u16,
            blocks_per_sm: blocks_per_sm as u16,
            blocks: launch.blocks(),
            ..Kernel::default()
        };
        let carve_out = match u64::from(launch.shared_bytes * blocks_per_sm) {
            shared @ 1.. if self.config.l1.unified => {
                shared.next_power_of_two().max(SMALLEST_CARVE_OUT).min(self.config.sm.shared.0)
            }
            _ => 0,
        };
        let ways = (self.config.l1.size.0 - carve_out) / LINE / u64::from(self.config.l1.sets);
        self.l1s.iter_mut().for_each(|l1| l1.invalidate(ways as u32));
        self.engine
            .schedule(self.engine.now() + self.config.host.launch_latency, Event::StartBlocks);
        Ok(())
    }

    pub(super) fn start_blocks(&mut self) -> Outcome {
        let sms = self.sms.len() as u16;
        let places =
            (0..self.kernel.blocks_per_sm).flat_map(|slot| (0..sms).map(move |sm| (sm, slot)));
        places
            .take(self.kernel.blocks as usize)
            .try_for_each(|(sm, slot)| self.start_block(sm, slot))
    }

    pub(super) fn end_block(&mut self, sm: u16, slot: u16) -> Outcome {
        self.kernel.finished += 1;
        if self.kernel.is_finished() {
            self.engine.schedule(self.engine.now(), Event::Host);
        }
        self.start_block(sm, slot)
    }

    fn start_block(&mut self, sm: u16, slot: u16) -> Outcome {
        let Kernel { number, warps_per_block, blocks, started, reader, .. } = &mut self.kernel;
        if started == blocks {
            return Ok(());
        }
        let cursors = reader.block(&self.trace, *number, *started)?;
        if cursors.len() != usize::from(*warps_per_block) {
            return Err(self
                .trace
                .malformed(format!("block {started} of launch {number} has the wrong size"))
                .into());
        }
        *started += 1;
        let warps = slot * *warps_per_block..(slot + 1) * *warps_per_block;
        self.sms[usize::from(sm)].load_block(slot, cursors);
        warps.into_iter().try_for_each(|warp| self.advance(sm, warp, self.engine.now()))
    }
}
