//! Matrices and scalars in device memory.

use crate::console::fatal;
use crate::runtime::Runtime;
use half::{bf16, f16};
use ndarray::{Array2, NdFloat};
use trace::model::Region;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Half,
    BFloat,
    Single,
    Double,
    Int8,
    Int32,
}

#[derive(Clone, Copy)]
pub struct View {
    /// Of the first element.
    pub addr: u64,
    pub element: Element,
    /// Rows and columns, and the elements between them.
    pub shape: [usize; 2],
    pub strides: [i64; 2],
}

/// One in device memory is read only when its routine runs.
#[derive(Clone, Copy)]
pub enum Scalar {
    Value(f64),
    OnDevice(View),
}

impl Element {
    /// From a `cudaDataType`.
    pub fn of(code: u32) -> Option<Self> {
        Some(match code {
            0 => Self::Single,
            1 => Self::Double,
            2 => Self::Half,
            3 => Self::Int8,
            10 => Self::Int32,
            14 => Self::BFloat,
            _ => return None,
        })
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::Int8 => 1,
            Self::Half | Self::BFloat => 2,
            Self::Single | Self::Int32 => 4,
            Self::Double => 8,
        }
    }

    #[inline]
    pub fn read(self, bytes: &[u8]) -> f64 {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("its view has been checked")
        }
        match self {
            Self::Half => f16::from_le_bytes(first(bytes)).into(),
            Self::BFloat => bf16::from_le_bytes(first(bytes)).into(),
            Self::Single => f32::from_le_bytes(first(bytes)).into(),
            Self::Double => f64::from_le_bytes(first(bytes)),
            Self::Int8 => i8::from_le_bytes(first(bytes)).into(),
            Self::Int32 => i32::from_le_bytes(first(bytes)).into(),
        }
    }

    #[inline]
    pub fn write(self, value: f64, bytes: &mut [u8]) {
        let mut put = |new: &[u8]| bytes[..new.len()].copy_from_slice(new);
        match self {
            Self::Half => put(&f16::from_f64(value).to_le_bytes()),
            Self::BFloat => put(&bf16::from_f64(value).to_le_bytes()),
            Self::Single => put(&(value as f32).to_le_bytes()),
            Self::Double => put(&value.to_le_bytes()),
            Self::Int8 => put(&(value.round_ties_even() as i8).to_le_bytes()),
            Self::Int32 => put(&(value as i32).to_le_bytes()),
        }
    }
}

impl View {
    /// Column by column.
    pub fn matrix(addr: u64, element: Element, shape: [usize; 2], leading: i64) -> Self {
        Self { addr, element, shape, strides: [1, leading] }
    }

    /// One column. As in BLAS, with a negative increment it starts at its far end.
    pub fn vector(addr: u64, element: Element, length: usize, increment: i64) -> Self {
        let back = (length as i64 - 1).max(0) * increment.min(0) * element.bytes() as i64;
        let addr = addr.wrapping_add_signed(-back);
        Self { addr, element, shape: [length, 1], strides: [increment, 0] }
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// So many elements further on.
    pub fn shifted(self, elements: i64) -> Self {
        let bytes = elements.wrapping_mul(self.element.bytes() as i64);
        Self { addr: self.addr.wrapping_add_signed(bytes), ..self }
    }

    pub(super) fn is_empty(self) -> bool {
        self.shape.contains(&0)
    }

    /// Its lowest address, and the bytes from there to its end.
    pub(super) fn extent(self) -> (u64, u64) {
        let reach =
            |axis: usize| (self.shape[axis] as i64 - 1).max(0).saturating_mul(self.strides[axis]);
        let elements =
            reach(0).unsigned_abs().saturating_add(reach(1).unsigned_abs()).saturating_add(1);
        let lowest = self.shifted(reach(0).min(0).saturating_add(reach(1).min(0))).addr;
        (lowest, elements.saturating_mul(self.element.bytes()))
    }

    pub(super) fn region(self, is_written: bool) -> Option<Region> {
        let dimensions = [0, 1].map(|it| [self.shape[it] as u64, self.strides[it].unsigned_abs()]);
        Region::of(self.extent().0, self.element.bytes(), &dimensions, is_written)
    }

    /// A GPU would fault, or would corrupt another array.
    pub(super) fn check(self, runtime: &Runtime, routine: &str) {
        let (addr, bytes) = self.extent();
        if !self.is_empty() && runtime.heap.owner(addr, bytes).is_none() {
            fatal(format!(
                "{routine}: an operand's {bytes} bytes at {addr:#x} are not within one allocation"
            ));
        }
    }

    pub(super) fn read<T: NdFloat>(self, runtime: &mut Runtime) -> Array2<T> {
        if self.is_empty() {
            return Array2::zeros(self.shape);
        } else if self.strides[0].abs() < self.strides[1].abs() {
            return self.transposed().read(runtime).reversed_axes();
        }
        let (lowest, bytes) = self.extent();
        let bytes = runtime.arena.slice(lowest, bytes);
        Array2::from_shape_fn(self.shape, |place| {
            cast(self.element.read(&bytes[self.offset(lowest, place)..]))
        })
    }

    pub(super) fn write<T: NdFloat>(self, runtime: &mut Runtime, values: &Array2<T>) {
        let (lowest, bytes) = self.extent();
        for (place, value) in values.indexed_iter() {
            let bytes = &mut runtime.arena.slice(lowest, bytes)[self.offset(lowest, place)..];
            self.element.write(value.to_f64().unwrap_or(f64::NAN), bytes);
        }
    }

    fn offset(self, lowest: u64, (row, column): (usize, usize)) -> usize {
        let elements = row as i64 * self.strides[0] + column as i64 * self.strides[1];
        (self.shifted(elements).addr - lowest) as usize
    }
}

impl Scalar {
    pub(super) fn read<T: NdFloat>(self, runtime: &mut Runtime) -> T {
        match self {
            Self::Value(value) => cast(value),
            Self::OnDevice(view) => view.read(runtime)[[0, 0]],
        }
    }

    /// Where it is zero, BLAS does not read what it scales.
    pub(super) fn scale<T: NdFloat>(self, runtime: &mut Runtime, view: View) -> Array2<T> {
        let factor: T = self.read(runtime);
        if factor.is_zero() { Array2::zeros(view.shape) } else { view.read::<T>(runtime) * factor }
    }

    pub(super) fn is_zero(self) -> bool {
        matches!(self, Self::Value(0.0))
    }

    pub(super) fn view(self) -> Option<View> {
        if let Self::OnDevice(view) = self { Some(view) } else { None }
    }
}

pub(super) fn cast<T: NdFloat>(value: f64) -> T {
    T::from(value).expect("a float converts to any other")
}
