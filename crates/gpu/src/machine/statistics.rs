//! What is counted of each kernel, and of the whole run.

use engine::statistics;

statistics! {
    pub struct KernelStatistics {
        /// From each launch to its last block, with launch latency and page faults. The run's
        /// counts overlapping launches once. A kernel's own is the sum of its launches, less their
        /// waits behind other kernels for a first block.
        CYCLES: Cycles = "kernel_cycles",
        /// `kernel_cycles`, in seconds
        SECONDS: Seconds = "kernel_seconds",
        /// The sum of the launches' durations, as Nsight Systems gives them: with page faults, and
        /// without launch latency
        DURATION_CYCLES: Cycles = "kernel_duration_cycles",
        /// `kernel_duration_cycles`, in seconds
        DURATION_SECONDS: Seconds = "kernel_duration_seconds",
        /// Thread instructions for each kernel cycle
        IPC: Ratio = "ipc",
        /// PTX instructions, as warps executed them
        WARP_INSTRUCTIONS: Count = "warp_instructions",
        /// PTX instructions, once for each thread that executed them
        THREAD_INSTRUCTIONS: Count = "thread_instructions",
        /// Kernel launches
        LAUNCHES: Count = "launches",
        /// Thread blocks
        BLOCKS: Count = "blocks",
        /// The room for thread blocks. `blocks` over this is the number of waves.
        BLOCK_SLOTS: Count = "block_slots",
        /// The traffic of device memory or CXL memory, metadata included
        MEMORY_BYTES: Bytes = "{dram,cxl}.{read,write}_bytes",
        /// The part of that memory's traffic that exists only for protection
        MEMORY_SECURITY_BYTES: Bytes = "{dram,cxl}.security_bytes",
        /// The part of device memory's traffic for CXL's mapping table
        MAPPING_BYTES: Bytes = "dram.mapping_bytes",
        /// The use of the data buses, summed over the channels
        BUS_CYCLES: Cycles = "{dram,cxl}.busy_cycles",
        /// The mean use of the data buses
        UTILISATION: Share = "{dram,cxl}.utilisation",
        /// The part of the data buses' use that is for protection
        SECURITY_UTILISATION: Share = "{dram,cxl}.security_utilisation",
        /// Traffic for protection, in memories and on links
        SECURITY_BYTES: Bytes = "security.kernel_bytes",
        /// All traffic on links
        LINK_BYTES: Bytes = "link.kernel_bytes",
        /// The 64 B blocks of data that the peer boundary carried
        LINK_BLOCKS: Count = "link.kernel_blocks",
        /// The use of PCIe towards the GPUs
        PCIE_CYCLES: Cycles = "pcie.busy_cycles",
        /// When the driver thread prepares, services, or does a host scheme's background work
        DRIVER_CYCLES: Cycles = "uvm.active_cycles",
        /// `uvm.active_cycles` over `kernel_cycles`
        DRIVER_ACTIVE_SHARE: Share = "uvm.active_share",
        /// When the driver thread sleeps
        DRIVER_IDLE_SHARE: Share = "uvm.idle_share",
    }
}

statistics! {
    pub struct RunStatistics {
        /// Set-up, copies, launches and kernels. The host's computation is left out, unless
        /// `host.computation` adds it.
        SECONDS: Seconds = "seconds",
        /// The time of the calls to which a preset's `api.` keys give a cost, and of a script's operators
        API_CYCLES: Cycles = "host.api_cycles",
        /// `host.api_cycles`, in seconds
        API_SECONDS: Seconds = "host.api_seconds",
        /// The time to make the program's contexts, which is not part of `seconds`
        CONTEXT_SECONDS: Seconds = "context_seconds",
        /// The part of `seconds` before a script's first matrix product, executed kernel or copy to the host
        LOADING_SECONDS: Seconds = "loading_seconds",
        /// A script's operators, with its launches from Triton or Numba
        OPERATORS: Count = "operators",
        /// The part of `kernel_duration_seconds` that is modelled from operands, and not executed
        MODELLED_SHARE: Share = "modelled_share",
        /// The most device and managed memory held at once
        FOOTPRINT_BYTES: Bytes = "footprint_bytes",
        /// The warp instructions that were counted, when the `sample.` keys choose some
        SAMPLE_FRACTION: Share = "sample.fraction",
        /// All traffic that exists only for protection
        SECURITY_BYTES: Bytes = "security.bytes",
        /// The parts of `security.bytes` for metadata in memory
        METADATA_BYTES: Bytes = "security.{counter,mac,tree}_bytes",
        /// The part of `security.bytes` that follows a counter's overflow or a partly written
        /// sector
        REENCRYPTION_BYTES: Bytes = "security.reencryption_bytes",
        /// The part of `security.bytes` on links: tags, counters and acknowledgements
        LINK_SECURITY_BYTES: Bytes = "security.link_bytes",
    }
}
