//! The way of data through a partition.
//!
//! `identity` is the address that goes into pads and MACs in place of the span's own.

use super::{Counters, Partition, Versions};
use crate::{
    Bus, Ciphertext, Class, Iv, Mac, MacPlace, Mode, Plaintext, Run, Span, Suite, Weakness,
};
use engine::Task;
use std::ops::Range;
use units::{CHUNK, LocalAddr, Location, SECTOR};

pub struct Opened<S: Suite> {
    pub data: Run<Plaintext<S>>,
    pub ready: Task,
    /// The MACs that were computed, combined.
    pub macs: Mac<S>,
}

pub struct Sealed<S: Suite> {
    pub done: Task,
    /// The MACs of the data that was given, combined.
    pub macs: Mac<S>,
    /// Takes in all the local addresses that have a new version, which may be more than were given.
    pub changed: Range<u64>,
}

impl<S: Suite> Opened<S> {
    /// Warming keeps only counters, so it leaves data and MACs alone.
    fn blank(span: Span) -> Self {
        let data = span.locations().map(|_| Plaintext::default()).collect();
        Self { data, ready: Task::DONE, macs: Mac::default() }
    }
}

impl<S: Suite> Partition<S> {
    /// Reads, verifies and decrypts.
    #[inline]
    pub fn read(&mut self, bus: &mut Bus<'_, S>, span: Span, class: Class) -> Opened<S> {
        if bus.off_chip.is_untimed {
            return Opened::blank(span);
        }
        let versions = self.fetch_versions(bus, span, S::HAS_BYTES);
        self.open(bus, span, span.at, &versions, class)
    }

    /// Reads, given what [`Self::counters`] last gave for this address.
    #[inline]
    pub fn read_under(
        &mut self,
        bus: &mut Bus<'_, S>,
        counters: &Counters,
        (span, identity): (Span, Location),
        class: Class,
    ) -> Opened<S> {
        self.open(bus, span, identity, &self.versions_if(Some(counters), span), class)
    }

    /// Advances the counters, then encrypts, authenticates and writes.
    pub fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        at: Location,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Sealed<S> {
        let counters = (self.design().mode == Mode::Counter).then(|| self.counters(bus, at));
        self.write_under(bus, counters.as_ref(), (at, at), data, after)
    }

    /// Writes, given what [`Self::counters`] last gave for this address if there are counters.
    pub fn write_under(
        &mut self,
        bus: &mut Bus<'_, S>,
        old: Option<&Counters>,
        (at, identity): (Location, Location),
        data: &[Plaintext<S>],
        mut after: Task,
    ) -> Sealed<S> {
        let given = Span { at, sectors: data.len() as u8 };
        let span = given.aligned(self.design().mac.coverage);
        let identity_of = |span: Span| shifted(identity, at, span.at);
        let mut whole = Run::new();
        if span.sectors > given.sectors {
            // A MAC can be made only over all that it covers.
            let versions = self.versions_if(old, span);
            let rest = self.open(bus, span, identity_of(span), &versions, Class::Reencryption);
            after = bus.plan.both(after, rest.ready);
            whole = rest.data;
            whole[sectors_between(span.at, at)..][..data.len()].copy_from_slice(data);
        }
        let data = if whole.is_empty() { data } else { &whole };
        let mut new = old.copied();
        let changed = new.as_mut().map_or(0..0, |new| self.advance(bus, new, span));
        let versions = self.versions_if(new.as_ref(), span);
        let mut sealed = self.seal_part(
            bus,
            (span, identity_of(span)),
            &versions,
            data,
            (given, Class::Data),
            after,
        );
        let Some((old, new)) = old.zip(new.as_ref()) else { return sealed };
        let start = self.map.address(span.at);
        for others in [changed.start..start, start + u64::from(span.bytes())..changed.end] {
            for (address, bytes) in pieces(others) {
                let Some(at) = self.map.locate(address) else { continue };
                let span = Span { at, sectors: (bytes / SECTOR) as u8 };
                let rewritten = self.reencrypt(bus, span, identity_of(span), old, new);
                sealed.done = bus.plan.both(sealed.done, rewritten);
                sealed.changed.start = sealed.changed.start.min(at.addr.0);
                sealed.changed.end = sealed.changed.end.max(span.end().addr.0);
            }
        }
        sealed
    }

    /// Moves stored sectors from one set of counters to another.
    pub fn reencrypt(
        &mut self,
        bus: &mut Bus<'_, S>,
        span: Span,
        identity: Location,
        old: &Counters,
        new: &Counters,
    ) -> Task {
        let class = Class::Reencryption;
        let opened = self.read_under(bus, old, (span, identity), class);
        let versions = self.versions_if(Some(new), span);
        self.seal(bus, (span.at, identity), &versions, &opened.data, class, opened.ready).done
    }

    /// Reads, verifies and decrypts under the given versions.
    #[inline]
    pub fn open(
        &mut self,
        bus: &mut Bus<'_, S>,
        span: Span,
        identity: Location,
        versions: &Versions,
        class: Class,
    ) -> Opened<S> {
        self.open_checking(bus, (span, identity), versions, class, true)
    }

    /// The same, but leaves the stored MACs alone. The scheme must check [`Opened::macs`].
    pub fn open_unchecked(
        &mut self,
        bus: &mut Bus<'_, S>,
        span: Span,
        identity: Location,
        versions: &Versions,
        class: Class,
    ) -> Opened<S> {
        self.open_checking(bus, (span, identity), versions, class, false)
    }

    /// Encrypts, authenticates and writes all that some MACs cover, under the given versions.
    pub fn seal(
        &mut self,
        bus: &mut Bus<'_, S>,
        (at, identity): (Location, Location),
        versions: &Versions,
        data: &[Plaintext<S>],
        class: Class,
        after: Task,
    ) -> Sealed<S> {
        let span = Span { at, sectors: data.len() as u8 };
        self.seal_part(bus, (span, identity), versions, data, (span, class), after)
    }

    /// Reads sectors as they are stored, unchecked.
    #[inline]
    pub fn read_ciphertext(
        &self,
        bus: &mut Bus<'_, S>,
        span: Span,
        class: Class,
    ) -> (Run<Ciphertext<S>>, Task) {
        bus.read_ciphertext(span, class, |_, at| self.cipher.untouched(at))
    }

    /// Gives the addresses whose versions change, widened to whole MACs.
    #[inline]
    fn advance(&mut self, bus: &mut Bus<'_, S>, counters: &mut Counters, span: Span) -> Range<u64> {
        let start = self.map.address(span.at);
        let own = self.index_at(start)..self.index_at(start + u64::from(span.bytes()) - 1) + 1;
        let overflow = match bus.has(Weakness::SkippedIncrement) {
            true => None,
            false => counters.format.advance(&mut counters.block, own.clone()),
        };
        if overflow.is_some() {
            self.count_overflow(bus);
        }
        let changed = overflow.unwrap_or(own);
        self.set_counters(bus, counters);
        let design = self.design();
        let base = start & !(design.block_coverage() - 1);
        let mask = design.mac.coverage - 1;
        let address = |index: u32| base + u64::from(index) * design.counter_coverage;
        address(changed.start) & !mask..(address(changed.end) + mask) & !mask
    }

    /// No scheme sees these, so a timed run needs only their time.
    #[inline]
    fn versions_if(&self, counters: Option<&Counters>, span: Span) -> Versions {
        match counters {
            Some(counters) if S::HAS_BYTES => self.versions_under(counters, span),
            _ => Versions::all(0, counters.map_or(Task::DONE, |counters| counters.known)),
        }
    }

    #[inline]
    fn open_checking(
        &mut self,
        bus: &mut Bus<'_, S>,
        (span, identity): (Span, Location),
        versions: &Versions,
        class: Class,
        checks: bool,
    ) -> Opened<S> {
        if bus.off_chip.is_untimed {
            return Opened::blank(span);
        }
        let (ciphertexts, read) = self.read_ciphertext(bus, span, class);
        let iv = |at| Iv { address: shifted(identity, span.at, at), version: versions.of(at) };
        let sectors = span.locations().zip(&ciphertexts);
        let data = sectors.map(|(at, cipher)| self.cipher.decrypt(iv(at), cipher)).collect();
        let format = self.design().mac;
        let input = if self.design().mode == Mode::Xts { read } else { versions.known };
        if format.place == MacPlace::None {
            let decrypted = bus.plan.occupy(self.aes, span.bytes(), input);
            return Opened { data, ready: bus.plan.both(decrypted, read), macs: Mac::default() };
        }
        let covered = span.aligned(format.coverage);
        let (ciphertexts, all_read) = match covered.sectors > span.sectors {
            true => self.read_around(bus, (span, covered), &ciphertexts, read),
            false => (ciphertexts, read),
        };
        let places = (covered.at, shifted(identity, span.at, covered.at));
        let macs = self.compute_macs(bus, places, versions, &ciphertexts);
        let mut fetched = Task::DONE;
        if checks {
            fetched = self.each_stored_mac(bus, covered, Task::DONE, |bus, index, stored| {
                let at = covered.at + index as u64 * format.coverage;
                let matches = !S::HAS_BYTES || macs[index].verify_against(&stored, format.bytes);
                bus.check(matches, "MAC check", at);
            });
        }
        let decrypted = bus.plan.occupy(self.aes, span.bytes(), input);
        // A check that nothing waits for takes its share of the engine at once.
        let is_awaited = checks && !self.wiring.speculative;
        let inputs = match is_awaited {
            true => {
                [versions.known, fetched].into_iter().fold(all_read, |a, b| bus.plan.both(a, b))
            }
            false => Task::DONE,
        };
        let verified = bus.plan.occupy(self.wiring.hash, covered.bytes(), inputs);
        let usable = if is_awaited { verified } else { read };
        Opened { data, ready: bus.plan.both(decrypted, usable), macs: combined(&macs) }
    }

    /// Adds the rest of what a MAC covers to the sectors of a span.
    #[cold]
    fn read_around(
        &self,
        bus: &mut Bus<'_, S>,
        (span, covered): (Span, Span),
        middle: &[Ciphertext<S>],
        mut read: Task,
    ) -> (Run<Ciphertext<S>>, Task) {
        let [mut all, after] = span.rest_of(covered).map(|rest| {
            if rest.sectors == 0 {
                return Run::new();
            }
            let (ciphertexts, also) = self.read_ciphertext(bus, rest, Class::Reencryption);
            read = bus.plan.both(read, also);
            ciphertexts
        });
        all.extend(middle.iter().copied().chain(after));
        (all, read)
    }

    /// Only the `given` part of the span counts under its class. The rest is re-encryption.
    #[inline]
    fn seal_part(
        &mut self,
        bus: &mut Bus<'_, S>,
        (span, identity): (Span, Location),
        versions: &Versions,
        data: &[Plaintext<S>],
        (given, class): (Span, Class),
        after: Task,
    ) -> Sealed<S> {
        let changed = span.at.addr.0..span.end().addr.0;
        if bus.off_chip.is_untimed {
            return Sealed { done: Task::DONE, macs: Mac::default(), changed };
        }
        let iv = |at| Iv { address: shifted(identity, span.at, at), version: versions.of(at) };
        let sectors = span.locations().zip(data);
        let ciphertexts: Run<_> =
            sectors.map(|(at, plain)| self.cipher.encrypt(iv(at), plain)).collect();
        let input = if self.design().mode == Mode::Xts { after } else { versions.known };
        let ciphered = bus.plan.occupy(self.aes, span.bytes(), input);
        let encrypted = bus.plan.both(ciphered, after);
        let place = self.design().mac.place;
        let mut macs = Run::new();
        let mut authenticated = Task::DONE;
        if place != MacPlace::None {
            macs = self.compute_macs(bus, (span.at, identity), versions, &ciphertexts);
            // Only a MAC that travels with its data holds anything up. Another takes its share of
            // the engine at once, and its latency passes while the data is written.
            let input = if place == MacPlace::Ecc { encrypted } else { Task::DONE };
            authenticated = bus.plan.occupy(self.wiring.hash, span.bytes(), input);
        }
        if place == MacPlace::Blocks {
            let made = bus.plan.both(authenticated, encrypted);
            let fetched = self.store_macs(bus, span, &macs, versions, made);
            authenticated = bus.plan.both(authenticated, fetched);
        }
        let sendable = if place == MacPlace::Ecc { authenticated } else { encrypted };
        let [before, behind] = given.rest_of(span).map(|rest| (rest, Class::Reencryption));
        let mut done = authenticated;
        for (part, class) in [(given, class), before, behind] {
            if part.sectors > 0 {
                let values =
                    &ciphertexts[sectors_between(span.at, part.at)..][..part.sectors.into()];
                let written = bus.write_ciphertext(part.at, values, class, sendable);
                done = bus.plan.both(written, done);
            }
        }
        if place == MacPlace::Ecc {
            self.write_ecc(bus, span.at, &macs);
        }
        Sealed { done, macs: combined(&macs), changed }
    }
}

/// The identity of `other`, if that of `at` is `identity`.
#[inline]
fn shifted(identity: Location, at: Location, other: Location) -> Location {
    Location { addr: LocalAddr(identity.addr.0 + other.addr.0 - at.addr.0), ..identity }
}

#[inline]
fn sectors_between(from: Location, to: Location) -> usize {
    ((to.addr.0 - from.addr.0) / SECTOR) as usize
}

/// Cuts addresses at each chunk, into the start and the length of each piece.
#[inline]
fn pieces(mut addresses: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    std::iter::from_fn(move || {
        let bytes =
            (CHUNK - addresses.start % CHUNK).min(addresses.end.checked_sub(addresses.start)?);
        addresses.start += bytes;
        (bytes > 0).then_some((addresses.start - bytes, bytes))
    })
}

#[inline]
fn combined<S: Suite>(macs: &[Mac<S>]) -> Mac<S> {
    macs.iter().fold(Mac::default(), |all, mac| all.combine(mac))
}
