//! Launches that failed without the program's knowledge. Its time would then lack their work.

use std::thread::{self, ThreadId};

#[derive(Default)]
pub struct UnreportedFailures(Vec<Failure>);

struct Failure {
    thread: ThreadId,
    kernel: String,
    message: String,
    /// Whether the call gave its error to the program, which may have looked at it.
    was_returned: bool,
}

impl UnreportedFailures {
    pub fn add(&mut self, kernel: &str, message: String, was_returned: bool) {
        let thread = thread::current().id();
        let is_same = |known: &Failure| {
            known.thread == thread && known.kernel == kernel && known.was_returned == was_returned
        };
        if !self.0.iter().any(is_same) {
            self.0.push(Failure { thread, kernel: kernel.into(), message, was_returned });
        }
    }

    /// This thread has asked for its last error.
    pub fn forget_own(&mut self) {
        self.0.retain(|failure| failure.thread != thread::current().id());
    }

    /// A program that names an error, or launches that kernel another way, has seen what the call
    /// returned.
    pub fn forget_returned(&mut self, kernel: Option<&str>) {
        let is_meant = |failure: &Failure| kernel.is_none_or(|kernel| failure.kernel == kernel);
        self.0.retain(|failure| !(failure.was_returned && is_meant(failure)));
    }

    pub fn first(&self) -> Option<&str> {
        self.0.first().map(|failure| failure.message.as_str())
    }
}
