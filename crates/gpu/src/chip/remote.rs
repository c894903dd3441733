//! Direct access to the memory of another processor, 64 bytes at a time.

use super::request::{LineSectors, Request};
use super::{Chip, Outcome};
use crate::event::{Event, MigrationStep};
use crate::peer::{BLOCK, REQUEST_HEADER, RESPONSE_HEADER};
use crate::placement::PageNumber;
use engine::Task;
use secure::Suite;
use trace::AccessKind;
use units::{Cycles, Node, Route, SECTOR, VirtAddr};

/// The sectors of a line's two blocks.
const BLOCKS: [LineSectors; 2] = [0b0011, 0b1100];

/// Lets a migration stop the remote accesses of all GPUs.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    unanswered: u32,
    /// While it is closed, the requests that wait at it.
    pub held: Option<Vec<u32>>,
}

impl<S: Suite> Chip<S> {
    /// [`MigrationStep::Drained`] follows, once those under way have been answered.
    pub fn pause_remote_accesses(&mut self) {
        self.remote.held = Some(Vec::new());
        self.report_drained();
    }

    pub fn resume_remote_accesses(&mut self) -> Outcome {
        self.remote.held.take().into_iter().flatten().try_for_each(|id| self.route(id))
    }

    fn report_drained(&mut self) {
        if self.remote.held.is_some() && self.remote.unanswered == 0 {
            self.engine.signal(Task::DONE, Event::Migration(MigrationStep::Drained));
        }
    }

    /// The page has no `home` if it is on the host.
    pub(super) fn access_remotely(&mut self, id: u32, route: Route, home: Option<PageNumber>) {
        let whole = self.requests.remove(id);
        self.record_use(whole.line, self.gpu_of(whole.sm), whole.ticket);
        for ticket in BLOCKS.map(|block| whole.ticket.within(block)) {
            if ticket.sectors() == 0 {
                continue;
            }
            let request = Request { ticket, ..whole };
            let id = self.requests.insert(request);
            self.remote.unanswered += 1;
            let counts = &mut self.counts;
            *(if home.is_some() {
                &mut counts.peer_accesses
            } else {
                &mut counts.host_accesses
            }) += 1;
            let data = ticket.writes().then(|| block_of(&request));
            let sent = self.message(route, REQUEST_HEADER, data, Task::DONE);
            self.engine.signal(sent, Event::RemoteArrived { id, home });
        }
    }

    pub(super) fn remote_arrived(&mut self, id: u32, home: Option<PageNumber>) {
        let now = self.engine.now();
        match home {
            Some(home) => self.enter(id, home),
            None => self.respond(id, Node::CPU, now + self.host_latencies()[0]),
        }
    }

    /// A processor has served a request, and can answer at `ready`.
    #[inline(never)]
    pub(super) fn respond(&mut self, id: u32, from: Node, ready: Cycles) {
        let request = self.requests[id];
        let route = Route { from, to: Node::gpu(self.gpu_of(request.sm)) };
        let data = (request.ticket.kind != AccessKind::Store).then(|| block_of(&request));
        let sent = self.message(route, RESPONSE_HEADER, data, Task::at(ready));
        self.engine.signal(sent, Event::RemoteAnswered { id, from });
    }

    pub(super) fn remote_answered(&mut self, id: u32, from: Node) {
        let Request { sm, ticket, .. } = self.requests.remove(id);
        let rest =
            if from == Node::CPU { self.host_latencies()[1] } else { self.config.l2.latency };
        self.deliver(sm, self.engine.now() + rest, ticket);
        self.remote.unanswered -= 1;
        self.report_drained();
    }

    /// The host memory's latency in two parts. The second is charged on the way back, as L2's is.
    fn host_latencies(&self) -> [Cycles; 2] {
        let whole = self.config.cycles(self.config.host.memory_latency);
        let late = whole.min(self.config.l2.latency);
        [whole - late, late]
    }

    /// Only a message with data goes through the peer scheme (Multi-GPU, figure 5).
    fn message(&mut self, route: Route, header: u32, data: Option<VirtAddr>, after: Task) -> Task {
        match data {
            Some(block) => {
                self.fabric.post(&mut self.engine, route, (block, BLOCK as u32), header, after)
            }
            None => self.fabric.links.send(&mut self.engine, route, header, 0, after),
        }
    }
}

/// How many remote accesses some sectors of a line take.
pub fn accesses(sectors: LineSectors) -> u32 {
    BLOCKS.into_iter().map(|block| u32::from(sectors & block != 0)).sum()
}

fn block_of(request: &Request) -> VirtAddr {
    (request.line + u64::from(request.ticket.sectors().ilog2()) * SECTOR).floor(BLOCK)
}
