//! The values of `cudaError_t` that the device gives. Most are those of `CUresult` too.

use std::ffi::CStr;

macro_rules! errors {
    ($($name:ident = $code:literal: $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Error {
            $($name = $code,)*
        }

        /// The name and the description of a code.
        pub fn describe(code: i32) -> (&'static CStr, &'static CStr) {
            match code {
                0 => (c"cudaSuccess", c"no error"),
                $($code => {
                    let name = concat!("cudaError", stringify!($name), "\0").as_bytes();
                    (CStr::from_bytes_with_nul(name).unwrap_or_default(), $text)
                })*
                _ => (c"unrecognized error code", c"unrecognized error code"),
            }
        }
    };
}

errors! {
    InvalidValue = 1: c"invalid argument",
    MemoryAllocation = 2: c"out of memory",
    InvalidConfiguration = 9: c"invalid configuration argument",
    InvalidPitchValue = 12: c"invalid pitch argument",
    InvalidSymbol = 13: c"invalid device symbol",
    InvalidTexture = 18: c"invalid texture reference",
    InvalidChannelDescriptor = 20: c"invalid channel descriptor",
    InvalidMemcpyDirection = 21: c"invalid copy direction for memcpy",
    InvalidDeviceFunction = 98: c"invalid device function",
    InvalidDevice = 101: c"invalid device ordinal",
    DeviceUninitialized = 201: c"invalid device context",
    FileNotFound = 301: c"file not found",
    InvalidResourceHandle = 400: c"invalid resource handle",
    IllegalState = 401: c"the operation cannot be done in this state",
    SymbolNotFound = 500: c"named symbol not found",
    NotReady = 600: c"device not ready",
    LaunchOutOfResources = 701: c"too many resources requested for launch",
    PeerAccessAlreadyEnabled = 704: c"peer access is already enabled",
    PeerAccessNotEnabled = 705: c"peer access has not been enabled",
    Assert = 710: c"device-side assert triggered",
    HostMemoryAlreadyRegistered = 712: c"the memory range is already mapped",
    HostMemoryNotRegistered = 713: c"the pointer is not to a registered memory region",
    CooperativeLaunchTooLarge = 720: c"too many blocks in cooperative launch",
    NotSupported = 801: c"operation not supported",
    StreamCaptureUnsupported = 900: c"operation not permitted when stream is capturing",
    StreamCaptureInvalidated = 901: c"an earlier error spoilt the capture",
    StreamCaptureMerge = 902: c"operation would merge separate captures",
    StreamCaptureUnmatched = 903: c"the capture did not begin in this stream",
    StreamCaptureUnjoined = 904: c"a stream of the capture has not joined it again",
    CapturedEvent = 907: c"the event was last recorded in a capture",
    GraphExecUpdateFailure = 910: c"the graph has another shape than the one that it would update",
}

pub type Status<T = ()> = Result<T, Error>;
