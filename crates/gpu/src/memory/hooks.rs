//! What the machine tells a memory scheme.

use audit::Situation;
use std::ops::Range;
use trace::AllocKind;
use units::{HomeAddr, Location, VirtAddr};

/// Where some of the program's data is now, and where it lives.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub at: Location,
    pub home: HomeAddr,
}

/// The first sector of a read or a write, and who asked for it.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub at: Location,
    pub home: HomeAddr,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A kernel's load or atomic that missed in L2.
    Kernel,
    /// A dirty line that left L2, which may be long after the kernel that wrote it.
    WriteBack,
    /// An explicit copy or a memset.
    Copy,
    /// A managed page that comes to this GPU or leaves it.
    Migration,
    /// A page that moves between CXL memory and device memory.
    PageMove,
    /// Memory that a scheme at another boundary has reserved.
    Reserved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call<'a> {
    Kernel {
        name: &'a str,
    },
    /// An explicit copy or a memset.
    Copy,
    /// A prefetch, or the host's own use of managed memory.
    Migration,
}

/// What changes a scheme's state for longer than its caches hold anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remembered {
    Nothing,
    /// With the moves of pages to and from CXL memory.
    Writes,
    /// Reads too, as when they train a predictor.
    Accesses,
}

#[derive(Clone, Debug)]
pub struct Allocation {
    pub addr: VirtAddr,
    pub bytes: u64,
    pub kind: AllocKind,
    /// Its pages that a GPU has now. A managed page gets a home when it migrates.
    pub homes: Vec<Range<HomeAddr>>,
}

impl Place {
    #[inline]
    pub fn by(self, cause: Cause) -> Access {
        Access { at: self.at, home: self.home, cause }
    }
}

impl Cause {
    #[inline]
    pub(crate) fn situation(self) -> Situation {
        match self {
            Self::Kernel => "a read",
            Self::WriteBack => "a write-back",
            Self::Copy => "a copy",
            Self::Migration => "a migration",
            Self::PageMove => "a page move",
            Self::Reserved => "a use of reserved memory",
        }
    }
}
