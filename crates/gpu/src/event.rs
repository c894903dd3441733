use units::HomeAddr;

/// What the engine can ask a GPU machine to do.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The host goes on to its next call.
    Host,
    /// A copy can plan one more page.
    CopyPage,
    /// A launch's latency has passed.
    StartBlocks,
    /// A warp's arithmetic is done, so it performs its next operation.
    Warp {
        sm: u16,
        warp: u16,
    },
    /// The request at the head of an SM's crossbar port may leave.
    RequestPort(u16),
    /// A request reaches its slice's tags.
    Lookup(u32),
    /// The sector that a request fetched has come from memory.
    Fetched(u32),
    /// A slice has finished writing a line back.
    WrittenBack(u16),
    /// The reply at the head of a slice's crossbar port may leave.
    ReplyPort(u16),
    /// A request to pinned host memory has been answered.
    HostReply(u32),
    /// A page's mapping has been read, or its fill has ended.
    MappingKnown(PageNumber),
    Filled(PageNumber),
    /// An eviction has freed its frame.
    Evicted,
}

/// A home page. CXL memory's 16 TiB has 2^32 of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PageNumber(pub u32);

impl PageNumber {
    #[inline]
    pub fn of(home: HomeAddr) -> Self {
        Self(home.index(units::PAGE) as u32)
    }

    #[inline]
    pub fn start(self) -> HomeAddr {
        HomeAddr(u64::from(self.0) * units::PAGE)
    }
}
