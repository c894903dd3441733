//! The arithmetic of `--fast`: which calls are alike, how many may go untimed, and what they are
//! then taken to have cost. `machine/fast` applies it, and `docs/fast.md` gives the method.

mod growth;
mod ledger;
mod memories;
mod series;
mod survey;

pub use growth::{Growth, Quantities, Quantity};
pub use ledger::{Ledger, REPLICATES};
pub use series::{Changes, Interval, Sample, Series, Timing};
pub use survey::{Survey, Surveyed};

/// Stands in for chance, so that equal inputs give equal results.
fn scramble(value: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&value.to_le_bytes())
}
