//! Allocating CUDA arrays, and the copies that may involve one.

use super::copies::{DEVICE_TO_DEVICE, Queue, command, copy, copy_run, submit};
use crate::boundary::{Out, give};
use device::arrays::ChannelFormat;
use device::command::Command;
use device::error::{Error, Status};
use device::queues::StreamHandle;
use device::runtime::Runtime;
use device::transfers::{Extent, PitchedPointer, plane, rows};

/// One end of a 3D copy: an array, or else a pointer.
#[derive(Clone, Copy)]
#[repr(C)]
struct End {
    array: u64,
    position: [u64; 3],
    pointer: PitchedPointer,
}

/// `cudaMemcpy3DParms`
#[repr(C)]
pub struct BoxCopy {
    from: End,
    to: End,
    extent: Extent,
    kind: u32,
}

/// `cudaMemcpy3DPeerParms`
#[repr(C)]
struct PeerBoxCopy {
    from: End,
    from_device: u32,
    to: End,
    to_device: u32,
    extent: Extent,
}

api! {
    fn cudaMallocArray(runtime, array: Out<u64>, channels: Option<&ChannelFormat>, width: u64, height: u64, flags: u32) {
        give(array, runtime.create_array(*channels.ok_or(Error::InvalidValue)?, [width, height, 0], flags)?)
    }

    fn cudaMalloc3DArray(runtime, array: Out<u64>, channels: Option<&ChannelFormat>, extent: Extent, flags: u32) {
        let size = [extent.width, extent.height, extent.depth];
        give(array, runtime.create_array(*channels.ok_or(Error::InvalidValue)?, size, flags)?)
    }

    fn cudaFreeArray(runtime, array: u64) {
        if array == 0 { Ok(()) } else { runtime.array(array).and_then(|_| runtime.free(array)) }
    }

    fn cudaGetChannelDesc(runtime, channels: Out<ChannelFormat>, array: u64) {
        give(channels, runtime.array(array)?.channels)
    }

    // Each of its results is optional.
    fn cudaArrayGetInfo(runtime, channels: Out<ChannelFormat>, size: Out<[u64; 3]>, flags: Out<u32>, array: u64) {
        let array = runtime.array(array)?;
        give(channels, array.channels).or(give(size, array.size)).or(give(flags, array.flags))
    }

    fn cudaMemcpy3D | cudaMemcpy3D_ptds(runtime, how: Option<&BoxCopy>) {
        submit(runtime, how.ok_or(Error::InvalidValue)?.command(runtime, false)?, None)
    }

    fn cudaMemcpy3DAsync | cudaMemcpy3DAsync_ptsz(runtime, how: Option<&BoxCopy>, stream: StreamHandle) {
        submit(runtime, how.ok_or(Error::InvalidValue)?.command(runtime, true)?, Some(stream))
    }

    fn cudaMemcpy3DPeer | cudaMemcpy3DPeer_ptds(runtime, how: Option<&PeerBoxCopy>) {
        how.ok_or(Error::InvalidValue)?.run(runtime, None)
    }

    fn cudaMemcpy3DPeerAsync | cudaMemcpy3DPeerAsync_ptsz(runtime, how: Option<&PeerBoxCopy>, stream: StreamHandle) {
        how.ok_or(Error::InvalidValue)?.run(runtime, Some(stream))
    }

    fn cudaMemcpy2DToArray | cudaMemcpy2DToArray_ptds(runtime, to: u64, x: u64, y: u64, from: u64, pitch: u64, width: u64, height: u64, kind: u32) {
        copy(runtime, corner(runtime, to, [x, y, 0])?, rows(from, pitch), plane(width, height), kind, None)
    }

    fn cudaMemcpy2DToArrayAsync | cudaMemcpy2DToArrayAsync_ptsz(runtime, to: u64, x: u64, y: u64, from: u64, pitch: u64, width: u64, height: u64, kind: u32, stream: StreamHandle) {
        copy(runtime, corner(runtime, to, [x, y, 0])?, rows(from, pitch), plane(width, height), kind, Some(stream))
    }

    fn cudaMemcpy2DFromArray | cudaMemcpy2DFromArray_ptds(runtime, to: u64, pitch: u64, from: u64, x: u64, y: u64, width: u64, height: u64, kind: u32) {
        copy(runtime, rows(to, pitch), corner(runtime, from, [x, y, 0])?, plane(width, height), kind, None)
    }

    fn cudaMemcpy2DFromArrayAsync | cudaMemcpy2DFromArrayAsync_ptsz(runtime, to: u64, pitch: u64, from: u64, x: u64, y: u64, width: u64, height: u64, kind: u32, stream: StreamHandle) {
        copy(runtime, rows(to, pitch), corner(runtime, from, [x, y, 0])?, plane(width, height), kind, Some(stream))
    }

    fn cudaMemcpy2DArrayToArray | cudaMemcpy2DArrayToArray_ptds(runtime, to: u64, to_x: u64, to_y: u64, from: u64, x: u64, y: u64, width: u64, height: u64, kind: u32) {
        let (to, from) = (corner(runtime, to, [to_x, to_y, 0])?, corner(runtime, from, [x, y, 0])?);
        copy(runtime, to, from, plane(width, height), kind, None)
    }

    fn cudaMemcpyToArray | cudaMemcpyToArray_ptds(runtime, to: u64, x: u64, y: u64, from: u64, bytes: u64, kind: u32) {
        copy_run(runtime, corner(runtime, to, [x, y, 0])?.addr, from, bytes, kind, None)
    }

    fn cudaMemcpyToArrayAsync | cudaMemcpyToArrayAsync_ptsz(runtime, to: u64, x: u64, y: u64, from: u64, bytes: u64, kind: u32, stream: StreamHandle) {
        copy_run(runtime, corner(runtime, to, [x, y, 0])?.addr, from, bytes, kind, Some(stream))
    }

    fn cudaMemcpyFromArray | cudaMemcpyFromArray_ptds(runtime, to: u64, from: u64, x: u64, y: u64, bytes: u64, kind: u32) {
        copy_run(runtime, to, corner(runtime, from, [x, y, 0])?.addr, bytes, kind, None)
    }

    fn cudaMemcpyFromArrayAsync | cudaMemcpyFromArrayAsync_ptsz(runtime, to: u64, from: u64, x: u64, y: u64, bytes: u64, kind: u32, stream: StreamHandle) {
        copy_run(runtime, to, corner(runtime, from, [x, y, 0])?.addr, bytes, kind, Some(stream))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaCreateChannelDesc(x: u32, y: u32, z: u32, w: u32, kind: u32) -> ChannelFormat {
    ChannelFormat { bits: [x, y, z, w], kind }
}

/// An array's rows from a place in it, whose first coordinate counts bytes.
fn corner(runtime: &Runtime, addr: u64, [x, y, z]: [u64; 3]) -> Status<PitchedPointer> {
    let array = runtime.array(addr)?;
    let whole = PitchedPointer { height: array.size[1].max(1), ..rows(addr, array.pitch()) };
    Ok(PitchedPointer { addr: whole.at(x, y, z), ..whole })
}

impl BoxCopy {
    /// Where an array takes part, widths count its texels and not bytes.
    pub fn command(&self, runtime: &Runtime, is_async: bool) -> Status<Command> {
        let mut texel = 1;
        let [to, from] = [self.to, self.from].map(|End { array, position: [x, y, z], pointer }| {
            if array == 0 {
                return Ok(PitchedPointer { addr: pointer.at(x, y, z), ..pointer });
            }
            texel = runtime.array(array)?.format.bytes();
            corner(runtime, array, [x.saturating_mul(texel), y, z])
        });
        let extent = Extent { width: self.extent.width.saturating_mul(texel), ..self.extent };
        command(runtime, [to?, from?], extent, self.kind, is_async)
    }
}

impl PeerBoxCopy {
    fn run(&self, runtime: &mut Runtime, queue: Queue) -> Status {
        let Self { from, to, extent, .. } = *self;
        let plain = BoxCopy { from, to, extent, kind: DEVICE_TO_DEVICE };
        submit(runtime, plain.command(runtime, queue.is_some())?, queue)
    }
}
