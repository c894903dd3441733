//! What one machine's SMs and L2 did, as it streams to machines in which they would do the same.

use super::partition::WriteBack;
use super::request::LineSectors;
use engine::OpenRows;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use units::{Cycles, DeviceAddr, VirtAddr};

/// The leader's end. Dropping it tells the followers that no more will come.
#[derive(Clone, Default)]
pub struct Transcript {
    followers: Vec<SyncSender<Batch>>,
    unsent: Vec<Entry>,
}

/// A follower's end.
#[derive(Clone)]
pub struct TranscriptReader {
    batches: Arc<Mutex<Receiver<Batch>>>,
    batch: Batch,
    taken: usize,
}

#[derive(Clone)]
pub enum Entry {
    Line(CopiedLine, Passed),
    Launch(Arc<LaunchRecord>),
}

/// A line that a copy passed through L2, with the sectors that it touched and that it overwrote.
pub type CopiedLine = (DeviceAddr, LineSectors, LineSectors);

/// Of such a line, the sectors that L2 alone held, and what it evicted.
pub type Passed = (LineSectors, Option<WriteBack>);

/// A launch that had the GPU to itself. Its times count from the start of its first block.
#[derive(Clone, Default)]
pub struct LaunchRecord {
    pub number: usize,
    pub rows_before: OpenRows,
    pub rows_after: OpenRows,
    pub duration: Cycles,
    /// When memory came to rest after its last write-back.
    pub rest: Cycles,
    /// What it added to each of the chip's counts.
    pub counts: Vec<u64>,
    /// The pages that it was first to touch, such as local memory, and the memory in use before.
    pub new_pages: Vec<VirtAddr>,
    pub extent: u64,
}

type Batch = Arc<[Entry]>;

const BATCH_ENTRIES: usize = 1024;
/// The leader waits for a follower that is so many batches behind.
const LEAD: usize = 64;

impl Transcript {
    pub fn reader(&mut self) -> TranscriptReader {
        let (sender, receiver) = mpsc::sync_channel(LEAD);
        self.followers.push(sender);
        TranscriptReader { batches: Mutex::new(receiver).into(), batch: Batch::default(), taken: 0 }
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry) {
        self.unsent.push(entry);
        if self.unsent.len() == BATCH_ENTRIES {
            self.send();
        }
    }

    /// Tells whether any follower is left.
    pub(super) fn send(&mut self) -> bool {
        let batch: Batch = self.unsent.drain(..).collect();
        self.followers.retain(|follower| follower.send(batch.clone()).is_ok());
        !self.followers.is_empty()
    }
}

impl TranscriptReader {
    /// Waits for the leader, unless that has stopped.
    #[inline]
    pub(super) fn next(&mut self) -> Option<&Entry> {
        while self.taken == self.batch.len() {
            self.batch = self.batches.lock().ok()?.recv().ok()?;
            self.taken = 0;
        }
        self.taken += 1;
        self.batch.get(self.taken - 1)
    }
}
