//! What one warp waits for and another gives. Replay counts each flag's signals within a launch,
//! and holds a warp until the counts that it needs are reached.

use crate::varint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Flag(u64);

const KIND_SHIFT: u32 = 2;
/// Shared memory has fewer words than this many bits count.
const SHARED_WORD_BITS: u32 = 18;

impl Flag {
    /// Each synchronising write to this word of global memory signals it.
    pub fn global(addr: u64) -> Self {
        Self::of(0, addr / 4)
    }

    pub fn shared(block: u64, addr: u64) -> Self {
        Self::of(1, block << SHARED_WORD_BITS | (addr / 4))
    }

    /// The call that launches the child with this number signals it.
    pub fn child(number: u32) -> Self {
        Self::of(2, number.into())
    }

    /// The [`crate::HostEvent::Resume`] with this number signals it.
    pub fn resume(number: u32) -> Self {
        Self::of(3, number.into())
    }

    pub fn is_child(self) -> bool {
        self.0 % (1 << KIND_SHIFT) == 2
    }

    fn of(kind: u64, number: u64) -> Self {
        Self(number << KIND_SHIFT | kind)
    }
}

/// A list's length in bytes, and then each flag with its count.
pub(crate) fn encode(flags: &[(Flag, u32)]) -> Vec<u8> {
    let mut list = Vec::new();
    for &(flag, count) in flags {
        varint::put(&mut list, flag.0);
        varint::put(&mut list, count.into());
    }
    let mut bytes = Vec::new();
    varint::put(&mut bytes, list.len() as u64);
    bytes.extend(list);
    bytes
}

/// Passes over a list, and gives it without its length.
pub(crate) fn skip<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(varint::take(bytes)?).ok()?;
    bytes.split_off(..length)
}

pub(crate) fn decode(mut list: &[u8]) -> Option<Vec<(Flag, u32)>> {
    let mut flags = Vec::new();
    while !list.is_empty() {
        let flag = Flag(varint::take(&mut list)?);
        flags.push((flag, varint::take(&mut list)?.try_into().ok()?));
    }
    Some(flags)
}
