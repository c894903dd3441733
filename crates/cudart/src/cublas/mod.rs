//! A part of cuBLAS and cuBLASLt: their handles, and what all their routines share.

mod gemm;
mod lt;
mod vectors;

use crate::boundary::{Items, Out, give};
use crate::cuda::copies::{DEVICE_TO_HOST, HOST_TO_DEVICE, copy};
use device::blas::{Element, Scalar, View};
use device::console::fatal;
use device::error::{Error, Status};
use device::queues::StreamHandle;
use device::runtime::Runtime;
use device::transfers::{plane, rows};
use std::ffi::{CStr, c_char};

/// What a `cublasHandle_t` points to.
struct Handle {
    stream: StreamHandle,
    math_mode: u32,
    /// Whether scalars and results lie in device memory.
    pointer_mode: u32,
}

type Known<'a> = Option<&'a mut Handle>;

const VERSION: u32 = 130_000;
/// Each `cublasStatus_t` that is given.
const STATUSES: [(i32, &CStr); 5] = [
    (0, c"CUBLAS_STATUS_SUCCESS"),
    (1, c"CUBLAS_STATUS_NOT_INITIALIZED"),
    (7, c"CUBLAS_STATUS_INVALID_VALUE"),
    (13, c"CUBLAS_STATUS_EXECUTION_FAILED"),
    (15, c"CUBLAS_STATUS_NOT_SUPPORTED"),
];

api! {
    fn cublasCreate_v2 | cublasLtCreate(_, handle: Out<Box<Handle>>) {
        give(handle, Box::new(Handle { stream: StreamHandle::DEFAULT, math_mode: 0, pointer_mode: 0 }))
    }

    fn cublasDestroy_v2 | cublasLtDestroy(_, handle: Option<Box<Handle>>) { handle.map(drop).ok_or(Error::DeviceUninitialized) }
    fn cublasGetVersion_v2(_, _handle: usize, version: Out<u32>) { give(version, VERSION) }
    fn cublasSetStream_v2(_, handle: Known, stream: StreamHandle) { known(handle).map(|it| it.stream = stream) }
    fn cublasGetStream_v2(_, handle: Known, stream: Out<StreamHandle>) { give(stream, known(handle)?.stream) }
    fn cublasSetMathMode(_, handle: Known, mode: u32) { known(handle).map(|it| it.math_mode = mode) }
    fn cublasGetMathMode(_, handle: Known, mode: Out<u32>) { give(mode, known(handle)?.math_mode) }
    fn cublasSetPointerMode_v2(_, handle: Known, mode: u32) { known(handle).map(|it| it.pointer_mode = mode) }
    fn cublasGetPointerMode_v2(_, handle: Known, mode: Out<u32>) { give(mode, known(handle)?.pointer_mode) }
    fn cublasSetWorkspace_v2 | cublasSetAtomicsMode | cublasSetSmCountTarget(_, handle: Known) { known(handle).map(drop) }

    fn cublasSetVector(runtime, length: u32, element: u32, from: u64, from_step: u32, to: u64, to_step: u32) {
        transfer(runtime, [1, length, element], [(to, to_step), (from, from_step)], HOST_TO_DEVICE)
    }

    fn cublasGetVector(runtime, length: u32, element: u32, from: u64, from_step: u32, to: u64, to_step: u32) {
        transfer(runtime, [1, length, element], [(to, to_step), (from, from_step)], DEVICE_TO_HOST)
    }

    fn cublasSetMatrix(runtime, rows: u32, columns: u32, element: u32, from: u64, from_step: u32, to: u64, to_step: u32) {
        transfer(runtime, [rows, columns, element], [(to, to_step), (from, from_step)], HOST_TO_DEVICE)
    }

    fn cublasGetMatrix(runtime, rows: u32, columns: u32, element: u32, from: u64, from_step: u32, to: u64, to_step: u32) {
        transfer(runtime, [rows, columns, element], [(to, to_step), (from, from_step)], DEVICE_TO_HOST)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetVersion() -> usize {
    VERSION as usize
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStatusName(status: i32) -> *const c_char {
    STATUSES.iter().find(|it| it.0 == status).map_or(c"unknown status", |it| it.1).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStatusString(status: i32) -> *const c_char {
    cublasGetStatusName(status)
}

pub fn status(error: Error) -> i32 {
    match error {
        Error::DeviceUninitialized => 1,
        Error::InvalidValue | Error::InvalidPitchValue => 7,
        Error::NotSupported => 15,
        _ => 13,
    }
}

fn known(handle: Known<'_>) -> Status<&mut Handle> {
    handle.ok_or(Error::DeviceUninitialized)
}

fn transfer(runtime: &mut Runtime, shape: [u32; 3], ends: [(u64, u32); 2], kind: u32) -> Status {
    let [height, columns, element] = shape.map(u64::from);
    let [to, from] = ends.map(|(addr, step)| rows(addr, u64::from(step) * element));
    match ends.iter().all(|end| u64::from(end.1) == height) {
        true => crate::cuda::copies::copy_run(
            runtime,
            to.addr,
            from.addr,
            height * columns * element,
            kind,
            None,
        ),
        false => copy(runtime, to, from, plane(height * element, columns), kind, None),
    }
}

/// What cuBLAS has and sealsim lacks stops a program, since it may never look at the status.
fn lacks<T>(what: &str) -> Status<T> {
    if !device::operators::interrupt() {
        fatal(format!("the program needs {what} from cuBLAS, which is not supported"));
    }
    Err(Error::NotSupported)
}

fn element(code: u32) -> Status<Element> {
    Element::of(code).map_or_else(|| lacks(&format!("data type {code}")), Ok)
}

/// The type of a routine with a name such as `cublasSgemm`.
fn named_element(name: &str) -> Element {
    match name.trim_start_matches("cublas").trim_start_matches('I').as_bytes()[0] {
        b'D' | b'd' => Element::Double,
        b'H' => Element::Half,
        _ => Element::Single,
    }
}

/// As kernels are named in results.
fn routine(name: &str) -> &str {
    name.trim_end_matches("_v2")
}

fn scalar(pointer: Items<u8>, element: Element, pointer_mode: u32) -> Status<Scalar> {
    match pointer_mode {
        0 => Ok(Scalar::Value(element.read(pointer.first(element.bytes() as usize)?))),
        1 => Ok(Scalar::OnDevice(View::vector(pointer.addr(), element, 1, 1))),
        _ => lacks("a vector of scales"),
    }
}

fn count(value: i32) -> Status<usize> {
    value.try_into().map_err(|_| Error::InvalidValue)
}

/// A matrix that has this shape once its `cublasOperation_t` is applied.
fn operand(
    addr: u64,
    element: Element,
    shape: [i32; 2],
    leading: i32,
    operation: u32,
) -> Status<View> {
    let [rows, columns] = if operation == 0 { shape } else { [shape[1], shape[0]] };
    if operation > 2 || leading < rows.max(1) {
        device::report::warn(format!(
            "a cuBLAS call failed: {rows} rows cannot lie {leading} apart"
        ));
        return Err(Error::InvalidValue);
    }
    let stored = View::matrix(addr, element, [count(rows)?, count(columns)?], leading.into());
    Ok(if operation == 0 { stored } else { stored.transposed() })
}
