//! cuBLAS's routines. The host computes their values, and each is one launch with a modelled traffic.

mod gemm;
mod matrix;
mod vectors;

pub use gemm::{Activation, Epilogue, Gemm};
pub use matrix::{Element, Scalar, View};
pub use vectors::{Reduction, Sum};
