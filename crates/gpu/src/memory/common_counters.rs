//! Common Counters (Na, Lee, Kim, Park and Huh, HPCA 2021).
//!
//! GPU programs write most of their arrays evenly, so all the counters of a segment are often equal.
//! A status map (CCSM) then names one of a few counters on chip, and a read needs no counter block.
//! A write takes its segment out of the map, and a scan at the end of each call puts segments back.

use super::{Access, Built, Call, Layout, MemoryScheme, Partitions, Remembered};
use engine::config::{Config, key};
use engine::{Stats, Task, params, statistics};
use secure::{
    Bus, CacheSize, ChannelShape, Class, Extras, Interleave, Mode, Opened, Plaintext, Run, Span,
    StorageStatistics, Suite, Versions,
};
use std::collections::BTreeSet;
use units::{Bytes, CHUNK, LocalAddr, Location};

params! {
    pub struct CommonCountersParams {
        /// The memory that one entry of the status map covers. Each partition maps its own share.
        segment: Bytes = key("common_counters.segment").within("256B", "2MiB").or("128KiB", "assumed: our recollection of the paper; no source that we opened gives it"),
        /// The cache of the status map in each partition.
        cache: Bytes = key("common_counters.map_cache").within("128B", "64KiB").or("256B", "assumed: two lines, which map 64 MiB; no source that we opened gives it"),
    }
}

statistics! {
    pub struct CommonCountersStatistics {
        /// Reads of data, by kernels and by copies
        READS: Count = "common_counters.reads",
        /// The reads that a common counter served
        COMMON_READS: Count = "common_counters.common_reads",
        /// The times that a partition read the counters of its share of a segment, to see if they are equal
        SCANNED_SEGMENTS: Count = "common_counters.scanned_segments",
    }
}

/// An entry has four bits. This value says that the segment's own counters must be read.
const INVALID: u8 = 15;
/// A scan covers each region of this size that was written.
const REGION: u64 = 2 << 20;

#[derive(Clone)]
pub struct CommonCounters<S: Suite> {
    partitions: Partitions<S>,
    channels: Vec<Shares>,
    /// For each GPU.
    common: Vec<[Common; INVALID as usize]>,
    /// The start of each partition's share of the regions written since the last scan.
    updated: BTreeSet<Location>,
    reads: u64,
    common_reads: u64,
    scanned: u64,
}

/// A channel's GPU, and its bytes of a segment and of a region.
#[derive(Clone, Copy)]
struct Shares {
    gpu: usize,
    segment: u64,
    region: u64,
    data_bytes: u64,
}

#[derive(Clone, Copy, Default)]
struct Common {
    version: u64,
    /// The segments that name it. With none, it can take another value.
    users: u64,
}

impl<S: Suite> CommonCounters<S> {
    pub fn build(config: &Config, layout: &Layout, bus: &mut Bus<'_, S>) -> Built<S> {
        let params: CommonCountersParams = config.read()?;
        let shares = |shape: &ChannelShape| {
            let share = |bytes: u64| 1 << (bytes / layout.channels(shape.id)).max(CHUNK).ilog2();
            let gpu = layout.gpu_of(shape.id);
            let data_bytes = shape.data_bytes;
            Shares { gpu, segment: share(params.segment.0), region: share(REGION), data_bytes }
        };
        let partitions = Partitions::with_extras(config, layout, bus, |shape| Extras {
            table_bytes: shape.data_bytes.div_ceil(2 * shares(shape).segment),
            table_cache: CacheSize { bytes: params.cache, ways: (params.cache.0 / 128) as u32 },
            ..Extras::default()
        })?;
        let has_counters = partitions.design(0).mode == Mode::Counter;
        config.require(has_counters, "common counters need security.cipher=counter")?;
        let rule = "common_counters.map_cache must be a multiple of 128B";
        config.require(params.cache.0.is_multiple_of(128), rule)?;
        // The map starts as zeros, and so does every counter.
        let mut common = [Common::default(); _];
        common[0].users = u64::MAX / 2;
        Ok(Box::new(Self {
            partitions,
            channels: layout.shapes.iter().map(shares).collect(),
            common: vec![common; layout.gpus()],
            updated: BTreeSet::new(),
            reads: 0,
            common_reads: 0,
            scanned: 0,
        }))
    }

    /// Gives a segment's entry, and with `new` replaces it.
    #[inline]
    fn entry(&mut self, bus: &mut Bus<'_, S>, at: Location, new: Option<u8>) -> (u8, Task) {
        let Shares { gpu, segment, .. } = self.channels[usize::from(at.channel.0)];
        let number = at.addr.0 >> segment.trailing_zeros();
        let shift = 4 * (number % 2);
        let edit = |byte: u8| new.map_or(byte, |new| byte & !(INVALID << shift) | new << shift);
        let (byte, known) = self.partitions.of(at).edit_table(bus, number / 2, edit);
        let old = byte >> shift & INVALID;
        for (entry, change) in new.into_iter().flat_map(|new| [(old, -1), (new, 1)]) {
            if let Some(common) = self.common[gpu].get_mut(usize::from(entry)) {
                common.users = common.users.saturating_add_signed(change);
            }
        }
        (old, known)
    }

    /// Puts a segment back in the map if its counters are equal, and there is a common one for them.
    fn scan(&mut self, bus: &mut Bus<'_, S>, start: Location) -> Task {
        let Shares { gpu, segment, data_bytes, .. } = self.channels[usize::from(start.channel.0)];
        bus.off_chip.auditor.begin("a scan of counters");
        let (entry, mut done) = self.entry(bus, start, None);
        if entry != INVALID {
            return done;
        }
        self.scanned += 1;
        let partition = self.partitions.of(start);
        let mut counters = partition.counters(bus, start);
        let version = counters.format.version(&counters.block, partition.counter_index(start));
        done = bus.plan.both(done, counters.known);
        let step = partition.design().counter_coverage as usize;
        for at in (0..segment.min(data_bytes - start.addr.0)).step_by(step).map(|by| start + by) {
            if !partition.covers(&counters, at) {
                counters = partition.counters(bus, at);
                done = bus.plan.both(done, counters.known);
            }
            if counters.format.version(&counters.block, partition.counter_index(at)) != version {
                return done;
            }
        }
        let common = &mut self.common[gpu];
        let equal = common.iter().position(|common| common.version == version);
        if let Some(index) = equal.or_else(|| common.iter().position(|common| common.users == 0)) {
            common[index].version = version;
            self.entry(bus, start, Some(index as u8));
        }
        done
    }
}

impl<S: Suite> MemoryScheme<S> for CommonCounters<S> {
    fn read(
        &mut self,
        bus: &mut Bus<'_, S>,
        Access { at, .. }: Access,
        sectors: u8,
        class: Class,
    ) -> (Run<Plaintext<S>>, Task) {
        let span = Span { at, sectors };
        let (entry, known) = self.entry(bus, at, None);
        let gpu = self.channels[usize::from(at.channel.0)].gpu;
        let partition = self.partitions.of(at);
        self.reads += 1;
        let versions = if let Some(common) = self.common[gpu].get(usize::from(entry)) {
            self.common_reads += 1;
            Versions::all(common.version, known)
        } else {
            // The counter is asked for only once the map has said that it is needed.
            let start = bus.plan.both(bus.start, known);
            let issued = std::mem::replace(&mut bus.start, start);
            let mut versions = partition.versions(bus, span);
            bus.start = issued;
            versions.known = bus.plan.both(versions.known, known);
            versions
        };
        let Opened { data, ready, .. } = partition.open(bus, span, at, &versions, class);
        (data, ready)
    }

    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        Access { at, .. }: Access,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Task {
        let Shares { segment, region, .. } = self.channels[usize::from(at.channel.0)];
        let sealed = self.partitions.of(at).write(bus, at, data, after);
        let segments = sealed.changed.start / segment..sealed.changed.end.div_ceil(segment);
        segments.fold(sealed.done, |done, number| {
            let start = Location { addr: LocalAddr(number * segment), ..at };
            self.updated.insert(start.floor(region));
            let (_, known) = self.entry(bus, start, Some(INVALID));
            bus.plan.both(done, known)
        })
    }

    fn remembers(&self) -> Remembered {
        Remembered::Writes
    }

    fn partitions(&mut self) -> Option<&mut Partitions<S>> {
        Some(&mut self.partitions)
    }

    fn ended(&mut self, bus: &mut Bus<'_, S>, _: Call<'_>) -> Task {
        let mut done = Task::DONE;
        for start in std::mem::take(&mut self.updated) {
            let Shares { segment, region, data_bytes, .. } =
                self.channels[usize::from(start.channel.0)];
            for offset in (0..region.min(data_bytes - start.addr.0)).step_by(segment as usize) {
                let scanned = self.scan(bus, start + offset);
                done = bus.plan.both(done, scanned);
            }
        }
        done
    }

    fn report(&self, layout: &Layout, stats: &mut Stats) {
        self.partitions.report(layout, stats);
        stats.add(CommonCountersStatistics::READS, self.reads);
        stats.add(CommonCountersStatistics::COMMON_READS, self.common_reads);
        stats.add(CommonCountersStatistics::SCANNED_SEGMENTS, self.scanned);
        let versions = self.common.len() as u64 * u64::from(INVALID) * size_of::<u64>() as u64;
        let bits = layout.shapes.iter().map(|shape| shape.data_bytes).sum::<u64>().div_ceil(REGION);
        stats.add(StorageStatistics::ON_CHIP_BYTES, versions + bits.div_ceil(8));
    }
}
