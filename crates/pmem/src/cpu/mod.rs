//! The cores and their caches.

mod core;
mod hierarchy;
mod program;
mod window;
mod write_combining;

pub use core::{Core, sectors};
pub use hierarchy::{Cached, Hierarchy};
pub use program::{Op, Program, Step};
