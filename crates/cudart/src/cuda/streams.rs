//! Streams, events and the region of interest.

use crate::boundary::{Call, Out, give};
use device::command::{Command, HostFunction};
use device::error::{Error, Status};
use device::order::Turn;
use device::queues::StreamHandle;
use std::sync::Arc;
use trace::HostEvent;

type Callback = Option<unsafe extern "C" fn(StreamHandle, i32, usize)>;

/// `cudaHostNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostCall(Option<unsafe extern "C" fn(usize)>, usize);

api! {
    fn cudaStreamCreate(runtime, stream: Out<u64>) { give(stream, runtime.create_stream(0, 0).number) }

    fn cudaStreamCreateWithFlags | cuStreamCreate(runtime, stream: Out<u64>, flags: u32) {
        give(stream, runtime.create_stream(flags, 0).number)
    }

    fn cudaStreamCreateWithPriority | cuStreamCreateWithPriority(runtime, stream: Out<u64>, flags: u32, priority: i32) {
        give(stream, runtime.create_stream(flags, priority).number)
    }

    fn cudaStreamDestroy | cuStreamDestroy_v2(runtime, stream: u64) { runtime.destroy_stream(stream) }

    fn cudaStreamGetFlags | cudaStreamGetFlags_ptsz | cuStreamGetFlags | cuStreamGetFlags_ptsz(runtime, stream: StreamHandle, flags: Out<u32>) {
        give(flags, runtime.stream(stream)?.flags)
    }

    fn cudaStreamGetPriority | cudaStreamGetPriority_ptsz | cuStreamGetPriority | cuStreamGetPriority_ptsz(runtime, stream: StreamHandle, priority: Out<i32>) {
        give(priority, runtime.stream(stream)?.priority)
    }

    fn cudaStreamGetDevice | cudaStreamGetDevice_ptsz | cuStreamGetDevice | cuStreamGetDevice_ptsz(runtime, stream: StreamHandle, device: Out<u32>) {
        give(device, runtime.stream(stream)?.device)
    }

    fn cudaStreamGetId | cudaStreamGetId_ptsz | cuStreamGetId | cuStreamGetId_ptsz(runtime, stream: StreamHandle, id: Out<u64>) {
        give(id, runtime.stream(stream)?.number)
    }

    // Windows of persistence in L2 are hints, and are not modelled.
    fn cudaStreamSetAttribute | cudaStreamSetAttribute_ptsz | cuStreamSetAttribute(_) { Ok(()) }

    fn cudaStreamSynchronize | cudaStreamSynchronize_ptsz | cuStreamSynchronize | cuStreamSynchronize_ptsz(runtime, stream: StreamHandle) {
        runtime.synchronize(stream)
    }

    fn cudaEventSynchronize | cuEventSynchronize(runtime, event: u64) { runtime.wait_for_event(event, None) }

    // A query that says that the work is done is a wait, since the program may rely on that.
    fn cudaStreamQuery | cudaStreamQuery_ptsz | cuStreamQuery | cuStreamQuery_ptsz(runtime, stream: StreamHandle) {
        let turn = Turn::wait_for_stream(runtime.stream(stream)?);
        runtime.check_ready(turn).and_then(|()| runtime.synchronize(stream))
    }

    fn cudaEventQuery | cuEventQuery(runtime, event: u64) {
        runtime.check_ready(Turn::wait_for_event(event)).and_then(|()| runtime.wait_for_event(event, None))
    }

    fn cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz | cuStreamWaitEvent | cuStreamWaitEvent_ptsz(runtime, stream: StreamHandle, event: u64) {
        runtime.wait_for_event(event, Some(stream))
    }

    fn cudaDeviceSynchronize | cuCtxSynchronize(runtime) { runtime.synchronize_device() }

    fn cudaEventCreate(runtime, event: Out<u64>) { give(event, runtime.create_event(0)) }
    fn cudaEventCreateWithFlags | cuEventCreate(runtime, event: Out<u64>, flags: u32) { give(event, runtime.create_event(flags)) }
    fn cudaEventDestroy | cuEventDestroy_v2(runtime, event: u64) { runtime.destroy_event(event) }

    fn cudaEventRecord | cudaEventRecord_ptsz | cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz
        | cuEventRecord | cuEventRecord_ptsz | cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(runtime, event: u64, stream: StreamHandle) {
        runtime.record_event(event, stream)
    }

    fn cudaEventElapsedTime | cuEventElapsedTime | cuEventElapsedTime_v2(runtime, milliseconds: Out<f32>, start: u64, end: u64) {
        give(milliseconds, runtime.elapsed_milliseconds(start, end)?)
    }

    fn cudaProfilerStart | cuProfilerStart(runtime) {
        runtime.record(HostEvent::BeginRegion);
        Ok(())
    }

    fn cudaProfilerStop | cuProfilerStop(runtime) {
        runtime.record(HostEvent::EndRegion);
        Ok(())
    }

    fn cudaStreamAddCallback | cudaStreamAddCallback_ptsz | cuStreamAddCallback | cuStreamAddCallback_ptsz(unlocked call, stream: StreamHandle, callback: Callback, data: usize) {
        let callback = callback.ok_or(Error::InvalidValue)?;
        // SAFETY: the program gave the function and its argument.
        on_host(call, stream, Arc::new(move || unsafe { callback(stream, 0, data) }))
    }

    fn cudaLaunchHostFunc | cudaLaunchHostFunc_ptsz | cuLaunchHostFunc | cuLaunchHostFunc_ptsz(unlocked call, stream: StreamHandle, function: Option<unsafe extern "C" fn(usize)>, data: usize) {
        on_host(call, stream, HostCall(function, data).function()?)
    }
}

impl HostCall {
    pub fn function(self) -> Status<HostFunction> {
        let Self(function, data) = self;
        let function = function.ok_or(Error::InvalidValue)?;
        // SAFETY: the program gave the function and its argument.
        Ok(Arc::new(move || unsafe { function(data) }))
    }
}

/// Runs the program's function in its turn, unless the stream is being captured.
fn on_host(call: Call, stream: StreamHandle, function: HostFunction) -> Status {
    let is_captured = call.locked(|runtime| {
        let stream = runtime.stream(stream)?;
        let capture = runtime.capture_of(stream).map(drop);
        match capture {
            Some(()) => runtime.submit(stream, Command::Host(function.clone())).map(Some),
            None => runtime.await_turn(stream).map(|()| None),
        }
    })?;
    is_captured.unwrap_or_else(|| function());
    Ok(())
}
