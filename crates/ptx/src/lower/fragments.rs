//! `ldmatrix`, `stmatrix` and `movmatrix`, which move 8 by 8 matrices of 16-bit elements.
//!
//! In a register, the lanes hold such a matrix row by row. In memory, each of eight lanes names a row.

use super::decoder::Decoder;
use super::mma::fragment;
use crate::program::{Action, Exchange, Gather, Row};
use crate::registers::{Lanes, Mask, each};
use crate::types::{StateSpace, Type};
use trace::{AccessKind, OpClass, WARP_SIZE};

const SIDE: usize = 8;

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Action> {
    ["sync", "aligned", "m8n8"].iter().all(|word| d.flag(word)).then_some(())?;
    d.ty().filter(|ty| ty.bits == 16)?;
    let transposes = d.flag("trans");
    let arrange = move |matrix| if transposes { transposed(matrix) } else { matrix };
    let (kind, names, address) = match (d.name, d.operands) {
        ("ldmatrix", [names, address]) => (AccessKind::Load, names, address),
        ("stmatrix", [address, names]) => (AccessKind::Store, names, address),
        _ => {
            d.class = OpClass::Shuffle;
            let (to, [from]) = d.registers(Type::U32).filter(|_| d.name == "movmatrix")?;
            return Some(Action::Collective {
                members: d.linker.constant(Mask::MAX.into(), false),
                exchange: Exchange::aligned(Box::new(move |registers, lanes| {
                    registers.write(to, lanes, arrange(registers.read(from)));
                })),
            });
        }
    };
    let count = d.one_of(&["x1", "x2", "x4"])?[1..].parse().ok()?;
    let symbol = d.bracketed(address)?;
    let matrices = fragment(d, names, Type::U32, count, kind == AccessKind::Load)?;
    let space = d.take(StateSpace::parse).unwrap_or(symbol.space);
    d.class = OpClass::Shared;
    Some(Gather::action(kind, move |registers, lanes, port| {
        // A result may take the address's register.
        let addrs = each(|lane| symbol.at(registers, lane));
        for (index, &reg) in matrices.iter().enumerate() {
            let mut matrix = match kind {
                AccessKind::Load => [0; WARP_SIZE],
                _ => arrange(registers.read(reg)),
            };
            for (lane, words) in (index * SIDE..).zip(matrix.as_chunks_mut::<4>().0) {
                let row: &mut Row = port.row(lane, space, addrs[lane])?;
                for (word, bytes) in words.iter_mut().zip(row.as_chunks_mut().0) {
                    match kind {
                        AccessKind::Load => *word = u32::from_le_bytes(*bytes),
                        _ => *bytes = word.to_le_bytes(),
                    }
                }
            }
            if kind == AccessKind::Load {
                registers.write_fitting(reg, lanes, arrange(matrix));
            }
        }
        Ok(())
    }))
}

fn transposed(matrix: Lanes<u32>) -> Lanes<u32> {
    let at = |row: usize, column: usize| matrix[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    each(|lane| at(lane % 4 * 2, lane / 4) | at(lane % 4 * 2 + 1, lane / 4) << 16)
}
