//! Executes a warp's load, store or atomic, and records what it touched.

use super::memory::{Spaces, read};
use super::shape::Shapes;
use super::transfer::Transfer;
use super::{Launch, State};
use crate::program::{LaneFault, MemoryOp, Outcome, Pc};
use crate::registers::{Lanes, Mask, Registers, lanes_where};
use crate::simd;
use crate::types::StateSpace;
use trace::{AccessKind, OpClass, RunRecorder, Space};
use units::set_bits;

pub(super) struct Access<'a> {
    pub op: &'a MemoryOp,
    pub pc: Pc,
    pub registers: &'a mut Registers,
    pub recorder: &'a mut RunRecorder,
    pub shapes: &'a mut Shapes,
}

impl Access<'_> {
    #[inline(always)]
    pub fn run(&mut self, spaces: &mut Spaces<'_, '_, '_>, lanes: Mask) -> Outcome {
        if self.op.parameter && self.parameter(&spaces.launch.state.parameters, lanes).is_some() {
            return Ok(());
        }
        self.together(spaces, lanes).map_or_else(|| self.apart(spaces, lanes), Ok)
    }

    /// Loads a parameter once for all lanes, or else does nothing.
    #[inline(always)]
    fn parameter(&mut self, parameters: &[u8], lanes: Mask) -> Option<()> {
        let (op, size) = (self.op, self.op.bytes as usize);
        let bytes = parameters
            .get(op.offset as usize..)
            .filter(|_| op.offset as usize & (size - 1) == 0)?;
        let value = match (size, bytes.len()) {
            (8, 8..) => read(bytes, 0, 8),
            (4, 4..) => op.ty.extend(read(bytes, 0, 4)),
            _ => return None,
        };
        self.registers.fill(op.values[0], lanes, value);
        Some(())
    }

    /// Serves lanes that are aligned and within one space and one allocation, or else does nothing.
    #[inline(always)]
    fn together(&mut self, spaces: &mut Spaces<'_, '_, '_>, lanes: Mask) -> Option<()> {
        // The two common spaces each get code of their own, with no test of the space left in it.
        match self.op.space {
            StateSpace::Global => simd::run(
                #[inline(always)]
                move || self.through(StateSpace::Global, spaces, lanes),
            ),
            StateSpace::Shared => simd::run(
                #[inline(always)]
                move || self.through(StateSpace::Shared, spaces, lanes),
            ),
            other => simd::run(
                #[inline(always)]
                move || self.through(other, spaces, lanes),
            ),
        }
    }

    #[inline(always)]
    fn through(
        &mut self,
        stated: StateSpace,
        spaces: &mut Spaces<'_, '_, '_>,
        lanes: Mask,
    ) -> Option<()> {
        let (op, pc) = (self.op, self.pc);
        let (shape, space, lowest) = self.shapes.find((op, pc, stated), self.registers, lanes)?;
        let (bytes, stride) = spaces.span(space, lowest, shape.reach + op.bytes)?;
        Transfer { op, lanes, shape, stride }.run(self.registers, bytes);
        let Launch { global, state: State { coalescer, counts, .. }, .. } = spaces.launch;
        if let Some(class) = space.on_chip() {
            let passes = if class == OpClass::Shared { shape.passes(lowest) } else { 1 };
            // Otherwise it takes the time that its instruction says.
            if passes > 1 || space != stated {
                self.recorder.on_chip(pc, class, passes);
            }
        } else if space == StateSpace::Local {
            self.recorder.access(pc, (op.kind, Space::Local), shape.lines(lowest, coalescer));
        } else {
            counts.global_bytes +=
                u64::from((op.bytes * lanes.count_ones()).min(shape.reach + op.bytes));
            let lines = shape.lines(global.recorded(lowest), coalescer);
            counts.global_lines += lines.0.count();
            self.recorder.access(pc, (op.kind, Space::Global), lines);
        }
        Some(())
    }

    /// Serves lanes that have passed their checks, but lie in several allocations.
    fn one_by_one(&mut self, spaces: &mut Spaces<'_, '_, '_>, space: StateSpace, lanes: Mask) {
        let Self { op, pc, registers, recorder, shapes } = self;
        for lanes in set_bits(lanes).map(|lane| 1 << lane) {
            let (shape, _, addr) =
                shapes.find((op, *pc, op.space), registers, lanes).expect("it is aligned");
            let (bytes, stride) = spaces.span(space, addr, op.bytes).expect("it is in bounds");
            Transfer { op, lanes, shape, stride }.run_any(registers, bytes);
            shape.coalesce(spaces.launch.global.recorded(addr), &mut spaces.launch.state.coalescer);
        }
        let lines = spaces.launch.state.coalescer.finish();
        if space == StateSpace::Global {
            recorder.access(*pc, (op.kind, Space::Global), (lines, 0));
        }
    }

    /// Serves the lanes of each space in turn.
    #[cold]
    fn apart(&mut self, spaces: &mut Spaces<'_, '_, '_>, mut rest: Mask) -> Outcome {
        let place = |lane| self.op.locate(self.op.space, self.registers.lane(self.op.base, lane));
        let places: Lanes<_> = std::array::from_fn(place);
        while let Some(first) = set_bits(rest).next() {
            let space = places[first].0;
            let group = rest & lanes_where(|lane| places[lane].0 == space);
            self.in_space(spaces, space, &places.map(|(_, addr)| addr), group)?;
            rest &= !group;
        }
        Ok(())
    }

    fn in_space(
        &mut self,
        spaces: &mut Spaces<'_, '_, '_>,
        space: StateSpace,
        addrs: &Lanes<u64>,
        lanes: Mask,
    ) -> Outcome {
        let size = self.op.bytes.into();
        let check = |lane| spaces.check(space, lane, addrs[lane], size);
        if let Err(fault) = set_bits(lanes).try_for_each(check) {
            let strays = spaces.strays(space, addrs, lanes, size);
            return self.without_strays(spaces, space, addrs, [lanes, strays], fault);
        }
        if self.together(spaces, lanes).is_none() {
            self.one_by_one(spaces, space, lanes);
        }
        Ok(())
    }

    /// Many programs load a halo from beyond an array and then discard it, which a GPU lets pass.
    fn without_strays(
        &mut self,
        spaces: &mut Spaces<'_, '_, '_>,
        space: StateSpace,
        addrs: &Lanes<u64>,
        [lanes, strays]: [Mask; 2],
        fault: LaneFault,
    ) -> Outcome {
        let loads = matches!(self.op.kind, AccessKind::Load | AccessKind::UncachedLoad);
        if !loads || strays >> fault.lane & 1 == 0 {
            return Err(fault);
        }
        let unmapped = set_bits(strays).find(|&lane| !spaces.is_mapped(space, addrs[lane]));
        if let Err(advice) = spaces.launch.services.allow_stray_load(unmapped.is_none()) {
            let size = self.op.bytes.into();
            let worst =
                unmapped.and_then(|lane| spaces.check(space, lane, addrs[lane], size).err());
            let mut fault = worst.unwrap_or(fault);
            fault.problem += &format!("; {advice}");
            return Err(fault);
        }
        let Launch { program, services, state, .. } = spaces.launch;
        if state.strays.insert(self.pc) {
            // An unrolled loop has many instructions for one line.
            let line = program.source_line(self.pc);
            services.note_stray_load(&line.unwrap_or_else(|| program.place(self.pc)));
        }
        set_bits(strays).for_each(|lane| self.load_what_is_there(spaces, space, lane, addrs[lane]));
        if lanes == strays {
            self.recorder.on_chip(self.pc, OpClass::Simple, 1);
            return Ok(());
        }
        self.in_space(spaces, space, addrs, lanes & !strays)
    }

    /// A wide load may start within its array. The bytes beyond are zero.
    fn load_what_is_there(
        &mut self,
        spaces: &mut Spaces<'_, '_, '_>,
        space: StateSpace,
        lane: usize,
        addr: u64,
    ) {
        let size = u64::from(self.op.ty.bytes());
        for (element, &reg) in (0..).zip(&self.op.values) {
            let append = |value: u64, index: u64| {
                let addr = addr.wrapping_add(element * size + index);
                let is_there = spaces.check(space, lane, addr, 1).is_ok();
                value << 8
                    | if is_there { spaces.checked(space, lane, addr, 1)[0].into() } else { 0 }
            };
            self.registers.set_lane(reg, lane, self.op.ty.extend((0..size).rev().fold(0, append)));
        }
    }
}
