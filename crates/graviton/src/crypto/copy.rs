//! The secure copy's encryption: counter mode, then a keyed hash of the ciphertext (section 7.1).

use super::Secret;
use super::channel::Digest;
use aes::{Aes128, Aes256};
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use engine::choice;
use k12::{ExtendableOutput, Kt128, Kt256, Update};
use serde::{Deserialize, Serialize};
use tiny_keccak::{Hasher, ParallelHash};

choice! {
    #[derive(Serialize, Deserialize)]
    pub enum Cipher {
        Aes128 = "aes-128",
        Aes256 = "aes-256",
    }
}

choice! {
    #[derive(Serialize, Deserialize)]
    pub enum Hash {
        Kangaroo12 = "kangaroo12",
        /// No library offers it, so the bytes go through KT256, which has two rounds fewer.
        Marsupilami14 = "marsupilami14",
        ParallelHash256 = "parallelhash256",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopySuite {
    pub cipher: Cipher,
    pub hash: Hash,
}

/// The keys of one copy.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CopyKey {
    pub suite: CopySuite,
    pub cipher: Secret,
    pub hash: Secret,
}

/// The leaves of KangarooTwelve's tree, which ParallelHash is given too.
const LEAF_BYTES: usize = 8192;

impl CopyKey {
    pub fn encrypt(&self, bytes: &mut [u8]) -> Digest {
        self.apply_pad(bytes);
        self.tag(bytes)
    }

    /// Leaves the bytes alone unless they are genuine.
    #[must_use]
    pub fn decrypt(&self, bytes: &mut [u8], tag: &[u8]) -> bool {
        let genuine = self.tag(bytes) == tag;
        if genuine {
            self.apply_pad(bytes);
        }
        genuine
    }

    /// A key serves one copy, so its counter starts at zero.
    fn apply_pad(&self, bytes: &mut [u8]) {
        let (half, start) = (self.cipher.as_chunks::<16>().0[0], &[0; 16].into());
        match self.suite.cipher {
            Cipher::Aes128 => Ctr128BE::<Aes128>::new(&half.into(), start).apply_keystream(bytes),
            Cipher::Aes256 => {
                Ctr128BE::<Aes256>::new(&self.cipher.into(), start).apply_keystream(bytes)
            }
        }
    }

    /// A sponge is a MAC when its key comes first.
    fn tag(&self, bytes: &[u8]) -> Digest {
        let (key, mut tag) = (&self.hash, Digest::default());
        match self.suite.hash {
            Hash::Kangaroo12 => {
                Kt128::default().chain(key).chain(bytes).finalize_xof_into(&mut tag)
            }
            Hash::Marsupilami14 => {
                Kt256::default().chain(key).chain(bytes).finalize_xof_into(&mut tag)
            }
            Hash::ParallelHash256 => {
                let mut hash = ParallelHash::v256(key, LEAF_BYTES);
                hash.update(bytes);
                hash.finalize(&mut tag);
            }
        }
        tag
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_suite_differs_and_notices_a_changed_bit_or_key() {
        let (plain, mut tags) = (vec![5; 20_000], std::collections::HashSet::new());
        for cipher in [Cipher::Aes128, Cipher::Aes256] {
            for hash in [Hash::Kangaroo12, Hash::Marsupilami14, Hash::ParallelHash256] {
                let key =
                    CopyKey { suite: CopySuite { cipher, hash }, cipher: [1; 32], hash: [2; 32] };
                let mut bytes = plain.clone();
                let tag = key.encrypt(&mut bytes);
                assert!(bytes != plain && tags.insert(tag));
                assert!(!CopyKey { hash: [3; 32], ..key }.decrypt(&mut bytes, &tag));
                bytes[19_999] ^= 1;
                assert!(!key.decrypt(&mut bytes, &tag));
                bytes[19_999] ^= 1;
                assert!(key.decrypt(&mut bytes, &tag) && bytes == plain);
            }
        }
    }
}
