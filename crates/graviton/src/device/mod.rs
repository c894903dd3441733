//! The GPU: its command processor, and the registers through which the host reaches it.

pub mod engines;
mod ownership;
mod pmm;
pub mod ring;
pub mod spaces;

use crate::crypto::Random;
use crate::crypto::attestation::{Certificate, Claims, Identity, Platform, UserKey};
use crate::crypto::channel::{ChannelKey, Permit, Purpose, Tag, digest};
use crate::geometry::{Chid, Frame, Geometry, PageSize, Pages};
use crate::messages::{Command, Data, Fault, Reply, Signed, Summary, encode};
use crate::rules::{Rule, Rules};
use engines::{Engines, History};
use rand::Rng;
use ring::Ring;
use spaces::{Context, Spaces};
use std::collections::BTreeMap;

/// A command of the paper's table 1, or a group that the command processor had to decrypt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Create,
    Destroy,
    Pde(PageSize),
    Pte(PageSize, u32),
    Measure,
    Group,
}

#[derive(Clone)]
pub struct Device {
    spaces: Spaces,
    engines: Engines,
    identity: Identity,
    platform: Platform,
    random: Random,
    /// What the command processor keeps about each channel, out of every other part's reach.
    controls: BTreeMap<Chid, Control>,
    instances: u32,
    error: Option<Fault>,
    reply: Option<Reply>,
    steps: Vec<Step>,
}

#[derive(Clone, Default)]
struct Control {
    key: Option<ChannelKey>,
    /// The GET register.
    fetched: u64,
    completed: u64,
    halted: bool,
}

/// What the host can do.
impl Device {
    pub fn new(geometry: Geometry, rules: Rules, identity: Identity, random: Random) -> Self {
        Self {
            spaces: Spaces::new(geometry, rules),
            engines: Engines::default(),
            identity,
            platform: Platform::PRODUCTION,
            random,
            controls: BTreeMap::new(),
            instances: 0,
            error: None,
            reply: None,
            steps: Vec::new(),
        }
    }

    /// Erases memory and every channel, and gives a new attestation key for the CA to certify.
    pub fn boot(&mut self, platform: Platform) -> Certificate {
        self.identity.reboot(&mut self.random);
        let (identity, random) = (self.identity.clone(), self.random.clone());
        *self =
            Self { platform, ..Self::new(self.geometry(), self.spaces.rules, identity, random) };
        self.identity.endorse()
    }

    pub fn geometry(&self) -> Geometry {
        self.spaces.geometry
    }

    pub fn mmio_read(&self, frame: Frame) -> Result<Vec<u8>, Fault> {
        match self.spaces.contents(frame).filter(|_| self.platform.debugging) {
            Some(page) => Ok(page.to_vec()),
            None => self.spaces.mmio_read(frame),
        }
    }

    pub fn mmio_write(&mut self, frame: Frame, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.spaces.mmio_write(frame, offset, bytes)
    }

    /// Makes a bootstrap channel.
    pub fn bind(&mut self, chid: Chid, descriptor: Frame) -> Result<(), Fault> {
        self.spaces.bind(chid, descriptor)?;
        self.controls.entry(chid).or_default();
        Ok(())
    }

    /// A write to a channel's PUT register: the command processor fetches until GET has caught up.
    pub fn put(&mut self, chid: Chid, ring: &Ring, dma: &mut Data) {
        while let Some(control) = self.controls.get_mut(&chid).filter(|c| c.fetched < ring.put()) {
            control.fetched += 1;
            let group = ring.group(control.fetched - 1);
            if let Err(fault) = self.process(chid, group, dma) {
                self.error = Some(fault);
            }
        }
    }

    pub fn take_error(&mut self) -> Option<Fault> {
        self.error.take()
    }

    pub fn take_reply(&mut self) -> Option<Reply> {
        self.reply.take()
    }

    /// Waits for a channel, and gives the number of groups that it has completed.
    pub fn fence(&mut self, chid: Chid) -> Result<Signed<u64>, Fault> {
        self.engines.finish(&mut self.spaces, chid);
        let Control { key, completed, .. } = self.controls.get(&chid).ok_or(Fault::WrongChannel)?;
        Ok(Signed { value: *completed, tag: key.as_ref().map(|key| key.fence(*completed)) })
    }

    pub fn preempt(&mut self) -> Result<(), Fault> {
        match self.platform.preemption {
            true => self.engines.preempt(&mut self.spaces),
            false => Err(Fault::NotPreemptible),
        }
    }
}

/// What only the simulator can see.
impl Device {
    pub fn inspect(&self) -> &Spaces {
        &self.spaces
    }

    #[cfg(test)]
    pub fn inspect_mut(&mut self) -> &mut Spaces {
        &mut self.spaces
    }

    pub fn history(&self) -> History {
        self.engines.history
    }

    pub fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }
}

/// The command processor.
impl Device {
    fn process(&mut self, chid: Chid, group: &[u8], dma: &mut Data) -> Result<(), Fault> {
        let bootstrap = self.spaces.channel(chid)?.context == Context::Bootstrap;
        let control = self.controls.get_mut(&chid).ok_or(Fault::WrongChannel)?;
        if control.halted {
            return Err(Fault::Halted);
        }
        let command = match &mut control.key {
            Some(key) => {
                self.steps.push(Step::Group);
                Command::from_group(&key.open(group).ok_or(Fault::ForgedGroup)?)?
            }
            None => Command::from_group(group)?,
        };
        if bootstrap {
            self.reply = Some(self.manage(chid, command, dma)?);
            return Ok(());
        }
        let result = self.engines.execute(&mut self.spaces, chid, command, dma);
        control.completed += u64::from(result.is_ok());
        control.halted = result.is_err();
        result
    }

    fn manage(&mut self, from: Chid, command: Command, dma: &mut Data) -> Result<Reply, Fault> {
        let (step, reply) = match command {
            Command::Create { chid, descriptor, directory, key } => {
                (Step::Create, self.create(chid, descriptor, directory, key)?)
            }
            Command::Pde { chid, slot, size, table } => {
                self.spaces.set_pde(chid, slot, size, table)?;
                (Step::Pde(size), Reply::Done)
            }
            Command::Pte { chid, pages, frames, authorisation } => {
                let reply = self.set_ptes(chid, pages, &frames, authorisation)?;
                (Step::Pte(pages.size, pages.count), reply)
            }
            Command::Destroy { chid, authorisation } => {
                self.authorise(chid, &Permit::Destroy(chid), authorisation)?;
                self.spaces.destroy(chid)?;
                self.engines.abandon(&mut self.spaces, chid);
                self.controls.remove(&chid);
                (Step::Destroy, Reply::Done)
            }
            Command::Measure { chid, start, bytes } => {
                let key = self.controls.get_mut(&chid).and_then(|control| control.key.as_mut());
                let key = key.ok_or(Fault::WrongChannel)?;
                let digest = key.measure(start, &self.spaces.read(chid, start, bytes)?);
                (Step::Measure, Reply::Measurement(digest))
            }
            // The engines refuse a bootstrap channel when they translate its first address.
            other => {
                return self
                    .engines
                    .execute(&mut self.spaces, from, other, dma)
                    .map(|()| Reply::Done);
            }
        };
        self.steps.push(step);
        Ok(reply)
    }

    fn create(
        &mut self,
        chid: Chid,
        descriptor: Frame,
        directory: Frame,
        user: Option<UserKey>,
    ) -> Result<Reply, Fault> {
        let context = user.map_or(Context::Plain, |user| Context::Secure(user.hash()));
        let sibling = self.spaces.channels.iter().find(|(_, channel)| channel.context == context);
        let shared = sibling.and_then(|(other, _)| self.controls.get(other)?.key.as_ref());
        let secret = shared.map_or_else(|| self.random.random(), ChannelKey::secret);
        self.instances = self.instances.checked_add(1).ok_or(Fault::OutOfChannels)?;
        self.spaces.create(chid, context, descriptor, directory)?;
        self.controls.insert(chid, Control::default());
        let Some(user) = user else { return Ok(Reply::Done) };

        let instance =
            if self.spaces.rules.has(Rule::ChannelInstance) { self.instances } else { 0 };
        let key = Some(ChannelKey::new(secret, instance));
        self.controls.insert(chid, Control { key, ..Control::default() });
        let Some(wrapped) = user.wrap(&secret, &mut self.random) else {
            self.controls.remove(&chid);
            return self.spaces.destroy(chid).and(Err(Fault::Malformed));
        };
        let claims = Claims { chid, instance, user: user.hash(), wrapped, platform: self.platform };
        Ok(Reply::Quote(self.identity.quote(claims).into()))
    }

    fn set_ptes(
        &mut self,
        chid: Chid,
        pages: Pages,
        frames: &[Frame],
        authorisation: Option<Tag>,
    ) -> Result<Reply, Fault> {
        let authorised = self.authorise(chid, &Permit::Unmap(chid, pages), authorisation)?;
        let mapped = self.spaces.set_ptes(chid, pages, frames, authorised)?;
        if frames.is_empty() {
            return Ok(Reply::Done);
        }
        let (protected, hash) = (mapped.protected.len() as u32, digest(&encode(&mapped.protected)));
        let value = Summary { pages, protected, fresh: mapped.fresh, hash };
        let tag = self.key(chid).map(|key| key.sign(Purpose::Summary, &(chid, &value)));
        Ok(Reply::Summary(Signed { value, tag }))
    }

    /// Gives whether the command has an authorisation. One that is not genuine is an error.
    fn authorise(&mut self, chid: Chid, permit: &Permit, tag: Option<Tag>) -> Result<bool, Fault> {
        let genuine = |key: &mut ChannelKey| key.verify(Purpose::Authorisation, permit, tag);
        match tag {
            None => Ok(false),
            Some(_) => self.key(chid).is_some_and(genuine).then_some(true).ok_or(Fault::Locked),
        }
    }

    fn key(&mut self, chid: Chid) -> Option<&mut ChannelKey> {
        self.controls.get_mut(&chid)?.key.as_mut()
    }
}
