//! A scheme for the messages between processors. It passes each call on to `otp-private`, and adds
//! a delay before a message is opened. Replace the calls with your own code, one at a time.

use sealsim::audit::Packet;
use sealsim::gpu::peer::{Occasion, Otp, OtpParams, OtpStatistics, PeerScheme, Receipt, Sealed};
use sealsim::secure::OffChip;
use sealsim::units::{Cycles, Route};
use sealsim::{Config, ConfigError, Stats, Suite, key};

sealsim::scheme! {
    summary: "otp-private, with a delay at the receiver",
    peer: build,
    machine: "multi-gpu",
    keys: [MyParams, OtpParams],
    statistics: [MyStatistics, OtpStatistics],
}

sealsim::params! {
    struct MyParams {
        /// What the receiver adds to each message.
        latency: Cycles = key("mine.latency").within("0", "100000").or("10", "assumed: an example"),
    }
}

sealsim::statistics! {
    struct MyStatistics {
        /// The messages that were sealed
        MESSAGES: Count = "mine.messages",
    }
}

#[derive(Clone)]
struct MyScheme<S: Suite> {
    inner: Box<dyn PeerScheme<S>>,
    params: MyParams,
    messages: u64,
}

fn build<S: Suite>(
    config: &Config,
    gpus: usize,
    suite: &S,
) -> Result<Box<dyn PeerScheme<S>>, ConfigError> {
    let inner = Otp::private(config, gpus, suite)?;
    Ok(Box::new(MyScheme { inner, params: config.read()?, messages: 0 }))
}

impl<S: Suite> PeerScheme<S> for MyScheme<S> {
    fn seal(&mut self, plain: Packet<S::Sector>) -> Sealed<S> {
        self.messages += 1;
        self.inner.seal(plain)
    }

    fn receive(
        &mut self,
        off_chip: &mut OffChip<S>,
        packet: Packet<S::Sector>,
        now: Cycles,
    ) -> Receipt<S> {
        self.inner.receive(off_chip, packet, now)
    }

    fn message_bytes(&self) -> u32 {
        self.inner.message_bytes()
    }

    fn latency(&self) -> Cycles {
        self.inner.latency()
    }

    fn sender_pad(&mut self, route: Route, since: Cycles, now: Cycles) -> Cycles {
        self.inner.sender_pad(route, since, now)
    }

    fn receiver_pad(&mut self, packet: &Packet<S::Sector>, since: Cycles, now: Cycles) -> Cycles {
        self.inner.receiver_pad(packet, since, now) + self.params.latency
    }

    fn has_open_batch(&self, route: Route) -> bool {
        self.inner.has_open_batch(route)
    }

    fn close_batch(&mut self, route: Route, occasion: Occasion) -> Option<Sealed<S>> {
        self.inner.close_batch(route, occasion)
    }

    fn await_ack(&mut self, packet: &Packet<S::Sector>) {
        self.inner.await_ack(packet);
    }

    fn settle(&mut self, off_chip: &mut OffChip<S>, route: Route) {
        self.inner.settle(off_chip, route);
    }

    fn report(&self, stats: &mut Stats) {
        self.inner.report(stats);
        stats.add(MyStatistics::MESSAGES, self.messages);
    }
}
