//! Streams and events. They shape the trace, and order the work that a suspended kernel holds up.

use crate::capture::Capture;
use crate::error::{Error, Status};
use crate::operators::forbid_stale_results;
use crate::order::Turn;
use crate::runtime::{DEVICE, Runtime};
use crate::timeline::Cost;
use std::collections::HashMap;
use std::thread::ThreadId;
use trace::HostEvent;

/// A `cudaStream_t`, which may be one of the names for a default stream.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct StreamHandle(pub u64);

#[derive(Clone, Copy, PartialEq)]
pub struct Stream {
    /// As the trace knows it. Each device has its own stream 0.
    pub number: u64,
    pub device: u32,
    pub flags: u32,
    pub priority: i32,
}

pub struct Event {
    device: u32,
    is_timed: bool,
    /// The capture in which it was last recorded, as that stood.
    pub(crate) capture: Option<Capture>,
}

#[derive(Default)]
pub struct Queues {
    pub streams: HashMap<u64, Stream>,
    pub(crate) events: HashMap<u64, Event>,
    /// When each event that has been recorded happens on the timeline.
    times: HashMap<u64, f64>,
    /// Whether the current call was compiled with `--default-stream per-thread`.
    pub per_thread_default: bool,
    per_thread: HashMap<(ThreadId, u32), Stream>,
    handles: u64,
}

pub(crate) const NON_BLOCKING: u32 = 1;
/// `cudaEventDisableTiming`
const DISABLE_TIMING: u32 = 2;
/// What NVIDIA gives as the resolution of events. Programs divide by their time, so it is never 0.
const LEAST_MILLISECONDS: f64 = 0.0005;

impl StreamHandle {
    pub const DEFAULT: Self = Self(0);
    const LEGACY: Self = Self(1);
    const PER_THREAD: Self = Self(2);
}

impl Stream {
    pub fn legacy(device: u32) -> Self {
        Self { number: 0, device, flags: 0, priority: 0 }
    }

    pub fn is_blocking(self) -> bool {
        self.flags & NON_BLOCKING == 0
    }
}

impl Queues {
    /// A number for anything new that a program will name.
    pub fn handle(&mut self) -> u64 {
        self.handles += 1;
        StreamHandle::PER_THREAD.0 + self.handles
    }
}

impl Runtime {
    pub fn create_stream(&mut self, flags: u32, priority: i32) -> Stream {
        let stream = Stream { number: self.queues.handle(), device: DEVICE.get(), flags, priority };
        self.queues.streams.insert(stream.number, stream);
        let non_blocking = !stream.is_blocking();
        self.record(HostEvent::CreateStream { stream: stream.number, non_blocking });
        stream
    }

    pub fn stream(&mut self, handle: StreamHandle) -> Status<Stream> {
        let device = DEVICE.get();
        match handle {
            StreamHandle::DEFAULT if self.queues.per_thread_default => {
                self.stream(StreamHandle::PER_THREAD)
            }
            StreamHandle::DEFAULT | StreamHandle::LEGACY => Ok(Stream::legacy(device)),
            StreamHandle::PER_THREAD => {
                let key = (std::thread::current().id(), device);
                let known = self.queues.per_thread.get(&key).copied();
                let stream = known.unwrap_or_else(|| self.create_stream(0, 0));
                self.queues.per_thread.insert(key, stream);
                Ok(stream)
            }
            _ => self.queues.streams.get(&handle.0).copied().ok_or(Error::InvalidResourceHandle),
        }
    }

    /// Records work for a stream, on that stream's device.
    pub fn enqueue(&mut self, stream: Stream, event: HostEvent, cost: Cost) {
        self.record_on(stream.device, event);
        self.timeline.add(stream, cost);
    }

    pub fn destroy_stream(&mut self, stream: u64) -> Status {
        let found = self.queues.streams.remove(&stream).ok_or(Error::InvalidResourceHandle)?;
        self.record_on(found.device, HostEvent::DestroyStream { stream });
        Ok(())
    }

    pub fn synchronize(&mut self, handle: StreamHandle) -> Status {
        let stream = self.stream(handle)?;
        self.forbid_capture(Some(stream))?;
        self.release_held()?;
        self.in_turn(Turn::wait_for_stream(stream), move |runtime| {
            runtime.record_wait(stream);
            Ok(())
        })?;
        forbid_stale_results()
    }

    pub fn synchronize_device(&mut self) -> Status {
        self.forbid_capture(None)?;
        self.release_held()?;
        self.in_turn(Turn::wait_for_device(DEVICE.get()), |runtime| {
            runtime.trim_pool(|stream| stream.device == DEVICE.get());
            runtime.record(HostEvent::Synchronize { stream: None });
            runtime.timeline.wait_for_device(DEVICE.get());
            Ok(())
        })?;
        forbid_stale_results()
    }

    /// Holds the host until the stream's work has been executed, and leaves the trace as it is.
    pub fn await_turn(&mut self, stream: Stream) -> Status {
        self.in_turn(Turn::wait_for_stream(stream), |_| Ok(()))
    }

    /// Comes first in a query, which otherwise says that the work is done.
    pub fn check_ready(&self, turn: Turn) -> Status {
        if self.must_defer(turn) { Err(Error::NotReady) } else { Ok(()) }
    }

    pub fn create_event(&mut self, flags: u32) -> u64 {
        let handle = self.queues.handle();
        let is_timed = flags & DISABLE_TIMING == 0;
        self.queues.events.insert(handle, Event { device: DEVICE.get(), is_timed, capture: None });
        handle
    }

    pub fn destroy_event(&mut self, event: u64) -> Status {
        self.queues.times.remove(&event);
        self.queues.events.remove(&event).map(drop).ok_or(Error::InvalidResourceHandle)
    }

    pub fn record_event(&mut self, handle: u64, stream: StreamHandle) -> Status {
        let stream = self.stream(stream)?;
        self.release_held()?;
        let capture = self.capture_of(stream).cloned();
        let event = self.queues.events.get_mut(&handle).filter(|it| it.device == stream.device);
        let event = event.ok_or(Error::InvalidResourceHandle)?;
        event.capture = capture;
        if event.capture.is_none() {
            self.mark(handle, stream)?;
        }
        Ok(())
    }

    /// A stream waits, or else the host.
    pub fn wait_for_event(&mut self, handle: u64, stream: Option<StreamHandle>) -> Status {
        let event = self.queues.events.get(&handle).ok_or(Error::InvalidResourceHandle)?;
        let capture = event.capture.clone();
        match (capture, stream.map(|stream| self.stream(stream)).transpose()?) {
            (Some(capture), Some(stream)) => return self.join_capture(stream, capture),
            (Some(_), None) => return Err(Error::CapturedEvent),
            // What came before a capture has ended before its graph is launched.
            (None, Some(stream)) if self.capture_of(stream).is_some() => {}
            (None, stream) => self.await_mark(handle, stream)?,
        }
        Ok(())
    }

    pub fn elapsed_milliseconds(&self, start: u64, end: u64) -> Status<f32> {
        [start, end].into_iter().try_for_each(|it| self.check_ready(Turn::wait_for_event(it)))?;
        let Queues { events, times, .. } = &self.queues;
        let timed = |event| events.get(&event).filter(|it| it.is_timed).zip(times.get(&event));
        let pair =
            timed(start).zip(timed(end)).filter(|(start, end)| start.0.device == end.0.device);
        let cycles =
            pair.map(|(start, end)| end.1 - start.1).ok_or(Error::InvalidResourceHandle)?;
        let elapsed = cycles * 1e3 / self.settings.header.device.clock_hz as f64;
        Ok(elapsed.abs().max(LEAST_MILLISECONDS).copysign(elapsed) as f32)
    }

    pub(crate) fn record_wait(&mut self, stream: Stream) {
        self.trim_pool(|other| other == stream);
        self.record_on(stream.device, HostEvent::Synchronize { stream: Some(stream.number) });
        self.timeline.wait_for_stream(stream);
    }

    /// Records an event, which may be a graph's own.
    pub(crate) fn mark(&mut self, event: u64, stream: Stream) -> Status {
        self.in_turn(Turn { event: Some(event), ..Turn::work(stream) }, move |runtime| {
            runtime
                .record_on(stream.device, HostEvent::RecordEvent { event, stream: stream.number });
            let time = runtime.timeline.tail(stream);
            runtime.timeline.hold(stream, time);
            runtime.queues.times.insert(event, time);
            Ok(())
        })
    }

    /// Nothing waits for an event that was never recorded.
    pub(crate) fn await_mark(&mut self, event: u64, stream: Option<Stream>) -> Status {
        let turn = stream.map_or(Turn::wait_for_event(event), Turn::work);
        self.in_turn(Turn { event: Some(event), ..turn }, move |runtime| {
            let Some(&time) = runtime.queues.times.get(&event) else { return Ok(()) };
            let device = stream.map_or(DEVICE.get(), |stream| stream.device);
            let wait = HostEvent::WaitEvent { event, stream: stream.map(|it| it.number) };
            runtime.record_on(device, wait);
            match stream {
                Some(stream) => runtime.timeline.hold(stream, time),
                None => runtime.timeline.hold_host(time),
            }
            Ok(())
        })
    }
}
