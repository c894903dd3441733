//! Moves an access's values between registers and memory.

use super::host_atomics;
use super::memory::{read, write};
use super::shape::Shape;
use crate::program::{Atomic, MemoryOp};
use crate::registers::{Lanes, Mask, Reg, Registers, Word};
use crate::simd;
use trace::{AccessKind, WARP_SIZE};
use units::set_bits;

/// An access whose addresses have been checked.
#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    pub op: &'a MemoryOp,
    pub lanes: Mask,
    pub shape: &'a Shape,
    /// The distance between the lanes' own parts of memory, or 0 if they share it.
    pub stride: usize,
}

/// Lanes move this many at a time if they are in order, as the rows of most blocks are.
const GROUP: usize = 8;
const WHOLE_GROUP: Mask = (1 << GROUP) - 1;

impl Transfer<'_> {
    /// `bytes` start at the lowest address.
    #[inline(always)]
    pub fn run(self, registers: &mut Registers, bytes: &mut [u8]) {
        let (memory, _) = bytes.as_chunks_mut::<4>();
        match (&self.op.values[..], self.op.bytes, self.op.kind) {
            (&[reg @ Reg { wide: false, .. }], 4, AccessKind::Load) => {
                self.load(memory, registers.view_mut::<u32>(reg), self.orderly(1));
            }
            (&[reg @ Reg { wide: false, .. }], 4, AccessKind::Store) => {
                self.store(memory, registers.view::<u32>(reg), self.orderly(1));
            }
            _ => self.run_any(registers, bytes),
        }
    }

    /// The same, with no short cut for single words.
    #[inline(never)]
    pub fn run_any(self, registers: &mut Registers, bytes: &mut [u8]) {
        simd::run(
            #[inline(always)]
            move || match self.op.ty.bytes() {
                4 => self.sized::<4>(registers, bytes),
                8 => self.sized::<8>(registers, bytes),
                1 => self.sized::<1>(registers, bytes),
                _ => self.sized::<2>(registers, bytes),
            },
        );
    }

    #[inline(always)]
    fn sized<const SIZE: usize>(&self, registers: &mut Registers, bytes: &mut [u8]) {
        if let Some(atomic) = &self.op.atomic {
            return self.update::<SIZE>(atomic, registers, bytes);
        }
        let (memory, _) = bytes.as_chunks_mut::<SIZE>();
        let order = self.orderly(self.op.values.len());
        for (element, &reg) in self.op.values.iter().enumerate() {
            let memory = &mut memory[element..];
            match (self.op.kind == AccessKind::Store, reg.wide) {
                (false, false) => self.load(memory, registers.view_mut::<u32>(reg), order),
                (false, true) => self.load(memory, registers.view_mut::<u64>(reg), order),
                (true, false) => self.store(memory, registers.view::<u32>(reg), order),
                (true, true) => self.store(memory, registers.view::<u64>(reg), order),
            }
        }
    }

    #[inline(always)]
    fn load<const SIZE: usize, W: Word>(
        &self,
        memory: &[[u8; SIZE]],
        values: &mut Lanes<W>,
        [repeated, continued]: [Mask; 2],
    ) {
        let sign = u64::from(SIZE < size_of::<W>() && self.op.ty.is_signed()) << (8 * SIZE - 1);
        let value =
            move |bytes: &[u8; SIZE]| W::from_raw((read(bytes, 0, SIZE) ^ sign).wrapping_sub(sign));
        if repeated == Mask::MAX >> 1 {
            return *values = [value(&memory[0]); WARP_SIZE];
        }
        if continued == Mask::MAX >> 1 {
            return *values = in_order(memory, value);
        }
        let (repeated, continued) = (groups(repeated), groups(continued));
        // Separate loops, or the compiler merges their stores and so splits them.
        for (group, eight) in values.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
            let first = group * GROUP;
            if continued >> first & 1 != 0 {
                *eight = in_order(&memory[self.shape.offset(first) as usize / SIZE..], value);
            }
        }
        for (group, eight) in values.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
            let first = group * GROUP;
            if repeated >> first & 1 != 0 {
                *eight = [value(&memory[self.shape.offset(first) as usize / SIZE]); GROUP];
            }
        }
        let rest = self.lanes & !((repeated | continued) * WHOLE_GROUP);
        if rest != 0 {
            self.each_lane::<SIZE>(rest, move |lane, index| values[lane] = value(&memory[index]));
        }
    }

    #[inline(always)]
    fn store<const SIZE: usize, W: Word>(
        &self,
        memory: &mut [[u8; SIZE]],
        values: &Lanes<W>,
        [_, continued]: [Mask; 2],
    ) {
        // Where lanes overlap, the last one wins, so groups cannot overtake single lanes.
        let continued = groups(continued);
        if continued * WHOLE_GROUP != self.lanes {
            return self.each_lane::<SIZE>(self.lanes, move |lane, index| {
                write(&mut memory[index], 0, SIZE, values[lane].raw());
            });
        }
        for first in set_bits(continued) {
            let eight = values.as_chunks::<GROUP>().0[first / GROUP];
            let memory = &mut memory[self.shape.offset(first) as usize / SIZE..][..GROUP];
            for lane in 0..GROUP {
                write(&mut memory[lane], 0, SIZE, eight[lane].raw());
            }
        }
    }

    #[inline(never)]
    fn update<const SIZE: usize>(
        &self,
        atomic: &Atomic,
        registers: &mut Registers,
        bytes: &mut [u8],
    ) {
        let (memory, _) = bytes.as_chunks_mut::<SIZE>();
        let (b, c) = (registers.read(atomic.operands[0]), registers.read(atomic.operands[1]));
        let mut olds = [0; WARP_SIZE];
        self.each_lane::<SIZE>(self.lanes, |lane, index| {
            if atomic.is_system_wide {
                let update = |old| (atomic.update)(old, b[lane], c[lane]);
                if let Some(old) = host_atomics::update(&mut memory[index], update) {
                    return olds[lane] = old;
                }
            }
            olds[lane] = read(&memory[index], 0, SIZE);
            write(&mut memory[index], 0, SIZE, (atomic.update)(olds[lane], b[lane], c[lane]));
        });
        self.op.values.iter().for_each(|&reg| registers.write(reg, self.lanes, olds));
    }

    /// The lanes that the next one repeats, and those whose value the next one's follows.
    #[inline(always)]
    fn orderly(&self, elements: usize) -> [Mask; 2] {
        match (self.stride, elements) {
            (0, 1) => [self.shape.repeated, self.shape.continued],
            (0, _) => [self.shape.repeated, 0],
            _ => [0, 0],
        }
    }

    /// Visits lanes in order, each with its index among values of `SIZE` bytes.
    #[inline(never)]
    fn each_lane<const SIZE: usize>(self, lanes: Mask, mut visit: impl FnMut(usize, usize)) {
        let Self { shape, stride, .. } = self;
        if lanes == Mask::MAX && stride == 0 {
            (0..WARP_SIZE).for_each(|lane| visit(lane, shape.offset(lane) as usize / SIZE));
        } else {
            for lane in set_bits(lanes).map(|lane| lane % WARP_SIZE) {
                visit(lane, (shape.offset(lane) as usize + lane * stride) / SIZE);
            }
        }
    }
}

#[inline(always)]
fn in_order<T, W: Word, const N: usize>(memory: &[T], value: impl Fn(&T) -> W) -> [W; N] {
    let (memory, mut values) = (&memory[..N], [W::from_raw(0); N]);
    for lane in 0..N {
        values[lane] = value(&memory[lane]);
    }
    values
}

/// The first lanes of the groups whose lanes, all but the last, are in `joined`.
#[inline(always)]
fn groups(joined: Mask) -> Mask {
    const FIRSTS: Mask = Mask::MAX / WHOLE_GROUP;
    const LASTS: Mask = FIRSTS << (GROUP - 1);
    // Adding one to a group carries into its last lane only through a full run.
    (((joined & !LASTS) + FIRSTS) & LASTS) >> (GROUP - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::shape::Shapes;
    use crate::registers::{Extent, each};
    use crate::types::{StateSpace, Type};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use trace::{Coalescer, RunRecorder, Space};
    use units::VirtAddr;

    fn steps(lines: (&trace::EncodedLines, u64)) -> Vec<u8> {
        let mut recorder = RunRecorder::default();
        recorder.access(0, (AccessKind::Load, Space::Global), lines);
        recorder.bytes().to_vec()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_warp_moves_and_touches_what_its_lanes_would_alone(
            ty in prop::sample::select(vec!["s8", "u16", "u32", "s32", "u64"]),
            (wide, stores) in any::<(bool, bool)>(),
            lanes in prop_oneof![Just(Mask::MAX), Just(0xff00_ffff), 1..Mask::MAX],
            // Each group of lanes has its own start and stride.
            rows in prop::array::uniform4((0..40u64, prop::sample::select(vec![0, 1, 1, 1, 7]))),
            shifts in prop::collection::vec(prop::sample::select(vec![0, 3, 128, 131]), 6),
        ) {
            let (ty, mut extent) = (Type::parse(ty).unwrap(), Extent::default());
            let (base, value) = (extent.add(true), extent.add(wide || ty.bits == 64));
            let kind = if stores { AccessKind::Store } else { AccessKind::Load };
            let (space, size, values) = (StateSpace::Global, ty.bytes(), vec![value]);
            let op = MemoryOp {
                sharing: crate::program::Sharing::Private, role: crate::program::Role::None,
                space, base, ty, values, kind,
                offset: 0, parameter: false, bytes: size, atomic: None, poll: None,
            };
            let (mut shapes, mut coalescer) = (Shapes::default(), Coalescer::default());
            for shift in shifts {
                let addrs = each(|lane| {
                    let (start, stride) = rows[lane / GROUP];
                    (shift + start + stride * (lane % GROUP) as u64) * u64::from(size)
                });
                let mut registers = Registers::new(extent);
                registers.write(base, Mask::MAX, addrs);
                registers.write(value, Mask::MAX, each(|lane| !(lane as u64)));
                let mut bytes: Vec<_> = (0..2048u32).map(|n| (n * 37 + n / 256) as u8).collect();
                let (mut alone, mut their_bytes) = (registers.clone(), bytes.clone());
                for lane in set_bits(lanes) {
                    let (index, size) = (addrs[lane] as usize, size as usize);
                    match stores {
                        true => write(&mut their_bytes, index, size, alone.lane(value, lane)),
                        false => alone.set_lane(value, lane, ty.extend(read(&bytes, index, size))),
                    }
                    coalescer.add(VirtAddr(addrs[lane]), size as u64);
                }
                let their_steps = steps((coalescer.finish(), 0));

                let (shape, _, lowest) = shapes.find((&op, 0, space), &registers, lanes).unwrap();
                let transfer = Transfer { op: &op, lanes, shape, stride: 0 };
                transfer.run(&mut registers, &mut bytes[lowest as usize..]);
                prop_assert_eq!(registers.read::<u64>(value), alone.read::<u64>(value));
                prop_assert_eq!(bytes, their_bytes);
                prop_assert_eq!(steps(shape.lines(lowest, &mut coalescer)), their_steps);
            }
        }
    }
}
