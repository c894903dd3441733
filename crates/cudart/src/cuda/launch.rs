//! Launches. In the runtime API, a kernel's handle is its function on the host.

use crate::boundary::{Items, Out, give};
use device::command::Command;
use device::console::fatal;
use device::error::{Error, Status};
use device::kernels::Kernel;
use device::launch::Configuration;
use device::queues::StreamHandle;
use device::runtime::Runtime;
use std::cell::RefCell;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

/// `cudaLaunchConfig_t` and `CUlaunchConfig`
#[repr(C)]
struct LaunchConfig {
    grid: Dim3,
    block: Dim3,
    shared_bytes: u32,
    stream: StreamHandle,
    attributes: Items<LaunchAttribute>,
    attribute_count: u32,
}

/// `cudaLaunchAttribute`
#[repr(C)]
struct LaunchAttribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

/// `cudaKernelNodeParams`, and the start of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub struct KernelNode {
    kernel: usize,
    grid: Dim3,
    block: Dim3,
    shared_bytes: u32,
    arguments: Arguments,
    extra: Extra,
}

/// A pointer to each argument.
type Arguments = *const *const u8;
/// In place of those: pairs of a key and a value, which give one buffer with them all.
type Extra = *const [usize; 2];

const NO_EXTRA: Extra = std::ptr::null();

thread_local! {
    static CONFIGURATIONS: RefCell<Vec<(Configuration, StreamHandle)>> = const { RefCell::new(Vec::new()) };
}

api! {
    fn __cudaPushCallConfiguration(unlocked _, grid: Dim3, block: Dim3, shared_bytes: usize, stream: StreamHandle) {
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push((Configuration::new(grid.0, block.0, shared_bytes), stream)));
        Ok(())
    }

    fn __cudaPopCallConfiguration(unlocked _, grid: Out<Dim3>, block: Out<Dim3>, shared_bytes: Out<usize>, stream: Out<StreamHandle>) {
        let (pushed, handle) = CONFIGURATIONS.with_borrow_mut(Vec::pop).ok_or(Error::InvalidConfiguration)?;
        give(grid, Dim3(pushed.grid))?;
        give(block, Dim3(pushed.block))?;
        give(shared_bytes, pushed.shared_bytes)?;
        give(stream, handle)
    }

    fn __cudaLaunchKernel | __cudaLaunchKernel_ptsz(runtime, kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: StreamHandle) {
        let configuration = Configuration { returns_error: false, ..Configuration::new(grid.0, block.0, shared_bytes) };
        launch(runtime, kernel, configuration, stream, (arguments, NO_EXTRA))
    }

    fn cudaLaunchKernel | cudaLaunchKernel_ptsz(runtime, kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: StreamHandle) {
        launch(runtime, kernel, Configuration::new(grid.0, block.0, shared_bytes), stream, (arguments, NO_EXTRA))
    }

    fn cudaLaunchCooperativeKernel | cudaLaunchCooperativeKernel_ptsz(runtime, kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: StreamHandle) {
        let configuration = Configuration { cooperative: true, ..Configuration::new(grid.0, block.0, shared_bytes) };
        launch(runtime, kernel, configuration, stream, (arguments, NO_EXTRA))
    }

    fn cuLaunchKernel | cuLaunchKernel_ptsz(runtime, kernel: usize, x: u32, y: u32, z: u32, threads_x: u32, threads_y: u32, threads_z: u32, shared_bytes: u32, stream: StreamHandle, arguments: Arguments, extra: Extra) {
        let configuration = Configuration::new([x, y, z], [threads_x, threads_y, threads_z], shared_bytes as usize);
        launch(runtime, kernel, configuration, stream, (arguments, extra))
    }

    fn cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(runtime, kernel: usize, x: u32, y: u32, z: u32, threads_x: u32, threads_y: u32, threads_z: u32, shared_bytes: u32, stream: StreamHandle, arguments: Arguments) {
        let plain = Configuration::new([x, y, z], [threads_x, threads_y, threads_z], shared_bytes as usize);
        launch(runtime, kernel, Configuration { cooperative: true, ..plain }, stream, (arguments, NO_EXTRA))
    }

    fn cudaLaunchKernelExC | cudaLaunchKernelExC_ptsz(runtime, config: Option<&LaunchConfig>, kernel: usize, arguments: Arguments) {
        let config = config.ok_or(Error::InvalidValue)?;
        launch(runtime, kernel, config.configuration()?, config.stream, (arguments, NO_EXTRA))
    }

    fn cuLaunchKernelEx | cuLaunchKernelEx_ptsz(runtime, config: Option<&LaunchConfig>, kernel: usize, arguments: Arguments, extra: Extra) {
        let config = config.ok_or(Error::InvalidValue)?;
        launch(runtime, kernel, config.configuration()?, config.stream, (arguments, extra))
    }
}

impl LaunchConfig {
    fn configuration(&self) -> Status<Configuration> {
        const COOPERATIVE: u32 = 2;
        const CLUSTER: u32 = 4;
        let attributes = self.attributes.first(self.attribute_count as usize)?;
        let value = |id| attributes.iter().find(|each| each.id == id).map(|each| each.value);
        if value(CLUSTER).is_some_and(|sides| sides[..3].iter().any(|&side| side > 1)) {
            fatal("the program launched clusters of thread blocks, which are not supported");
        }
        let cooperative = value(COOPERATIVE).is_some_and(|value| value[0] != 0);
        let plain = Configuration::new(self.grid.0, self.block.0, self.shared_bytes as usize);
        Ok(Configuration { cooperative, ..plain })
    }
}

impl KernelNode {
    pub fn command(&self, runtime: &mut Runtime) -> Status<Command> {
        let kernel = runtime.kernel(self.kernel)?;
        let parameters = pack(&kernel, (self.arguments, self.extra))?;
        let configuration =
            Configuration::new(self.grid.0, self.block.0, self.shared_bytes as usize);
        runtime.admit(kernel, configuration, parameters)
    }
}

fn launch(
    runtime: &mut Runtime,
    kernel: usize,
    configuration: Configuration,
    stream: StreamHandle,
    arguments: (Arguments, Extra),
) -> Status {
    let kernel = runtime.kernel(kernel)?;
    let parameters = pack(&kernel, arguments)?;
    super::references::read_settings(runtime);
    runtime.launch(stream, kernel, configuration, parameters)
}

fn pack(kernel: &Kernel, (arguments, extra): (Arguments, Extra)) -> Status<Vec<u8>> {
    const BUFFER: usize = 1;
    // SAFETY: the list ends with a key of 0, and each other key has a value.
    let pairs = (0..).map_while(|index| unsafe {
        (!extra.is_null() && *extra.add(index).cast::<usize>() != 0).then(|| *extra.add(index))
    });
    let buffer = pairs.filter(|pair| pair[0] == BUFFER).map(|pair| pair[1] as *const u8).next();
    let mut parameters = Vec::new();
    for (index, place) in kernel.program.parameters.iter().enumerate() {
        let start = match buffer {
            Some(buffer) => buffer.wrapping_add(place.offset as usize),
            None if arguments.is_null() => return Err(Error::InvalidValue),
            // SAFETY: the caller passes a pointer to each of the kernel's arguments.
            None => unsafe { *arguments.add(index) },
        };
        parameters.resize(place.offset as usize, 0);
        // SAFETY: the argument is as large as the kernel's parameter.
        parameters.extend(unsafe { std::slice::from_raw_parts(start, place.bytes as usize) });
    }
    Ok(parameters)
}
