//! Numbers pages in the order of their first use.

use super::LINE;
use rustc_hash::FxHashMap;
use units::PAGE;

pub const LINES_PER_PAGE: u64 = PAGE / LINE;

#[derive(Default)]
pub struct PageNumbers(FxHashMap<u64, u64>);

impl PageNumbers {
    /// Gives a line of the program's the number that it has in the trace.
    #[inline]
    pub fn renumber(&mut self, line: u64) -> u64 {
        let unused = self.0.len() as u64;
        let page = *self.0.entry(line / LINES_PER_PAGE).or_insert(unused);
        page * LINES_PER_PAGE + line % LINES_PER_PAGE
    }
}
