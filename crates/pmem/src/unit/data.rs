//! Data blocks and their MACs, which either travel with the data or lie in blocks of their own.

use super::Unit;
use super::cache::Entry;
use super::counters::Counter;
use super::layout::ARITY;
use crate::crypto::{Line, Nonce, Purpose};
use crate::memory::{Block, Bus, Class, Hashing, Write};
use audit::Sector;
use engine::Way;
use secure::{Mac, Suite, Weakness};
use units::Cycles;

/// A data block as it lies in memory, with its MAC at the start of `mac`.
pub struct Sealed {
    pub cipher: Block,
    pub mac: Sector,
    pub arrived: Cycles,
}

const MINOR_SHIFT: u32 = 48;

impl<S: Suite> Unit<S> {
    /// Reads a block's ciphertext alone.
    #[inline]
    pub fn load_cipher(&self, bus: &mut Bus, block: u64, class: Class) -> (Block, Cycles) {
        bus.read(self.tree.layout.addr(block), class, || self.initial_cipher(block))
    }

    #[inline]
    pub fn load(&mut self, bus: &mut Bus, block: u64, class: Class) -> Sealed {
        let ((cipher, arrived), width) = (self.load_cipher(bus, block, class), self.mac_bytes());
        let mut sealed = Sealed { cipher, mac: Sector::default(), arrived };
        if let Some(way) = self.fetch_macs(bus, block) {
            let macs = &self.macs[way];
            sealed.mac[..width].copy_from_slice(macs.bytes.field(mac_slot(block), width));
            sealed.arrived = arrived.max(macs.ready);
        } else {
            let weakness = bus.weakness;
            sealed.mac = bus.read_sideband(self.tree.layout.addr(block), class, || {
                self.sideband(&self.initial_mac(weakness, block))
            });
        }
        sealed
    }

    #[inline]
    pub fn is_sealed_with(&self, bus: &Bus, block: u64, counter: Counter, sealed: &Sealed) -> bool {
        self.mac(bus.weakness, block, counter, &sealed.cipher)
            .verify(&sealed.mac[..self.mac_bytes()])
    }

    #[inline]
    pub fn mac(
        &self,
        weak: Option<Weakness>,
        block: u64,
        counter: Counter,
        cipher: &Block,
    ) -> Mac<S> {
        let bound = if weak == Some(Weakness::MacWithoutAddress) { 0 } else { block };
        let message = &cipher[..self.mac_bytes() * ARITY as usize];
        self.tree.crypto.mac(Purpose::Data, self.nonce(bound, counter), message)
    }

    #[inline]
    pub fn mac_bytes(&self) -> usize {
        self.tree.layout.field_bytes()
    }

    /// Reads the MAC block of a data block from memory.
    pub fn load_macs(&self, bus: &mut Bus, mac_block: u64, data: u64) -> (Block, Cycles) {
        let weakness = bus.weakness;
        bus.read(self.tree.layout.addr(mac_block), Class::Mac, || {
            let mut macs = Block::ZERO;
            for block in (data - data % ARITY..).take(ARITY as usize) {
                self.initial_mac(weakness, block)
                    .store(macs.field_mut(mac_slot(block), self.mac_bytes()));
            }
            macs
        })
    }

    /// The cached MAC block of a data block, without counting that as a use.
    #[inline]
    pub fn peek_macs(&self, block: u64) -> Option<Way> {
        self.macs.peek(self.tree.layout.mac_block(block)?)
    }

    /// Writes the MAC block of a data block to memory, if it is cached and dirty.
    #[inline]
    pub fn persist_macs(&mut self, bus: &mut Bus, block: u64) {
        if let Some(way) = self.peek_macs(block).filter(|&way| self.macs[way].dirty) {
            self.macs[way].mark_clean();
            self.stage_macs(bus, self.macs.block(way), self.macs[way].bytes);
        }
    }

    #[inline]
    pub(super) fn open(
        &self,
        bus: &mut Bus,
        block: u64,
        counter: Counter,
        sealed: &Sealed,
    ) -> Line<S> {
        let genuine = self.is_sealed_with(bus, block, counter, sealed);
        bus.check(genuine, "MAC check", self.tree.layout.addr(block));
        bus.tally.hash(Hashing::Data, 1);
        bus.tally.pads += 1;
        self.tree.crypto.decrypt(self.nonce(block, counter), &sealed.cipher)
    }

    /// Stages a block's ciphertext, and puts its MAC in place. Says whether the MAC's block was
    /// clean until now, and when it is on chip.
    #[inline]
    pub(super) fn seal(
        &mut self,
        bus: &mut Bus,
        block: u64,
        counter: Counter,
        line: &Line<S>,
        class: Class,
    ) -> (bool, Cycles) {
        let cipher = self.tree.crypto.encrypt(self.nonce(block, counter), line);
        let (mac, width) = (self.mac(bus.weakness, block, counter, &cipher), self.mac_bytes());
        let write = Write::new(self.tree.layout.addr(block), class, cipher);
        bus.tally.hash(Hashing::Data, 1);
        bus.tally.pads += 1;
        let Some(way) = self.fetch_macs(bus, block) else {
            bus.stage(Write { sideband: Some(self.sideband(&mac)), ..write });
            return (false, bus.now);
        };
        bus.stage(write);
        let macs = &mut self.macs[way];
        mac.store(macs.bytes.field_mut(mac_slot(block), width));
        macs.changed |= 1 << mac_slot(block);
        (!std::mem::replace(&mut macs.dirty, true), macs.ready)
    }

    #[inline]
    fn fetch_macs(&mut self, bus: &mut Bus, block: u64) -> Option<Way> {
        let mac_block = self.tree.layout.mac_block(block)?;
        self.macs.find(mac_block).or_else(|| {
            let (bytes, arrived) = self.load_macs(bus, mac_block, block);
            let (way, victim) = self.macs.install(mac_block, Entry::clean(bytes, arrived));
            victim.into_iter().for_each(|(old, entry)| self.stage_macs(bus, old, entry.bytes));
            Some(way)
        })
    }

    #[inline]
    fn stage_macs(&self, bus: &mut Bus, mac_block: u64, bytes: Block) {
        bus.stage(Write::new(self.tree.layout.addr(mac_block), Class::Mac, bytes));
    }

    #[inline]
    fn sideband(&self, mac: &Mac<S>) -> Sector {
        let mut sideband = Sector::default();
        mac.store(&mut sideband[..self.mac_bytes()]);
        sideband
    }

    /// Memory starts as zeros, encrypted under counter 0.
    fn initial_cipher(&self, block: u64) -> Block {
        self.tree.crypto.encrypt(self.nonce(block, Counter::default()), &Line::zero())
    }

    fn initial_mac(&self, weakness: Option<Weakness>, block: u64) -> Mac<S> {
        self.mac(weakness, block, Counter::default(), &self.initial_cipher(block))
    }

    #[inline]
    fn nonce(&self, block: u64, Counter { major, minor }: Counter) -> Nonce {
        let aes_block = self.tree.layout.addr(block).index(16);
        Nonce { high: major, low: u64::from(minor) << MINOR_SHIFT | aes_block }
    }
}

/// The field of a data block's MAC in its MAC block.
#[inline]
pub fn mac_slot(block: u64) -> usize {
    (block % ARITY) as usize
}
