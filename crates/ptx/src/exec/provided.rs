//! The device functions that the runtime provides.

use super::PrintArg;
use super::memory::{Spaces, write};
use crate::program::{Call, LaneFault, Outcome, Provided};
use crate::types::{StateSpace, window};

/// Calls one for one lane, whose frame starts at `frame`.
pub(super) fn call(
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
        let (addr, size) = (frame + u64::from(result.offset), result.bytes);
        write(spaces.checked(StateSpace::Frame, lane, addr, size.into()), 0, size as usize, value);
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
