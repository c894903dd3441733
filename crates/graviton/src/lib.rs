//! Graviton (Volos, Vaswani and Bruno, OSDI 2018): secure contexts on a GPU whose driver is hostile.
//!
//! ```text
//! session    a program's calls, in a `context` on each GPU, with the `oracle` watching
//!    |
//! runtime    trusted: holds the keys, and checks all that comes back
//!    |  Request, Response
//! driver     untrusted: chooses addresses and carries messages; `attack` has a hostile one
//!    |  ring buffers, the DMA buffer, MMIO
//! device     trusted: the command processor, its page tables and the engines
//! ```
//!
//! Nothing here takes time. A session says what the protocol did, and its user prices that.

mod attack;
#[cfg(test)]
mod check;
mod context;
mod crypto;
mod device;
mod driver;
mod geometry;
mod memory;
mod messages;
mod oracle;
mod rules;
mod runtime;
pub mod sample;
mod session;

pub use attack::{Campaign, Move, Trial};
pub use context::{Api, Call};
pub use crypto::copy::{Cipher, CopySuite, Hash};
pub use device::Step;
pub use geometry::PageSize;
pub use rules::Protection;
pub use runtime::Alarm;
pub use session::{Options, Session};
