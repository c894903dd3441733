//! CUDA's runtime and driver APIs. Where two of their functions take the same arguments, they are
//! one function here.

mod arrays;
mod contexts;
pub mod copies;
mod devices;
mod entry_points;
mod errors;
mod functions;
mod graphs;
mod launch;
mod memory;
mod modules;
mod pointers;
mod references;
mod registration;
mod streams;
mod textures;
mod unsupported;

pub use errors::driver_code;
pub use unsupported::refuse;
