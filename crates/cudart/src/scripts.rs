//! What the adapter in `python/sealsim/frameworks` calls.

use crate::boundary::{self, OBSERVER, Text, locked};
use device::console::fatal;
use device::{operators, report};

/// The bits that `sealsimOperatorState` gives.
const AWAITS_TRAFFIC: u32 = 1;
const OWES_VALUES: u32 = 2;
const IS_INTERRUPTED: u32 = 4;
const MAY_BE_CAPTURED: u32 = 8;

api! {
    // `observe` is called before work that lies outside an operator.
    fn sealsimBeginScript(runtime, observe: extern "C" fn()) {
        runtime.is_scripted = true;
        OBSERVER.get_or_init(|| observe);
        Ok(())
    }

    fn sealsimCallSite(runtime, place: Text) { place.read().map(|place| runtime.note_call_site(place)) }
    fn sealsimWarn(unlocked _, message: Text) { message.read().map(report::warn) }

    fn sealsimBeginOperator(runtime, ignores_results: bool) {
        runtime.begin_operator(ignores_results);
        Ok(())
    }

    // It takes an `operators::Traffic` as JSON, or null.
    fn sealsimEndOperator(runtime, traffic: Text) {
        let parse = |text: String| serde_json::from_str(&text).unwrap_or_else(|error| fatal(error));
        runtime.end_operator(traffic.read().map(parse).unwrap_or_default())
    }
}

#[unsafe(no_mangle)]
extern "C" fn sealsimOperatorState() -> u32 {
    let bits = [
        (AWAITS_TRAFFIC, operators::awaits_traffic()),
        (OWES_VALUES, operators::has_stale_memory()),
        (IS_INTERRUPTED, operators::is_interrupted()),
        (MAY_BE_CAPTURED, locked(|runtime| runtime.is_capturing())),
    ];
    bits.into_iter().filter(|it| it.1).map(|it| it.0).sum()
}

#[unsafe(no_mangle)]
extern "C" fn sealsimActivity() -> u64 {
    boundary::activity()
}

/// Takes the place of a closed library's function. In all of them, 1 is an error.
#[unsafe(no_mangle)]
extern "C" fn sealsimRefuse(name: Text) -> i32 {
    crate::cuda::refuse(&name.read().unwrap_or_default());
    1
}
