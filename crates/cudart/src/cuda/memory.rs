//! Allocation, pinning and the hints for managed memory.

use super::registration::symbol_handle;
use crate::boundary::{Items, Out, give};
use device::command::Command;
use device::error::{Error, Status};
use device::heap::Owner;
use device::queues::{Stream, StreamHandle};
use device::report::asked;
use device::runtime::{DEVICE, Runtime};
use device::transfers::{Extent, PitchedPointer};
use trace::{AllocKind, HostEvent};
use units::VirtAddr;

/// `cudaMemLocation`
#[derive(Clone, Copy)]
#[repr(C)]
struct MemoryLocation {
    kind: u32,
    id: u32,
}

const PITCH_ALIGNMENT: u64 = 512;

api! {
    fn cudaMalloc | cuMemAlloc_v2(runtime, addr: Out<u64>, bytes: u64) {
        give(addr, allocate(runtime, bytes, AllocKind::Device)?)
    }

    fn cudaMallocAsync | cudaMallocAsync_ptsz | cuMemAllocAsync | cuMemAllocAsync_ptsz(runtime, addr: Out<u64>, bytes: u64, stream: StreamHandle) {
        give(addr, allocate_in_order(runtime, stream, bytes)?)
    }

    fn cudaMallocManaged | cuMemAllocManaged(runtime, addr: Out<u64>, bytes: u64) {
        give(addr, allocate(runtime, bytes, AllocKind::Managed)?)
    }

    fn cudaMallocHost | cudaHostAlloc | cuMemAllocHost_v2 | cuMemHostAlloc(runtime, addr: Out<u64>, bytes: u64) {
        give(addr, allocate(runtime, bytes, AllocKind::Pinned)?)
    }

    fn cudaMallocPitch | cuMemAllocPitch_v2(runtime, addr: Out<u64>, pitch: Out<u64>, width: u64, height: u64) {
        let rows = allocate_rows(runtime, Extent { width, height, depth: 1 })?;
        give(addr, rows.addr)?;
        give(pitch, rows.pitch)
    }

    fn cudaMalloc3D(runtime, rows: Out<PitchedPointer>, extent: Extent) {
        give(rows, allocate_rows(runtime, extent)?)
    }

    fn cudaFree | cuMemFree_v2(runtime, addr: u64) {
        match freeable(runtime, addr)? {
            None => Ok(()),
            Some(Owner { kind: AllocKind::Pinned, .. }) => Err(Error::InvalidValue),
            // CUDA does not wait for the pool's memory.
            Some(owner) if runtime.pool.has_lent(addr) => runtime.free_in_order(Stream::legacy(owner.device), addr),
            Some(_) => runtime.free(addr),
        }
    }

    fn cudaFreeAsync | cudaFreeAsync_ptsz | cuMemFreeAsync | cuMemFreeAsync_ptsz(runtime, addr: u64, stream: StreamHandle) {
        let stream = runtime.stream(stream)?;
        match freeable(runtime, addr)?.map(|owner| owner.kind) {
            None => Ok(()),
            Some(AllocKind::Device) => runtime.free_in_order(stream, addr),
            Some(AllocKind::Managed) => runtime.free(addr),
            Some(AllocKind::Pinned) => Err(Error::InvalidValue),
        }
    }

    fn cudaFreeHost | cuMemFreeHost(runtime, addr: u64) {
        match freeable(runtime, addr)?.map(|owner| owner.kind) {
            None => Ok(()),
            Some(AllocKind::Pinned) => runtime.free(addr),
            Some(_) => Err(Error::InvalidValue),
        }
    }

    fn cudaHostRegister | cuMemHostRegister_v2(runtime, addr: u64, bytes: u64) { runtime.register(addr, bytes) }
    fn cudaHostUnregister | cuMemHostUnregister(runtime, addr: u64) { runtime.unregister(addr) }

    fn cudaMemGetInfo | cuMemGetInfo_v2(runtime, free: Out<u64>, total: Out<u64>) {
        asked(&["memory_bytes"]);
        give(free, runtime.heap.available(DEVICE.get()))?;
        give(total, runtime.settings.header.device.memory_bytes.min(device::arena::HALF_BYTES))
    }

    fn cudaGetSymbolAddress(runtime, addr: Out<u64>, symbol: usize) {
        give(addr, runtime.variable(symbol_handle(runtime, symbol))?.0)
    }

    fn cudaGetSymbolSize(runtime, bytes: Out<u64>, symbol: usize) {
        give(bytes, runtime.variable(symbol_handle(runtime, symbol))?.1)
    }

    fn cudaMemPrefetchAsync | cudaMemPrefetchAsync_ptsz | cuMemPrefetchAsync_v2 | cuMemPrefetchAsync_v2_ptsz(runtime, addr: u64, bytes: u64, to: MemoryLocation, _flags: u32, stream: StreamHandle) {
        let (addr, device) = (managed(runtime, addr, bytes)?, to.device(runtime)?);
        let stream = runtime.stream(stream)?;
        runtime.submit(stream, Command::Prefetch { addr: addr.0, bytes, device })
    }

    fn cudaMemAdvise | cuMemAdvise_v2(runtime, addr: u64, bytes: u64, advice: u32, location: MemoryLocation) {
        // Only "set preferred location", "set accessed by" and "unset accessed by" name a place.
        let device = match advice {
            1 | 2 | 4 => None,
            3 | 5 | 6 => location.device(runtime)?,
            _ => return Err(Error::InvalidValue),
        };
        runtime.record(HostEvent::Advise { addr: managed(runtime, addr, bytes)?, bytes, advice, device });
        Ok(())
    }

    // Each device has one pool, which keeps nothing past a wait.
    fn cudaDeviceGetDefaultMemPool | cuDeviceGetDefaultMemPool(_, pool: Out<u64>) { give(pool, 1) }
    fn cudaDeviceGetMemPool | cuDeviceGetMemPool(_, pool: Out<u64>) { give(pool, 1) }
    fn cudaMemPoolSetAttribute | cuMemPoolSetAttribute(_) { Ok(()) }
    fn cudaMemPoolSetAccess | cuMemPoolSetAccess(_) { Ok(()) }
    fn cudaMemPoolTrimTo | cuMemPoolTrimTo(_) { Ok(()) }

    // The first three attributes are flags, and the rest are counts of bytes.
    fn cudaMemPoolGetAttribute | cuMemPoolGetAttribute(_, _pool: u64, which: u32, value: Items<u8>) {
        value.fill(if which <= 3 { 4 } else { 8 }, [0; 8]);
        Ok(())
    }

    fn cudaMallocFromPoolAsync | cudaMallocFromPoolAsync_ptsz | cuMemAllocFromPoolAsync(runtime, addr: Out<u64>, bytes: u64, _pool: u64, stream: StreamHandle) {
        give(addr, allocate_in_order(runtime, stream, bytes)?)
    }

    // It matters only on devices that cannot fault.
    fn cudaStreamAttachMemAsync | cudaStreamAttachMemAsync_ptsz | cuStreamAttachMemAsync(_) { Ok(()) }
}

impl MemoryLocation {
    fn device(self, runtime: &Runtime) -> Status<Option<u32>> {
        match self.kind {
            1 if self.id < runtime.settings.header.device.gpus => Ok(Some(self.id)),
            1 => Err(Error::InvalidDevice),
            2..=4 => Ok(None),
            _ => Err(Error::InvalidValue),
        }
    }
}

fn allocate(runtime: &mut Runtime, bytes: u64, kind: AllocKind) -> Status<u64> {
    if bytes == 0 { Ok(0) } else { runtime.allocate(bytes, 1, kind) }
}

fn allocate_in_order(runtime: &mut Runtime, stream: StreamHandle, bytes: u64) -> Status<u64> {
    let stream = runtime.stream(stream)?;
    if bytes == 0 { Ok(0) } else { runtime.allocate_in_order(stream, bytes) }
}

/// The owner of the allocation that starts here, or nothing for a null pointer.
fn freeable(runtime: &Runtime, addr: u64) -> Status<Option<Owner>> {
    if addr == 0 {
        return Ok(None);
    }
    let is_live = runtime.heap.allocations.contains_key(&addr) && !runtime.pool.has_freed(addr);
    runtime.heap.owner(addr, 0).filter(|_| is_live).map(Some).ok_or(Error::InvalidValue)
}

fn allocate_rows(runtime: &mut Runtime, extent: Extent) -> Status<PitchedPointer> {
    let Extent { width, height, depth } = extent;
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::MemoryAllocation)?;
    let addr = match pitch.saturating_mul(height).saturating_mul(depth) {
        0 => 0,
        bytes => runtime.allocate(bytes, PITCH_ALIGNMENT, AllocKind::Device)?,
    };
    Ok(PitchedPointer { addr, pitch, width, height })
}

fn managed(runtime: &Runtime, addr: u64, bytes: u64) -> Status<VirtAddr> {
    let owner = runtime.heap.owner(addr, bytes).filter(|owner| owner.kind == AllocKind::Managed);
    owner.filter(|_| bytes > 0).map(|_| VirtAddr(addr)).ok_or(Error::InvalidValue)
}
