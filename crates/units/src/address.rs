use serde::{Deserialize, Serialize};
use std::{fmt, ops::Add};

macro_rules! address {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl $name {
            /// The number of the `unit`-byte block that holds this address.
            #[inline]
            pub const fn index(self, unit: u64) -> u64 {
                self.0 / unit
            }

            /// The distance from the start of the enclosing `unit`-byte block.
            #[inline]
            pub const fn offset(self, unit: u64) -> u64 {
                self.0 % unit
            }

            /// The start of the enclosing `unit`-byte block.
            #[inline]
            pub const fn floor(self, unit: u64) -> Self {
                Self(self.0 - self.0 % unit)
            }
        }

        impl Add<u64> for $name {
            type Output = Self;
            #[inline]
            fn add(self, bytes: u64) -> Self {
                Self(self.0 + bytes)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }
    };
}

address! {
    /// An address as the program sees it.
    VirtAddr
}
address! {
    /// A page's permanent physical address. With CXL expansion it is the CXL address.
    HomeAddr
}
address! {
    /// An address in a GPU's own memory, before it is interleaved over the channels.
    DeviceAddr
}
address! {
    /// An address within one memory channel.
    LocalAddr
}
address! {
    /// An address in persistent memory.
    NvmAddr
}

/// One channel among those of all a machine's memories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChannelId(pub u16);

/// A place off chip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub channel: ChannelId,
    pub addr: LocalAddr,
}

impl Location {
    /// The start of the enclosing `unit`-byte block.
    #[inline]
    pub const fn floor(self, unit: u64) -> Self {
        Self { channel: self.channel, addr: self.addr.floor(unit) }
    }
}

impl Add<u64> for Location {
    type Output = Self;
    #[inline]
    fn add(self, bytes: u64) -> Self {
        Self { channel: self.channel, addr: self.addr + bytes }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in channel {}", self.addr, self.channel.0)
    }
}

/// The CPU or one of the GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(pub u8);

/// One direction between two processors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route {
    pub from: Node,
    pub to: Node,
}

impl Node {
    pub const CPU: Self = Self(0);

    #[inline]
    pub const fn gpu(number: usize) -> Self {
        Self(number as u8 + 1)
    }

    /// Its number among the GPUs, or `None` for the CPU.
    #[inline]
    pub const fn as_gpu(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Route {
    #[inline]
    pub const fn reversed(self) -> Self {
        Self { from: self.to, to: self.from }
    }

    /// Whether it crosses PCIe, and not a link between GPUs.
    #[inline]
    pub fn is_pcie(self) -> bool {
        self.from == Node::CPU || self.to == Node::CPU
    }

    /// Its place in a table of all the routes among `nodes` processors.
    #[inline]
    pub const fn index(self, nodes: usize) -> usize {
        self.from.index() * nodes + self.to.index()
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_gpu() {
            Some(gpu) => write!(f, "GPU {gpu}"),
            None => f.write_str("the CPU"),
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the link from {} to {}", self.from, self.to)
    }
}
