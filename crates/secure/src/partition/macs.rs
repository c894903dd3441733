//! A partition's MACs, which lie in blocks of their own or in the data's ECC bits.

use super::addressing::AddressMap;
use super::{Partition, Versions};
use crate::{Bus, Cipher, Ciphertext, Iv, Mac, MacBlock, MacPlace, Run, Span, Suite, Weakness};
use audit::{Content, Payload, Sector};
use engine::Task;
use units::{CHUNK, ChannelId, Location, SECTOR};

/// The auditor sees a channel's ECC bits as those of a channel with this added to its number.
const ECC_CHANNELS: u16 = 1 << 15;

impl<S: Suite> Partition<S> {
    /// The number of the MAC that covers some data.
    #[inline]
    pub fn mac_number(&self, data: Location) -> u64 {
        self.map.address(data) >> self.design().mac.coverage.trailing_zeros()
    }

    /// The number of one of the scheme's own MACs, which start as zeros.
    pub fn extra_mac_number(&self, index: u64) -> u64 {
        self.metadata.layout.first_extra_mac() + index
    }

    /// The block that holds the MAC with this number, unverified, and when it is on chip.
    #[inline(always)]
    pub fn mac_block(&mut self, bus: &mut Bus<'_, S>, number: u64) -> (MacBlock<S>, Task) {
        let weakness = bus.off_chip.weakness;
        let port = &mut self.wiring.on(bus);
        let coverage = self.design().mac.coverage;
        let initial = |number| untouched(&self.cipher, &self.map, coverage, weakness, number);
        let slot = self.metadata.fetch_macs(port, number, initial);
        let mut macs = MacBlock::<S>::default();
        if S::HAS_BYTES {
            let bytes = self.metadata.caches.bytes(slot);
            macs.0.as_mut()[..bytes.len()].copy_from_slice(bytes);
        }
        let ready = self.metadata.caches[slot].ready;
        self.metadata.write_back(port);
        (macs, ready)
    }

    /// Replaces that whole block, so nothing is fetched.
    #[inline]
    pub fn set_mac_block(
        &mut self,
        bus: &mut Bus<'_, S>,
        number: u64,
        macs: &MacBlock<S>,
        ready: Task,
    ) {
        let port = &mut self.wiring.on(bus);
        let slot = self.metadata.overwrite_macs(port, number, ready);
        if S::HAS_BYTES {
            let bytes = self.metadata.caches.bytes_mut(slot);
            bytes.copy_from_slice(&macs.0.as_ref()[..bytes.len()]);
        }
        self.metadata.write_back(port);
    }

    /// One MAC of such a block.
    pub fn stored_mac(&mut self, bus: &mut Bus<'_, S>, number: u64) -> (Mac<S>, Task) {
        let (macs, ready) = self.mac_block(bus, number);
        (macs.get(&self.design().mac, self.metadata.layout.mac(number).1), ready)
    }

    pub fn store_mac(&mut self, bus: &mut Bus<'_, S>, number: u64, mac: &Mac<S>, after: Task) {
        let (mut macs, fetched) = self.mac_block(bus, number);
        macs.set(&self.design().mac, self.metadata.layout.mac(number).1, mac);
        let ready = bus.plan.both(fetched, after);
        self.set_mac_block(bus, number, &macs, ready);
    }

    /// The MAC of each unit of an aligned span, or none in a run that is only timed.
    #[inline]
    pub(super) fn compute_macs(
        &self,
        bus: &Bus<'_, S>,
        (at, identity): (Location, Location),
        versions: &Versions,
        ciphertexts: &[Ciphertext<S>],
    ) -> Run<Mac<S>> {
        if !S::HAS_BYTES {
            return Run::new();
        }
        let sectors = (self.design().mac.coverage / SECTOR) as usize;
        let units = (0..).step_by(sectors).zip(ciphertexts.chunks(sectors));
        let mac = |(first, unit): (u64, &[Ciphertext<S>])| {
            // Versions only grow, so their sum never repeats.
            let each = (first..).take(sectors).map(|index| versions.of(at + index * SECTOR));
            let iv =
                Iv { address: identity + first * SECTOR, version: each.fold(0, u64::wrapping_add) };
            mac_over(&self.metadata.suite, bus.off_chip.weakness, iv, unit)
        };
        units.map(mac).collect()
    }

    /// Shows `visit` the stored MAC of each unit of an aligned span, with the unit's index. Gives
    /// when these, and `inputs`, are on chip.
    #[inline]
    pub fn each_stored_mac(
        &mut self,
        bus: &mut Bus<'_, S>,
        span: Span,
        mut inputs: Task,
        mut visit: impl FnMut(&mut Bus<'_, S>, usize, Mac<S>),
    ) -> Task {
        let format = self.design().mac;
        let first = self.mac_number(span.at);
        let mut block = MacBlock::default();
        for index in 0..u64::from(span.bytes()) >> format.coverage.trailing_zeros() {
            let stored = if format.place == MacPlace::Ecc {
                self.read_ecc(bus, span.at + index * format.coverage)
            } else {
                let (_, field) = self.metadata.layout.mac(first + index);
                if index == 0 || field == 0 {
                    let fetched;
                    (block, fetched) = self.mac_block(bus, first + index);
                    inputs = bus.plan.both(inputs, fetched);
                }
                block.get(&format, field)
            };
            visit(bus, index as usize, stored);
        }
        inputs
    }

    /// Stores MACs that are `made`. A block is fetched unless all of it is new. Gives when those
    /// fetches have ended.
    #[inline]
    pub(super) fn store_macs(
        &mut self,
        bus: &mut Bus<'_, S>,
        span: Span,
        macs: &[Mac<S>],
        versions: &Versions,
        made: Task,
    ) -> Task {
        let mut fetches = Task::DONE;
        let format = self.design().mac;
        let per_block = self.metadata.layout.macs_per_block() as u64;
        let first = self.mac_number(span.at);
        let end = first + (u64::from(span.bytes()) >> format.coverage.trailing_zeros());
        let mut start = first;
        while start < end {
            let stop = end.min((start | (per_block - 1)) + 1);
            let mut block = MacBlock::default();
            let mut fetched = Task::DONE;
            if stop - start < per_block {
                (block, fetched) = self.mac_block(bus, start);
                fetches = bus.plan.both(fetches, fetched);
            }
            if S::HAS_BYTES {
                for number in start..stop {
                    block.set(
                        &format,
                        self.metadata.layout.mac(number).1,
                        &macs[(number - first) as usize],
                    );
                }
                let last = span.at + (stop - 1 - first) * format.coverage;
                self.mac_trailer.iter().for_each(|trailer| trailer(&mut block, versions.of(last)));
            }
            let ready = bus.plan.both(made, fetched);
            self.set_mac_block(bus, start, &block, ready);
            start = stop;
        }
        fetches
    }

    /// It must follow the data's own write, or the adversary would not replay the two as a pair.
    #[inline]
    pub(super) fn write_ecc(&self, bus: &mut Bus<'_, S>, start: Location, macs: &[Mac<S>]) {
        let format = self.design().mac;
        for (index, mac) in (0..).zip(macs) {
            let at = ecc(start + index * format.coverage);
            bus.off_chip.auditor.write(at, Content::Mac, &truncated(mac, format.bytes));
        }
    }

    #[inline]
    fn read_ecc(&self, bus: &mut Bus<'_, S>, data: Location) -> Mac<S> {
        let format = self.design().mac;
        let weakness = bus.off_chip.weakness;
        let initial = || {
            let number = self.mac_number(data);
            truncated(
                &untouched(&self.cipher, &self.map, format.coverage, weakness, number),
                format.bytes,
            )
        };
        let bits = bus.off_chip.auditor.read(ecc(data), Content::Mac, initial);
        Mac::stored(|| bits.bytes().map_or(&[], |bits| &bits[..format.bytes]))
    }
}

#[inline]
fn ecc(data: Location) -> Location {
    Location { channel: ChannelId(data.channel.0 | ECC_CHANNELS), ..data }
}

#[inline]
fn truncated<S: Suite>(mac: &Mac<S>, bytes: usize) -> S::Sector {
    S::Sector::make(|| {
        let mut sector = Sector::default();
        mac.store(&mut sector[..bytes]);
        sector
    })
}

#[inline]
fn mac_over<S: Suite>(
    suite: &S,
    weakness: Option<Weakness>,
    iv: Iv,
    unit: &[Ciphertext<S>],
) -> Mac<S> {
    let mut message = [Sector::default(); (CHUNK / SECTOR) as usize];
    for (to, from) in message.iter_mut().zip(unit.iter().filter_map(|sector| sector.0.bytes())) {
        *to = *from;
    }
    Mac::of_data(suite, weakness, iv, message[..unit.len()].as_flattened())
}

/// The MAC with this number while its data has not been written.
fn untouched<S: Suite>(
    cipher: &Cipher<S>,
    map: &AddressMap,
    coverage: u64,
    weakness: Option<Weakness>,
    number: u64,
) -> Mac<S> {
    let Some(address) = map.locate(number * coverage) else { return Mac::default() };
    let unit = Span::sector(address).aligned(coverage).locations().map(|at| cipher.untouched(at));
    mac_over(cipher.suite(), weakness, Iv { address, version: 0 }, &unit.collect::<Run<_>>())
}
