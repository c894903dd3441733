//! How the addresses of a warp's access lie relative to each other.
//!
//! Most kernels use a few shapes again and again, so all that follows from one is worked out once:
//! its bounds, its conflicts at the banks, and its lines as the trace holds them.

use crate::program::MemoryOp;
use crate::registers::{Lanes, Mask, Registers, Word, each, lanes_where, spread};
use crate::simd;
use crate::types::StateSpace;
use trace::{Coalescer, EncodedLines, WARP_SIZE, word_passes};
use units::{LINE, VirtAddr, set_bits};

/// The shapes that were seen last, by a hash.
pub(super) struct Shapes(Box<[Shape; SHAPES]>);

#[derive(Default)]
pub(super) struct Shape {
    /// From the lowest address, each a multiple of the size. An idle lane's is 0, and so is one more
    /// at the end, so that each lane has a next.
    offsets: Offsets,
    /// The greatest offset.
    pub reach: u32,
    /// The active lanes whose address is that of the next lane, which is active too.
    pub repeated: Mask,
    /// Likewise, those whose bytes are followed by the next lane's.
    pub continued: Mask,
    key: Key,
    /// These two depend on the lowest address's place in its word, and in its line.
    passes: [Option<u32>; WORD as usize],
    lines: Vec<EncodedLines>,
    /// A bit for each entry of `lines` that belongs to this shape.
    encoded: u128,
    /// Random addresses never come again, so lines are kept only from a shape's second use.
    used: bool,
}

#[repr(align(32))]
struct Offsets([u32; WARP_SIZE + 1]);

/// What matters to a shape besides its offsets.
#[derive(Clone, Copy, Default, PartialEq)]
struct Key {
    lanes: Mask,
    size: u16,
    atomic: bool,
    local: bool,
}

const SHAPES: usize = 64;
const WORD: u64 = 4;
/// Offsets stay below this, so that their differences cannot wrap around.
const FARTHEST: u32 = 1 << 31;

impl Default for Shapes {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Shape::default())))
    }
}

impl Default for Offsets {
    fn default() -> Self {
        Self([0; WARP_SIZE + 1])
    }
}

impl Shapes {
    /// Gives the shape, the true space, and the lowest address there. Gives nothing if an address
    /// is misaligned, or if they lie far apart.
    #[inline(always)]
    pub fn find(
        &mut self,
        op: &MemoryOp,
        registers: &Registers,
        lanes: Mask,
    ) -> Option<(&mut Shape, StateSpace, u64)> {
        match op.base.wide {
            true => self.find_among(op, registers.view::<u64>(op.base), lanes),
            false => self.find_among(op, registers.view::<u32>(op.base), lanes),
        }
    }

    #[inline(always)]
    fn find_among<W: Word>(
        &mut self,
        op: &MemoryOp,
        bases: &Lanes<W>,
        lanes: Mask,
    ) -> Option<(&mut Shape, StateSpace, u64)> {
        let leader = lanes.trailing_zeros() as usize % WARP_SIZE;
        let first = bases[leader].raw();
        let (space, addr) = op.locate(first);
        let local = space == StateSpace::Local;
        let key = Key { lanes, size: op.bytes as u16, atomic: op.atomic.is_some(), local };
        let distance = |lane: u32| bases[lane as usize % WARP_SIZE].raw().wrapping_sub(first);
        let sample = distance((lanes & (lanes - 1) | 1 << 31).trailing_zeros()) << 12
            ^ distance((lanes | 1).ilog2()) << 7
            ^ u64::from(lanes) << 24
            ^ u64::from(op.bytes << 2 | u32::from(key.atomic) << 1 | u32::from(local));
        let hash = sample.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SHAPES.ilog2());
        let shape = &mut self.0[hash as usize];
        if shape.key != key || !shape.fits(bases, first.wrapping_sub(shape.offset(leader).into())) {
            shape.learn(key, bases, first)?;
        }
        let lowest = addr.checked_sub(shape.offset(leader).into())?;
        (lowest & u64::from(op.bytes - 1) == 0).then_some((shape, space, lowest))
    }
}

impl Shape {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u32 {
        self.offsets.0[lane]
    }

    /// The turns that shared memory's banks need.
    #[inline(always)]
    pub fn passes(&mut self, lowest: u64) -> u32 {
        let phase = (lowest % WORD) as usize;
        self.passes[phase].unwrap_or_else(|| self.count_passes(phase))
    }

    /// The lines that it touches, and the line from which they are counted.
    #[inline(always)]
    pub fn lines<'a>(
        &'a mut self,
        lowest: u64,
        coalescer: &'a mut Coalescer,
    ) -> (&'a EncodedLines, u64) {
        // Lanes interleave in local memory, so that each word of their stacks makes a line.
        let (origin, phase) = match self.key.local {
            true => (lowest / WORD, lowest % WORD),
            false => (lowest / LINE, lowest % LINE),
        };
        let entry = (phase >> self.key.size.trailing_zeros()) as usize;
        if self.encoded >> entry & 1 != 0 {
            return (&self.lines[entry], origin);
        }
        (self.encode(entry, phase, coalescer), origin)
    }

    /// Adds its bytes to those that `coalescer` holds.
    #[inline(always)]
    pub fn coalesce(&self, lowest: u64, coalescer: &mut Coalescer) {
        let Key { lanes, size, atomic, local } = self.key;
        let (size, addr) = (size.into(), |lane: usize| lowest + u64::from(self.offset(lane)));
        if local {
            set_bits(lanes).for_each(|lane| coalescer.add_local(lane, addr(lane), size));
        } else if atomic {
            for lane in set_bits(lanes) {
                coalescer.add_atomic(VirtAddr(addr(lane)), size);
            }
        } else {
            let joined = self.repeated | self.continued;
            for (first, last) in set_bits(lanes & !(joined << 1)).zip(set_bits(lanes & !joined)) {
                coalescer.add(VirtAddr(addr(first)), addr(last) - addr(first) + size);
            }
        }
    }

    /// Whether each active lane's base is its offset from `lowest`.
    #[inline(always)]
    fn fits<W: Word>(&self, bases: &Lanes<W>, lowest: u64) -> bool {
        let error = |lane: usize| {
            W::from_raw(lowest.wrapping_add(self.offset(lane).into()) ^ bases[lane].raw())
        };
        let mut errors = W::from_raw(0);
        if self.key.lanes == Mask::MAX {
            for lane in 0..WARP_SIZE {
                errors = errors | error(lane);
            }
        } else {
            let active = spread::<W>(self.key.lanes);
            for (lane, &active) in active.iter().enumerate() {
                errors = errors | error(lane) & active;
            }
        }
        errors.raw() == 0
    }

    /// Each loop is a function of its own, because the compiler vectorises them poorly together.
    #[inline(never)]
    fn learn<W: Word>(&mut self, key: Key, bases: &Lanes<W>, first: u64) -> Option<()> {
        (self.key, self.passes, self.encoded, self.used) = Default::default();
        let (offsets, lanes, size) = (&mut self.offsets.0, key.lanes, u32::from(key.size));
        let far = simd::run(
            #[inline(always)]
            || centre(offsets, bases, lanes, first),
        );
        let [least, most, bits] = simd::run(
            #[inline(always)]
            || bounds(offsets),
        );
        self.reach = most - least;
        if far || self.reach >= FARTHEST || bits & (size - 1) != 0 {
            return None;
        }
        simd::run(
            #[inline(always)]
            || lower(offsets, lanes, least),
        );
        let steps = simd::run(
            #[inline(always)]
            || steps(offsets, size),
        );
        [self.repeated, self.continued] = steps.map(|mask| mask & lanes & lanes >> 1);
        self.key = key;
        Some(())
    }

    #[inline(never)]
    fn count_passes(&mut self, phase: usize) -> u32 {
        let passes = simd::run(
            #[inline(always)]
            || word_passes(&mut each(|lane| (self.offset(lane) + phase as u32) / WORD as u32)),
        );
        *self.passes[phase].insert(passes)
    }

    #[inline(never)]
    fn encode<'a>(
        &mut self,
        entry: usize,
        phase: u64,
        coalescer: &'a mut Coalescer,
    ) -> &'a EncodedLines {
        let shape = &*self;
        let lines = simd::run(
            #[inline(always)]
            move || {
                shape.coalesce(phase, coalescer);
                { coalescer }.finish()
            },
        );
        if std::mem::replace(&mut self.used, true) {
            self.lines.resize_with(self.lines.len().max(entry + 1), EncodedLines::default);
            self.lines[entry].copy_from(lines);
            self.encoded |= 1 << entry;
        }
        lines
    }
}

/// Sets each offset to the lane's distance from `first`, plus [`FARTHEST`]. An idle lane counts as
/// being at `first`. Tells whether any did not fit.
#[inline(always)]
fn centre<W: Word>(
    offsets: &mut [u32; WARP_SIZE + 1],
    bases: &Lanes<W>,
    lanes: Mask,
    first: u64,
) -> bool {
    let (active, mut all) = (spread::<W>(lanes), 0);
    for lane in 0..WARP_SIZE {
        let distance = bases[lane].raw().wrapping_sub(first) & active[lane].raw();
        // A narrow base wraps around, as a negative index into shared memory needs.
        let offset = W::from_raw(distance.wrapping_add(FARTHEST.into())).raw();
        (offsets[lane], all) = (offset as u32, all | offset);
    }
    all > u32::MAX.into()
}

/// The least, the greatest, and the bits that any has.
#[inline(always)]
fn bounds(offsets: &[u32; WARP_SIZE + 1]) -> [u32; 3] {
    let (mut least, mut most, mut bits) = (u32::MAX, 0, 0);
    for &offset in &offsets[..WARP_SIZE] {
        (least, most, bits) = (least.min(offset), most.max(offset), bits | offset);
    }
    [least, most, bits]
}

#[inline(always)]
fn lower(offsets: &mut [u32; WARP_SIZE + 1], lanes: Mask, by: u32) {
    let active = spread::<u32>(lanes);
    for lane in 0..WARP_SIZE {
        offsets[lane] = (offsets[lane] - by) & active[lane];
    }
}

/// The lanes whose next has the same offset, and those whose next is `size` further on.
#[inline(always)]
fn steps(offsets: &[u32; WARP_SIZE + 1], size: u32) -> [Mask; 2] {
    let step = |lane: usize| offsets[lane + 1].wrapping_sub(offsets[lane]);
    [lanes_where(|lane| step(lane) == 0), lanes_where(|lane| step(lane) == size)]
}
