//! One instruction's modifiers and operands, as the families of instructions see them.

use super::scope::{Name, Scope, append};
use super::{Linker, bits, classes, collective, compare, control, convert, copies, float, half};
use super::{fragments, images, integer, mbarrier, memory, mma, moves, packed, video, wmma};
use crate::program::{Action, Inst, Special};
use crate::registers::{Reg, Registers};
use crate::syntax::{Instruction, Operand, Variable};
use crate::types::{Kind, StateSpace, Type};
use trace::OpClass;

/// Each method gives `None` for a form that is not supported.
pub struct Decoder<'d, 'a> {
    pub linker: &'d mut Linker<'a>,
    pub scope: &'d mut Scope<'a>,
    pub name: &'a str,
    /// With all its modifiers.
    pub opcode: &'a str,
    pub operands: &'a [Operand],
    /// The type modifiers, in order.
    pub types: Vec<Type>,
    pub class: OpClass,
    /// The modifiers that nothing has taken. One that is left over is refused, never ignored.
    modifiers: Vec<&'a str>,
    reads: Vec<u32>,
    writes: Vec<u32>,
    unknown_register: Option<&'a str>,
}

/// A variable's address: a register plus an offset.
pub struct Symbol {
    pub space: StateSpace,
    pub base: Reg,
    pub offset: i64,
}

impl Symbol {
    pub fn at(&self, registers: &Registers, lane: usize) -> u64 {
        let addr = registers.lane(self.base, lane).wrapping_add_signed(self.offset);
        // A narrow base wraps around, as a negative index into shared memory needs.
        if self.base.wide || self.space == StateSpace::Global {
            addr
        } else {
            addr & u64::from(u32::MAX)
        }
    }
}

impl<'d, 'a> Decoder<'d, 'a> {
    pub fn decode(
        linker: &'d mut Linker<'a>,
        scope: &'d mut Scope<'a>,
        text: &'a Instruction,
    ) -> (Inst, trace::Instruction) {
        let mut words = text.opcode.split('.');
        let name = words.next().unwrap_or_default();
        let mut decoder = Self {
            linker,
            scope,
            name,
            opcode: &text.opcode,
            operands: text.operands.as_deref().unwrap_or_default(),
            types: words.clone().filter_map(Type::parse).collect(),
            class: OpClass::Simple,
            modifiers: words.filter(|word| Type::parse(word).is_none()).collect(),
            reads: Vec::new(),
            writes: Vec::new(),
            unknown_register: None,
        };
        let guard = text.guard.as_ref().map(|guard| decoder.predicate(guard));
        let readable = text.operands.is_some() && guard != Some(None);
        let action = readable.then(|| decoder.action()).flatten();
        let action = action.filter(|_| decoder.modifiers.is_empty());
        for name in &text.awaits {
            decoder.read(name);
        }
        let Self { class, reads, writes, unknown_register, .. } = decoder;
        let refusal = || {
            Action::Fail(match unknown_register {
                Some(name) => format!("the special register {name} is not supported"),
                None => format!("the instruction {} is not supported", text.opcode),
            })
        };
        let class = action.as_ref().map_or(class, |action| classes::refine(class, text, action));
        let timing = trace::Instruction { class, reads: reads.into(), writes: writes.into() };
        (Inst { action: action.unwrap_or_else(refusal), guard: guard.flatten() }, timing)
    }

    fn action(&mut self) -> Option<Action> {
        let compute = match self.name {
            "ld" | "ldu" | "st" | "atom" | "red" => return memory::decode(self),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "membar" | "fence"
            | "nanosleep" | "prefetch" | "prefetchu" | "pmevent" | "griddepcontrol" => {
                return control::decode(self);
            }
            "alloca" | "stacksave" | "stackrestore" => return control::stack(self),
            "tex" | "tld4" => return images::fetch(self),
            "suld" | "sust" => return images::surface(self),
            "cp" => return copies::decode(self),
            "mbarrier" => return mbarrier::decode(self),
            "createpolicy" => memory::policy(self),
            "wmma" => return wmma::decode(self),
            "mma" => return mma::decode(self),
            "ldmatrix" | "stmatrix" | "movmatrix" => return fragments::decode(self),
            "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" => {
                return collective::decode(self);
            }
            "mov" | "cvta" | "isspacep" => return moves::decode(self),
            "cvt" => convert::decode(self),
            "setp" | "set" | "selp" | "slct" => compare::decode(self),
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "lop3" | "prmt"
            | "popc" | "clz" | "brev" | "bfind" | "bfe" | "bfi" | "fns" | "bmsk" | "szext" => {
                bits::decode(self)
            }
            "dp4a" | "dp2a" => packed::dot_product(self),
            _ if self.modifiers.iter().any(|word| word.ends_with("16x2")) => packed::pairs(self),
            _ if self.name.starts_with('v') => video::decode(self),
            _ if self.ty()?.is_half() => half::decode(self),
            _ if self.ty()?.is_integer() => integer::decode(self),
            _ if self.ty()?.kind == Kind::Float => float::decode(self),
            _ => return None,
        };
        compute.map(Action::Compute)
    }

    /// The first type modifier.
    pub fn ty(&self) -> Option<Type> {
        self.types.first().copied()
    }

    /// Takes a modifier, if it is there.
    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|word| names.contains(&word).then_some(word))
    }

    /// Takes the first modifier that `parse` accepts.
    pub fn take<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let index = self.modifiers.iter().position(|word| parse(word).is_some())?;
        parse(self.modifiers.remove(index))
    }

    /// The destination and the `N` sources of an instruction whose sources all have type `ty`.
    pub fn registers<const N: usize>(&mut self, ty: Type) -> Option<(Reg, [Reg; N])> {
        self.typed_registers([ty; N])
    }

    pub fn typed_registers<const N: usize>(&mut self, types: [Type; N]) -> Option<(Reg, [Reg; N])> {
        let (first, rest) = self.operands.split_first().filter(|(_, rest)| rest.len() == N)?;
        let mut sources = [Reg::default(); N];
        for index in 0..N {
            sources[index] = self.source(&rest[index], types[index])?;
        }
        Some((self.destination(first)?, sources))
    }

    pub fn destination(&mut self, operand: &'a Operand) -> Option<Reg> {
        self.write(operand.name()?)
    }

    pub fn write(&mut self, name: &'a str) -> Option<Reg> {
        if name == "_" {
            return Some(self.linker.register(false));
        }
        let (reg, number) = self.register(name, true)?;
        self.writes.push(number);
        Some(reg)
    }

    /// The low and the high half of a 128-bit register.
    pub fn halves(&mut self, operand: &'a Operand, is_written: bool) -> Option<[Reg; 2]> {
        let name = operand.name()?;
        let Name::Register(brace, None) = self.scope.find(name)? else { return None };
        let (halves, number) = *self.scope.pairs.entry((brace, name)).or_insert_with(|| {
            let halves = [(); 2].map(|()| self.linker.register(true));
            (halves, self.linker.numbered(halves[0]).1)
        });
        if is_written { &mut self.writes } else { &mut self.reads }.push(number);
        Some(halves)
    }

    /// `a` or `a|b`.
    pub fn destinations(&mut self, operand: &'a Operand) -> Option<(Reg, Option<Reg>)> {
        Some(match operand {
            Operand::Both(a, b) => (self.destination(a)?, Some(self.destination(b)?)),
            _ => (self.destination(operand)?, None),
        })
    }

    pub fn source(&mut self, operand: &'a Operand, ty: Type) -> Option<Reg> {
        if let Some(bits) = operand.literal(ty) {
            return Some(self.linker.constant(bits, ty.bits == 64));
        }
        let name = operand.name()?;
        if let Some(reg) = self.read(name) {
            return Some(reg);
        }
        match name {
            "WARP_SZ" => Some(self.linker.constant(trace::WARP_SIZE as u64, false)),
            "%nwarpid" => Some(self.linker.constant(64, false)),
            "%gridid" => Some(self.linker.constant(0, false)),
            _ => {
                let known = special(name).map(|special| self.special(special));
                if known.is_none() && name.starts_with('%') {
                    self.unknown_register = Some(name);
                }
                known
            }
        }
    }

    /// `p` or `!p`: the register, and the value for which it counts as true.
    pub fn predicate(&mut self, operand: &'a Operand) -> Option<(Reg, bool)> {
        let (operand, sense) = match operand {
            Operand::Not(inner) => (&**inner, false),
            _ => (operand, true),
        };
        Some((self.source(operand, Type::PRED).filter(|reg| !reg.wide)?, sense))
    }

    pub fn is_predicate(&self, operand: &'a Operand) -> bool {
        let found = operand.name().and_then(|name| self.scope.find(name));
        matches!(found, Some(Name::Register(_, Some(Type::PRED))))
    }

    /// The carry flag, which the instruction reads and writes.
    pub fn carry(&mut self) -> Reg {
        let (reg, number) = *self.scope.carry.get_or_insert_with(|| {
            let reg = self.linker.register(false);
            self.linker.numbered(reg)
        });
        self.writes.push(number);
        reg
    }

    /// The address of a variable or function.
    pub fn symbol(&mut self, operand: &'a Operand) -> Option<Symbol> {
        let Operand::Name(name, extra) = operand else { return None };
        let module = self.linker.module;
        let shared = |variable: &&Variable| variable.space == Some(StateSpace::Shared);
        let outer = || module.source.variables.iter().filter(shared).find(|v| v.name == *name);
        let zero = self.linker.constant(0, false);
        let (space, base, offset) = match self
            .scope
            .find(name)
            .or_else(|| outer().map(Name::Shared))
        {
            Some(Name::KernelParameter(place)) => (StateSpace::Param, zero, place.offset.into()),
            Some(Name::Stack(place)) => (StateSpace::Frame, self.scope.frame, place.offset.into()),
            Some(Name::Shared(variable)) if variable.bytes == 0 => {
                let align = &mut self.linker.dynamic_shared_align;
                *align = variable.align.clamp((*align).into(), 1024) as u32;
                (StateSpace::Shared, self.special(Special::StaticShared), 0)
            }
            Some(Name::Shared(variable)) => {
                let Linker { shared, program, .. } = self.linker;
                let place = || append(&mut program.shared_bytes, variable).offset;
                let offset = *shared.entry((variable.line, name)).or_insert_with(place);
                (StateSpace::Shared, zero, offset.into())
            }
            Some(_) => return None,
            None => (StateSpace::Global, zero, module.address_of(name)? as i64),
        };
        Some(Symbol { space, base, offset: extra.wrapping_add(offset) })
    }

    /// The address in an operand: a variable, a register or a number, plus an offset.
    pub fn address(&mut self, operand: &'a Operand) -> Option<Symbol> {
        let (base, offset) = match operand {
            Operand::Integer(value) => (self.linker.constant(0, false), *value),
            Operand::Name(name, offset) => match self.read(name) {
                Some(reg) => (reg, *offset),
                None => return self.symbol(operand),
            },
            _ => return None,
        };
        Some(Symbol { space: StateSpace::Generic, base, offset })
    }

    /// The address in `[...]`.
    pub fn bracketed(&mut self, operand: &'a Operand) -> Option<Symbol> {
        let Operand::Address(parts) = operand else { return None };
        self.address(parts.first()?)
    }

    pub fn read(&mut self, name: &'a str) -> Option<Reg> {
        let (reg, number) = self.register(name, false)?;
        self.reads.push(number);
        Some(reg)
    }

    fn register(&mut self, name: &'a str, written: bool) -> Option<(Reg, u32)> {
        let Name::Register(brace, ty) = self.scope.find(name)? else { return None };
        let (wide, Scope { registers, temporaries, .. }) = (ty?.bits == 64, &mut *self.scope);
        Some(*registers.entry((brace, name)).or_insert_with(|| {
            let mut fresh = || self.linker.register(wide);
            let reg = if written { temporaries.lend(name, wide, fresh) } else { fresh() };
            self.linker.numbered(reg)
        }))
    }

    fn special(&mut self, special: Special) -> Reg {
        self.linker.program.counts_sms |= matches!(special, Special::Sm | Special::Sms);
        let known = self.linker.program.specials.iter().find(|(_, known)| *known == special);
        known.map(|&(reg, _)| reg).unwrap_or_else(|| {
            let reg = self.linker.register(false);
            self.linker.program.specials.push((reg, special));
            reg
        })
    }
}

fn special(name: &str) -> Option<Special> {
    let (name, axis) = name.split_once('.').unwrap_or((name, "x"));
    let axis = ["x", "y", "z"].iter().position(|known| *known == axis)?;
    Some(match name {
        "%tid" => Special::Thread(axis),
        "%ntid" => Special::BlockSize(axis),
        "%ctaid" => Special::Block(axis),
        "%nctaid" => Special::GridSize(axis),
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%lanemask_lt" => Special::LaneMask([true, false, false]),
        "%lanemask_le" => Special::LaneMask([true, true, false]),
        "%lanemask_eq" => Special::LaneMask([false, true, false]),
        "%lanemask_ge" => Special::LaneMask([false, true, true]),
        "%lanemask_gt" => Special::LaneMask([false, false, true]),
        "%smid" => Special::Sm,
        "%nsmid" => Special::Sms,
        "%dynamic_smem_size" => Special::DynamicShared,
        "%total_smem_size" => Special::TotalShared,
        "%envreg1" => Special::GridBarrier(32),
        "%envreg2" => Special::GridBarrier(0),
        _ => return None,
    })
}

/// Evaluates `$body` with `$T` as the Rust integer for a PTX type of 16, 32 or 64 bits.
macro_rules! with_integer {
    ($ty:expr, $T:ident => $body:expr) => {
        match ($ty.is_signed(), $ty.bits) {
            (false, 16) => {
                type $T = u16;
                $body
            }
            (true, 16) => {
                type $T = i16;
                $body
            }
            (false, 32) => {
                type $T = u32;
                $body
            }
            (true, 32) => {
                type $T = i32;
                $body
            }
            (false, 64) => {
                type $T = u64;
                $body
            }
            (true, 64) => {
                type $T = i64;
                $body
            }
            _ => return None,
        }
    };
}

/// The same for operations whose low bits depend neither on the sign nor on the high bits.
macro_rules! with_word {
    ($ty:expr, $T:ident => $body:expr) => {
        if $ty.bits == 64 {
            type $T = u64;
            $body
        } else {
            type $T = u32;
            $body
        }
    };
}

macro_rules! with_float {
    ($ty:expr, $T:ident => $body:expr) => {
        match $ty.bits {
            32 => {
                type $T = f32;
                $body
            }
            64 => {
                type $T = f64;
                $body
            }
            _ => return None,
        }
    };
}

pub(super) use {with_float, with_integer, with_word};
