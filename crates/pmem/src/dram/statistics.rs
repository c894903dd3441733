use engine::statistics;

statistics! {
    pub struct DramStatistics {
        /// All of the memory's reads, or writes, with metadata
        BYTES: Bytes = "dram.{read,write}_bytes",
        /// All traffic but that of data to and from its own place
        SECURITY_BYTES: Bytes = "security.bytes",
        /// The parts of `security.bytes`. Re-encryption is data that moves only because it shares a
        /// counter or a MAC with other data.
        SECURITY_PART_BYTES: Bytes = "security.{counter,mac,tree,reencryption}_bytes",
        /// The share of the run in which a channel's data bus, or its engine, is in use
        BUSY: Share = "busy.{dram,aes_engine,mac_engine}",
    }
}
