//! The time that events and `clock()` show a program.
//!
//! The true time comes only in replay. This is an estimate from the machine's peak rates, with no
//! protection, no cache misses and no page faults.

use crate::queues::Stream;
use crate::settings::Settings;
use ptx::Counts;
use std::collections::{BTreeMap, HashMap};
use trace::Launch;
use trace::model::Model;
use units::SECTOR;

/// All times are in core cycles.
#[derive(Default)]
pub struct Timeline {
    host: f64,
    /// When the work ends that has been given to each of these.
    ends: HashMap<(u32, Queue), f64>,
    engines: HashMap<(u32, Engine), BusySpans>,
}

/// When an engine is busy: the start of each span, by its end. A later call may fill a gap.
#[derive(Default)]
struct BusySpans(BTreeMap<u64, u64>);

/// What a call's work takes.
#[derive(Clone, Copy)]
pub struct Cost {
    engine: Engine,
    /// For how long it needs the whole engine.
    busy: f64,
    duration: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Engine {
    Kernels,
    ToDevice,
    ToHost,
    WithinDevices,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Queue {
    Stream(u64),
    /// All the streams for which stream 0 waits.
    Blocking,
    Device,
}

const SCHEDULERS: f64 = 4.0;

impl Cost {
    /// `resident` blocks run at once, and touch allocations of `footprint` bytes.
    pub fn of_kernel(
        settings: &Settings,
        counts: &Counts,
        resident: usize,
        footprint: u64,
    ) -> Self {
        let device = &settings.header.device;
        let sms = f64::from(device.sms);
        // At most, all that it touches is read once and written once.
        let dram_bytes = counts.global_bytes.max(counts.global_lines * SECTOR).min(2 * footprint);
        let bounds = [
            counts.block_cycles as f64 / resident as f64,
            counts.warp_instructions as f64 / sms / SCHEDULERS,
            counts.global_lines as f64 / sms,
            dram_bytes as f64 * device.clock_hz as f64 / device.memory_bytes_per_second() as f64,
        ];
        let busy = bounds.into_iter().fold(0.0, f64::max);
        let duration = busy.max(counts.longest_block_cycles as f64);
        Self {
            engine: Engine::Kernels,
            busy,
            duration: duration + settings.rates.launch_cycles as f64,
        }
    }

    pub fn of_model(settings: &Settings, launch: &Launch) -> Self {
        let device = &settings.header.device;
        let bound = |model: &Model| {
            let seconds = model.bytes()[1] as f64 / device.memory_bytes_per_second() as f64;
            let arithmetic = model.arithmetic_cycles(device.pipelines) / f64::from(device.sms);
            arithmetic.max(seconds * device.clock_hz as f64)
        };
        let busy = launch.model.as_deref().map_or(0.0, bound);
        Self { engine: Engine::Kernels, busy, duration: busy + settings.rates.launch_cycles as f64 }
    }

    pub fn of_transfer(
        settings: &Settings,
        engine: Engine,
        bytes: u64,
        bytes_per_second: u64,
    ) -> Self {
        let busy = bytes as f64 * settings.header.device.clock_hz as f64 / bytes_per_second as f64;
        Self { engine, busy, duration: busy + settings.rates.copy_cycles as f64 }
    }
}

impl BusySpans {
    /// Takes the first gap that is long enough, and gives its start.
    fn book(&mut self, ready: u64, cycles: u64) -> u64 {
        let cycles = cycles.max(1);
        let mut start = ready;
        for (&end, &begin) in self.0.range(ready + 1..) {
            if start + cycles <= begin {
                break;
            }
            start = end;
        }
        self.0.insert(start + cycles, start);
        start
    }
}

impl Timeline {
    /// When work that is given to this stream now could start.
    pub fn tail(&self, stream: Stream) -> f64 {
        let other = match stream.number {
            0 => Queue::Blocking,
            _ if stream.is_blocking() => Queue::Stream(0),
            own => Queue::Stream(own),
        };
        let end = |queue| self.end(stream.device, queue);
        end(Queue::Stream(stream.number)).max(end(other))
    }

    pub fn add(&mut self, stream: Stream, cost: Cost) {
        let ready = self.tail(stream).ceil() as u64;
        let engine = self.engines.entry((stream.device, cost.engine)).or_default();
        let start = engine.book(ready, cost.busy.ceil() as u64);
        self.hold(stream, start as f64 + cost.duration);
    }

    /// The stream's later work starts no sooner than `time`.
    pub fn hold(&mut self, stream: Stream, time: f64) {
        let blocking = stream.is_blocking().then_some(Queue::Blocking);
        for queue in [Queue::Stream(stream.number), Queue::Device].into_iter().chain(blocking) {
            let end = self.ends.entry((stream.device, queue)).or_default();
            *end = end.max(time);
        }
    }

    pub fn hold_host(&mut self, time: f64) {
        self.host = self.host.max(time);
    }

    pub fn wait_for_stream(&mut self, stream: Stream) {
        self.host = self.tail(stream);
    }

    pub fn wait_for_device(&mut self, device: u32) {
        self.host = self.end(device, Queue::Device);
        self.engines.retain(|key, _| key.0 != device);
    }

    fn end(&self, device: u32, queue: Queue) -> f64 {
        self.ends.get(&(device, queue)).map_or(self.host, |end| end.max(self.host))
    }
}
