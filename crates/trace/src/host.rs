//! The host's timeline. These types are stored as JSON, so a later field needs a default.

use crate::DeviceProfile;
use crate::model::Model;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use units::VirtAddr;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The versions of the tools that made the trace, by name.
    pub tools: BTreeMap<String, String>,
    pub device: DeviceProfile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostEvent {
    CreateContext {
        device: u32,
    },
    DestroyContext {
        device: u32,
    },
    /// Later events act on this device.
    SetDevice {
        device: u32,
    },
    LoadModule {
        bytes: u64,
    },
    Alloc {
        addr: VirtAddr,
        bytes: u64,
        kind: AllocKind,
    },
    Free {
        addr: VirtAddr,
    },
    /// Frees once the stream's earlier work has ended, and the host goes on.
    FreeAsync {
        addr: VirtAddr,
        stream: u64,
    },
    Copy {
        to: CopyEnd,
        from: CopyEnd,
        bytes: u64,
        stream: u64,
        blocking: bool,
    },
    Memset {
        addr: VirtAddr,
        bytes: u64,
        stream: u64,
        blocking: bool,
    },
    Launch(Launch),
    /// Each device has its own stream 0, for which a `non_blocking` stream does not wait.
    CreateStream {
        stream: u64,
        non_blocking: bool,
    },
    DestroyStream {
        stream: u64,
    },
    RecordEvent {
        event: u64,
        stream: u64,
    },
    /// A stream waits for an event, or the host does if `stream` is absent.
    WaitEvent {
        event: u64,
        stream: Option<u64>,
    },
    /// The host waits for a stream, or for the whole device if `stream` is absent.
    Synchronize {
        stream: Option<u64>,
    },
    /// An absent `device` means the CPU.
    Prefetch {
        addr: VirtAddr,
        bytes: u64,
        device: Option<u32>,
        stream: u64,
    },
    /// `advice` is a `cudaMemoryAdvise` value, and an absent `device` means the CPU.
    Advise {
        addr: VirtAddr,
        bytes: u64,
        advice: u32,
        device: Option<u32>,
    },
    /// The host read or wrote these managed pages, all in one allocation, since the last event of
    /// another kind. A run of pages comes in the order of its first touch.
    HostAccess {
        addr: VirtAddr,
        bytes: u64,
        write: bool,
    },
    BeginRegion,
    EndRegion,
    /// An NVTX range.
    BeginRange {
        name: String,
    },
    EndRange {
        name: String,
    },
    /// The calls up to [`Self::EndGraph`] are the nodes of a graph, which the host launches as one.
    BeginGraph {
        stream: u64,
    },
    EndGraph,
    /// Python runs one of a framework's operators, or launches a kernel of its own.
    Operator,
    /// The line of a script that makes the following calls.
    CallSite {
        place: String,
    },
    /// A running launch needs the calls since its last such event, or since itself. When they have
    /// ended, its [`crate::Flag::resume`] with this number is signalled.
    Resume {
        launch: u32,
        number: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AllocKind {
    Device,
    Managed,
    Pinned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyEnd {
    /// Ordinary host memory, whose address would depend on ASLR.
    Pageable,
    Pinned(VirtAddr),
    /// Device or managed memory.
    Device(VirtAddr),
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub stream: u64,
    /// Which of the trace's codes its warps run. With none, they are steps that are already timed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<u32>,
    /// With this, the trace holds no blocks for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Box<Model>>,
    /// For each thread.
    pub registers: u32,
    /// For each block, static and dynamic together.
    pub shared_bytes: u32,
    /// The per cent of an SM's shared memory that the kernel would rather have, if it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carve_out: Option<u8>,
    /// For each thread.
    pub local_bytes: u32,
    pub parameter_bytes: u32,
    pub warp_instructions: u64,
    pub thread_instructions: u64,
    /// If a kernel launched it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_children: bool,
    /// Whether its warps wait for flags.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_waits: bool,
    /// Whether the host went on with its calls before this launch had ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_host: bool,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Parent {
    pub launch: u32,
    /// The child's number among those of that launch.
    pub child: u32,
    /// The launches that must end before the child starts.
    pub after: std::ops::Range<u32>,
}

impl Launch {
    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    pub fn warps_per_block(&self) -> u64 {
        volume(self.block).div_ceil(crate::WARP_SIZE as u64)
    }
}

/// A kernel's name as the programmer wrote it, from its symbol.
pub fn kernel_name(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    // Substitutions can make a short symbol stand for an enormous name.
    let mut name = arrayvec::ArrayString::<4096>::new();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let readable =
        parsed.is_some_and(|parsed| parsed.structured_demangle(&mut name, &options).is_ok());
    if readable { &name } else { symbol }.to_owned()
}

fn volume(dimensions: [u32; 3]) -> u64 {
    dimensions.iter().fold(1, |product, &side| product.saturating_mul(side.into()))
}

impl HostEvent {
    /// The address ranges that the event names, each as its start and length.
    pub fn ranges(&self) -> impl Iterator<Item = (VirtAddr, u64)> {
        let (addrs, bytes) = match *self {
            Self::Alloc { addr, bytes, .. }
            | Self::Memset { addr, bytes, .. }
            | Self::Prefetch { addr, bytes, .. }
            | Self::Advise { addr, bytes, .. }
            | Self::HostAccess { addr, bytes, .. } => ([Some(addr), None], bytes),
            Self::Copy { to, from, bytes, .. } => ([to.addr(), from.addr()], bytes),
            _ => ([None; 2], 0),
        };
        addrs.into_iter().flatten().map(move |addr| (addr, bytes))
    }
}

impl CopyEnd {
    fn addr(self) -> Option<VirtAddr> {
        match self {
            Self::Pageable => None,
            Self::Pinned(addr) | Self::Device(addr) => Some(addr),
        }
    }
}
