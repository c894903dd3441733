//! Matrix products, convolutions and attention, in tiles as CUTLASS and FlashAttention compute them.
//!
//! A block owns a tile of `m` and `n`, and steps along `k`. It loads the operands that depend on
//! `k` some steps ahead, and touches the others once.

use super::{MOST_ADDRESS, MOST_BYTES, WARPS, WarpWriter};
use crate::{AccessKind, OpClass, Pipelines, WARP_SIZE};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use units::LINE;

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Tiled {
    pub product: Product,
    /// Along `m`, `n` and `k`.
    pub tile: [u64; 3],
    /// So many blocks share each tile's `k`.
    pub splits: u64,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Product {
    /// Three dimensions of batches, and then `m`, `n` and `k`.
    pub sizes: [u64; 6],
    pub operands: Vec<Matrix>,
    pub arithmetic: Arithmetic,
    /// The multiply-adds at each point: 1, or for attention 2 forwards and 5 backwards.
    pub depth: u64,
    /// Whether `k` stops at `m`.
    pub is_causal: bool,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Matrix {
    pub addr: u64,
    /// Offsets wrap around at so many bytes, since a convolution's rows overlap and overhang.
    pub span: u64,
    pub element: u64,
    /// In elements, for each of the product's dimensions, or 0 if it does not depend on one. The
    /// least among `m`, `n` and `k` is taken to be 1.
    pub strides: [u64; 6],
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arithmetic {
    /// These three use the tensor cores.
    Int8,
    Half,
    Tf32,
    Single,
    Double,
}

const M: usize = 3;
const N: usize = 4;
const K: usize = 5;
/// The steps whose loads are in flight, as in CUTLASS's kernels for Ampere.
const STAGES: u64 = 3;
const MOST_OPERANDS: usize = 8;
/// Blocks go down so many tiles of `m` before they move along `n`, so that a wave shares operands.
const GROUP: u64 = 8;
const SCHEDULERS: f64 = 4.0;
/// These keep a block's steps, and each access, within what replay can hold.
const MOST_STEPS: u64 = 1 << 14;
const MOST_SIDE: u64 = 512;
const MOST_TILE_BYTES: u64 = 512 << 10;

impl Arithmetic {
    /// An instruction, and the multiply-adds that it does.
    fn instruction(self) -> (OpClass, u64) {
        match self {
            Self::Int8 => (OpClass::Tensor, 8192),
            Self::Half => (OpClass::Tensor, 4096),
            Self::Tf32 => (OpClass::Tensor, 2048),
            Self::Single => (OpClass::F32Fma, WARP_SIZE as u64),
            Self::Double => (OpClass::F64Arithmetic, WARP_SIZE as u64),
        }
    }
}

impl Product {
    /// Takes the largest tiles that still give each of `sms` SMs a block.
    pub fn tile(self, sms: u32) -> Tiled {
        let sms = u64::from(sms);
        let element = self.operands.first().map_or(1, |it| it.element.max(1));
        let is_attention = self.depth > 1;
        let is_tensor = self.arithmetic.instruction().0 == OpClass::Tensor;
        let choices: &[[u64; 2]] = match (is_attention, is_tensor) {
            (true, _) => &[[128, 256], [64, 256]],
            (_, true) => &[[256, 128], [128, 128], [128, 64], [64, 64]],
            _ => &[[128, 128], [128, 64], [64, 64]],
        };
        let mut tiled = Tiled { product: self, tile: [1; 3], splits: 1 };
        let sizes = tiled.product.sizes;
        let fit = |side: u64, size: u64| side.min(size.clamp(1, MOST_SIDE).next_power_of_two());
        for &[m, n] in choices {
            let [m, n] = [fit(m, sizes[M]), fit(n, sizes[N])];
            // A narrow tile takes longer steps, so that as many bytes are in flight.
            let lines = if is_attention { 1 } else { (128 / (m + n)).max(1) };
            tiled.tile = [m, n, (lines * LINE / element).clamp(1, MOST_SIDE)];
            if tiled.blocks() >= sms {
                break;
            }
        }
        let steps = sizes[K].div_ceil(tiled.tile[2]);
        let wanted = if tiled.blocks() >= sms { 1 } else { 2 * sms / tiled.blocks().max(1) };
        tiled.splits = wanted.min(steps / STAGES).max(steps.div_ceil(MOST_STEPS)).max(1);
        tiled
    }

    pub(super) fn bytes(&self) -> u64 {
        self.operands.iter().map(|it| it.span).sum()
    }
}

impl Matrix {
    /// The bytes of a whole tile.
    fn tile_bytes(&self, tile: [u64; 3]) -> u64 {
        let sides = (M..=K).filter(|&axis| self.strides[axis] != 0).map(|axis| tile[axis - M]);
        sides.product::<u64>() * self.element
    }

    /// The warps share the tile's rows. `ranges` has one for each dimension.
    fn access(&self, ranges: &[Range<u64>; 6], slot: usize, warps: &mut [WarpWriter; WARPS]) {
        let mut axes = [M, N, K];
        let length = |axis: usize| match self.strides[axis] {
            0 => 1,
            _ => ranges[axis].end - ranges[axis].start,
        };
        axes.sort_by_key(|&axis| (length(axis) == 1, self.strides[axis]));
        let [along, across, _] = axes;
        let first: u64 = (0..6).map(|axis| ranges[axis].start * self.strides[axis]).sum();
        let (rows, row_bytes) = (length(across), length(along) * self.element);
        let kind = if self.is_written { AccessKind::Store } else { AccessKind::UncachedLoad };
        for (number, warp) in (0..).zip(warps) {
            for row in rows * number / WARPS as u64..rows * (number + 1) / WARPS as u64 {
                let offset = (first + row * self.strides[across]) * self.element;
                let offset = if offset < self.span { offset } else { offset % self.span };
                warp.touch(self.addr + offset, row_bytes.min(self.span - offset));
            }
            warp.access(kind, slot);
        }
    }
}

impl Tiled {
    pub(super) fn checked_blocks(&self) -> Option<u64> {
        let Product { sizes, ref operands, depth, .. } = self.product;
        let fits = |matrix: &Matrix| {
            let reach = (0..6).map(|axis| sizes[axis].saturating_mul(matrix.strides[axis]));
            (1..=16).contains(&matrix.element)
                && (1..=MOST_BYTES).contains(&matrix.span)
                && matrix.addr < MOST_ADDRESS
                && reach.fold(0, u64::saturating_add) < MOST_ADDRESS
                && matrix.strides[M..].contains(&0)
                && matrix.tile_bytes(self.tile) <= MOST_TILE_BYTES
        };
        let is_in_range = self.tile.iter().all(|side| (1..=MOST_SIDE).contains(side))
            && sizes.iter().chain([&self.splits]).all(|size| (1..=MOST_BYTES).contains(size))
            && (1..=8).contains(&depth)
            && operands.len() <= MOST_OPERANDS
            && operands.iter().all(fits)
            && self.count(K).div_ceil(self.splits) <= MOST_STEPS;
        is_in_range.then(|| self.blocks())
    }

    /// The largest tiles take all of an SM's registers, and the others half.
    pub(super) fn registers(&self) -> u32 {
        if self.tile[0] * self.tile[1] > 128 * 128 { 255 } else { 128 }
    }

    pub(super) fn requested_bytes(&self) -> u64 {
        let sizes = self.product.sizes;
        let tile = [M, N, K].map(|axis| self.tile[axis - M].min(sizes[axis]));
        let bytes = |matrix: &Matrix| {
            let times = if matrix.strides[K] == 0 { self.blocks() as f64 } else { self.steps() };
            times * matrix.tile_bytes(tile) as f64
        };
        self.product.operands.iter().map(bytes).sum::<f64>() as u64
    }

    pub(super) fn instructions(&self) -> u64 {
        let each = self.step_instructions() + self.product.operands.len() as u64;
        (self.steps() * (each * WARPS as u64) as f64) as u64
    }

    pub(super) fn arithmetic_cycles(&self, pipelines: Pipelines) -> f64 {
        let interval = pipelines.timing(self.product.arithmetic.instruction().0).interval;
        self.instructions() as f64 * f64::from(interval) / SCHEDULERS
    }

    pub(super) fn write_block(&self, block: u64, warps: &mut [WarpWriter; WARPS]) {
        let (mut ranges, steps) = self.place(block);
        let operands = || self.product.operands.iter().enumerate();
        let outside = operands().filter(|(_, it)| it.strides[K] == 0);
        let inside = operands().filter(|(_, it)| it.strides[K] != 0);
        let first_slot = |stage: u64| stage as usize * MOST_OPERANDS;
        for (number, matrix) in outside.clone().filter(|(_, it)| !it.is_written) {
            matrix.access(&ranges, first_slot(STAGES) + number, warps);
        }
        let exponentials = (self.tile[0] * self.tile[2]).div_ceil((WARPS * WARP_SIZE) as u64);
        for step in steps.start..steps.end + STAGES - 1 {
            if step < steps.end {
                ranges[K] = self.range(K, step);
                for (number, matrix) in inside.clone() {
                    matrix.access(&ranges, first_slot(step % STAGES) + number, warps);
                }
            }
            for warp in warps.iter_mut().filter(|_| step + 1 >= steps.start + STAGES) {
                warp.wait(((1 << MOST_OPERANDS) - 1) << first_slot((step + 1) % STAGES));
                warp.barrier();
                warp.compute(self.product.arithmetic.instruction().0, self.step_instructions());
                warp.compute(OpClass::Special, exponentials * u64::from(self.product.depth > 1));
            }
        }
        warps.iter_mut().for_each(|warp| warp.wait(u32::MAX));
        for (_, matrix) in outside.filter(|(_, it)| it.is_written) {
            matrix.access(&ranges, 0, warps);
        }
    }

    /// What a block covers in each dimension, and its steps along `k`.
    fn place(&self, block: u64) -> ([Range<u64>; 6], Range<u64>) {
        let (split, rest) = (block % self.splits, block / self.splits);
        let (down, across) = (self.count(M), self.count(N));
        let (tile, mut batch) = (rest % (down * across), rest / (down * across));
        let top = tile / (GROUP * across) * GROUP;
        let (within, height) = (tile - top * across, GROUP.min(down - top));
        let mut ranges = std::array::from_fn(|_| 0..1);
        for axis in (0..M).rev() {
            let index = batch % self.product.sizes[axis];
            ranges[axis] = index..index + 1;
            batch /= self.product.sizes[axis];
        }
        ranges[M] = self.range(M, top + within % height);
        ranges[N] = self.range(N, within / height);
        let causal = self.product.is_causal.then(|| ranges[M].end.div_ceil(self.tile[2]));
        let steps = u128::from(self.count(K).min(causal.unwrap_or(u64::MAX)));
        let edge = |split: u64| (steps * u128::from(split) / u128::from(self.splits)) as u64;
        (ranges, edge(split)..edge(split + 1))
    }

    /// The tiles along `m`, `n` or `k`.
    fn count(&self, axis: usize) -> u64 {
        self.product.sizes[axis].div_ceil(self.tile[axis - M])
    }

    fn range(&self, axis: usize, tile: u64) -> Range<u64> {
        let side = self.tile[axis - M];
        tile * side..((tile + 1) * side).min(self.product.sizes[axis])
    }

    fn blocks(&self) -> u64 {
        let tiles = [self.count(M), self.count(N), self.splits];
        self.product.sizes[..M].iter().chain(&tiles).fold(1, |all, &it| it.saturating_mul(all))
    }

    /// Of all the blocks together.
    fn steps(&self) -> f64 {
        let all = (self.blocks() / self.splits) as f64 * self.count(K) as f64;
        let rows = self.count(M) as f64;
        if self.product.is_causal { all * (rows + 1.0) / (2.0 * rows) } else { all }
    }

    /// For each warp.
    fn step_instructions(&self) -> u64 {
        let points = self.tile.iter().product::<u64>() * self.product.depth;
        points.div_ceil(self.product.arithmetic.instruction().1 * WARPS as u64)
    }
}
