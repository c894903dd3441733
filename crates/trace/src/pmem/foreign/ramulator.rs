//! Ramulator's text traces, which have one request on each line.

use super::output::{Failure, Output};
use crate::TraceError;
use crate::lines::Lines;
use crate::pmem::EventKind;
use std::io::BufRead;
use std::path::Path;

/// The published traces unpack to under ten times their size.
pub const MOST_RATIO: u64 = 500;

#[derive(Clone, Copy)]
pub struct Syntax {
    parse: fn(Words) -> Option<Request>,
    /// For messages.
    form: &'static str,
}

pub const CPU: Syntax =
    Syntax { parse: cpu, form: "a count, an address, and perhaps R, W or a second address" };
pub const MEMORY: Syntax = Syntax { parse: memory, form: "a hexadecimal address, and R or W" };
pub const LOAD_STORE: Syntax = Syntax { parse: load_store, form: "LD or ST, and an address" };

/// A line's words. Those that it lacks are empty.
type Words<'a> = [&'a str; 4];

struct Request {
    /// The instructions before it that do not reach memory.
    bubbles: u64,
    access: Option<(EventKind, u64)>,
    write_back: Option<u64>,
}

/// Ramulator 2 reads the count as an `int`.
const MOST_BUBBLES: u64 = i32::MAX as u64;

pub fn copy(
    path: &Path,
    input: impl BufRead,
    syntax: Syntax,
    output: &mut Output,
) -> Result<(), TraceError> {
    let mut lines = Lines::new(path, input, "");
    while !output.is_full() && lines.advance()? {
        let text = lines.text().split('#').next().unwrap_or_default();
        if text.is_empty() {
            continue;
        }
        let mut words = text.split_ascii_whitespace();
        let Some(request) = (syntax.parse)(std::array::from_fn(|_| words.next().unwrap_or("")))
        else {
            let found = format!("{text:.60}");
            return Err(lines.error(format!("expected {}, but found {found:?}", syntax.form)));
        };
        add(request, output).map_err(|failure| failure.at(|problem| lines.error(problem)))?;
    }
    Ok(())
}

fn add(request: Request, output: &mut Output) -> Result<(), Failure> {
    if request.bubbles > MOST_BUBBLES {
        return Err(Failure::Limit("its count of instructions is over 2,147,483,647"));
    }
    if !output.advance(request.bubbles as u32 + u32::from(request.access.is_some()))? {
        return Ok(());
    }
    let write_back = request.write_back.map(|address| (EventKind::Overwrite, address));
    let mut accesses = request.access.into_iter().chain(write_back);
    accesses.try_for_each(|(kind, address)| output.access(kind, address, 0))
}

fn cpu(words: Words) -> Option<Request> {
    let (access, write_back) = match words {
        // Ramulator 2 takes this for a write-back with no load.
        [_, "-1", evicted, ""] => (None, Some(address(evicted)?)),
        [_, at, "" | "R", ""] => (Some((EventKind::Load, address(at)?)), None),
        [_, at, "W", ""] => (Some((EventKind::Store, address(at)?)), None),
        [_, at, evicted, ""] => (Some((EventKind::Load, address(at)?)), Some(address(evicted)?)),
        _ => return None,
    };
    Some(Request { bubbles: words[0].parse().ok()?, access, write_back })
}

fn memory(words: Words) -> Option<Request> {
    let kind = match words {
        [_, "" | "R", "", _] => EventKind::Load,
        [_, "W", "", _] => EventKind::Overwrite,
        _ => return None,
    };
    let digits = hexadecimal(words[0]).unwrap_or(words[0]);
    Some(Request::alone(kind, u64::from_str_radix(digits, 16).ok()?))
}

fn load_store(words: Words) -> Option<Request> {
    match words {
        ["LD", at, "", _] => Some(Request::alone(EventKind::Load, address(at)?)),
        ["ST", at, "", _] => Some(Request::alone(EventKind::Overwrite, address(at)?)),
        _ => None,
    }
}

impl Request {
    fn alone(kind: EventKind, address: u64) -> Self {
        Self { bubbles: 0, access: Some((kind, address)), write_back: None }
    }
}

fn address(word: &str) -> Option<u64> {
    hexadecimal(word).map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

/// The digits of a word that starts with `0x`.
fn hexadecimal(word: &str) -> Option<&str> {
    word.strip_prefix("0x").or_else(|| word.strip_prefix("0X"))
}
