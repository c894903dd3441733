//! The free parts of an address range.

use std::collections::BTreeMap;
use std::ops::Range;

/// The end of each gap, by its start.
pub struct Gaps(BTreeMap<u64, u64>);

impl Gaps {
    pub fn new(range: Range<u64>) -> Self {
        Self([(range.start, range.end)].into())
    }

    /// Takes from the first gap that fits.
    pub fn take(&mut self, bytes: u64, align: u64) -> Option<u64> {
        let fits = |(start, end): &(&u64, &u64)| start.next_multiple_of(align) + bytes <= **end;
        let (&start, &end) = self.0.iter().find(fits)?;
        let addr = start.next_multiple_of(align);
        self.0.remove(&start);
        self.0.extend([(start, addr), (addr + bytes, end)].into_iter().filter(|gap| gap.0 < gap.1));
        Some(addr)
    }

    pub fn give_back(&mut self, range: Range<u64>) {
        let before = self.0.range(..range.start).next_back();
        let start = before.filter(|gap| *gap.1 == range.start).map_or(range.start, |gap| *gap.0);
        let end = self.0.remove(&range.end).unwrap_or(range.end);
        self.0.insert(start, end);
    }
}
