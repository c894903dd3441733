//! Where metadata lies. It follows the data: the tree from its leaves up, MACs, then the rest.

use super::counters::MINORS;
use units::NvmAddr;

/// Digests in a node, and MACs in a MAC block, whatever the size of a block.
pub const ARITY: u64 = 8;

/// A block of the tree. Level 0 holds the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub level: usize,
    pub index: u64,
}

#[derive(Clone, Debug)]
pub struct Layout {
    block_shift: u32,
    /// The first block and the width of each level.
    levels: Vec<(u64, u64)>,
    /// The first of the MAC blocks, if there are any.
    macs: Option<u64>,
    data_blocks: u64,
    end: u64,
}

impl Node {
    /// The counter block of a data block.
    #[inline]
    pub fn leaf_of(block: u64) -> Self {
        Self { level: 0, index: block / MINORS }
    }

    /// Its field in its parent.
    #[inline]
    pub fn slot(self) -> usize {
        (self.index % ARITY) as usize
    }
}

impl Layout {
    pub fn new(data_bytes: u64, block_bytes: u64, has_mac_blocks: bool) -> Self {
        let (block_shift, data_blocks) = (block_bytes.ilog2(), data_bytes / block_bytes);
        let mut layout =
            Self { block_shift, levels: Vec::new(), macs: None, data_blocks, end: data_blocks };
        let leaves = Some(data_blocks.div_ceil(MINORS));
        for width in std::iter::successors(leaves, |&n| (n > 1).then(|| n.div_ceil(ARITY))) {
            layout.levels.push((layout.end, width));
            // A block of padding keeps the levels from all starting in the same cache set.
            layout.end += width + 1;
        }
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

    #[inline]
    pub fn levels(&self) -> usize {
        self.levels.len()
    }

    #[inline]
    pub fn block_of(&self, node: Node) -> u64 {
        self.levels[node.level].0 + node.index
    }

    #[inline]
    pub fn node_at(&self, block: u64) -> Option<Node> {
        let level = self.levels.partition_point(|&(first, _)| first <= block).checked_sub(1)?;
        let (first, width) = self.levels[level];
        (block - first < width).then_some(Node { level, index: block - first })
    }

    /// The top node has none: the root register vouches for it.
    #[inline]
    pub fn parent(&self, node: Node) -> Option<Node> {
        let level = node.level + 1;
        (level < self.levels.len()).then_some(Node { level, index: node.index / ARITY })
    }

    pub fn children(&self, node: Node) -> impl Iterator<Item = Node> + use<> {
        let (level, first) = (node.level - 1, node.index * ARITY);
        (first..self.levels[level].1.min(first + ARITY)).map(move |index| Node { level, index })
    }

    /// The block that holds a data block's MAC.
    #[inline]
    pub fn mac_block(&self, data: u64) -> Option<u64> {
        self.macs.map(|first| first + data / ARITY)
    }
}
