//! The links between processors, and the `peer` boundary that protects the messages on them.

mod fabric;
mod links;
mod none;
mod otp;
mod pattern;

pub(crate) use fabric::{Fabric, Sender};
pub use links::LinkStatistics;
pub(crate) use links::Links;
pub use none::Unprotected;
pub use otp::{DynamicParams, Otp, OtpParams, OtpStatistics};
pub use pattern::BurstStatistics;

use audit::Packet;
use dyn_clone::DynClone;
use engine::Stats;
use engine::config::{Config, ConfigError};
use secure::{OffChip, Suite};
use units::{Cycles, Route};

/// The bytes of a remote access.
pub const BLOCK: u64 = 64;
/// What a request and a response carry beside their data, as in MGPUSim.
pub const REQUEST_HEADER: u32 = 12;
pub const RESPONSE_HEADER: u32 = 4;

/// Builds a scheme from its keys, for the CPU and some GPUs.
pub type Builder<S> = fn(&Config, usize, &S) -> Result<Box<dyn PeerScheme<S>>, ConfigError>;

/// A packet on a link, and the bytes of it that exist only for protection.
pub type Sealed<S> = (Packet<<S as Suite>::Sector>, u32);

/// What a receiver makes of a packet.
pub struct Receipt<S: Suite> {
    /// Data in the clear, which the receiver goes on to use.
    pub data: Option<Packet<S::Sector>>,
    pub reply: Option<Sealed<S>>,
}

/// The moments at which a scheme may close a route's batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    AfterMessage,
    /// Before and after a page.
    PageEdge,
    /// The batch has been open for long, or the host is waiting for the route.
    Timeout,
}

/// A scheme needs only `seal` and `receive`.
pub trait PeerScheme<S: Suite>: DynClone + Send {
    fn seal(&mut self, plain: Packet<S::Sector>) -> Sealed<S>;

    /// Handles whatever arrives, which may be anything.
    fn receive(
        &mut self,
        off_chip: &mut OffChip<S>,
        packet: Packet<S::Sector>,
        now: Cycles,
    ) -> Receipt<S>;

    /// The most data in one message.
    fn message_bytes(&self) -> u32 {
        u32::MAX
    }

    /// What sealing and opening add to each message's time on its way, once its pads are ready.
    fn latency(&self) -> Cycles {
        Cycles(0)
    }

    /// When the route's next message, which has been ready `since`, can be sealed.
    fn sender_pad(&mut self, _route: Route, _since: Cycles, now: Cycles) -> Cycles {
        now
    }

    /// When a message that has been at its receiver `since` can be opened.
    fn receiver_pad(&mut self, _packet: &Packet<S::Sector>, _since: Cycles, now: Cycles) -> Cycles {
        now
    }

    /// Whether messages on the route wait for a packet that vouches for them.
    fn has_open_batch(&self, _route: Route) -> bool {
        false
    }

    fn close_batch(&mut self, _route: Route, _occasion: Occasion) -> Option<Sealed<S>> {
        None
    }

    /// The sender's packet should have arrived by now, so its acknowledgement is due.
    fn await_ack(&mut self, _packet: &Packet<S::Sector>) {}

    /// The time-outs: raises an alarm if anything that should have arrived is not accounted for.
    fn settle(&mut self, _off_chip: &mut OffChip<S>, _route: Route) {}

    fn report(&self, _stats: &mut Stats) {}
}

dyn_clone::clone_trait_object!(<S> PeerScheme<S> where S: Suite);
