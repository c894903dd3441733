//! The protocol's uses of cryptography. Every primitive comes from a library.

pub mod attestation;
pub mod channel;
pub mod copy;

/// Every key is drawn from a seeded generator, so that runs repeat.
pub type Random = rand_chacha::ChaCha8Rng;
pub type Secret = [u8; 32];
