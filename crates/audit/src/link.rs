//! Links and bounce buffers: the packets on them, and the check that each arrives once, unchanged.

use crate::{Payload, Sector};
use units::Route;

/// Which stores and links the adversary can watch and touch. The machine's preset decides.
#[derive(Clone, Copy, Debug)]
pub struct Threats {
    pub memory: bool,
    pub pcie: bool,
    pub peer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Medium {
    /// The receiver fetches one packet from memory that both sides share.
    BounceBuffer,
    /// The receiver handles whatever comes, whenever it comes.
    Link,
}

/// All that is visible of one transfer. A scheme uses the fields that it needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Packet<P> {
    pub kind: PacketKind,
    /// The sender that it names, and the receiver that gets it.
    pub route: Route,
    pub address: u64,
    pub counter: u64,
    pub body: Vec<P>,
    pub tag: P,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PacketKind {
    Data,
    /// Vouches for data that went before.
    Batch,
    Ack,
}

/// What the adversary does with one packet.
#[derive(Clone, Debug)]
pub enum Interception {
    /// Delivers these in its place.
    Replace(Vec<Packet<Sector>>),
    /// Delivers it after the next packet on its route.
    Hold,
}

/// Compares what receivers accept with what was sent to them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Deliveries {
    due: Vec<Delivery>,
    unsent: Vec<Delivery>,
}

type Delivery = (Route, u64, Vec<Sector>);

impl Default for Threats {
    fn default() -> Self {
        Self { memory: true, pcie: false, peer: false }
    }
}

impl Threats {
    #[inline]
    pub(crate) fn reach(self, route: Route) -> bool {
        if route.is_pcie() { self.pcie } else { self.peer }
    }
}

impl<P: Payload> Packet<P> {
    /// A packet with no counter and no tag.
    #[inline]
    pub fn new(kind: PacketKind, route: Route, address: u64, body: Vec<P>) -> Self {
        Self { kind, route, address, counter: 0, body, tag: P::make(Sector::default) }
    }

    pub(crate) fn convert<Q: Payload>(&self) -> Packet<Q> {
        let convert = |from: &P| Q::make(|| from.bytes().copied().unwrap_or_default());
        let Self { kind, route, address, counter, .. } = *self;
        let (body, tag) = (self.body.iter().map(convert).collect(), convert(&self.tag));
        Packet { kind, route, address, counter, body, tag }
    }
}

impl Deliveries {
    pub fn expect(&mut self, packet: Packet<Sector>) {
        self.due.push((packet.route, packet.address, packet.body));
    }

    pub fn accept(&mut self, packet: Packet<Sector>) {
        let delivery = (packet.route, packet.address, packet.body);
        match self.due.iter().position(|due| *due == delivery) {
            Some(index) => drop(self.due.swap_remove(index)),
            None => self.unsent.push(delivery),
        }
    }

    /// Takes what has gone wrong on a route.
    pub fn settle(&mut self, route: Route) -> Option<&'static str> {
        let take = |list: &mut Vec<Delivery>| list.extract_if(.., |item| item.0 == route).count();
        match (take(&mut self.unsent), take(&mut self.due)) {
            (0, 0) => None,
            (0, _) => Some("lost a transfer"),
            _ => Some("delivered data that was not the data sent"),
        }
    }
}
