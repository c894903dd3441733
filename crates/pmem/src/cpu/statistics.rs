use engine::statistics;

statistics! {
    pub struct CpuStatistics {
        /// The time until the last core ends
        SECONDS: Seconds = "seconds",
        /// `seconds`, in the cores' cycles
        CYCLES: Cycles = "cycles",
        /// Instructions, summed over the cores
        INSTRUCTIONS: Count = "instructions",
        /// `instructions` for each cycle
        IPC: Ratio = "ipc",
        /// The share of the run in which a core issues instructions
        BUSY: Share = "busy.cores",
        /// Blocks flushed. A block of non-temporal stores counts as one.
        FLUSHES: Count = "flushes",
        /// Fences. `clflush`, a locked instruction and a sync by the kernel each count as one.
        FENCES: Count = "fences",
        /// Time that cores waited for the controller to take their writes, summed over the cores
        PERSIST_STALL_CYCLES: Cycles = "persist_stall_cycles",
        /// Time that cores waited for other threads, or had no thread to run, summed over the cores
        THREAD_STALL_CYCLES: Cycles = "thread_stall_cycles",
        /// The caches. L1's accesses leave out the hits that were not recorded.
        CACHE: Count = "{l1,l2,llc}.{accesses,misses}",
        /// The cache's hits over its accesses
        CACHE_HIT_RATE: Share = "{l1,l2,llc}.hit_rate",
        /// Blocks that a thread got from another's cache. They count as hits in the last level.
        TRANSFERS: Count = "coherence.transfers",
        /// Copies that a thread's stores took from the others
        INVALIDATIONS: Count = "coherence.invalidations",
        /// The program's own prefetches that missed L1
        SOFTWARE_PREFETCHES: Count = "l1.software_prefetches",
        /// Blocks that L2's prefetcher brought in. They are among no cache's accesses.
        PREFETCHES: Count = "l2.prefetches",
        /// Those of `l2.prefetches` that a core went on to use
        USED_PREFETCHES: Count = "l2.used_prefetches",
        /// Dirty blocks that reached the controller
        WRITE_REQUESTS: Count = "write_requests",
    }
}
