//! One slice of L2: sectored, written back, and addressed by device address. A store allocates
//! without a fetch. It says what memory must do, and `l2.rs` has that done.

use super::Requests;
use super::request::{LineSectors, Request, Ticket, count, widened};
use crate::params::L2Params;
use crate::placement::GPU_SPAN;
use engine::{Chain, SetCache, Stack, Way};
use trace::AccessKind;
use units::{DeviceAddr, LINE, SECTOR, set_bits};

#[derive(Clone)]
pub struct Partition {
    pub lines: SetCache<Line, u32>,
    /// Look-ups happen in order, so all wait when the first lacks a line or an MSHR.
    pub stalled: Chain,
    /// Those under way.
    pub write_backs: u32,
    /// In sectors.
    pub accesses: u64,
    pub misses: u64,
    pub gpu: u8,
    /// The sectors that the last access was first to write since they were clean.
    pub dirtied: LineSectors,
    /// For each line, the bytes written to its sectors. When they are all, no fetch is needed.
    written: Vec<[u32; 4]>,
    /// The MSHRs in use, each of which is for `fetch_bytes`.
    fetches: u32,
    fetch_bytes: u64,
    mshrs: u32,
    write_queue: u32,
    preload: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Line {
    valid: LineSectors,
    fetching: LineSectors,
    dirty: LineSectors,
    /// Those for which `written` holds.
    begun: LineSectors,
    waiters: Stack,
}

/// What a request needs after its look-up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lookup {
    Reply,
    Fetch(Way, LineSectors),
    /// Other requests are fetching its sectors.
    Wait,
}

/// The dirty sectors of a line that has left, and those of them that are written only in part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WriteBack {
    pub device: DeviceAddr,
    pub dirty: LineSectors,
    pub partial: LineSectors,
}

impl Partition {
    pub fn new(params: &L2Params, ways: u16, fetch_bytes: u64, gpu: u8) -> Self {
        Self {
            lines: SetCache::new(params.sets as usize, ways),
            stalled: Chain::default(),
            write_backs: 0,
            accesses: 0,
            misses: 0,
            gpu,
            dirtied: 0,
            written: Vec::new(),
            fetches: 0,
            fetch_bytes,
            mshrs: params.mshrs,
            write_queue: params.write_queue,
            preload: params.preload,
        }
    }

    /// Serves a request if that needs nothing of memory, and tells whether it did.
    #[inline(always)]
    pub fn serve(&mut self, set: usize, device: DeviceAddr, ticket: Ticket) -> bool {
        let is_store = ticket.kind == AccessKind::Store;
        let way = match self.lines.peek(set, tag(device)) {
            _ if self.stalled.front().is_some() => return false,
            Some(way) if is_store || ticket.sectors() & !self.lines[way].valid == 0 => {
                self.lines.touch(set, way);
                way
            }
            None if is_store
                && self.lines.oldest(set).is_none_or(|it| it.dirty | it.fetching == 0) =>
            {
                self.lines
                    .insert(set, tag(device), Line::default(), |_| true)
                    .expect("any can go")
                    .0
            }
            _ => return false,
        };
        self.access(way, ticket);
        true
    }

    /// Leaves a line as a request would, but at once. Gives what is fetched and what is written back.
    #[inline(always)]
    pub fn warm(
        &mut self,
        set: usize,
        device: DeviceAddr,
        ticket: Ticket,
    ) -> (LineSectors, Option<WriteBack>) {
        let (way, evicted) = match self.lines.find(set, tag(device)) {
            Some(way) => (way, None),
            None => match self.allocate(set, device) {
                Some(allocated) => allocated,
                None => {
                    self.dirtied = 0;
                    return (0, None);
                }
            },
        };
        self.access(way, ticket);
        let line = &mut self.lines[way];
        let missing = (ticket.sectors() * u8::from(ticket.kind != AccessKind::Store)) & !line.valid;
        let fetched = widened(missing, self.fetch_bytes);
        line.valid |= fetched;
        (fetched, evicted)
    }

    #[inline(always)]
    pub fn prefetch(&self, set: usize, device: DeviceAddr) {
        self.lines.prefetch_for(set, tag(device));
    }

    pub fn has_free_mshr(&self) -> bool {
        self.fetches < self.mshrs
    }

    /// Gives nothing if the request must stall.
    #[inline(always)]
    pub fn look_up(
        &mut self,
        requests: &mut Requests,
        id: u32,
    ) -> Option<(Lookup, Option<WriteBack>)> {
        let request @ Request { ticket, set, .. } = requests[id];
        let (device, sectors) = (request.device(), ticket.sectors());
        let found = self.lines.find(set.into(), tag(device));
        let known = found.map_or(0, |way| self.lines[way].valid | self.lines[way].fetching);
        let is_store = ticket.kind == AccessKind::Store;
        let wanted = if is_store { 0 } else { widened(sectors & !known, self.fetch_bytes) };
        if wanted != 0 && !self.has_free_mshr()
            || found.is_none() && self.write_backs >= self.write_queue
        {
            return None;
        }
        let (way, evicted) = match found {
            Some(way) => (way, None),
            None => self.allocate(set.into(), device)?,
        };
        self.access(way, ticket);
        let fetches = self.mshrs_for(wanted);
        let line = &mut self.lines[way];
        let lookup = if is_store {
            Lookup::Reply
        } else if wanted != 0 {
            line.fetching |= wanted;
            self.fetches += fetches;
            self.misses += u64::from(fetches);
            Lookup::Fetch(way, wanted)
        } else if sectors & !line.valid != 0 {
            requests.stack(&mut line.waiters, id);
            Lookup::Wait
        } else {
            Lookup::Reply
        };
        Some((lookup, evicted))
    }

    /// Memory has served the sectors that a request fetched. Gives the requests that can now be answered.
    #[inline(always)]
    pub fn fill(
        &mut self,
        requests: &mut Requests,
        id: u32,
        way: Way,
        sectors: LineSectors,
    ) -> Stack {
        self.fetches -= self.mshrs_for(sectors);
        let line = &mut self.lines[way];
        line.valid |= sectors;
        line.fetching &= !sectors;
        let mut waiting = std::mem::take(&mut line.waiters);
        let mut answered = Stack::default();
        let mut sort = |requests: &mut Requests, id: u32| {
            let waits = requests[id].ticket.sectors() & line.fetching & !line.valid != 0;
            requests.stack(if waits { &mut line.waiters } else { &mut answered }, id);
        };
        while let Some(other) = requests.unstack(&mut waiting) {
            sort(requests, other);
        }
        sort(requests, id);
        answered
    }

    pub fn remove(&mut self, set: usize, device: DeviceAddr) -> Option<WriteBack> {
        let way = self.lines.peek(set, tag(device))?;
        self.lines.remove(set, way);
        self.lines[way].write_back(device)
    }

    /// Empties a line without writing it back. Requests that it is fetching for are still answered.
    pub fn discard(&mut self, set: usize, device: DeviceAddr) {
        match self.lines.peek(set, tag(device)) {
            Some(way) if self.lines[way].fetching == 0 => self.lines.remove(set, way),
            Some(way) => self.lines[way] = Line { valid: 0, dirty: 0, begun: 0, ..self.lines[way] },
            None => {}
        }
    }

    /// Keeps in step with a copy that touches `sectors` of a line and overwrites the `whole` ones.
    /// Gives the touched sectors whose newest bytes it alone holds in full.
    #[inline]
    pub fn copy_through(
        &mut self,
        set: usize,
        device: DeviceAddr,
        sectors: LineSectors,
        whole: LineSectors,
    ) -> (LineSectors, Option<WriteBack>) {
        let preload = self.preload;
        let found = self.lines.find(set, tag(device)).map(|way| (way, None));
        let placed = found.or_else(|| preload.then(|| self.allocate(set, device))?);
        let Some((way, evicted)) = placed else { return (0, None) };
        let line = &mut self.lines[way];
        line.dirty &= !whole;
        line.begun &= !whole;
        line.valid = if preload { line.valid | sectors & !line.dirty } else { line.valid & !whole };
        (sectors & line.dirty & line.valid, evicted)
    }

    #[inline]
    fn mshrs_for(&self, sectors: LineSectors) -> u32 {
        count(sectors) >> (self.fetch_bytes / SECTOR).trailing_zeros()
    }

    /// Counts an access, and takes in what it writes.
    #[inline(always)]
    fn access(&mut self, way: Way, ticket: Ticket) {
        let sectors = ticket.sectors();
        let line = &mut self.lines[way];
        self.accesses += u64::from(count(sectors));
        self.dirtied = (sectors * u8::from(ticket.writes())) & !line.dirty;
        if ticket.kind == AccessKind::Store {
            self.misses += u64::from(count(sectors & !(line.valid | line.fetching | line.dirty)));
            line.dirty |= sectors;
            line.valid |= sectors & !ticket.partial();
            let unfinished = ticket.partial() & !line.valid;
            if unfinished != 0 {
                self.write_bytes(way, unfinished, ticket.way_or_bytes);
            }
        } else if ticket.writes() {
            line.dirty |= sectors;
        }
    }

    #[inline]
    fn write_bytes(&mut self, way: Way, sectors: LineSectors, bytes: u32) {
        let index = way.0 as usize;
        if self.written.len() <= index {
            self.written.resize(index + 1, [0; 4]);
        }
        let line = &mut self.lines[way];
        for sector in set_bits(sectors) {
            let written = &mut self.written[index][sector];
            *written = if line.begun >> sector & 1 == 0 { bytes } else { *written | bytes };
            line.valid |= u8::from(*written == u32::MAX) << sector;
        }
        line.begun |= sectors;
    }

    #[inline(always)]
    fn allocate(&mut self, set: usize, device: DeviceAddr) -> Option<(Way, Option<WriteBack>)> {
        let (way, evicted) =
            self.lines.insert(set, tag(device), Line::default(), |old| old.fetching == 0)?;
        Some((
            way,
            evicted.and_then(|(tag, old)| {
                old.write_back(device.floor(GPU_SPAN) + u64::from(tag) * LINE)
            }),
        ))
    }
}

impl Line {
    #[inline]
    fn write_back(&self, device: DeviceAddr) -> Option<WriteBack> {
        let Self { dirty, valid, .. } = *self;
        (dirty != 0).then_some(WriteBack { device, dirty, partial: dirty & !valid })
    }
}

/// A line's number within its GPU.
#[inline]
fn tag(device: DeviceAddr) -> u32 {
    (device.offset(GPU_SPAN) / LINE) as u32
}

#[cfg(test)]
mod tests;
