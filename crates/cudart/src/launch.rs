//! Checks a launch as the driver would, runs it and records it.

use crate::console::{self, fatal, warn};
use crate::context::HEAP_LIMIT;
use crate::device_heap::DeviceHeap;
use crate::error::{Error, Status};
use crate::kernels::Kernel;
use crate::queues::StreamHandle;
use crate::runtime::{DEVICE, Runtime};
use crate::{arena, watch};
use ptx::{Fault, GlobalMemory, Grid, PrintArg, Services};
use trace::{AllocKind, HostEvent, Launch, TraceWriter};

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MAX_LOCAL_BYTES: u32 = 512 << 10;

/// What `<<<...>>>` says.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub stream: StreamHandle,
    /// Whether all blocks must run at once, so that they can meet at a barrier.
    pub cooperative: bool,
}

struct Host<'a> {
    writer: Option<&'a mut TraceWriter>,
    heap: Option<&'a mut DeviceHeap>,
    stray_loads: bool,
}

impl Kernel {
    pub fn describe(&self, configuration: &Configuration) -> Launch {
        let dynamic = u32::try_from(configuration.shared_bytes).unwrap_or(u32::MAX);
        Launch {
            kernel: self.name.clone(),
            grid: configuration.grid,
            block: configuration.block,
            registers: self.registers,
            shared_bytes: self.program.shared_bytes.saturating_add(dynamic),
            local_bytes: self.program.local_bytes,
            parameter_bytes: self
                .program
                .parameters
                .last()
                .map_or(0, |last| last.offset + last.bytes),
            ..Launch::default()
        }
    }

    pub fn max_threads(&self) -> u32 {
        self.program.max_threads.map_or(MAX_THREADS, |bound| bound.min(MAX_THREADS.into()) as u32)
    }
}

impl Runtime {
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        configuration: &Configuration,
        parameters: &[u8],
    ) -> Status {
        let stream = self.stream(configuration.stream)?;
        let (mut launch, device) = (kernel.describe(configuration), &self.settings.header.device);
        let Configuration { grid, block, .. } = *configuration;
        let within =
            |sides: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&sides[i]));
        let refuse = |error, why| {
            warn(format!(
                "kernel {} did not run with grid {grid:?} and block {block:?}: {why}",
                kernel.name
            ));
            Err(error)
        };
        if !within(grid, MAX_GRID)
            || !within(block, MAX_BLOCK)
            || block.iter().product::<u32>() > kernel.max_threads()
        {
            return refuse(Error::InvalidConfiguration, "CUDA does not allow that shape");
        }
        if stream.device != DEVICE.get() {
            return refuse(Error::InvalidResourceHandle, "its stream belongs to another device");
        }
        let occupancy = device.occupancy(&launch);
        if occupancy == 0 || launch.local_bytes > MAX_LOCAL_BYTES {
            return refuse(Error::LaunchOutOfResources, "a block needs more than an SM has");
        }
        let (sms, resident_blocks) = (device.sms, occupancy as usize * device.sms as usize);
        if configuration.cooperative && launch.blocks() > resident_blocks as u64 {
            return refuse(Error::CooperativeLaunchTooLarge, "its blocks do not all fit at once");
        }
        let barrier = if configuration.cooperative { self.grid_barrier()? } else { 0 };
        if kernel.program.uses_heap {
            self.create_device_heap()?;
        }
        let grid = Grid {
            blocks: grid,
            threads: block,
            dynamic_shared_bytes: configuration.shared_bytes as u32,
            parameters,
            textures: &self.textures,
            barrier,
            sms,
            resident_blocks,
            instruction_limit: self.settings.instruction_limit,
        };
        let mut memory =
            GlobalMemory::new(arena::WHOLE.start, self.arena.bytes(), &self.heap.allocations);
        let heap = self.contexts.get_mut(&DEVICE.get()).and_then(|context| context.heap.as_mut());
        let host = &mut Host {
            writer: self.writer.as_mut(),
            heap,
            stray_loads: self.settings.stray_loads,
        };
        let run = || ptx::execute(&kernel.program, &grid, &mut memory, host);
        let counts = self.registered.mirrored(None, || watch::as_device(run));
        let counts = counts.unwrap_or_else(|fault| {
            let endless = matches!(fault, Fault::Endless { .. });
            let advice =
                if endless { "; if it is only long, raise --max-instructions" } else { "" };
            fatal(format!("kernel {}: {fault}{advice}", kernel.name))
        });
        launch.stream = stream.number;
        launch.warp_instructions = counts.warp_instructions;
        launch.thread_instructions = counts.thread_instructions;
        self.warp_instructions += counts.warp_instructions;
        self.record(HostEvent::Launch(launch));
        Ok(())
    }

    /// Cooperative groups count arrivals in the second of these two words.
    fn grid_barrier(&mut self) -> Status<u64> {
        let known = self.context().grid_barrier;
        let addr = known.map_or_else(|| self.allocate(8, 1, AllocKind::Device), Ok)?;
        self.context().grid_barrier = Some(addr);
        self.arena.slice(addr, 8).fill(0);
        Ok(addr)
    }

    fn create_device_heap(&mut self) -> Status {
        if self.context().heap.is_none() {
            let bytes = self.context().limits[&HEAP_LIMIT];
            let addr = self.allocate(bytes, 1, AllocKind::Device)?;
            self.context().heap = Some(DeviceHeap::new(addr..addr + bytes));
        }
        Ok(())
    }
}

impl Services for Host<'_> {
    fn block(&mut self, warps: &[&[u8]]) -> Result<(), String> {
        self.writer
            .as_mut()
            .map_or(Ok(()), |writer| writer.block(warps).map_err(|error| error.to_string()))
    }

    fn print(&mut self, format: &[u8], argument: Option<PrintArg>) {
        console::print(format, argument);
    }

    fn stray_load(&mut self) -> Result<(), String> {
        let advice = || "if the kernel discards the value, set SEALSIM_STRAY_LOADS=1".into();
        self.stray_loads.then_some(()).ok_or_else(advice)
    }

    fn malloc(&mut self, bytes: u64) -> Option<u64> {
        self.heap.as_mut()?.malloc(bytes)
    }

    fn free(&mut self, addr: u64) -> bool {
        self.heap.as_mut().is_some_and(|heap| heap.free(addr))
    }
}
