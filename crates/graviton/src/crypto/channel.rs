//! One end of a secure channel: its key (CEK) and its counters.

use super::Secret;
use crate::geometry::{Chid, Pages};
use crate::messages::encode;
use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use hmac::{Hmac, Mac};
use serde::Serialize;
use sha2::{Digest as _, Sha256};
use std::sync::Arc;
use units::VirtAddr;

pub type Tag = [u8; 16];
pub type Digest = [u8; 32];

/// Each has its own counter, since authorisations travel apart from commands and may overtake them.
#[derive(Clone, Copy)]
pub enum Purpose {
    Command,
    Authorisation,
    Summary,
    Measurement,
    Fence,
}

/// What a runtime can authorise.
#[derive(Serialize)]
pub enum Permit {
    Unmap(Chid, Pages),
    Destroy(Chid),
}

#[derive(Clone)]
pub struct ChannelKey {
    secret: Secret,
    gcm: Arc<Aes256Gcm>,
    instance: u32,
    counters: [u64; 4],
}

impl ChannelKey {
    pub fn new(secret: Secret, instance: u32) -> Self {
        Self { secret, gcm: Aes256Gcm::new(&secret.into()).into(), instance, counters: [0; 4] }
    }

    pub fn secret(&self) -> Secret {
        self.secret
    }

    pub fn seal(&mut self, group: &[u8]) -> Vec<u8> {
        let count = self.advance(Purpose::Command);
        self.encrypt(Purpose::Command, count, group.into())
    }

    /// Only the next group opens, and only once.
    pub fn open(&mut self, sealed: &[u8]) -> Option<Vec<u8>> {
        let nonce = self.nonce(Purpose::Command, self.counters[Purpose::Command as usize]);
        let group = self.gcm.decrypt(&nonce.into(), sealed).ok()?;
        self.advance(Purpose::Command);
        Some(group)
    }

    pub fn sign(&mut self, purpose: Purpose, message: &impl Serialize) -> Tag {
        let count = self.advance(purpose);
        self.tag(purpose, count, &encode(message))
    }

    /// Accepts only the next message for this purpose, and only once.
    pub fn verify(&mut self, purpose: Purpose, message: &impl Serialize, tag: Option<Tag>) -> bool {
        let count = self.counters[purpose as usize];
        let genuine = tag == Some(self.tag(purpose, count, &encode(message)));
        self.counters[purpose as usize] += u64::from(genuine);
        genuine
    }

    /// Says that this many groups have run. The count is the nonce, so it may be said again.
    pub fn fence(&self, completed: u64) -> Tag {
        self.tag(Purpose::Fence, completed, &[])
    }

    /// The count keeps the driver from learning which pages are equal.
    pub fn measure(&mut self, start: VirtAddr, contents: &[u8]) -> Digest {
        let count = self.advance(Purpose::Measurement);
        let key = digest(&encode(&("measurement", self.secret)));
        let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes any key");
        let header = encode(&(self.nonce(Purpose::Measurement, count), start));
        mac.chain_update(header).chain_update(contents).finalize().into_bytes().into()
    }

    fn advance(&mut self, purpose: Purpose) -> u64 {
        self.counters[purpose as usize] += 1;
        self.counters[purpose as usize] - 1
    }

    fn tag(&self, purpose: Purpose, count: u64, message: &[u8]) -> Tag {
        let tag = self.encrypt(purpose, count, Payload { msg: &[], aad: message });
        tag.try_into().expect("an empty message leaves only its tag")
    }

    fn encrypt(&self, purpose: Purpose, count: u64, payload: Payload<'_, '_>) -> Vec<u8> {
        let sealed = self.gcm.encrypt(&self.nonce(purpose, count).into(), payload);
        sealed.expect("messages are far below GCM's limit")
    }

    /// 32 bits of instance, 8 of purpose and 56 of count.
    fn nonce(&self, purpose: Purpose, count: u64) -> [u8; 12] {
        let mut nonce = [0; 12];
        nonce[..4].copy_from_slice(&self.instance.to_be_bytes());
        nonce[4..].copy_from_slice(&((purpose as u64) << 56 | count).to_be_bytes());
        nonce
    }
}

pub fn digest(bytes: &[u8]) -> Digest {
    Sha256::digest(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_authorisation_may_overtake_a_command_and_never_shares_its_nonce() {
        let (mut runtime, mut device) = (ChannelKey::new([1; 32], 1), ChannelKey::new([1; 32], 1));
        let permit = Permit::Destroy(Chid(1));
        let (group, tag) = (runtime.seal(b"launch"), runtime.sign(Purpose::Authorisation, &permit));
        assert!(!device.verify(Purpose::Summary, &permit, Some(tag)));
        assert!(device.verify(Purpose::Authorisation, &permit, Some(tag)));
        assert!(!device.verify(Purpose::Authorisation, &permit, Some(tag)));
        assert_eq!(device.open(&group).unwrap(), b"launch");
        assert_eq!(device.open(&group), None);
    }

    #[test]
    fn equal_pages_have_different_measurements() {
        let mut key = ChannelKey::new([1; 32], 1);
        assert_ne!(key.measure(VirtAddr(0), b"page"), key.measure(VirtAddr(0), b"page"));
    }
}
