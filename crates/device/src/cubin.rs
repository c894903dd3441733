//! Reads what the assembler says about each function in a file of machine code.

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolIndex};
use std::collections::HashMap;

pub struct Cubin {
    pub functions: Vec<Function>,
    /// What `-maxrregcount` said.
    pub register_limit: Option<u32>,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub registers: u32,
    /// The places in `code` of the instructions that spill a register or load it again.
    pub spills: Vec<usize>,
    /// These two are read only if it spills.
    pub code: Vec<u128>,
    /// For each instruction, the PTX line that it came from. Empty without `-lineinfo`.
    pub lines: Vec<u32>,
}

type Elf<'a> = ElfFile64<'a, Endianness>;
/// The address at which each line's instructions start.
type Rows = Vec<(u64, u32)>;

/// The size of a machine instruction since Volta.
pub const INSTRUCTION_BYTES: usize = 16;
/// In `.nv.info` sections: the format of records with a length, and the attributes that we read.
const SIZED: u8 = 4;
const REGISTER_LIMIT: u8 = 0x1b;
const REGISTER_COUNT: u8 = 0x2f;
const ANNOTATIONS: u8 = 0x55;
/// The annotation of an instruction that spills or refills.
const SPILL: u32 = 1;

impl Function {
    pub fn can_place_spills(&self) -> bool {
        self.spills.is_empty() || !self.lines.is_empty()
    }
}

pub fn read(cubin: &[u8]) -> Option<Cubin> {
    let elf = Elf::parse(cubin).ok()?;
    let sections: HashMap<_, _> =
        elf.sections().filter_map(|it| Some((it.name().ok()?, it.data().ok()?))).collect();
    let section = |name: &str| sections.get(name).copied().unwrap_or_default();
    let mut line_tables = None;
    let mut found = Cubin { functions: Vec::new(), register_limit: None };
    for (attribute, value) in records(section(".nv.info")) {
        let Some((symbol, registers)) = pairs(value).next().filter(|_| attribute == REGISTER_COUNT)
        else {
            continue;
        };
        let name = elf.symbol_by_index(SymbolIndex(symbol as usize)).ok()?.name().ok()?;
        let mut function = Function { name: name.into(), registers, ..Function::default() };
        for (attribute, value) in records(section(&format!(".nv.info.{name}"))) {
            match (attribute, value) {
                (REGISTER_LIMIT, &[limit, 0]) => {
                    found.register_limit = found.register_limit.max(Some(limit.into()));
                }
                (ANNOTATIONS, _) => {
                    let spills = pairs(value).filter(|&(kind, _)| kind == SPILL);
                    function.spills.extend(spills.map(|(_, at)| at as usize / INSTRUCTION_BYTES));
                }
                _ => {}
            }
        }
        if !function.spills.is_empty() {
            let (words, _) = section(&format!(".text.{name}")).as_chunks();
            function.code = words.iter().map(|word| u128::from_le_bytes(*word)).collect();
            let tables = line_tables.get_or_insert_with(|| ptx_lines(&elf).unwrap_or_default());
            function.lines = tables.get(name).map_or(Vec::new(), |rows| spread(rows, words.len()));
        }
        found.functions.push(function);
    }
    Some(found)
}

/// The source that machine code holds if it has line information. A NUL ends each line.
pub fn ptx(cubin: &[u8]) -> Option<String> {
    let elf = Elf::parse(cubin).ok()?;
    let is_ptx = |name: &str| name.starts_with(".nv_debug_ptx_txt");
    let section = elf.sections().find(|section| section.name().is_ok_and(is_ptx))?;
    Some(String::from_utf8_lossy(section.data().ok()?).replace('\0', "\n"))
}

/// Each attribute, with its value.
fn records(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let head = bytes.split_off(..4)?;
        let length = u16::from_le_bytes([head[2], head[3]]);
        Some((
            head[1],
            if head[0] == SIZED { bytes.split_off(..length.into())? } else { &head[2..] },
        ))
    })
}

fn pairs(bytes: &[u8]) -> impl Iterator<Item = (u32, u32)> {
    let pairs = bytes.as_chunks().0.iter().map(|pair| u64::from_le_bytes(*pair));
    pairs.map(|pair| (pair as u32, (pair >> 32) as u32))
}

/// By function. The section is a DWARF line table, in which a relocation names each sequence.
fn ptx_lines<'a>(elf: &Elf<'a>) -> Option<HashMap<&'a str, Rows>> {
    let section = elf.section_by_name(".nv_debug_line_sass")?;
    let data = section.data().ok()?;
    let mut sequences = vec![Rows::new()];
    let mut offset = 0;
    while offset < data.len() {
        let table = DebugLine::new(data, LittleEndian);
        let program = table.program(DebugLineOffset(offset), 8, None, None).ok()?;
        offset += program.header().unit_length() + size_of::<u32>();
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row().ok()? {
            match row.line() {
                _ if row.end_sequence() => sequences.push(Rows::new()),
                Some(line) => sequences.last_mut()?.push((row.address(), line.get() as u32)),
                None => {}
            }
        }
    }
    let mut relocations: Vec<_> = section.relocations().collect();
    relocations.sort_by_key(|&(offset, _)| offset);
    let names = relocations.iter().map(|(_, relocation)| match relocation.target() {
        RelocationTarget::Symbol(symbol) => elf.symbol_by_index(symbol).ok()?.name().ok(),
        _ => None,
    });
    names.zip(sequences).map(|(name, rows)| Some((name?, rows))).collect()
}

fn spread(rows: &Rows, instructions: usize) -> Vec<u32> {
    let line = |index: usize| {
        let after = rows.partition_point(|&(start, _)| start <= (index * INSTRUCTION_BYTES) as u64);
        rows.get(after.saturating_sub(1)).map_or(0, |&(_, line)| line)
    };
    (0..instructions).map(line).collect()
}
