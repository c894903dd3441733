//! Imports a ChampSim trace, with each length of record.

#![no_main]

mod cpu_import;

use trace::pmem::foreign::Format::{Champsim, Cloudsuite};

libfuzzer_sys::fuzz_target!(|data: &[u8]| cpu_import::check(data, &[Champsim, Cloudsuite]));
