//! What nvcc's start-up code calls. A module's handle is its index plus one.

use crate::boundary::{Text, locked};
use device::console::fatal;
use device::fatbin;
use device::modules::Code;
use device::runtime::Runtime;
use std::ffi::c_char;
use std::mem::MaybeUninit;

pub const WRAPPER_MAGIC: u32 = 0x4662_43b1;

#[repr(C)]
pub struct FatbinWrapper {
    magic: u32,
    version: u32,
    data: *const u8,
    /// From version 2, the files that were linked into it. The list ends with null.
    linked: *const *const u8,
}

/// # Safety
/// A fat binary must lie there, for as long as the result is used.
pub unsafe fn fatbin_at(start: *const u8) -> &'static [u8] {
    // SAFETY: it starts with a header that gives its length.
    let bytes = |length| unsafe { std::slice::from_raw_parts(start, length) };
    let length = fatbin::length(bytes(fatbin::HEADER_BYTES));
    bytes(length.unwrap_or_else(|| fatal("the program's device code has an unknown format")))
}

/// # Safety
/// The wrapper must be nvcc's, whose fat binaries lie in the program's constant data.
pub unsafe fn embedded(wrapper: &FatbinWrapper) -> Code {
    let has_list = wrapper.version == 2 && !wrapper.linked.is_null();
    // SAFETY: the list is read only as far as its end.
    unsafe {
        let starts = (0..).map_while(|index| has_list.then(|| *wrapper.linked.add(index)));
        let linked = starts.take_while(|start| !start.is_null()).map(|start| fatbin_at(start));
        Code::Fatbin { whole: fatbin_at(wrapper.data).into(), linked: linked.collect() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFatBinary(wrapper: &FatbinWrapper) -> usize {
    // SAFETY: only nvcc's code calls this.
    let code = unsafe { embedded(wrapper) };
    locked(|runtime| runtime.registry.add_module(code) + 1)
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
extern "C" fn __cudaRegisterFunction(module: usize, host: usize, _: usize, name: Text) {
    let name = name.read().unwrap_or_default();
    locked(|runtime| runtime.registry.add_symbol(host, module - 1, name));
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterVar(module: usize, host: usize, _: usize, name: Text) {
    __cudaRegisterFunction(module, host, 0, name);
}

/// For a reference, the name in PTX comes one argument earlier.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterTexture(module: usize, host: usize, name: Text) {
    __cudaRegisterFunction(module, host, 0, name);
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterSurface(module: usize, host: usize, name: Text) {
    __cudaRegisterFunction(module, host, 0, name);
}

/// The handle of a variable, which programs from before CUDA 5 give as a string with its name.
pub fn symbol_handle(runtime: &Runtime, symbol: usize) -> usize {
    let mut place = MaybeUninit::uninit();
    // SAFETY: `dladdr` only compares the address. If that lies in a loaded file, it can be read.
    let is_text = runtime.registry.module_of(symbol).is_err()
        && unsafe { libc::dladdr(symbol as _, place.as_mut_ptr()) } != 0;
    let name = is_text.then(|| Text(symbol as _).read().ok()).flatten();
    let named = name.and_then(|name| runtime.registry.find(|it| trace::kernel_name(it) == name));
    named.unwrap_or(symbol)
}

/// The host reaches a managed variable through a pointer, and names it by its true address.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterManagedVar(module: usize, pointer: &mut u64, _: usize, name: Text) {
    let stand_in = std::ptr::from_mut(pointer) as usize;
    let register = |host| __cudaRegisterVar(module, host, 0, name);
    register(stand_in);
    if let Ok((addr, _)) = locked(|runtime| runtime.variable(stand_in)) {
        *pointer = addr;
        register(addr as usize);
    }
}
