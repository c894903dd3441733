//! Turns a kernel's text into a [`Program`]. Each family of instructions has its own file.

mod bits;
mod classes;
mod collective;
mod compare;
mod control;
mod convert;
mod copies;
mod decoder;
mod exp2;
mod float;
mod flow;
mod formats;
mod fragments;
mod half;
mod images;
mod integer;
mod mbarrier;
mod memory;
mod mma;
mod moves;
mod packed;
mod rounding;
mod scope;
mod temporaries;
mod video;
mod waits;
mod wmma;

use crate::program::{Action, Inst, Pc, Program, Routine};
use crate::registers::Reg;
use crate::syntax::{Function, Instruction, Operand, Place, Statement};
use crate::types::window;
use crate::{Module, spills};
use decoder::Decoder;
use rustc_hash::FxHashMap;
use scope::Scope;

/// Stack for each thread of a kernel that recurses or uses `alloca`, beyond one frame a routine.
const RECURSION_BYTES: u32 = 64 << 10;

/// The state of lowering one kernel.
struct Linker<'a> {
    module: &'a Module,
    /// The functions that spill in this kernel, with those accesses added.
    spilling: &'a FxHashMap<usize, Function>,
    program: Program,
    /// Several of its registers may share storage in the program.
    timings: trace::Code,
    /// The module's index of each routine, whether lowered yet or only called.
    functions: Vec<usize>,
    constants: FxHashMap<(u64, bool), Reg>,
    /// The offsets of the shared variables that the kernel uses, by the line that declares them.
    shared: FxHashMap<(u32, &'a str), u32>,
    dynamic_shared_align: u32,
    /// Counts the instructions at which a thread could wait for another.
    polls: u8,
}

pub fn kernel(module: &Module, index: usize) -> Program {
    let program = Program {
        max_threads: module.source.functions[index].max_threads,
        files: module.source.files.clone(),
        ..Program::default()
    };
    let spilling = spills::rewrite(module, index);
    let (constants, shared) = Default::default();
    let mut linker = Linker {
        module,
        spilling: &spilling,
        program,
        timings: trace::Code { is_virtual: true, ..Default::default() },
        functions: vec![index],
        constants,
        shared,
        dynamic_shared_align: 1,
        polls: 0,
    };
    while let Some(&function) = linker.functions.get(linker.program.routines.len()) {
        linker.lower(function);
    }
    let mut program = Program { timings: linker.timings.into(), ..linker.program };
    program.shared_bytes = program.shared_bytes.next_multiple_of(linker.dynamic_shared_align);
    flow::mark_recursion(&mut program);
    waits::assign_roles(&mut program);
    let frames = program.routines.iter().map(|routine| routine.frame_bytes);
    let recursion =
        program.routines.iter().any(|routine| routine.recursive || routine.allocated.is_some());
    program.local_bytes = frames.fold(u32::from(recursion) * RECURSION_BYTES, u32::saturating_add);
    program
}

impl<'a> Linker<'a> {
    fn lower(&mut self, index: usize) {
        let function: &'a Function =
            self.spilling.get(&index).unwrap_or(&self.module.source.functions[index]);
        let (entry, before) = (self.program.code.len() as Pc, self.program.registers);
        let mut scope = Scope::new(function, entry, self.register(false));
        let (arguments, results) = scope.declare_parameters(function);
        for statement in &function.body {
            match statement {
                Statement::Instruction(instruction) => {
                    let decoded = Decoder::decode(self, &mut scope, instruction);
                    self.emit(decoded, instruction.place);
                    scope.temporaries.end_instruction();
                }
                other => scope.enter(other),
            }
        }
        if self.program.code.len() as Pc == scope.exit {
            let place = self.program.places.last().copied().unwrap_or_default();
            self.emit((Inst { action: Action::Return, guard: None }, Default::default()), place);
        }
        flow::find_joins(&mut self.program.code[entry as usize..], entry);
        if function.is_kernel {
            self.program.parameters.clone_from(&arguments);
        }
        self.program.routines.push(Routine {
            address: window::CODE + index as u64,
            entry,
            frame: scope.frame,
            allocated: scope.allocated,
            frame_bytes: scope.frame_bytes(function),
            arguments,
            results,
            registers: before..self.program.registers,
            recursive: false,
        });
    }

    fn emit(&mut self, (inst, timing): (Inst, trace::Instruction), place: Place) {
        self.program.reads_clock |= matches!(inst.action, Action::Clock(..));
        self.program.code.push(inst);
        self.timings.instructions.push(timing);
        self.program.places.push(place);
    }

    fn register(&mut self, wide: bool) -> Reg {
        self.program.registers.add(wide)
    }

    /// Gives a register the number by which the scoreboard knows it.
    fn numbered(&mut self, reg: Reg) -> (Reg, u32) {
        self.timings.registers += 1;
        (reg, self.timings.registers - 1)
    }

    fn constant(&mut self, value: u64, wide: bool) -> Reg {
        let value = if wide { value } else { value & u64::from(u32::MAX) };
        self.constants.get(&(value, wide)).copied().unwrap_or_else(|| {
            let reg = self.register(wide);
            self.constants.insert((value, wide), reg);
            self.program.constants.push((reg, value));
            reg
        })
    }

    /// The index among the routines that a function has, or will have.
    fn routine(&mut self, function: usize) -> usize {
        self.functions.iter().position(|&known| known == function).unwrap_or_else(|| {
            self.functions.push(function);
            self.functions.len() - 1
        })
    }

    /// Links each function whose address the module takes, since a pointer may lead to any.
    fn link_pointer_targets(&mut self) {
        let source = &self.module.source;
        let statements = source.functions.iter().flat_map(|function| &function.body);
        let moved = statements.filter_map(|statement| match statement {
            Statement::Instruction(Instruction { opcode, operands: Some(operands), .. }) => {
                operands.last().filter(|_| opcode.starts_with("mov"))
            }
            _ => None,
        });
        let stored = source.variables.iter().flat_map(|variable| &variable.initialiser);
        for operand in moved.chain(stored) {
            let operand = if let Operand::Byte(_, inner) = operand { inner } else { operand };
            let function = operand.name().and_then(|name| self.module.functions.get(name));
            if let Some(&function) = function.filter(|&&index| !source.functions[index].is_kernel) {
                self.routine(function);
            }
        }
    }
}
