//! What one core runs, as operations on the machine's blocks.

use super::Shape;
use super::placement::Placement;
use super::write_combining::{Combined, WriteCombining};
use std::collections::VecDeque;
use trace::TraceError;
use trace::pmem::{Cursor, Event, EventKind, LINE, PmemTrace};
use units::{Bytes, NvmAddr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Load(NvmAddr),
    Store(NvmAddr),
    /// A store to all of a block, which need not be fetched.
    Overwrite(NvmAddr),
    /// Fetches a block into L1, and holds nothing up.
    Prefetch(NvmAddr),
    /// Writes a block back if it is dirty, and may keep it.
    Flush {
        addr: NvmAddr,
        keep: bool,
    },
    Fence,
    /// Ends a part of a long stretch with no access.
    Compute,
    Signal,
    /// Until another thread has given this many signals.
    Wait {
        thread: u8,
        signals: u32,
    },
    /// Nothing can start until a read ends, or another thread goes on.
    Stall,
    RoiBegin,
    RoiEnd,
    Exit,
}

impl Op {
    #[inline]
    pub fn stores(self) -> bool {
        matches!(self, Self::Store(_) | Self::Overwrite(_))
    }

    /// Whether all the cores meet there.
    #[inline]
    pub fn is_mark(self) -> bool {
        matches!(self, Self::RoiBegin | Self::RoiEnd | Self::Exit)
    }
}

#[derive(Clone, Copy)]
pub struct Step {
    /// Those since the last step, this one included.
    pub instructions: u64,
    pub op: Op,
    /// The instructions back to the access that gives its address, or 0.
    pub distance: u32,
}

#[derive(Clone)]
pub struct Program {
    source: Source,
    placement: Placement,
    block_bytes: u64,
    queued: VecDeque<Op>,
    /// That of the last one queued.
    distance: u32,
    combining: WriteCombining,
    /// Regions of interest that have not ended. What follows the last is not replayed.
    regions_left: u64,
    /// The instructions that may still be warm-up, and what is left of a step that was split.
    warmup: u64,
    rest: Option<Step>,
}

#[derive(Clone)]
enum Source {
    Stream(Cursor),
    DirtyCaches { next: u64, blocks: u64, stride: u64 },
}

const WARMUP_STEP: u64 = 256;
/// Horus, section 4.3.1.
const SPARSE_STRIDE: u64 = 16 << 10;
/// Enough more than the caches hold that what they evict leaves the metadata caches dirty too.
const SPILL: u64 = 16;

impl Program {
    pub fn new(shape: Shape<'_>, trace: &PmemTrace, core: usize) -> Result<Self, TraceError> {
        let mut program = Self {
            source: Source::Stream(Cursor::default()),
            placement: Placement::new(shape, core),
            block_bytes: shape.block_bytes,
            queued: VecDeque::new(),
            distance: 0,
            combining: WriteCombining::new(shape),
            regions_left: 1,
            warmup: shape.cpu.warmup_instructions,
            rest: None,
        };
        let needed = if trace.header.dirty_caches {
            let (blocks, stride) = sparse_fill(shape);
            program.source = Source::DirtyCaches { next: 0, blocks, stride };
            blocks * stride
        } else {
            let stream = core % trace.streams.len();
            let totals = trace.streams[stream];
            program.source = Source::Stream(Cursor::new(stream));
            program.regions_left = totals.regions.max(1);
            program.queued.extend((totals.regions == 0).then_some(Op::RoiBegin));
            totals.lines.saturating_mul(LINE)
        };
        if needed > shape.range_bytes() {
            let (needed, range) = (Bytes(needed), Bytes(shape.range_bytes()));
            let key = shape.size_key;
            return Err(trace.error(format!(
                "the program touches {needed}, but {key} leaves each core only {range}"
            )));
        }
        Ok(program)
    }

    #[inline]
    pub fn next(&mut self, trace: &PmemTrace) -> Result<Step, TraceError> {
        if self.warmup == 0 && self.rest.is_none() { self.read(trace) } else { self.split(trace) }
    }

    /// Warm-up ends between two steps, so they are kept short until then.
    fn split(&mut self, trace: &PmemTrace) -> Result<Step, TraceError> {
        let mut step = self.rest.take().map_or_else(|| self.read(trace), Ok)?;
        if self.warmup > 0 && step.instructions > WARMUP_STEP {
            self.rest = Some(Step { instructions: step.instructions - WARMUP_STEP, ..step });
            step = Step { instructions: WARMUP_STEP, op: Op::Compute, distance: 0 };
        }
        self.warmup = self.warmup.saturating_sub(step.instructions);
        Ok(step)
    }

    #[inline]
    fn read(&mut self, trace: &PmemTrace) -> Result<Step, TraceError> {
        let mut instructions = 0;
        loop {
            if let Some(op) = self.queued.pop_front() {
                let distance = if self.queued.is_empty() { self.distance } else { 0 };
                return Ok(Step { instructions, op, distance });
            }
            if self.regions_left == 0 {
                return Ok(Step { instructions, op: Op::Exit, distance: 0 });
            }
            let cursor = match &mut self.source {
                Source::Stream(cursor) => cursor,
                Source::DirtyCaches { next, blocks, .. } if next == blocks => {
                    return Ok(Step { instructions: 0, op: Op::Exit, distance: 0 });
                }
                Source::DirtyCaches { next, stride, .. } => {
                    *next += 1;
                    let op = Op::Overwrite(self.placement.base + (*next - 1) * *stride);
                    return Ok(Step { instructions: 1, op, distance: 0 });
                }
            };
            let Some(Event { kind, instructions: gap, line, bytes, distance }) =
                cursor.next(trace)?
            else {
                self.regions_left = 1;
                self.translate(EventKind::RoiEnd, 0, 0, NvmAddr(0), NvmAddr(0));
                continue;
            };
            instructions += u64::from(gap);
            let at = self.placement.of(line);
            let addr = NvmAddr(at.0 & !(self.block_bytes - 1));
            match kind {
                EventKind::Load if self.combining.is_empty() => {
                    return Ok(Step { instructions, op: Op::Load(addr), distance });
                }
                EventKind::Store if self.combining.is_empty() => {
                    return Ok(Step { instructions, op: Op::Store(addr), distance });
                }
                _ => self.translate(kind, bytes, distance, at, addr),
            }
        }
    }

    fn translate(
        &mut self,
        kind: EventKind,
        bytes: u64,
        distance: u32,
        at: NvmAddr,
        addr: NvmAddr,
    ) {
        // A damaged trace may give one to any event.
        let depends = matches!(kind, EventKind::Load | EventKind::Store | EventKind::Prefetch);
        self.distance = if depends { distance } else { 0 };
        let leaving = match kind {
            EventKind::Compute | EventKind::Signal | EventKind::Wait { .. } => None,
            EventKind::Prefetch | EventKind::Overwrite => self.combining.close(addr),
            EventKind::StreamLine => self.combining.store(at, u64::MAX),
            EventKind::StreamPart | EventKind::StreamBytes => self.combining.store(at, bytes),
            EventKind::Load | EventKind::Store | EventKind::Clwb | EventKind::Clflushopt => {
                self.combining.close(addr)
            }
            EventKind::Clflush | EventKind::Fence | EventKind::RoiBegin | EventKind::RoiEnd => {
                let all = std::iter::from_fn(|| self.combining.close_oldest());
                self.queued.extend(all.flat_map(write_out));
                None
            }
        };
        self.queued.extend(leaving.into_iter().flat_map(write_out));
        match kind {
            EventKind::Compute
            | EventKind::StreamPart
            | EventKind::StreamLine
            | EventKind::StreamBytes => {}
            EventKind::Prefetch => self.queued.push_back(Op::Prefetch(addr)),
            EventKind::Signal => self.queued.push_back(Op::Signal),
            EventKind::Wait { thread, signals } => {
                self.queued.push_back(Op::Wait { thread, signals });
            }
            EventKind::Overwrite => self.queued.push_back(Op::Overwrite(addr)),
            EventKind::Load => self.queued.push_back(Op::Load(addr)),
            EventKind::Store => self.queued.push_back(Op::Store(addr)),
            EventKind::Clwb => self.queued.push_back(Op::Flush { addr, keep: true }),
            EventKind::Clflushopt => self.queued.push_back(Op::Flush { addr, keep: false }),
            // It is ordered against later stores, as if a fence followed.
            EventKind::Clflush => self.queued.extend([Op::Flush { addr, keep: false }, Op::Fence]),
            EventKind::Fence => self.queued.push_back(Op::Fence),
            EventKind::RoiBegin => self.queued.push_back(Op::RoiBegin),
            EventKind::RoiEnd => {
                self.regions_left -= 1;
                self.queued.push_back(Op::RoiEnd);
            }
        }
    }
}

/// A block that was written only in part must be fetched.
fn write_out(Combined { addr, is_whole }: Combined) -> [Op; 2] {
    [if is_whole { Op::Overwrite(addr) } else { Op::Store(addr) }, Op::Flush { addr, keep: false }]
}

/// The blocks that each core writes to fill the caches, and the bytes between them. A stride of
/// 16 KiB itself would reach few sets, so it is a block or so more, or less if memory is short.
fn sparse_fill(shape: Shape<'_>) -> (u64, u64) {
    let block = shape.block_bytes;
    let share = shape.cached_blocks().div_ceil(shape.copies());
    let blocks = share + share.div_ceil(SPILL);
    let sets = shape.cpu.caches().map(|(size, ways)| size.0 / block / u64::from(ways));
    let coprime = |a: u64, b: u64| (2..=a).all(|n| !a.is_multiple_of(n) || !b.is_multiple_of(n));
    let widest = (shape.range_bytes() / block / blocks).min(SPARSE_STRIDE / block + 1);
    let stride = (1..=widest).rfind(|&stride| sets.iter().all(|&sets| coprime(stride, sets)));
    (blocks, stride.unwrap_or(1) * block)
}
