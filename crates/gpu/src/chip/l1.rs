//! The load-store unit and L1: sectored, written through, and addressed before any translation.

use super::{Chip, Outcome, Request};
use crate::GpuConfig;
use engine::{Cache, Chain, Slab, Way};
use secure::Suite;
use std::collections::VecDeque;
use trace::{Access, AccessKind, LineAccess, Space};
use units::{Cycles, DeviceAddr, HomeAddr, LINE, SECTOR, VirtAddr, set_bits};

/// Where the warps' local memory lies, above any address in a trace.
const LOCAL_MEMORY: VirtAddr = VirtAddr(1 << 60);

#[derive(Clone)]
pub struct L1 {
    lines: Cache<Line>,
    waiters: Slab<Waiter>,
    /// Accesses are served in order, so all wait when the first lacks a line or an MSHR.
    queue: VecDeque<Queued>,
    loads: u32,
    stores: u32,
}

#[derive(Clone, Copy, Default)]
struct Line {
    valid: u8,
    fetching: u8,
    waiters: Chain,
}

#[derive(Clone, Copy)]
struct Waiter {
    warp: u16,
    slot: u8,
    sectors: u8,
}

#[derive(Clone, Copy)]
struct Queued {
    warp: u16,
    access: Access,
    touched: LineAccess,
    /// Its turn at the cache's banks.
    turn: Cycles,
    /// If it is the last of its instruction, when the warp may go on.
    resume: Option<Cycles>,
}

impl L1 {
    pub fn new(config: &GpuConfig) -> Self {
        let ways = config.l1.size.0 / LINE / u64::from(config.l1.sets);
        let lines = Cache::new(config.l1.sets as usize, ways as u32);
        Self { lines, waiters: Slab::default(), queue: VecDeque::new(), loads: 0, stores: 0 }
    }

    pub fn invalidate(&mut self, ways: u32) {
        self.lines.reset(ways);
    }
}

impl<S: Suite> Chip<S> {
    /// Queues a warp's memory instruction.
    #[inline]
    pub(super) fn access(&mut self, sm: u16, warp: u16, access: Access) -> Outcome {
        let (core, queue) = (&mut self.sms[usize::from(sm)], &mut self.l1s[usize::from(sm)].queue);
        let start = core.load_store_free.max(self.engine.now());
        let base = match access.space {
            Space::Global => VirtAddr(0),
            Space::Local => {
                LOCAL_MEMORY
                    + (u64::from(sm) * core.warps.len() as u64 + u64::from(warp))
                        * self.kernels[usize::from(core.gpu)].local_bytes
            }
        };
        let cached = matches!(access.kind, AccessKind::Load | AccessKind::Store);
        let (mut turn, mut banks, queued) = (start, 0, queue.len());
        let read = core.warps[usize::from(warp)].cursor.lines(|touched| {
            // A line's four sectors lie in four banks. What skips L1 leaves one sector a cycle.
            let sectors = touched.sectors();
            if banks & sectors != 0 || !cached && banks != 0 {
                (turn, banks) =
                    (turn + Cycles(if cached { 1 } else { u8::count_ones(banks).into() }), 0);
            }
            banks |= sectors;
            let touched = LineAccess { line: base + touched.line.0, ..touched };
            queue.push_back(Queued { warp, access, touched, turn, resume: None });
        });
        core.load_store_free = turn + Cycles(1);
        match queue.range_mut(queued..).next_back() {
            _ if read.is_none() => return Err(self.malformed_warp(sm)),
            Some(last) => last.resume = Some(start),
            None => return self.advance(sm, warp, start),
        }
        if queued == 0 { self.serve_queue(sm) } else { Ok(()) }
    }

    /// Takes a reply that reaches its SM at `time`.
    #[inline]
    pub(super) fn receive(&mut self, id: u32, time: Cycles) -> Outcome {
        let Request { sm, warp, slot, kind, addr, l1_line, .. } = self.requests.remove(id);
        let l1 = &mut self.l1s[usize::from(sm)];
        *(if kind == AccessKind::Store { &mut l1.stores } else { &mut l1.loads }) -= 1;
        if kind == AccessKind::Load {
            let (line, sector) = (&mut l1.lines[l1_line], 1 << (addr.offset(LINE) / SECTOR));
            (line.valid, line.fetching) = (line.valid | sector, line.fetching & !sector);
            let mut waiting = std::mem::take(&mut line.waiters);
            while let Some(index) = self.l1s[usize::from(sm)].waiters.pop(&mut waiting) {
                let l1 = &mut self.l1s[usize::from(sm)];
                l1.waiters[index].sectors &= !sector;
                if l1.waiters[index].sectors == 0 {
                    let Waiter { warp, slot, .. } = l1.waiters.remove(index);
                    self.answer(sm, warp, Some(slot), time);
                } else {
                    l1.waiters.push(&mut l1.lines[l1_line].waiters, index);
                }
            }
        } else {
            self.answer(sm, warp, (kind != AccessKind::Store).then_some(slot), time);
        }
        self.serve_queue(sm)
    }

    #[inline]
    fn serve_queue(&mut self, sm: u16) -> Outcome {
        while let Some(&next) = self.l1s[usize::from(sm)].queue.front() {
            if !self.serve(sm, &next)? {
                break;
            }
            self.l1s[usize::from(sm)].queue.pop_front();
            if let Some(resume) = next.resume {
                self.advance(sm, next.warp, resume.max(self.engine.now()))?;
            }
        }
        Ok(())
    }

    /// Serves one line of an instruction, or tells that it must wait.
    #[inline]
    fn serve(&mut self, sm: u16, queued: &Queued) -> Result<bool, crate::GpuError> {
        let Queued { warp, access: Access { kind, slot, .. }, touched, turn, .. } = *queued;
        let (l1, params) = (&mut self.l1s[usize::from(sm)], &self.config.l1);
        if if kind == AccessKind::Store {
            l1.stores >= params.store_buffer
        } else {
            l1.loads >= params.mshrs
        } {
            return Ok(false);
        }
        // The cycle in which the instruction issued is already counted.
        let ready = turn.max(self.engine.now()) + params.latency - Cycles(1);
        let (state, sectors) =
            (&mut self.sms[usize::from(sm)].warps[usize::from(warp)], touched.sectors());
        let (mut sent, mut l1_line) = (sectors, Way(0));
        if matches!(kind, AccessKind::Load | AccessKind::Store) {
            let tag = touched.line.index(LINE);
            let set = || (tag as u32 % params.sets) as usize;
            let found = l1.lines.find(tag);
            let allocate = || {
                l1.lines
                    .insert(set(), tag, Line::default(), |line| line.fetching == 0)
                    .map(|(way, _)| way)
            };
            let Some(way) = found.or_else(allocate) else { return Ok(false) };
            let line = &mut l1.lines[way];
            let missing = sectors & !line.valid;
            self.counts.l1_accesses += u64::from(sectors.count_ones());
            self.counts.l1_misses += u64::from((missing & !line.fetching).count_ones());
            if kind == AccessKind::Store {
                line.valid |= touched.whole_sectors() & !line.fetching;
            } else {
                let wanted = widened(missing & !line.fetching, params.fetch.0);
                (sent, l1_line) = (wanted & !line.valid & !line.fetching, way);
                line.fetching |= sent;
                state.ready_at(slot, ready);
                if missing != 0 {
                    state.expect(Some(slot));
                    let waiter = l1.waiters.insert(Waiter { warp, slot, sectors: missing });
                    l1.waiters.push(&mut line.waiters, waiter);
                }
            }
        }
        *(if kind == AccessKind::Store { &mut l1.stores } else { &mut l1.loads }) +=
            sent.count_ones();
        let mut line = Chain::default();
        for sector in set_bits(sent) {
            if kind != AccessKind::Load {
                state.expect((kind != AccessKind::Store).then_some(slot));
            }
            let id = self.requests.insert(Request {
                addr: touched.line + sector as u64 * SECTOR,
                home: HomeAddr(0),
                device: DeviceAddr(0),
                ready,
                bytes: touched.bytes[sector],
                l1_line,
                l2_line: Way(0),
                remote: None,
                sm,
                warp,
                slice: 0,
                slot,
                kind,
            });
            self.requests.push(&mut line, id);
        }
        if sent != 0 {
            self.translate(line, sm, touched.line)?;
        }
        Ok(true)
    }
}

/// Adds the other sectors of each aligned unit of `bytes` that holds one of these.
#[inline]
fn widened(sectors: u8, bytes: u64) -> u8 {
    match bytes / SECTOR {
        1 => sectors,
        2 => sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1,
        _ => 0b1111 * u8::from(sectors != 0),
    }
}
