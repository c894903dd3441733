//! Keeps suspended kernels going, on a thread of their own and in the calls that wait for them.

use crate::boundary::locked;
use device::console::fatal;
use device::order::AWAITED;
use device::suspension::Caller;
use std::sync::OnceLock;
use std::thread::{self, Thread};
use std::time::Duration;

/// Between two looks at what the kernels poll.
const PAUSE: Duration = Duration::from_micros(100);
/// The executor's lowering of a kernel recurses, as it does on the program's main thread.
const STACK_BYTES: usize = 8 << 20;

static THREAD: OnceLock<Thread> = OnceLock::new();

pub fn start() {
    let spawn = || {
        let made = thread::Builder::new().stack_size(STACK_BYTES).spawn(run);
        made.unwrap_or_else(|error| fatal(format!("cannot start a thread: {error}")))
            .thread()
            .clone()
    };
    THREAD.get_or_init(spawn).unpark();
}

/// Waits until this thread's call has been done, if it was put off. Other threads may make calls
/// meanwhile, which may be what a kernel needs.
pub fn finish_call() {
    let Some(ticket) = AWAITED.take() else { return };
    loop {
        let threads = std::fs::read_dir("/proc/self/task").map_or(usize::MAX, Iterator::count);
        // One of them is ours.
        let caller = if threads <= 2 { Caller::WaitingAlone } else { Caller::Waiting };
        let is_done = locked(|runtime| {
            if runtime.is_deferred(ticket) {
                runtime.make_progress(caller);
            }
            !runtime.is_deferred(ticket)
        });
        if is_done {
            return;
        }
        thread::sleep(PAUSE);
    }
}

fn run() {
    loop {
        thread::sleep(PAUSE);
        let is_needed = locked(|runtime| {
            runtime.make_progress(Caller::Background);
            runtime.has_suspended()
        });
        if !is_needed {
            thread::park();
        }
    }
}
