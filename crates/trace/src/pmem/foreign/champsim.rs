//! ChampSim's binary traces, which have one record for each instruction and no header.

use super::dependences::{Dependences, Instruction};
use super::output::{Failure, Output};
use crate::TraceError;
use crate::pmem::EventKind;
use arrayvec::ArrayVec;
use std::io::{self, BufRead};
use std::path::Path;

/// A real loop unpacks to thousands of times its size. xz reaches 6,900 on one repeated record.
pub const MOST_RATIO: u64 = 6000;

/// A record has the PC and two flags for a branch, then the registers that it writes and reads,
/// and then the addresses. A place that is not used holds 0.
#[derive(Clone, Copy)]
pub struct Layout {
    bytes: usize,
    /// The places for registers that are written, and likewise for addresses.
    destinations: usize,
}

pub const STANDARD: Layout = Layout { bytes: 64, destinations: 2 };
/// It ends with two address-space numbers, which ChampSim's caches ignore.
pub const CLOUDSUITE: Layout = Layout { bytes: 96, destinations: 4 };

const FLAGS_AT: usize = 8;
const REGISTERS_AT: usize = 10;
const SOURCES: usize = 4;

pub fn copy(
    path: &Path,
    mut input: impl BufRead,
    layout: Layout,
    output: &mut Output,
) -> Result<(), TraceError> {
    let mut dependences = Dependences::default();
    let mut record = vec![0; layout.bytes];
    while !output.is_full() {
        let before = output.instructions();
        let refuse = |problem: &str| {
            let offset = before * layout.bytes as u64;
            TraceError::new(path, format!("record {}, at byte {offset}: {problem}", before + 1))
        };
        match read_record(&mut input, &mut record) {
            Ok(true) => {}
            Ok(false) => break,
            Err(error) => return Err(refuse(&format!("cannot read it: {error}"))),
        }
        let instruction = layout.decode(&record).ok_or_else(|| {
            refuse(&format!(
                "this is no instruction; the trace is damaged, or its records are not of {} bytes",
                layout.bytes
            ))
        })?;
        let distance = dependences.follow(&instruction);
        add(&instruction, distance, output).map_err(|failure| failure.at(refuse))?;
    }
    Ok(())
}

/// Tells whether there is one.
fn read_record(input: &mut impl BufRead, record: &mut [u8]) -> io::Result<bool> {
    if input.fill_buf()?.is_empty() {
        return Ok(false);
    }
    input.read_exact(record).map(|()| true).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the trace is cut short"),
        _ => error,
    })
}

fn add(instruction: &Instruction, distance: u32, output: &mut Output) -> Result<(), Failure> {
    output.advance(1)?;
    for &address in &instruction.loads {
        output.access(EventKind::Load, address, distance)?;
    }
    for &address in &instruction.stores {
        output.access(EventKind::Store, address, distance)?;
    }
    Ok(())
}

impl Layout {
    #[inline]
    fn decode(self, record: &[u8]) -> Option<Instruction<'_>> {
        let flags = &record[FLAGS_AT..REGISTERS_AT];
        if flags.iter().any(|&flag| flag > 1) || record.iter().all(|&byte| byte == 0) {
            return None;
        }
        let registers_end = REGISTERS_AT + self.destinations + SOURCES;
        let (writes, reads) = record[REGISTERS_AT..registers_end].split_at(self.destinations);
        let (words, _) = record[registers_end.next_multiple_of(8)..].as_chunks();
        let (stores, loads) = words[..self.destinations + SOURCES].split_at(self.destinations);
        Some(Instruction { reads, writes, loads: addresses(loads), stores: addresses(stores) })
    }
}

#[inline]
fn addresses(words: &[[u8; 8]]) -> ArrayVec<u64, 4> {
    words.iter().map(|&word| u64::from_le_bytes(word)).filter(|&address| address != 0).collect()
}
