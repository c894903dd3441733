//! The GPU machines, driven by hand-written and random programs.

mod advice;
mod attacks;
mod baselines;
mod common;
mod concurrency;
mod costs;
mod cxl;
mod fast;
mod hardware;
mod hooks;
mod links;
mod parts;
mod programs;
mod properties;
mod scale;
mod secure_copies;
mod sharing;
mod streams;
mod synchronisation;
mod unified_memory;
mod worked_examples;
