//! The persistent-memory machine and its schemes, on traces written here.

mod attacks;
mod crashes;
mod dependences;
mod dram;
mod dram_timing;
mod pins;
mod support;
mod threads;
mod timing;
