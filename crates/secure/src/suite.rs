//! The two cipher suites. Ciphertexts and MACs cannot be compared, only verified, so nothing that
//! is timed can depend on their bytes.

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use audit::{Absent, Payload, Sector};
use cmac::{Cmac, Mac as _};
use units::Location;

pub trait Suite: Clone + Send + Sync + 'static {
    type Sector: Payload;
    /// Whether there are bytes, so that it is worth gathering the input of a MAC.
    const HAS_BYTES: bool = size_of::<Self::Sector>() > 0;

    /// Derives the keys from `seed`, so that runs repeat.
    fn new(seed: u64) -> Self;
    /// Two blocks of counter mode, the first of which is `block`.
    fn pad(&self, block: u128) -> Self::Sector;
    /// The tag is in the first 16 bytes.
    fn tag(&self, parts: &[&[u8]]) -> Self::Sector;

    #[inline]
    fn encrypt(&self, iv: Iv, plain: &Plaintext<Self>) -> Ciphertext<Self> {
        Ciphertext(xor(&plain.0, || self.pad(iv.block())))
    }

    #[inline]
    fn decrypt(&self, iv: Iv, cipher: &Ciphertext<Self>) -> Plaintext<Self> {
        Plaintext(xor(&cipher.0, || self.pad(iv.block())))
    }

    /// Binds a ciphertext to its address and counter.
    #[inline]
    fn mac(&self, iv: Iv, cipher: &Ciphertext<Self>) -> Mac<Self> {
        Mac(Self::Sector::make(|| {
            bytes(&self.tag(&[&iv.block().to_be_bytes(), &bytes(&cipher.0)]))
        }))
    }

    /// A keyed digest of a tree's leaf or node. Its input is shorter than a MAC's, so the two differ.
    #[inline]
    fn digest(&self, child: &impl Payload) -> Mac<Self> {
        Mac(Self::Sector::make(|| bytes(&self.tag(&[&bytes(child)]))))
    }
}

/// No bytes and no cryptography: only what decides timing.
#[derive(Clone, Copy, Debug)]
pub struct Timing;

/// AES-128 in counter mode, and AES-CMAC under a second key.
#[derive(Clone)]
pub struct Real {
    cipher: Aes128,
    cmac: Cmac<Aes128>,
}

/// What makes a pad unique: a sector's address and its counter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Iv {
    pub address: Location,
    pub major: u32,
    pub minor: u16,
}

pub struct Plaintext<S: Suite>(pub S::Sector);
pub struct Ciphertext<S: Suite>(pub(crate) S::Sector);
pub struct Mac<S: Suite>(S::Sector);
/// A sector of truncated MACs or digests.
pub struct Tags<S: Suite>(pub(crate) S::Sector);

macro_rules! copy {
    ($($name:ident)*) => {$(
        impl<S: Suite> Copy for $name<S> {}
        impl<S: Suite> Clone for $name<S> {
            fn clone(&self) -> Self { *self }
        }
        impl<S: Suite> Default for $name<S> {
            fn default() -> Self { Self(S::Sector::make(Sector::default)) }
        }
    )*};
}
copy!(Plaintext Ciphertext Mac Tags);

impl Iv {
    pub(crate) fn block(self) -> u128 {
        let counter = u64::from(self.major) << 32 | u64::from(self.minor) << 16;
        u128::from(counter | u64::from(self.address.channel.0)) << 64
            | u128::from(self.address.addr.index(16))
    }
}

impl<S: Suite> Mac<S> {
    /// A MAC over any message, for metadata that is not laid out in sectors.
    #[inline]
    pub fn over(suite: &S, parts: &[&[u8]]) -> Self {
        Self(suite.tag(parts))
    }

    /// Fills a field of up to 32 bytes, which is left alone if the suite has no bytes.
    #[inline]
    pub fn store(&self, field: &mut [u8]) {
        if let Some(tag) = self.0.bytes() {
            field.copy_from_slice(&tag[..field.len()]);
        }
    }

    #[inline]
    #[must_use]
    pub fn verify(&self, field: &[u8]) -> bool {
        self.0.bytes().is_none_or(|tag| tag[..field.len()] == *field)
    }
}

impl<S: Suite> Tags<S> {
    /// Where a MAC sector has room for a major counter (Salus, figure 5).
    const MAJOR: usize = 28;

    #[inline]
    pub fn set(&mut self, slot: usize, width: usize, mac: &Mac<S>) {
        self.overwrite(slot * width, || bytes(&mac.0), width);
    }

    #[inline]
    #[must_use]
    pub fn verify(&self, slot: usize, width: usize, mac: &Mac<S>) -> bool {
        self.0.bytes().is_none_or(|tags| tags[slot * width..][..width] == bytes(&mac.0)[..width])
    }

    #[inline]
    pub fn embed_major(&mut self, major: u32) {
        self.overwrite(Self::MAJOR, || major.to_le_bytes(), 4);
    }

    #[must_use]
    pub fn verify_major(&self, major: u32) -> bool {
        self.0.bytes().is_none_or(|tags| tags[Self::MAJOR..] == major.to_le_bytes())
    }

    #[inline]
    fn overwrite<const N: usize>(
        &mut self,
        offset: usize,
        value: impl FnOnce() -> [u8; N],
        width: usize,
    ) {
        self.0 = S::Sector::make(|| {
            let mut tags = bytes(&self.0);
            tags[offset..][..width].copy_from_slice(&value()[..width]);
            tags
        });
    }
}

impl Suite for Timing {
    type Sector = Absent;

    fn new(_: u64) -> Self {
        Self
    }

    fn pad(&self, _: u128) -> Absent {
        Absent
    }

    fn tag(&self, _: &[&[u8]]) -> Absent {
        Absent
    }
}

impl Real {
    fn with_keys(cipher: [u8; 16], mac: [u8; 16]) -> Self {
        Self { cipher: Aes128::new(&cipher.into()), cmac: KeyInit::new(&mac.into()) }
    }
}

impl Suite for Real {
    type Sector = Sector;

    fn new(seed: u64) -> Self {
        let keys = Self::with_keys(u128::from(seed).to_be_bytes(), [0; 16]).pad(0);
        let (keys, _) = keys.as_chunks();
        Self::with_keys(keys[0], keys[1])
    }

    fn pad(&self, block: u128) -> Sector {
        let mut blocks = [block, block.wrapping_add(1)].map(|block| block.to_be_bytes().into());
        self.cipher.encrypt_blocks(&mut blocks);
        std::array::from_fn(|index| blocks[index / 16][index % 16])
    }

    fn tag(&self, parts: &[&[u8]]) -> Sector {
        let (mut cmac, mut tag) = (self.cmac.clone(), Sector::default());
        parts.iter().for_each(|part| cmac.update(part));
        tag[..16].copy_from_slice(&cmac.finalize().into_bytes());
        tag
    }
}

#[inline]
fn bytes(payload: &impl Payload) -> Sector {
    payload.bytes().copied().unwrap_or_default()
}

#[inline]
fn xor<P: Payload>(text: &P, pad: impl FnOnce() -> P) -> P {
    P::make(|| {
        let (text, pad) = (bytes(text), bytes(&pad()));
        std::array::from_fn(|index| text[index] ^ pad[index])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use hex_literal::hex;

    const KEY: [u8; 16] = hex!("2b7e151628aed2a6abf7158809cf4f3c");
    const MESSAGE: [u8; 64] = hex!(
        "6bc1bee22e409f96e93d7e117393172a ae2d8a571e03ac9c9eb76fac45af8e51"
        "30c81c46a35ce411e5fbc1191a0a52ef f69f2445df4f9b17ad2b417be66c3710"
    );

    /// NIST SP 800-38A, F.5.1.
    #[test]
    fn counter_mode_passes_the_nist_vectors() {
        let expected = hex!(
            "874d6191b620e3261bef6864990db6ce 9806f66b7970fdff8617187bb9fffdff"
            "5ae4df3edbd5d35e5b4f09020db03eab 1e031dda2fbe03d1792170a0f3009cee"
        );
        let (suite, first) = (Real::with_keys(KEY, [0; 16]), 0xf0f1f2f3f4f5f6f7f8f9fafbfcfdfeff);
        for (index, sector) in MESSAGE.as_chunks::<32>().0.iter().enumerate() {
            assert_eq!(
                xor(sector, || suite.pad(first + 2 * index as u128)),
                expected[32 * index..][..32]
            );
        }
    }

    /// NIST SP 800-38B, D.1.
    #[test]
    fn cmac_passes_the_nist_vectors() {
        let suite = Real::with_keys([0; 16], KEY);
        for (length, expected) in [
            (0, hex!("bb1d6929e95937287fa37d129b756746")),
            (16, hex!("070a16b46b4d4144f79bdd9dd04a287c")),
            (40, hex!("dfa66747de9ae63030ca32611497c827")),
            (64, hex!("51f0bebf7e3b9d92fc49741779363cfe")),
        ] {
            let (front, back) = MESSAGE[..length].split_at(length / 3);
            assert_eq!(suite.tag(&[front, back])[..16], expected);
        }
    }

    #[test]
    fn timing_carries_no_bytes() {
        assert_eq!(size_of::<(Plaintext<Timing>, Ciphertext<Timing>, Tags<Timing>)>(), 0);
    }
}
