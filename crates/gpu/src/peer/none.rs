//! No protection: data crosses the links in the clear.

use super::{PeerScheme, Receipt, Sealed};
use audit::{Packet, PacketKind};
use engine::config::{Config, ConfigError};
use secure::{OffChip, Suite};
use units::Cycles;

#[derive(Clone)]
pub struct Unprotected;

impl Unprotected {
    pub fn build<S: Suite>(
        _: &Config,
        _: usize,
        _: &S,
    ) -> Result<Box<dyn PeerScheme<S>>, ConfigError> {
        Ok(Box::new(Self))
    }
}

impl<S: Suite> PeerScheme<S> for Unprotected {
    fn seal(&mut self, plain: Packet<S::Sector>) -> Sealed<S> {
        (plain, 0)
    }

    fn receive(&mut self, _: &mut OffChip<S>, packet: Packet<S::Sector>, _: Cycles) -> Receipt<S> {
        Receipt { data: (packet.kind == PacketKind::Data).then_some(packet), reply: None }
    }
}
