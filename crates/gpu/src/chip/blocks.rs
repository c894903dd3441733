//! Deals a kernel's thread blocks to the SMs, as many to each as its resources allow.

use super::{Chip, Outcome};
use crate::GpuError;
use crate::event::Event;
use secure::Suite;
use trace::{BlockReader, Launch};
use units::LINE;

/// The blocks of a launch that one GPU runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub gpu: usize,
    pub first: u64,
    pub stride: u64,
    pub blocks: u64,
}

/// The launch in progress on one GPU.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Its number in the trace.
    pub number: usize,
    /// The local memory of one warp.
    pub local_bytes: u64,
    pub warps_per_block: u16,
    blocks_per_sm: u16,
    call: u32,
    share: Share,
    started: u64,
    finished: u64,
    reader: BlockReader,
}

/// Volta carves shared memory out of L1 in powers of two from this size.
const SMALLEST_CARVE_OUT: u64 = 8 << 10;

impl Kernel {
    pub fn is_finished(&self) -> bool {
        self.finished == self.share.blocks
    }
}

impl<S: Suite> Chip<S> {
    /// Starts a launch. [`Event::Finished`] follows when the last block of the share ends.
    pub fn launch(&mut self, call: u32, number: usize, launch: &Launch, share: Share) -> Outcome {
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
        self.kernels[share.gpu] = Kernel {
            number,
            local_bytes: u64::from(launch.local_bytes).div_ceil(4) * LINE,
            warps_per_block: launch.warps_per_block() as u16,
            blocks_per_sm: blocks_per_sm as u16,
            call,
            share,
            ..Kernel::default()
        };
        let carve_out = match u64::from(launch.shared_bytes * blocks_per_sm) {
            shared @ 1.. if self.config.l1.unified => {
                shared.next_power_of_two().max(SMALLEST_CARVE_OUT).min(self.config.sm.shared.0)
            }
            _ => 0,
        };
        let ways = (self.config.l1.size.0 - carve_out) / LINE / u64::from(self.config.l1.sets);
        for sm in self.sms_of(share.gpu) {
            self.l1s[usize::from(sm)].invalidate(ways as u32);
        }
        let start = self.engine.now() + self.config.host.launch_latency;
        self.engine.schedule(start, Event::StartBlocks(share.gpu as u8));
        Ok(())
    }

    pub(super) fn start_blocks(&mut self, gpu: usize) -> Outcome {
        let (sms, kernel) = (self.sms_of(gpu), &self.kernels[gpu]);
        let places =
            (0..kernel.blocks_per_sm).flat_map(|slot| sms.clone().map(move |sm| (sm, slot)));
        places
            .take(kernel.share.blocks as usize)
            .try_for_each(|(sm, slot)| self.start_block(sm, slot))
    }

    pub(super) fn end_block(&mut self, sm: u16, slot: u16) -> Outcome {
        let kernel = &mut self.kernels[usize::from(self.sms[usize::from(sm)].gpu)];
        kernel.finished += 1;
        self.counts.blocks += 1;
        if kernel.is_finished() {
            self.engine.schedule(self.engine.now(), Event::Finished(kernel.call));
        }
        self.start_block(sm, slot)
    }

    fn sms_of(&self, gpu: usize) -> std::ops::Range<u16> {
        let count = self.config.sm.count as u16;
        gpu as u16 * count..(gpu as u16 + 1) * count
    }

    fn start_block(&mut self, sm: u16, slot: u16) -> Outcome {
        let gpu = self.gpu_of(sm);
        let Kernel { number, warps_per_block, share, started, reader, .. } = &mut self.kernels[gpu];
        if *started == share.blocks {
            return Ok(());
        }
        let block = share.first + *started * share.stride;
        let cursors = reader.block(&self.trace, *number, block)?;
        if cursors.len() != usize::from(*warps_per_block) {
            return Err(self
                .trace
                .malformed(format!("block {block} of launch {number} has the wrong size"))
                .into());
        }
        *started += 1;
        let warps = slot * *warps_per_block..(slot + 1) * *warps_per_block;
        self.sms[usize::from(sm)].load_block(slot, cursors);
        warps.into_iter().try_for_each(|warp| self.advance(sm, warp, self.engine.now()))
    }
}
