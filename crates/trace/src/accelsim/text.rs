//! Opens a text file that is plain, compressed, or packed as `.tracez`.

use super::tracez::Unpacker;
use crate::TraceError;
use crate::lines::Lines;
use crate::unpack::{BUFFER_BYTES, unpack};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

pub fn open(path: &Path) -> Result<Lines, TraceError> {
    let text = text(path).map_err(|error| TraceError::new(path, error))?;
    let reader: Box<dyn BufRead> = Box::new(BufReader::with_capacity(BUFFER_BYTES, text));
    Ok(Lines::new(path, reader, if is_tracez(path) { ", unpacked" } else { "" }))
}

fn text(path: &Path) -> io::Result<Box<dyn Read>> {
    if is_tracez(path) {
        return Ok(Box::new(Unpacker::open(path)?));
    }
    if path.file_stem().is_some_and(|stem| is_tracez(stem.as_ref())) {
        return Err(io::Error::other("a .tracez file is read out of order; run unxz on it"));
    }
    unpack(File::open(path)?)
}

fn is_tracez(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tracez"))
}
