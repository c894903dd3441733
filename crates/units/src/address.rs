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
