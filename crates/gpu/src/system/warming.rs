//! Does to the caches, the counters and the pages what some work would, without timing it.

use super::{Job, System, Transfer};
use crate::GpuError;
use crate::chip::{Effect, PageUse, Ticket, Unread};
use crate::estimate::Changes;
use crate::event::Event;
use crate::memory::Remembered;
use crate::placement::{PageNumber, VA_BLOCK, copy_address};
use secure::Suite;
use trace::{AccessKind, Space};
use units::{DeviceAddr, LINE, Node, PAGE, VirtAddr};

/// The work has made more changes than it may, or is about to move a page when it may move none.
pub struct Exceeded;

pub type Warmed = Result<Result<(), Exceeded>, GpuError>;

/// The most that [`System::changes`] may come to.
#[derive(Clone, Copy)]
pub struct Ceiling(Changes);

#[derive(Clone, Default)]
pub struct Scratch {
    requests: Vec<(VirtAddr, Ticket)>,
    placed: Vec<(DeviceAddr, (u16, u16), Ticket)>,
}

/// Stands in for L1, with one line in each place.
const FILTER_LINES: usize = 256;
/// The lines that the host fetches at once.
const BATCH: usize = 64;

impl<S: Suite> System<S> {
    /// Since the start.
    #[inline]
    pub fn changes(&self) -> Changes {
        let backing = &self.chip.backing;
        let page_moves = (backing.fills + self.migrations.moves) as f64;
        Changes { overflows: backing.off_chip.overflows as f64, page_moves }
    }

    pub fn ceiling(&self, more: Changes) -> Ceiling {
        let Changes { overflows, page_moves } = self.changes();
        Ceiling(Changes {
            overflows: overflows + more.overflows,
            page_moves: page_moves + more.page_moves,
        })
    }

    pub fn moves_pages(&self) -> bool {
        self.chip.config().has_cxl() || self.outline.is_spread || self.outline.managed_blocks > 0
    }

    /// Whether a launch changes nothing that outlasts what the caches hold.
    pub fn has_only_caches(&self) -> bool {
        self.chip.backing.remembers == Remembered::Nothing && !self.moves_pages()
    }

    pub fn warm_block(&mut self, block: Unread<'_>, ceiling: Ceiling) -> Warmed {
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.requests.clear();
        let mut filter = [(VirtAddr(u64::MAX), 0); FILTER_LINES];
        let Unread { reader, number, gpu, local_memory, local_bytes } = block;
        reader.accesses(&self.chip.trace, number, |warp, access, touched, bytes| {
            let is_local = access.space == Space::Local;
            let base = if is_local { local_memory + warp * local_bytes } else { VirtAddr(0) };
            let line = base + touched.line.0;
            let mut ticket = Ticket::new(0, 0, access.kind, touched.sectors());
            if access.kind == AccessKind::Load {
                let (held, sectors) = &mut filter[line.index(LINE) as usize % FILTER_LINES];
                let present = *sectors * u8::from(std::mem::replace(held, line) == line);
                *sectors = present | touched.sectors();
                ticket = ticket.within(!present & 0b1111);
            } else if access.kind == AccessKind::Store {
                ticket = ticket.with_partial(touched.partial(), bytes);
            }
            if ticket.sectors() != 0 {
                scratch.requests.push((line, ticket));
            }
        })?;
        let warmed = self.warm_requests(&mut scratch, gpu, ceiling);
        self.scratch = scratch;
        warmed
    }

    pub fn repeat(&mut self, effects: &[Effect], ceiling: Ceiling) -> Warmed {
        for &effect in effects {
            match effect {
                Effect::Access { chunk, sectors, direction } => {
                    self.chip.warm_memory(chunk, sectors, direction)
                }
                Effect::Use(used) => {
                    if let Err(exceeded) = self.warm_page(used, ceiling)? {
                        return Ok(Err(exceeded));
                    }
                }
            }
            if self.changes().overflows > ceiling.0.overflows {
                return Ok(Err(Exceeded));
            }
        }
        Ok(Ok(()))
    }

    /// Carries out up to so many pieces of a transfer. `is_far` says that the caches need not know.
    pub fn warm_pieces(
        &mut self,
        transfer: &mut Transfer,
        pieces: u64,
        is_far: bool,
    ) -> Result<(), GpuError> {
        if is_far && self.has_only_caches() && self.host.is_none() {
            let end = transfer.planned.saturating_add(pieces.saturating_mul(VA_BLOCK));
            transfer.planned = end.min(transfer.bytes);
            return Ok(());
        }
        for _ in 0..pieces {
            if self.next_piece(transfer)?.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// For a prefetch or the host's own use of managed memory, the pages that are not there yet.
    pub fn absent_pages(&self, transfer: &Transfer) -> Option<f64> {
        let (addr, to) = match transfer.job {
            Job::Prefetch(addr, to) => (addr, to),
            Job::HostAccess { addr, .. } => (addr, Node::CPU),
            Job::Copy { .. } | Job::Memset(_) => return None,
        };
        let pages = self.managed(addr, transfer.bytes).into_iter();
        Some(pages.filter(|&page| !self.page(page).is_at(to)).count() as f64)
    }

    fn warm_requests(&mut self, scratch: &mut Scratch, gpu: usize, ceiling: Ceiling) -> Warmed {
        let Scratch { requests, placed } = scratch;
        // A page that moves takes its lines from L2, so they must not wait in a batch.
        let batch = if self.moves_pages() { 1 } else { BATCH };
        for requests in requests.chunks(batch) {
            for &(line, ticket) in requests {
                self.chip.record_use(line, gpu, ticket);
                match self.warm_page(PageUse::of(line, gpu, ticket), ceiling)? {
                    Ok(Some(frame)) => {
                        let device = frame + line.offset(PAGE);
                        placed.push((device, self.chip.prepare_line(device), ticket));
                    }
                    Ok(None) => {}
                    Err(exceeded) => return Ok(Err(exceeded)),
                }
            }
            placed
                .drain(..)
                .for_each(|(line, place, ticket)| self.chip.warm_line(line, place, ticket));
        }
        Ok(if self.changes().overflows > ceiling.0.overflows { Err(Exceeded) } else { Ok(()) })
    }

    /// Gives where the page then starts in a GPU's device memory, if it is in one.
    #[inline(always)]
    fn warm_page(
        &mut self,
        used: PageUse,
        ceiling: Ceiling,
    ) -> Result<Result<Option<DeviceAddr>, Exceeded>, GpuError> {
        let own = self.chip.backing.placement.settled(used.page);
        let home = match own.filter(|home| home.gpu() == usize::from(used.gpu)) {
            Some(home) => home,
            None => match self.find_or_move(used, ceiling)? {
                Ok(Some(home)) => home,
                other => return Ok(other.map(|_| None)),
            },
        };
        if self.chip.needs_fill(home, used.used) && self.is_at(ceiling) {
            return Ok(Err(Exceeded));
        }
        Ok(Ok(self.chip.warm_frame(home, used.used, used.written)))
    }

    #[inline(never)]
    fn find_or_move(
        &mut self,
        PageUse { page: addr, written, accesses, gpu, .. }: PageUse,
        ceiling: Ceiling,
    ) -> Result<Result<Option<PageNumber>, Exceeded>, GpuError> {
        let (gpu, writes) = (usize::from(gpu), written != 0);
        let own = Node::gpu(gpu);
        let page = self.chip.backing.placement.touch(addr, own);
        self.chip.backing.check_capacity(0)?;
        if page.arriving {
            return Ok(Ok(None));
        }
        if page.owner != own || page.is_duplicated() && writes {
            let sm = (gpu * self.chip.config().sm.count as usize) as u16;
            match self.chip.demand(&page, (addr, sm), writes, accesses.into()) {
                Some(_) if self.is_at(ceiling) => return Ok(Err(Exceeded)),
                Some(Event::Fault { .. }) => self.serve_at_once(addr, gpu, writes)?,
                Some(_) => self.migrate_at_once(addr, gpu)?,
                None => {}
            }
        }
        let page = self.page(addr);
        let has_copy = page.owner != own && page.is_at(own);
        let place = if has_copy { copy_address(addr, gpu) } else { addr };
        Ok(Ok(self.page(place).home(place).map(PageNumber::of)))
    }

    fn is_at(&self, ceiling: Ceiling) -> bool {
        self.changes().page_moves >= ceiling.0.page_moves
    }
}
