//! Checks a launch as the driver would, runs it and records it.

use crate::command::Command;
use crate::console::{self, fatal};
use crate::context::HEAP_LIMIT;
use crate::device_heap::DeviceHeap;
use crate::error::{Error, Status};
use crate::kernels::Kernel;
use crate::limits::{OCCUPANCY, Preferences, Refusal, cache_carve_out};
use crate::queues::{Stream, StreamHandle};
use crate::report::{asked, warn};
use crate::runtime::{DEVICE, Runtime};
use crate::timeline::Cost;
use crate::{arena, operators, watch};
use ptx::{Fault, GlobalMemory, Grid, PrintArg, Services};
use std::sync::Arc;
use trace::{AllocKind, HostEvent, Launch, TraceWriter};

/// What `<<<...>>>` says.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    /// Whether all blocks must run at once, so that they can meet at a barrier.
    pub cooperative: bool,
    /// Whether the program gets the call's error code, which `<<<...>>>` drops.
    pub returns_error: bool,
}

/// One that the device has admitted.
#[derive(Clone)]
pub struct KernelLaunch {
    pub kernel: Arc<Kernel>,
    pub configuration: Configuration,
    parameters: Vec<u8>,
}

impl Configuration {
    pub fn new(grid: [u32; 3], block: [u32; 3], shared_bytes: usize) -> Self {
        Self { grid, block, shared_bytes, cooperative: false, returns_error: true }
    }
}

struct Host<'a> {
    writer: Option<&'a mut TraceWriter>,
    heap: Option<&'a mut DeviceHeap>,
    stray_loads: bool,
}

impl Runtime {
    pub fn preferences(&mut self, kernel: &Kernel) -> &mut Preferences {
        self.context().preferences.entry(kernel.handle).or_default()
    }

    pub fn describe(&mut self, kernel: &Kernel, configuration: &Configuration) -> Launch {
        let dynamic = u32::try_from(configuration.shared_bytes).unwrap_or(u32::MAX);
        let last_parameter = kernel.program.parameters.last();
        let own = *self.preferences(kernel);
        let general = cache_carve_out(self.context().cache_configuration).ok().flatten();
        Launch {
            kernel: kernel.name.clone(),
            grid: configuration.grid,
            block: configuration.block,
            registers: kernel.registers,
            shared_bytes: kernel.program.shared_bytes.saturating_add(dynamic),
            carve_out: own.carve_out.or(own.cache_carve_out).or(general),
            local_bytes: kernel.program.local_bytes,
            parameter_bytes: last_parameter.map_or(0, |last| last.offset + last.bytes),
            ..Launch::default()
        }
    }

    /// `parameters` are laid out as the kernel's program says.
    pub fn launch(
        &mut self,
        stream: StreamHandle,
        kernel: Arc<Kernel>,
        configuration: Configuration,
        parameters: Vec<u8>,
    ) -> Status {
        let Some(stream) = self.stream(stream).ok().filter(|it| it.device == DEVICE.get()) else {
            let refusal = Refusal {
                error: Error::InvalidResourceHandle,
                why: "its stream is not one of this device's".into(),
                depends_on_machine: false,
            };
            return Err(self.refuse(&kernel, &configuration, refusal));
        };
        let command = self.admit(kernel, configuration, parameters)?;
        self.submit(stream, command)
    }

    pub fn admit(
        &mut self,
        kernel: Arc<Kernel>,
        configuration: Configuration,
        mut parameters: Vec<u8>,
    ) -> Status<Command> {
        if !operators::is_active() {
            if !kernel.has_ptx() {
                self.lacks_ptx(&format!("kernel {}", kernel.name), kernel.handle);
            }
            let (launch, preferences) =
                (self.describe(&kernel, &configuration), *self.preferences(&kernel));
            let checked =
                kernel.check(&self.settings.header.device, preferences, &configuration, &launch);
            checked.map_err(|refusal| self.refuse(&kernel, &configuration, refusal))?;
            self.unreported.forget_returned(Some(&kernel.name));
        }
        // The compiler may read a small argument with a wider load.
        parameters.resize(parameters.len().next_multiple_of(16), 0);
        Ok(Command::Launch(KernelLaunch { kernel, configuration, parameters }))
    }

    pub(crate) fn run_kernel(&mut self, stream: Stream, admitted: &KernelLaunch) -> Status {
        let KernelLaunch { kernel, configuration, parameters } = admitted;
        let mut launch = self.describe(kernel, configuration);
        if kernel.program.counts_sms {
            asked(&["sms"]);
        }
        if kernel.program.reads_clock {
            asked(&["pipelines"]);
        }
        if let Some(writer) = &mut self.writer {
            let write =
                || writer.code(&kernel.program.timings).unwrap_or_else(|error| fatal(error));
            launch.code = Some(*kernel.code.get_or_init(write));
        }
        let barrier = if configuration.cooperative { self.grid_barrier()? } else { 0 };
        if kernel.program.uses_heap {
            self.create_device_heap()?;
        }
        let device = &self.settings.header.device;
        let resident_blocks = device.occupancy(&launch) as usize * device.sms as usize;
        let grid = Grid {
            blocks: configuration.grid,
            threads: configuration.block,
            dynamic_shared_bytes: configuration.shared_bytes as u32,
            parameters,
            textures: &self.textures,
            barrier,
            device,
            start_cycle: self.timeline.tail(stream) as u64 + self.settings.rates.launch_cycles,
            resident_blocks,
            instruction_limit: self.settings.instruction_limit,
        };
        let memory =
            GlobalMemory::new(arena::WHOLE.start, self.arena.bytes(), &self.heap.allocations);
        let mut memory = memory.with_host(self.registered.ranges());
        let heap = self.contexts.get_mut(&DEVICE.get()).and_then(|context| context.heap.as_mut());
        let host = &mut Host {
            writer: self.writer.as_mut(),
            heap,
            stray_loads: self.settings.stray_loads,
        };
        let counts = watch::as_device(|| ptx::execute(&kernel.program, &grid, &mut memory, host));
        let counts = counts.unwrap_or_else(|fault| {
            let endless = matches!(fault, Fault::Endless { .. } | Fault::Spinning { .. });
            let advice =
                if endless { "; if it is only long, raise --max-instructions" } else { "" };
            fatal(format!("kernel {}: {fault}{advice}", kernel.name))
        });
        launch.stream = stream.number;
        launch.warp_instructions = counts.warp_instructions;
        launch.thread_instructions = counts.thread_instructions;
        let cost = Cost::of_kernel(&self.settings, &counts, resident_blocks, memory.footprint());
        self.enqueue(stream, HostEvent::Launch(launch), cost);
        Ok(())
    }

    fn refuse(
        &mut self,
        kernel: &Kernel,
        configuration: &Configuration,
        refusal: Refusal,
    ) -> Error {
        let (kernel, Configuration { grid, block, .. }) = (&kernel.name, configuration);
        let why = refusal.why;
        let message =
            format!("kernel {kernel} did not run with grid {grid:?} and block {block:?}: {why}");
        if refusal.depends_on_machine {
            asked(OCCUPANCY);
            asked(if configuration.cooperative { &["sms"] } else { &[] });
        }
        if refusal.depends_on_machine || !configuration.returns_error {
            self.unreported.add(kernel, message.clone(), configuration.returns_error);
        }
        warn(message);
        refusal.error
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
