//! Device calls and their stack.

use super::memory::Spaces;
use super::paths::{Activation, Path, Paths, group_by};
use crate::program::{
    Action, Call, Callee, FRAME_ALIGN, LaneFault, Outcome, Parameter, Program, Routine,
};
use crate::registers::{Mask, Reg, Registers};
use units::set_bits;

pub(super) fn call(
    call: &Call,
    path: Path,
    paths: &mut Paths,
    registers: &mut Registers,
    spaces: &mut Spaces<'_, '_, '_>,
) -> Outcome {
    let program = spaces.launch.program;
    let caller = &program.routines[call.caller];
    let first = path.lanes.trailing_zeros() as usize;
    let routine = match call.callee {
        Callee::Routine(routine) => routine,
        Callee::Pointer(pointer) => {
            let targets = group_by(path.lanes, |lane| registers.lane(pointer, lane));
            let &[(address, _)] = &targets[..] else {
                paths.split(path, path.pc + 1, targets.iter().map(|&(_, lanes)| (path.pc, lanes)));
                return Ok(());
            };
            let found = program.routines.iter().rposition(|routine| routine.address == address);
            let problem = format!("call to {address:#x}, which is no function of this module");
            found.filter(|&index| index > 0).ok_or(LaneFault { lane: first, problem })?
        }
        Callee::Provided(_) => unreachable!("the warp calls those itself"),
    };
    let callee = &program.routines[routine];
    let saved = if callee.recursive {
        registers.save(callee.registers.clone())
    } else {
        Registers::default()
    };
    for lane in set_bits(path.lanes) {
        let outer = registers.lane(caller.frame, lane) as u32;
        let inner = reserve(program, caller, registers, lane, callee.frame_bytes.into())?;
        copy(
            stack(program, spaces.local, lane),
            (outer, &call.arguments),
            (inner, &callee.arguments),
        );
        registers.set_lane(callee.frame, lane, inner.into());
        callee.allocated.inspect(|&allocated| registers.set_lane(allocated, lane, 0));
    }
    paths.call(path, callee.entry, Activation { call: path.pc, routine, saved });
    Ok(())
}

pub(super) fn finish(
    activation: &Activation,
    lanes: Mask,
    program: &Program,
    registers: &mut Registers,
    local: &mut [u8],
) {
    let Action::Call(call) = &program.code[activation.call as usize].action else { return };
    let callee = &program.routines[activation.routine];
    let inner = registers.read::<u32>(callee.frame);
    registers.restore(callee.registers.start, &activation.saved, lanes);
    for lane in set_bits(lanes) {
        let outer = registers.lane(program.routines[call.caller].frame, lane) as u32;
        copy(stack(program, local, lane), (inner[lane], &callee.results), (outer, &call.results));
    }
}

pub(super) fn alloca(
    program: &Program,
    routine: &Routine,
    [to, bytes]: [Reg; 2],
    registers: &mut Registers,
    lanes: Mask,
) -> Outcome {
    let Some(allocated) = routine.allocated else { return Ok(()) };
    for lane in set_bits(lanes) {
        let bytes =
            registers.lane(bytes, lane).min(u32::MAX.into()).next_multiple_of(FRAME_ALIGN.into());
        let start = reserve(program, routine, registers, lane, bytes)?;
        registers.set_lane(allocated, lane, registers.lane(allocated, lane) + bytes);
        registers.set_lane(to, lane, start.into());
    }
    Ok(())
}

/// The end of a routine's part of the stack, if `bytes` more fit there.
fn reserve(
    program: &Program,
    routine: &Routine,
    registers: &Registers,
    lane: usize,
    bytes: u64,
) -> Outcome<u32> {
    let allocated = routine.allocated.map_or(0, |reg| registers.lane(reg, lane));
    let end = registers.lane(routine.frame, lane) + u64::from(routine.frame_bytes) + allocated;
    if end + bytes > program.local_bytes.into() {
        let problem = format!("the stack of {} bytes overflowed", program.local_bytes);
        return Err(LaneFault { lane, problem });
    }
    Ok(end as u32)
}

fn stack<'a>(program: &Program, local: &'a mut [u8], lane: usize) -> &'a mut [u8] {
    &mut local[lane * program.local_bytes as usize..][..program.local_bytes as usize]
}

/// Copies parameters from one frame to another.
fn copy(stack: &mut [u8], from: (u32, &[Parameter]), to: (u32, &[Parameter])) {
    for (source, target) in from.1.iter().zip(to.1) {
        let start = (from.0 + source.offset) as usize;
        let bytes = source.bytes.min(target.bytes) as usize;
        stack.copy_within(start..start + bytes, (to.0 + target.offset) as usize);
    }
}
