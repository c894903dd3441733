//! A kernel's register count, which limits its occupancy and which only the assembler knows.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolIndex};
use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

/// Of the targets that CUDA 13 has, this is the oldest with Volta's 2048 threads on an SM, so the
/// assembler aims at the same register budget.
pub const ARCHITECTURE: u64 = 80;

/// In the `.nv.info` section: the format of records with a length, and `EIATTR_REGCOUNT`.
const SIZED: u8 = 4;
const REGISTER_COUNT: u8 = 0x2f;

pub fn register_counts(cubin: &[u8]) -> Option<HashMap<String, u32>> {
    let elf = ElfFile64::<Endianness>::parse(cubin).ok()?;
    let mut records = elf.section_by_name(".nv.info")?.data().ok()?;
    let mut counts = HashMap::new();
    while let Some(&[format, attribute, low, high]) = records.split_off(..4) {
        let length = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        if let (REGISTER_COUNT, ([symbol, count], _)) =
            (attribute, records.split_off(..length.into())?.as_chunks())
        {
            let symbol = elf.symbol_by_index(SymbolIndex(u32::from_le_bytes(*symbol) as usize));
            counts.insert(symbol.ok()?.name().ok()?.to_owned(), u32::from_le_bytes(*count));
        }
    }
    Some(counts)
}

/// Assembles a file that was built without machine code for [`ARCHITECTURE`].
pub fn assemble(ptxas: &Path, ptx: &str, relocatable: bool) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().ok()?;
    let (input, output) = (folder.path().join("module.ptx"), folder.path().join("module.cubin"));
    std::fs::write(&input, ptx).ok()?;
    let stated = ptx.lines().find_map(|line| line.strip_prefix(".target ")?.split(',').next());
    let older = |target: &&str| {
        target.trim_start_matches("sm_").parse().is_ok_and(|n: u64| n < ARCHITECTURE)
    };
    let target =
        stated.filter(|target| !older(target)).map_or(format!("sm_{ARCHITECTURE}"), Into::into);
    let mut command = Command::new(ptxas);
    command.args(relocatable.then_some("--compile-only")).arg(format!("-arch={target}"));
    command.arg(&input).arg("-o").arg(&output).output().ok()?;
    std::fs::read(output).ok()
}
