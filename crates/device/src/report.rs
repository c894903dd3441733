//! What `sealsim run` must know beside the trace. It goes to a file, one JSON object a line, as it
//! happens, since the program may die next.

use crate::console::fatal;
use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

const MOST_WARNINGS: usize = 100;

static WARNINGS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static ASKED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// Explains an error code, since many programs never look at theirs. Each is said once.
pub fn warn(message: String) {
    let mut said = WARNINGS.lock().unwrap_or_else(PoisonError::into_inner);
    if said.len() > MOST_WARNINGS || !said.insert(message.clone()) {
        return;
    }
    let is_last = said.len() > MOST_WARNINGS;
    let message =
        if is_last { "further warnings of the CUDA runtime are left out" } else { &message };
    if !append("warning", message) {
        eprintln!("sealsim: warning: {message}");
    }
}

/// Notes that the program has learnt these fields of its `DeviceProfile`.
pub fn asked(fields: &[&'static str]) {
    let mut known = ASKED.lock().unwrap_or_else(PoisonError::into_inner);
    for field in fields {
        if known.insert(field) {
            append("asked", field);
        }
    }
}

/// Tells whether there is a file to append to.
fn append(kind: &str, text: &str) -> bool {
    let Some(path) = crate::settings::report_file() else { return false };
    let line = format!("{}\n", serde_json::json!({ kind: text }));
    let file = std::fs::File::options().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        fatal(format!("cannot write {}: {error}", path.display()));
    }
    true
}
