use crate::placement::PageNumber;
use crate::threads::Thread;
use engine::Way;
use trace::Flag;
use units::{Cycles, Node, Route, VirtAddr};

/// What the engine can ask a GPU machine to do.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The host goes on to its next call.
    Host,
    /// What a scheme adds to a call has ended: in the host's thread, and in the call's stream.
    Held(Cycles),
    Delayed(Cycles),
    /// All that a call waited for has ended. The number is the call's place in the trace.
    Start(u32),
    /// A copy or the like can plan its next piece.
    Continue(u32),
    /// The data for one page of a copy has reached its GPU.
    CopyArrived(u32),
    /// The last of a pageable copy is in the driver's buffers, so its call returns.
    Staged,
    /// A call whose stretches may go untimed has come as far as was asked.
    Progress(u32),
    /// One part of a call has ended.
    Finished(u32),

    /// An SM cannot use a page where it lies, and the driver must bring it.
    Fault {
        page: VirtAddr,
        sm: u16,
    },
    /// Hardware wants a page at a GPU: at its first touch, or because of an access counter.
    Migrate {
        page: VirtAddr,
        gpu: u8,
    },
    Migration(MigrationStep),
    /// Moved pages can be used at their new place.
    Landed(u32),
    /// The driver thread goes on to its next step.
    Driver,
    /// What the host scheme began in the background has ended.
    BackgroundWork,
    /// For the journal alone: a thread has just spent this long on something.
    Worked {
        thread: Thread,
        /// The journal's number for what it was.
        activity: u16,
        cycles: u32,
    },

    /// A launch's latency has passed at a GPU. The number is its place in the dispatcher.
    StartBlocks(u16),
    /// The same launch's last block has ended in the machine that ran it for this one.
    SharedLaunchEnded(u16),
    /// An SM has something to do.
    Sm(u16),
    BlockEnded {
        sm: u16,
        block: u8,
    },
    /// A warp is at a signal or a wait.
    Flags {
        sm: u16,
        warp: u8,
    },
    /// For the launch with this number in the trace.
    Signal {
        launch: u32,
        flag: Flag,
    },
    /// A request has left L1, and the TLBs have an answer for it.
    Translated(u32),
    /// A request reaches its slice's tags.
    Lookup {
        id: u32,
        slice: u16,
        set: u16,
    },
    /// The sectors that a request fetched have come from memory.
    Fetched {
        id: u32,
        slice: u16,
        line: Way,
        sectors: u8,
    },
    /// A slice has finished writing a line back.
    WrittenBack(u16),
    /// A remote request has reached the processor that holds its page. The host's have no home.
    RemoteArrived {
        id: u32,
        home: Option<PageNumber>,
    },
    RemoteAnswered {
        id: u32,
        from: Node,
    },
    /// A page's mapping has been read, or its fill has ended.
    MappingKnown(PageNumber),
    Filled(PageNumber),
    /// An eviction has freed its frame at a GPU.
    Evicted(u8),

    Link(LinkEvent),
}

// With a larger one, a node of the task graph would not fit a line of the host's cache.
const _: () = assert!(size_of::<Event>() <= 16);

/// Of a move that goes alone.
#[derive(Clone, Copy, Debug)]
pub enum MigrationStep {
    /// The GPUs start no more remote accesses.
    Drain,
    /// The last of those has been answered.
    Drained,
    Move,
    Resume,
    End,
}

#[derive(Clone, Copy, Debug)]
pub enum LinkEvent {
    /// A parcel's data is at its sender.
    Posted(u32),
    SenderPad(Route),
    Arrived(Route),
    ReceiverPad(Route),
    /// The route's batch with this number has been open for long enough.
    BatchTimeout(Route, u32),
}
