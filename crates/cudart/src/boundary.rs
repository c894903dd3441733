//! What every exported function does: it locks the runtime, and turns an error into its library's code.

use crate::background;
use device::console::fatal;
use device::error::{Error, Status};
use device::order::AWAITED;
use device::runtime::Runtime;
use device::settings::Settings;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

/// Exports functions that return a status, each under all its names. One whose first parameter is
/// `unlocked` locks the runtime itself, since it calls back into the program.
macro_rules! api {
    ($(fn $($name:ident)|+ ($($arguments:tt)*) $body:block)*) => {$(
        api!(@names [$($name)+] ($($arguments)*) $body);
    )*};
    (@names [$($name:ident)+] $arguments:tt $body:block) => {$(
        api!(@one $name $arguments $body);
    )+};
    (@one $name:ident (unlocked $call:pat $(, $argument:ident: $ty:ty)*) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> i32 {
            let call = crate::boundary::Call::begin(stringify!($name));
            let run = |$call: crate::boundary::Call| -> device::error::Status { $body };
            call.report(run(call))
        }
    };
    (@one $name:ident ($runtime:pat $(, $argument:ident: $ty:ty)*) $body:block) => {
        api!(@one $name (unlocked call $(, $argument: $ty)*) {
            call.checked(|$runtime| -> device::error::Status { $body })
        });
    };
}

/// A pointer through which a result is returned.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// By its name, which tells its library and its default stream.
#[derive(Clone, Copy)]
pub struct Call(pub &'static str);

static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(|| {
    std::panic::set_hook(Box::new(|panic| {
        fatal(format!("internal error in the runtime: {panic}"))
    }));
    PROCESS.get_or_init(std::process::id);
    // SAFETY: the function stays valid until exit. Being registered first, it runs after the
    // program's own destructors.
    unsafe { libc::atexit(sealsimFinish) };
    let runtime = Settings::from_environment().and_then(Runtime::start);
    Mutex::new(runtime.unwrap_or_else(|problem| fatal(problem)))
});
static PROCESS: OnceLock<u32> = OnceLock::new();
static CALLS: AtomicU64 = AtomicU64::new(0);
/// Asks a script where it is.
pub static OBSERVER: OnceLock<extern "C" fn()> = OnceLock::new();

thread_local! {
    pub static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
    static HOLDS_RUNTIME: Cell<bool> = const { Cell::new(false) };
}

impl Call {
    pub fn begin(name: &'static str) -> Self {
        // Others may come with an allocator's lock held, for which Python's own would then wait.
        let is_work =
            || ["Launch", "Memcpy", "Memset", "Synchronize"].iter().any(|it| name.contains(it));
        if OBSERVER.get().is_some() && !device::operators::is_active() && is_work() {
            observe();
        }
        Self(name)
    }

    pub fn locked<T>(self, call: impl FnOnce(&mut Runtime) -> T) -> T {
        let (result, has_suspended) = locked(|runtime| {
            runtime.queues.per_thread_default =
                self.0.ends_with("_ptsz") || self.0.ends_with("_ptds");
            (call(runtime), runtime.has_suspended())
        });
        if has_suspended {
            background::start();
            background::finish_call();
        }
        result
    }

    /// The same for a call that fails once a kernel's `assert` has.
    pub fn checked(self, call: impl FnOnce(&mut Runtime) -> Status) -> Status {
        let check = |runtime: &mut Runtime| {
            let has = |words: &[&str]| words.iter().any(|word| self.0.contains(word));
            let is_work = || has(&["Launch", "Memcpy", "Memset"]);
            let uses_context = || is_work() || has(&["Synchronize", "Query", "lloc", "Free"]);
            match runtime.failed_assertion {
                Some(_) if uses_context() => runtime.check_context(is_work()),
                _ => Ok(()),
            }
        };
        let mut has_waited = false;
        self.locked(|runtime| {
            let status = check(runtime).and_then(|()| call(runtime));
            has_waited = AWAITED.get().is_some();
            status
        })?;
        if has_waited { locked(check) } else { Ok(()) }
    }

    pub fn report(self, status: Status) -> i32 {
        let Err(error) = status else { return 0 };
        if self.0.starts_with("cublas") {
            crate::cublas::status(error)
        } else if self.0.trim_start_matches('_').starts_with("cuda") {
            if error != Error::NotReady {
                LAST_ERROR.set(error as i32);
            }
            error as i32
        } else {
            crate::cuda::driver_code(error)
        }
    }
}

/// Has a script say which of its lines is running.
pub fn observe() {
    OBSERVER.get().inspect(|observe| observe());
}

pub fn locked<T>(call: impl FnOnce(&mut Runtime) -> T) -> T {
    HOLDS_RUNTIME.set(true);
    let result = call(&mut RUNTIME.lock().unwrap_or_else(PoisonError::into_inner));
    HOLDS_RUNTIME.set(false);
    CALLS.fetch_add(1, Ordering::Relaxed);
    result
}

/// It changes for as long as calls are made, or one is in progress.
pub fn activity() -> u64 {
    CALLS.fetch_add(RUNTIME.try_lock().is_err().into(), Ordering::Relaxed)
}

/// Seals the trace. The preloaded library calls it too, for the ways out that run no handlers.
#[unsafe(no_mangle)]
extern "C" fn sealsimFinish() {
    // A forked child's trace is its parent's, and one that was left in mid-call is not whole.
    if PROCESS.get() == Some(&std::process::id()) && !HOLDS_RUNTIME.get() {
        locked(Runtime::finish);
    }
}

pub fn give<T>(out: Out<'_, T>, value: T) -> Status {
    out.ok_or(Error::InvalidValue)?.write(value);
    Ok(())
}

/// For a result that the caller need not ask for.
pub fn offer<T>(out: Out<'_, T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// A C string that the program passes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(pub *const c_char);

/// An array that the program passes, with its length in another argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Items<T>(*mut T);

impl Text {
    pub fn read(self) -> Status<String> {
        // SAFETY: the program passes a string, or null.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        Ok(text.ok_or(Error::InvalidValue)?.to_string_lossy().into_owned())
    }
}

impl<T> Items<T> {
    pub fn addr(&self) -> u64 {
        self.0 as u64
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn first(&self, count: usize) -> Status<&[T]> {
        match count {
            0 => Ok(&[]),
            _ if self.is_null() => Err(Error::InvalidValue),
            // SAFETY: the program passes at least as many as it says.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, count) }),
        }
    }

    /// Writes as many as there is `room` for.
    pub fn fill(&self, room: usize, values: impl IntoIterator<Item = T>) {
        for (index, value) in values.into_iter().take(room).enumerate().filter(|_| !self.is_null())
        {
            // SAFETY: the program passes as much room as it says.
            unsafe { self.0.add(index).write(value) };
        }
    }
}
