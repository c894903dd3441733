//! All that passes between the three parties.

use crate::crypto::attestation::{Certificate, Quote, UserKey};
use crate::crypto::channel::{Digest, Tag};
use crate::geometry::{Chid, Frame, PageSize, Pages};
use serde::{Deserialize, Serialize};
use units::VirtAddr;

/// From the runtime to the driver.
#[derive(Clone, Debug)]
pub enum Request {
    /// With a key, a secure channel.
    CreateChannel(Option<UserKey>),
    DestroyChannel(Chid, Option<Tag>),
    Allocate {
        chid: Chid,
        bytes: u64,
    },
    /// Maps an object into another channel of its context.
    Remap {
        chid: Chid,
        object: VirtAddr,
    },
    /// With an authorisation for each table that the object spans.
    Unmap {
        chid: Chid,
        object: VirtAddr,
        authorisations: Vec<Option<Tag>>,
    },
    Measure {
        chid: Chid,
        start: VirtAddr,
        bytes: u64,
    },
    /// Fills the DMA buffer.
    Stage(Data),
    /// Empties the DMA buffer.
    Collect,
    Submit {
        chid: Chid,
        group: Vec<u8>,
    },
    /// Waits for the channel's command groups.
    Fence(Chid),
}

/// From the driver to the runtime.
#[derive(Clone, Debug)]
pub enum Response {
    Done,
    Channel(Chid, Option<Box<(Quote, Certificate)>>),
    Mapped(Pages, Vec<Signed<Summary>>),
    Measurement(Digest),
    Data(Data),
    /// How many groups the channel has completed.
    Fence(Signed<u64>),
}

/// What the command processor fetches. The first five are those of the paper's figure 6.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Create {
        chid: Chid,
        descriptor: Frame,
        directory: Frame,
        key: Option<UserKey>,
    },
    Pde {
        chid: Chid,
        slot: u16,
        size: PageSize,
        table: Option<Frame>,
    },
    /// With no frames, it only removes mappings.
    Pte {
        chid: Chid,
        pages: Pages,
        frames: Vec<Frame>,
        authorisation: Option<Tag>,
    },
    Destroy {
        chid: Chid,
        authorisation: Option<Tag>,
    },
    Measure {
        chid: Chid,
        start: VirtAddr,
        bytes: u64,
    },
    /// From the DMA buffer.
    CopyIn {
        to: VirtAddr,
        bytes: u64,
    },
    /// To the DMA buffer. With `elided`, the bytes are left out.
    CopyOut {
        from: VirtAddr,
        bytes: u64,
        elided: bool,
    },
    CopyWithin {
        to: VirtAddr,
        from: VirtAddr,
        bytes: u64,
    },
    Clear {
        start: VirtAddr,
        bytes: u64,
    },
    Launch {
        code: VirtAddr,
        parameters: Vec<u8>,
    },
}

/// From the command processor to the driver.
#[derive(Clone, Debug)]
pub enum Reply {
    Done,
    Quote(Box<Quote>),
    Summary(Signed<Summary>),
    Measurement(Digest),
}

/// What a CH_PTE mapped, counted in small pages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub pages: Pages,
    pub protected: u32,
    /// Those that were FREE before.
    pub fresh: u32,
    /// Of the protected frames' numbers.
    pub hash: Digest,
}

/// With the command processor's MAC, if the channel is secure.
#[derive(Clone, Debug)]
pub struct Signed<T> {
    pub value: T,
    pub tag: Option<Tag>,
}

/// The contents of the DMA buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Data {
    /// A run that is only timed moves no bytes.
    #[default]
    Elided,
    Bytes(Vec<u8>),
}

/// What the error register can hold, and why a driver can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("a command is malformed")]
    Malformed,
    #[error("a command names the wrong kind of channel")]
    WrongChannel,
    #[error("a page lies in the wrong region")]
    WrongRegion,
    #[error("a page has another owner or another use")]
    Owned,
    #[error("a locked page cannot be unmapped without authorisation")]
    Locked,
    #[error("an address would have two translations")]
    Ambiguous,
    #[error("an address has no translation")]
    Unmapped,
    #[error("a command group failed authentication")]
    ForgedGroup,
    #[error("a copy failed authentication")]
    ForgedCopy,
    #[error("the channel has stopped after a fault")]
    Halted,
    #[error("no kernel can be preempted")]
    NotPreemptible,
    #[error("device memory is full")]
    OutOfMemory,
    #[error("all channels are in use")]
    OutOfChannels,
}

/// Starts every command group. Being constant, it lets the oracle see when a pad is used twice.
pub const GROUP_HEADER: [u8; 8] = *b"commands";

impl Command {
    pub fn group(&self) -> Vec<u8> {
        encode(&(GROUP_HEADER, self))
    }

    pub fn from_group(group: &[u8]) -> Result<Self, Fault> {
        decode(group.strip_prefix(&GROUP_HEADER).ok_or(Fault::Malformed)?)
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("messages are plain data")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Fault> {
    postcard::from_bytes(bytes).map_err(|_| Fault::Malformed)
}
