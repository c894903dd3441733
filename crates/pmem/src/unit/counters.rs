//! A block of split counters: one 64-bit major, and 64 minors of 7 bits (section 2.1.1).

use crate::memory::Block;
use secure::Node;
use units::bits;

pub const MINORS: u64 = 64;
pub const MINOR_FIELD: u32 = 7;

/// The counter of one data block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    pub major: u64,
    pub minor: u8,
}

/// The counter block of a data block.
#[inline]
pub fn leaf_of(data: u64) -> Node {
    Node { level: 0, index: data / MINORS }
}

/// `data` is the number of a data block that `counters` covers.
#[inline]
pub fn get(counters: &Block, data: u64) -> Counter {
    let minor = bits::get(&counters.0, offset(data), MINOR_FIELD) as u8;
    Counter { major: counters.word(0), minor }
}

#[inline]
pub fn set_minor(counters: &mut Block, data: u64, minor: u8) {
    bits::set(&mut counters.0, offset(data), MINOR_FIELD, minor.into());
}

/// What follows an overflow: the next major, with all minors zero.
pub fn overflowed(counters: &Block) -> Block {
    Block::of_words([counters.word(0).wrapping_add(1)])
}

#[inline]
fn offset(data: u64) -> u32 {
    u64::BITS + (data % MINORS) as u32 * MINOR_FIELD
}
