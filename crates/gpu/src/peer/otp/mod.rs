//! Authenticated messages with pads made ahead of time (Na, Kim, Lee and Huh, HPCA 2024).
//!
//! The schemes differ in how a processor shares out its pad buffers, and in whether each message
//! has its own MAC and acknowledgement or a batch has one of each.

mod dynamic;
mod pads;
mod protocol;
mod statistics;

pub use dynamic::DynamicParams;
pub use statistics::OtpStatistics;

use super::{BLOCK, Occasion, PeerScheme, Receipt, Sealed};
use crate::Scale;
use audit::{Packet, PacketKind};
use engine::config::{Config, ConfigError, key};
use engine::{EnergyStatistics, Stats, choice, params};
use pads::{PadTable, Policy, Side};
use protocol::Protocol;
use secure::{OffChip, Repairs, StorageStatistics, Suite};
use units::{Cycles, PAGE, Route};

const TAG_PAD_BYTES: u64 = 16;

choice! {
    pub enum Miss {
        /// It waits for a buffer entry, so the entries limit how fast a route can send.
        Wait = "wait",
        /// It gets a pad straight from the pipeline.
        Bypass = "bypass",
    }
}

params! {
    pub struct OtpParams {
        /// Pad buffer entries for each peer and direction: the N of the paper's OTP Nx.
        pads: u32 = key("otp.pads").within("1", "1024").or("4", "Multi-GPU, III-A"),
        /// The time through the pipelined AES-GCM engine.
        latency: Cycles = key("otp.aes_latency").within("1", "100000").or("40", "Multi-GPU, table III"),
        /// What is left to do with a pad that is ready: the XOR with the data.
        xor: Cycles = key("otp.xor_latency").within("0", "100000").or("1", "Multi-GPU, II-C"),
        /// The time to hash a message for its MAC. A batch's data does not wait for it.
        ghash: Cycles = key("otp.ghash_latency").within("0", "100000").or("5", "assumed: a product in each cycle, for four blocks and their length"),
        /// How many times otp.aes_latency an entry needs to get its next pad.
        refill: u64 = key("otp.refill_factor").within("1", "1024").or("1", "Multi-GPU, II-C"),
        /// What a message does when no pad is ready for it.
        miss: Miss = key("otp.miss").or("wait", "our reading of Multi-GPU, figure 8: with one entry, programs take twice as long"),
        /// Whether metadata takes up room on the links.
        metadata: bool = key("otp.metadata_traffic").or("true", "Multi-GPU, figure 11"),
        /// Gives any of the buffer schemes one MAC and acknowledgement for each batch, as otp-batched has.
        batching: bool = key("otp.batching").or("false", "Multi-GPU, II-C"),
        /// The messages in a full batch. A page is a batch of its own.
        batch: u32 = key("otp.batch_size").within("1", "64").or("16", "Multi-GPU, IV-C"),
    }
}

/// A valid bit, the two pads and a counter (section IV-D).
const ENTRY_BITS: u64 = 1 + 512 + 128 + 64;

#[derive(Clone)]
pub struct Otp<S: Suite> {
    protocol: Protocol<S>,
    /// One for the CPU and one for each GPU.
    tables: Vec<PadTable>,
    /// For each route, the counter of the pad that its next message has been given.
    counters: Vec<u64>,
    latency: Cycles,
}

type Built<S> = Result<Box<dyn PeerScheme<S>>, ConfigError>;

impl<S: Suite> Otp<S> {
    pub fn private(config: &Config, gpus: usize, suite: &S) -> Built<S> {
        Self::build(config, gpus, suite, Policy::Private, false)
    }

    pub fn shared(config: &Config, gpus: usize, suite: &S) -> Built<S> {
        Self::build(config, gpus, suite, Policy::Shared, false)
    }

    pub fn cached(config: &Config, gpus: usize, suite: &S) -> Built<S> {
        Self::build(config, gpus, suite, Policy::Cached, false)
    }

    pub fn dynamic(config: &Config, gpus: usize, suite: &S) -> Built<S> {
        Self::build(config, gpus, suite, Policy::dynamic(config, gpus)?, false)
    }

    pub fn batched(config: &Config, gpus: usize, suite: &S) -> Built<S> {
        Self::build(config, gpus, suite, Policy::dynamic(config, gpus)?, true)
    }

    fn build(config: &Config, gpus: usize, suite: &S, policy: Policy, batching: bool) -> Built<S> {
        let mut params: OtpParams = config.read()?;
        params.batching |= batching;
        let Cycles(xor) = params.xor;
        let ghash = if params.batching { 0 } else { params.ghash.0 };
        let refill = Scale::read(config)?.cycles(Cycles(params.latency.0 * params.refill));
        let (nodes, repairs) = (gpus + 1, config.read::<Repairs>()?.enabled);
        let names_receiver = !matches!(policy, Policy::Shared);
        Ok(Box::new(Self {
            protocol: Protocol::new(suite, &params, nodes, names_receiver, repairs),
            tables: vec![PadTable::new(&params, refill, gpus, policy); nodes],
            counters: vec![0; nodes * nodes],
            // The sender hashes what it has encrypted. The receiver does both at once (II-C).
            latency: Cycles(xor + ghash + xor.max(ghash)),
        }))
    }
}

impl<S: Suite> PeerScheme<S> for Otp<S> {
    fn seal(&mut self, plain: Packet<S::Sector>) -> Sealed<S> {
        let counter = self.counters[plain.route.index(self.tables.len())];
        self.protocol.seal(Packet { counter, ..plain })
    }

    fn receive(
        &mut self,
        off_chip: &mut OffChip<S>,
        packet: Packet<S::Sector>,
        now: Cycles,
    ) -> Receipt<S> {
        self.protocol.receive(off_chip, packet, now)
    }

    fn message_bytes(&self) -> u32 {
        BLOCK as u32
    }

    fn latency(&self) -> Cycles {
        self.latency
    }

    fn sender_pad(&mut self, route: Route, since: Cycles, now: Cycles) -> Cycles {
        let (counter, ready) = self.tables[route.from.index()].for_sending(peer(route), since, now);
        self.counters[route.index(self.tables.len())] = counter;
        ready
    }

    fn receiver_pad(&mut self, packet: &Packet<S::Sector>, since: Cycles, now: Cycles) -> Cycles {
        if packet.kind != PacketKind::Data {
            return now;
        }
        let table = &mut self.tables[packet.route.to.index()];
        table.for_receiving(peer(packet.route.reversed()), packet.counter, since, now)
    }

    fn has_open_batch(&self, route: Route) -> bool {
        self.protocol.has_open_batch(route)
    }

    fn close_batch(&mut self, route: Route, occasion: Occasion) -> Option<Sealed<S>> {
        self.protocol.close_batch(route, occasion)
    }

    fn await_ack(&mut self, packet: &Packet<S::Sector>) {
        self.protocol.await_ack(packet);
    }

    fn settle(&mut self, off_chip: &mut OffChip<S>, route: Route) {
        self.protocol.settle(off_chip, route);
    }

    fn report(&self, stats: &mut Stats) {
        self.tables.iter().for_each(|table| table.report(stats));
        self.protocol.report(stats);
        for side in [Side::Send, Side::Receive].map(Side::name) {
            let count = |what| stats.count(OtpStatistics::PADS.of([side, what]));
            let (hits, partial, all) = (count("hits"), count("partial_hits"), count("pads"));
            stats.set_ratio(OtpStatistics::PAD_RATE.of([side, "hit"]), hits, all);
            stats.set_ratio(OtpStatistics::PAD_RATE.of([side, "hidden"]), hits + partial, all);
            // A pad covers a block and a tag, even for a shorter message.
            stats.add(EnergyStatistics::ENGINE_BYTES.of(["aes"]), all * (BLOCK + TAG_PAD_BYTES));
            stats.add(EnergyStatistics::ENGINE_BYTES.of(["mac"]), all * BLOCK);
        }
        // As in table I, the CPU's own buffers are left out.
        let gpus = &self.tables[1..];
        let entries = gpus.iter().map(PadTable::entries).sum::<u64>();
        stats.add(OtpStatistics::PAD_ENTRIES, entries);
        stats.add(OtpStatistics::PAD_BITS, entries * ENTRY_BITS);
        stats.add(OtpStatistics::PAD_BITS_PER_GPU, gpus[0].entries() * ENTRY_BITS);
        stats.add(OtpStatistics::MONITOR_BITS_PER_GPU, gpus[0].monitor_bits());
        stats.add(OtpStatistics::MESSAGES_PER_PAGE, PAGE / u64::from(self.message_bytes()));
        let others = gpus[0].monitor_bits() / 8 + stats.count(OtpStatistics::MAC_STORAGE_BYTES);
        stats.add(
            StorageStatistics::ON_CHIP_BYTES,
            (entries * ENTRY_BITS).div_ceil(8) + gpus.len() as u64 * others,
        );
    }
}

/// The number that a route's sender gives its receiver, among all processors but itself.
#[inline]
fn peer(route: Route) -> usize {
    route.to.index() - usize::from(route.to > route.from)
}
