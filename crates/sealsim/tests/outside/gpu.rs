//! Our GPU schemes, in modules that hold only the public names of their boundaries.

#![allow(dead_code)]

pub use gpu::{GpuError, Scale};

#[path = "../../../gpu/src/memory"]
pub mod memory {
    pub use gpu::memory::*;
    pub mod common_counters;
    pub mod none;
    pub mod pssm;
    pub mod salus;
    pub mod shm;
}

#[path = "../../../gpu/src/host"]
pub mod host {
    pub use gpu::host::*;
    pub mod cc;
    pub mod laegis;
}

#[path = "../../../gpu/src/peer"]
pub mod peer {
    pub use gpu::peer::*;
    pub mod none;
    pub mod otp;
}

#[path = "../../../gpu/src/context"]
pub mod context {
    pub use gpu::context::*;
    pub mod graviton;
    pub mod none;
}
