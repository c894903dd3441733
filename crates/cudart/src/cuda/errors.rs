//! The runtime's last error, and the names of errors.

use crate::boundary::{LAST_ERROR, Out, give, locked};
use device::error::{Error, describe};
use device::runtime::Runtime;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, PoisonError};

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> i32 {
    notice(LAST_ERROR.take())
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> i32 {
    notice(LAST_ERROR.get())
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(code: i32) -> *const c_char {
    name(code).0.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(code: i32) -> *const c_char {
    name(code).1.as_ptr()
}

api! {
    fn cuGetErrorString(unlocked _, code: i32, text: Out<*const c_char>) { give(text, name(code).1.as_ptr()) }

    fn cuGetErrorName(unlocked _, code: i32, text: Out<*const c_char>) {
        static NAMES: Mutex<BTreeMap<i32, CString>> = Mutex::new(BTreeMap::new());
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        give(text, names.entry(code).or_insert_with(|| driver_name(code)).as_ptr())
    }
}

/// The `CUresult` for an error.
pub fn driver_code(error: Error) -> i32 {
    use Error::*;
    let same = match error {
        InvalidConfiguration | InvalidPitchValue | InvalidMemcpyDirection => InvalidValue,
        InvalidSymbol | InvalidDeviceFunction => SymbolNotFound,
        other => other,
    };
    same as i32
}

/// Most are the runtime's names in capitals.
fn driver_name(code: i32) -> CString {
    let own = match code {
        2 => "cudaErrorOutOfMemory",
        201 => "cudaErrorInvalidContext",
        400 => "cudaErrorInvalidHandle",
        500 => "cudaErrorNotFound",
        _ => name(code).0.to_str().unwrap_or_default(),
    };
    let spell = |letter: char| {
        letter.is_uppercase().then_some('_').into_iter().chain(letter.to_uppercase())
    };
    CString::new(own.chars().flat_map(spell).collect::<String>()).unwrap_or_default()
}

fn notice(code: i32) -> i32 {
    if code != 0 {
        locked(|runtime| {
            runtime.unreported.forget_own();
            note_assertion(runtime, code);
        });
    }
    code
}

fn note_assertion(runtime: &mut Runtime, code: i32) {
    let failure = runtime.failed_assertion.as_mut().filter(|_| code == Error::Assert as i32);
    failure.into_iter().for_each(|failure| failure.note_handled());
}

fn name(code: i32) -> (&'static CStr, &'static CStr) {
    if code != 0 {
        locked(|runtime| {
            runtime.unreported.forget_returned(None);
            note_assertion(runtime, code);
        });
    }
    describe(code)
}
