//! Parses and links PTX files, which a form feed separates, and runs their first kernels.

#![no_main]

use ptx::{Execution, GlobalMemory, Grid, Module, PrintArg, Reply, RuntimeCall, Services, TexelFormat, Texture};
use std::collections::BTreeMap;

const BASE: u64 = 1 << 40;
const BYTES: u64 = 64 << 10;

struct Idle;

impl Services for Idle {
    fn block(&mut self, _: &[&[u8]]) -> Result<(), String> {
        Ok(())
    }

    fn print(&mut self, _: &[u8], _: Option<PrintArg>) {}

    fn assertion_failed(&mut self, _: String) {}
    fn note_stray_load(&mut self, _: &str) {}
    fn is_on_host(&self, _: u64) -> bool {
        false
    }
    fn call_runtime(&mut self, _: RuntimeCall<'_>) -> Result<Reply, String> {
        Ok(Reply::default())
    }
    fn allow_stray_load(&mut self, _: bool) -> Result<(), String> {
        Ok(())
    }

    fn malloc(&mut self, _: u64) -> Option<u64> {
        Some(BASE)
    }

    fn free(&mut self, addr: u64) -> bool {
        addr == BASE
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let files: Vec<_> = text.split('\x0c').collect();
    let place = |variable: ptx::GlobalVariable<'_>| (variable.bytes <= BYTES).then_some(BASE);
    let Ok(module) = Module::load(&files, place) else { return };
    let (mut bytes, allocations) = (vec![0; BYTES as usize], BTreeMap::from([(BASE, BYTES)]));
    for (_, value) in module.initial_values().flatten() {
        bytes[..value.len()].copy_from_slice(&value);
    }
    let format = TexelFormat { channels: 2, channel_bytes: 2, signed: true, float: false };
    let texture =
        Texture { addr: BASE, pitch: 16, size: [4; 3], format, linear: true, ..Texture::default() };
    for program in module.kernel_names().take(2).filter_map(|name| module.kernel(name)) {
        // The runtime refuses a launch that needs too much.
        if program.shared_bytes > 96 << 10 || program.local_bytes > 128 << 10 {
            continue;
        }
        let grid = Grid {
            blocks: [2, 1, 1],
            threads: [35, 1, 1],
            dynamic_shared_bytes: 256,
            textures: &[(BASE, texture)].into(),
            barrier: BASE,
            device: &Default::default(),
            start_cycle: 0,
            resident_blocks: 2,
            instruction_limit: 500, patience: 0,
        };
        let mut memory = GlobalMemory::new(BASE, &mut bytes, &allocations);
        let mut execution = Execution::new(&program, BASE.to_le_bytes().repeat(8), grid.device);
        let _ = execution.run(&program, &grid, &mut memory, &mut Idle);
    }
});
