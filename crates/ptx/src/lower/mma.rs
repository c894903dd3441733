//! `mma`, with the fragment layouts of the PTX manual's "Matrix multiply-accumulate operation".
//!
//! Four lanes form a group. Group `g` holds rows `g` and `g + 8` of A and of the sums, and column
//! `g` of B. Its lanes take turns along `k`, a register each, and hold two columns each of the sums.

use super::decoder::Decoder;
use super::formats::{half_to_single, narrow, widen};
use super::rounding::NEAREST;
use super::wmma::sub_byte;
use crate::compute::Compute;
use crate::program::{Action, Exchange};
use crate::registers::{Lane, Mask, Reg, Registers, each};
use crate::simd;
use crate::syntax::Operand;
use crate::types::{Kind, Type};
use trace::OpClass;

const COLUMNS: usize = 8;
const GROUP: usize = 4;

struct Operands {
    sums: Vec<Reg>,
    a: Vec<Reg>,
    b: Vec<Reg>,
    c: Vec<Reg>,
    /// 1 for eight rows, and 2 for sixteen.
    halves: usize,
}

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Action> {
    ["sync", "aligned", "row", "col"].iter().all(|word| d.flag(word)).then_some(())?;
    let (m, k) = d.take(|word| {
        let (m, k) = word.strip_prefix('m')?.split_once("n8k")?;
        Some((m.parse::<usize>().ok()?, k.parse::<usize>().ok()?))
    })?;
    let mut factor = || d.take(|word| sub_byte(word).or((word == "tf32").then_some(Type::F32)));
    let [sum_type, a_type, b_type, c_type] = match (factor(), factor(), &d.types[..]) {
        (Some(a), Some(b), &[sum, c]) => [sum, a, b, c],
        (None, None, all) => all.try_into().ok()?,
        _ => return None,
    };
    let per_register = (32 / a_type.bits as usize).max(1);
    let steps = k / (GROUP * per_register);
    let [sums, a, b, c] = d.operands else { return None };
    let halves = m / 8;
    let sum_registers = |ty: Type| if ty.bits == 16 { halves } else { 2 * halves };
    let operands = Operands {
        a: fragment(d, a, a_type, halves * steps, false)?,
        b: fragment(d, b, b_type, steps, false)?,
        c: fragment(d, c, c_type, sum_registers(c_type), false)?,
        sums: fragment(d, sums, sum_type, sum_registers(sum_type), true)?,
        halves,
    };
    if ![8, 16].contains(&m) || a_type.bits != b_type.bits || c_type.bits < 16 || sum_type.bits < 16
    {
        return None;
    }
    // A tensor core takes as long for as many bits of any type.
    d.class = match m * k * a_type.bits as usize {
        ..=2048 => OpClass::TensorQuarter,
        _ => OpClass::TensorHalf,
    };
    let single = f32::from_bits;
    let compute = match (a_type.kind, a_type.bits, [sum_type, c_type] == [Type::F32; 2]) {
        (Kind::Float, 16, true) => operands.in_single(2, half_to_single),
        (Kind::BFloat, 16, true) => operands.in_single(2, move |bits| single(bits << 16)),
        (Kind::Float, 32, true) => operands.in_single(1, move |bits| single(bits & !0x1fff)),
        _ => {
            let differs = d.one_of(&["xor", "and"]).filter(|_| d.flag("popc")) == Some("xor");
            operands.in_double([sum_type, a_type, b_type, c_type], differs, d.flag("satfinite"))
        }
    };
    let members = d.linker.constant(Mask::MAX.into(), false);
    Some(Action::Collective { members, exchange: Exchange::aligned(compute) })
}

/// So many registers, each as wide as the type needs.
pub fn fragment<'a>(
    d: &mut Decoder<'_, 'a>,
    names: &'a Operand,
    ty: Type,
    count: usize,
    is_written: bool,
) -> Option<Vec<Reg>> {
    let Operand::Vector(names) = names else { return None };
    let word = if ty.bits >= 32 { ty } else { Type::U32 };
    let register = |name| if is_written { d.destination(name) } else { d.source(name, word) };
    let registers: Vec<_> = names.iter().map(register).collect::<Option<_>>()?;
    let fits = registers.len() == count && registers.iter().all(|it| it.wide == (ty.bits == 64));
    fits.then_some(registers)
}

impl Operands {
    /// What language models spend their time in, so it is vectorised.
    fn in_single(
        self,
        per_register: usize,
        value: impl Fn(u32) -> f32 + Send + Sync + 'static,
    ) -> Compute {
        simd::boxed(
            #[inline(always)]
            move |registers, lanes| {
                let read = |reg, element: usize| {
                    let words = registers.view::<u32>(reg);
                    each(|lane| value(words[lane] >> (16 * element)))
                };
                let mut sums = [[[0.0; COLUMNS]; 8]; 2];
                for (index, &reg) in self.c.iter().enumerate() {
                    let values = registers.read::<f32>(reg);
                    let half = sums[index / 2].as_flattened_mut().as_chunks_mut::<2>().0;
                    half.iter_mut().zip(values).for_each(|(pair, value)| pair[index % 2] = value);
                }
                for (a, &b) in self.a.chunks(self.halves).zip(&self.b) {
                    for element in 0..per_register {
                        let b = read(b, element);
                        let b: [[f32; COLUMNS]; GROUP] =
                            std::array::from_fn(|k| std::array::from_fn(|n| b[GROUP * n + k]));
                        for (half, &a) in sums.iter_mut().zip(a) {
                            let a = read(a, element);
                            for (row, a) in half.iter_mut().zip(a.as_chunks::<GROUP>().0) {
                                let mut sum = *row;
                                for k in 0..GROUP {
                                    (0..COLUMNS).for_each(|n| sum[n] += a[k] * b[k][n]);
                                }
                                *row = sum;
                            }
                        }
                    }
                }
                for (index, &reg) in self.sums.iter().enumerate() {
                    let half = sums[index / 2].as_flattened();
                    registers.write_fitting(reg, lanes, each(|lane| half[2 * lane + index % 2]));
                }
            },
        )
    }

    /// Every other type's values and sums fit an `f64`.
    fn in_double(self, types: [Type; 4], differs: bool, saturates: bool) -> Compute {
        let [sum_type, a_type, b_type, c_type] = types;
        let per_register = |ty: Type| (32 / ty.bits as usize).max(1);
        let read = move |registers: &Registers, all: &[Reg], ty: Type, lane, index: usize| {
            let word = registers.lane(all[index / per_register(ty)], lane);
            let bits = word >> (index % per_register(ty) * ty.bits as usize);
            if ty.is_integer() { ty.extend(bits) as i64 as f64 } else { widen(ty, bits, false) }
        };
        Box::new(move |registers, lanes| {
            let each_step = per_register(a_type);
            let sum = |lane: usize, index: usize| {
                let column = 2 * (lane % GROUP) + index % 2;
                let mut sum = read(registers, &self.c, c_type, lane, index);
                for k in 0..self.b.len() * GROUP * each_step {
                    let (step, holder) = (k / each_step / GROUP, k / each_step % GROUP);
                    let in_a = (step * self.halves + index / 2) * each_step + k % each_step;
                    let in_b = step * each_step + k % each_step;
                    let a = read(registers, &self.a, a_type, lane / GROUP * GROUP + holder, in_a);
                    let b = read(registers, &self.b, b_type, column * GROUP + holder, in_b);
                    sum = if differs { sum + (a - b).abs() } else { a.mul_add(b, sum) };
                }
                match sum_type.is_integer() {
                    true if saturates => sum_type.saturate(sum as i128),
                    true => (sum as i64).raw(),
                    false => narrow(sum_type, sum, NEAREST),
                }
            };
            let word = |lane, index: usize| match per_register(sum_type) {
                1 => sum(lane, index),
                _ => sum(lane, 2 * index) | sum(lane, 2 * index + 1) << 16,
            };
            let words: Vec<_> =
                (0..self.sums.len()).map(|it| each(|lane| word(lane, it))).collect();
            self.sums.iter().zip(words).for_each(|(&reg, word)| registers.write(reg, lanes, word));
        })
    }
}
