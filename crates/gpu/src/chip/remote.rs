//! Direct access to the memory of another processor, 64 bytes at a time.

use super::{Chip, Outcome};
use crate::event::Event;
use crate::peer::{BLOCK, REQUEST_HEADER, RESPONSE_HEADER};
use engine::{Chain, Task};
use secure::Suite;
use std::num::NonZeroU32;
use trace::AccessKind;
use units::{HomeAddr, LINE, Route, VirtAddr};

/// The requests for one block, which travel together.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    route: Route,
    block: VirtAddr,
    /// Where the page starts, unless it is on the host.
    page: Option<HomeAddr>,
    kind: AccessKind,
    requests: [Option<u32>; 2],
    unserved: u8,
}

impl<S: Suite> Chip<S> {
    pub(super) fn access_remotely(&mut self, line: Chain, route: Route, page: Option<HomeAddr>) {
        for requests in self.blocks_of(line) {
            let Some(first) = requests[0].or(requests[1]) else { continue };
            let (block, kind) = (self.requests[first].addr.floor(BLOCK), self.requests[first].kind);
            let unserved = requests.iter().flatten().count() as u8;
            let access =
                self.remotes.insert(Remote { route, block, page, kind, requests, unserved });
            requests
                .iter()
                .flatten()
                .for_each(|&id| self.requests[id].remote = NonZeroU32::new(access + 1));
            let counts = &mut self.counts;
            *(if page.is_some() {
                &mut counts.peer_accesses
            } else {
                &mut counts.host_accesses
            }) += 1;
            let writes = matches!(kind, AccessKind::Store | AccessKind::Atomic);
            let sent = self.message(route, REQUEST_HEADER, writes.then_some(block), Task::DONE);
            self.engine.signal(sent, Event::RemoteArrived(access));
        }
    }

    pub(super) fn remote_accesses(&self, line: Chain) -> u32 {
        self.blocks_of(line).iter().filter(|block| **block != [None; 2]).count() as u32
    }

    pub(super) fn remote_arrived(&mut self, access: u32) {
        let Remote { page, requests, .. } = self.remotes[access];
        let Some(start) = page else {
            let latency = self.config.cycles(self.config.host.memory_latency);
            let served = self.engine.wait(latency, Task::DONE);
            return self.respond(access, served);
        };
        let (mut line, mut sm) = (Chain::default(), 0);
        for id in requests.into_iter().flatten() {
            sm = self.requests[id].sm;
            self.requests.push(&mut line, id);
        }
        self.enter(line, sm, start);
    }

    pub(super) fn remote_served(&mut self, id: u32) {
        self.unpin(self.requests[id].device);
        let remote = self.requests[id].remote.expect("only a remote request is served remotely");
        let access = remote.get() - 1;
        self.remotes[access].unserved -= 1;
        if self.remotes[access].unserved == 0 {
            self.respond(access, Task::DONE);
        }
    }

    pub(super) fn remote_answered(&mut self, access: u32) -> Outcome {
        let (requests, now) = (self.remotes.remove(access).requests, self.engine.now());
        requests.into_iter().flatten().try_for_each(|id| self.receive(id, now))
    }

    fn respond(&mut self, access: u32, after: Task) {
        let Remote { route, block, kind, .. } = self.remotes[access];
        let data = (kind != AccessKind::Store).then_some(block);
        let sent = self.message(route.reversed(), RESPONSE_HEADER, data, after);
        self.engine.signal(sent, Event::RemoteAnswered(access));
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

    /// A line's requests, by block and sector.
    fn blocks_of(&self, mut line: Chain) -> [[Option<u32>; 2]; 2] {
        let mut blocks = [[None; 2]; 2];
        while let Some(id) = self.requests.pop(&mut line) {
            let sector = (self.requests[id].addr.offset(LINE) / units::SECTOR) as usize;
            blocks[sector / 2][sector % 2] = Some(id);
        }
        blocks
    }
}
