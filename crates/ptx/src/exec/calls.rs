//! Device calls, and the functions that the runtime provides.

use super::PrintArg;
use super::memory::{Spaces, write};
use super::paths::{Activation, Path, Paths, group_by};
use crate::program::{
    Action, Call, Callee, FRAME_ALIGN, LaneFault, Parameter, Program, Provided, Routine,
};
use crate::registers::{Mask, Reg, Registers};
use crate::types::window;
use units::set_bits;

type Outcome<T = ()> = Result<T, LaneFault>;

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
        Callee::Provided(function) => {
            for lane in set_bits(path.lanes) {
                provided(function, call, lane, registers.lane(caller.frame, lane), spaces)?;
            }
            paths.ready.push(path.at(path.pc + 1));
            return Ok(());
        }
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

fn provided(
    function: Provided,
    call: &Call,
    lane: usize,
    frame: u64,
    spaces: &mut Spaces<'_, '_, '_>,
) -> Outcome {
    let mut arguments = Vec::new();
    for place in &call.arguments {
        let size = if place.bytes < 8 { 4 } else { 8 };
        arguments.push(spaces.peek(lane, window::LOCAL + frame + u64::from(place.offset), size)?);
    }
    let fault = |problem| Err(LaneFault { lane, problem });
    let value = match function {
        Provided::Printf => printf(spaces, lane, arguments[0], arguments[1])?,
        Provided::Malloc => spaces.launch.services.malloc(arguments[0]).unwrap_or(0),
        Provided::Free if arguments[0] == 0 || spaces.launch.services.free(arguments[0]) => 0,
        Provided::Free => {
            return fault(format!("free of {:#x}, which malloc did not give", arguments[0]));
        }
        Provided::AssertFail => {
            let condition = text(spaces, lane, arguments[0])?;
            return fault(format!("assertion failed: {}", String::from_utf8_lossy(&condition)));
        }
    };
    if let Some(result) = call.results.first().filter(|result| result.bytes <= 8) {
        let stack = stack(spaces.launch.program, spaces.local, lane);
        write(stack, frame as usize + result.offset as usize, result.bytes as usize, value);
    }
    Ok(())
}

/// Gives the number of arguments, as the device's `printf` does.
fn printf(
    spaces: &mut Spaces<'_, '_, '_>,
    lane: usize,
    format: u64,
    mut next: u64,
) -> Outcome<u64> {
    let format = text(spaces, lane, format)?;
    let (mut rest, mut count) = (&format[..], 0);
    let mut argument = |spaces: &mut Spaces<'_, '_, '_>, size: u64| {
        next = next.wrapping_add(size - 1) / size * size + size;
        count += 1;
        spaces.peek(lane, next - size, size)
    };
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        spaces.launch.services.print(&rest[..start], None);
        rest = &rest[start..];
        let modifier = |byte: &&u8| b"#-+ .*0123456789hlzjt".contains(byte);
        let end = 1 + rest[1..].iter().take_while(modifier).count();
        let Some(&conversion) = rest.get(end) else { break };
        let mut piece = Vec::new();
        for &byte in &rest[..=end] {
            match byte {
                b'*' => piece.extend((argument(spaces, 4)? as i32).to_string().bytes()),
                _ => piece.push(byte),
            }
        }
        let long = piece.iter().any(|byte| b"lzjtp".contains(byte));
        let value = match conversion {
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'c' | b'p' => {
                Some(PrintArg::Integer(argument(spaces, if long { 8 } else { 4 })?))
            }
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => {
                Some(PrintArg::Double(f64::from_bits(argument(spaces, 8)?)))
            }
            b's' if !long => Some(PrintArg::Text(match argument(spaces, 8)? {
                0 => b"(null)".to_vec(),
                addr => text(spaces, lane, addr)?,
            })),
            _ => None,
        };
        spaces.launch.services.print(if conversion == b'%' { b"%" } else { &piece }, value);
        rest = &rest[end + 1..];
    }
    spaces.launch.services.print(rest, None);
    Ok(count)
}

fn text(spaces: &mut Spaces<'_, '_, '_>, lane: usize, addr: u64) -> Outcome<Vec<u8>> {
    let bytes = (addr..=u64::MAX).map(|addr| spaces.peek(lane, addr, 1).map(|byte| byte as u8));
    bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
}
