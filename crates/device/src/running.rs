//! A launch from its first block to its last.

use crate::assertion::FailedAssertion;
use crate::children::Children;
use crate::console::{self, fatal};
use crate::context::{Context, HEAP_LIMIT};
use crate::device_heap::DeviceHeap;
use crate::device_runtime::{DeviceRuntime, PARAMETER_POOL_BYTES};
use crate::error::Status;
use crate::heap::Heap;
use crate::kernels::Kernel;
use crate::launch::{Configuration, KernelLaunch};
use crate::modules::LoadedModule;
use crate::queues::Stream;
use crate::recorder::Recorder;
use crate::report::{asked, warn};
use crate::runtime::{DEVICE, Runtime};
use crate::settings::{Settings, StrayLoads};
use crate::timeline::Cost;
use crate::{arena, watch};
use ptx::{
    Execution, Fault, GlobalMemory, Grid, Polled, PrintArg, Reply, RuntimeCall, Services, Stop,
};
use std::sync::Arc;
use trace::{AllocKind, HostEvent, Launch, Parent, RunEnding, RunRecorder};

pub(crate) struct Running {
    pub kernel: Arc<Kernel>,
    pub stream: Stream,
    /// Among the trace's launches.
    pub number: u32,
    pub launch: Launch,
    pub children: Children,
    configuration: Configuration,
    execution: Execution,
    barrier: u64,
    resident_blocks: usize,
    start_cycle: u64,
    footprint: u64,
}

struct Host<'a> {
    kernel: &'a str,
    number: u32,
    recorder: &'a mut Recorder,
    settings: &'a Settings,
    heap: &'a Heap,
    context: &'a mut Context,
    module: Option<Arc<LoadedModule>>,
    children: &'a mut Children,
    has_asserted: bool,
}

impl Runtime {
    pub(crate) fn run_kernel(&mut self, stream: Stream, admitted: &KernelLaunch) -> Status {
        let mut running = self.begin_kernel(stream, admitted, None)?;
        match self.advance(&mut running, 0) {
            Some(polled) => self.suspend(running, polled),
            None => self.end_with_children(running),
        }
        Ok(())
    }

    pub(crate) fn begin_kernel(
        &mut self,
        stream: Stream,
        admitted: &KernelLaunch,
        parent: Option<Parent>,
    ) -> Status<Running> {
        let KernelLaunch { kernel, configuration, parameters } = admitted;
        let program = &kernel.program;
        asked(if program.counts_sms { &["sms"] } else { &[] });
        asked(if program.reads_clock { &["pipelines"] } else { &[] });
        let code = *kernel.code.get_or_init(|| self.recorder.code(&program.timings));
        let described = self.describe(kernel, configuration);
        let launch = Launch { code, parent, stream: stream.number, ..described };
        let barrier = if configuration.cooperative { self.grid_barrier()? } else { 0 };
        if program.uses_heap && self.context().heap.is_none() {
            let bytes = self.context().limits[&HEAP_LIMIT];
            self.context().heap = Some(self.create_device_heap(bytes)?);
        }
        if program.calls_runtime && self.context().parameter_pool.is_none() {
            self.context().parameter_pool = Some(self.create_device_heap(PARAMETER_POOL_BYTES)?);
        }
        self.prepare_to_record(stream.device);
        let device = &self.settings.header.device;
        Ok(Running {
            kernel: kernel.clone(),
            stream,
            number: self.recorder.begin_launch(),
            children: Children::default(),
            configuration: *configuration,
            execution: Execution::new(program, parameters.clone(), device),
            barrier,
            resident_blocks: device.occupancy(&launch) as usize * device.sms as usize,
            start_cycle: self.timeline.tail(stream) as u64 + self.settings.rates.launch_cycles,
            footprint: 0,
            launch,
        })
    }

    /// Runs it to its end, or gives what it waits for once it has run `patience` instructions.
    pub(crate) fn advance(&mut self, running: &mut Running, patience: u64) -> Option<Vec<Polled>> {
        loop {
            match self.execute_blocks(running, patience) {
                Stop::Finished => return None,
                Stop::Stalled(polled) if !running.children.has_any_to_start() => {
                    return Some(polled);
                }
                Stop::Stalled(_) => {
                    self.run_children_so_far(running);
                    self.note_calls_for(running);
                }
                Stop::Paused if running.children.has_any_to_start() => {
                    self.run_children_so_far(running);
                    self.record_resume(running.number, &mut running.children);
                }
                Stop::Paused => {}
            }
        }
    }

    /// Tells the trace that what the launch waits for next needs the calls since it last ran.
    pub(crate) fn note_calls_for(&mut self, running: &mut Running) {
        let number = self.record_resume(running.number, &mut running.children);
        running.execution.note_resume(number);
    }

    /// Gives the children that have yet to run.
    pub(crate) fn end_kernel(&mut self, running: Running) -> Children {
        let Running { mut launch, execution, children, .. } = running;
        let counts = execution.counts();
        launch.warp_instructions = counts.warp_instructions;
        launch.thread_instructions = counts.thread_instructions;
        launch.has_waits = execution.has_waits();
        launch.has_children = children.launched > 0;
        self.recorder.end_launch(running.number, launch);
        let cost =
            Cost::of_kernel(&self.settings, &counts, running.resident_blocks, running.footprint);
        self.timeline.add(running.stream, cost);
        children
    }

    fn record_resume(&mut self, launch: u32, children: &mut Children) -> u32 {
        let number = children.resumes;
        children.resumes += 1;
        self.recorder.event(HostEvent::Resume { launch, number });
        number
    }

    fn execute_blocks(&mut self, running: &mut Running, patience: u64) -> Stop {
        let Running { kernel, configuration, execution, .. } = running;
        let module = kernel.program.calls_runtime.then(|| self.module_holding(kernel)).flatten();
        let grid = Grid {
            blocks: configuration.grid,
            threads: configuration.block,
            dynamic_shared_bytes: configuration.shared_bytes as u32,
            textures: &self.textures,
            barrier: running.barrier,
            device: &self.settings.header.device,
            start_cycle: running.start_cycle,
            resident_blocks: running.resident_blocks,
            instruction_limit: self.settings.instruction_limit,
            patience,
        };
        let memory =
            GlobalMemory::new(arena::WHOLE.start, self.arena.bytes(), &self.heap.allocations);
        let mut memory = memory.with_host(self.registered.ranges());
        let mut host = Host {
            kernel: &kernel.name,
            number: running.number,
            recorder: &mut self.recorder,
            settings: &self.settings,
            heap: &self.heap,
            context: self.contexts.entry(DEVICE.get()).or_default(),
            module,
            children: &mut running.children,
            has_asserted: false,
        };
        let stop =
            watch::as_device(|| execution.run(&kernel.program, &grid, &mut memory, &mut host));
        running.footprint = running.footprint.max(memory.footprint());
        let has_asserted = host.has_asserted;
        stop.unwrap_or_else(|fault| {
            let message = format!("kernel {}: {fault}", running.kernel.name);
            match fault {
                // A framework would go on with tensors that were never computed.
                _ if has_asserted && !self.is_scripted => self.abort_kernel(running, message),
                Fault::Endless { .. } | Fault::Spinning { .. } => {
                    fatal(format!("{message}; if it is only long, raise --max-instructions"))
                }
                _ => fatal(message),
            }
            Stop::Finished
        })
    }

    /// Cuts the launch down to the blocks that have ended, or else to an empty one.
    fn abort_kernel(&mut self, running: &mut Running, message: String) {
        let blocks = running.execution.blocks_written();
        if blocks == 0 {
            let mut warp = RunRecorder::default();
            warp.mark(RunEnding::Exit);
            let warps = vec![warp.bytes(); running.launch.warps_per_block() as usize];
            self.recorder.block(running.number, &warps).unwrap_or_else(|error| fatal(error));
        }
        running.launch.grid = [blocks.clamp(1, u32::MAX.into()) as u32, 1, 1];
        running.children.cancel();
        warn(format!("{message}; only the {blocks} blocks that had ended are timed"));
        self.context().has_failed = true;
        self.failed_assertion.get_or_insert(FailedAssertion::new(message));
    }

    /// Cooperative groups count arrivals in the second of these two words.
    fn grid_barrier(&mut self) -> Status<u64> {
        let known = self.context().grid_barrier;
        let addr = known.map_or_else(|| self.allocate(8, 1, AllocKind::Device), Ok)?;
        self.context().grid_barrier = Some(addr);
        self.arena.slice(addr, 8).fill(0);
        Ok(addr)
    }

    fn create_device_heap(&mut self, bytes: u64) -> Status<DeviceHeap> {
        let addr = self.allocate(bytes, 1, AllocKind::Device)?;
        Ok(DeviceHeap::new(addr..addr + bytes))
    }
}

impl Services for Host<'_> {
    fn block(&mut self, warps: &[&[u8]]) -> Result<(), String> {
        self.recorder.block(self.number, warps).map_err(|error| error.to_string())
    }

    fn print(&mut self, format: &[u8], argument: Option<PrintArg>) {
        console::print(format, argument);
    }

    fn assertion_failed(&mut self, message: String) {
        self.has_asserted = true;
        self.context.assertion_text = Some(message);
    }

    fn allow_stray_load(&mut self, would_pass_on_gpu: bool) -> Result<(), String> {
        match self.settings.stray_loads {
            StrayLoads::All => Ok(()),
            StrayLoads::AsOnGpu if would_pass_on_gpu => Ok(()),
            _ => Err("if the kernel discards the value, set SEALSIM_STRAY_LOADS=1".into()),
        }
    }

    fn note_stray_load(&mut self, place: &str) {
        let kernel = self.kernel;
        warn(format!("kernel {kernel} loads from out of bounds, and gets zero ({place})"));
    }

    fn is_on_host(&self, addr: u64) -> bool {
        self.heap.owner(addr, 1).is_none_or(|owner| owner.kind == AllocKind::Pinned)
    }

    fn malloc(&mut self, bytes: u64) -> Option<u64> {
        self.context.heap.as_mut()?.malloc(bytes)
    }

    fn free(&mut self, addr: u64) -> bool {
        self.context.heap.as_mut().is_some_and(|heap| heap.free(addr))
    }

    fn call_runtime(&mut self, call: RuntimeCall<'_>) -> Result<Reply, String> {
        let module = &self.module.as_ref().ok_or("the kernel's module has been unloaded")?.ptx;
        let device = &self.settings.header.device;
        DeviceRuntime { children: self.children, context: self.context, module, device }.call(call)
    }
}
