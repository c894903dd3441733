//! The lines of another tool's text file, each with its number for messages.

use crate::TraceError;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

pub struct Lines<R = Box<dyn BufRead>> {
    path: PathBuf,
    reader: R,
    /// Follows a line's number in a message.
    note: &'static str,
    number: u64,
    line: String,
}

/// In an Accel-Sim trace, a bulk copy's line has an address for each element.
const MAX_LINE_BYTES: u64 = 8 << 20;

impl<R: BufRead> Lines<R> {
    pub fn new(path: &Path, reader: R, note: &'static str) -> Self {
        Self { path: path.to_owned(), reader, note, number: 0, line: String::new() }
    }

    /// Moves to the next line that is not blank, and tells whether there is one.
    pub fn advance(&mut self) -> Result<bool, TraceError> {
        loop {
            self.line.clear();
            self.number += 1;
            match self.reader.by_ref().take(MAX_LINE_BYTES).read_line(&mut self.line) {
                Ok(0) => return Ok(false),
                Ok(bytes) if bytes as u64 == MAX_LINE_BYTES => {
                    return Err(self.error("it is longer than 8 MiB"));
                }
                Ok(_) if self.text().is_empty() => {}
                Ok(_) => return Ok(true),
                Err(error) => return Err(self.error(format!("cannot read it: {error}"))),
            }
        }
    }

    /// The current line, or nothing at the end of the file.
    pub fn text(&self) -> &str {
        self.line.trim_start_matches('\u{feff}').trim_ascii()
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> TraceError {
        TraceError::new(&self.path, format!("line {}{}: {problem}", self.number, self.note))
    }
}
