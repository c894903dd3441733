//! The program's standard output, and the message that ends it.

use ptx::PrintArg;
use std::ffi::CString;
use std::sync::{Mutex, PoisonError};

/// The line of a script that is making calls.
static PLACE: Mutex<Option<String>> = Mutex::new(None);

pub(crate) fn set_place(place: String) {
    *PLACE.lock().unwrap_or_else(PoisonError::into_inner) = Some(place);
}

/// Ends the program with one message, for what CUDA's error codes cannot express.
pub fn fatal(message: impl std::fmt::Display) -> ! {
    // SAFETY: a null stream asks for all of them to be flushed.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let message = match PLACE.try_lock().as_deref() {
        Ok(Some(place)) => format!("{place}: {message}"),
        _ => message.to_string(),
    };
    let file = crate::settings::error_file();
    if file.is_none_or(|file| std::fs::write(file, &message).is_err()) {
        eprintln!("sealsim: {message}");
    }
    // SAFETY: it has no preconditions. `exit` and `_exit` would call back into the runtime.
    unsafe { libc::syscall(libc::SYS_exit_group, 2) };
    std::process::abort()
}

/// Device output shares the C library's buffer with the host's, so the two stay in order.
pub fn print(format: &[u8], argument: Option<PrintArg>) {
    let text = |bytes: &[u8]| CString::new(bytes).unwrap_or_default();
    let format = text(format);
    // SAFETY: the executor passes an argument only with one conversion of the matching kind.
    unsafe {
        match argument {
            None => libc::printf(c"%s".as_ptr(), format.as_ptr()),
            Some(PrintArg::Integer(value)) => libc::printf(format.as_ptr(), value),
            Some(PrintArg::Double(value)) => libc::printf(format.as_ptr(), value),
            Some(PrintArg::Text(bytes)) => libc::printf(format.as_ptr(), text(&bytes).as_ptr()),
        };
    }
}
