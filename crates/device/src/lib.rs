//! The GPU that a program sees. It executes kernels on the CPU and records a trace.
//!
//! Every interface turns its calls into [`command::Command`]s on one [`runtime::Runtime`]. All work
//! is done at once, in the order of the calls, unless a kernel waits for the host. `settings` lists
//! the environment variables through which `sealsim run` configures it.

#[allow(unsafe_code)] // Maps device memory at a fixed address.
pub mod arena;
pub mod arrays;
mod assertion;
pub mod blas;
mod capture;
mod children;
pub mod command;
#[allow(unsafe_code)] // Prints and exits through the program's own C library.
pub mod console;
mod context;
mod cubin;
mod device_heap;
mod device_runtime;
pub mod error;
mod failures;
pub mod fatbin;
pub mod functions;
pub mod graph;
pub mod heap;
pub mod kernels;
pub mod launch;
pub mod limits;
mod machine_code;
pub mod modules;
pub mod operators;
pub mod order;
#[allow(unsafe_code)] // Lends the program's own memory to kernels.
mod pinning;
mod pool;
pub mod properties;
pub mod queues;
mod recorder;
pub mod report;
mod running;
pub mod runtime;
pub mod schedule;
pub mod settings;
mod spills;
pub mod suspension;
mod timeline;
#[allow(unsafe_code)] // Copies to and from the program's own memory.
pub mod transfers;
#[allow(unsafe_code)] // Protects pages, and handles their faults.
mod watch;
