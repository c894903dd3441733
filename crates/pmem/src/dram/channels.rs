//! How physical addresses are dealt over the channels.

use secure::Interleave;
use units::{CHUNK, ChannelId, LocalAddr, Location};

/// Their number.
#[derive(Clone, Copy)]
pub struct Channels(pub u64);

impl Channels {
    #[inline]
    pub fn of(self, physical: u64) -> Location {
        let chunk = physical / CHUNK;
        let addr = LocalAddr(chunk / self.0 * CHUNK + physical % CHUNK);
        Location { channel: ChannelId((chunk % self.0) as u16), addr }
    }
}

impl Interleave for Channels {
    fn physical(&self, at: Location) -> u64 {
        (at.addr.index(CHUNK) * self.0 + u64::from(at.channel.0)) * CHUNK + at.addr.offset(CHUNK)
    }

    fn locate(&self, _: ChannelId, physical: u64) -> Location {
        self.of(physical)
    }

    fn channels(&self, _: ChannelId) -> u64 {
        self.0
    }
}
