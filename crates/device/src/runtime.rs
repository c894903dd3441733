//! The state that all of a program's threads share.

use crate::arena::{self, Arena};
use crate::arrays::Array;
use crate::assertion::FailedAssertion;
use crate::console::fatal;
use crate::context::Context;
use crate::error::{Error, Status};
use crate::failures::UnreportedFailures;
use crate::graph::Graphs;
use crate::heap::{Heap, Owner};
use crate::kernels::Registry;
use crate::order::{Deferred, Turn};
use crate::pinning::Registered;
use crate::pool::Pool;
use crate::queues::Queues;
use crate::recorder::Recorder;
use crate::report::{asked, warn};
use crate::settings::Settings;
use crate::suspension::{Caller, Suspended};
use crate::timeline::Timeline;
use crate::watch;
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use trace::{AllocKind, CopyEnd, DeviceProfile, HostEvent, TraceWriter};
use units::VirtAddr;

pub struct Runtime {
    pub settings: Settings,
    pub arena: Arena,
    pub heap: Heap,
    pub registry: Registry,
    pub registered: Registered,
    pub queues: Queues,
    pub(crate) recorder: Recorder,
    pub(crate) suspended: Vec<Suspended>,
    pub(crate) deferred: Deferred,
    /// The kernels that are waiting for their children.
    pub(crate) nested_waits: u32,
    /// The first.
    pub failed_assertion: Option<FailedAssertion>,
    pub arrays: HashMap<u64, Array>,
    /// Texture and surface objects, and bound references by the addresses of their variables.
    pub textures: BTreeMap<u64, ptx::Texture>,
    /// Where the host keeps the settings of each bound texture reference, by the same address.
    pub bound_references: BTreeMap<u64, usize>,
    pub contexts: HashMap<u32, Context>,
    pub graphs: Graphs,
    pub pool: Pool,
    pub timeline: Timeline,
    pub unreported: UnreportedFailures,
    /// Whether Python makes the calls.
    pub is_scripted: bool,
    /// Whether another process is writing the trace. This one may then only ask questions.
    is_second: bool,
    /// The device on which the trace's events act.
    recorded_device: u32,
}

thread_local! {
    /// The device that this thread has chosen.
    pub static DEVICE: Cell<u32> = const { Cell::new(0) };
}

impl Runtime {
    /// A process can have only one at a time.
    pub fn start(settings: Settings) -> Result<Self, String> {
        let is_second = settings.trace.as_ref().is_some_and(|path| path.exists());
        let path = settings.trace.as_ref().filter(|_| !is_second);
        let writer = path.map(|path| TraceWriter::create(path, &settings.header));
        Ok(Self {
            arena: Arena::map()?,
            heap: Heap::new(settings.header.device.memory_bytes),
            registry: Registry::default(),
            registered: Registered::default(),
            queues: Queues::default(),
            recorder: Recorder::new(writer.transpose().map_err(|error| error.to_string())?),
            suspended: Vec::new(),
            deferred: Deferred::default(),
            nested_waits: 0,
            failed_assertion: None,
            settings,
            arrays: HashMap::new(),
            textures: BTreeMap::new(),
            bound_references: BTreeMap::new(),
            pool: Pool::default(),
            timeline: Timeline::default(),
            unreported: UnreportedFailures::default(),
            graphs: Graphs::default(),
            is_scripted: false,
            is_second,
            recorded_device: 0,
            contexts: HashMap::new(),
        })
    }

    pub fn finish(&mut self) {
        while self.has_suspended() {
            self.make_progress(Caller::WaitingAlone);
        }
        if let Some(failure) = self.unreported.first().filter(|_| self.recorder.is_on()) {
            fatal(format!("{failure}; the program went on without calling cudaGetLastError"));
        }
        if let Some(failure) = self.failed_assertion.as_ref().and_then(FailedAssertion::unhandled) {
            fatal(failure);
        }
        self.record_host_accesses();
        self.recorder.finish();
    }

    /// Adds to the host's timeline, for this thread's device.
    pub fn record(&mut self, event: HostEvent) {
        self.record_on(DEVICE.get(), event);
    }

    /// Adds what is no call, and so needs no context.
    pub fn annotate(&mut self, event: HostEvent) {
        self.record_host_accesses();
        self.recorder.event(event);
    }

    pub fn record_on(&mut self, device: u32, event: HostEvent) {
        self.prepare_to_record(device);
        self.recorder.event(event);
    }

    /// As in CUDA, the first use of a device creates its context.
    pub(crate) fn prepare_to_record(&mut self, device: u32) {
        if self.is_second {
            fatal("more than one process used CUDA; run them one at a time");
        }
        self.record_host_accesses();
        if std::mem::replace(&mut self.recorded_device, device) != device {
            self.recorder.event(HostEvent::SetDevice { device });
        }
        if !std::mem::replace(&mut self.contexts.entry(device).or_default().recorded, true) {
            self.recorder.event(HostEvent::CreateContext { device });
        }
    }

    pub fn profile(&self, device: u32) -> Status<&DeviceProfile> {
        let profile = &self.settings.header.device;
        if device < profile.gpus {
            return Ok(profile);
        }
        // Being refused tells a program how many there are.
        asked(&["gpus"]);
        Err(Error::InvalidDevice)
    }

    pub fn context(&mut self) -> &mut Context {
        self.contexts.entry(DEVICE.get()).or_default()
    }

    /// Ends this thread's device's context. Managed and pinned memory stay, as programs assume.
    pub fn reset_device(&mut self) -> Status {
        self.in_turn(Turn::wait_for_device(DEVICE.get()), Self::end_context)
    }

    fn end_context(&mut self) -> Status {
        let device = DEVICE.get();
        self.failed_assertion.iter_mut().for_each(FailedAssertion::note_reset);
        if self.context().recorded {
            self.trim_pool(|stream| stream.device == device);
            for addr in self.heap.owned_by(Owner { kind: AllocKind::Device, device }) {
                self.free(addr)?;
            }
            self.forget_lent();
            self.registry.unload(device);
            self.timeline.wait_for_device(device);
            self.record(HostEvent::DestroyContext { device });
        }
        self.contexts.remove(&device);
        Ok(())
    }

    pub fn allocate(&mut self, bytes: u64, align: u64, kind: AllocKind) -> Status<u64> {
        self.allocate_on(DEVICE.get(), bytes, align, kind)
    }

    pub fn allocate_on(
        &mut self,
        device: u32,
        bytes: u64,
        align: u64,
        kind: AllocKind,
    ) -> Status<u64> {
        if kind == AllocKind::Managed && self.recorder.is_on() {
            watch::start(&mut self.arena);
        }
        let owner = Owner { kind, device };
        let mut addr = self.heap.allocate(bytes, align, owner);
        if addr.is_none() && self.drain_pool() {
            addr = self.heap.allocate(bytes, align, owner);
        }
        let Some(addr) = addr else {
            asked(&["memory_bytes"]);
            warn(format!("an allocation of {bytes} bytes failed: there is not enough memory"));
            return Err(Error::MemoryAllocation);
        };
        self.record_on(device, HostEvent::Alloc { addr: VirtAddr(addr), bytes, kind });
        Ok(addr)
    }

    pub fn free(&mut self, addr: u64) -> Status {
        let owner = self.heap.owner(addr, 0).filter(|_| self.heap.allocations.contains_key(&addr));
        let owner = owner.ok_or(Error::InvalidValue)?;
        self.release_held()?;
        self.in_turn(Turn::wait_for_device(owner.device), move |runtime| {
            runtime.release(addr);
            runtime.record(HostEvent::Free { addr: VirtAddr(addr) });
            runtime.timeline.wait_for_device(owner.device);
            Ok(())
        })
    }

    /// Ends an allocation, and leaves it to the caller to tell the trace.
    pub fn release(&mut self, addr: u64) {
        self.record_host_accesses();
        if let Some(bytes) = self.heap.free(addr) {
            self.arrays.remove(&addr);
            self.textures.remove(&addr);
            self.arena.release(addr..addr + bytes);
        }
    }

    /// What kind of memory a call names. `on_device` means that pageable memory will not do.
    pub fn classify(&self, addr: u64, bytes: u64, on_device: bool) -> Status<CopyEnd> {
        if let Some(stand_in) = self.registered.stand_in(addr, bytes) {
            return Ok(CopyEnd::Pinned(VirtAddr(stand_in)));
        }
        match self.heap.owner(addr, bytes).map(|owner| owner.kind) {
            Some(AllocKind::Pinned) => Ok(CopyEnd::Pinned(VirtAddr(addr))),
            Some(_) => Ok(CopyEnd::Device(VirtAddr(addr))),
            None if !arena::WHOLE.contains(&addr) && !on_device && addr != 0 => {
                Ok(CopyEnd::Pageable)
            }
            None => {
                warn(format!(
                    "a call failed: its {bytes} bytes at {addr:#x} are not within one allocation"
                ));
                Err(Error::InvalidValue)
            }
        }
    }

    fn record_host_accesses(&mut self) {
        for run in watch::take_runs() {
            for part in self.heap.parts(run.pages) {
                let (addr, bytes) = (VirtAddr(part.start), part.end - part.start);
                self.recorder.event(HostEvent::HostAccess { addr, bytes, write: run.write });
            }
        }
    }
}
