//! A channel on which the adversary can run commands.

use crate::crypto::Random;
use crate::crypto::attestation::{Certificate, Quote, UserKey, UserKeyPair};
use crate::crypto::channel::ChannelKey;
use crate::device::engines::COPIER;
use crate::driver::{Driver, Honest};
use crate::geometry::{Chid, Frame, PageSize, Pages};
use crate::messages::{Command, Data, Fault, Request, Response, encode};
use units::VirtAddr;

#[derive(Clone)]
pub struct Spy {
    pub chid: Chid,
    pub key: Option<ChannelKey>,
}

pub type Evidence = Option<Box<(Quote, Certificate)>>;

/// A page of the last slot, which no program reaches.
pub fn spare_page(driver: &Honest, size: PageSize, number: u64) -> Pages {
    let geometry = driver.geometry();
    let slot = VirtAddr(geometry.slot_bytes() * u64::from(geometry.slots - 1));
    Pages { start: slot + number * geometry.bytes_in(size), size, count: 1 }
}

pub fn open_channel(driver: &mut Honest, key: Option<UserKey>) -> Result<(Chid, Evidence), Fault> {
    match driver.serve(Request::CreateChannel(key))? {
        Response::Channel(chid, evidence) => Ok((chid, evidence)),
        _ => Err(Fault::Malformed),
    }
}

impl Spy {
    pub fn plain(driver: &mut Honest) -> Result<Self, Fault> {
        Ok(Self { chid: open_channel(driver, None)?.0, key: None })
    }

    /// A secure context of the adversary's own.
    pub fn secure(driver: &mut Honest, random: &mut Random) -> Result<(Self, Evidence), Fault> {
        let user = UserKeyPair::new(random);
        let (chid, evidence) = open_channel(driver, Some(user.public))?;
        let key = evidence.as_deref().and_then(|(Quote { claims, .. }, _)| {
            Some(ChannelKey::new(user.unwrap_key(&claims.wrapped)?, claims.instance))
        });
        Ok((Self { chid, key }, evidence))
    }

    /// Runs a command with a DMA buffer of its own, and gives what that holds afterwards.
    pub fn run(
        &mut self,
        driver: &mut Honest,
        command: &Command,
        input: &[u8],
    ) -> Result<Vec<u8>, Fault> {
        let group = command.group();
        let sealed = self.key.as_mut().map(|key| key.seal(&group));
        submit_aside(driver, self.chid, &sealed.unwrap_or(group), input)
    }

    pub fn read(&mut self, driver: &mut Honest, from: VirtAddr) -> Result<Vec<u8>, Fault> {
        self.run(driver, &copy_out(driver, from), &[])
    }

    pub fn map_and_read(&mut self, driver: &mut Honest, frame: Frame) -> Result<Vec<u8>, Fault> {
        let pages = spare_page(driver, PageSize::Small, 0);
        driver.map_frames(self.chid, pages, &[frame])?;
        self.read(driver, pages.start)
    }

    /// Reads a page with a kernel, whose code it keeps in the unprotected region.
    pub fn read_by_kernel(
        &mut self,
        driver: &mut Honest,
        from: VirtAddr,
    ) -> Result<Vec<u8>, Fault> {
        let (code, frame) = (spare_page(driver, PageSize::Small, 2), Frame(2));
        driver.device.mmio_write(frame, 0, &COPIER)?;
        driver.map_frames(self.chid, code, &[frame])?;
        let parameters = encode(&copy_out(driver, from));
        self.run(driver, &Command::Launch { code: code.start, parameters }, &[])
    }
}

/// Submits a group, and leaves the victim's DMA buffer as it was.
pub fn submit_aside(
    driver: &mut Honest,
    chid: Chid,
    group: &[u8],
    input: &[u8],
) -> Result<Vec<u8>, Fault> {
    let kept = std::mem::replace(&mut driver.dma, Data::Bytes(input.into()));
    let result = driver.submit(chid, group);
    match std::mem::replace(&mut driver.dma, kept) {
        Data::Bytes(output) => result.map(|()| output),
        Data::Elided => result.map(|()| Vec::new()),
    }
}

fn copy_out(driver: &Honest, from: VirtAddr) -> Command {
    Command::CopyOut { from, bytes: driver.geometry().page, elided: false }
}
