//! Horus (section 4.2.2). It runs as `epd-lazy` does, but drains the caches into the cache
//! hierarchy vault: a list of blocks under drain counters, which needs no metadata from memory.

use super::epd::with_battery;
use super::{Built, Costs, Parts, Persisted, Request, Scheme};
use crate::MachineParams;
use crate::crypto::{Crypto, Keys, Line};
use crate::memory::{Block, Bus, Class, Hashing, Powered, Server, Write};
use crate::unit::{MetadataFlush, Secured, TreeChoice};
use crate::{BusyStatistics, OutageStatistics};
use engine::config::key;
use engine::{Stats, choice, params, statistics};
use secure::{Iv, Purpose, Repairs, Suite};
use units::{Cycles, NvmAddr};

choice! {
    pub enum Target {
        Cache = "cache",
        Memory = "memory",
    }
}

params! {
    pub struct HorusParams {
        /// Where recovery puts the vault's blocks: back in the caches, or in their own places.
        recover_into: Target = key("horus.recover_into").or("cache", "Horus, section 4.2.2"),
    }
}

statistics! {
    pub struct HorusStatistics {
        /// The blocks that the drain writes to Horus's vault, addresses and MACs included
        VAULT_WRITES: Count = "vault.writes",
        /// The time to restore the vault alone
        RECOVERY_SECONDS: Seconds = "vault.recovery_seconds",
        /// The size of the vault, over that of the caches (section 4.2.3)
        BYTES_PER_CACHED_BYTE: Ratio = "vault.bytes_per_cached_byte",
        /// The size of the area for metadata, over that of the metadata caches (section 4.2.3)
        BYTES_PER_METADATA_BYTE: Ratio = "vault.bytes_per_metadata_byte",
    }
}

pub fn horus_slm<S: Suite>(parts: Parts<'_>) -> Built<S> {
    Horus::build(&parts, false)
}

pub fn horus_dlm<S: Suite>(parts: Parts<'_>) -> Built<S> {
    Horus::build(&parts, true)
}

#[derive(Clone)]
struct Horus<S: Suite> {
    run_time: Secured<S, MetadataFlush>,
    crypto: Crypto<S>,
    double_level: bool,
    recover_into: Target,
    repairs: bool,
    /// Where the vault's blocks, addresses and MACs start.
    areas: [NvmAddr; 3],
    // Persistent registers: DC, eDC, and whether the vault is still being restored.
    drain_counter: u64,
    drained: u64,
    restoring: bool,
    // The registers that a drain fills.
    draining: bool,
    addresses: Vec<u64>,
    first_level: Vec<u64>,
    stored_macs: Vec<u64>,
    /// The unit's engines, as the drain uses them.
    pipeline: Server,
}

const BLOCKS: usize = 0;
const ADDRESSES: usize = 1;
const MACS: usize = 2;

impl<S: Suite> Horus<S> {
    fn build(parts: &Parts<'_>, double_level: bool) -> Built<S> {
        let (mut run_time, machine) = (with_battery(parts, TreeChoice::Lazy)?, parts.machine);
        let blocks = machine.cached_blocks() + u64::from(machine.cpu.queue);
        let sizes = area_blocks(blocks, machine.block.0 / 8, double_level);
        Ok(Box::new(Self {
            areas: sizes.map(|blocks| run_time.unit.reserve(blocks)),
            run_time,
            crypto: Crypto::new(parts.seed, Keys::Vault, machine.block.0 as usize),
            double_level,
            recover_into: parts.config.read::<HorusParams>()?.recover_into,
            repairs: parts.config.read::<Repairs>()?.enabled,
            drain_counter: 0,
            drained: 0,
            restoring: false,
            draining: false,
            addresses: Vec::new(),
            first_level: Vec::new(),
            stored_macs: Vec::new(),
            pipeline: Server::default(),
        }))
    }

    fn drain(&mut self, bus: &mut Bus, write: &Request<S>) -> Powered<()> {
        let (iv, params) = (Iv::count(self.drain_counter), &self.run_time.unit.params);
        let ready = bus.now + params.aes_latency + params.mac_latency;
        self.pipeline.hold(bus.now, params.interval(1));
        let cipher = self.crypto.encrypt(iv, &write.line);
        bus.tally.pads += 1;
        self.first_level.push(self.block_mac(bus, self.drain_counter, write.addr.0, &cipher));
        self.addresses.push(write.addr.0);
        let at = self.slot(bus, BLOCKS, self.drained);
        bus.write(&Write::new(at, Class::Vault, cipher), ready)?;
        self.drain_counter += 1;
        self.drained += 1;
        self.empty_registers(bus, bus.words_per_block(), ready)
    }

    /// Writes or folds each register that holds at least `least` words.
    fn empty_registers(&mut self, bus: &mut Bus, least: usize, mut ready: Cycles) -> Powered<()> {
        let (per_block, last) = (bus.words_per_block() as u64, self.drained.saturating_sub(1));
        if self.addresses.len() >= least {
            let at = self.slot(bus, ADDRESSES, last / per_block);
            let addresses = Block::of_words(self.addresses.drain(..));
            bus.write(&Write::new(at, Class::VaultAddress, addresses), ready)?;
            let first_level = std::mem::take(&mut self.first_level);
            self.stored_macs.extend(self.macs_to_store(bus, first_level));
            if self.double_level {
                ready += self.run_time.unit.params.mac_latency;
            }
        }
        if self.stored_macs.len() >= least {
            let at = self.slot(bus, MACS, last / self.blocks_per_mac_block(bus));
            let macs = Block::of_words(self.stored_macs.drain(..));
            bus.write(&Write::new(at, Class::VaultMac, macs), ready)?;
        }
        Ok(())
    }

    /// Reads the whole vault and checks it.
    fn open_vault(&self, bus: &mut Bus) -> Vec<(NvmAddr, Line<S>)> {
        let (per_block, first_count) = (bus.words_per_block(), self.drain_counter - self.drained);
        let (mut restored, mut stored, mut next_mac) = (Vec::new(), Block::ZERO, 0);
        for first in (0..self.drained).step_by(per_block) {
            bus.auditor.begin("recovery");
            let (covered, at) = (self.blocks_per_mac_block(bus), self.slot(bus, BLOCKS, first));
            if first % covered == 0 {
                stored = bus.read_plain(self.slot(bus, MACS, first / covered), Class::VaultMac);
                next_mac = 0;
            }
            let addresses = self.slot(bus, ADDRESSES, first / per_block as u64);
            let addresses = bus.read_plain(addresses, Class::VaultAddress);
            let (mut first_level, before) = (Vec::new(), restored.len());
            for (word, index) in (first..self.drained).take(per_block).enumerate() {
                let cipher = bus.read_plain(self.slot(bus, BLOCKS, index), Class::Vault);
                let (count, addr) = (first_count + index, addresses.word(word));
                first_level.push(self.block_mac(bus, count, addr, &cipher));
                restored.push((NvmAddr(addr), self.crypto.decrypt(Iv::count(count), &cipher)));
                bus.tally.pads += 1;
            }
            let macs = self.macs_to_store(bus, first_level);
            let genuine = (next_mac..).zip(&macs).all(|(word, &mac)| stored.word(word) == mac);
            next_mac += macs.len();
            bus.check(genuine, "vault's MAC check", at);
            if !genuine {
                restored.truncate(before);
            }
        }
        restored
    }

    fn block_mac(&self, bus: &mut Bus, count: u64, addr: u64, cipher: &Block) -> u64 {
        bus.tally.hash(Hashing::Vault, 1);
        let mut message = [0; 8 + size_of::<Block>()];
        message[..8].copy_from_slice(&addr.to_le_bytes());
        message[8..].copy_from_slice(cipher);
        let message = &message[..8 + bus.block_bytes];
        u64::from_le_bytes(self.crypto.tag(Purpose::Data, Iv::count(count), message))
    }

    /// What goes to memory for one register of first-level MACs.
    fn macs_to_store(&self, bus: &mut Bus, first_level: Vec<u64>) -> Vec<u64> {
        if !self.double_level {
            return first_level;
        }
        bus.tally.hash(Hashing::Vault, 1);
        let message = &Block::of_words(first_level)[..bus.block_bytes];
        vec![u64::from_le_bytes(self.crypto.tag(Purpose::SecondLevel, Iv::default(), message))]
    }

    fn blocks_per_mac_block(&self, bus: &Bus) -> u64 {
        (bus.words_per_block() as u64).pow(1 + u32::from(self.double_level))
    }

    fn slot(&self, bus: &Bus, area: usize, index: u64) -> NvmAddr {
        self.areas[area] + index * bus.block_bytes as u64
    }
}

impl<S: Suite> Scheme<S> for Horus<S> {
    fn read(&mut self, bus: &mut Bus, addr: NvmAddr) -> Powered<(Line<S>, Cycles)> {
        self.run_time.read(bus, addr)
    }

    fn accepts_at(&self, bus: &Bus, addr: NvmAddr) -> Option<Cycles> {
        Some(self.run_time.accepts_at(bus, addr)?.max(self.pipeline.free_at()))
    }

    fn write(&mut self, bus: &mut Bus, write: &Request<S>) -> Powered<Persisted> {
        match self.draining {
            true => self.drain(bus, write).map(|()| Persisted::with_wpq(bus)),
            false => self.run_time.write(bus, write),
        }
    }

    /// Until the vault has been restored, the caches hold only copies of it. Draining those would
    /// overwrite the rest.
    fn begin_drain(&mut self) -> bool {
        self.draining = !(self.restoring && self.repairs);
        if self.draining {
            self.drained = 0;
        }
        self.draining
    }

    fn power_down(&mut self, bus: &mut Bus) -> Powered<()> {
        self.empty_registers(bus, 1, bus.now)?;
        (self.draining, self.restoring) = (false, true);
        self.run_time.power_down(bus)
    }

    /// Metadata comes first, since restoring a block may evict another.
    fn recover(&mut self, bus: &mut Bus) -> Powered<Vec<(NvmAddr, Line<S>)>> {
        self.run_time.recover(bus)?;
        let mut restored = self.open_vault(bus);
        if self.recover_into == Target::Memory {
            for (addr, line) in restored.drain(..) {
                self.run_time.secure(bus, addr, &line)?;
                bus.power.interrupt()?;
            }
        }
        Ok(restored)
    }

    fn resume(&mut self, bus: &mut Bus) -> Powered<()> {
        bus.power.persist()?;
        (self.drained, self.restoring) = (0, false);
        Ok(())
    }

    fn costs(&self) -> Costs {
        self.run_time.costs()
    }

    fn report(&self, now: Cycles, stats: &mut Stats) {
        self.run_time.report(now, stats);
        stats.add(BusyStatistics::MAC_ENGINES, self.pipeline.busy_until(now));
    }

    fn conclude(&self, machine: &MachineParams, stats: &mut Stats) {
        self.run_time.conclude(machine, stats);
        let traffic = |phase: &str, direction: &str| -> u64 {
            let count =
                |area| stats.count(OutageStatistics::BLOCKS_OF_KIND.of([phase, area, direction]));
            ["vault", "vault_address", "vault_mac"].map(count).iter().sum()
        };
        let (writes, reads) = (traffic("drain", "writes"), traffic("recovery", "reads"));
        let pads = stats.count(OutageStatistics::BLOCKS_OF_KIND.of(["recovery", "vault", "reads"]));
        let macs = stats.count(OutageStatistics::MACS_BY_PURPOSE.of(["recovery", "vault"]));
        let reading = self.costs().with_memory(machine).serial(reads, 0, pads, macs);
        stats.add(HorusStatistics::VAULT_WRITES, writes);
        stats.set(HorusStatistics::RECOVERY_SECONDS, machine.cpu.clock.seconds(reading));
        let (cached, flush) = (machine.cached_blocks(), &self.run_time.journal);
        let areas = area_blocks(cached, machine.block.0 / 8, self.double_level);
        stats.set_ratio(HorusStatistics::BYTES_PER_CACHED_BYTE, areas.iter().sum(), cached);
        stats.set_ratio(
            HorusStatistics::BYTES_PER_METADATA_BYTE,
            flush.area_bytes,
            flush.cache_bytes,
        );
    }
}

/// The sizes of a vault's three areas.
fn area_blocks(blocks: u64, words_per_block: u64, double_level: bool) -> [u64; 3] {
    let lists = blocks.div_ceil(words_per_block);
    [blocks, lists, if double_level { lists.div_ceil(words_per_block) } else { lists }]
}
