//! Migration as MGPUSim 3's driver does it: one page at a time, with all remote accesses stopped.
//!
//! ```text
//! drain ->| wait for remote accesses |<- drained, shootdown -><-, move ->, pull ->| data
//!         |<- moved, restart the GPU -> (the page can be used) <-, restart remote accesses -><-
//! ```

use super::{Outcome, System};
use crate::event::{Event, MigrationStep};
use engine::Task;
use secure::Suite;
use std::collections::VecDeque;
use units::{Cycles, Node, VirtAddr};

/// Pages that have been claimed, and where they go. The first move is under way.
pub type MigrationQueue = VecDeque<(Vec<VirtAddr>, Node)>;

impl<S: Suite> System<S> {
    pub(super) fn queue_migration(&mut self, pages: Vec<VirtAddr>, to: Node) {
        self.migration_queue.push_back((pages, to));
        if self.migration_queue.len() == 1 {
            self.after_messages(1, Task::DONE, MigrationStep::Drain);
        }
    }

    pub(super) fn continue_migration(&mut self, step: MigrationStep) -> Outcome {
        match step {
            MigrationStep::Drain => self.chip.pause_remote_accesses(),
            MigrationStep::Drained => self.after_messages(5, Task::DONE, MigrationStep::Move),
            MigrationStep::Move => self.move_first(),
            MigrationStep::Resume => {
                self.after_messages(1, Task::DONE, MigrationStep::End);
                return self.chip.resume_remote_accesses();
            }
            MigrationStep::End => {
                self.migration_queue.pop_front();
                if !self.migration_queue.is_empty() {
                    self.after_messages(1, Task::DONE, MigrationStep::Drain);
                }
            }
        }
        Ok(())
    }

    fn move_first(&mut self) {
        let (claimed, to) = &mut self.migration_queue[0];
        let (mut pages, to) = (std::mem::take(claimed), *to);
        // A stream may have freed some since they were claimed.
        pages.retain(|&page| self.page(page).arriving);
        let mapped = self.move_claimed(pages, to, self.message_cycles(2));
        self.after_messages(2, mapped, MigrationStep::Resume);
    }

    fn after_messages(&mut self, messages: u64, after: Task, step: MigrationStep) {
        let arrived = self.chip.engine.wait(self.message_cycles(messages), after);
        self.chip.engine.signal(arrived, Event::Migration(step));
    }

    /// These set the rate at which pages move, so they follow the machine's scale.
    fn message_cycles(&self, messages: u64) -> Cycles {
        let config = self.chip.config();
        Cycles(messages * config.cycles(config.scale.time(config.links.pcie_latency)).0)
    }
}
