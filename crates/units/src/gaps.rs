use std::collections::BTreeMap;
use std::ops::Range;

/// The unused parts of a range of addresses or frames: the end of each, by its start.
#[derive(Clone, Debug)]
pub struct Gaps(BTreeMap<u64, u64>);

impl Gaps {
    pub fn new(range: Range<u64>) -> Self {
        Self([(range.start, range.end)].into())
    }

    /// Takes from the first gap that fits.
    pub fn take(&mut self, length: u64, alignment: u64) -> Option<u64> {
        let fits = |&(start, end): &(&u64, &u64)| {
            start.next_multiple_of(alignment).saturating_add(length) <= *end
        };
        let (&start, &end) = self.0.iter().find(fits)?;
        let taken = start.next_multiple_of(alignment);
        self.0.remove(&start);
        self.0.extend(
            [(start, taken), (taken + length, end)].into_iter().filter(|gap| gap.0 < gap.1),
        );
        Some(taken)
    }

    pub fn give_back(&mut self, start: u64, length: u64) {
        let end = self.0.remove(&(start + length)).unwrap_or(start + length);
        let before = self.0.range(..start).next_back().filter(|&(_, &until)| until == start);
        self.0.insert(before.map_or(start, |(&from, _)| from), end);
    }
}
