//! What the warps of a kernel share.

use super::Approximation;
use super::barriers::BarrierPolicy;
use super::footprint::Footprint;
use super::header::KernelHeader;
use super::instruction::REGISTERS;
use crate::{Coalescer, Code, Instruction, LOAD_SLOTS};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub struct Recording<'a> {
    pub header: KernelHeader,
    pub footprint: &'a mut Footprint,
    pub coalescer: Coalescer,
    pub barriers: BarrierPolicy,
    pub approximations: BTreeSet<Approximation>,
    /// The kernel's instructions in the order of their first appearance, and their places by PC.
    pub instructions: Vec<Instruction>,
    places: FxHashMap<(u64, Instruction), u32>,
}

impl<'a> Recording<'a> {
    pub fn new(
        header: KernelHeader,
        footprint: &'a mut Footprint,
        whole_blocks_only: bool,
    ) -> Self {
        Self {
            barriers: BarrierPolicy::new(header.launch.warps_per_block(), whole_blocks_only),
            header,
            footprint,
            coalescer: Coalescer::default(),
            approximations: BTreeSet::new(),
            instructions: Vec::new(),
            places: FxHashMap::default(),
        }
    }

    pub fn place(&mut self, pc: u64, timing: Instruction) -> u32 {
        *self.places.entry((pc, timing)).or_insert_with_key(|(_, timing)| {
            self.instructions.push(timing.clone());
            self.instructions.len() as u32 - 1
        })
    }

    pub fn note(&mut self, approximation: Approximation) {
        self.approximations.insert(approximation);
        self.barriers.whole_blocks_only |= approximation == Approximation::Mbarriers;
    }

    pub fn code(&mut self) -> Code {
        let instructions = std::mem::take(&mut self.instructions);
        Code { instructions, registers: REGISTERS + LOAD_SLOTS as u32, is_virtual: false }
    }
}
