//! Where metadata lies. It follows the data: the tree from its leaves up, MACs, then the rest.

use super::counters::MINORS;
use secure::{TreeFormat, TreeShape};
use units::NvmAddr;

/// Digests in a node, and MACs in a MAC block, whatever the size of a block.
pub const ARITY: u64 = 8;
pub const TREE: TreeFormat = TreeFormat { arity: ARITY, root_slots: 1, nodes_per_line: 1 };

#[derive(Clone, Debug)]
pub struct Layout {
    block_shift: u32,
    /// Its leaves are the counter blocks.
    pub shape: TreeShape,
    /// The first of the MAC blocks, if there are any.
    macs: Option<u64>,
    data_blocks: u64,
    end: u64,
}

impl Layout {
    pub fn new(data_bytes: u64, block_bytes: u64, has_mac_blocks: bool) -> Self {
        let (block_shift, data_blocks) = (block_bytes.ilog2(), data_bytes / block_bytes);
        let shape = TreeShape::new(TREE, data_blocks, data_blocks.div_ceil(MINORS));
        let mut layout = Self { block_shift, end: shape.end(), shape, macs: None, data_blocks };
        if has_mac_blocks {
            layout.macs = Some(layout.reserve(data_blocks / ARITY).0 >> block_shift);
        }
        layout
    }

    /// Sets blocks aside, after all that has been.
    pub fn reserve(&mut self, blocks: u64) -> NvmAddr {
        self.end += blocks;
        self.addr(self.end - blocks)
    }

    #[inline]
    pub fn addr(&self, block: u64) -> NvmAddr {
        NvmAddr(block << self.block_shift)
    }

    #[inline]
    pub fn block(&self, addr: NvmAddr) -> u64 {
        addr.0 >> self.block_shift
    }

    /// The bytes of a digest in a node, or of a MAC in a MAC block.
    #[inline]
    pub fn field_bytes(&self) -> usize {
        (1 << self.block_shift) / ARITY as usize
    }

    pub fn data_blocks(&self) -> u64 {
        self.data_blocks
    }

    pub fn metadata_bytes(&self) -> u64 {
        (self.end - self.data_blocks) << self.block_shift
    }

    /// The block that holds a data block's MAC.
    #[inline]
    pub fn mac_block(&self, data: u64) -> Option<u64> {
        self.macs.map(|first| first + data / ARITY)
    }
}
