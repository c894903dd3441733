//! What a launch does that lasts: the pages that it uses, and what it makes L2 ask of memory. An exact
//! repeat of the launch can then be stood in for without reading its blocks.

use super::remote;
use super::request::Ticket;
use crate::backing::Sectors;
use crate::cxl::Chunks;
use crate::memory::Remembered;
use engine::Direction;
use units::{CHUNK, PAGE, VirtAddr};

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Use(PageUse),
    /// Of memory, by L2.
    Access {
        chunk: VirtAddr,
        sectors: Sectors,
        direction: Direction,
    },
}

/// Some requests of one GPU for one page.
#[derive(Clone, Copy, Debug)]
pub struct PageUse {
    pub page: VirtAddr,
    pub used: Chunks,
    pub written: Chunks,
    /// As access counters count them.
    pub accesses: u16,
    pub gpu: u8,
}

#[derive(Clone, Debug)]
pub struct Recorder {
    /// Whether any page can move, so that uses matter.
    pub has_pages: bool,
    /// With only write-backs, their order changes no counter, and whole chunks are cheaper.
    is_unordered: bool,
    effects: Vec<Effect>,
    /// It gives up when there are more.
    room: usize,
    /// By a hash of the page, where its latest use may be.
    latest: Box<[u32; PLACES]>,
}

/// A use joins an earlier one at most so far back, which keeps the order in which pages age.
const RECENT: usize = 64;
const PLACES: usize = 512;

impl PageUse {
    #[inline(always)]
    pub fn of(line: VirtAddr, gpu: usize, ticket: Ticket) -> Self {
        let used = 1 << (line.offset(PAGE) / CHUNK);
        Self {
            page: line.floor(PAGE),
            used,
            written: used * Chunks::from(ticket.writes()),
            accesses: remote::accesses(ticket.sectors()) as u16,
            gpu: gpu as u8,
        }
    }
}

impl Recorder {
    pub fn new(has_pages: bool, remembers: Remembered, room: usize) -> Self {
        let is_unordered = !has_pages && remembers < Remembered::Accesses;
        Self { has_pages, is_unordered, effects: Vec::new(), room, latest: Box::new([0; _]) }
    }

    #[inline]
    pub fn note(&mut self, effect: Effect) {
        if self.effects.len() <= self.room {
            self.effects.push(effect);
        }
    }

    #[inline]
    pub fn note_use(&mut self, new: PageUse) {
        let count = self.effects.len();
        let hash =
            (new.page.index(PAGE) ^ u64::from(new.gpu) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let latest = &mut self.latest[(hash >> (u64::BITS - PLACES.ilog2())) as usize];
        match self.effects.get_mut(*latest as usize).filter(|_| count - *latest as usize <= RECENT)
        {
            Some(Effect::Use(old)) if (old.page, old.gpu) == (new.page, new.gpu) => {
                old.used |= new.used;
                old.written |= new.written;
                old.accesses = old.accesses.saturating_add(new.accesses);
            }
            _ => {
                *latest = count as u32;
                self.note(Effect::Use(new));
            }
        }
    }

    /// Gives nothing if there were too many.
    pub fn finish(mut self) -> Option<Vec<Effect>> {
        if self.effects.len() > self.room {
            return None;
        }
        if self.is_unordered {
            self.effects.sort_unstable_by_key(|effect| match *effect {
                Effect::Access { chunk, .. } => chunk,
                Effect::Use(used) => used.page,
            });
        }
        self.effects.dedup_by(|next, first| match (first, *next) {
            (
                Effect::Access { chunk, sectors, .. },
                Effect::Access { chunk: same, sectors: more, .. },
            ) if self.is_unordered && *chunk == same && *sectors & more == 0 => {
                *sectors |= more;
                true
            }
            _ => false,
        });
        self.effects.shrink_to_fit();
        Some(self.effects)
    }
}
