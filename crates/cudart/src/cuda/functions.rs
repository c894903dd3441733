//! Questions about kernels, and their preferences.

use crate::boundary::{Out, give, offer};
use device::error::Error;
use device::functions::FunctionAttributes;
use device::report::asked;

api! {
    fn cudaFuncGetAttributes(runtime, attributes: Out<FunctionAttributes>, kernel: usize) {
        give(attributes, runtime.attributes(kernel)?)
    }

    fn cuFuncGetAttribute | cuKernelGetAttribute(runtime, value: Out<u32>, which: u32, kernel: usize) {
        give(value, runtime.attributes(kernel)?.get(which))
    }

    fn cudaFuncSetAttribute | cudaKernelSetAttributeForDevice | cuFuncSetAttribute(runtime, kernel: usize, which: u32, value: i32) {
        runtime.set_attribute(kernel, which, value)
    }

    fn cuKernelSetAttribute(runtime, which: u32, value: i32, kernel: usize) {
        runtime.set_attribute(kernel, which, value)
    }

    fn cudaFuncSetCacheConfig | cuFuncSetCacheConfig | cuKernelSetCacheConfig(runtime, kernel: usize, configuration: u32) {
        runtime.set_cache_configuration(kernel, configuration)
    }

    // Banks have been four bytes wide since Maxwell.
    fn cudaFuncSetSharedMemConfig | cuFuncSetSharedMemConfig(_) { Ok(()) }

    fn cudaFuncGetParamInfo | cuFuncGetParamInfo | cuKernelGetParamInfo(runtime, kernel: usize, index: usize, offset: Out<u64>, bytes: Out<u64>) {
        let place = *runtime.kernel(kernel)?.program.parameters.get(index).ok_or(Error::InvalidValue)?;
        offer(bytes, place.bytes.into());
        give(offset, place.offset.into())
    }

    fn cudaOccupancyAvailableDynamicSMemPerBlock | cuOccupancyAvailableDynamicSMemPerBlock(runtime, bytes: Out<u64>, kernel: usize, blocks: u32, threads: u32) {
        give(bytes, runtime.available_shared_bytes(kernel, blocks, threads)?)
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        | cuOccupancyMaxActiveBlocksPerMultiprocessor | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        (runtime, blocks: Out<u32>, kernel: usize, threads: u32, shared_bytes: usize) {
        give(blocks, runtime.occupancy(kernel, threads, shared_bytes)?)
    }

    // The largest block that gives the most threads on an SM.
    fn cuOccupancyMaxPotentialBlockSize | cuOccupancyMaxPotentialBlockSizeWithFlags(unlocked call, grid: Out<u32>, block: Out<u32>, kernel: usize, shared_for: Option<extern "C" fn(u32) -> usize>, shared_bytes: usize, limit: u32) {
        asked(&["sms"]);
        let most = call.locked(|runtime| runtime.attributes(kernel))?.get(0).min(limit.wrapping_sub(1).saturating_add(1));
        let mut best = (0, 0);
        for threads in (1..=most.div_ceil(32)).rev().map(|warps| most.min(32 * warps)) {
            let bytes = shared_for.map_or(shared_bytes, |shared_for| shared_for(threads));
            let blocks = call.locked(|runtime| runtime.occupancy(kernel, threads, bytes))?;
            best = if blocks * threads > best.0 * best.1 { (blocks, threads) } else { best };
        }
        give(grid, best.0 * call.locked(|runtime| runtime.settings.header.device.sms))?;
        give(block, best.1)
    }
}
