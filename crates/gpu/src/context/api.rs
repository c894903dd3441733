//! What the driver's own calls take with no protection, which every scheme pays.

use engine::config::key;
use engine::params;
use rustc_hash::FxHashSet;
use trace::{AllocKind, HostEvent};
use units::{Time, VirtAddr};

const UNTIMED: &str = "left out, unless the preset has a figure for it";
const OPERATOR: &str =
    "fitted to Llama-3-8B at batch 4 with no protection (Yang, Sonji and Jog, ISPASS 2025)";
/// An object that fills a big page gets big pages.
const BIG_PAGE: u64 = 128 << 10;

params! {
    pub struct ApiParams {
        /// The time to create a context, where a paper counts that in a run's time.
        create: Time = key("api.context_create").within("0ps", "10s").or("0ps", UNTIMED),
        /// The time to destroy a context.
        destroy: Time = key("api.context_destroy").within("0ps", "10s").or("0ps", UNTIMED),
        /// The time to load a module.
        module: Time = key("api.module_load").within("0ps", "10s").or("0ps", UNTIMED),
        /// The time to allocate less than 128KiB of device memory.
        alloc_small: Time = key("api.alloc_small").within("0ps", "10s").or("0ps", UNTIMED),
        /// The time to allocate 128KiB or more.
        alloc_big: Time = key("api.alloc_big").within("0ps", "10s").or("0ps", UNTIMED),
        /// Python's and its framework's own time for an operator, or for a launch from Triton or Numba.
        operator: Time = key("host.operator_time").within("0ps", "1s").or("31us", OPERATOR),
        /// The time to record an event.
        event_record: Time = key("api.event_record").within("0ps", "10s").or("0ps", UNTIMED),
        /// The time to free less than 128KiB of device memory.
        free_small: Time = key("api.free_small").within("0ps", "10s").or("0ps", UNTIMED),
        /// The time to free 128KiB or more.
        free_big: Time = key("api.free_big").within("0ps", "10s").or("0ps", UNTIMED),
    }
}

#[derive(Clone)]
pub struct Api {
    params: ApiParams,
    small: FxHashSet<VirtAddr>,
    big: FxHashSet<VirtAddr>,
}

impl Api {
    pub fn new(params: ApiParams) -> Self {
        Self { params, small: FxHashSet::default(), big: FxHashSet::default() }
    }

    pub fn time(&mut self, event: &HostEvent) -> Time {
        let Self { params, small, big } = self;
        match *event {
            HostEvent::CreateContext { .. } => params.create,
            HostEvent::DestroyContext { .. } => params.destroy,
            HostEvent::RecordEvent { .. } => params.event_record,
            HostEvent::Operator => params.operator,
            HostEvent::LoadModule { .. } => params.module,
            HostEvent::Alloc { addr, bytes, kind: AllocKind::Device } if bytes < BIG_PAGE => {
                small.insert(addr);
                params.alloc_small
            }
            HostEvent::Alloc { addr, kind: AllocKind::Device, .. } => {
                big.insert(addr);
                params.alloc_big
            }
            HostEvent::Free { addr } | HostEvent::FreeAsync { addr, .. } if small.remove(&addr) => {
                params.free_small
            }
            HostEvent::Free { addr } | HostEvent::FreeAsync { addr, .. } if big.remove(&addr) => {
                params.free_big
            }
            _ => Time(0),
        }
    }
}
