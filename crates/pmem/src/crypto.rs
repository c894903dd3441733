//! A cipher suite, applied to whole blocks.

use crate::memory::Block;
use audit::{Payload, Sector};
use secure::{Mac, Suite};
use units::{CHUNK, SECTOR};

/// A block of the program's data. It has no size in a run that is only timed.
pub struct Line<S: Suite>(pub [S::Sector; (CHUNK / SECTOR) as usize]);

/// Each has its own keys, so that no counter of one can stand for a counter of another.
#[derive(Clone, Copy)]
pub enum Keys {
    RunTime,
    Wpq,
    Vault,
}

/// What a MAC is for. It is part of the message, so that none can stand for another.
#[derive(Clone, Copy)]
pub enum Purpose {
    Data,
    Node,
    CachedBlock,
    CacheTree,
    SecondLevel,
}

/// What makes a pad unique. `low` leaves room below it for the place in the block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nonce {
    pub high: u64,
    pub low: u64,
}

#[derive(Clone)]
pub struct Crypto<S> {
    suite: S,
    sectors: usize,
}

impl<S: Suite> Copy for Line<S> {}

impl<S: Suite> Clone for Line<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Suite> Line<S> {
    #[inline]
    pub fn zero() -> Self {
        Self([S::Sector::make(Sector::default); _])
    }

    #[inline]
    pub fn from_block(block: &Block) -> Self {
        Self(std::array::from_fn(|index| S::Sector::make(|| block.sectors()[index])))
    }

    #[inline]
    pub fn to_block(self) -> Block {
        let mut block = Block::ZERO;
        for (to, from) in block.sectors_mut().iter_mut().zip(&self.0) {
            from.bytes().into_iter().for_each(|bytes| *to = *bytes);
        }
        block
    }
}

impl Nonce {
    /// The `n`th under a key that is used with a counter alone.
    pub fn count(n: u64) -> Self {
        Self { high: n, low: 0 }
    }
}

impl<S: Suite> Crypto<S> {
    pub fn new(seed: u64, keys: Keys, block_bytes: usize) -> Self {
        let suite = S::new(seed.wrapping_mul(4) | keys as u64);
        Self { suite, sectors: block_bytes / SECTOR as usize }
    }

    #[inline]
    pub fn encrypt(&self, nonce: Nonce, line: &Line<S>) -> Block {
        let mut block = line.to_block();
        self.add_pad(nonce, 0, &mut block.sectors_mut()[..self.sectors]);
        block
    }

    #[inline]
    pub fn decrypt(&self, nonce: Nonce, cipher: &Block) -> Line<S> {
        let mut block = *cipher;
        self.add_pad(nonce, 0, &mut block.sectors_mut()[..self.sectors]);
        Line::from_block(&block)
    }

    /// XORs sectors with a nonce's pad, from its sector number `first` on.
    #[inline]
    pub fn add_pad(&self, nonce: Nonce, first: usize, sectors: &mut [Sector]) {
        let start = u128::from(nonce.high) << 64 | u128::from(nonce.low);
        for (index, sector) in (first..).zip(sectors).filter(|_| S::HAS_BYTES) {
            let pad = self.suite.pad(start + 2 * index as u128);
            sector.iter_mut().zip(pad.bytes().into_iter().flatten()).for_each(|(a, b)| *a ^= b);
        }
    }

    #[inline]
    pub fn mac(&self, purpose: Purpose, nonce: Nonce, message: &[u8]) -> Mac<S> {
        let header = [nonce.high, nonce.low | (purpose as u64) << 61].map(u64::to_le_bytes);
        Mac::over(&self.suite, &[header.as_flattened(), message])
    }

    /// A MAC's first bytes, which are zeros if the suite has none.
    #[inline]
    pub fn tag<const N: usize>(&self, purpose: Purpose, nonce: Nonce, message: &[u8]) -> [u8; N] {
        let mut tag = [0; N];
        self.mac(purpose, nonce, message).store(&mut tag);
        tag
    }
}
