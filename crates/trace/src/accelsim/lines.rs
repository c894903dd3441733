//! The lines of a text file, plain, compressed with xz, or packed as `.tracez`.

use super::tracez::Unpacker;
use crate::TraceError;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

pub struct Lines {
    path: PathBuf,
    reader: Box<dyn BufRead>,
    number: u64,
    line: String,
}

const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";
/// A bulk copy's line has an address for each element.
const MAX_LINE_BYTES: u64 = 8 << 20;
const BUFFER_BYTES: usize = 64 << 10;

impl Lines {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let open = || -> io::Result<Box<dyn BufRead>> {
            if is_tracez(path) {
                return Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, Unpacker::open(path)?)));
            }
            let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
            if !file.fill_buf()?.starts_with(XZ_MAGIC) {
                return Ok(Box::new(file));
            }
            if path.file_stem().is_some_and(|stem| is_tracez(stem.as_ref())) {
                return Err(io::Error::other(
                    "a .tracez file is read out of order; run unxz on it",
                ));
            }
            let plain = lzma_rust2::XzReader::new(file, true);
            Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, plain)))
        };
        let reader = open().map_err(|error| TraceError::new(path, error))?;
        Ok(Self { path: path.to_owned(), reader, number: 0, line: String::new() })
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
        let how = if is_tracez(&self.path) { ", unpacked" } else { "" };
        TraceError::new(&self.path, format!("line {}{how}: {problem}", self.number))
    }
}

fn is_tracez(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tracez"))
}
