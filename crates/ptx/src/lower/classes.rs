//! The classes that follow from an instruction's text or its action, and not from its family.

use crate::program::Action;
use crate::syntax::Instruction;
use crate::types::{StateSpace, Type};
use trace::{AccessKind, OpClass};

/// `class` is what the instruction's family gave it.
pub fn refine(class: OpClass, text: &Instruction, action: &Action) -> OpClass {
    let words = || text.opcode.split('.');
    let has = |modifier| words().any(|word| word == modifier);
    let types = || words().filter_map(Type::parse);
    let access = |kind| match kind {
        AccessKind::Load if has("nc") || has("tex") => OpClass::ReadOnlyLoad,
        AccessKind::Load => OpClass::Load,
        AccessKind::UncachedLoad | AccessKind::Store | AccessKind::Atomic => OpClass::Store,
    };
    let source = text.operands.iter().flatten().last().and_then(|operand| operand.name());
    let is_special =
        source.is_some_and(|name| name.starts_with("%tid") || name.starts_with("%ctaid"));
    match (action, words().next().unwrap_or_default()) {
        (Action::Memory(op), _) if op.space == StateSpace::Param => OpClass::Parameter,
        (Action::Memory(op), _) => op.space.on_chip().unwrap_or(access(op.kind)),
        (Action::Gather(gather), _) if class == OpClass::Simple => access(gather.kind),
        (Action::Barrier(_), _) => OpClass::Barrier,
        (Action::Compute(_), "mov" | "cvta") if !is_special => OpClass::Move,
        (_, "and" | "or" | "xor" | "not") if has("pred") => OpClass::Move,
        (_, "cvt") if types().all(Type::is_integer) => OpClass::Move,
        (_, "cvt") if !types().any(Type::is_half) => OpClass::Convert,
        (_, "shl") => OpClass::ShiftLeft,
        (_, "div") if has("approx") || has("full") => OpClass::F32DivApproximate,
        (_, "sqrt" | "rcp" | "rsqrt") if has("f64") && !has("ftz") => OpClass::F64Root,
        (_, "sqrt" | "rcp") if !has("approx") => OpClass::F32Root,
        _ => class,
    }
}
