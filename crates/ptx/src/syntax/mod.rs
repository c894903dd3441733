//! PTX as it is written. Nothing here knows what an instruction means.

mod lexer;
mod link;
mod parser;

pub use link::link;
pub use parser::parse;

use crate::types::{StateSpace, Type};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Debug, Default)]
pub struct Source {
    pub variables: Vec<Variable>,
    /// Those that have a body.
    pub functions: Vec<Function>,
    /// The names of source files, by the numbers that `.loc` uses.
    pub files: FxHashMap<u32, String>,
    /// The variables and functions that other files cannot see.
    pub private: FxHashSet<String>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// Its file's place among those that were linked.
    pub file: usize,
    pub is_kernel: bool,
    pub returns: Vec<Variable>,
    pub parameters: Vec<Variable>,
    /// From `.maxntid` or `.reqntid`.
    pub max_threads: Option<u64>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// Absent for a register.
    pub space: Option<StateSpace>,
    /// Absent for types that the executor lacks.
    pub ty: Option<Type>,
    pub align: u64,
    /// Zero for an array of open size.
    pub bytes: u64,
    /// True for `%r<n>`, which declares numbered registers.
    pub numbered: bool,
    pub managed: bool,
    pub initialiser: Vec<Operand>,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Open,
    Close,
    Declare(Variable),
    Label(String),
    /// A label on a `.branchtargets` list.
    Targets(String, Vec<Operand>),
    Instruction(Instruction),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub guard: Option<Operand>,
    /// With its modifiers, as in `ld.global.f32`.
    pub opcode: String,
    /// Absent if they could not be read, which matters only if the instruction runs.
    pub operands: Option<Vec<Operand>>,
    pub place: Place,
    /// Registers that it waits for, besides its operands.
    pub awaits: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub ptx_line: u32,
    /// The file's number and the line in it.
    pub source: Option<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, variable, function or label, plus an offset.
    Name(String, i64),
    Integer(i64),
    F32(u32),
    F64(f64),
    Not(Box<Operand>),
    /// `-a`
    Minus(String),
    /// `a|b`
    Both(Box<Operand>, Box<Operand>),
    /// `{a, b}`
    Vector(Vec<Operand>),
    /// `(a, b)`
    List(Vec<Operand>),
    /// `[a]`, or `[a, b]` for a texture
    Address(Vec<Operand>),
    /// In an initialiser, the generic address of a variable, plus an offset.
    Generic(String, i64),
    /// In an initialiser, `0xff00(a)`: the byte of `a` at this shift.
    Byte(u32, Box<Operand>),
}

impl Operand {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name, 0) => Some(name),
            _ => None,
        }
    }

    /// A constant's bits in the given type.
    pub fn literal(&self, ty: Type) -> Option<u64> {
        use crate::types::Kind::{Float, Predicate};
        Some(match (self, ty.kind, ty.bits) {
            (&Self::Integer(value), Predicate, _) => u64::from(value != 0).wrapping_neg(),
            (&Self::Integer(value), Float, 32) => (value as f32).to_bits().into(),
            (&Self::Integer(value), Float, 64) => (value as f64).to_bits(),
            (&Self::Integer(value), ..) => value as u64,
            (&Self::F32(bits), Float, 64) => f64::from(f32::from_bits(bits)).to_bits(),
            (&Self::F32(bits), ..) => bits.into(),
            (&Self::F64(value), _, 64) => value.to_bits(),
            (&Self::F64(value), _, 32) => (value as f32).to_bits().into(),
            _ => return None,
        })
    }
}
