//! CXL expansion: device memory as a page cache of CXL memory (Salus, section IV-B).

mod frames;
mod handler;
mod table;

pub use frames::{Chunks, Frames, Move, Residence, chunk_of};
pub use handler::MissHandler;
pub use table::{Mapping, MappingTable, Port};

use crate::memory::Granularity;
use engine::config::key;
use engine::params;
use engine::statistics;
use units::{Bytes, Ratio, Time};

params! {
    pub struct CxlParams {
        /// Whether the program's memory lives in CXL memory, with device memory as its cache.
        enabled: bool = key("cxl.enabled").or("false", "a GPU has no CXL memory unless its preset adds it"),
        /// The part of the program's footprint that device memory holds.
        resident_fraction: Ratio = key("cxl.resident_fraction").within("0.001", "1").or("0.35", "Salus, V-A"),
        /// CXL memory's bandwidth over device memory's.
        bandwidth_ratio: Ratio = key("cxl.bandwidth_ratio").within("1/1024", "1").or("1/16", "Salus, table I"),
        /// The nominal size of CXL memory, which sets the depth of its trees.
        capacity: Bytes = key("cxl.capacity").within("4KiB", "16TiB").or("16TiB", "Salus, table I"),
        /// What CXL adds to a memory access.
        latency: Time = key("cxl.latency").within("0ps", "1ms").or("200ns", "assumed: typical of CXL memory; Salus gives none"),
        /// What a miss brings into device memory.
        fill: Granularity = key("cxl.fill").or("page", "Salus, III-B"),
        /// Fills that can be under way at once. As many frames are kept free by background eviction.
        fills: u32 = key("cxl.concurrent_fills").within("1", "65536").or("64", "assumed: twice the pages in flight at the paper's highest CXL bandwidth"),
        /// Groups of SMs that share a mapping cache.
        gpcs: u32 = key("cxl.gpcs").within("1", "64").or("6", "NVIDIA's Volta whitepaper: a V100 has six GPCs"),
        /// Entries in each mapping cache.
        mapping_cache: u32 = key("cxl.mapping_cache_entries").within("1", "1048576").or("128", "Salus, table I"),
        /// Look-ups that a mapping cache serves in a cycle.
        mapping_ports: u32 = key("cxl.mapping_cache_ports").within("1", "64").or("2", "Salus, table I"),
        /// Entries in the buffer of dirty masks.
        dirty_buffer: u32 = key("cxl.dirty_buffer_entries").within("1", "1048576").or("32", "Salus, IV-B"),
    }
}

statistics! {
    pub struct CxlStatistics {
        /// The device memory that caches CXL memory
        RESIDENT_BYTES: Bytes = "cxl.resident_bytes",
        /// Fills of a frame from CXL memory
        FILLS: Count = "cxl.fills",
        /// Pages that left their frame
        EVICTIONS: Count = "cxl.evictions",
        /// The 256 B chunks that fills moved
        CHUNKS_FILLED: Count = "cxl.chunks_filled",
        /// The 256 B chunks that evictions moved
        CHUNKS_WRITTEN_BACK: Count = "cxl.chunks_written_back",
        /// The GPCs' mapping caches
        MAPPING_CACHE: Count = "cxl.mapping_cache.{accesses,misses,invalidations}",
        /// The mapping caches' hits over their accesses
        MAPPING_CACHE_HIT_RATE: Share = "cxl.mapping_cache.hit_rate",
    }
}

/// How device memory is shared out for one program.
#[derive(Clone, Copy, Debug)]
pub struct FrameBudget {
    pub resident: u32,
    /// Frames beyond those, which fills use while evictions finish.
    pub spare: u32,
}

impl CxlParams {
    /// As few as give its bandwidth, at the speed of device memory's.
    pub fn channels_beside(&self, device_channels: u32) -> u32 {
        (self.bandwidth_ratio.0 * f64::from(device_channels) - 1e-9).ceil().max(1.0) as u32
    }

    pub fn budget(&self, footprint_pages: u64, capacity: Bytes) -> FrameBudget {
        let most = (capacity.0 / units::PAGE).min(table::MAX_FRAMES);
        let wanted = ((footprint_pages as f64 * self.resident_fraction.0 - 1e-9).ceil() as u64)
            .clamp(1, most);
        // Spare frames must stay few beside the rest, or a small program would gain capacity by them.
        let spare = u64::from(self.fills).min(wanted.div_ceil(4));
        FrameBudget {
            resident: wanted.min(most.saturating_sub(spare)).max(1) as u32,
            spare: spare as u32,
        }
    }
}
