//! The chain from the key in a GPU's fuses to a channel's key (sections 5.1 and 5.2).
//!
//! Signatures are Ed25519, and keys are wrapped by HPKE (RFC 9180) with X25519. The paper's RSA
//! would make the same chain, but takes a noticeable time to generate keys.

use super::channel::{Digest, digest};
use super::{Random, Secret};
use crate::geometry::Chid;
use crate::messages::encode;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hpke::rand_core::{Infallible, TryCryptoRng, TryRng};
use hpke::{Deserializable, Kem as _, OpModeR, OpModeS, Serializable};
use rand::{Rng, RngCore};
use serde::{Deserialize, Serialize};

type Kem = hpke::kem::X25519HkdfSha256;
type Kdf = hpke::kdf::HkdfSha256;
type Aead = hpke::aead::AesGcm256;

/// A CA that knows the manufacturer's endorsement keys.
#[derive(Clone)]
pub struct Authority {
    key: SigningKey,
    endorsement_keys: Vec<VerifyingKey>,
}

/// A GPU's keys: one for life, and one for this boot.
#[derive(Clone)]
pub struct Identity {
    endorsement: SigningKey,
    attestation: SigningKey,
}

/// An attestation key, signed by an endorsement key or by a CA.
#[derive(Clone, Debug)]
pub struct Certificate {
    pub attestation_key: VerifyingKey,
    signature: Signature,
}

#[derive(Clone, Debug)]
pub struct Quote {
    pub claims: Claims,
    signature: Signature,
}

#[derive(Clone, Debug, Serialize)]
pub struct Claims {
    pub chid: Chid,
    /// A number that no other channel of this boot has had.
    pub instance: u32,
    pub user: Digest,
    pub wrapped: WrappedKey,
    pub platform: Platform,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Platform {
    pub firmware: u32,
    pub preemption: bool,
    /// A debugger can read all of device memory.
    pub debugging: bool,
}

/// The public key that a context is bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserKey([u8; 32]);

#[derive(Clone)]
pub struct UserKeyPair {
    private: <Kem as hpke::Kem>::PrivateKey,
    pub public: UserKey,
}

#[derive(Clone, Debug, Serialize)]
pub struct WrappedKey {
    encapsulated: [u8; 32],
    ciphertext: Vec<u8>,
}

const PURPOSE: &[u8] = b"channel encryption key";

impl Authority {
    pub fn new(random: &mut Random) -> Self {
        Self { key: SigningKey::from_bytes(&random.random()), endorsement_keys: Vec::new() }
    }

    /// What a runtime trusts.
    pub fn root(&self) -> VerifyingKey {
        self.key.verifying_key()
    }

    /// Burns a new endorsement key into a GPU, and notes its public half.
    pub fn manufacture(&mut self, random: &mut Random) -> Identity {
        let [endorsement, attestation] = [(); 2].map(|()| SigningKey::from_bytes(&random.random()));
        self.endorsement_keys.push(endorsement.verifying_key());
        Identity { endorsement, attestation }
    }

    pub fn certify(&self, endorsed: &Certificate) -> Option<Certificate> {
        let genuine = self.endorsement_keys.iter().any(|key| endorsed.is_signed_by(key));
        genuine.then(|| Certificate::new(endorsed.attestation_key, &self.key))
    }
}

impl Identity {
    pub fn reboot(&mut self, random: &mut Random) {
        self.attestation = SigningKey::from_bytes(&random.random());
    }

    pub fn endorse(&self) -> Certificate {
        Certificate::new(self.attestation.verifying_key(), &self.endorsement)
    }

    pub fn quote(&self, claims: Claims) -> Quote {
        Quote { signature: self.attestation.sign(&encode(&claims)), claims }
    }
}

impl Certificate {
    fn new(attestation_key: VerifyingKey, signer: &SigningKey) -> Self {
        Self { attestation_key, signature: signer.sign(attestation_key.as_bytes()) }
    }

    pub fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        key.verify_strict(self.attestation_key.as_bytes(), &self.signature).is_ok()
    }
}

impl Quote {
    pub fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        key.verify_strict(&encode(&self.claims), &self.signature).is_ok()
    }
}

impl Platform {
    pub const PRODUCTION: Self = Self { firmware: 1, preemption: true, debugging: false };
}

impl UserKey {
    pub fn hash(&self) -> Digest {
        digest(&self.0)
    }

    /// Nothing, if these bytes are not a usable key.
    pub fn wrap(&self, key: &Secret, random: &mut Random) -> Option<WrappedKey> {
        let (public, random) = (Deserializable::from_bytes(&self.0).ok()?, &mut Entropy(random));
        let seal = hpke::single_shot_seal_with_rng::<Aead, Kdf, Kem>;
        let (sent, ciphertext) = seal(&OpModeS::Base, &public, PURPOSE, key, &[], random).ok()?;
        Some(WrappedKey { encapsulated: sent.to_bytes().into(), ciphertext })
    }
}

impl UserKeyPair {
    pub fn new(random: &mut Random) -> Self {
        let (private, public) = Kem::derive_keypair(&random.random::<Secret>());
        Self { private, public: UserKey(public.to_bytes().into()) }
    }

    pub fn unwrap_key(&self, wrapped: &WrappedKey) -> Option<Secret> {
        let sent = Deserializable::from_bytes(&wrapped.encapsulated).ok()?;
        let open = hpke::single_shot_open::<Aead, Kdf, Kem>;
        let key = open(&OpModeR::Base, &self.private, &sent, PURPOSE, &wrapped.ciphertext, &[]);
        key.ok()?.try_into().ok()
    }
}

/// Our generator, under the traits of the `rand_core` that `hpke` uses.
struct Entropy<'a>(&'a mut Random);

impl TryCryptoRng for Entropy<'_> {}

impl TryRng for Entropy<'_> {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.0.next_u32())
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.0.next_u64())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.fill_bytes(bytes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;

    #[test]
    fn the_authority_certifies_only_its_own_gpus_and_each_boot_has_a_new_key() {
        let random = &mut Random::seed_from_u64(0);
        let mut authority = Authority::new(random);
        let mut gpu = authority.manufacture(random);
        let first = authority.certify(&gpu.endorse()).unwrap();
        gpu.reboot(random);
        let second = authority.certify(&gpu.endorse()).unwrap();
        assert!(second.is_signed_by(&authority.root()));
        assert_ne!(first.attestation_key, second.attestation_key);

        let counterfeit = Authority::new(random).manufacture(random).endorse();
        assert!(authority.certify(&counterfeit).is_none());
    }

    #[test]
    fn only_its_user_can_unwrap_a_key() {
        let random = &mut Random::seed_from_u64(0);
        let [user, other] = [(); 2].map(|()| UserKeyPair::new(random));
        let wrapped = user.public.wrap(&[7; 32], random).unwrap();
        assert_eq!(user.unwrap_key(&wrapped), Some([7; 32]));
        assert_eq!(other.unwrap_key(&wrapped), None);
        assert!(UserKey([0; 32]).wrap(&[7; 32], random).is_none());
    }
}
