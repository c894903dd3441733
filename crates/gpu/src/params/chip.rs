//! The keys of one GPU.

use engine::config::key;
use engine::{choice, params};
use units::{Bytes, Cycles, Frequency, Time};

choice! {
    pub enum PipelineChoice {
        GpgpuSim = "gpgpu-sim",
        A100 = "a100",
        H100 = "h100",
    }
}

params! {
    pub struct SmParams {
        /// Streaming multiprocessors.
        count: u32 = key("sm.count").within("1", "1024"),
        /// The compute capability that programs see and that a .cu file is compiled for: 90 is 9.0.
        capability: u32 = key("sm.capability").within("30", "129").or("70", "the V100's"),
        /// The clock of the SMs, the crossbar and L2.
        clock: Frequency = key("sm.clock").within("10MHz", "10GHz"),
        /// Warp schedulers in each SM, each issuing one instruction a cycle to its own units.
        schedulers: u32 = key("sm.schedulers").within("1", "64"),
        /// The latencies and rates of an SM's units. Those of hardware also allow for what ptxas does to PTX.
        pipelines: PipelineChoice = key("sm.pipelines").or("gpgpu-sim", "GPGPU-Sim SM7_QV100"),
        /// What a kernel's duration has before its first block starts, such as the first fetches of its code and parameters.
        kernel_startup: Time = key("sm.kernel_startup").within("0ps", "1s").or("0ps", "GPGPU-Sim has none"),
        /// Core cycles from when a block gets its room on an SM until its warps start.
        block_startup: Cycles = key("sm.block_startup").within("0", "1000000").or("0", "GPGPU-Sim has none"),
        /// Core cycles for which a warp is held by a call that launches kernels, besides those for each launch.
        child_call: Cycles = key("sm.child_call").within("0", "100000000").or("20000", "GPGPU-Sim's cdp_latency: 8,000 for the parameters and 12,000 for the launch"),
        /// Core cycles for each kernel that such a call launches.
        child_launch: Cycles = key("sm.child_launch").within("0", "100000000").or("1700", "GPGPU-Sim's cdp_latency: 100 for the parameters and 1,600 for the launch"),
        /// Warps that an SM holds.
        warps: u32 = key("sm.warps").within("1", "256"),
        /// Thread blocks that an SM holds.
        blocks: u32 = key("sm.blocks").within("1", "256"),
        /// Kernels that the SMs of one GPU run at once, from different streams.
        kernels: u32 = key("sm.concurrent_kernels").within("1", "1024").or("128", "NVIDIA's CUDA programming guide: resident grids at capabilities 7.0 and 9.0"),
        /// 32-bit registers in each SM.
        registers: u32 = key("sm.registers").within("1024", "16777216"),
        /// Shared memory in each SM.
        shared: Bytes = key("sm.shared").within("0B", "16MiB"),
    }
}

params! {
    pub struct L1Params {
        /// The data cache of each SM.
        size: Bytes = key("l1.size").within("512B", "16MiB"),
        /// Whether each kernel's shared memory is carved out of l1.size.
        unified: bool = key("l1.unified"),
        /// Sets. The ways follow from the size.
        sets: u32 = key("l1.sets").within("1", "4096"),
        /// Core cycles from a load that hits to its use.
        latency: Cycles = key("l1.latency").within("1", "100000"),
        /// Sectors that an SM can be loading at once.
        mshrs: u32 = key("l1.mshrs").within("1", "65536"),
        /// What a load that misses brings into L1.
        fetch: Bytes = key("l1.fetch").within("32B", "128B").or("32B", "GPGPU-Sim SM7_QV100: one sector"),
        /// Stored sectors that an SM can have unacknowledged.
        store_buffer: u32 = key("l1.store_buffer").within("1", "65536"),
    }
}

params! {
    pub struct L2Params {
        /// Core cycles through the crossbar in each direction. Each port moves one sector a cycle.
        crossbar_latency: Cycles = key("crossbar.latency").within("0", "100000"),
        /// The capacity of all slices together.
        size: Bytes = key("l2.size").within("128B", "1GiB"),
        /// The parts of L2 that each keep their own copy of a line. It holds so many times fewer lines.
        copies: u32 = key("l2.copies").within("1", "16").or("1", "GPGPU-Sim SM7_QV100"),
        /// Slices in each memory channel.
        slices: u32 = key("l2.slices_per_channel").within("1", "16"),
        /// Sets in each slice. The ways follow from the size.
        sets: u32 = key("l2.sets").within("1", "4096"),
        /// Core cycles from a slice's input to its look-up.
        latency: Cycles = key("l2.latency").within("0", "100000"),
        /// Core cycles for which a stored sector holds its slice.
        store_interval: Cycles = key("l2.store_interval").within("1", "1000").or("1", "GPGPU-Sim SM7_QV100"),
        /// Sectors that a slice can be fetching at once.
        mshrs: u32 = key("l2.mshrs").within("1", "65536"),
        /// Lines that a slice can be writing back at once.
        write_queue: u32 = key("l2.write_queue").within("1", "65536"),
        /// Whether copies leave their data in L2.
        preload: bool = key("l2.preload"),
    }
}

params! {
    pub struct DeviceParams {
        /// Memory channels, which are also the partitions of security metadata.
        channels: u32 = key("dram.channels").within("1", "256"),
        /// The width of a channel. It changes only the bus and the memory clock that programs see.
        channel_bits: u32 = key("dram.channel_bits").within("8", "1024").or("128", "the V100's HBM2"),
        /// The nominal size of device memory, which sets the depth of its trees.
        capacity: Bytes = key("dram.capacity").within("4KiB", "4TiB"),
    }
}

params! {
    pub struct VmParams {
        /// What one TLB entry covers, and the least that a fault or a migration moves.
        page_size: Bytes = key("vm.page_size").within("4KiB", "2MiB").or("64KiB", "LÆGIS, II-A: the basic block"),
        /// Entries in each SM's TLB. With 0, translation is free.
        tlb: u32 = key("vm.tlb_entries").within("0", "65536").or("0", "GPGPU-Sim has no TLBs"),
        /// Entries in the TLB that a GPU's SMs share.
        shared_tlb: u32 = key("vm.shared_tlb_entries").within("0", "1048576").or("0", "GPGPU-Sim has no TLBs"),
        /// Core cycles for a look-up in the shared TLB.
        shared_latency: Cycles = key("vm.shared_tlb_latency").within("0", "100000").or("20", "assumed"),
        /// Core cycles for a page walk.
        walk_latency: Cycles = key("vm.walk_latency").within("0", "1000000").or("100", "the simulator of LÆGIS's artifact, and MGPUSim 3"),
        /// Whether pages are walked by the IOMMU, across PCIe.
        iommu: bool = key("vm.iommu").or("false", "NVIDIA's GPUs walk their own tables"),
    }
}
