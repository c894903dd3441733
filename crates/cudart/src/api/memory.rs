//! Allocation, copies and the hints for managed memory.

use super::{Out, give};
use crate::error::{Error, Status};
use crate::runtime::Runtime;
use trace::{AllocKind, CopyEnd, HostEvent};
use units::VirtAddr;

/// `cudaMemLocation`
#[derive(Clone, Copy)]
#[repr(C)]
struct MemoryLocation {
    kind: u32,
    id: u32,
}

/// Values of `cudaMemcpyKind`.
const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;

/// The stream of an asynchronous call, or `None` for a blocking one.
type Queue = Option<u64>;

api! {
    fn cudaMalloc(runtime, addr: Out<u64>, bytes: u64) {
        allocate(runtime, addr, bytes, AllocKind::Device)
    }

    fn cudaMallocManaged(runtime, addr: Out<u64>, bytes: u64) {
        allocate(runtime, addr, bytes, AllocKind::Managed)
    }

    fn cudaMallocHost(runtime, addr: Out<u64>, bytes: u64) {
        allocate(runtime, addr, bytes, AllocKind::Pinned)
    }

    fn cudaHostAlloc(runtime, addr: Out<u64>, bytes: u64) {
        allocate(runtime, addr, bytes, AllocKind::Pinned)
    }

    fn cudaFree(runtime, addr: u64) { runtime.free(addr) }
    fn cudaFreeHost(runtime, addr: u64) { runtime.free(addr) }

    fn cudaMemGetInfo(runtime, free: Out<u64>, total: Out<u64>) {
        give(free, runtime.heap.available)?;
        give(total, runtime.settings.header.device.memory_bytes.min(crate::arena::BYTES))
    }

    fn cudaMemcpy(runtime, to: u64, from: u64, bytes: u64, kind: u32) {
        copy(runtime, to, from, bytes, kind, None)
    }

    fn cudaMemcpyAsync(runtime, to: u64, from: u64, bytes: u64, kind: u32, stream: u64) {
        copy(runtime, to, from, bytes, kind, Some(stream))
    }

    fn cudaMemcpyToSymbol(runtime, symbol: usize, from: u64, bytes: u64, offset: u64, kind: u32) {
        let to = within(runtime, symbol, offset, bytes)?;
        copy(runtime, to, from, bytes, kind, None)
    }

    fn cudaMemcpyFromSymbol(runtime, to: u64, symbol: usize, bytes: u64, offset: u64, kind: u32) {
        let from = within(runtime, symbol, offset, bytes)?;
        copy(runtime, to, from, bytes, kind, None)
    }

    fn cudaGetSymbolAddress(runtime, addr: Out<u64>, symbol: usize) {
        give(addr, runtime.variable(symbol)?.0)
    }

    fn cudaGetSymbolSize(runtime, bytes: Out<u64>, symbol: usize) {
        give(bytes, runtime.variable(symbol)?.1)
    }

    fn cudaMemset(runtime, addr: u64, value: i32, bytes: u64) {
        set(runtime, addr, value, bytes, None)
    }

    fn cudaMemsetAsync(runtime, addr: u64, value: i32, bytes: u64, stream: u64) {
        set(runtime, addr, value, bytes, Some(stream))
    }

    fn cudaMemPrefetchAsync(runtime, addr: u64, bytes: u64, to: MemoryLocation, _flags: u32, stream: u64) {
        runtime.classify(addr, bytes, true)?;
        runtime.record(HostEvent::Prefetch { addr: VirtAddr(addr), bytes, device: to.device(), stream });
        Ok(())
    }

    fn cudaMemAdvise(runtime, addr: u64, bytes: u64, advice: u32, location: MemoryLocation) {
        runtime.classify(addr, bytes, true)?;
        runtime.record(HostEvent::Advise { addr: VirtAddr(addr), bytes, advice, device: location.device() });
        Ok(())
    }
}

impl MemoryLocation {
    fn device(self) -> Option<u32> {
        const DEVICE: u32 = 1;
        (self.kind == DEVICE).then_some(self.id)
    }
}

fn allocate(runtime: &mut Runtime, addr: Out<'_, u64>, bytes: u64, kind: AllocKind) -> Status {
    give(addr, if bytes == 0 { 0 } else { runtime.allocate(bytes, 1, kind)? })
}

fn within(runtime: &mut Runtime, symbol: usize, offset: u64, bytes: u64) -> Status<u64> {
    let (addr, length) = runtime.variable(symbol)?;
    if offset.saturating_add(bytes) <= length {
        Ok(addr + offset)
    } else {
        Err(Error::InvalidValue)
    }
}

fn copy(
    runtime: &mut Runtime,
    target: u64,
    source: u64,
    bytes: u64,
    kind: u32,
    queue: Queue,
) -> Status {
    if bytes > 0 {
        let to =
            runtime.classify(target, bytes, matches!(kind, HOST_TO_DEVICE | DEVICE_TO_DEVICE))?;
        let from =
            runtime.classify(source, bytes, matches!(kind, DEVICE_TO_HOST | DEVICE_TO_DEVICE))?;
        // SAFETY: each end is within an allocation, or is host memory that the caller vouches for.
        unsafe { std::ptr::copy(source as *const u8, target as *mut u8, bytes as usize) };
        let (stream, blocking) = (queue.unwrap_or(0), queue.is_none());
        runtime.record(HostEvent::Copy { to, from, bytes, stream, blocking });
    }
    Ok(())
}

fn set(runtime: &mut Runtime, addr: u64, value: i32, bytes: u64, queue: Queue) -> Status {
    if bytes > 0 {
        let target = runtime.classify(addr, bytes, true)?;
        runtime.arena.slice(addr, bytes).fill(value as u8);
        if let CopyEnd::Device(addr) = target {
            let (stream, blocking) = (queue.unwrap_or(0), queue.is_none());
            runtime.record(HostEvent::Memset { addr, bytes, stream, blocking });
        }
    }
    Ok(())
}
