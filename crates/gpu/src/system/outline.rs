//! What a machine must know of a program before it starts.

use crate::placement::{Kind, VA_BLOCK};
use crate::{GpuConfig, GpuError};
use rustc_hash::FxHashMap;
use trace::{AllocKind, HostEvent, Launch, Trace};
use units::{Bytes, CHUNK, PAGE};

/// The CUDA runtime's whole address space. It keeps a damaged trace from taking for ever.
const LARGEST_RANGE: Bytes = Bytes(128 << 30);

#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    /// Whether each launch and each allocation is spread over all the GPUs. That can be so for a
    /// program that uses only one.
    pub is_spread: bool,
    /// Whether cudaMalloc's memory is managed.
    pub manages_all: bool,
    pub uses_one_gpu: bool,
    has_uvm: bool,
    /// The most device and managed memory that the program holds at once, in whole pages.
    pub footprint: u64,
    /// The most of that which cannot be evicted, and the most VABlocks of the rest.
    pub unmanaged_bytes: u64,
    pub managed_blocks: u64,
}

impl Outline {
    pub fn of(trace: &Trace, config: &GpuConfig) -> Result<Self, GpuError> {
        let devices = trace.events.iter().filter_map(|event| match *event {
            HostEvent::SetDevice { device } | HostEvent::DestroyContext { device } => Some(device),
            HostEvent::Prefetch { device, .. } | HostEvent::Advise { device, .. } => device,
            _ => None,
        });
        let used = u64::from(devices.max().unwrap_or(0)) + 1;
        if used > config.gpus() as u64 {
            let has = config.gpus();
            return Err(GpuError::Replay(format!(
                "the trace uses {used} GPUs, but the machine has {has}; use --set gpus={used}"
            )));
        }
        if trace.events.iter().flat_map(HostEvent::ranges).any(|(_, bytes)| bytes > LARGEST_RANGE.0)
        {
            return Err(trace.malformed(format!("a call names more than {LARGEST_RANGE}")).into());
        }
        let device = config.profile();
        if let Some(launch) = trace.launches().find(|launch| device.occupancy(launch) == 0) {
            let Launch { kernel, registers, shared_bytes, .. } = launch;
            let warps = launch.warps_per_block();
            return Err(GpuError::Replay(format!(
                "a block of kernel {kernel} ({warps} warps, {registers} registers a thread and \
                 {shared_bytes} B of shared memory) does not fit on this machine's SMs"
            )));
        }
        let chooses =
            trace.events.iter().any(|event| matches!(event, HostEvent::SetDevice { device: 1.. }));
        let mut outline = Self {
            is_spread: config.spread.enabled && config.gpus() > 1 && !chooses,
            manages_all: config.uvm.manage_all && !chooses,
            uses_one_gpu: used == 1,
            has_uvm: config.has_uvm(),
            footprint: 0,
            unmanaged_bytes: 0,
            managed_blocks: 0,
        };
        outline.measure(trace);
        Ok(outline)
    }

    /// What the pages of an allocation on the GPUs are.
    pub fn kind(&self, allocation: AllocKind) -> Kind {
        match allocation {
            _ if self.manages_all => Kind::Managed,
            AllocKind::Managed if self.has_uvm => Kind::Managed,
            _ if self.is_spread => Kind::Spread,
            _ => Kind::Fixed,
        }
    }

    fn measure(&mut self, trace: &Trace) {
        let (mut live, mut blocks) = (FxHashMap::default(), FxHashMap::<u64, i64>::default());
        let mut held = [0i64; 2];
        for event in &trace.events {
            let (addr, change, sign) = match *event {
                HostEvent::Alloc { kind: AllocKind::Pinned, .. } => continue,
                HostEvent::Alloc { addr, bytes, kind } => {
                    let allocation =
                        (bytes.next_multiple_of(CHUNK), self.kind(kind) == Kind::Managed);
                    (addr, live.insert(addr, allocation).is_none().then_some(allocation), 1)
                }
                HostEvent::Free { addr } | HostEvent::FreeAsync { addr, .. } => {
                    (addr, live.remove(&addr), -1)
                }
                _ => continue,
            };
            let Some((bytes, is_managed)) = change else { continue };
            held[usize::from(is_managed)] += sign * bytes as i64;
            for block in
                (addr.index(VA_BLOCK)..(addr.0 + bytes).div_ceil(VA_BLOCK)).filter(|_| is_managed)
            {
                let allocations = blocks.entry(block).or_default();
                *allocations += sign;
                if *allocations == 0 {
                    blocks.remove(&block);
                }
            }
            let [unmanaged, managed] = held.map(|bytes| bytes.max(0) as u64);
            self.footprint = self.footprint.max((unmanaged + managed).next_multiple_of(PAGE));
            self.unmanaged_bytes = self.unmanaged_bytes.max(unmanaged);
            self.managed_blocks = self.managed_blocks.max(blocks.len() as u64);
        }
    }
}
