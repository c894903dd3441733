//! `kernelslist.g`: the copies and the kernels' files, in order.

use super::instruction::address;
use super::lines::Lines;
use crate::TraceError;
use std::path::{Path, PathBuf};

pub enum Command {
    Copy { addr: u64, bytes: u64, to_device: bool },
    Kernel(PathBuf),
}

const MAX_COPY_BYTES: u64 = 1 << 40;

pub fn commands(source: &Path) -> Result<Vec<Command>, TraceError> {
    if source.is_dir() {
        return in_folder(source);
    }
    let (mut lines, mut commands) = (Lines::open(source)?, Vec::new());
    while lines.advance()? {
        let text = lines.text();
        if text.starts_with('-') && commands.is_empty() {
            return Ok(vec![Command::Kernel(source.to_owned())]);
        } else if text.starts_with("Memcpy") {
            let expected = "expected MemcpyHtoD,ADDRESS,BYTES, with at most 1 TiB";
            commands.extend(copy(text).ok_or_else(|| lines.error(expected))?);
        } else if !text.starts_with('#') {
            // Files are often compressed, or unpacked, after the list is made.
            let plain = text.strip_suffix(".xz").unwrap_or(text);
            let names = [text, plain, &format!("{text}.xz")];
            let found =
                names.iter().map(|name| source.with_file_name(name)).find(|path| path.is_file());
            let missing = || lines.error(format!("there is no kernel file {text:.100}"));
            commands.push(Command::Kernel(found.ok_or_else(missing)?));
        }
    }
    Ok(commands)
}

/// The inner value is absent for a copy of no bytes.
fn copy(text: &str) -> Option<Option<Command>> {
    let [kind, addr, bytes] = text.split(',').map(str::trim).collect::<Vec<_>>()[..] else {
        return None;
    };
    let to_device = ["MemcpyDtoH", "MemcpyHtoD"].iter().position(|known| *known == kind)? == 1;
    let (addr, bytes) = (address(addr)?, bytes.parse().ok().filter(|&n| n <= MAX_COPY_BYTES)?);
    Some((bytes > 0).then_some(Command::Copy { addr, bytes, to_device }))
}

/// Prefers a list of grouped files, then of raw ones, and then the files themselves.
fn in_folder(folder: &Path) -> Result<Vec<Command>, TraceError> {
    let entries = folder.read_dir().map_err(|error| TraceError::new(folder, error))?;
    let names: Vec<_> =
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    let matching = |start: &str, end: &str| {
        let fits =
            |name: &&String| name.starts_with(start) && name.trim_end_matches(".xz").ends_with(end);
        let mut found: Vec<_> = names.iter().filter(fits).collect();
        found.sort_by_key(|name| (first_number(name), *name));
        found.dedup_by_key(|name| name.trim_end_matches(".xz"));
        found
            .into_iter()
            .map(|name| folder.join(name))
            .filter(|path| path.is_file())
            .collect::<Vec<_>>()
    };
    for ending in [".g", ""] {
        match &matching("kernelslist", ending)[..] {
            [] => {}
            [list] => return commands(list),
            _ => {
                return Err(TraceError::new(folder, "it holds several lists of kernels; name one"));
            }
        }
    }
    let kernels = [".traceg", ".trace", ".tracez"].map(|ending| matching("kernel", ending));
    match kernels.into_iter().find(|files| !files.is_empty()) {
        Some(files) => Ok(files.into_iter().map(Command::Kernel).collect()),
        None if folder.join("traces").is_dir() => in_folder(&folder.join("traces")),
        None => {
            Err(TraceError::new(folder, "this folder holds no Accel-Sim trace (kernelslist.g)"))
        }
    }
}

fn first_number(name: &str) -> Option<u64> {
    name.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
