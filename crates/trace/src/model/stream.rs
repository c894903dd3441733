//! A kernel that passes once over its operands, as elementwise operators and reductions do.

use super::{MOST_ADDRESS, MOST_BYTES, WARPS, WarpWriter};
use crate::{AccessKind, LOAD_SLOTS, OpClass};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use units::{LINE, SECTOR};

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Streamed {
    pub operands: Vec<Region>,
    /// An operator's launches share its operands equally. This one does part `part` of `parts`.
    pub part: u32,
    pub parts: u32,
}

/// Runs of bytes that repeat at strides.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Region {
    pub addr: u64,
    pub run: u64,
    /// A count and a stride for each further dimension, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outer: Vec<[u64; 2]>,
    pub is_written: bool,
}

/// A warp moves 16 bytes a lane, as PyTorch's vectorised kernels do.
const PIECE: u64 = 512;
/// Of the largest operand. Each warp has four pieces in flight.
const BLOCK_BYTES: u64 = 4 * PIECE * WARPS as u64;
/// Assumed, for each piece. It is too few to limit a kernel.
const INSTRUCTIONS: u64 = 8;
const MOST_OPERANDS: usize = 1 << 14;
const MOST_DIMENSIONS: usize = 64;

impl Region {
    /// The bytes of a strided array, each once. `dimensions` hold a size and a stride in elements.
    pub fn of(addr: u64, element: u64, dimensions: &[[u64; 2]], is_written: bool) -> Option<Self> {
        let mut region = Self { addr, run: element, outer: Vec::new(), is_written };
        let mut dimensions = dimensions.to_vec();
        dimensions.sort_by_key(|&[_, stride]| stride);
        for [size, stride] in dimensions {
            let stride = stride.saturating_mul(element);
            match region.outer.last_mut() {
                _ if size == 0 => return None,
                _ if size == 1 || stride == 0 => {}
                // A gap of less than a sector is fetched anyway.
                None if stride < region.run.saturating_add(SECTOR) => {
                    region.run = region.run.saturating_add((size - 1).saturating_mul(stride));
                }
                Some([count, step]) if count.checked_mul(*step) == Some(stride) => {
                    *count = count.saturating_mul(size);
                }
                _ => region.outer.push([size, stride]),
            }
        }
        Some(region)
    }

    fn bytes(&self) -> u64 {
        self.outer.iter().fold(self.run, |bytes, &[count, _]| bytes.saturating_mul(count))
    }

    fn is_in_range(&self) -> bool {
        let reach = |&[count, stride]: &[u64; 2]| count.saturating_mul(stride);
        (1..=MOST_BYTES).contains(&self.bytes())
            && self.outer.len() <= MOST_DIMENSIONS
            && self.outer.iter().map(reach).fold(self.addr, u64::saturating_add) < MOST_ADDRESS
    }

    /// `bytes` count through the runs in order.
    fn touch(&self, bytes: Range<u64>, warp: &mut WarpWriter) {
        let mut at = bytes.start;
        while at < bytes.end {
            let (mut index, offset) = (at / self.run, at % self.run);
            let mut addr = self.addr + offset;
            for &[count, stride] in &self.outer {
                addr += index % count * stride;
                index /= count;
            }
            let length = (self.run - offset).min(bytes.end - at);
            warp.touch(addr, length);
            at += length;
        }
    }
}

impl Streamed {
    pub(super) fn checked_blocks(&self) -> Option<u64> {
        let fits = self.part < self.parts
            && self.operands.len() <= MOST_OPERANDS
            && self.operands.iter().all(Region::is_in_range);
        fits.then(|| self.blocks())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.operands.iter().map(Region::bytes).sum::<u64>() / u64::from(self.parts)
    }

    pub(super) fn instructions(&self) -> u64 {
        self.bytes().div_ceil(PIECE).max(1) * (INSTRUCTIONS + 1)
    }

    /// Many small operands, as in an optimiser's step, fill blocks as three large ones would.
    fn blocks(&self) -> u64 {
        let largest = self.operands.iter().map(Region::bytes).max().unwrap_or(0);
        (largest / u64::from(self.parts)).max(self.bytes() / 3).div_ceil(BLOCK_BYTES).max(1)
    }

    pub(super) fn write_block(&self, block: u64, warps: &mut [WarpWriter; WARPS]) {
        let blocks = u128::from(self.blocks());
        let number = u128::from(self.part) * blocks + u128::from(block);
        let all = u128::from(self.parts) * blocks;
        for (kind, is_written) in [(AccessKind::Load, false), (AccessKind::Store, true)] {
            let mut pieces = 0;
            for region in self.operands.iter().filter(|it| it.is_written == is_written) {
                let bytes = region.bytes();
                let lines = u128::from(bytes.div_ceil(LINE));
                let edge = |number| ((lines * number / all) as u64 * LINE).min(bytes);
                let end = edge(number + 1);
                for start in (edge(number)..end).step_by(PIECE as usize) {
                    let warp = &mut warps[pieces % WARPS];
                    warp.compute(OpClass::F32Fma, INSTRUCTIONS);
                    region.touch(start..end.min(start + PIECE), warp);
                    warp.access(kind, pieces / WARPS % LOAD_SLOTS);
                    pieces += 1;
                }
            }
            warps.iter_mut().for_each(|warp| warp.wait(u32::MAX));
        }
    }
}
