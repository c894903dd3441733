//! Executes a warp's load, store or atomic, and records what it touched.

use super::memory::{Spaces, read};
use super::shape::Shapes;
use super::transfer::Transfer;
use crate::program::{LaneFault, MemoryOp};
use crate::registers::{Lanes, Mask, Registers, lanes_where};
use crate::simd;
use crate::types::StateSpace;
use trace::{AccessKind, OpClass, Space, WarpRecorder};
use units::set_bits;

pub(super) struct Access<'a> {
    pub op: &'a MemoryOp,
    pub timing: &'a trace::Instruction,
    pub registers: &'a mut Registers,
    pub recorder: &'a mut WarpRecorder,
    pub shapes: &'a mut Shapes,
}

impl Access<'_> {
    #[inline(always)]
    pub fn run(&mut self, spaces: &mut Spaces<'_, '_, '_>, lanes: Mask) -> Result<(), LaneFault> {
        if self.op.parameter && self.parameter(&spaces.launch.parameters, lanes).is_some() {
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
        self.recorder.execute_on_chip(self.timing, OpClass::Constant, 1);
        Some(())
    }

    /// Serves lanes that are aligned and within one space and one allocation, or else does nothing.
    #[inline(always)]
    fn together(&mut self, spaces: &mut Spaces<'_, '_, '_>, lanes: Mask) -> Option<()> {
        simd::run(
            #[inline(always)]
            move || {
                let Self { op, timing, registers, recorder, shapes } = self;
                let (shape, space, lowest) = shapes.find(op, registers, lanes)?;
                let (bytes, stride) = spaces.span(space, lowest, shape.reach + op.bytes)?;
                Transfer { op, lanes, shape, stride }.run(registers, bytes);
                match on_chip(space) {
                    Some(OpClass::Shared) => {
                        recorder.execute_on_chip(timing, OpClass::Shared, shape.passes(lowest));
                    }
                    Some(class) => recorder.execute_on_chip(timing, class, 1),
                    None => {
                        let (lines, origin) = shape.lines(lowest, &mut spaces.launch.coalescer);
                        let space =
                            if space == StateSpace::Local { Space::Local } else { Space::Global };
                        recorder.access_at(timing, (op.kind, space), lines, origin);
                    }
                }
                Some(())
            },
        )
    }

    /// Serves lanes that have passed their checks, but lie in several allocations.
    fn one_by_one(&mut self, spaces: &mut Spaces<'_, '_, '_>, space: StateSpace, lanes: Mask) {
        let Self { op, timing, registers, recorder, shapes } = self;
        for lanes in set_bits(lanes).map(|lane| 1 << lane) {
            let (shape, _, addr) = shapes.find(op, registers, lanes).expect("it is aligned");
            let (bytes, stride) = spaces.span(space, addr, op.bytes).expect("it is in bounds");
            Transfer { op, lanes, shape, stride }.run(registers, bytes);
            shape.coalesce(addr, &mut spaces.launch.coalescer);
        }
        match on_chip(space) {
            Some(class) => recorder.execute_on_chip(timing, class, 1),
            None => recorder.access(timing, op.kind, Space::Global, &spaces.launch.coalescer),
        }
        spaces.launch.coalescer.clear();
    }

    /// Serves the lanes of each space in turn.
    #[cold]
    fn apart(&mut self, spaces: &mut Spaces<'_, '_, '_>, mut rest: Mask) -> Result<(), LaneFault> {
        let place = |lane| self.op.locate(self.registers.lane(self.op.base, lane));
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
    ) -> Result<(), LaneFault> {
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
        mut fault: LaneFault,
    ) -> Result<(), LaneFault> {
        let loads = matches!(self.op.kind, AccessKind::Load | AccessKind::UncachedLoad);
        if !loads || strays >> fault.lane & 1 == 0 {
            return Err(fault);
        }
        if let Err(advice) = spaces.launch.services.stray_load() {
            fault.problem += &format!("; {advice}");
            return Err(fault);
        }
        self.op.values.iter().for_each(|&reg| self.registers.fill(reg, strays, 0));
        if lanes == strays {
            self.recorder.execute(self.timing);
            return Ok(());
        }
        self.in_space(spaces, space, addrs, lanes & !strays)
    }
}

/// How an access counts, if it does not leave the core.
#[inline(always)]
fn on_chip(space: StateSpace) -> Option<OpClass> {
    match space {
        StateSpace::Frame => Some(OpClass::Simple),
        StateSpace::Param | StateSpace::Constant => Some(OpClass::Constant),
        StateSpace::Shared => Some(OpClass::Shared),
        StateSpace::Generic | StateSpace::Global | StateSpace::Local => None,
    }
}
