//! The `-key = value` lines at the start of a kernel's file.

use super::instruction::address;
use super::opcodes::Memory;
use crate::lines::Lines;
use crate::{Launch, TraceError, kernel_name};

#[derive(Default)]
pub struct KernelHeader {
    pub launch: Launch,
    /// The whole part of the tracer's version. The oldest tracers state none.
    pub version: u32,
    pub source_lines: bool,
    /// Such as 90 for `sm_90`.
    architecture: u32,
    /// Where generic addresses reach shared and local memory.
    shared_base: Option<u64>,
    local_base: Option<u64>,
}

/// The span of generic addresses for a block's shared memory, and for local memory.
pub const WINDOW: u64 = 16 << 20;
/// From this architecture on, each block of a cluster has a window, in the order of their ranks.
const FIRST_WITH_CLUSTERS: u32 = 90;
const MAX_CLUSTER_BLOCKS: u64 = 16;
const NEWEST: u32 = 6;
const MAX_THREADS: u64 = 1024;
const MAX_BLOCKS: u64 = 1 << 40;

impl KernelHeader {
    /// Leaves `lines` at the first line after the header.
    pub fn read(lines: &mut Lines) -> Result<Self, TraceError> {
        let launch = Launch { kernel: "unnamed".into(), ..Launch::default() };
        let mut header = Self { launch, ..Self::default() };
        while lines.advance()? && lines.text().starts_with('-') {
            let (key, value) = lines.text()[1..].split_once('=').unwrap_or_default();
            let unreadable =
                || lines.error(format!("cannot read the value of '{:.40}'", key.trim()));
            header.set(key.trim(), value.trim()).ok_or_else(unreadable)?;
            if header.version > NEWEST {
                return Err(lines.error(format!(
                    "this is version {}, and sealsim reads Accel-Sim's traces up to version {NEWEST}",
                    header.version
                )));
            }
        }
        let Launch { block, .. } = header.launch;
        let threads = block.iter().fold(1u64, |all, &side| all.saturating_mul(side.into()));
        if !(1..=MAX_BLOCKS).contains(&header.launch.blocks())
            || !(1..=MAX_THREADS).contains(&threads)
        {
            return Err(lines.error(
                "expected '-grid dim' and '-block dim' before here, with 1 to 2^40 blocks of 1 to 1024 threads",
            ));
        }
        Ok(header)
    }

    /// The memory that an address reaches, and the place in it. `memory` is what the opcode says.
    pub fn locate(&self, memory: Option<Memory>, addr: u64) -> (Memory, u64) {
        let windows = if self.architecture < FIRST_WITH_CLUSTERS { 1 } else { MAX_CLUSTER_BLOCKS };
        let within = |base: Option<u64>, span| addr.checked_sub(base?).filter(|&at| at < span);
        match (memory, within(self.local_base, WINDOW), within(self.shared_base, windows * WINDOW))
        {
            (None | Some(Memory::Local), Some(offset), _) => (Memory::Local, offset),
            (None | Some(Memory::Shared), _, Some(offset)) => (Memory::Shared, offset),
            _ => (memory.unwrap_or(Memory::Global), addr),
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Option<()> {
        let base = || address(value).map(|base| Some(base).filter(|&base| base != 0));
        match key {
            "kernel name" => self.launch.kernel = kernel_name(value),
            "grid dim" => self.launch.grid = triple(value)?,
            "block dim" => self.launch.block = triple(value)?,
            "shmem" => self.launch.shared_bytes = value.parse().ok()?,
            "nregs" => self.launch.registers = value.parse().ok()?,
            "binary version" => self.architecture = value.parse().ok()?,
            "shmem base_addr" => self.shared_base = base()?,
            "local mem base_addr" => self.local_base = base()?,
            "accelsim tracer version" => self.version = value.split('.').next()?.parse().ok()?,
            "enable lineinfo" => self.source_lines = value.parse::<u32>().ok()? != 0,
            _ => {}
        }
        Some(())
    }
}

/// `x,y,z`, with or without parentheses.
pub fn triple(text: &str) -> Option<[u32; 3]> {
    let numbers =
        text.trim_matches(['(', ')', ' ']).split(',').map(|part| part.trim().parse().ok());
    numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
}
