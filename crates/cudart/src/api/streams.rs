//! Streams, events and the region of interest. Work is already done, so nothing ever waits.

use super::{Out, give};
use crate::error::{Error, Status};
use crate::runtime::Runtime;
use trace::HostEvent;

const NON_BLOCKING: u32 = 1;

api! {
    fn cudaStreamCreate(runtime, stream: Out<u64>) { create_stream(runtime, stream, 0) }
    fn cudaStreamCreateWithFlags(runtime, stream: Out<u64>, flags: u32) { create_stream(runtime, stream, flags) }
    fn cudaStreamDestroy(runtime, stream: u64) { note(runtime, HostEvent::DestroyStream { stream }) }
    fn cudaStreamQuery(_) { Ok(()) }

    fn cudaStreamSynchronize(runtime, stream: u64) {
        note(runtime, HostEvent::Synchronize { stream: Some(stream) })
    }

    fn cudaStreamWaitEvent(runtime, stream: u64, event: u64) {
        note(runtime, HostEvent::WaitEvent { event, stream: Some(stream) })
    }

    fn cudaDeviceSynchronize(runtime) { note(runtime, HostEvent::Synchronize { stream: None }) }

    fn cudaEventCreate(runtime, event: Out<u64>) { create_event(runtime, event) }
    fn cudaEventCreateWithFlags(runtime, event: Out<u64>) { create_event(runtime, event) }
    fn cudaEventQuery(_) { Ok(()) }

    fn cudaEventDestroy(runtime, event: u64) {
        runtime.events.remove(&event).map(drop).ok_or(Error::InvalidResourceHandle)
    }

    fn cudaEventRecord(runtime, event: u64, stream: u64) {
        *runtime.events.get_mut(&event).ok_or(Error::InvalidResourceHandle)? = Some(runtime.warp_instructions);
        note(runtime, HostEvent::RecordEvent { event, stream })
    }

    fn cudaEventSynchronize(runtime, event: u64) {
        note(runtime, HostEvent::WaitEvent { event, stream: None })
    }

    // Timing comes later, in replay. This is one instruction a cycle on each SM, and never zero.
    fn cudaEventElapsedTime(runtime, milliseconds: Out<f32>, start: u64, end: u64) {
        let work = |event| runtime.events.get(&event).copied().flatten().ok_or(Error::InvalidResourceHandle);
        let device = &runtime.settings.header.device;
        let cycles = work(end)?.saturating_sub(work(start)?) as f64 / f64::from(device.sms) + 1.0;
        give(milliseconds, (cycles * 1e3 / device.clock_hz as f64) as f32)
    }

    fn cudaProfilerStart(runtime) { note(runtime, HostEvent::BeginRegion) }
    fn cudaProfilerStop(runtime) { note(runtime, HostEvent::EndRegion) }
}

fn note(runtime: &mut Runtime, event: HostEvent) -> Status {
    runtime.record(event);
    Ok(())
}

fn create_stream(runtime: &mut Runtime, out: Out<'_, u64>, flags: u32) -> Status {
    let stream = runtime.handle();
    runtime.record(HostEvent::CreateStream { stream, non_blocking: flags & NON_BLOCKING != 0 });
    give(out, stream)
}

fn create_event(runtime: &mut Runtime, out: Out<'_, u64>) -> Status {
    let event = runtime.handle();
    runtime.events.insert(event, None);
    give(out, event)
}
