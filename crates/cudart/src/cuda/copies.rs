//! Copies and fills.

use super::registration::symbol_handle;
use device::command::Command;
use device::error::{Error, Status};
use device::queues::StreamHandle;
use device::report::warn;
use device::runtime::Runtime;
use device::transfers::{Extent, PitchedPointer, plane, rows};

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct DriverEnd {
    position: [u64; 2],
    kind: u32,
    on_host: u64,
    /// An address in device memory, and then an array.
    others: [u64; 2],
    pitch: u64,
}

/// `CUDA_MEMCPY2D`
#[repr(C)]
struct DriverCopy {
    from: DriverEnd,
    to: DriverEnd,
    width: u64,
    height: u64,
}

/// Values of `cudaMemcpyKind`.
pub const HOST_TO_DEVICE: u32 = 1;
pub const DEVICE_TO_HOST: u32 = 2;
pub const DEVICE_TO_DEVICE: u32 = 3;
pub const INFERRED: u32 = 4;

/// The stream of an asynchronous call, or `None` for one without `Async` in its name.
pub type Queue = Option<StreamHandle>;

api! {
    fn cudaMemcpy | cudaMemcpy_ptds(runtime, to: u64, from: u64, bytes: u64, kind: u32) {
        copy_run(runtime, to, from, bytes, kind, None)
    }

    fn cudaMemcpyAsync | cudaMemcpyAsync_ptsz(runtime, to: u64, from: u64, bytes: u64, kind: u32, stream: StreamHandle) {
        copy_run(runtime, to, from, bytes, kind, Some(stream))
    }

    fn cuMemcpy | cuMemcpy_ptds | cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds | cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds
        | cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds(unlocked call, to: u64, from: u64, bytes: u64) {
        call.locked(|runtime| copy_run(runtime, to, from, bytes, named_kind(call.0), None))
    }

    fn cuMemcpyAsync | cuMemcpyAsync_ptsz | cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz | cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz
        | cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(unlocked call, to: u64, from: u64, bytes: u64, stream: StreamHandle) {
        call.locked(|runtime| copy_run(runtime, to, from, bytes, named_kind(call.0), Some(stream)))
    }

    fn cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2(runtime, how: Option<&DriverCopy>) {
        how.ok_or(Error::InvalidValue)?.run(runtime, None)
    }

    fn cuMemcpy2DAsync_v2(runtime, how: Option<&DriverCopy>, stream: StreamHandle) {
        how.ok_or(Error::InvalidValue)?.run(runtime, Some(stream))
    }

    fn cuMemsetD8_v2 | cuMemsetD8_v2_ptds | cuMemsetD16_v2 | cuMemsetD16_v2_ptds | cuMemsetD32_v2 | cuMemsetD32_v2_ptds(unlocked call, addr: u64, value: u32, count: u64) {
        call.locked(|runtime| fill_elements(runtime, call.0, (addr, value, count), None))
    }

    fn cuMemsetD8Async | cuMemsetD8Async_ptsz | cuMemsetD16Async | cuMemsetD16Async_ptsz | cuMemsetD32Async | cuMemsetD32Async_ptsz(unlocked call, addr: u64, value: u32, count: u64, stream: StreamHandle) {
        call.locked(|runtime| fill_elements(runtime, call.0, (addr, value, count), Some(stream)))
    }

    // The addresses tell which devices take part.
    fn cudaMemcpyPeer | cuMemcpyPeer(runtime, to: u64, _to_device: u32, from: u64, _from_device: u32, bytes: u64) {
        copy_run(runtime, to, from, bytes, DEVICE_TO_DEVICE, None)
    }

    fn cudaMemcpyPeerAsync | cuMemcpyPeerAsync(runtime, to: u64, _to_device: u32, from: u64, _from_device: u32, bytes: u64, stream: StreamHandle) {
        copy_run(runtime, to, from, bytes, DEVICE_TO_DEVICE, Some(stream))
    }

    fn cudaMemcpyToSymbol | cudaMemcpyToSymbol_ptds(runtime, symbol: usize, from: u64, bytes: u64, offset: u64, kind: u32) {
        let to = within(runtime, symbol, offset, bytes)?;
        copy_run(runtime, to, from, bytes, direction(kind, HOST_TO_DEVICE)?, None)
    }

    fn cudaMemcpyToSymbolAsync | cudaMemcpyToSymbolAsync_ptsz(runtime, symbol: usize, from: u64, bytes: u64, offset: u64, kind: u32, stream: StreamHandle) {
        let to = within(runtime, symbol, offset, bytes)?;
        copy_run(runtime, to, from, bytes, direction(kind, HOST_TO_DEVICE)?, Some(stream))
    }

    fn cudaMemcpyFromSymbol | cudaMemcpyFromSymbol_ptds(runtime, to: u64, symbol: usize, bytes: u64, offset: u64, kind: u32) {
        let from = within(runtime, symbol, offset, bytes)?;
        copy_run(runtime, to, from, bytes, direction(kind, DEVICE_TO_HOST)?, None)
    }

    fn cudaMemcpyFromSymbolAsync | cudaMemcpyFromSymbolAsync_ptsz(runtime, to: u64, symbol: usize, bytes: u64, offset: u64, kind: u32, stream: StreamHandle) {
        let from = within(runtime, symbol, offset, bytes)?;
        copy_run(runtime, to, from, bytes, direction(kind, DEVICE_TO_HOST)?, Some(stream))
    }

    fn cudaMemcpy2D | cudaMemcpy2D_ptds(runtime, to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: u32) {
        copy(runtime, rows(to, to_pitch), rows(from, from_pitch), plane(width, height), kind, None)
    }

    fn cudaMemcpy2DAsync | cudaMemcpy2DAsync_ptsz(runtime, to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: u32, stream: StreamHandle) {
        copy(runtime, rows(to, to_pitch), rows(from, from_pitch), plane(width, height), kind, Some(stream))
    }

    fn cudaMemset | cudaMemset_ptds(runtime, addr: u64, value: i32, bytes: u64) {
        fill(runtime, rows(addr, bytes), &[value as u8], plane(bytes, 1), None)
    }

    fn cudaMemsetAsync | cudaMemsetAsync_ptsz(runtime, addr: u64, value: i32, bytes: u64, stream: StreamHandle) {
        fill(runtime, rows(addr, bytes), &[value as u8], plane(bytes, 1), Some(stream))
    }

    fn cudaMemset2D | cudaMemset2D_ptds(runtime, addr: u64, pitch: u64, value: i32, width: u64, height: u64) {
        fill(runtime, rows(addr, pitch), &[value as u8], plane(width, height), None)
    }

    fn cudaMemset2DAsync | cudaMemset2DAsync_ptsz(runtime, addr: u64, pitch: u64, value: i32, width: u64, height: u64, stream: StreamHandle) {
        fill(runtime, rows(addr, pitch), &[value as u8], plane(width, height), Some(stream))
    }

    fn cudaMemset3D | cudaMemset3D_ptds(runtime, to: PitchedPointer, value: i32, extent: Extent) {
        fill(runtime, to, &[value as u8], extent, None)
    }

    fn cudaMemset3DAsync | cudaMemset3DAsync_ptsz(runtime, to: PitchedPointer, value: i32, extent: Extent, stream: StreamHandle) {
        fill(runtime, to, &[value as u8], extent, Some(stream))
    }
}

impl DriverCopy {
    fn run(&self, runtime: &mut Runtime, queue: Queue) -> Status {
        const HOST: u32 = 1;
        const ARRAY: u32 = 3;
        let [to, from] = [&self.to, &self.from].map(|end| {
            let whole = rows(if end.kind == HOST { end.on_host } else { end.others[0] }, end.pitch);
            let corner = rows(whole.at(end.position[0], end.position[1], 0), end.pitch);
            (end.kind != ARRAY).then_some(corner).ok_or(Error::InvalidValue)
        });
        copy(runtime, to?, from?, plane(self.width, self.height), INFERRED, queue)
    }
}

/// `boxes` are the target and the source.
pub fn command(
    runtime: &Runtime,
    boxes: [PitchedPointer; 2],
    extent: Extent,
    kind: u32,
    is_async: bool,
) -> Status<Command> {
    if kind > INFERRED {
        return Err(bad_kind(kind));
    }
    let on_device =
        [HOST_TO_DEVICE, DEVICE_TO_HOST].map(|own| kind == own || kind == DEVICE_TO_DEVICE);
    // SAFETY: the program vouches for its own memory.
    unsafe { runtime.copy(boxes, on_device, extent, is_async) }
}

pub fn run(
    runtime: &Runtime,
    ends: [u64; 2],
    bytes: u64,
    kind: u32,
    is_async: bool,
) -> Status<Command> {
    command(runtime, ends.map(|addr| rows(addr, bytes)), plane(bytes, 1), kind, is_async)
}

pub fn submit(runtime: &mut Runtime, command: Command, queue: Queue) -> Status {
    let stream = runtime.stream(queue.unwrap_or(StreamHandle::DEFAULT))?;
    runtime.submit(stream, command)
}

pub fn copy(
    runtime: &mut Runtime,
    to: PitchedPointer,
    from: PitchedPointer,
    extent: Extent,
    kind: u32,
    queue: Queue,
) -> Status {
    submit(runtime, command(runtime, [to, from], extent, kind, queue.is_some())?, queue)
}

pub fn copy_run(
    runtime: &mut Runtime,
    to: u64,
    from: u64,
    bytes: u64,
    kind: u32,
    queue: Queue,
) -> Status {
    submit(runtime, run(runtime, [to, from], bytes, kind, queue.is_some())?, queue)
}

fn fill(
    runtime: &mut Runtime,
    target: PitchedPointer,
    pattern: &[u8],
    extent: Extent,
    queue: Queue,
) -> Status {
    submit(runtime, runtime.fill(target, pattern, extent, queue.is_some())?, queue)
}

/// The function's name has the bits of an element.
fn fill_elements(
    runtime: &mut Runtime,
    name: &str,
    (addr, value, count): (u64, u32, u64),
    queue: Queue,
) -> Status {
    let element = if name.contains("D32") { 4 } else { 1 + u64::from(name.contains("D16")) };
    let bytes = count.saturating_mul(element);
    fill(
        runtime,
        rows(addr, bytes),
        &value.to_le_bytes()[..element as usize],
        plane(bytes, 1),
        queue,
    )
}

fn named_kind(name: &str) -> u32 {
    let kinds = [("HtoD", HOST_TO_DEVICE), ("DtoH", DEVICE_TO_HOST), ("DtoD", DEVICE_TO_DEVICE)];
    kinds.into_iter().find(|it| name.contains(it.0)).map_or(INFERRED, |it| it.1)
}

/// A copy to or from a variable may name only the directions that have it on the device.
fn direction(kind: u32, usual: u32) -> Status<u32> {
    if [usual, DEVICE_TO_DEVICE, INFERRED].contains(&kind) { Ok(kind) } else { Err(bad_kind(kind)) }
}

fn bad_kind(kind: u32) -> Error {
    warn(format!("a copy failed: it cannot be of kind {kind}"));
    Error::InvalidMemcpyDirection
}

fn within(runtime: &mut Runtime, symbol: usize, offset: u64, bytes: u64) -> Status<u64> {
    let (addr, length) = runtime.variable(symbol_handle(runtime, symbol))?;
    if offset.saturating_add(bytes) <= length {
        Ok(addr + offset)
    } else {
        Err(Error::InvalidValue)
    }
}
