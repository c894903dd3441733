//! Streams, events and the region of interest. Work is already done, so nothing ever waits.

use super::{Out, give, report, with_default_stream};
use crate::error::{Error, Status};
use crate::queues::StreamHandle;
use crate::runtime::Runtime;
use std::ffi::c_void;
use trace::HostEvent;

type Callback = Option<unsafe extern "C" fn(StreamHandle, i32, *mut c_void)>;
type HostFunction = Option<unsafe extern "C" fn(*mut c_void)>;

api! {
    fn cudaStreamCreate(runtime, stream: Out<u64>) { give(stream, runtime.create_stream(0, 0).number) }

    fn cudaStreamCreateWithFlags(runtime, stream: Out<u64>, flags: u32) {
        give(stream, runtime.create_stream(flags, 0).number)
    }

    fn cudaStreamCreateWithPriority(runtime, stream: Out<u64>, flags: u32, priority: i32) {
        give(stream, runtime.create_stream(flags, priority).number)
    }

    fn cudaStreamDestroy(runtime, stream: u64) {
        let found = runtime.queues.streams.remove(&stream).ok_or(Error::InvalidResourceHandle)?;
        runtime.record_on(found.device, HostEvent::DestroyStream { stream });
        Ok(())
    }

    fn cudaStreamGetFlags | cudaStreamGetFlags_ptsz(runtime, stream: StreamHandle, flags: Out<u32>) {
        give(flags, runtime.stream(stream)?.flags)
    }

    fn cudaStreamGetPriority | cudaStreamGetPriority_ptsz(runtime, stream: StreamHandle, priority: Out<i32>) {
        give(priority, runtime.stream(stream)?.priority)
    }

    fn cudaStreamGetDevice | cudaStreamGetDevice_ptsz(runtime, stream: StreamHandle, device: Out<u32>) {
        give(device, runtime.stream(stream)?.device)
    }

    fn cudaStreamGetId | cudaStreamGetId_ptsz(runtime, stream: StreamHandle, id: Out<u64>) {
        give(id, runtime.stream(stream)?.number)
    }

    // Windows of persistence in L2 are hints, and are not modelled.
    fn cudaStreamSetAttribute | cudaStreamSetAttribute_ptsz(_) { Ok(()) }

    fn cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz(_, _stream: StreamHandle, status: Out<u32>) {
        give(status, 0)
    }

    fn cudaStreamSynchronize | cudaStreamSynchronize_ptsz(runtime, stream: StreamHandle) {
        runtime.enqueue(stream, |stream| HostEvent::Synchronize { stream: Some(stream) })
    }

    // A query says that the work is done, and the program may rely on that: so it is a wait.
    fn cudaStreamQuery | cudaStreamQuery_ptsz(runtime, stream: StreamHandle) {
        runtime.enqueue(stream, |stream| HostEvent::Synchronize { stream: Some(stream) })
    }

    fn cudaEventQuery(runtime, event: u64) { wait_for(runtime, event, None) }
    fn cudaEventSynchronize(runtime, event: u64) { wait_for(runtime, event, None) }

    fn cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz(runtime, stream: StreamHandle, event: u64) {
        wait_for(runtime, event, Some(stream))
    }

    fn cudaDeviceSynchronize(runtime) { note(runtime, HostEvent::Synchronize { stream: None }) }

    fn cudaEventCreate(runtime, event: Out<u64>) { create_event(runtime, event) }
    fn cudaEventCreateWithFlags(runtime, event: Out<u64>) { create_event(runtime, event) }

    fn cudaEventDestroy(runtime, event: u64) {
        runtime.queues.events.remove(&event).map(drop).ok_or(Error::InvalidResourceHandle)
    }

    fn cudaEventRecord | cudaEventRecord_ptsz(runtime, event: u64, stream: StreamHandle) {
        record_event(runtime, event, stream)
    }

    fn cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz(runtime, event: u64, stream: StreamHandle) {
        record_event(runtime, event, stream)
    }

    // Timing comes later, in replay. This is one instruction a cycle on each SM, and never zero.
    fn cudaEventElapsedTime(runtime, milliseconds: Out<f32>, start: u64, end: u64) {
        let work = |event| runtime.queues.events.get(&event).copied().flatten().ok_or(Error::InvalidResourceHandle);
        let device = &runtime.settings.header.device;
        let cycles = work(end)?.saturating_sub(work(start)?) as f64 / f64::from(device.sms) + 1.0;
        give(milliseconds, (cycles * 1e3 / device.clock_hz as f64) as f32)
    }

    fn cudaProfilerStart(runtime) { note(runtime, HostEvent::BeginRegion) }
    fn cudaProfilerStop(runtime) { note(runtime, HostEvent::EndRegion) }
}

macro_rules! callbacks {
    ($($per_thread:literal: $add:ident, $launch:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $add(stream: StreamHandle, call: Callback, data: *mut c_void) -> i32 {
            // SAFETY: the program gave the function and its argument.
            on_host($per_thread, stream, call.map(|call| move || unsafe { call(stream, 0, data) }))
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $launch(stream: StreamHandle, call: HostFunction, data: *mut c_void) -> i32 {
            // SAFETY: the program gave the function and its argument.
            on_host($per_thread, stream, call.map(|call| move || unsafe { call(data) }))
        }
    )*};
}

callbacks! {
    false: cudaStreamAddCallback, cudaLaunchHostFunc;
    true: cudaStreamAddCallback_ptsz, cudaLaunchHostFunc_ptsz;
}

/// Runs the program's function at once, with the runtime unlocked.
fn on_host(per_thread: bool, stream: StreamHandle, call: Option<impl FnOnce()>) -> i32 {
    let known = with_default_stream(per_thread, |runtime| runtime.stream(stream));
    report(known.and_then(|_| call.map(|call| call()).ok_or(Error::InvalidValue)))
}

fn note(runtime: &mut Runtime, event: HostEvent) -> Status {
    runtime.record(event);
    Ok(())
}

fn create_event(runtime: &mut Runtime, out: Out<'_, u64>) -> Status {
    let event = runtime.queues.handle();
    runtime.queues.events.insert(event, None);
    give(out, event)
}

fn record_event(runtime: &mut Runtime, event: u64, stream: StreamHandle) -> Status {
    let recorded = runtime.queues.events.get_mut(&event).ok_or(Error::InvalidResourceHandle)?;
    *recorded = Some(runtime.warp_instructions);
    runtime.enqueue(stream, |stream| HostEvent::RecordEvent { event, stream })
}

/// Nothing waits for an event that was never recorded.
fn wait_for(runtime: &mut Runtime, event: u64, stream: Option<StreamHandle>) -> Status {
    match (runtime.queues.events.get(&event).ok_or(Error::InvalidResourceHandle)?, stream) {
        (None, _) => Ok(()),
        (_, None) => note(runtime, HostEvent::WaitEvent { event, stream: None }),
        (_, Some(stream)) => {
            runtime.enqueue(stream, |stream| HostEvent::WaitEvent { event, stream: Some(stream) })
        }
    }
}
