//! `wmma`. PTX leaves the layout of a fragment open.
//!
//! Here the lanes hold a matrix's elements in order, an equal share each, and registers beyond a
//! share repeat it. The order is that of memory for A and B, and row by row for an accumulator.

use super::decoder::Decoder;
use super::formats::{narrow, widen};
use super::rounding::NEAREST;
use crate::program::{Action, Exchange, Gather};
use crate::registers::{Mask, Reg, Registers};
use crate::syntax::Operand;
use crate::types::{Kind, StateSpace, Type};
use trace::{AccessKind, OpClass, WARP_SIZE};
use units::set_bits;

/// A matrix, spread over the registers of a warp.
struct Fragment {
    registers: Vec<Reg>,
    ty: Type,
    elements: usize,
}

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Action> {
    while d.one_of(&["sync", "aligned"]).is_some() {}
    let shape = d.take(|word| match word {
        "m16n16k16" => Some([16, 16, 16]),
        "m32n8k16" => Some([32, 8, 16]),
        "m8n32k16" => Some([8, 32, 16]),
        "m8n8k32" => Some([8, 8, 32]),
        "m8n8k128" => Some([8, 8, 128]),
        _ => None,
    })?;
    match d.one_of(&["load", "store", "mma"])? {
        "mma" => multiply(d, shape),
        "load" => transfer(d, shape, AccessKind::Load),
        _ => transfer(d, shape, AccessKind::Store),
    }
}

fn transfer(d: &mut Decoder<'_, '_>, [m, n, k]: [usize; 3], kind: AccessKind) -> Option<Action> {
    let (names, address, stride) = match (kind, d.operands) {
        (AccessKind::Load, [names, Operand::Address(address), rest @ ..])
        | (AccessKind::Store, [Operand::Address(address), names, rest @ ..]) => {
            (names, address.first()?, rest.first())
        }
        _ => return None,
    };
    let (matrix, by_column) = (d.one_of(&["a", "b", "c", "d"])?, by_column(d)?);
    let (rows, columns) = match matrix {
        "a" => (m, k),
        "b" => (k, n),
        _ => (m, n),
    };
    let ty = d.ty().or_else(|| d.take(sub_byte))?;
    let fragment = Fragment::decode(d, names, ty, rows * columns, kind == AccessKind::Load)?;
    let line = if by_column { rows } else { columns };
    let stride = match stride {
        Some(stride) => d.source(stride, Type::U32)?,
        None => d.linker.constant(line as u64, false),
    };
    let symbol = d.address(address)?;
    let space = d.take(StateSpace::parse).unwrap_or(symbol.space);
    let transposed = by_column && matches!(matrix, "c" | "d");
    // Elements that follow each other in memory move a word at a time.
    let unit = Some(if transposed { ty.bits } else { 32 }).filter(|&bits| bits >= 8)?;
    Some(Gather::action(kind, move |registers, lanes, port| {
        for lane in set_bits(lanes) {
            let base = registers.lane(symbol.base, lane).wrapping_add_signed(symbol.offset);
            let (stride, size) = (registers.lane(stride, lane) as u32, u64::from(unit / 8));
            for (index, &reg) in fragment.registers.iter().enumerate() {
                let mut word = 0;
                for shift in (0..32).step_by(unit as usize) {
                    let bit = (lane * fragment.share() + index % fragment.share()) * 32 + shift;
                    let element = bit / ty.bits as usize;
                    let (major, minor) = match transposed {
                        true => (element % columns, element / columns),
                        false => (element / line, element % line),
                    };
                    let offset =
                        (major as u64 * u64::from(stride) + minor as u64) * u64::from(ty.bits);
                    let addr = base.wrapping_add(offset / 8);
                    if kind == AccessKind::Store {
                        port.store(lane, space, addr, size, registers.lane(reg, lane) >> shift)?;
                    } else {
                        word |= port.load(lane, space, addr, size)? << shift;
                    }
                }
                if kind == AccessKind::Load {
                    registers.set_lane(reg, lane, word);
                }
            }
        }
        Ok(())
    }))
}

fn multiply(d: &mut Decoder<'_, '_>, [m, n, k]: [usize; 3]) -> Option<Action> {
    d.class = OpClass::Tensor;
    let (a_by_column, b_by_column) = (by_column(d)?, by_column(d)?);
    let [d_type, a_type, b_type, c_type] = match (&d.types.clone()[..], d.take(sub_byte)) {
        (&[d_type, c_type], Some(a_type)) => [d_type, a_type, d.take(sub_byte)?, c_type],
        (&[d_type, c_type], None) => [d_type, Type::F16, Type::F16, c_type],
        (all, _) => all.try_into().ok()?,
    };
    let (differing, saturate) = (d.flag("xor") && d.flag("popc"), d.flag("satfinite"));
    let [to, a, b, c] = d.operands else { return None };
    let a = Fragment::decode(d, a, a_type, m * k, false)?;
    let b = Fragment::decode(d, b, b_type, k * n, false)?;
    let c = Fragment::decode(d, c, c_type, m * n, false)?;
    let to = Fragment::decode(d, to, d_type, m * n, true)?;
    let compute = Box::new(move |registers: &mut Registers, lanes| {
        let (a, b, mut sums) = (a.read(registers), b.read(registers), c.read(registers));
        for (index, sum) in sums.iter_mut().enumerate() {
            let (row, column) = (index / n, index % n);
            for inner in 0..k {
                let a = a[if a_by_column { inner * m + row } else { row * k + inner }];
                let b = b[if b_by_column { column * k + inner } else { inner * n + column }];
                *sum += if differing { (a - b).abs() } else { a * b };
            }
        }
        to.write(registers, lanes, |index| match d_type.is_integer() {
            true if saturate => d_type.saturate(sums[index] as i128),
            true => sums[index] as i64 as u64,
            false => narrow(d_type, sums[index], NEAREST),
        });
    });
    let members = d.linker.constant(Mask::MAX.into(), false);
    Some(Action::Collective { members, exchange: Exchange::aligned(compute) })
}

fn by_column(d: &mut Decoder<'_, '_>) -> Option<bool> {
    Some(d.one_of(&["row", "col"])? == "col")
}

pub fn sub_byte(name: &str) -> Option<Type> {
    Some(match name {
        "s4" => Type { kind: Kind::Signed, bits: 4 },
        "u4" => Type { kind: Kind::Unsigned, bits: 4 },
        "s2" => Type { kind: Kind::Signed, bits: 2 },
        "u2" => Type { kind: Kind::Unsigned, bits: 2 },
        "b1" => Type { kind: Kind::Unsigned, bits: 1 },
        _ => return None,
    })
}

impl Fragment {
    fn decode<'a>(
        d: &mut Decoder<'_, 'a>,
        names: &'a Operand,
        ty: Type,
        elements: usize,
        written: bool,
    ) -> Option<Self> {
        let Operand::Vector(names) = names else { return None };
        let word = if ty.bits == 32 { ty } else { Type::U32 };
        let register = |name| if written { d.destination(name) } else { d.source(name, word) };
        let fragment =
            Self { registers: names.iter().map(register).collect::<Option<_>>()?, ty, elements };
        let whole = ty.bits <= 32 && (elements * ty.bits as usize).is_multiple_of(32 * WARP_SIZE);
        (whole && fragment.share() <= fragment.registers.len()).then_some(fragment)
    }

    /// The words of the matrix that each lane holds.
    fn share(&self) -> usize {
        self.elements * self.ty.bits as usize / 32 / WARP_SIZE
    }

    fn read(&self, registers: &Registers) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.elements);
        for lane in 0..WARP_SIZE {
            for &reg in &self.registers[..self.share()] {
                let word = registers.lane(reg, lane);
                let parts = (0..32).step_by(self.ty.bits as usize).map(|shift| word >> shift);
                values.extend(parts.map(|bits| match self.ty.is_integer() {
                    true => self.ty.extend(bits) as i64 as f64,
                    false => widen(self.ty, bits, false),
                }));
            }
        }
        values
    }

    fn write(&self, registers: &mut Registers, lanes: Mask, element: impl Fn(usize) -> u64) {
        let per_word = 32 / self.ty.bits as usize;
        for lane in set_bits(lanes) {
            for (index, &reg) in self.registers[..self.share()].iter().enumerate() {
                let first = (lane * self.share() + index) * per_word;
                let append = |word: u64, index| word << self.ty.bits | element(index);
                registers.set_lane(reg, lane, (first..first + per_word).rfold(0, append));
            }
        }
    }
}
