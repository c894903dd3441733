//! The state that all of a program's threads share.

use crate::arena::{self, Arena};
use crate::console::{fatal, warn};
use crate::error::{Error, Status};
use crate::heap::Heap;
use crate::kernels::Registry;
use crate::settings::Settings;
use std::collections::{BTreeSet, HashMap};
use trace::{AllocKind, CopyEnd, HostEvent, TraceWriter};
use units::VirtAddr;

pub struct Runtime {
    pub settings: Settings,
    pub arena: Arena,
    pub heap: Heap,
    pub registry: Registry,
    pub writer: Option<TraceWriter>,
    /// The current device, and those that have a context.
    pub device: u32,
    contexts: BTreeSet<u32>,
    /// The work so far, which stands in for time when a program asks.
    pub warp_instructions: u64,
    /// For each event, the work that had been done when it was recorded.
    pub events: HashMap<u64, Option<u64>>,
    last_handle: u64,
}

/// `cudaStreamLegacy` is 1 and `cudaStreamPerThread` is 2.
const RESERVED_HANDLES: u64 = 2;

impl Runtime {
    pub fn start() -> Result<Self, String> {
        let settings = Settings::from_environment()?;
        if settings.trace.as_ref().is_some_and(|path| path.exists()) {
            return Err("more than one process used CUDA; run them one at a time".into());
        }
        let writer =
            settings.trace.as_ref().map(|path| TraceWriter::create(path, &settings.header));
        Ok(Self {
            arena: Arena::map()?,
            heap: Heap::new(settings.header.device.memory_bytes),
            registry: Registry::default(),
            writer: writer.transpose().map_err(|error| error.to_string())?,
            settings,
            device: 0,
            contexts: BTreeSet::new(),
            warp_instructions: 0,
            events: HashMap::new(),
            last_handle: RESERVED_HANDLES,
        })
    }

    pub fn finish(&mut self) {
        if let Some(Err(error)) = self.writer.take().map(TraceWriter::finish) {
            fatal(error);
        }
    }

    /// Adds to the host's timeline. As in CUDA, the first use of a device creates its context.
    pub fn record(&mut self, event: HostEvent) {
        if self.contexts.insert(self.device) {
            self.record(HostEvent::CreateContext { device: self.device });
        }
        if let HostEvent::DestroyContext { device } = event {
            self.contexts.remove(&device);
        }
        if let Some(Err(error)) = self.writer.as_mut().map(|writer| writer.event(&event)) {
            fatal(error);
        }
    }

    /// A number for a new stream or event.
    pub fn handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    pub fn allocate(&mut self, bytes: u64, align: u64, kind: AllocKind) -> Status<u64> {
        let addr = self.heap.allocate(bytes, align, kind).ok_or(Error::MemoryAllocation)?;
        self.record(HostEvent::Alloc { addr: VirtAddr(addr), bytes, kind });
        Ok(addr)
    }

    pub fn free(&mut self, addr: u64) -> Status {
        if addr != 0 {
            let bytes = self.heap.free(addr).ok_or(Error::InvalidValue)?;
            self.arena.release(addr..addr + bytes);
            self.record(HostEvent::Free { addr: VirtAddr(addr) });
        }
        Ok(())
    }

    /// What kind of memory a call names. `on_device` means that pageable memory will not do.
    pub fn classify(&self, addr: u64, bytes: u64, on_device: bool) -> Status<CopyEnd> {
        let in_arena = (arena::BASE..arena::BASE + arena::BYTES).contains(&addr);
        match self.heap.kind(addr, bytes) {
            Some(AllocKind::Pinned) => Ok(CopyEnd::Pinned(VirtAddr(addr))),
            Some(_) => Ok(CopyEnd::Device(VirtAddr(addr))),
            None if !in_arena && !on_device && addr != 0 => Ok(CopyEnd::Pageable),
            None => {
                warn(format!(
                    "a call failed: its {bytes} bytes at {addr:#x} are not within one allocation"
                ));
                Err(Error::InvalidValue)
            }
        }
    }
}
