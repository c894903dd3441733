//! Launches, and questions about kernels. A kernel's handle is its function on the host.

use super::{Out, give};
use crate::error::{Error, Status};
use crate::launch::Configuration;
use crate::queues::StreamHandle;
use crate::runtime::Runtime;
use std::cell::RefCell;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

/// `cudaLaunchConfig_t`
#[repr(C)]
struct LaunchConfig {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    stream: StreamHandle,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

/// `cudaLaunchAttribute`
#[repr(C)]
struct LaunchAttribute {
    id: u32,
    value: [u64; 8],
}

/// `cudaFuncAttributes`
#[derive(Default)]
#[repr(C)]
struct FunctionAttributes {
    shared_bytes: usize,
    constant_bytes: usize,
    local_bytes: usize,
    max_threads: u32,
    registers: u32,
    ptx_version: u32,
    binary_version: u32,
    caches_loads: u32,
    max_dynamic_shared_bytes: u32,
    rest: [u32; 23],
}

type Arguments = *const *const u8;

thread_local! {
    static CONFIGURATIONS: RefCell<Vec<Configuration>> = const { RefCell::new(Vec::new()) };
}

api! {
    fn __cudaPushCallConfiguration(_, grid: Dim3, block: Dim3, shared_bytes: usize, stream: StreamHandle) {
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push(configure(grid, block, shared_bytes, stream)));
        Ok(())
    }

    fn __cudaPopCallConfiguration(_, grid: Out<Dim3>, block: Out<Dim3>, shared_bytes: Out<usize>, stream: Out<StreamHandle>) {
        let pushed = CONFIGURATIONS.with_borrow_mut(Vec::pop).ok_or(Error::InvalidConfiguration)?;
        give(grid, Dim3(pushed.grid))?;
        give(block, Dim3(pushed.block))?;
        give(shared_bytes, pushed.shared_bytes)?;
        give(stream, pushed.stream)
    }

    fn __cudaGetKernel(_, kernel: Out<usize>, function: usize) {
        give(kernel, function)
    }

    fn __cudaLaunchKernel | __cudaLaunchKernel_ptsz(runtime, kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: StreamHandle) {
        launch(runtime, kernel, configure(grid, block, shared_bytes, stream), arguments)
    }

    fn cudaLaunchKernel | cudaLaunchKernel_ptsz(runtime, kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: StreamHandle) {
        launch(runtime, kernel, configure(grid, block, shared_bytes, stream), arguments)
    }

    fn cudaLaunchKernelExC | cudaLaunchKernelExC_ptsz(runtime, config: Option<&LaunchConfig>, kernel: usize, arguments: Arguments) {
        const COOPERATIVE: u32 = 2;
        let config = config.ok_or(Error::InvalidValue)?;
        // SAFETY: the caller passes this many attributes.
        let mut attributes = (0..config.attribute_count).map(|index| unsafe { &*config.attributes.add(index as usize) });
        let cooperative = attributes.any(|each| each.id == COOPERATIVE && each.value[0] as u32 != 0);
        let plain = configure(config.grid, config.block, config.shared_bytes, config.stream);
        launch(runtime, kernel, Configuration { cooperative, ..plain }, arguments)
    }

    fn cudaLaunchCooperativeKernel | cudaLaunchCooperativeKernel_ptsz(runtime, kernel: usize, grid: Dim3, block: Dim3, arguments: Arguments, shared_bytes: usize, stream: StreamHandle) {
        let plain = configure(grid, block, shared_bytes, stream);
        launch(runtime, kernel, Configuration { cooperative: true, ..plain }, arguments)
    }

    fn cudaGetKernel(_, kernel: Out<usize>, function: usize) { give(kernel, function) }

    fn cudaFuncGetAttributes(runtime, attributes: Out<FunctionAttributes>, kernel: usize) {
        let kernel = runtime.kernel(kernel)?;
        let shared = runtime.settings.header.device.shared_bytes_per_sm as u32;
        give(attributes, FunctionAttributes {
            shared_bytes: kernel.program.shared_bytes as usize,
            local_bytes: kernel.program.local_bytes as usize,
            max_threads: kernel.max_threads(),
            registers: kernel.registers,
            ptx_version: 75,
            binary_version: 75,
            max_dynamic_shared_bytes: shared.saturating_sub(kernel.program.shared_bytes),
            ..Default::default()
        })
    }

    // The split between L1 and shared memory is always the one that fits the kernel.
    fn cudaFuncSetAttribute(_) { Ok(()) }
    fn cudaFuncSetCacheConfig(_) { Ok(()) }
    fn cudaFuncSetSharedMemConfig(_) { Ok(()) }

    fn cudaOccupancyAvailableDynamicSMemPerBlock(runtime, bytes: Out<u64>, kernel: usize, blocks: u32) {
        let share = runtime.settings.header.device.shared_bytes_per_sm.checked_div(blocks.into());
        let fixed = runtime.kernel(kernel)?.program.shared_bytes;
        give(bytes, share.ok_or(Error::InvalidValue)?.saturating_sub(fixed.into()))
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(runtime, blocks: Out<u32>, kernel: usize, threads: u32, shared_bytes: usize) {
        give(blocks, occupancy(runtime, kernel, threads, shared_bytes)?)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(runtime, blocks: Out<u32>, kernel: usize, threads: u32, shared_bytes: usize) {
        give(blocks, occupancy(runtime, kernel, threads, shared_bytes)?)
    }
}

fn configure(grid: Dim3, block: Dim3, shared_bytes: usize, stream: StreamHandle) -> Configuration {
    Configuration { grid: grid.0, block: block.0, shared_bytes, stream, cooperative: false }
}

fn launch(
    runtime: &mut Runtime,
    kernel: usize,
    configuration: Configuration,
    arguments: Arguments,
) -> Status {
    let kernel = runtime.kernel(kernel)?;
    let mut parameters = Vec::new();
    for (index, place) in kernel.program.parameters.iter().enumerate() {
        parameters.resize(place.offset as usize, 0);
        // SAFETY: the caller passes a pointer to each of the kernel's arguments.
        parameters.extend(unsafe {
            std::slice::from_raw_parts(*arguments.add(index), place.bytes as usize)
        });
    }
    // The compiler may read a small argument with a wider load.
    parameters.resize(parameters.len().next_multiple_of(16), 0);
    runtime.launch(&kernel, &configuration, &parameters)
}

fn occupancy(
    runtime: &mut Runtime,
    kernel: usize,
    threads: u32,
    shared_bytes: usize,
) -> Status<u32> {
    let configuration =
        configure(Dim3([1; 3]), Dim3([threads, 1, 1]), shared_bytes, StreamHandle::DEFAULT);
    let launch = runtime.kernel(kernel)?.describe(&configuration);
    Ok(runtime.settings.header.device.occupancy(&launch))
}
