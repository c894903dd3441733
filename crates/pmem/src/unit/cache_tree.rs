//! The small tree over the metadata caches, whose root is a persistent register.
//!
//! A leaf covers the blocks of one cache set that differ from memory, in the order of their
//! addresses. So the root depends on what is in the caches, and not on how it came there.

use super::layout::{ARITY, TREE};
use crate::crypto::{Crypto, Nonce, Purpose};
use crate::memory::Block;
use secure::Suite;

pub type Digest = [u8; 16];

/// The digest of a subtree that covers nothing.
const EMPTY: Digest = [0; _];

#[derive(Clone, Default)]
pub struct CacheTree {
    sets: Vec<Vec<(u64, Digest)>>,
    /// From the leaves to the root.
    levels: Vec<Vec<Digest>>,
}

impl CacheTree {
    /// In a run that is only timed it holds nothing, and its root never changes.
    pub fn new<S: Suite>(sets: usize) -> Self {
        if !S::HAS_BYTES || sets == 0 {
            return Self::default();
        }
        let levels = TREE.widths(sets as u64).map(|width| vec![EMPTY; width as usize]).collect();
        Self { sets: vec![Vec::new(); sets], levels }
    }

    pub fn root(&self) -> Digest {
        self.levels.last().map_or(EMPTY, |top| top[0])
    }

    #[inline]
    pub fn digest<S: Suite>(crypto: &Crypto<S>, block: u64, bytes: &Block, used: usize) -> Digest {
        crypto.tag(Purpose::CachedBlock, Nonce::count(block), &bytes[..used])
    }

    /// Covers a block with this digest, or no longer covers it.
    #[inline]
    pub fn set<S: Suite>(
        &mut self,
        crypto: &Crypto<S>,
        set: usize,
        block: u64,
        to: Option<Digest>,
    ) {
        let Some(members) = self.sets.get_mut(set) else { return };
        match (members.binary_search_by_key(&block, |&(member, _)| member), to) {
            (Ok(at), Some(digest)) if members[at].1 != digest => members[at].1 = digest,
            (Err(at), Some(digest)) => members.insert(at, (block, digest)),
            (Ok(at), None) => _ = members.remove(at),
            _ => return,
        }
        let hash = |level: usize, below: &[Digest]| match below.iter().all(|&one| one == EMPTY) {
            true => EMPTY,
            false => {
                crypto.tag(Purpose::CacheTree, Nonce::count(level as u64), below.as_flattened())
            }
        };
        let digests: Vec<_> = members.iter().map(|&(_, digest)| digest).collect();
        let (mut digest, mut index) = (hash(0, &digests), set);
        for (level, nodes) in (1..).zip(&mut self.levels) {
            nodes[index] = digest;
            index /= ARITY as usize;
            digest = hash(level, nodes.chunks(ARITY as usize).nth(index).unwrap_or_default());
        }
    }
}
