//! Imports a Ramulator trace in each of its forms, plain or compressed.

#![no_main]

mod cpu_import;

use trace::pmem::foreign::Format::{RamulatorCpu, RamulatorLoadStore, RamulatorMemory};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    cpu_import::check(data, &[RamulatorCpu, RamulatorMemory, RamulatorLoadStore]);
});
