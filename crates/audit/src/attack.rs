//! What the adversary can do.

use crate::{Content, Interception, Medium, Sector};
use serde::Serialize;
use std::fmt;
use units::Location;

/// A kind of attack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attack {
    pub method: Method,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// Writes bytes of the adversary's choosing.
    Spoof,
    /// Writes genuine bytes from another address.
    Splice,
    /// Writes genuine bytes from an earlier time.
    Replay,
    /// Flips one bit of a packet.
    Tamper,
    Reorder,
    Drop,
    /// Exchanges the packets for two addresses.
    Swap,
    /// Delivers a packet to another processor.
    Redirect,
    /// Drops a packet, and answers it with its own visible fields.
    ForgeAck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// One sector.
    One(Content),
    /// A consistent set: the data, and all that vouches for it up to and including this.
    Set(Content),
    Packet(Medium),
}

/// One planned act of tampering.
#[derive(Clone, Debug)]
pub struct Strike {
    pub act: Act,
    pub description: String,
}

#[derive(Clone, Debug)]
pub enum Act {
    /// Just before the off-chip read with this number, gives sectors new contents. `None` restores
    /// what a sector held before it was first written.
    Memory {
        before_read: u64,
        edits: Vec<(Location, Option<Sector>)>,
    },
    Link {
        packet: u64,
        interception: Interception,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// An alarm came before any wrong data.
    Detected,
    /// The program ran to its end with the right data.
    Harmless,
    Undetected,
}

impl Attack {
    pub(crate) fn on_memory() -> impl Iterator<Item = Self> {
        use Content::{Counter, Data, Log, Mac, Mapping, Tree};
        let single = [Data, Mac, Counter, Tree, Mapping, Log].map(Target::One);
        let targets = single.into_iter().chain([Mac, Counter, Tree].map(Target::Set));
        let methods = [Method::Spoof, Method::Splice, Method::Replay];
        let all = methods
            .into_iter()
            .flat_map(move |method| targets.clone().map(move |target| Self { method, target }));
        // Random bytes are never consistent with each other.
        all.filter(|attack| {
            !matches!((attack.method, attack.target), (Method::Spoof, Target::Set(_)))
        })
    }

    pub(crate) fn on_packets(medium: Medium) -> impl Iterator<Item = Self> {
        use Method::{Drop, ForgeAck, Redirect, Reorder, Replay, Swap, Tamper};
        let methods: &[_] = match medium {
            Medium::BounceBuffer => &[Tamper, Replay, Reorder, Drop, Swap],
            Medium::Link => &[Tamper, Replay, Reorder, Drop, Redirect, ForgeAck],
        };
        methods.iter().map(move |&method| Self { method, target: Target::Packet(medium) })
    }
}

impl Target {
    pub fn includes(self, content: Content) -> bool {
        match self {
            Self::One(only) => content == only,
            Self::Set(deepest) => content <= deepest,
            Self::Packet(_) => false,
        }
    }
}

impl fmt::Display for Attack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = match self.method {
            Method::ForgeAck => "forge-ack".into(),
            method => format!("{method:?}").to_lowercase(),
        };
        match self.target {
            Target::Packet(Medium::BounceBuffer) => return write!(f, "{method}-bounce-buffer"),
            Target::Packet(Medium::Link) => return write!(f, "{method}-link"),
            _ => {}
        }
        use Content::{Counter, Data, Log, Mac, Mapping, Tree};
        let all = [Data, Mac, Counter, Tree, Mapping, Log];
        let parts: Vec<_> =
            all.into_iter().filter(|&part| self.target.includes(part)).map(Content::name).collect();
        write!(f, "{method}-{}", parts.join("+"))
    }
}
