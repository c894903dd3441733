//! Everything off chip, the adversary who can touch it, and the oracle that judges the outcome.
//!
//! Nothing here knows a scheme. It sees only the bytes that cross the chip's edge, what kind of
//! thing each sector is, and the values that the program writes and reads.

mod attack;
mod auditor;
mod durability;
mod link;
mod oracle;
mod survey;
mod wiretap;

pub use attack::{Act, Attack, Method, Outcome, Strike, Target};
pub use auditor::Auditor;
pub use link::{Interception, Medium, Packet, PacketKind, Threats};
pub use oracle::{Finding, FindingKind, mix};
pub use survey::{Opportunities, Survey, Trial};

/// The bytes of one sector.
pub type Sector = [u8; units::SECTOR as usize];

/// A sector's contents, which a run that is only timed does without.
pub trait Payload: Copy + Send + Sync + 'static {
    const HAS_BYTES: bool = size_of::<Self>() > 0;

    /// Calls `bytes` only if this type holds any.
    fn make(bytes: impl FnOnce() -> Sector) -> Self;
    fn bytes(&self) -> Option<&Sector>;
}

/// Stands for a sector whose bytes do not affect timing.
#[derive(Clone, Copy, Debug)]
pub struct Absent;

/// What an off-chip sector holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Data,
    Mac,
    Counter,
    Tree,
    Mapping,
    /// What recovery from a crash reads: a shadow table, a log or a list of addresses.
    Log,
}

/// Why the machine is going off chip, in words such as "a page fill".
pub type Situation = &'static str;

impl Payload for Sector {
    #[inline]
    fn make(bytes: impl FnOnce() -> Sector) -> Self {
        bytes()
    }

    #[inline]
    fn bytes(&self) -> Option<&Sector> {
        Some(self)
    }
}

impl Payload for Absent {
    #[inline]
    fn make(_: impl FnOnce() -> Sector) -> Self {
        Self
    }

    #[inline]
    fn bytes(&self) -> Option<&Sector> {
        None
    }
}

impl Content {
    pub fn name(self) -> &'static str {
        ["data", "mac", "counter", "tree", "mapping", "log"][self as usize]
    }
}

/// A number for each off-chip sector.
fn cell(at: units::Location) -> u64 {
    u64::from(at.channel.0) << 48 | at.addr.index(units::SECTOR)
}
