//! Parses PTX, and executes it a whole warp at a time while recording a trace.
//!
//! `syntax` reads the text, `lower` turns one kernel into a [`Program`] of pre-decoded
//! instructions, and `exec` runs that over a grid.

mod exec;
mod lower;
mod module;
mod program;
mod registers;
mod syntax;
mod types;

pub use exec::{Counts, Fault, GlobalMemory, Grid, Output, PrintArg, execute};
pub use module::{GlobalVariable, Module};
pub use program::{Parameter, Program};

/// PTX that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("PTX line {line}: {problem}")]
pub struct PtxError {
    pub line: u32,
    pub problem: String,
}
