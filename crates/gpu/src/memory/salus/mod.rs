//! Salus (Abdullah, Lee, Zhou and Awad, HPCA 2024), section IV.
//!
//! Pads and MACs use the CXL address wherever the data lies, so a fill copies ciphertext as it is.
//! A chunk's MACs and counter follow only when it is first accessed, and only dirty chunks go back.

mod eviction;
mod formats;

use super::{
    Access, Built, Granularity, Layout, MemoryScheme, Move, Partitions, Place, Remembered,
    evict_through_chip, fill_through_chip,
};
use engine::config::{Config, key};
use engine::{Stats, Task, params, statistics};
use formats::{Formats, Group, MAJOR_AT};
use secure::{Addressing, Bus, Class, Opened, Plaintext, Run, Span, Suite};
use units::{CHUNK, HomeAddr, LINE, Location, PAGE};

params! {
    pub struct SalusParams {
        /// Tagged counter groups of one chunk each. Without them a major is shared between pages,
        /// so every move re-encrypts and nothing can be fetched on access.
        interleaving_friendly: bool = key("salus.interleaving_friendly").or("true", "Salus, IV-A1"),
        /// One counter for each chunk in CXL memory. Without it, CXL keeps the device's counters.
        collapsed: bool = key("salus.collapsed_counters").or("true", "Salus, IV-A2"),
        /// Whether a chunk's metadata moves at its first access, and not with its page.
        fetch_on_access: bool = key("salus.fetch_on_access").or("true", "Salus, IV-A3"),
        /// What one dirty bit covers.
        dirty_tracking: Granularity = key("salus.dirty_tracking").or("chunk", "Salus, IV-A4"),
        /// The bits of a minor counter in device memory.
        minor_bits: u32 = key("salus.minor_bits").within("1", "8").or("8", "assumed: what two tagged groups leave of a sector (figure 4)"),
        /// The bits of a minor counter in CXL memory.
        cxl_minor_bits: u32 = key("salus.cxl_minor_bits").within("1", "14").or("14", "Salus, figure 6"),
    }
}

statistics! {
    pub struct SalusStatistics {
        /// The chunks whose metadata was fetched from CXL memory
        METADATA_FETCHES: Count = "salus.metadata_fetches",
        /// The minor counters that share a major in device memory
        MINORS_PER_MAJOR: Count = "salus.minors_per_major",
        /// The bytes in use in a counter sector of CXL memory
        CXL_COUNTER_SECTOR_BYTES: Bytes = "salus.cxl_counter_sector_bytes",
        /// The bytes in use in a MAC sector
        MAC_SECTOR_BYTES: Bytes = "salus.mac_sector_bytes",
    }
}

/// The tag of a counter group that belongs to no page.
const NO_PAGE: u64 = 0;

#[derive(Clone)]
pub struct Salus<S: Suite> {
    params: SalusParams,
    formats: Formats,
    layout: Layout,
    partitions: Partitions<S>,
    metadata_fetches: u64,
}

impl<S: Suite> Salus<S> {
    pub fn build(config: &Config, layout: &Layout, bus: &mut Bus<'_, S>) -> Built<S> {
        let params: SalusParams = config.read()?;
        let formats = Formats::new(&params);
        let shared = config.read()?;
        let parts = |shape: &_| formats.parts(&shared, shape);
        let partitions =
            Partitions::with_designs(config, layout, bus, Addressing::Partition, parts)?;
        let layout = layout.clone();
        Ok(Box::new(Self { params, formats, layout, partitions, metadata_fetches: 0 }))
    }

    fn group(&mut self, bus: &mut Bus<'_, S>, at: Location) -> Group {
        let partition = self.partitions.of(at);
        Group { counters: partition.counters(bus, at), index: partition.counter_index(at) }
    }

    /// The counters of a place, and the address that its pads and MACs use.
    fn counters(&mut self, bus: &mut Bus<'_, S>, place: Place) -> (Group, Location) {
        let mut group = self.group(bus, place.at);
        if !self.params.interleaving_friendly || self.layout.is_cxl(place.at) {
            return (group, place.at);
        }
        if group.tag() != tag(place.home) {
            let chunk = Place { at: place.at.floor(CHUNK), home: place.home.floor(CHUNK) };
            self.fetch_metadata(bus, chunk, &mut group);
        }
        (group, self.layout.cxl(place.home))
    }

    /// Brings a chunk's counter and both of its MAC sectors from CXL memory (figure 7). Fetching
    /// the second sector later would bring the old major with it, and reset minors that are live.
    fn fetch_metadata(&mut self, bus: &mut Bus<'_, S>, chunk: Place, group: &mut Group) {
        self.metadata_fetches += 1;
        let home = self.layout.cxl(chunk.home);
        let missed = group.counters.known;
        let issued = std::mem::replace(&mut bus.start, missed);
        // The MAC sectors carry the major, but only CXL's tree can show that it is fresh.
        let stored = self.group(bus, home);
        let expansion = self.partitions.of(home);
        let macs =
            [0, LINE].map(|line| expansion.mac_block(bus, expansion.mac_number(home + line)));
        bus.start = issued;
        let mut known = bus.plan.both(missed, stored.counters.known);
        if self.params.collapsed {
            group.reset(stored.collapsed());
            for (block, _) in &macs {
                let carried = block.verify_bytes(MAJOR_AT, &(group.major() as u32).to_le_bytes());
                bus.check(carried, "check of the carried major", home);
            }
        } else {
            group.copy_from(&stored);
        }
        group.set_tag(tag(chunk.home));
        let device = self.partitions.of(chunk.at);
        for (line, (block, arrived)) in [0, LINE].into_iter().zip(macs) {
            known = bus.plan.both(known, arrived);
            device.set_mac_block(bus, device.mac_number(chunk.at + line), &block, known);
        }
        group.counters.known = known;
        device.set_counters(bus, &group.counters);
    }

    fn copy_ciphertext(&mut self, bus: &mut Bus<'_, S>, from: Location, to: Location) -> Task {
        let (ciphertext, read) =
            self.partitions.of(from).read_ciphertext(bus, Span::chunk(from), Class::Data);
        bus.write_ciphertext(to, &ciphertext, Class::Data, read)
    }
}

impl<S: Suite> MemoryScheme<S> for Salus<S> {
    fn read(
        &mut self,
        bus: &mut Bus<'_, S>,
        Access { at, home, .. }: Access,
        sectors: u8,
        class: Class,
    ) -> (Run<Plaintext<S>>, Task) {
        let (group, identity) = self.counters(bus, Place { at, home });
        let span = Span { at, sectors };
        let Opened { data, ready, .. } =
            self.partitions.of(at).read_under(bus, &group.counters, (span, identity), class);
        (data, ready)
    }

    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        Access { at, home, .. }: Access,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Task {
        let (group, identity) = self.counters(bus, Place { at, home });
        self.partitions
            .of(at)
            .write_under(bus, Some(&group.counters), (at, identity), data, after)
            .done
    }

    fn fill(&mut self, bus: &mut Bus<'_, S>, layout: &Layout, page: &Move) -> Task {
        if !self.params.interleaving_friendly {
            return fill_through_chip(self, bus, layout, page);
        }
        page.each(page.chunks).fold(Task::DONE, |done, (home, frame)| {
            let at = layout.device(frame);
            let mut copied = self.copy_ciphertext(bus, layout.cxl(home), at);
            if !self.params.fetch_on_access {
                let (group, _) = self.counters(bus, Place { at, home });
                copied = bus.plan.both(copied, group.counters.known);
            }
            bus.plan.gather(done, copied)
        })
    }

    fn evict(&mut self, bus: &mut Bus<'_, S>, layout: &Layout, page: &Move) -> Task {
        if self.params.interleaving_friendly {
            self.evict_tagged(bus, page)
        } else {
            evict_through_chip(self, bus, layout, page)
        }
    }

    /// A chunk's first read brings its metadata, for as long as the page stays.
    fn remembers(&self) -> Remembered {
        if self.params.fetch_on_access { Remembered::Accesses } else { Remembered::Writes }
    }

    fn partitions(&mut self) -> Option<&mut Partitions<S>> {
        Some(&mut self.partitions)
    }

    fn dirty_tracking(&self) -> Granularity {
        self.params.dirty_tracking
    }

    fn report(&self, layout: &Layout, stats: &mut Stats) {
        self.partitions.report(layout, stats);
        stats.add(SalusStatistics::METADATA_FETCHES, self.metadata_fetches);
        let Formats { device, cxl, .. } = self.formats;
        stats.add(SalusStatistics::MINORS_PER_MAJOR, device.minors.into());
        stats.add(SalusStatistics::CXL_COUNTER_SECTOR_BYTES, (cxl.bits() / 8).into());
        stats.add(SalusStatistics::MAC_SECTOR_BYTES, self.formats.mac_sector_bytes());
    }
}

fn tag(home: HomeAddr) -> u64 {
    home.index(PAGE) + 1
}
