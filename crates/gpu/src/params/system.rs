//! The keys of the host, of the links, and of the memory that moves across them.

use engine::config::{ConfigError, key};
use engine::{choice, params};
use std::ops::RangeInclusive;
use units::{Bandwidth, Cycles, Energy, Ratio, Time};

const MEASURED: &str = "measured on an H100's host (Yang, Sonji and Jog, ISPASS 2025)";
const FITTED: &str = "fitted to nine programs on an H100 NVL (Yang, Sonji and Jog, ISPASS 2025)";

params! {
    pub struct HostParams {
        /// The number of GPUs.
        gpus: u32 = key("gpus").within("1", "32").or("1", "one GPU, unless the preset has more"),
        /// Core cycles from a launch to its first block.
        launch_latency: Cycles = key("host.launch_latency").within("0", "1000000000"),
        /// The part of host.launch_latency that can pass while earlier work in the launch's stream runs.
        launch_overlap: Cycles = key("host.launch_overlap").within("0", "1000000000").or("0", "GPGPU-Sim starts on a launch when the last has ended"),
        /// From the end of the work that the host waits for to the return of its call.
        synchronize_latency: Time = key("host.synchronize_latency").within("0ps", "1s").or("0ps", "GPGPU-Sim does not time the host"),
        /// The time to make a context, which is reported apart from a run's time.
        context_time: Time = key("host.context_time").within("0ps", "100s").or("170ms", MEASURED),
        /// How long a launch keeps the calling thread.
        launch_call: Time = key("host.launch_call").within("0ps", "1s").or("0ps", "GPGPU-Sim does not time the host"),
        /// What a copy engine needs to start a copy or a memset.
        copy_latency: Time = key("host.copy_latency").within("0ps", "1s"),
        /// How long a copy or a memset keeps the calling thread, at least.
        copy_call: Time = key("host.copy_call").within("0ps", "1s").or("1.9us", MEASURED),
        /// How fast pageable memory is copied to or from the driver's pinned buffers.
        staging_bandwidth: Bandwidth = key("host.staging_bandwidth").within("10MB/s", "10TB/s").or("10.6GB/s", MEASURED),
        /// The fixed cost of using the driver's pinned buffers.
        staging_latency: Time = key("host.staging_latency").within("0ps", "1s").or("6.6us", MEASURED),
        /// The time for the host's memory to serve a GPU's direct access.
        memory_latency: Time = key("host.memory_latency").within("0ps", "1ms").or("100ns", "assumed: typical of a server's DRAM"),
        /// The program's own work on the host, which is added to its time.
        computation: Time = key("host.computation").within("0ps", "1000000s").or("0ps", "traces hold no host time"),
    }
}

params! {
    pub struct LinkParams {
        /// What a link to the host carries in each direction.
        pcie_bandwidth: Bandwidth = key("pcie.bandwidth").within("1MB/s", "10TB/s"),
        /// The time to cross PCIe one way.
        pcie_latency: Time = key("pcie.latency").within("0ps", "1ms"),
        /// How long each transfer of a copy engine holds the link before its data, which makes small ones slow.
        pcie_setup: Time = key("pcie.transfer_setup").within("0ps", "1ms").or("0ps", "host.copy_latency covers it for copies"),
        /// Whether all GPUs share one such link.
        pcie_shared: bool = key("pcie.shared").or("false", "assumed: servers give each GPU its own lanes"),
        /// What each GPU's port to the others carries in each direction.
        peer_bandwidth: Bandwidth = key("peer.bandwidth").within("1MB/s", "10TB/s").or("50GB/s", "Multi-GPU, table III"),
        /// The time from one GPU to another.
        peer_latency: Time = key("peer.latency").within("0ps", "1ms").or("140ns", "MGPUSim 3: a switch takes 140 cycles"),
        /// The span in which data blocks count as one burst. A batch stays open this long.
        burst: Cycles = key("peer.burst_window").within("1", "1000000").or("160", "Multi-GPU, III-B"),
    }
}

choice! {
    /// How things are dealt to GPUs.
    pub enum Deal {
        /// Each GPU gets one run of neighbours.
        Contiguous = "contiguous",
        Interleaved = "interleaved",
    }
}

choice! {
    pub enum MigrationOrder {
        Parallel = "parallel",
        Serial = "serial",
    }
}

params! {
    pub struct SpreadParams {
        /// Whether a program that uses only device 0 is spread over all the GPUs.
        enabled: bool = key("peer.spread").or("true", "Multi-GPU, II-B"),
        /// How the blocks of a single-GPU program are dealt to the GPUs.
        blocks: Deal = key("peer.blocks").or("contiguous", "MGPUSim 3"),
        /// How the pages of each of its allocations are dealt, unless they are managed.
        pages: Deal = key("peer.pages").or("interleaved", "MGPUSim 3"),
        /// The remote accesses by one GPU after which a page moves to it, where access counters are used. With 0, none does.
        threshold: u32 = key("peer.migration_threshold").or("256", "NVIDIA's UVM driver"),
        /// Whether moves that need no fault batch overlap, or go one at a time with all remote accesses stopped, as in MGPUSim.
        migration: MigrationOrder = key("peer.migration").or("parallel", "NVIDIA's GPUs go on while a page moves"),
        /// What a move that needs no driver costs beside its data: the request and the TLB shootdown.
        migration_latency: Time = key("peer.migration_latency").within("0ps", "1s").or("1us", "assumed: Multi-GPU gives none"),
    }
}

choice! {
    pub enum Faults {
        None = "none",
        Driver = "driver",
        Hardware = "hardware",
    }
}

choice! {
    pub enum FirstTouch {
        Migrate = "migrate",
        Remote = "remote",
    }
}

params! {
    pub struct UvmParams {
        /// What brings a managed page to a GPU. With none, managed memory is device memory.
        faults: Faults = key("uvm.faults").or("none", "GPGPU-Sim has no unified memory"),
        /// Whether cudaMalloc's memory is managed too, so that copies become the host's own accesses.
        manage_all: bool = key("uvm.manage_all").or("false", "CUDA"),
        /// Whether a page on the host moves at a GPU's first access, or only by its access counter.
        first_touch: FirstTouch = key("uvm.first_touch").or("migrate", "NVIDIA's UVM driver"),
        /// The most fault-buffer entries in a batch.
        batch_size: u32 = key("uvm.batch_size").within("1", "65536").or("256", "NVIDIA's UVM driver"),
        /// The per cent of a subtree above which all of it is fetched. With 100, nothing is prefetched.
        threshold: u32 = key("uvm.prefetch_threshold").within("1", "100").or("51", "NVIDIA's UVM driver"),
        /// The quick moves between GPUs after which a page is pinned, and the others map it. With 0, none is.
        thrashing_threshold: u32 = key("uvm.thrashing_threshold").or("3", "NVIDIA's UVM driver"),
        /// The driver's time to fetch and preprocess one fault-buffer entry.
        entry_time: Time = key("uvm.entry_time").within("0ps", "100us").or("0ps", "fitted as a part of uvm.batch_delay"),
        /// The rest of the driver's time to prepare a batch, for each 4 KiB page that it then moves.
        preparation: Time = key("uvm.preparation").within("0ps", "100us").or("0.48us", FITTED),
        /// The driver's time to service each 4 KiB page of a batch, beside any cipher's. No pre-encryption overlaps it.
        service_time: Time = key("uvm.service_time").within("0ps", "100us").or("0ps", "fitted as a part of uvm.preparation"),
        /// The faults that an SM can have raised at once, one for each line that waits. They matter to cc.fault_time.
        sm_faults: u32 = key("uvm.faults_per_sm").within("1", "65536").or("32", "fitted to an H100 under confidential computing (Yang, Sonji and Jog, ISPASS 2025)"),
        /// The time from a replay, or from the first fault after it, to the next batch.
        batch_delay: Time = key("uvm.batch_delay").within("0ps", "1s").or("85us", FITTED),
        /// The program's managed memory over what the GPUs have room for. With 1, only dram.capacity limits it.
        oversubscription: Ratio = key("uvm.oversubscription").within("1", "1000").or("1", "LÆGIS's workloads fit"),
    }
}

params! {
    pub struct EnergyParams {
        with dram: engine::DramEnergyParams;
        /// The energy to move one bit over PCIe, a peer link or CXL.
        link: Energy = key("energy.link_bit").within("0fJ", "1nJ").or("6.5pJ", "assumed: NVIDIA's description of Grace Hopper puts PCIe 5 at over five times 1.3 pJ"),
    }
}

params! {
    pub struct ThreatParams {
        /// Whether the adversary can reach the GPUs' memories.
        memory: bool = key("threat.memory").or("true", "Salus, II-C"),
        /// Whether the adversary can reach PCIe and the bounce buffers.
        pcie: bool = key("threat.pcie").or("false", "outside the scope of Salus"),
        /// Whether the adversary can reach the links between GPUs.
        peer: bool = key("threat.peer").or("false", "outside the scope of Salus"),
        /// Whether the adversary controls the driver. A context scheme is tried against such a driver regardless.
        driver: bool = key("threat.driver").or("false", "outside the scope of Salus"),
    }
}

params! {
    pub struct ReportParams {
        /// Counts only the kernels whose names hold this text. Several are joined by |.
        kernels: String = key("sample.kernels").or("", "all of them"),
        /// Counts only these launches, numbered from 1, as in 3,10-20.
        launches: String = key("sample.launches").or("", "all of them"),
        /// Counts only what lies between cudaProfilerStart and cudaProfilerStop, if the program calls them.
        region: bool = key("sample.region").or("true", "CUDA's profilers"),
        /// Counts only what lies in the NVTX ranges of this name.
        range: String = key("sample.range").or("", "all of the program"),
        /// The equal parts into which the timeline statistics split the run.
        timeline: u32 = key("timeline.parts").within("0", "32").or("0", "none"),
    }
}

impl ReportParams {
    pub fn launch_ranges(&self) -> Result<Vec<RangeInclusive<u64>>, ConfigError> {
        let text = &self.launches;
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let number = |text: &str| text.trim().parse::<u64>().ok().filter(|&number| number > 0);
            let last = if last.trim().is_empty() { u64::MAX } else { number(last)? };
            Some(number(first)?..=last).filter(|range| !range.is_empty())
        };
        let ranges = text.split(',').filter(|_| !text.is_empty()).map(range).collect::<Option<_>>();
        ranges.ok_or_else(|| {
            ConfigError(format!(
                "sample.launches={text}: expected numbers from 1 and ranges, as in 3,10-20,50-"
            ))
        })
    }
}
