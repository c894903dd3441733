//! The hashed table of CXL-to-GPU mappings in device memory, and its buffer of dirty masks.
//!
//! A sector is a 32-bit tag and the mappings of four consecutive pages. A mapping is 56 bits: the
//! chunks that are present, those that are dirty, and the frame. Collisions probe linearly.

use super::{Chunks, Residence};
use crate::memory::{Layout, MemoryScheme};
use crate::placement::PageNumber;
use audit::Sector;
use engine::{Cache, Task};
use secure::{Bus, Suite};
use units::{Location, bits};

pub const MAX_FRAMES: u64 = 1 << 24;

const TAG_BITS: u32 = 32;
const MAPPING_BITS: u32 = 56;
const PAGES_PER_SECTOR: u32 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Mapping {
    pub residence: Option<Residence>,
    pub dirty: Chunks,
}

#[derive(Clone, Debug)]
pub struct MappingTable {
    /// How far from its bucket any sector has been placed, which bounds each search.
    longest_probe: u64,
    /// For each buffered page, its mask, and whether memory's copy is older.
    dirty_buffer: Cache<(Chunks, bool)>,
}

/// The way to the table's sectors.
pub struct Port<'a, 'b, S: Suite> {
    pub bus: &'a mut Bus<'b, S>,
    pub scheme: &'a mut dyn MemoryScheme<S>,
    pub layout: &'a Layout,
}

struct Slot {
    at: Location,
    sector: Sector,
}

impl MappingTable {
    pub fn new(dirty_buffer: u32) -> Self {
        Self { longest_probe: 0, dirty_buffer: Cache::new(1, dirty_buffer) }
    }

    pub fn read<S: Suite>(
        &mut self,
        port: &mut Port<'_, '_, S>,
        page: PageNumber,
    ) -> (Mapping, Task) {
        let (slot, read) = self.search(port, page, false);
        (slot.map_or_else(Mapping::default, |slot| decode(&slot.sector, page)), read)
    }

    /// Changes a mapping, and gives what it was.
    pub fn update<S: Suite>(
        &mut self,
        port: &mut Port<'_, '_, S>,
        page: PageNumber,
        change: impl FnOnce(&mut Mapping),
    ) -> (Mapping, Task) {
        let (Some(Slot { at, mut sector }), read) = self.search(port, page, true) else {
            // There is a sector for each frame, so only tampering can fill the table.
            return (Mapping::default(), Task::DONE);
        };
        let old = decode(&sector, page);
        let mut new = old;
        change(&mut new);
        encode(&mut sector, page, new);
        port.scheme.write_mapping(port.bus, at, sector, read);
        (old, read)
    }

    #[inline]
    pub fn mark_dirty<S: Suite>(
        &mut self,
        port: &mut Port<'_, '_, S>,
        page: PageNumber,
        chunks: Chunks,
    ) {
        let way = self.dirty_buffer.find(page.0.into()).unwrap_or_else(|| {
            port.bus.off_chip.auditor.begin("dirty tracking");
            let (mapping, _) = self.read(port, page);
            let (way, evicted) =
                self.dirty_buffer.replace_oldest(0, page.0.into(), (mapping.dirty, false));
            if let Some((other, (mask, true))) = evicted {
                self.update(port, PageNumber(other as u32), |mapping| mapping.dirty = mask);
            }
            way
        });
        let (mask, changed) = &mut self.dirty_buffer[way];
        *changed |= chunks & !*mask != 0;
        *mask |= chunks;
    }

    /// Removes a mapping, and gives it with its latest dirty mask.
    pub fn remove<S: Suite>(
        &mut self,
        port: &mut Port<'_, '_, S>,
        page: PageNumber,
    ) -> (Mapping, Task) {
        let (mut mapping, read) = self.update(port, page, |mapping| *mapping = Mapping::default());
        if let Some(way) = self.dirty_buffer.peek(page.0.into()) {
            mapping.dirty = self.dirty_buffer[way].0;
            self.dirty_buffer.remove(way);
        }
        (mapping, read)
    }

    /// Finds the sector for a page. With `claim`, takes a vacant one if there is none.
    fn search<S: Suite>(
        &mut self,
        port: &mut Port<'_, '_, S>,
        page: PageNumber,
        claim: bool,
    ) -> (Option<Slot>, Task) {
        let (group, sectors) = (u64::from(page.0 / PAGES_PER_SECTOR), port.layout.table_sectors());
        let (mut vacant, mut read, start) = (None, Task::DONE, port.bus.start);
        for probe in 0..sectors {
            if probe > self.longest_probe && (vacant.is_some() || !claim) {
                break;
            }
            let at = port.layout.table(page.gpu(), (group + probe) % sectors);
            let sector;
            port.bus.start = port.bus.plan.both(start, read);
            (sector, read) = port.scheme.read_mapping(port.bus, at);
            port.bus.start = start;
            if (0..PAGES_PER_SECTOR)
                .all(|index| decode(&sector, PageNumber(index)).residence.is_none())
            {
                vacant = vacant.or(Some((probe, at)));
            } else if bits::get(&sector, 0, TAG_BITS) == group {
                return (Some(Slot { at, sector }), read);
            }
        }
        let claimed = vacant.filter(|_| claim).map(|(probe, at)| {
            self.longest_probe = self.longest_probe.max(probe);
            let mut sector = Sector::default();
            bits::set(&mut sector, 0, TAG_BITS, group);
            Slot { at, sector }
        });
        (claimed, read)
    }
}

fn offset(page: PageNumber) -> u32 {
    TAG_BITS + page.0 % PAGES_PER_SECTOR * MAPPING_BITS
}

fn decode(sector: &Sector, page: PageNumber) -> Mapping {
    let field = bits::get(sector, offset(page), MAPPING_BITS);
    let residence = Residence { frame: (field >> 32) as u32, present: field as Chunks };
    Mapping {
        residence: (residence.present != 0).then_some(residence),
        dirty: (field >> 16) as Chunks,
    }
}

fn encode(sector: &mut Sector, page: PageNumber, mapping: Mapping) {
    let place = mapping
        .residence
        .map_or(0, |residence| u64::from(residence.frame) << 32 | u64::from(residence.present));
    bits::set(sector, offset(page), MAPPING_BITS, place | u64::from(mapping.dirty) << 16);
}
