//! The C interfaces of the device: CUDA's runtime and driver, a part of cuBLAS, NVTX, and what
//! sealsim's adapter for Python calls. One library stands in for all of NVIDIA's.
//!
//! Callers promise valid pointers, as they do to those.

#![allow(unsafe_code)] // All of it is the C boundary.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod background;
#[macro_use]
mod boundary;
mod cublas;
mod cuda;
mod nvtx;
mod scripts;
