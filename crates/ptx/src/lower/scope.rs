//! The names that one function declares, in its nested braces.

use super::temporaries::Temporaries;
use crate::program::{FRAME_ALIGN, Parameter, Pc};
use crate::registers::Reg;
use crate::syntax::{Function, Operand, Statement, Variable};
use crate::types::{StateSpace, Type};
use rustc_hash::FxHashMap;

pub struct Scope<'a> {
    pub frame: Reg,
    /// The routine's one return.
    pub exit: Pc,
    /// The registers met so far and their numbers, by the brace that declares them and their name.
    pub registers: FxHashMap<(usize, &'a str), (Reg, u32)>,
    /// Likewise for those of 128 bits, which are two of 64.
    pub pairs: FxHashMap<(usize, &'a str), ([Reg; 2], u32)>,
    pub temporaries: Temporaries<'a>,
    /// The carry flag, once an instruction needs it.
    pub carry: Option<(Reg, u32)>,
    /// Likewise, the count of bytes that `alloca` has taken.
    pub allocated: Option<Reg>,
    /// The open braces, outermost first: each one's number and the stack in use before it.
    braces: Vec<(usize, u32)>,
    opened: usize,
    names: FxHashMap<(usize, &'a str), Name<'a>>,
    stack: u32,
    deepest: u32,
}

#[derive(Clone, Copy)]
pub enum Name<'a> {
    /// With the brace that declares it.
    Register(usize, Option<Type>),
    /// `%r<n>`
    Numbered(usize, Option<Type>),
    KernelParameter(Parameter),
    /// A local variable or a function's parameter.
    Stack(Parameter),
    Shared(&'a Variable),
    Label(Pc),
    Targets(&'a [Operand]),
}

impl<'a> Scope<'a> {
    pub fn new(function: &'a Function, entry: Pc, frame: Reg) -> Self {
        let (mut names, mut braces, mut opened) = (FxHashMap::default(), vec![0], 0);
        let (mut pc, mut ends_in_return) = (entry, false);
        for statement in &function.body {
            let brace = braces.last().copied().unwrap_or(0);
            match statement {
                Statement::Open => (opened, _) = (opened + 1, braces.push(opened + 1)),
                Statement::Close => drop(braces.pop()),
                Statement::Label(label) => {
                    names.insert((brace, label.as_str()), Name::Label(pc));
                    ends_in_return = false;
                }
                Statement::Targets(label, targets) => {
                    names.insert((brace, label.as_str()), Name::Targets(targets));
                }
                Statement::Instruction(instruction) => {
                    pc += 1;
                    ends_in_return = instruction.opcode == "ret"
                        && instruction.guard.is_none()
                        && instruction.operands.is_some();
                }
                Statement::Declare(_) => {}
            }
        }
        let exit = pc - Pc::from(ends_in_return);
        let (registers, braces) = (FxHashMap::default(), vec![(0, 0)]);
        Self {
            frame,
            exit,
            registers,
            pairs: FxHashMap::default(),
            temporaries: Temporaries::new(function),
            carry: None,
            allocated: None,
            braces,
            opened: 0,
            names,
            stack: 0,
            deepest: 0,
        }
    }

    /// Lays out the arguments and the results.
    pub fn declare_parameters(
        &mut self,
        function: &'a Function,
    ) -> (Vec<Parameter>, Vec<Parameter>) {
        let name = if function.is_kernel { Name::KernelParameter } else { Name::Stack };
        let mut declare = |variable: &'a Variable| {
            let place = self.reserve(variable);
            self.names.insert((0, &variable.name), name(place));
            place
        };
        let arguments = function.parameters.iter().map(&mut declare).collect();
        let results = function.returns.iter().map(&mut declare).collect();
        if function.is_kernel {
            (self.stack, self.deepest) = (0, 0);
        }
        (arguments, results)
    }

    /// Takes in a statement that is not an instruction.
    pub fn enter(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Open => {
                self.opened += 1;
                self.braces.push((self.opened, self.stack));
            }
            Statement::Close => self.stack = self.braces.pop().map_or(0, |(_, stack)| stack),
            Statement::Declare(variable) => {
                let brace = self.braces.last().map_or(0, |&(brace, _)| brace);
                let name = match variable.space {
                    None if variable.numbered => Name::Numbered(brace, variable.ty),
                    None => Name::Register(brace, variable.ty),
                    Some(StateSpace::Shared) => Name::Shared(variable),
                    Some(StateSpace::Global | StateSpace::Constant) => return,
                    Some(_) => Name::Stack(self.reserve(variable)),
                };
                self.names.insert((brace, &variable.name), name);
            }
            _ => {}
        }
    }

    pub fn find(&self, name: &'a str) -> Option<Name<'a>> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        self.braces.iter().rev().find_map(|&(brace, _)| {
            match (self.names.get(&(brace, name)), self.names.get(&(brace, stem))) {
                (Some(&exact), _) if !matches!(exact, Name::Numbered(..)) => Some(exact),
                (_, Some(&Name::Numbered(brace, ty))) => Some(Name::Register(brace, ty)),
                _ => None,
            }
        })
    }

    /// A called function's frame is never empty, so that endless recursion overflows the stack.
    pub fn frame_bytes(&self, function: &Function) -> u32 {
        self.deepest.max(u32::from(!function.is_kernel)).next_multiple_of(FRAME_ALIGN)
    }

    fn reserve(&mut self, variable: &Variable) -> Parameter {
        let place = append(&mut self.stack, variable);
        self.deepest = self.deepest.max(self.stack);
        place
    }
}

/// Places a variable at the `end` of an area. Sizes stop at 1 GiB, which no launch accepts.
pub fn append(end: &mut u32, variable: &Variable) -> Parameter {
    const LIMIT: u64 = 1 << 30;
    let offset = u64::from(*end).next_multiple_of(variable.align).min(LIMIT) as u32;
    *end = (u64::from(offset) + variable.bytes).min(LIMIT) as u32;
    Parameter { offset, bytes: *end - offset }
}
