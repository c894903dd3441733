//! Deals thread blocks to the SMs, as many to each as its resources allow.
//!
//! A GPU's kernels queue for its SMs, and only the first has its blocks placed, so a later one
//! gets what the earlier ones leave over (Amert and others, RTSS 2017). A block goes to the SM
//! with the most room for its like (Gilman and others, Performance 2020).

use super::sm::Residents;
use super::{Chip, Outcome};
use crate::GpuConfig;
use crate::event::Event;
use secure::Suite;
use std::collections::VecDeque;
use trace::{BlockReader, DeviceProfile, Footprint, Launch};
use units::{Cycles, LINE, VirtAddr};

/// The blocks of a launch that one GPU runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub gpu: usize,
    pub first: u64,
    pub stride: u64,
    pub blocks: u64,
}

#[derive(Clone, Debug)]
pub struct Dispatcher {
    device: DeviceProfile,
    /// The launches in progress on all GPUs, among the places of those that have been retired.
    pub kernels: Vec<Kernel>,
    pub running: usize,
    /// The blocks that have ended, in the launches in progress and in all earlier ones.
    pub blocks_done: u64,
    /// A call, and how many more of its blocks start before an [`Event::Progress`].
    pub watched: Option<(u32, u64)>,
    gpus: Vec<Gpu>,
}

#[derive(Clone, Debug, Default)]
struct Gpu {
    /// The kernels that have blocks to start.
    queue: VecDeque<u16>,
    /// A warp's local memory in each kernel since the GPU was last idle. Each size has its region.
    local_sizes: Vec<u64>,
}

/// A launch in progress on one GPU.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Its number in the trace.
    pub number: usize,
    local_memory: VirtAddr,
    /// The local memory of one warp.
    local_bytes: u64,
    /// The requests that it has sent past L1 while another kernel ran.
    pub requests: u64,
    /// Absent once it has been retired.
    call: Option<u32>,
    footprint: Footprint,
    blocks_per_sm: u64,
    carve_out: u64,
    share: Share,
    /// When its launch latency and start-up ended, and how long its first block then waited for room.
    ready: Cycles,
    queued: Cycles,
    started: u64,
    finished: u64,
    reader: BlockReader,
    /// The trace's bytes for the blocks that were passed over.
    passed_bytes: u64,
}

/// A block that is not to be timed.
pub struct Unread<'a> {
    pub reader: &'a mut BlockReader,
    pub number: u64,
    pub gpu: usize,
    /// That of its first warp, and how much each has.
    pub local_memory: VirtAddr,
    pub local_bytes: u64,
}

/// What an SM's blocks take from it.
#[derive(Default)]
struct Load {
    blocks: u64,
    warps: u64,
    registers: u64,
    shared_bytes: u64,
    /// The blocks of the kernel that is asking.
    own_blocks: u64,
    /// The most that any of their kernels wants.
    carve_out: u64,
}

/// Where the warps' local memory lies, above any address in a trace.
const LOCAL_MEMORY: VirtAddr = VirtAddr(1 << 60);
const LOCAL_REGION: u64 = 1 << 44;
const LOCAL_REGIONS: usize = 1024;

impl<'a> Unread<'a> {
    /// The block with this index in a share. Its local memory is as if the SMs took turns.
    #[inline]
    pub fn new(
        config: &GpuConfig,
        launch: &Launch,
        share: &Share,
        index: u64,
        reader: &'a mut BlockReader,
    ) -> Self {
        let local_bytes = warp_local_bytes(launch);
        let mut local_memory = LOCAL_MEMORY + (share.gpu * LOCAL_REGIONS) as u64 * LOCAL_REGION;
        if local_bytes > 0 {
            let sms = u64::from(config.sm.count);
            let sm = share.gpu as u64 * sms + index % sms;
            let place = index / sms % u64::from(config.profile().occupancy(launch));
            let slot = sm * u64::from(config.sm.warps) + place * launch.warps_per_block();
            local_memory = local_memory + slot * local_bytes;
        }
        let number = share.first + index * share.stride;
        Self { reader, number, gpu: share.gpu, local_memory, local_bytes }
    }
}

impl Dispatcher {
    pub fn new(config: &GpuConfig) -> Self {
        let gpus = vec![Gpu::default(); config.gpus()];
        Self {
            device: config.profile(),
            kernels: Vec::new(),
            running: 0,
            blocks_done: 0,
            watched: None,
            gpus,
        }
    }

    pub fn requests(&self, call: u32) -> u64 {
        let shares = self.kernels.iter().filter(|kernel| kernel.call == Some(call));
        shares.map(|kernel| kernel.requests).sum()
    }

    /// Those of a launch's shares.
    pub fn places(&self, call: u32) -> impl Iterator<Item = usize> {
        (0..self.kernels.len()).filter(move |&place| self.kernels[place].call == Some(call))
    }

    /// A share, and the index in it of the block that starts next.
    pub fn next_block(&self, place: usize) -> (Share, u64) {
        (self.kernels[place].share, self.kernels[place].started)
    }

    /// Counts that block as done, though it never ran. It must not be the last.
    pub fn pass_block(&mut self, place: usize, bytes: u64) {
        let kernel = &mut self.kernels[place];
        kernel.started += 1;
        kernel.finished += 1;
        kernel.passed_bytes += bytes;
        self.blocks_done += 1;
    }

    /// The trace's bytes for the blocks of a share that have started.
    pub fn bytes_read(&self, place: usize) -> u64 {
        self.kernels[place].reader.bytes_read() + self.kernels[place].passed_bytes
    }

    /// Forgets a launch that has ended, and gives how long it waited behind other kernels.
    pub fn retire(&mut self, call: u32) -> Cycles {
        let shares = self.kernels.iter_mut().filter(|kernel| kernel.call == Some(call));
        let waits = shares.map(|kernel| {
            self.running -= 1;
            std::mem::take(kernel).queued
        });
        waits.min().unwrap_or_default()
    }

    fn local_memory(&mut self, gpu: usize, warp_bytes: u64) -> VirtAddr {
        let sizes = &mut self.gpus[gpu].local_sizes;
        if !self.kernels.iter().any(|kernel| kernel.call.is_some() && kernel.share.gpu == gpu) {
            sizes.clear();
        }
        let region = sizes.iter().position(|&size| size == warp_bytes).unwrap_or_else(|| {
            sizes.push(warp_bytes);
            sizes.len() - 1
        });
        LOCAL_MEMORY + (gpu * LOCAL_REGIONS + region % LOCAL_REGIONS) as u64 * LOCAL_REGION
    }

    fn load(&self, residents: &Residents, asking: u16) -> Load {
        let mut load = Load::default();
        for block in residents.blocks.iter().filter(|block| !block.warps.is_empty()) {
            let Kernel { footprint, carve_out, .. } = &self.kernels[usize::from(block.kernel)];
            load.blocks += 1;
            load.warps += footprint.warps;
            load.registers += footprint.warps * footprint.registers_per_warp;
            load.shared_bytes += footprint.shared_bytes;
            load.own_blocks += u64::from(block.kernel == asking);
            load.carve_out = load.carve_out.max(*carve_out);
        }
        load
    }

    /// How many more of a kernel's blocks fit on an SM.
    fn room(&self, residents: &Residents, kernel: u16) -> u64 {
        let Kernel { footprint, blocks_per_sm, .. } = &self.kernels[usize::from(kernel)];
        let load = self.load(residents, kernel);
        let device = &self.device;
        let limits = [
            Some(blocks_per_sm - load.own_blocks),
            Some(u64::from(device.blocks_per_sm) - load.blocks),
            Some((u64::from(device.warps_per_sm) - load.warps) / footprint.warps),
            (u64::from(device.registers_per_sm) - load.registers)
                .checked_div(footprint.warps * footprint.registers_per_warp),
            (device.shared_bytes_per_sm - load.shared_bytes).checked_div(footprint.shared_bytes),
        ];
        limits.into_iter().flatten().min().unwrap_or(0)
    }
}

impl<S: Suite> Chip<S> {
    /// Starts a launch. [`Event::Finished`] follows when the last block of the share ends.
    pub fn launch(&mut self, call: u32, number: usize, launch: &Launch, share: Share) {
        let dispatcher = &mut self.dispatcher;
        let local_bytes = warp_local_bytes(launch);
        let local_memory = dispatcher.local_memory(share.gpu, local_bytes);
        let device = &dispatcher.device;
        let footprint = device.footprint(launch);
        let blocks_per_sm = device.occupancy(launch).into();
        let kernel = Kernel {
            number,
            local_memory,
            local_bytes,
            call: Some(call),
            footprint,
            blocks_per_sm,
            carve_out: match launch.carve_out {
                Some(_) => device.shared_bytes_for(launch),
                None => device.carve_out(footprint.shared_bytes * blocks_per_sm),
            },
            share,
            ready: self.engine.now()
                + self.config.queued_launch_latency()
                + self.config.cycles(self.config.sm.kernel_startup),
            reader: BlockReader::new(&self.trace, number, launch, device),
            ..Kernel::default()
        };
        let kernels = &mut dispatcher.kernels;
        let place = kernels.iter().position(|kernel| kernel.call.is_none()).unwrap_or_else(|| {
            kernels.push(Kernel::default());
            kernels.len() - 1
        });
        self.engine.schedule(kernel.ready, Event::StartBlocks(place as u16));
        kernels[place] = kernel;
        dispatcher.running += 1;
    }

    pub(super) fn queue_kernel(&mut self, kernel: u16) -> Outcome {
        if self.sharing.is_on() && self.share_launch(kernel)? {
            return Ok(());
        }
        let gpu = self.dispatcher.kernels[usize::from(kernel)].share.gpu;
        let queue = &mut self.dispatcher.gpus[gpu].queue;
        queue.push_back(kernel);
        if queue.len() == 1 { self.fill_gpu(gpu) } else { Ok(()) }
    }

    pub(super) fn end_block(&mut self, sm: u16, block: u8) -> Outcome {
        let gpu = self.gpu_of(sm);
        let ended = self.sms[usize::from(sm)].residents.release(block);
        let kernel = &mut self.dispatcher.kernels[usize::from(ended)];
        kernel.finished += 1;
        self.dispatcher.blocks_done += 1;
        if let Some(call) = kernel.call.filter(|_| kernel.finished == kernel.share.blocks) {
            self.engine.schedule(self.engine.now(), Event::Finished(call));
            self.note_launch_end();
        }
        // No other SM has room for the first kernel, or it would have been used.
        let Some(&first) = self.dispatcher.gpus[gpu].queue.front() else { return Ok(()) };
        for _ in 0..self.dispatcher.room(&self.sms[usize::from(sm)].residents, first) {
            if self.start_block(sm, first)? {
                return self.fill_gpu(gpu);
            }
        }
        Ok(())
    }

    pub(super) fn end_blocks_unrun(&mut self, place: u16) {
        let Kernel { call, share, .. } = self.dispatcher.kernels[usize::from(place)];
        self.dispatcher.blocks_done += share.blocks;
        let call = call.expect("a launch is retired only after its blocks");
        self.engine.schedule(self.engine.now(), Event::Finished(call));
    }

    /// Places blocks until the queue is empty, or its first kernel finds no room.
    fn fill_gpu(&mut self, gpu: usize) -> Outcome {
        let count = self.config.sm.count as u16;
        let sms = gpu as u16 * count..(gpu as u16 + 1) * count;
        'kernels: while let Some(&first) = self.dispatcher.gpus[gpu].queue.front() {
            let room = |sm: u16| self.dispatcher.room(&self.sms[usize::from(sm)].residents, first);
            let rooms: Vec<_> = sms.clone().map(|sm| (sm, room(sm))).collect();
            let most = rooms.iter().map(|&(_, room)| room).max().unwrap_or(0);
            for level in (1..=most).rev() {
                for &(sm, _) in rooms.iter().filter(|&&(_, room)| room >= level) {
                    if self.start_block(sm, first)? {
                        continue 'kernels;
                    }
                }
            }
            break;
        }
        Ok(())
    }

    /// Tells whether that was the kernel's last block, with which it leaves the queue.
    fn start_block(&mut self, sm: u16, place: u16) -> Result<bool, crate::GpuError> {
        let now = self.engine.now();
        let kernel = &mut self.dispatcher.kernels[usize::from(place)];
        let Kernel { number, call, share, started, .. } = *kernel;
        let block = share.first + started * share.stride;
        kernel.started += 1;
        if started == 0 {
            kernel.queued = now - kernel.ready;
        }
        let cursors = kernel.reader.block(&self.trace, block)?;
        if cursors.len() as u64 != kernel.footprint.warps {
            let problem = format!("block {block} of launch {number} has the wrong size");
            return Err(self.trace.malformed(problem).into());
        }
        let first_slot = u64::from(sm) * u64::from(self.config.sm.warps);
        let local =
            |slot| kernel.local_memory + (first_slot + u64::from(slot)) * kernel.local_bytes;
        let running = self.sms[usize::from(sm)].start_block(now, place, cursors, local);
        running.map_err(|malformed| self.malformed(sm, malformed))?;
        self.wake_sm(sm);
        self.configure_l1(sm, place);
        if let Some((watched, left)) = &mut self.dispatcher.watched
            && call == Some(*watched)
        {
            *left -= 1;
            if *left == 0 {
                self.engine.schedule(now, Event::Progress(*watched));
                self.dispatcher.watched = None;
            }
        }
        let is_last = started + 1 == share.blocks;
        if is_last {
            self.dispatcher.gpus[share.gpu].queue.pop_front();
        }
        Ok(is_last)
    }

    /// A kernel's first block on an SM invalidates its L1, and may change what shared memory takes.
    fn configure_l1(&mut self, sm: u16, place: u16) {
        let residents = &mut self.sms[usize::from(sm)].residents;
        let number = self.dispatcher.kernels[usize::from(place)].number;
        let is_first = residents.newest.replace(number) != Some(number);
        if !is_first && self.dispatcher.running == 1 {
            return;
        }
        let load = self.dispatcher.load(residents, place);
        let needed = self.dispatcher.device.carve_out(load.shared_bytes).max(load.carve_out);
        let carve_out = if self.config.l1.unified { needed } else { 0 };
        if is_first || carve_out > residents.carve_out {
            residents.carve_out = carve_out;
            let ways = (self.config.l1.size.0 - carve_out) / LINE / u64::from(self.config.l1.sets);
            self.sms[usize::from(sm)].l1.invalidate(ways as u32);
        }
    }
}

/// Lanes interleave every four bytes.
fn warp_local_bytes(launch: &Launch) -> u64 {
    u64::from(launch.local_bytes).div_ceil(4) * LINE
}
