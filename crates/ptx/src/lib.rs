//! Parses PTX, and executes it a whole warp at a time while recording a trace.
//!
//! `syntax` reads the text, `lower` turns one kernel into a [`Program`] of pre-decoded
//! instructions, and `exec` runs that over a grid.

mod compute;
mod exec;
mod lower;
mod module;
mod program;
mod registers;
#[allow(unsafe_code)] // Calls code for the features that the CPU was seen to have.
mod simd;
mod spills;
mod syntax;
mod texture;
mod types;

pub use exec::{Counts, Execution, Fault, GlobalMemory, Grid, HostRange, Polled, Stop};
pub use exec::{PrintArg, Reply, RuntimeCall, Services};
pub use module::{GlobalVariable, Module};
pub use program::{Parameter, Program};
pub use spills::Spill;
pub use texture::{Addressing, TexelFormat, Texture};

/// PTX that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("PTX line {line}: {problem}")]
pub struct PtxError {
    pub line: u32,
    pub problem: String,
}
