//! The copy and compute engines.
//!
//! A kernel is whatever bytes its launch points to. The few that the protocol needs are known by
//! their first bytes. Any other is the program's: the engine only notes that it ran, and with what.

use super::spaces::Spaces;
use crate::crypto::channel::Digest;
use crate::crypto::copy::CopyKey;
use crate::geometry::Chid;
use crate::memory::pieces;
use crate::messages::{Command, Data, Fault, decode, encode};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use units::VirtAddr;

/// Authenticates and decrypts in place.
pub const AUTH_DEC: Code = *b"kernel: AuthDec\0";
/// Encrypts into the DMA buffer, and appends the tag.
pub const AUTH_ENC: Code = *b"kernel: AuthEnc\0";
/// Runs the copy command that is its parameter: all that a prying co-tenant needs.
pub const COPIER: Code = *b"kernel: copier\0\0";

pub type Code = [u8; 16];

/// The parameters of AuthDec and AuthEnc.
#[derive(Serialize, Deserialize)]
pub struct CryptParameters {
    pub start: VirtAddr,
    pub bytes: u64,
    pub key: CopyKey,
    /// What AuthDec expects.
    pub tag: Digest,
    pub elided: bool,
}

/// A digest of the program's kernels that have run, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History(u64);

#[derive(Clone, Debug, Default)]
pub struct Engines {
    pub history: History,
    /// The kernel on the cores, and its registers.
    running: Option<(Chid, Vec<u8>)>,
    preempted: BTreeSet<Chid>,
}

/// What fits in a channel's save area.
pub const MOST_PARAMETER_BYTES: usize = 4000;

impl History {
    pub fn add(&mut self, parameters: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(parameters, self.0);
    }
}

impl Engines {
    pub fn execute(
        &mut self,
        spaces: &mut Spaces,
        chid: Chid,
        command: Command,
        dma: &mut Data,
    ) -> Result<(), Fault> {
        self.finish(spaces, chid);
        let Command::Launch { code, parameters } = command else {
            return copy(spaces, chid, command, dma);
        };
        match spaces.read(chid, code, size_of::<Code>() as u64)? {
            code if code == AUTH_DEC => {
                authenticate_and_decrypt(spaces, chid, decode(&parameters)?)
            }
            code if code == AUTH_ENC => encrypt(spaces, chid, decode(&parameters)?, dma),
            code if code == COPIER => copy(spaces, chid, decode(&parameters)?, dma),
            _ if parameters.len() > MOST_PARAMETER_BYTES => Err(Fault::Malformed),
            _ => {
                self.running = Some((chid, parameters));
                Ok(())
            }
        }
    }

    /// Lets the cores finish their kernel, and then the channel's own if it was preempted.
    pub fn finish(&mut self, spaces: &mut Spaces, chid: Chid) {
        if let Some((_, registers)) = self.running.take() {
            self.history.add(&registers);
        }
        if self.preempted.remove(&chid) {
            let area = spaces.geometry.save_area(chid);
            let saved = spaces.contents(area).and_then(|page| decode::<Vec<u8>>(page).ok());
            self.history.add(&saved.unwrap_or_default());
            spaces.clear(area);
        }
    }

    /// Stops the running kernel where it is, and moves its state to hidden memory (section 6).
    pub fn preempt(&mut self, spaces: &mut Spaces) -> Result<(), Fault> {
        let (chid, registers) = self.running.take().ok_or(Fault::NotPreemptible)?;
        let area = spaces.geometry.address(spaces.geometry.save_area(chid));
        spaces.memory.write(area, &encode(&registers));
        self.preempted.insert(chid);
        Ok(())
    }

    /// Drops all that is left of a destroyed channel's kernel.
    pub fn abandon(&mut self, spaces: &mut Spaces, chid: Chid) {
        self.running.take_if(|(owner, _)| *owner == chid);
        if self.preempted.remove(&chid) {
            spaces.clear(spaces.geometry.save_area(chid));
        }
    }
}

fn copy(spaces: &mut Spaces, chid: Chid, command: Command, dma: &mut Data) -> Result<(), Fault> {
    let page = spaces.geometry.page;
    match command {
        Command::CopyIn { to, bytes } => {
            spaces.touch(chid, to, bytes)?;
            if let Data::Bytes(staged) = dma {
                staged.resize(bytes as usize, 0);
                spaces.write(chid, to, staged)?;
            }
        }
        Command::CopyOut { from, bytes, elided: true } => drop(spaces.touch(chid, from, bytes)?),
        Command::CopyOut { from, bytes, .. } => *dma = Data::Bytes(spaces.read(chid, from, bytes)?),
        Command::CopyWithin { to, from, bytes } => {
            for (at, part) in pieces(page, from.0, bytes as usize) {
                let contents = spaces.read(chid, VirtAddr(at), part.len() as u64)?;
                spaces.write(chid, VirtAddr(to.0.wrapping_add(part.start as u64)), &contents)?;
            }
        }
        Command::Clear { start, bytes } => {
            let zeroes = vec![0; page as usize];
            for (at, part) in spaces.touch(chid, start, bytes)? {
                spaces.memory.write(at, &zeroes[..part.len()]);
            }
        }
        _ => return Err(Fault::WrongChannel),
    }
    Ok(())
}

fn authenticate_and_decrypt(
    spaces: &mut Spaces,
    chid: Chid,
    CryptParameters { start, bytes, key, tag, elided }: CryptParameters,
) -> Result<(), Fault> {
    if elided {
        return Ok(());
    }
    let mut contents = spaces.read(chid, start, bytes)?;
    if !key.decrypt(&mut contents, &tag) {
        return Err(Fault::ForgedCopy);
    }
    spaces.write(chid, start, &contents)
}

fn encrypt(
    spaces: &mut Spaces,
    chid: Chid,
    CryptParameters { start, bytes, key, elided, .. }: CryptParameters,
    dma: &mut Data,
) -> Result<(), Fault> {
    if elided {
        return spaces.touch(chid, start, bytes).map(drop);
    }
    let mut contents = spaces.read(chid, start, bytes)?;
    let tag = key.encrypt(&mut contents);
    contents.extend(tag);
    *dma = Data::Bytes(contents);
    Ok(())
}
