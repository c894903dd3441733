//! Branches, calls and fences.

use super::decoder::Decoder;
use super::scope::Name;
use crate::program::{Action, Call, Callee, Parameter, Pc};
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
        // Hints, which change no result.
        ("nanosleep" | "prefetch" | "prefetchu", _) => {
            while d.take(Some).is_some() {}
            Action::Compute(Box::new(|_, _| {}))
        }
        _ => return None,
    })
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
    let callee = match (target.name()?, module.functions.get(target.name()?)) {
        (_, Some(&index)) if module.source.functions[index].is_kernel => return None,
        (_, Some(&index)) => Callee::Routine(d.linker.routine(index)),
        ("vprintf", _) if arguments.len() == 2 => Callee::Printf,
        ("__assertfail", _) if arguments.len() == 5 => Callee::AssertFail,
        (name, _) => {
            let Some(pointer) = d.source(target, Type::U64) else {
                return Some(Action::Fail(format!("the device function {name} is not supported")));
            };
            d.linker.link_pointer_targets();
            Callee::Pointer(pointer)
        }
    };
    let caller = d.linker.program.routines.len();
    Some(Action::Call(Box::new(Call { callee, caller, arguments, results })))
}

fn parameters<'a>(d: &Decoder<'_, 'a>, names: &'a [Operand]) -> Option<Vec<Parameter>> {
    let place = |operand: &'a Operand| match d.scope.find(operand.name()?)? {
        Name::Stack(place) => Some(place),
        _ => None,
    };
    names.iter().map(place).collect()
}
