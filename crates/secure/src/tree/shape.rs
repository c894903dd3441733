//! Where the nodes of an integrity tree lie, and which is whose parent.
//!
//! A place is the number of a node-sized piece of memory: a GPU's sector, or a block of NVM.

/// Level 0 holds the leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub level: usize,
    pub index: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct TreeFormat {
    /// A power of two.
    pub arity: u64,
    /// The nodes that the root on chip can vouch for. The top level has no more.
    pub root_slots: u64,
    /// The nodes in a line of their cache.
    pub nodes_per_line: u64,
}

#[derive(Clone, Debug)]
pub struct TreeShape {
    arity_bits: u32,
    /// The first place and the width of each level.
    levels: Vec<(u64, u64)>,
    end: u64,
}

impl TreeFormat {
    /// The nodes in each level, from the leaves up.
    pub fn widths(self, leaves: u64) -> impl Iterator<Item = u64> {
        let above =
            move |&width: &u64| (width > self.root_slots).then(|| width.div_ceil(self.arity));
        std::iter::successors(Some(leaves), above)
    }
}

impl TreeShape {
    /// The leaves start at place `first`, and each level follows the one below.
    pub fn new(format: TreeFormat, first: u64, leaves: u64) -> Self {
        let mut shape = Self { arity_bits: format.arity.ilog2(), levels: Vec::new(), end: first };
        for width in format.widths(leaves) {
            shape.levels.push((shape.end, width));
            // A line of padding keeps the levels from all starting in the same cache set.
            shape.end += width.next_multiple_of(format.nodes_per_line) + format.nodes_per_line;
        }
        shape
    }

    /// The levels that lie in memory, the leaves included.
    #[inline]
    pub fn levels(&self) -> usize {
        self.levels.len()
    }

    /// The first place after the tree.
    pub fn end(&self) -> u64 {
        self.end
    }

    #[inline]
    pub fn place(&self, node: Node) -> u64 {
        self.levels[node.level].0 + node.index
    }

    #[inline]
    pub fn node_at(&self, place: u64) -> Option<Node> {
        let level = self.levels.partition_point(|&(first, _)| first <= place).checked_sub(1)?;
        let (first, width) = self.levels[level];
        (place - first < width).then_some(Node { level, index: place - first })
    }

    /// A node of the top level has none: the root vouches for it.
    #[inline]
    pub fn parent(&self, node: Node) -> Option<Node> {
        let level = node.level + 1;
        (level < self.levels()).then_some(Node { level, index: node.index >> self.arity_bits })
    }

    /// A node's field in its parent, or in the root.
    #[inline]
    pub fn slot(&self, node: Node) -> usize {
        (node.index & ((1 << self.arity_bits) - 1)) as usize
    }

    pub fn children(&self, node: Node) -> impl Iterator<Item = Node> + use<> {
        let level = node.level - 1;
        let [first, end] = [node.index, node.index + 1].map(|index| index << self.arity_bits);
        (first..end.min(self.levels[level].1)).map(move |index| Node { level, index })
    }

    /// For each level, and then for the root, a node under which nothing has been written.
    /// `parent_of` makes the node whose children are all like a given one of a given level.
    pub fn untouched<B>(&self, leaf: B, parent_of: impl Fn(usize, &B) -> B) -> Vec<B> {
        let mut nodes = vec![leaf];
        (0..self.levels()).for_each(|level| nodes.push(parent_of(level, &nodes[level])));
        nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_padded_and_end_where_the_root_takes_over() {
        let format = TreeFormat { arity: 8, root_slots: 8, nodes_per_line: 4 };
        assert!(format.widths(65).eq([65, 9, 2]));
        assert!(TreeFormat { root_slots: 1, ..format }.widths(65).eq([65, 9, 2, 1]));

        let (shape, node) = (TreeShape::new(format, 100, 65), |level, index| Node { level, index });
        assert_eq!([0, 1, 2].map(|level| shape.place(node(level, 0))), [100, 172, 188]);
        assert_eq!(shape.end(), 196);
        assert_eq!(
            [99, 180, 181].map(|place| shape.node_at(place)),
            [None, Some(node(1, 8)), None]
        );
        assert_eq!((shape.parent(node(0, 63)), shape.slot(node(0, 63))), (Some(node(1, 7)), 7));
        assert_eq!(shape.parent(node(2, 1)), None);
        assert!(shape.children(node(1, 8)).eq([node(0, 64)]));
        assert_eq!(shape.untouched(1, |level, below| 10 * below + level), [1, 10, 101, 1012]);
    }
}
