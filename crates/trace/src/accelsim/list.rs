//! `kernelslist.g`: the copies and the kernels' files, in order.

use super::instruction::address;
use super::text;
use crate::TraceError;
use std::path::{Path, PathBuf};

pub struct List {
    /// Absent if the kernels' files were named or found without one.
    pub file: Option<PathBuf>,
    pub commands: Vec<Command>,
}

pub enum Command {
    Copy { addr: u64, bytes: u64, to_device: bool },
    Kernel(PathBuf),
}

const MAX_COPY_BYTES: u64 = 1 << 40;
const KERNEL_ENDINGS: [&str; 3] = [".traceg", ".tracez", ".trace"];

impl List {
    pub fn kernels(&self) -> impl Iterator<Item = &Path> {
        self.commands.iter().filter_map(|command| match command {
            Command::Kernel(path) => Some(path.as_path()),
            Command::Copy { .. } => None,
        })
    }

    /// A list that was cut between lines looks just like one that its owner shortened.
    pub fn unlisted(&self) -> Vec<String> {
        let Some(file) = &self.file else { return Vec::new() };
        let names = self.kernels().filter_map(|path| path.file_name()?.to_str());
        let last = names.filter_map(first_number).max();
        let mut later = names_in(&file.with_file_name(".")).unwrap_or_default();
        later.retain(|name| {
            let is_kernel = |ending| is_named(name, "kernel-", ending);
            first_number(name) > last && KERNEL_ENDINGS.into_iter().any(is_kernel)
        });
        later.sort_by_key(|name| first_number(name));
        later.dedup_by_key(|name| first_number(name));
        later
    }
}

pub fn read(source: &Path) -> Result<List, TraceError> {
    if source.is_dir() {
        return in_folder(source);
    }
    let (mut lines, mut commands) = (text::open(source)?, Vec::new());
    while lines.advance()? {
        let text = lines.text();
        if text.starts_with('-') && commands.is_empty() {
            return Ok(List { file: None, commands: vec![Command::Kernel(source.to_owned())] });
        } else if text.starts_with("Memcpy") {
            let expected = "expected MemcpyHtoD,ADDRESS,BYTES, with at most 1 TiB";
            commands.extend(copy(text).ok_or_else(|| lines.error(expected))?);
        } else if !text.starts_with('#') && !text.starts_with("cudaMalloc,") {
            let missing = || match commands.is_empty() && !text.contains("trace") {
                true => lines.error("expected the start of an Accel-Sim trace or list of kernels"),
                false => lines.error(format!("there is no kernel file {text:.100}")),
            };
            commands.push(Command::Kernel(kernel_file(source, text).ok_or_else(missing)?));
        }
    }
    Ok(List { file: Some(source.to_owned()), commands })
}

/// Files are often compressed or unpacked after the list is made, and some disks change their case.
fn kernel_file(list: &Path, name: &str) -> Option<PathBuf> {
    let names = [name, name.strip_suffix(".xz").unwrap_or(name), &format!("{name}.xz")];
    let is_alike = |other: &String| names.iter().any(|name| name.eq_ignore_ascii_case(other));
    names.iter().map(|name| list.with_file_name(name)).find(|path| path.is_file()).or_else(|| {
        let found = names_in(&list.with_file_name(".")).ok()?.into_iter().filter(is_alike).min()?;
        Some(list.with_file_name(found)).filter(|path| path.is_file())
    })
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
fn in_folder(folder: &Path) -> Result<List, TraceError> {
    let names = names_in(folder).map_err(|error| TraceError::new(folder, error))?;
    let matching = |start: &str, end: &str| {
        let mut found: Vec<_> = names.iter().filter(|name| is_named(name, start, end)).collect();
        found.sort_by_key(|name| (first_number(name), *name));
        found.dedup_by_key(|name| plain_name(name));
        found
            .into_iter()
            .map(|name| folder.join(name))
            .filter(|path| path.is_file())
            .collect::<Vec<_>>()
    };
    for ending in [".g", ""] {
        match &matching("kernelslist", ending)[..] {
            [] => {}
            [list] => return read(list),
            _ => {
                return Err(TraceError::new(folder, "it holds several lists of kernels; name one"));
            }
        }
    }
    let kernels = KERNEL_ENDINGS.map(|ending| matching("kernel", ending));
    match kernels.into_iter().find(|files| !files.is_empty()) {
        Some(files) => {
            Ok(List { file: None, commands: files.into_iter().map(Command::Kernel).collect() })
        }
        None if folder.join("traces").is_dir() => in_folder(&folder.join("traces")),
        None => {
            Err(TraceError::new(folder, "this folder holds no Accel-Sim trace (kernelslist.g)"))
        }
    }
}

fn names_in(folder: &Path) -> std::io::Result<Vec<String>> {
    Ok(folder.read_dir()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect())
}

fn is_named(name: &str, start: &str, end: &str) -> bool {
    let name = plain_name(name);
    name.starts_with(start) && name.ends_with(end)
}

fn plain_name(name: &str) -> String {
    name.to_ascii_lowercase().trim_end_matches(".xz").into()
}

fn first_number(name: &str) -> Option<u64> {
    name.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
