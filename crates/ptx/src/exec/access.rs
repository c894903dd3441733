//! Executes a warp's load, store or atomic, and records what it touched.

use super::memory::{Spaces, read, write};
use crate::program::{LaneFault, MemoryOp};
use crate::registers::{Lanes, Mask, Registers, each};
use crate::types::StateSpace;
use trace::{AccessKind, Coalescer, OpClass, Space, WarpRecorder, bank_passes};
use units::{VirtAddr, set_bits};

pub(super) struct Access<'a> {
    pub op: &'a MemoryOp,
    pub timing: &'a trace::Instruction,
    pub registers: &'a mut Registers,
    pub recorder: &'a mut WarpRecorder,
    pub coalescer: &'a mut Coalescer,
}

impl Access<'_> {
    pub fn run(&mut self, spaces: &mut Spaces<'_, '_, '_>, lanes: Mask) -> Result<(), LaneFault> {
        let (base, offset) = (self.registers.read::<u64>(self.op.base), self.op.offset);
        let addrs = match self.op.base.wide || self.op.space != StateSpace::Shared {
            true => each(|lane| base[lane].wrapping_add_signed(offset)),
            false => each(|lane| (base[lane] as u32).wrapping_add(offset as u32).into()),
        };
        if self.op.space != StateSpace::Generic {
            return self.in_space(spaces, self.op.space, &addrs, lanes);
        }
        let mut rest = lanes;
        while let Some(first) = set_bits(rest).next() {
            let space = StateSpace::of(addrs[first]);
            let alike = set_bits(rest).filter(|&lane| StateSpace::of(addrs[lane]) == space);
            let group = alike.fold(0, |mask, lane| mask | 1 << lane);
            let within = each(|lane| addrs[lane].wrapping_sub(space.window()));
            self.in_space(spaces, space, &within, group)?;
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
        let size = u64::from(self.op.ty.bytes()) * self.op.values.len().max(1) as u64;
        let (bytes, indices) = match spaces.resolve(space, addrs, lanes, size) {
            Ok(found) => found,
            Err(fault) => {
                let strays = spaces.strays(space, addrs, lanes, size);
                return self.without_strays(spaces, space, addrs, [lanes, strays], fault);
            }
        };
        match self.op.ty.bytes() {
            1 => self.transfer::<1>(bytes, &indices, lanes),
            2 => self.transfer::<2>(bytes, &indices, lanes),
            4 => self.transfer::<4>(bytes, &indices, lanes),
            _ => self.transfer::<8>(bytes, &indices, lanes),
        }
        self.record(space, addrs, lanes, size);
        Ok(())
    }

    /// Many programs load a halo from beyond an array and then discard it, which a GPU lets pass.
    #[cold]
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

    fn transfer<const SIZE: usize>(
        &mut self,
        bytes: &mut [u8],
        indices: &Lanes<usize>,
        lanes: Mask,
    ) {
        let Self { op, registers, .. } = self;
        if let Some(atomic) = &op.atomic {
            for lane in set_bits(lanes) {
                let old = read(bytes, indices[lane], SIZE);
                let [b, c] = atomic.operands.map(|reg| registers.lane(reg, lane));
                write(bytes, indices[lane], SIZE, (atomic.update)(old, b, c));
                op.values.iter().for_each(|&reg| registers.set_lane(reg, lane, old));
            }
            return;
        }
        for (element, &reg) in op.values.iter().enumerate() {
            let index = |lane: usize| indices[lane] + element * SIZE;
            if op.kind == AccessKind::Store {
                let values = registers.read::<u64>(reg);
                set_bits(lanes).for_each(|lane| write(bytes, index(lane), SIZE, values[lane]));
                continue;
            }
            let mut values = [0; 32];
            if lanes == Mask::MAX {
                values = each(|lane| read(bytes, index(lane), SIZE));
            } else {
                set_bits(lanes).for_each(|lane| values[lane] = read(bytes, index(lane), SIZE));
            }
            if op.ty.is_signed() {
                values = each(|lane| op.ty.extend(values[lane]));
            }
            registers.write(reg, lanes, values);
        }
    }

    fn record(&mut self, space: StateSpace, addrs: &Lanes<u64>, lanes: Mask, size: u64) {
        let Self { op, timing, recorder, coalescer, .. } = self;
        let active = || set_bits(lanes).map(|lane| addrs[lane]);
        coalescer.clear();
        match space {
            StateSpace::Frame => return recorder.execute_on_chip(timing, OpClass::Simple, 1),
            StateSpace::Param | StateSpace::Constant => {
                return recorder.execute_on_chip(timing, OpClass::Constant, 1);
            }
            StateSpace::Shared => {
                return recorder.execute_on_chip(
                    timing,
                    OpClass::Shared,
                    bank_passes(addrs, lanes),
                );
            }
            StateSpace::Local => {
                set_bits(lanes).for_each(|lane| coalescer.add_local(lane, addrs[lane], size));
                return recorder.access(timing, op.kind, Space::Local, coalescer);
            }
            _ if op.atomic.is_some() => {
                active().for_each(|addr| coalescer.add_atomic(VirtAddr(addr), size))
            }
            _ => {
                let mut run = 0..0;
                for addr in active() {
                    if addr == run.end {
                        run.end += size;
                    } else if !run.contains(&addr) {
                        coalescer.add(VirtAddr(run.start), run.end - run.start);
                        run = addr..addr + size;
                    }
                }
                coalescer.add(VirtAddr(run.start), run.end - run.start);
            }
        }
        recorder.access(timing, op.kind, Space::Global, coalescer);
    }
}
