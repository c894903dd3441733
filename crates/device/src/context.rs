//! What each device keeps until it is reset.

use crate::device_heap::DeviceHeap;
use crate::limits::Preferences;
use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;

pub struct Context {
    /// Whether the trace has been told of it.
    pub recorded: bool,
    pub flags: u32,
    /// A `cudaFuncCache`, for the kernels that have none of their own.
    pub cache_configuration: u32,
    /// By each kernel's handle.
    pub preferences: HashMap<usize, Preferences>,
    /// By `cudaLimit`.
    pub limits: HashMap<u32, u64>,
    /// The devices whose memory this one may reach.
    pub peers: BTreeSet<u32>,
    /// Each of these is allocated when a kernel first needs it.
    pub heap: Option<DeviceHeap>,
    pub grid_barrier: Option<u64>,
    /// For the parameters of the launches that kernels make, and for the names of errors.
    pub parameter_pool: Option<DeviceHeap>,
    pub texts: HashMap<&'static CStr, u64>,
    /// Whether an `assert` has failed, and what CUDA prints when the host finds that out.
    pub has_failed: bool,
    pub assertion_text: Option<String>,
}

/// `cudaLimitMallocHeapSize`
pub const HEAP_LIMIT: u32 = 2;

impl Default for Context {
    fn default() -> Self {
        // CUDA's defaults for the stack, the buffer of `printf` and the heap.
        let limits = [(0, 1 << 10), (1, 1 << 20), (HEAP_LIMIT, 8 << 20)].into();
        Self {
            recorded: false,
            flags: 0,
            cache_configuration: 0,
            preferences: HashMap::new(),
            limits,
            peers: BTreeSet::new(),
            heap: None,
            grid_barrier: None,
            parameter_pool: None,
            texts: HashMap::new(),
            has_failed: false,
            assertion_text: None,
        }
    }
}
