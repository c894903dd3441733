//! The device functions that the runtime provides.

use super::memory::{Spaces, write};
use super::{PrintArg, RuntimeCall, coordinates};
use crate::program::{Call, LaneFault, Outcome, Provided};
use crate::registers::{Lanes, Mask};
use crate::types::{StateSpace, window};
use trace::{Flag, RunEnding, RunRecorder};
use units::set_bits;

pub(super) struct Caller<'a> {
    pub call: &'a Call,
    /// Where each lane's frame starts.
    pub frames: Lanes<u64>,
    pub first_thread: u32,
}

/// What the lanes' calls to the device's runtime leave in the warp's record.
#[derive(Default)]
struct Marks {
    signals: Vec<(Flag, u32)>,
    awaited: Option<Flag>,
}

impl Caller<'_> {
    pub fn call(
        &self,
        function: Provided,
        lanes: Mask,
        recorder: &mut RunRecorder,
        spaces: &mut Spaces<'_, '_, '_>,
    ) -> Outcome {
        let mut marks = Marks::default();
        for lane in set_bits(lanes) {
            let value = self.call_for(function, lane, &mut marks, spaces)?;
            if let Some(result) = self.call.results.first().filter(|result| result.bytes <= 8) {
                let (addr, size) = (self.frames[lane] + u64::from(result.offset), result.bytes);
                let bytes = spaces.checked(StateSpace::Frame, lane, addr, size.into());
                write(bytes, 0, size as usize, value);
            }
        }
        recorder.mark_flags(RunEnding::Signal, &marks.signals);
        spaces.launch.state.flags.await_all(recorder, &Vec::from_iter(marks.awaited.zip(Some(1))));
        Ok(())
    }

    fn call_for(
        &self,
        function: Provided,
        lane: usize,
        marks: &mut Marks,
        spaces: &mut Spaces<'_, '_, '_>,
    ) -> Outcome<u64> {
        let arguments = self.arguments(lane, spaces)?;
        let fault = |problem| LaneFault { lane, problem };
        let thread = self.first_thread + lane as u32;
        let services = &mut *spaces.launch.services;
        match (function, &arguments[..]) {
            (Provided::Printf, &[format, list]) => printf(spaces, lane, format, list),
            (Provided::Malloc, &[bytes]) => Ok(services.malloc(bytes).unwrap_or(0)),
            (Provided::Free, &[addr]) if addr == 0 || services.free(addr) => Ok(0),
            (Provided::Free, &[addr]) => {
                Err(fault(format!("free of {addr:#x}, which malloc did not give")))
            }
            (Provided::AssertFail, &[condition, file, line, routine, _]) => {
                let mut read = |addr| {
                    text(spaces, lane, addr).map(|it| String::from_utf8_lossy(&it).into_owned())
                };
                let [condition, file, routine] = [read(condition)?, read(file)?, read(routine)?];
                let launch = &mut *spaces.launch;
                let [block, thread] = [
                    coordinates(launch.state.block, launch.grid.blocks),
                    coordinates(thread.into(), launch.grid.threads),
                ]
                .map(|[x, y, z]| format!("[{x},{y},{z}]"));
                // Programs' tests look for the words that CUDA prints.
                launch.services.assertion_failed(format!(
                    "{file}:{line}: {routine}: block: {block}, thread: {thread} \
                     Assertion `{condition}` failed."
                ));
                Err(fault(format!("assertion failed: {condition}")))
            }
            _ => {
                let block = spaces.launch.state.block;
                let call =
                    RuntimeCall { name: &self.call.name, arguments: &arguments, block, thread };
                let reply = services.call_runtime(call).map_err(fault)?;
                let (start, bytes) = reply.output;
                for (addr, byte) in (start..=u64::MAX).zip(bytes) {
                    let (space, addr) = StateSpace::Generic.resolve(addr);
                    spaces.check(space, lane, addr, 1)?;
                    spaces.checked(space, lane, addr, 1)[0] = byte;
                }
                marks.signals.extend(reply.signals.zip(Some(1)));
                marks.awaited = marks.awaited.or(reply.awaits);
                spaces.launch.state.must_pause |= reply.pauses;
                Ok(reply.value)
            }
        }
    }

    /// A `dim3` gives three.
    fn arguments(&self, lane: usize, spaces: &mut Spaces<'_, '_, '_>) -> Outcome<Vec<u64>> {
        let mut arguments = Vec::new();
        for place in &self.call.arguments {
            let size = if place.bytes == 8 { 8 } else { 4 };
            let start = window::LOCAL + self.frames[lane] + u64::from(place.offset);
            for addr in (start..start + u64::from(place.bytes)).step_by(size as usize) {
                arguments.push(spaces.peek(lane, addr, size)?);
            }
        }
        Ok(arguments)
    }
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
