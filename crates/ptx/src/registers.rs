//! A warp's registers, each as an array of 32 lanes.

use std::ops::{BitAnd, BitOr, Not, Range};
use trace::WARP_SIZE;

/// A set of lanes.
pub type Mask = u32;
pub type Lanes<T> = [T; WARP_SIZE];

/// A register of 64 bits if it is wide, or else of 32. Predicates are 0 or all ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reg {
    /// Among the registers of its width.
    pub index: u32,
    pub wide: bool,
}

/// How many registers there are of each width.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    narrow: u32,
    wide: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Registers {
    narrow: Vec<Aligned<u32>>,
    wide: Vec<Aligned<u64>>,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Aligned<W: Copy>(Lanes<W>);

/// What one lane of a register holds.
pub trait Word:
    Lane<Word = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self>
{
    /// Each bit of a byte as a word. Were these computed, the compiler would blend with masked
    /// stores, which are very slow on AMD's processors.
    const SPREADS: &'static [[Self; 8]; 256];
    fn file(registers: &Registers) -> &[Aligned<Self>];
    fn file_mut(registers: &mut Registers) -> &mut [Aligned<Self>];
}

/// A type that a register can be read as.
pub trait Lane: Copy + Send + Sync + 'static {
    type Word: Word;
    const WIDE: bool = size_of::<Self>() == 8;
    fn from_raw(raw: u64) -> Self;
    fn raw(self) -> u64;

    #[inline(always)]
    fn at(words: &Lanes<impl Word>, lane: usize) -> Self {
        Self::from_raw(words[lane].raw())
    }
}

macro_rules! words {
    ($($ty:ty: $file:ident),*) => {$(
        impl Word for $ty {
            const SPREADS: &'static [[Self; 8]; 256] = &{
                let (mut table, mut entry) = ([[0; 8]; 256], 0);
                while entry < 8 * 256 {
                    let (byte, bit) = (entry / 8, entry % 8);
                    table[byte][bit] = ((byte >> bit & 1) as Self).wrapping_neg();
                    entry += 1;
                }
                table
            };
            #[inline(always)]
            fn file(registers: &Registers) -> &[Aligned<Self>] { &registers.$file }
            #[inline(always)]
            fn file_mut(registers: &mut Registers) -> &mut [Aligned<Self>] { &mut registers.$file }
        }
    )*};
}

words!(u32: narrow, u64: wide);

macro_rules! lanes {
    ($($ty:ty, $word:ty: |$raw:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Lane for $ty {
            type Word = $word;
            #[inline(always)]
            fn from_raw($raw: u64) -> Self { $from }
            #[inline(always)]
            fn raw(self) -> u64 { let $value = self; $to }
        }
    )*};
}

lanes! {
    u16, u32: |raw| raw as u16, |value| value.into();
    i16, u32: |raw| raw as i16, |value| value as u64;
    u32, u32: |raw| raw as u32, |value| value.into();
    i32, u32: |raw| raw as i32, |value| value as u64;
    u64, u64: |raw| raw, |value| value;
    i64, u64: |raw| raw as i64, |value| value as u64;
    f32, u32: |raw| f32::from_bits(raw as u32), |value| value.to_bits().into();
    f64, u64: |raw| f64::from_bits(raw), |value| value.to_bits();
    bool, u32: |raw| raw as u32 != 0, |value| u64::from(value).wrapping_neg();
}

impl Extent {
    pub fn add(&mut self, wide: bool) -> Reg {
        let count = if wide { &mut self.wide } else { &mut self.narrow };
        Reg { index: std::mem::replace(count, *count + 1), wide }
    }
}

impl Registers {
    pub fn new(extent: Extent) -> Self {
        Self {
            narrow: vec![Aligned::default(); extent.narrow as usize],
            wide: vec![Aligned::default(); extent.wide as usize],
        }
    }

    /// A register that is known to have the width of `T`.
    #[inline(always)]
    pub fn view<T: Lane>(&self, reg: Reg) -> &Lanes<T::Word> {
        &T::Word::file(self)[reg.index as usize].0
    }

    #[inline(always)]
    pub fn view_mut<T: Lane>(&mut self, reg: Reg) -> &mut Lanes<T::Word> {
        &mut T::Word::file_mut(self)[reg.index as usize].0
    }

    /// Writes a register that is known to have the width of `T`.
    #[inline(always)]
    pub fn write_fitting<T: Lane>(&mut self, reg: Reg, lanes: Mask, values: Lanes<T>) {
        let old = self.view_mut::<T>(reg);
        blend(
            old,
            lanes,
            &each(
                #[inline(always)]
                |lane| T::Word::from_raw(values[lane].raw()),
            ),
        );
    }

    #[inline(always)]
    pub fn read<T: Lane>(&self, reg: Reg) -> Lanes<T> {
        if reg.wide {
            let words = self.view::<u64>(reg);
            each(|lane| T::at(words, lane))
        } else {
            let words = self.view::<u32>(reg);
            each(|lane| T::at(words, lane))
        }
    }

    #[inline(always)]
    pub fn write<T: Lane>(&mut self, reg: Reg, lanes: Mask, values: Lanes<T>) {
        if reg.wide {
            self.write_fitting(reg, lanes, each(|lane| values[lane].raw()));
        } else {
            self.write_fitting(reg, lanes, each(|lane| values[lane].raw() as u32));
        }
    }

    #[inline(always)]
    pub fn fill(&mut self, reg: Reg, lanes: Mask, value: u64) {
        if reg.wide {
            self.write_fitting(reg, lanes, [value; WARP_SIZE]);
        } else {
            self.write_fitting(reg, lanes, [value as u32; WARP_SIZE]);
        }
    }

    #[inline(always)]
    pub fn lane(&self, reg: Reg, lane: usize) -> u64 {
        if reg.wide { self.view::<u64>(reg)[lane] } else { self.view::<u32>(reg)[lane].into() }
    }

    #[inline(always)]
    pub fn set_lane(&mut self, reg: Reg, lane: usize, value: u64) {
        if reg.wide {
            self.wide[reg.index as usize].0[lane] = value;
        } else {
            self.narrow[reg.index as usize].0[lane] = value as u32;
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn holding(&self, predicate: Reg) -> Mask {
        let values = self.view::<u32>(predicate);
        let mut lanes = 0;
        for (lane, value) in values.iter().enumerate() {
            lanes |= value & 1 << lane;
        }
        lanes
    }

    /// A copy of the registers that were added between two extents.
    pub fn save(&self, Range { start, end }: Range<Extent>) -> Self {
        Self {
            narrow: self.narrow[start.narrow as usize..end.narrow as usize].to_vec(),
            wide: self.wide[start.wide as usize..end.wide as usize].to_vec(),
        }
    }

    /// Copies saved registers back, for some lanes only.
    pub fn restore(&mut self, start: Extent, saved: &Self, lanes: Mask) {
        let narrow = self.narrow[start.narrow as usize..].iter_mut().zip(&saved.narrow);
        narrow.for_each(|(now, old)| blend(&mut now.0, lanes, &old.0));
        let wide = self.wide[start.wide as usize..].iter_mut().zip(&saved.wide);
        wide.for_each(|(now, old)| blend(&mut now.0, lanes, &old.0));
    }
}

/// Like `array::from_fn`, but always inlined, so that it takes its caller's vector width.
#[inline(always)]
pub fn each<T: Lane>(value: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::from_raw(0); WARP_SIZE];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// The lanes for which `test` is true.
#[inline(always)]
pub fn lanes_where(test: impl Fn(usize) -> bool) -> Mask {
    let mut lanes = 0;
    for lane in 0..WARP_SIZE {
        lanes |= Mask::from(test(lane)) << lane;
    }
    lanes
}

/// All ones in each of `lanes`, and 0 in the rest.
#[inline(always)]
pub fn spread<W: Word>(lanes: Mask) -> Lanes<W> {
    let mut all = [W::from_raw(0); WARP_SIZE];
    for (eight, byte) in all.as_chunks_mut().0.iter_mut().zip(lanes.to_le_bytes()) {
        *eight = W::SPREADS[usize::from(byte)];
    }
    all
}

/// Overwrites some lanes.
#[inline(always)]
fn blend<W: Word>(old: &mut Lanes<W>, lanes: Mask, new: &Lanes<W>) {
    if lanes == Mask::MAX {
        *old = *new;
    } else {
        let active = spread::<W>(lanes);
        for lane in 0..WARP_SIZE {
            old[lane] = old[lane] & !active[lane] | new[lane] & active[lane];
        }
    }
}
