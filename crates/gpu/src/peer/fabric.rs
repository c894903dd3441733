//! Moves data over the links as the peer scheme's messages: each waits for its sender's pad, for
//! the wire, and for its receiver's pad. The adversary acts as a message arrives.

use super::pattern::Pattern;
use super::{BLOCK, Links, Occasion, PeerScheme, Sealed};
use crate::GpuConfig;
use crate::event::{Event, LinkEvent};
use audit::{Medium, Packet, PacketKind};
use engine::{Engine, Planner, Slab, Stats, Task, Timeline};
use secure::{OffChip, Suite};
use std::collections::VecDeque;
use units::{Cycles, Route, SECTOR, VirtAddr};

#[derive(Clone)]
pub struct Fabric<S: Suite> {
    pub links: Links,
    /// The data that has been posted, in units of a remote access.
    pub blocks: u64,
    scheme: Box<dyn PeerScheme<S>>,
    nodes: usize,
    latency: Cycles,
    batch_timeout: Cycles,
    parcels: Slab<Parcel>,
    routes: Vec<RouteState<S>>,
    /// The routes that have carried something for a kernel since they were last settled.
    unsettled: Vec<Route>,
    pattern: Option<Pattern>,
}

/// Data for one or more messages. With no bytes, it is a fence.
#[derive(Clone, Copy, Debug)]
struct Parcel {
    route: Route,
    addr: VirtAddr,
    bytes: u32,
    sent: u32,
    header: u32,
    posted: Cycles,
    done: Task,
    sender: Sender,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    /// A kernel, or the driver on its behalf. [`Fabric::settle`] covers it.
    Kernel,
    /// A call, which fences its own routes, so that nothing else waits for its data.
    Call,
    /// A copy that another boundary protects and puts to its own adversary. It only takes time.
    SealedCopy,
}

/// The two ends of one route.
#[derive(Clone)]
struct RouteState<S: Suite> {
    outbox: VecDeque<u32>,
    /// Messages on the wire, after those of them that have `arrived`.
    inbox: VecDeque<Message<S>>,
    arrived: usize,
    sender_waits: bool,
    receiver_waits: bool,
    /// For the sender and the receiver: all its waits for a pad, and when the last one ends.
    pad_waits: [(Cycles, Cycles); 2],
    batches: u32,
    is_unsettled: bool,
}

#[derive(Clone)]
struct Message<S: Suite> {
    packet: Packet<S::Sector>,
    plain: Option<Packet<S::Sector>>,
    arrival: Cycles,
    /// The parcel that ends with it.
    ends: Option<Task>,
    /// The fences that come straight after it.
    fences: Vec<Task>,
    is_sealed: bool,
}

type Clock = Engine<Event>;

impl<S: Suite> Fabric<S> {
    pub fn new(config: &GpuConfig, engine: &mut Clock, scheme: Box<dyn PeerScheme<S>>) -> Self {
        let nodes = config.gpus() + 1;
        let state = RouteState {
            outbox: VecDeque::new(),
            inbox: VecDeque::new(),
            arrived: 0,
            sender_waits: false,
            receiver_waits: false,
            pad_waits: Default::default(),
            batches: 0,
            is_unsettled: false,
        };
        Self {
            links: Links::new(config, engine),
            blocks: 0,
            latency: scheme.latency(),
            scheme,
            nodes,
            batch_timeout: config.links.burst,
            parcels: Slab::default(),
            routes: vec![state; nodes * nodes],
            unsettled: Vec::new(),
            pattern: (config.gpus() > 1).then(|| Pattern::new(config)),
        }
    }

    /// Sends data once `after` has ended. The task ends when the receiver can use all of it.
    #[inline]
    pub fn post(
        &mut self,
        engine: &mut Clock,
        route: Route,
        (addr, bytes): (VirtAddr, u32),
        header: u32,
        after: Task,
    ) -> Task {
        self.post_as(Sender::Kernel, engine, route, (addr, bytes), header, after)
    }

    #[inline]
    pub fn post_as(
        &mut self,
        sender: Sender,
        engine: &mut Clock,
        route: Route,
        (addr, bytes): (VirtAddr, u32),
        header: u32,
        after: Task,
    ) -> Task {
        if engine.is_untimed {
            return Task::DONE;
        }
        let (done, posted) = (engine.promise(), Cycles(0));
        let id = self.parcels.insert(Parcel {
            route,
            addr,
            bytes,
            sent: 0,
            header,
            posted,
            done,
            sender,
        });
        engine.signal(after, Event::Link(LinkEvent::Posted(id)));
        done
    }

    /// A fence on the routes that kernels have used.
    pub fn settle(&mut self, engine: &mut Clock) -> Task {
        let routes = std::mem::take(&mut self.unsettled);
        routes.iter().for_each(|&route| self.state(route).is_unsettled = false);
        self.fence(engine, &routes)
    }

    /// Ends when all that these routes have been given is verified and acknowledged.
    pub fn fence(&mut self, engine: &mut Clock, routes: &[Route]) -> Task {
        routes.iter().fold(Task::DONE, |done, &route| {
            let fence = self.post_as(Sender::Call, engine, route, (VirtAddr(0), 0), 0, Task::DONE);
            engine.both(done, fence)
        })
    }

    #[inline]
    pub fn handle(&mut self, engine: &mut Clock, off_chip: &mut OffChip<S>, event: LinkEvent) {
        match event {
            LinkEvent::Posted(id) => {
                let route = self.admit(id, engine.now());
                self.send_all(engine, off_chip, route);
            }
            LinkEvent::SenderPad(route) => {
                self.state(route).sender_waits = false;
                self.send_message(engine, off_chip, route);
                self.send_all(engine, off_chip, route);
            }
            LinkEvent::Arrived(route) => {
                let state = self.state(route);
                state.inbox[state.arrived].arrival = engine.now();
                state.arrived += 1;
                self.receive_all(engine, off_chip, route);
            }
            LinkEvent::ReceiverPad(route) => {
                self.state(route).receiver_waits = false;
                self.receive_message(engine, off_chip, route);
                self.receive_all(engine, off_chip, route);
            }
            LinkEvent::BatchTimeout(route, batch) if self.state(route).batches == batch => {
                self.close_batch(engine, route, Occasion::Timeout)
            }
            LinkEvent::BatchTimeout(..) => {}
        }
    }

    pub fn is_idle(&self) -> bool {
        self.parcels.is_empty() && self.routes.iter().all(|state| state.inbox.is_empty())
    }

    pub fn report(&self, stats: &mut Stats) {
        self.links.report(stats);
        self.scheme.report(stats);
        self.pattern.iter().for_each(|pattern| pattern.report(stats));
    }

    /// How long each end of each route has stood still for want of a pad.
    pub fn pad_waits(&self, now: Cycles) -> impl Iterator<Item = Cycles> {
        let ends = self.routes.iter().flat_map(|state| state.pad_waits);
        ends.map(move |(total, until)| total - (until.max(now) - now))
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.pattern.as_ref().map(Pattern::timeline)
    }

    #[inline]
    fn admit(&mut self, id: u32, now: Cycles) -> Route {
        self.parcels[id].posted = now;
        let Parcel { route, bytes, sender, .. } = self.parcels[id];
        let (blocks, pace) =
            (u64::from(bytes).div_ceil(BLOCK), self.links.duration(route, BLOCK as u32));
        self.blocks += blocks;
        self.pattern.iter_mut().for_each(|pattern| pattern.observe(route, blocks, now, pace));
        self.state(route).outbox.push_back(id);
        if sender == Sender::Kernel && !std::mem::replace(&mut self.state(route).is_unsettled, true)
        {
            self.unsettled.push(route);
        }
        route
    }

    #[inline]
    fn send_all(&mut self, engine: &mut Clock, off_chip: &mut OffChip<S>, route: Route) {
        while !self.state(route).sender_waits
            && let Some(&id) = self.state(route).outbox.front()
        {
            let Parcel { bytes, sent, posted, done, .. } = self.parcels[id];
            if bytes == 0 {
                self.close_batch(engine, route, Occasion::Timeout);
                self.parcels.remove(id);
                self.state(route).outbox.pop_front();
                match self.state(route).inbox.back_mut() {
                    Some(last) => last.fences.push(done),
                    None => self.pass_fence(engine, off_chip, route, done),
                }
                continue;
            }
            // A copy engine offers a page's messages at the pace of the link.
            let since = posted + self.links.duration(route, sent);
            let ready = self.scheme.sender_pad(route, since, engine.now());
            if ready > engine.now() {
                self.state(route).sender_waits = true;
                self.state(route).note_wait(0, engine.now(), ready);
                return engine.schedule(ready, Event::Link(LinkEvent::SenderPad(route)));
            }
            self.send_message(engine, off_chip, route);
        }
    }

    #[inline]
    fn send_message(&mut self, engine: &mut Clock, off_chip: &mut OffChip<S>, route: Route) {
        let id = self.state(route).outbox[0];
        let Parcel { addr, bytes, sent, header, done, sender, .. } = self.parcels[id];
        let is_sealed = sender == Sender::SealedCopy;
        let here = (bytes - sent).min(self.scheme.message_bytes());
        let (is_page, is_last) = (here < bytes, sent + here == bytes);
        if is_page && sent == 0 {
            self.close_batch(engine, route, Occasion::PageEdge);
        }
        let was_open = self.scheme.has_open_batch(route);
        let body = off_chip.auditor.in_transit(u64::from(here).div_ceil(SECTOR) as usize);
        let plain = Packet::new(PacketKind::Data, route, addr.0 + u64::from(sent), body);
        let sealed = self.scheme.seal(plain.clone());
        let plain_bytes = here + if sent == 0 { header } else { 0 };
        self.dispatch(engine, sealed, plain_bytes, Some(plain), is_last.then_some(done));
        self.state(route).inbox.back_mut().into_iter().for_each(|it| it.is_sealed = is_sealed);
        self.parcels[id].sent += here;
        if is_last {
            self.parcels.remove(id);
            self.state(route).outbox.pop_front();
            self.close_batch(
                engine,
                route,
                if is_page { Occasion::PageEdge } else { Occasion::AfterMessage },
            );
        }
        if !is_page && !was_open && self.scheme.has_open_batch(route) {
            let timeout = LinkEvent::BatchTimeout(route, self.state(route).batches);
            engine.schedule(engine.now() + self.batch_timeout, Event::Link(timeout));
        }
    }

    #[inline]
    fn close_batch(&mut self, engine: &mut Clock, route: Route, occasion: Occasion) {
        if let Some(sealed) = self.scheme.close_batch(route, occasion) {
            let state = self.state(route);
            state.batches = state.batches.wrapping_add(1);
            self.dispatch(engine, sealed, 0, None, None);
        }
    }

    #[inline]
    fn dispatch(
        &mut self,
        engine: &mut Clock,
        (packet, security_bytes): Sealed<S>,
        plain_bytes: u32,
        plain: Option<Packet<S::Sector>>,
        ends: Option<Task>,
    ) {
        let route = packet.route;
        let crossed = self.links.send(engine, route, plain_bytes, security_bytes, Task::DONE);
        let crossed = engine.wait(self.latency, crossed);
        engine.signal(crossed, Event::Link(LinkEvent::Arrived(route)));
        let message = Message {
            packet,
            plain,
            arrival: Cycles(0),
            ends,
            fences: Vec::new(),
            is_sealed: false,
        };
        self.state(route).inbox.push_back(message);
    }

    #[inline]
    fn receive_all(&mut self, engine: &mut Clock, off_chip: &mut OffChip<S>, route: Route) {
        loop {
            let state = &mut self.routes[route.index(self.nodes)];
            if state.receiver_waits || state.arrived == 0 {
                return;
            }
            let Message { packet, arrival, .. } = &state.inbox[0];
            let ready = self.scheme.receiver_pad(packet, *arrival, engine.now());
            if ready > engine.now() {
                state.receiver_waits = true;
                state.note_wait(1, engine.now(), ready);
                return engine.schedule(ready, Event::Link(LinkEvent::ReceiverPad(route)));
            }
            self.receive_message(engine, off_chip, route);
        }
    }

    #[inline]
    fn receive_message(&mut self, engine: &mut Clock, off_chip: &mut OffChip<S>, route: Route) {
        let state = self.state(route);
        let Some(Message { packet, plain, ends, fences, is_sealed, .. }) = state.inbox.pop_front()
        else {
            return;
        };
        state.arrived -= 1;
        if !is_sealed {
            plain.iter().for_each(|plain| off_chip.auditor.expect(plain));
            self.scheme.await_ack(&packet);
            self.deliver(engine, off_chip, packet);
        }
        ends.into_iter().for_each(|parcel| engine.finish(parcel));
        fences.into_iter().for_each(|fence| self.pass_fence(engine, off_chip, route, fence));
    }

    /// An acknowledgement takes its share of the link, but nothing waits for it.
    fn deliver(
        &mut self,
        engine: &mut Clock,
        off_chip: &mut OffChip<S>,
        packet: Packet<S::Sector>,
    ) {
        for packet in off_chip.auditor.transmit(Medium::Link, packet) {
            let receipt = self.scheme.receive(off_chip, packet, engine.now());
            receipt.data.iter().for_each(|data| off_chip.auditor.accept(data));
            if let Some((reply, bytes)) = receipt.reply {
                self.links.send(engine, reply.route, 0, bytes, Task::DONE);
                self.deliver(engine, off_chip, reply);
            }
        }
    }

    fn pass_fence(
        &mut self,
        engine: &mut Clock,
        off_chip: &mut OffChip<S>,
        route: Route,
        fence: Task,
    ) {
        self.scheme.settle(off_chip, route);
        off_chip.auditor.commit(route);
        engine.finish(fence);
    }

    #[inline]
    fn state(&mut self, route: Route) -> &mut RouteState<S> {
        &mut self.routes[route.index(self.nodes)]
    }
}

impl<S: Suite> RouteState<S> {
    #[inline]
    fn note_wait(&mut self, end: usize, now: Cycles, until: Cycles) {
        self.pad_waits[end] = (self.pad_waits[end].0 + (until - now), until);
    }
}
