//! What the adversary can do.

use crate::{Content, Sector};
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// One sector.
    One(Content),
    /// A consistent set: the data, and all that vouches for it up to and including this.
    Set(Content),
}

/// One planned act of tampering.
#[derive(Clone, Debug)]
pub struct Strike {
    /// It happens just before the off-chip read with this number.
    pub before_read: u64,
    /// New contents. `None` restores what a sector held before it was first written.
    pub edits: Vec<(Location, Option<Sector>)>,
    pub description: String,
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
    pub fn all() -> impl Iterator<Item = Self> {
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
}

impl Target {
    pub fn includes(self, content: Content) -> bool {
        match self {
            Self::One(only) => content == only,
            Self::Set(deepest) => content <= deepest,
        }
    }
}

impl fmt::Display for Attack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = ["spoof", "splice", "replay"][self.method as usize];
        let all = [
            Content::Data,
            Content::Mac,
            Content::Counter,
            Content::Tree,
            Content::Mapping,
            Content::Log,
        ];
        let parts: Vec<_> =
            all.into_iter().filter(|&part| self.target.includes(part)).map(Content::name).collect();
        write!(f, "{method}-{}", parts.join("+"))
    }
}
