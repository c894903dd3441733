//! The two kernels of a secure copy, AES in counter mode and a tree hash (section 7.1).
//!
//! Each runs alone on a GPU like the machine's own. They repeat themselves, so a few blocks on
//! each SM and the first two chunks of each thread give the time of any size.

use super::GravitonParams;
use crate::GpuError;
use crate::context::Surroundings;
use graviton::{Cipher, Hash};
use rustc_hash::FxHashMap;
use trace::{AccessKind, AllocKind, Coalesced, LineAccess, Sketch, Work};
use units::{Cycles, LINE, VirtAddr};

const DATA: VirtAddr = VirtAddr(1 << 32);
const LANES: u64 = 32;
/// So many blocks on each SM keep it busy, and twice as many give its rate.
const BLOCKS_ON_SM: u64 = 2;

const AES_BLOCK: u64 = 16;
/// Table 2's time is flat up to 64 KB and has doubled at 256 KB, on 15 SMs. So blocks are this
/// large, and a small copy pays for a whole one.
const AES_WARPS: u64 = 32;
/// A round looks up each byte of the state, and picks it out and adds it in with two instructions.
const LOOKUPS: u32 = 16;
const AES_INSTRUCTIONS: u32 = 3 * LOOKUPS;

const HASH_WARPS: u64 = 8;
/// In a round of Keccak-p (FIPS 202), θ has 55 XORs and 5 rotations, ρ has 24 rotations, χ has 50
/// operations and ι one. Each takes two instructions of 32 bits.
const KECCAK_INSTRUCTIONS: u32 = 2 * (55 + 5 + 24 + 50 + 1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kernel {
    Cipher,
    Hash,
}

/// A launch in which each thread works through some chunks: blocks of AES, or of the sponge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    kernel: Kernel,
    blocks: u64,
    warps: u64,
    chunks: u64,
}

#[derive(Clone)]
pub struct Kernels {
    params: GravitonParams,
    surroundings: Surroundings,
    timed: FxHashMap<Shape, Cycles>,
}

impl Kernels {
    pub fn new(params: &GravitonParams, surroundings: &Surroundings) -> Self {
        let timed = FxHashMap::default();
        Self { params: params.clone(), surroundings: surroundings.clone(), timed }
    }

    pub fn time(&mut self, kernel: Kernel, bytes: u64) -> Result<Cycles, GpuError> {
        let (chunk, share) = self.chunk_and_share(kernel);
        let all_warps = bytes.div_ceil(share * LANES).max(1);
        let warps = if kernel == Kernel::Cipher { AES_WARPS } else { HASH_WARPS.min(all_warps) };
        let warps = warps.min(self.surroundings.sm_warps);
        let chunks = bytes.clamp(1, share).div_ceil(chunk);
        let shape = Shape { kernel, blocks: all_warps.div_ceil(warps), warps, chunks };
        extended(chunks, 1, |chunks| self.time_blocks(Shape { chunks, ..shape }))
    }

    /// The SM with the most blocks ends last, so nearby counts share one run.
    fn time_blocks(&mut self, shape: Shape) -> Result<Cycles, GpuError> {
        let sms = self.surroundings.sms;
        if shape.blocks < sms {
            return self.run(Shape { blocks: shape.blocks.next_power_of_two().min(sms), ..shape });
        }
        let on_each = |count| self.run(Shape { blocks: count * sms, ..shape });
        extended(shape.blocks.div_ceil(sms), BLOCKS_ON_SM, on_each)
    }

    fn run(&mut self, shape: Shape) -> Result<Cycles, GpuError> {
        if let Some(&cycles) = self.timed.get(&shape) {
            return Ok(cycles);
        }
        let (_, share) = self.chunk_and_share(shape.kernel);
        let block_bytes = shape.warps * LANES * share;
        let warp = |block, warp| DATA + block * block_bytes + warp * LANES * share;
        let blocks = (0..shape.blocks).map(|block| {
            (0..shape.warps).map(|index| self.steps(shape, warp(block, index))).collect()
        });
        let mut sketch = Sketch::default();
        sketch.allocate(DATA, shape.blocks * block_bytes, AllocKind::Device);
        sketch.launch_warps(0, blocks.collect());
        let cycles = (self.surroundings.time_kernels)(sketch.trace()?)?;
        self.timed.insert(shape, cycles);
        Ok(cycles)
    }

    /// The bytes of a chunk, and those of each thread.
    fn chunk_and_share(&self, kernel: Kernel) -> (u64, u64) {
        match kernel {
            Kernel::Cipher => (AES_BLOCK, AES_BLOCK),
            Kernel::Hash => (sponge(self.params.hash).0, self.params.leaf.0),
        }
    }

    /// Of the warp whose data starts at `start`.
    fn steps(&self, shape: Shape, start: VirtAddr) -> Vec<Coalesced> {
        let (chunk, share) = self.chunk_and_share(shape.kernel);
        let load = |lines| Coalesced { work: Work::default(), kind: AccessKind::Load, lines };
        let store = |work, lines| Coalesced { work, kind: AccessKind::Store, lines };
        if shape.kernel == Kernel::Cipher {
            let rounds = aes_rounds(self.params.cipher);
            let mut work = issued(rounds * AES_INSTRUCTIONS);
            work.units[Work::LOAD_STORE] = rounds * LOOKUPS * self.params.lookup;
            let lines = lines_of(start, LANES * AES_BLOCK);
            return vec![load(lines.clone()), store(work, lines)];
        }
        let permutation = issued(sponge(self.params.hash).1 * KECCAK_INSTRUCTIONS);
        let absorb = |index: u64| {
            let lanes = (0..LANES).map(|lane| start + lane * share + index * chunk);
            let work = if index == 0 { Work::default() } else { permutation };
            Coalesced { work, ..load(lanes.flat_map(|addr| lines_of(addr, chunk)).collect()) }
        };
        let digests = store(permutation, lines_of(start, LANES * DIGEST));
        (0..shape.chunks).map(absorb).chain([digests]).collect()
    }
}

/// What a leaf leaves for the next level, which is too small to count.
const DIGEST: u64 = 64;

pub fn aes_rounds(cipher: Cipher) -> u32 {
    match cipher {
        Cipher::Aes128 => 10,
        Cipher::Aes256 => 14,
    }
}

/// The bytes that one permutation absorbs, and its rounds.
pub fn sponge(hash: Hash) -> (u64, u32) {
    match hash {
        Hash::Kangaroo12 => (168, 12),
        Hash::Marsupilami14 => (136, 14),
        Hash::ParallelHash256 => (136, 24),
    }
}

/// The time of `count` things. Past twice `step`, it follows the line through those two times.
fn extended(
    count: u64,
    step: u64,
    mut time: impl FnMut(u64) -> Result<Cycles, GpuError>,
) -> Result<Cycles, GpuError> {
    if count <= 2 * step {
        return time(count);
    }
    let first = time(step)?;
    let rise = time(2 * step)?.0.saturating_sub(first.0);
    Ok(first + Cycles(rise * (count - step) / step))
}

fn issued(instructions: u32) -> Work {
    Work { latency: instructions, issue_slots: instructions, ..Work::default() }
}

fn lines_of(start: VirtAddr, bytes: u64) -> Vec<LineAccess> {
    let end = start.0 + bytes;
    let line = |first: u64| {
        let from = first.max(start.0);
        LineAccess::of(VirtAddr(from), end.min(first + LINE) - from)
    };
    (start.floor(LINE).0..end).step_by(LINE as usize).map(line).collect()
}
