//! The driver's functions by name, as frameworks look them up.

use crate::boundary::{Out, Text, give, offer};
use device::error::{Error, Status};
use std::ffi::{CString, c_void};

/// Functions whose arguments changed, each with a version of CUDA and its name's ending from then
/// on. Every other function has one form here.
const REVISIONS: &[(&str, u32, &str)] = &[
    ("cuCtxCreate", 0, "_v2"),
    ("cuCtxCreate", 11040, "_v3"),
    ("cuCtxCreate", 12050, "_v4"),
    ("cuCtxGetDevice", 13000, "_v2"),
    ("cuCtxSynchronize", 13000, "_v2"),
    ("cuGetProcAddress", 12000, "_v2"),
    ("cuGraphAddDependencies", 12030, "_v2"),
    ("cuGraphAddKernelNode", 12000, "_v2"),
    ("cuGraphExecUpdate", 12000, "_v2"),
    ("cuGraphNodeGetDependencies", 12030, "_v2"),
    ("cuLaunchHostFunc", 13020, "_v2"),
    ("cuMemAdvise", 12020, "_v2"),
    ("cuMemPrefetchAsync", 12020, "_v2"),
    ("cuStreamGetCaptureInfo", 11030, "_v2"),
    ("cuStreamGetCaptureInfo", 12030, "_v3"),
    ("cuStreamGetCtx", 12050, "_v2"),
];
const PER_THREAD_STREAM: u64 = 2;

type Function<'a> = Out<'a, *mut c_void>;

api! {
    fn cuGetProcAddress(unlocked _, name: Text, function: Function, version: u32, flags: u64) {
        find(name, function, version, flags, None)
    }

    fn cuGetProcAddress_v2 | cudaGetDriverEntryPointByVersion | cudaGetDriverEntryPointByVersion_ptsz(unlocked _, name: Text, function: Function, version: u32, flags: u64, is_missing: Out<u32>) {
        find(name, function, version, flags, is_missing)
    }

    fn cudaGetDriverEntryPoint | cudaGetDriverEntryPoint_ptsz(unlocked _, name: Text, function: Function, flags: u64, is_missing: Out<u32>) {
        find(name, function, super::devices::VERSION, flags, is_missing)
    }

    // The driver's private interface, which NVIDIA's closed libraries need. Others go on without it.
    fn cuGetExportTable | cuLogsRegisterCallback(unlocked _) { Err(Error::NotSupported) }
}

fn find(
    name: Text,
    out: Function<'_>,
    version: u32,
    flags: u64,
    is_missing: Out<'_, u32>,
) -> Status {
    let name = name.read()?;
    let mut revisions = REVISIONS.iter().filter(|it| it.0 == name).peekable();
    let endings = match revisions.peek() {
        Some(_) => vec![revisions.rfind(|it| it.1 <= version).map_or("", |it| it.2)],
        None => vec!["_v2", ""],
    };
    let streams: &[_] = if flags == PER_THREAD_STREAM { &["_ptsz", "_ptds", ""] } else { &[""] };
    // SAFETY: this only finds the library that is running, by its soname.
    let own =
        unsafe { libc::dlopen(c"libcudart.so.13".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let look_up = |symbol: String| {
        let symbol = CString::new(symbol).ok().filter(|_| name.starts_with("cu"))?;
        // SAFETY: the handle and the string are valid.
        Some(unsafe { libc::dlsym(own, symbol.as_ptr()) }).filter(|found| !found.is_null())
    };
    let name = &name;
    let symbols = endings
        .iter()
        .flat_map(|it| streams.iter().map(move |stream| format!("{name}{it}{stream}")));
    let found = symbols.filter_map(look_up).next();
    offer(is_missing, u32::from(found.is_none()));
    give(out, found.unwrap_or_default())
}
