//! A kernel's failed `assert` spoils its context, and later calls return an error. A program that
//! ignores that would be timed without the rest of its work, so it must fail.

use crate::error::{Error, Status};
use crate::runtime::Runtime;

pub struct FailedAssertion {
    message: String,
    notice: Notice,
}

#[derive(Clone, Copy, PartialEq)]
enum Notice {
    Unseen,
    /// A wait has returned the error, and no work has been asked for since.
    Returned,
    Ignored,
    Handled,
}

impl FailedAssertion {
    pub fn new(message: String) -> Self {
        Self { message, notice: Notice::Unseen }
    }

    /// The program has named the error, or fetched it as its last.
    pub fn note_handled(&mut self) {
        self.notice = Notice::Handled;
    }

    pub fn note_reset(&mut self) {
        if self.notice == Notice::Returned {
            self.note_handled();
        }
    }

    pub fn unhandled(&self) -> Option<&str> {
        matches!(self.notice, Notice::Unseen | Notice::Ignored).then_some(&self.message)
    }
}

impl Runtime {
    /// For a call that uses the context. `is_work` is for a launch or a copy.
    pub fn check_context(&mut self, is_work: bool) -> Status {
        if self.failed_assertion.is_none() || !self.context().has_failed {
            return Ok(());
        }
        if let Some(text) = self.context().assertion_text.take() {
            eprintln!("{text}");
        }
        if let Some(FailedAssertion { notice, .. }) = &mut self.failed_assertion {
            *notice = match *notice {
                Notice::Unseen | Notice::Returned if is_work => Notice::Ignored,
                Notice::Unseen => Notice::Returned,
                known => known,
            };
        }
        Err(Error::Assert)
    }
}
