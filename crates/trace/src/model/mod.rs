//! Launches whose code cannot be run, such as PyTorch's and cuBLAS's. A trace holds only their
//! operands, and each block is made from those as replay reaches it.

mod stream;
#[cfg(test)]
mod tests;
mod tiled;
mod warp;

pub use stream::{Region, Streamed};
pub use tiled::{Arithmetic, Matrix, Product, Tiled};

use crate::{Launch, Pipelines, WARP_SIZE};
use serde::{Deserialize, Serialize};
use units::LINE;
pub(crate) use warp::WarpWriter;

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    Streamed(Streamed),
    Tiled(Tiled),
}

/// In every modelled block.
pub(crate) const WARPS: usize = 8;
/// About what an executed launch records for a line, which keeps `--fast`'s measure of work the same.
const TRACE_BYTES_PER_LINE: u64 = 4;
/// No operand is larger than the runtime's address space.
const MOST_BYTES: u64 = 1 << 37;
const MOST_ADDRESS: u64 = 1 << 55;

impl Model {
    /// Gives nothing if it is out of range.
    pub fn launch(self, kernel: String) -> Option<Launch> {
        let blocks = self.checked_blocks()?;
        let (registers, shared_bytes, instructions) = match &self {
            Self::Streamed(model) => (32, 0, model.instructions()),
            Self::Tiled(model) => (model.registers(), 48 << 10, model.instructions()),
        };
        Some(Launch {
            kernel,
            grid: [blocks, 1, 1],
            block: [(WARPS * WARP_SIZE) as u32, 1, 1],
            registers,
            shared_bytes,
            warp_instructions: instructions,
            thread_instructions: instructions.saturating_mul(WARP_SIZE as u64),
            model: Some(self.into()),
            ..Launch::default()
        })
    }

    /// What its blocks ask of L2, and what its operands hold.
    pub fn bytes(&self) -> [u64; 2] {
        match self {
            Self::Streamed(model) => [model.bytes(); 2],
            Self::Tiled(model) => [model.requested_bytes(), model.product.bytes()],
        }
    }

    /// The time of its arithmetic on one SM.
    pub fn arithmetic_cycles(&self, pipelines: Pipelines) -> f64 {
        match self {
            Self::Streamed(_) => 0.0,
            Self::Tiled(model) => model.arithmetic_cycles(pipelines),
        }
    }

    /// Its number of blocks, if all its sizes are in range. The other methods rely on that.
    pub(crate) fn checked_blocks(&self) -> Option<u32> {
        let blocks = match self {
            Self::Streamed(model) => model.checked_blocks(),
            Self::Tiled(model) => model.checked_blocks(),
        };
        u32::try_from(blocks?).ok()
    }

    /// What a block would take in a trace, on average.
    pub(crate) fn block_bytes(&self, blocks: u64) -> u64 {
        (self.bytes()[0] / blocks / LINE + WARPS as u64) * TRACE_BYTES_PER_LINE
    }

    pub(crate) fn write_block(&self, block: u64, warps: &mut [WarpWriter; WARPS]) {
        warps.iter_mut().for_each(WarpWriter::reset);
        match self {
            Self::Streamed(model) => model.write_block(block, warps),
            Self::Tiled(model) => model.write_block(block, warps),
        }
        warps.iter_mut().for_each(WarpWriter::exit);
    }
}
