//! The pages that unfinished calls will write.
//!
//! The host's use of managed memory waits for no GPU. But a program ran with each call complete, so
//! a read of a page that a call writes saw the result, as a loop that polls a flag does in the end.

use crate::GpuError;
use crate::event::Event;
use crate::placement::pages;
use engine::{Engine, Planner, Task};
use rustc_hash::{FxHashMap, FxHashSet};
use trace::{AccessKind, BlockReader, Launch, Space, Trace};
use units::{PAGE, VirtAddr};

#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// The calls before this one have been looked at, which is done only when the host reads.
    pub next_call: u32,
    pages: FxHashMap<VirtAddr, Task>,
}

impl Writes {
    /// Notes the pages of a call that ends with `done`.
    pub fn add(&mut self, engine: &mut Engine<Event>, written: FxHashSet<VirtAddr>, done: Task) {
        for page in written {
            let writers = self.pages.entry(page).or_default();
            *writers = engine.both(*writers, done);
        }
    }

    /// Ends when the calls that write to these bytes have.
    pub fn before_read(&mut self, engine: &mut Engine<Event>, addr: VirtAddr, bytes: u64) -> Task {
        let writers = pages(addr, bytes).filter_map(|page| self.pages.remove(&page));
        writers.fold(Task::DONE, |all, writers| engine.both(all, writers))
    }
}

/// The pages that a launch stores to.
pub fn written_by(
    trace: &Trace,
    number: usize,
    launch: &Launch,
) -> Result<FxHashSet<VirtAddr>, GpuError> {
    let mut reader = BlockReader::untimed(trace, number, launch);
    let mut written = FxHashSet::default();
    for block in 0..launch.blocks() {
        reader.accesses(trace, block, |_, access, touched, _| {
            let writes = access.space == Space::Global
                && matches!(access.kind, AccessKind::Store | AccessKind::Atomic);
            written.extend(writes.then_some(touched.line.floor(PAGE)));
        })?;
    }
    Ok(written)
}
