//! The replies that are on their way to one SM. Its port takes a sector a cycle.

use super::agenda::NEVER;
use crate::chip::request::{Queue, Ticket, count};
use std::collections::VecDeque;
use trace::AccessKind;
use units::Cycles;

#[derive(Clone)]
pub struct Replies {
    /// For each queue, when its first reply arrives, and its last.
    first: [Cycles; 2],
    last: [Cycles; 2],
    queues: [VecDeque<Reply>; 2],
}

/// Of what fills no line of L1, the replies to one instruction arrive together with the last.
#[derive(Clone, Copy)]
pub struct Reply {
    pub ticket: Ticket,
    pub sectors: u32,
    time: Cycles,
}

/// So that a small buffer is not held up for long.
const MOST_MERGED_SECTORS: u32 = 32;

impl Default for Replies {
    fn default() -> Self {
        Self { first: [NEVER; 2], last: [Cycles(0); 2], queues: Default::default() }
    }
}

impl Replies {
    /// Takes a reply whose first sector could arrive at `time`.
    #[inline(always)]
    pub fn push(&mut self, queue: Queue, time: Cycles, ticket: Ticket) {
        let queue = queue as usize;
        let sectors = count(ticket.sectors());
        let time = time.max(self.last[queue] + Cycles(1)) + Cycles(u64::from(sectors) - 1);
        let is_next = time <= self.last[queue] + Cycles(MOST_MERGED_SECTORS.into());
        self.last[queue] = time;
        let replies = &mut self.queues[queue];
        let joins = |last: &&mut Reply| {
            let Ticket { warp, slot, kind, .. } = last.ticket;
            (warp, slot, kind) == (ticket.warp, ticket.slot, ticket.kind)
                && last.sectors < MOST_MERGED_SECTORS
        };
        let may_join = ticket.kind != AccessKind::Load && is_next;
        match replies.back_mut().filter(|_| may_join).filter(joins) {
            Some(last) => {
                last.sectors += sectors;
                last.time = time;
            }
            None => replies.push_back(Reply { ticket, sectors, time }),
        }
        if replies.len() == 1 {
            self.first[queue] = time;
        }
    }

    #[inline(always)]
    pub fn first(&self) -> Cycles {
        self.first[0].min(self.first[1])
    }

    /// The [`Self::first`] reply.
    #[inline(always)]
    pub fn pop(&mut self) -> Reply {
        let queue = usize::from(self.first[1] < self.first[0]);
        let reply = self.queues[queue].pop_front().expect("a reply is due");
        self.first[queue] = self.queues[queue].front().map_or(NEVER, |next| next.time);
        reply
    }

    #[inline(always)]
    pub fn each_before(&self, time: Cycles, mut visit: impl FnMut(Ticket)) {
        for replies in &self.queues {
            replies.iter().take_while(|it| it.time < time).for_each(|it| visit(it.ticket));
        }
    }
}
