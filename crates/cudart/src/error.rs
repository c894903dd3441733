//! The values of `cudaError_t` that this runtime returns.

use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    InvalidValue = 1,
    MemoryAllocation = 2,
    InvalidConfiguration = 9,
    InvalidSymbol = 13,
    InvalidDeviceFunction = 98,
    InvalidDevice = 101,
    InvalidResourceHandle = 400,
    LaunchOutOfResources = 701,
}

pub type Status<T = ()> = Result<T, Error>;

/// The name and the description of a code.
pub fn describe(code: i32) -> (&'static CStr, &'static CStr) {
    match code {
        0 => (c"cudaSuccess", c"no error"),
        1 => (c"cudaErrorInvalidValue", c"invalid argument"),
        2 => (c"cudaErrorMemoryAllocation", c"out of memory"),
        9 => (c"cudaErrorInvalidConfiguration", c"invalid configuration argument"),
        13 => (c"cudaErrorInvalidSymbol", c"invalid device symbol"),
        98 => (c"cudaErrorInvalidDeviceFunction", c"invalid device function"),
        101 => (c"cudaErrorInvalidDevice", c"invalid device ordinal"),
        400 => (c"cudaErrorInvalidResourceHandle", c"invalid resource handle"),
        701 => (c"cudaErrorLaunchOutOfResources", c"too many resources requested for launch"),
        _ => (c"unrecognized error code", c"unrecognized error code"),
    }
}
