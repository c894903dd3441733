//! The host's side of each call: what it queues, and what it waits for.
//!
//! The rules are those of "API synchronization behavior" in NVIDIA's runtime reference, and of the
//! programming guide's sections on concurrent execution and on peer-to-peer copies.

use super::Machine;
use super::calls::{Call, Work};
use super::lanes::Unit;
use super::writes::written_by;
use crate::GpuError;
use crate::event::Event;
use crate::placement::pages;
use crate::system::{Job, Transfer};
use engine::{Planner, Task};
use secure::Suite;
use trace::{AllocKind, CopyEnd, HostEvent, Launch};
use units::{Cycles, Node, Time, VirtAddr};

/// An asynchronous copy of up to so much pageable memory to a GPU does not wait for its stream.
const SMALL_COPY: u64 = 64 << 10;

impl<S: Suite> Machine<S> {
    /// Issues the host's next call, and gives what the host must then wait for.
    pub(super) fn issue(&mut self) -> Result<Task, GpuError> {
        let (trace, device) = (self.trace.clone(), self.device);
        let event = &trace.events[self.next];
        if self.collector.is_counting() {
            self.profile.begin(&trace, self.next, self.is_in_graph, self.system.chip.engine.now());
        }
        self.next += 1;
        match *event {
            HostEvent::Launch(ref launch @ Launch { parent: Some(ref parent), .. }) => {
                self.issue_child(launch, parent);
            }
            HostEvent::Resume { launch, number } => self.issue_resume(launch, number),
            _ => return self.issue_call(event, device),
        }
        Ok(Task::DONE)
    }

    fn issue_call(&mut self, event: &HostEvent, device: usize) -> Result<Task, GpuError> {
        let ready = self.pass_context(event)?;
        let overhead = self.system.overhead(|added| added.before(event));
        let ready = self.hold(overhead.filter(|_| !self.is_in_graph), ready);
        let engine = &mut self.system.chip.engine;
        let wait = match *event {
            HostEvent::Launch(ref launch) => self.issue_launch(launch, ready),
            HostEvent::Copy { to, from, bytes, stream, blocking } => {
                match self.system.copy_job(to, from) {
                    Some(job) => {
                        let transfer = Transfer::new(job, bytes, device);
                        self.issue_transfer(transfer, stream, blocking, ready)
                    }
                    // The calling thread copies within the host, once it is the stream's turn.
                    None => self.streams.tail(&mut self.system.chip.engine, device, stream),
                }
            }
            HostEvent::Memset { addr, bytes, stream, blocking } => {
                let transfer = Transfer::new(Job::Memset(addr), bytes, device);
                self.issue_transfer(transfer, stream, blocking, ready)
            }
            HostEvent::Prefetch { addr, bytes, device: to, stream } => {
                let job = Job::Prefetch(addr, to.map_or(Node::CPU, |gpu| Node::gpu(gpu as usize)));
                self.issue_transfer(Transfer::new(job, bytes, device), stream, false, ready)
            }
            HostEvent::HostAccess { addr, bytes, write } => {
                let transfer = Transfer::new(Job::HostAccess { addr, write }, bytes, device);
                let written = if write { Task::DONE } else { self.writers(addr, bytes)? };
                self.enqueue(Work::Transfer(transfer), [ready, written], None)
            }
            HostEvent::Alloc { addr, bytes, kind } => {
                self.allocations
                    .insert(addr, (bytes, (kind == AllocKind::Device).then_some(device)));
                self.enqueue(Work::Immediate, [ready; 2], None)
            }
            HostEvent::Free { addr } => {
                let idle = self.users(addr);
                self.allocations.remove(&addr);
                self.enqueue(Work::Immediate, [ready, idle], None)
            }
            HostEvent::FreeAsync { addr, stream } => {
                self.allocations.remove(&addr);
                self.enqueue_in(stream, &[device], Work::Immediate, ready, None);
                ready
            }
            HostEvent::Advise { .. } => self.enqueue(Work::Immediate, [ready; 2], None),
            HostEvent::SetDevice { device } => {
                self.device = device as usize;
                ready
            }
            HostEvent::CreateStream { stream, non_blocking } => {
                self.streams.create(stream, non_blocking);
                ready
            }
            HostEvent::RecordEvent { event, stream } => {
                let tail = self.streams.tail(engine, device, stream);
                self.streams.events.insert(event, tail);
                self.streams.push(engine, device, stream, tail);
                ready
            }
            HostEvent::WaitEvent { event, stream } => {
                let recorded = self.streams.events.get(&event).copied().unwrap_or_default();
                stream.map_or(recorded, |stream| {
                    let tail = self.streams.tail(engine, device, stream);
                    let tail = engine.both(tail, recorded);
                    self.streams.push(engine, device, stream, tail);
                    ready
                })
            }
            HostEvent::Synchronize { stream: Some(stream) } => {
                self.streams.tail(engine, device, stream)
            }
            HostEvent::Synchronize { stream: None } => self.streams.on_device(device),
            HostEvent::DestroyContext { device } => self.streams.on_device(device as usize),
            HostEvent::BeginGraph { stream } => {
                let [arrived, returned] = self.call_launch(ready);
                let engine = &mut self.system.chip.engine;
                let tail = self.streams.tail(engine, device, stream);
                let tail = engine.both(tail, arrived);
                self.streams.push(engine, device, stream, tail);
                self.is_in_graph = true;
                returned
            }
            HostEvent::EndGraph => {
                self.is_in_graph = false;
                ready
            }
            HostEvent::CallSite { .. } => {
                self.profile.site = Some(self.next - 1);
                ready
            }
            _ => ready,
        };
        let wait = self.system.chip.engine.both(wait, ready);
        Ok(self.wake(event, wait))
    }

    /// Gives when a call returns, once what it waits for has ended.
    fn wake(&mut self, event: &HostEvent, wait: Task) -> Task {
        let (HostEvent::Synchronize { .. } | HostEvent::WaitEvent { stream: None, .. }) = event
        else {
            return wait;
        };
        let config = self.system.chip.config();
        let latency = config.cycles(config.host.synchronize_latency);
        let woken = self.system.chip.engine.wait(latency, wait);
        self.hold(self.system.overhead(|added| added.synchronize), woken)
    }

    /// Charges for the driver and the context scheme, and gives when the host has done its part.
    fn pass_context(&mut self, event: &HostEvent) -> Result<Task, GpuError> {
        let device = self.device;
        let chip = &mut self.system.chip;
        let cost = self.context.call(event, &mut chip.backing.off_chip.auditor)?;
        let api = if self.is_in_graph { Time(0) } else { self.api.time(event) };
        let api = chip.config().cycles(api);
        self.contexts += u64::from(matches!(event, HostEvent::CreateContext { .. }));
        self.api_cycles += api;
        let host = api + cost.host;
        let after = match *event {
            _ if host == Cycles(0) => Task::DONE,
            HostEvent::Copy { stream, .. } => self.streams.tail(&mut chip.engine, device, stream),
            // A context scheme scrubs the pages, which it cannot leave to the stream.
            HostEvent::FreeAsync { stream, .. } if cost.host > Cycles(0) => {
                self.streams.tail(&mut chip.engine, device, stream)
            }
            HostEvent::Free { addr } => self.users(addr),
            HostEvent::DestroyContext { device } => self.streams.on_device(device as usize),
            _ => Task::DONE,
        };
        let engine = &mut self.system.chip.engine;
        let ready = engine.wait(host, after);
        if cost.host > Cycles(0) {
            engine.signal(ready, Event::Held(cost.host));
        }
        if let HostEvent::Launch(Launch { stream, .. })
        | HostEvent::Copy { stream, .. }
        | HostEvent::Memset { stream, .. } = *event
            && cost.queued > Cycles(0)
        {
            let tail = self.streams.tail(engine, device, stream);
            let turn = engine.both(tail, ready);
            let delayed = engine.wait(cost.queued, turn);
            engine.signal(delayed, Event::Delayed(cost.queued));
            self.streams.push(engine, device, stream, delayed);
        }
        Ok(ready)
    }

    /// Keeps the host in a call for what the host scheme adds to it.
    fn hold(&mut self, overhead: Option<Cycles>, after: Task) -> Task {
        let Some(cycles) = overhead.filter(|&cycles| cycles > Cycles(0)) else { return after };
        let released = self.system.chip.engine.wait(cycles, after);
        self.system.chip.engine.signal(released, Event::Held(cycles));
        released
    }

    fn issue_launch(&mut self, launch: &Launch, ready: Task) -> Task {
        let [arrived, returned] =
            if self.is_in_graph { [ready; 2] } else { self.call_launch(ready) };
        let unit = Some((self.device, Unit::Kernels));
        let work = Work::Launch(self.launches);
        let done = self.enqueue_in(launch.stream, &[self.device], work, arrived, unit);
        self.note_launch(done);
        returned
    }

    /// Gives when a kernel or a graph reaches the GPU, and when the call returns.
    fn call_launch(&mut self, ready: Task) -> [Task; 2] {
        let config = self.system.chip.config();
        let call = config.cycles(config.host.launch_call);
        let delay = self.system.overhead(|added| added.launch_delay).unwrap_or_default();
        let way = config.host.launch_latency - config.queued_launch_latency() + delay;
        let ready = self.hold(self.system.overhead(|added| added.launch), ready);
        [way, call].map(|cycles| self.system.chip.engine.wait(cycles, ready))
    }

    fn issue_transfer(
        &mut self,
        mut transfer: Transfer,
        stream: u64,
        blocking: bool,
        ready: Task,
    ) -> Task {
        let config = self.system.chip.config();
        let is_hosts_own = matches!(transfer.job, Job::HostAccess { .. });
        let call = if is_hosts_own { Cycles(0) } else { config.cycles(config.host.copy_call) };
        let to_gpu = transfer.crosses_to_gpu();
        let unit = match (to_gpu, transfer.job) {
            (Some(false), _) | (_, Job::Prefetch(_, Node::CPU)) => (self.device, Unit::ToHost),
            (_, Job::Prefetch(_, to)) => (to.as_gpu().unwrap_or(self.device), Unit::ToGpu),
            (Some(true), _) => (self.device, Unit::ToGpu),
            (None, _) => (self.device, Unit::WithinGpus),
        };
        let overhead = to_gpu.and(self.system.overhead(|added| added.copy));
        if self.is_in_graph {
            let turn = self.streams.tail(&mut self.system.chip.engine, self.device, stream);
            let held = self.hold(overhead, turn);
            self.enqueue_in(stream, &[self.device], Work::Transfer(transfer), held, Some(unit));
            return ready;
        }
        // The calling thread does the cipher's work itself, so it cannot go on.
        let held = self.hold(overhead, ready);
        let is_pageable = matches!(transfer.job, Job::Copy { is_pageable: true, .. });
        let is_staged_in = is_pageable && to_gpu == Some(true) && overhead.is_none();
        let is_staged_now = is_staged_in && !blocking && transfer.bytes <= SMALL_COPY;
        let ready = if is_staged_now { self.system.stage_whole(&mut transfer, held) } else { held };
        let has_bytes = transfer.bytes > 0;
        let devices = self.ordered_devices(transfer.job, stream);
        let done = self.enqueue_in(stream, &devices, Work::Transfer(transfer), ready, Some(unit));
        let engine = &mut self.system.chip.engine;
        let wait = if is_staged_now {
            ready
        } else if is_staged_in && has_bytes {
            // The call returns once the driver has the data, which may still be on its way.
            self.staging.insert((self.next as u32 - 1, engine.promise())).1
        } else if blocking || is_hosts_own || is_pageable || overhead.is_some() {
            done
        } else {
            Task::DONE
        };
        let returned = engine.wait(call, held);
        engine.both(returned, wait)
    }

    /// A copy in the default stream takes its turn on each GPU whose memory it uses.
    fn ordered_devices(&self, job: Job, stream: u64) -> Vec<usize> {
        let mut devices = vec![self.device];
        if let (Job::Copy { to, from, .. }, 0) = (job, stream) {
            devices.extend(to.into_iter().chain(from).filter_map(|addr| self.holder(addr)));
        }
        devices.dedup();
        devices
    }

    /// The GPU on which an address was allocated, if it is device memory.
    fn holder(&self, addr: VirtAddr) -> Option<usize> {
        let (&start, &(bytes, gpu)) = self.allocations.range(..=addr).next_back()?;
        gpu.filter(|_| addr < start + bytes)
    }

    /// What a free waits for: the memory's own GPU, or all if it is managed or pinned.
    fn users(&mut self, addr: VirtAddr) -> Task {
        match self.allocations.get(&addr) {
            Some((_, None)) => self.streams.everything(&mut self.system.chip.engine),
            Some(&(_, Some(gpu))) => self.streams.on_device(gpu),
            None => self.streams.on_device(self.device),
        }
    }

    /// The end of the calls that write to what the host is about to read.
    fn writers(&mut self, addr: VirtAddr, bytes: u64) -> Result<Task, GpuError> {
        let current = self.next as u32 - 1;
        for id in std::mem::replace(&mut self.writes.next_call, current)..current {
            let Some(Call { work, done, .. }) = self.calls.get(&id) else { continue };
            let written = match (work, &self.trace.events[id as usize]) {
                (&Work::Launch(number), HostEvent::Launch(launch)) if !launch.waits_for_host => {
                    written_by(&self.trace, number, launch)?
                }
                (
                    _,
                    &(HostEvent::Copy { to: CopyEnd::Device(addr), bytes, .. }
                    | HostEvent::Memset { addr, bytes, .. }),
                ) if self.holder(addr).is_none() => pages(addr, bytes).collect(),
                _ => continue,
            };
            self.writes.add(&mut self.system.chip.engine, written, *done);
        }
        Ok(self.writes.before_read(&mut self.system.chip.engine, addr, bytes))
    }

    /// As [`Self::enqueue`], in the stream of this number on each of some GPUs.
    fn enqueue_in(
        &mut self,
        stream: u64,
        devices: &[usize],
        work: Work,
        ready: Task,
        unit: Option<(usize, Unit)>,
    ) -> Task {
        let engine = &mut self.system.chip.engine;
        let earlier = devices.iter().fold(Task::DONE, |earlier, &device| {
            let tail = self.streams.tail(engine, device, stream);
            engine.both(earlier, tail)
        });
        let done = self.enqueue(work, [ready, earlier], unit);
        for &device in devices {
            self.streams.push(&mut self.system.chip.engine, device, stream, done);
        }
        done
    }

    /// Adds the call that is being issued, and gives its end.
    pub(super) fn enqueue(
        &mut self,
        work: Work,
        after: [Task; 2],
        unit: Option<(usize, Unit)>,
    ) -> Task {
        let engine = &mut self.system.chip.engine;
        let id = self.next as u32 - 1;
        let done = engine.promise();
        let start = engine.both(after[0], after[1]);
        engine.signal(start, Event::Start(id));
        self.calls.insert(id, Call::new(work, self.device, unit, done));
        done
    }
}
