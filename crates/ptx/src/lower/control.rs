//! Branches, calls and fences.

use super::decoder::Decoder;
use super::scope::Name;
use crate::compute::map1;
use crate::program::{Action, Call, Callee, Parameter, Pc, Provided};
use crate::syntax::Operand;
use crate::types::Type;
use trace::OpClass;

pub fn decode(d: &mut Decoder<'_, '_>) -> Option<Action> {
    d.flag("uni");
    d.class = OpClass::Branch;
    let exit = d.scope.exit;
    Some(match (d.name, d.operands) {
        ("bra", [target]) => Action::Branch { target: label(d, target)?, join: exit },
        ("brx", [index, list]) if d.flag("idx") => {
            let Name::Targets(names) = d.scope.find(list.name()?)? else { return None };
            let targets = names.iter().map(|name| label(d, name)).collect::<Option<_>>()?;
            Action::Switch { index: d.source(index, Type::U32)?, targets, join: exit }
        }
        ("call", _) => return call(d),
        ("ret", _) if d.linker.program.code.len() as Pc == exit => Action::Return,
        ("ret", _) => Action::Branch { target: exit, join: exit },
        ("exit", _) => Action::Exit,
        ("trap" | "brkpt", _) => Action::Fail("the thread executed a trap".into()),
        ("membar" | "fence", _) => {
            while d.take(Some).is_some() {}
            Action::Fence
        }
        ("nanosleep", [time]) => Action::Sleep(d.source(time, Type::U32)?),
        // Hints, which change no result.
        ("prefetch" | "prefetchu" | "pmevent" | "griddepcontrol", _) => {
            while d.take(Some).is_some() {}
            Action::Compute(Box::new(|_, _| {}))
        }
        _ => return None,
    })
}

/// `alloca`, and the saving and restoring of what it has taken.
pub fn stack(d: &mut Decoder<'_, '_>) -> Option<Action> {
    let allocated = *d.scope.allocated.get_or_insert_with(|| d.linker.register(false));
    let (to, from) = match (d.name, d.operands) {
        ("alloca", [to, bytes, ..]) => {
            let (to, bytes) = (d.destination(to)?, d.source(bytes, d.ty()?)?);
            return Some(Action::Alloca { to, bytes, routine: d.linker.program.routines.len() });
        }
        ("stacksave", [to]) => (d.destination(to)?, allocated),
        ("stackrestore", [from]) => (allocated, d.source(from, d.ty()?)?),
        _ => return None,
    };
    Some(Action::Compute(map1(to, from, |bytes: u32| bytes)))
}

fn label<'a>(d: &Decoder<'_, 'a>, operand: &'a Operand) -> Option<Pc> {
    match d.scope.find(operand.name()?)? {
        Name::Label(pc) => Some(pc),
        _ => None,
    }
}

fn call(d: &mut Decoder<'_, '_>) -> Option<Action> {
    let (results, target, rest) = match d.operands {
        [Operand::List(results), target, rest @ ..] => (&results[..], target, rest),
        [target, rest @ ..] => (&[][..], target, rest),
        [] => return None,
    };
    let arguments = if let Some(Operand::List(list)) = rest.first() { &list[..] } else { &[] };
    let (arguments, results) = (parameters(d, arguments)?, parameters(d, results)?);
    let module = d.linker.module;
    let name = target.name()?;
    let callee = match (name, module.functions.get(name)) {
        // NVIDIA's own definitions end in calls to its driver.
        _ if name.starts_with("__cudaCDP2") => {
            d.linker.program.calls_runtime = true;
            d.linker.program.uses_heap |= name.ends_with("Malloc");
            Callee::Provided(Provided::Runtime)
        }
        (_, Some(&index)) if module.source.functions[index].is_kernel => return None,
        (_, Some(&index)) => Callee::Routine(d.linker.routine(index)),
        ("vprintf", _) if arguments.len() == 2 => Callee::Provided(Provided::Printf),
        ("__assertfail", _) if arguments.len() == 5 => Callee::Provided(Provided::AssertFail),
        ("free", _) if arguments.len() == 1 => Callee::Provided(Provided::Free),
        ("malloc", _) if arguments.len() == 1 => {
            d.linker.program.uses_heap = true;
            Callee::Provided(Provided::Malloc)
        }
        (name, _) => {
            let Some(pointer) = d.source(target, Type::U64) else {
                let problem = format!("cannot call the device function {name}: it has no PTX");
                return Some(Action::Fail(problem));
            };
            d.linker.link_pointer_targets();
            Callee::Pointer(pointer)
        }
    };
    let caller = d.linker.program.routines.len();
    Some(Action::Call(Box::new(Call { callee, name: name.into(), caller, arguments, results })))
}

fn parameters<'a>(d: &Decoder<'_, 'a>, names: &'a [Operand]) -> Option<Vec<Parameter>> {
    let place = |operand: &'a Operand| match d.scope.find(operand.name()?)? {
        Name::Stack(place) => Some(place),
        _ => None,
    };
    names.iter().map(place).collect()
}
