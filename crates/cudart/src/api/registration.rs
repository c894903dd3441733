//! What nvcc's start-up code calls. A module's handle is its index plus one.

use super::locked;
use crate::console::fatal;
use crate::fatbin;
use crate::kernels::Fatbins;
use std::ffi::{CStr, c_char};

#[repr(C)]
struct FatbinWrapper {
    magic: u32,
    version: u32,
    data: *const u8,
    /// From version 2, the files that were linked into it. The list ends with null.
    linked: *const *const u8,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFatBinary(wrapper: &FatbinWrapper) -> usize {
    let fatbin = |start: *const u8| {
        // SAFETY: a fat binary lies in the program's constant data, and starts with a header that
        // gives its length.
        let bytes = |length| unsafe { std::slice::from_raw_parts(start, length) };
        let length = fatbin::length(bytes(fatbin::HEADER_BYTES));
        bytes(length.unwrap_or_else(|| fatal("the program's device code has an unknown format")))
    };
    let mut fatbins = Fatbins { whole: fatbin(wrapper.data), linked: Vec::new() };
    if wrapper.version == 2 && !wrapper.linked.is_null() {
        // SAFETY: the list is read only as far as its end.
        let starts = (0..).map(|index| unsafe { *wrapper.linked.add(index) });
        fatbins.linked.extend(starts.take_while(|start| !start.is_null()).map(fatbin));
    }
    locked(|runtime| runtime.registry.add_module(fatbins) + 1)
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_module: usize) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(_module: usize) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(_module: usize) -> c_char {
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFunction(
    module: usize,
    host: usize,
    _: usize,
    name: *const c_char,
) {
    // SAFETY: nvcc passes a string literal.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
    locked(|runtime| runtime.registry.add_symbol(host, module - 1, name));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterVar(module: usize, host: usize, _: usize, name: *const c_char) {
    // SAFETY: the arguments are of the same kinds.
    unsafe { __cudaRegisterFunction(module, host, 0, name) }
}

/// The host reaches a managed variable through a pointer, and names it by its true address.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterManagedVar(
    module: usize,
    pointer: &mut u64,
    _: usize,
    name: *const c_char,
) {
    let stand_in = std::ptr::from_mut(pointer) as usize;
    // SAFETY: the arguments are of the same kinds.
    let register = |host| unsafe { __cudaRegisterVar(module, host, 0, name) };
    register(stand_in);
    if let Ok((addr, _)) = locked(|runtime| runtime.variable(stand_in)) {
        *pointer = addr;
        register(addr as usize);
    }
}
