//! Decodes the machine instructions that spill, and finds their places in the PTX.
//!
//! NVIDIA does not publish the encoding. These fields have been the same since Volta, and Mesa's
//! NAK compiler uses them too.

use crate::cubin::Function;
use ptx::Spill;
use std::collections::{BTreeMap, HashSet};

const LOAD_LOCAL: u32 = 0x983;
const STORE_LOCAL: u32 = 0x387;
/// The instructions after a load among which its first reader is sought.
const LOOK_AHEAD: usize = 256;
/// The PTX lines on each side that tell how often a line was unrolled.
const NEIGHBOURS: usize = 8;

pub fn place(function: &Function) -> Vec<Spill> {
    let spilling: HashSet<_> = function.spills.iter().collect();
    let mut instructions = BTreeMap::<u32, u32>::new();
    for (index, &line) in function.lines.iter().enumerate() {
        *instructions.entry(line).or_default() += u32::from(!spilling.contains(&index));
    }
    // In a loop that the assembler unrolled, one PTX line stands for every copy, and runs once for
    // each. So it keeps one copy's share of their loads, and of their stores.
    let mut shares = [0.5; 2];
    let mut keep = |spill: &Spill| {
        let share = &mut shares[usize::from(spill.is_store)];
        *share += 1.0 / f64::from(copies(&instructions, spill.line));
        let is_kept = *share >= 1.0;
        *share -= f64::from(is_kept);
        is_kept
    };
    function
        .spills
        .iter()
        .filter_map(|&index| decode(function, index))
        .filter(|it| keep(it))
        .collect()
}

/// Most PTX lines become one machine instruction, so the lower quartile counts the copies.
fn copies(instructions: &BTreeMap<u32, u32>, line: u32) -> u32 {
    let before = instructions.range(..line).rev().take(NEIGHBOURS);
    let near = before.chain(instructions.range(line..).take(NEIGHBOURS));
    let mut counts: Vec<_> = near.map(|(_, &count)| count.max(1)).collect();
    counts.sort_unstable();
    let own = instructions[&line].max(1);
    counts[counts.len() / 4].min(own)
}

fn decode(function: &Function, index: usize) -> Option<Spill> {
    let word = *function.code.get(index)?;
    let is_store = match field(word, 0, 12) {
        STORE_LOCAL => true,
        LOAD_LOCAL => false,
        _ => return None,
    };
    let registers = 1 << field(word, 73, 3).saturating_sub(4).min(2);
    let loaded = field(word, 16, 8)..field(word, 16, 8) + registers;
    let mut later = function.code.iter().zip(&function.lines).skip(index + 1).take(LOOK_AHEAD);
    let reader = later.find(|&(&word, _)| sources(word).any(|source| loaded.contains(&source)));
    Some(Spill {
        line: *function.lines.get(index)?,
        is_store,
        offset: field(word, 40, 23) / (4 * registers) * (4 * registers),
        bytes: 4 * registers,
        reader: reader.map(|(_, &line)| line).filter(|_| !is_store),
    })
}

/// The registers that an instruction may read. Its form says whether the second is a register.
fn sources(word: u128) -> impl Iterator<Item = u32> {
    let is_memory = field(word, 0, 9) >= 0x180;
    let second = (field(word, 9, 3) == 1).then_some(32);
    let third = (!is_memory).then_some(64);
    [Some(24), second, third].into_iter().flatten().map(move |start| field(word, start, 8))
}

fn field(word: u128, start: u32, bits: u32) -> u32 {
    (word >> start) as u32 & ((1 << bits) - 1)
}
