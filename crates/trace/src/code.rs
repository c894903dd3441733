//! A kernel's instructions, as far as their timing needs them. A trace holds each kernel's once.

use crate::varint;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// They are numbered below this.
    pub registers: u32,
    /// PTX, which an assembler would still change, and not machine code.
    pub is_virtual: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub class: OpClass,
    pub reads: Operands<3>,
    pub writes: Operands<1>,
}

/// Registers, by any dense numbering. The recorder looks at `N` without counting them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operands<const N: usize> {
    /// Each is one more than its number, or else [`NO_REGISTER`].
    pub(crate) usual: [u32; N],
    pub(crate) further: Option<Box<[u32]>>,
}

pub(crate) const NO_REGISTER: u32 = 0;

macro_rules! classes {
    ($($(#[$meta:meta])* $name:ident,)*) => {
        /// Traces store a class by its place here, so a new one goes last.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum OpClass { $($(#[$meta])* $name,)* }

        impl OpClass {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

classes! {
    /// Comparisons, selections, logic and whatever has no other class.
    #[default]
    Simple,
    /// A copy of a register, perhaps of another width, or logic on predicates.
    Move,
    /// A load of a kernel's parameter.
    Parameter,
    ShiftLeft,
    /// To or from a floating-point type.
    Convert,
    Branch,
    Barrier,
    Shuffle,
    IntAdd,
    IntMinMax,
    IntMul,
    IntMad,
    IntDiv,
    F32Add,
    F32MinMax,
    F32Fma,
    F32Div,
    F32DivApproximate,
    /// An approximate root, reciprocal, sine, exponential or logarithm.
    Special,
    /// A root or a reciprocal that is rounded correctly.
    F32Root,
    F64Arithmetic,
    F64MinMax,
    F64Div,
    F64Root,
    /// 4,096 multiply-adds of half precision.
    Tensor,
    /// It always hits the constant cache.
    Constant,
    Shared,
    /// These four reach global or local memory, whose time the machine decides.
    Load,
    /// Of memory that the kernel never writes.
    ReadOnlyLoad,
    /// Or an atomic, or a load that must see other threads' stores.
    Store,
    /// An asynchronous copy from global to shared memory.
    Copy,
    /// Half and a quarter of [`Self::Tensor`].
    TensorHalf,
    TensorQuarter,
}

const MAX_REGISTERS: u64 = 1 << 22;

impl Code {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![self.is_virtual.into()];
        varint::put(&mut bytes, self.registers.into());
        for Instruction { class, reads, writes } in &self.instructions {
            bytes.push(*class as u8);
            for registers in [Vec::from_iter(reads.iter()), Vec::from_iter(writes.iter())] {
                varint::put(&mut bytes, registers.len() as u64);
                registers.into_iter().for_each(|register| varint::put(&mut bytes, register.into()));
            }
        }
        bytes
    }

    pub(crate) fn decode(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        let is_virtual = varint::take_byte(bytes)? != 0;
        let registers = varint::take(bytes).filter(|&count| count <= MAX_REGISTERS)?;
        let list = |bytes: &mut &[u8]| -> Option<Vec<u32>> {
            let count = varint::take(bytes)?;
            let register = |_| varint::take(bytes).filter(|&it| it < registers).map(|it| it as u32);
            (0..count).map(register).collect()
        };
        let mut instructions = Vec::new();
        while let Some(class) = varint::take_byte(bytes) {
            let class = *OpClass::ALL.get(usize::from(class))?;
            let reads = list(bytes)?.into();
            instructions.push(Instruction { class, reads, writes: list(bytes)?.into() });
        }
        Some(Self { instructions, registers: registers as u32, is_virtual })
    }
}

impl<const N: usize> Operands<N> {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let all = self.usual.iter().chain(self.further.iter().flatten());
        all.filter_map(|operand| operand.checked_sub(1))
    }
}

impl Instruction {
    #[inline(always)]
    pub(crate) fn for_each_operand(&self, mut visit: impl FnMut(usize)) {
        let ([a, b, c], [result]) = (self.reads.usual, self.writes.usual);
        for operand in [a, b, c, result] {
            visit(operand as usize);
        }
        if self.reads.further.is_some() | self.writes.further.is_some() {
            for &operand in self.reads.further.iter().chain(&self.writes.further).flatten() {
                visit(operand as usize);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn for_each_result(&self, mut visit: impl FnMut(usize)) {
        visit(self.writes.usual[0] as usize);
        if let Some(further) = &self.writes.further {
            further.iter().for_each(|&result| visit(result as usize));
        }
    }
}

impl<const N: usize> Default for Operands<N> {
    fn default() -> Self {
        Self { usual: [NO_REGISTER; N], further: None }
    }
}

impl<const N: usize> FromIterator<u32> for Operands<N> {
    fn from_iter<I: IntoIterator<Item = u32>>(registers: I) -> Self {
        let mut operands = registers.into_iter().map(|register| register + 1).fuse();
        let usual = std::array::from_fn(|_| operands.next().unwrap_or(NO_REGISTER));
        Self { usual, further: Some(operands.collect::<Box<_>>()).filter(|all| !all.is_empty()) }
    }
}

impl<const N: usize, R: AsRef<[u32]>> From<R> for Operands<N> {
    fn from(registers: R) -> Self {
        registers.as_ref().iter().copied().collect()
    }
}
