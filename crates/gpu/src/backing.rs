//! All that lies behind L2: the memories, the scheme that protects them, and where pages are.
//!
//! The caches hold no data. A sector gets a new value from the oracle when it is written back, and
//! each read is checked against that.

use crate::cxl::{
    Chunks, CxlStatistics, FrameBudget, Frames, Mapping, MappingTable, Port, chunk_of,
};
use crate::memory::{
    Allocation, Call, Cause, Granularity, Layout, MemoryScheme, Move, Place, Remembered,
};
use crate::placement::{GPU_SPAN, PageNumber, Placement};
use crate::{GpuConfig, GpuError, Setup};
use audit::Threats;
use engine::{Engine, Planner, Stats, Task};
use secure::{Bus, Class, OffChip, Plaintext, Run, Suite, Traffic};
use units::{
    Bytes, CHUNK, Cycles, DeviceAddr, HomeAddr, LINE, Location, PAGE, SECTOR, VirtAddr, set_bits,
};

#[derive(Clone)]
pub struct Backing<S: Suite> {
    pub layout: Layout,
    pub placement: Placement,
    pub off_chip: OffChip<S>,
    /// What L2 fetches on a miss.
    pub fetch_bytes: u64,
    /// The scheme's.
    pub remembers: Remembered,
    /// With CXL expansion, one of each for each GPU.
    pub frames: Vec<Frames>,
    tables: Vec<MappingTable>,
    scheme: Box<dyn MemoryScheme<S>>,
    capacity: Bytes,
    pub fills: u64,
    evictions: u64,
    chunks_filled: u64,
    chunks_written_back: u64,
}

/// Some of a chunk's eight sectors.
pub type Sectors = u8;

impl<S: Suite> Backing<S> {
    pub fn new<E: Copy>(
        setup: Setup<'_, S>,
        gpu: &GpuConfig,
        budget: Option<FrameBudget>,
        engine: &mut Engine<E>,
    ) -> Result<Self, GpuError> {
        let layout = Layout::new(gpu);
        for (index, shape) in layout.shapes.iter().enumerate() {
            let link = gpu.cxl.as_ref().filter(|_| layout.cxl_channels().contains(&index));
            let latency = link.map_or(Cycles(0), |cxl| gpu.sm.clock.cycles(cxl.latency));
            engine.add_channel(&gpu.dram, gpu.sm.clock, shape.share, latency);
        }
        let Setup { config, schemes, seed, mut auditor, weakness } = setup;
        let crate::params::ThreatParams { memory, pcie, peer, .. } = gpu.threats;
        auditor.threats = Threats { memory, pcie, peer };
        let mut off_chip = OffChip {
            suite: S::new(seed),
            auditor,
            traffic: Traffic::new(layout.shapes.len()),
            weakness,
            overflows: 0,
            is_untimed: false,
        };
        let mut scheme = (schemes.memory)(config, &layout, &mut Bus::new(&mut off_chip, engine))?;
        off_chip.auditor.verifies_lazily = scheme.verifies_lazily();
        let gpus = gpu.host.gpus as usize;
        let frames = budget.map(|budget| Frames::new(budget.resident + budget.spare));
        let table = gpu.cxl.as_ref().map(|cxl| MappingTable::new(cxl.dirty_buffer));
        Ok(Self {
            placement: Placement::new(gpus),
            frames: frames.map_or(Vec::new(), |frames| vec![frames; gpus]),
            tables: table.map_or(Vec::new(), |table| vec![table; gpus]),
            capacity: Bytes(gpu.profile().memory_bytes.min(scheme.capacity()).min(GPU_SPAN - PAGE)),
            fetch_bytes: scheme.fetch_bytes().next_power_of_two().clamp(SECTOR, LINE),
            remembers: scheme.remembers(),
            layout,
            off_chip,
            scheme,
            fills: 0,
            evictions: 0,
            chunks_filled: 0,
            chunks_written_back: 0,
        })
    }

    /// Refuses a program that needs `more` bytes of home memory than there are.
    #[inline]
    pub fn check_capacity(&self, more: u64) -> Result<(), GpuError> {
        if self.placement.extent() + more <= self.capacity.0 {
            return Ok(());
        }
        let advice = "raise dram.capacity, or cxl.capacity with CXL";
        Err(GpuError::Replay(format!(
            "the program's memory does not fit in {}; {advice}",
            self.capacity
        )))
    }

    /// The home memory that the fullest GPU has left.
    pub fn room(&self) -> u64 {
        self.capacity.0.saturating_sub(self.placement.extent())
    }

    /// Where L2 would keep an address, if it is in device memory.
    #[inline]
    pub fn device_address(&self, home: HomeAddr) -> Option<DeviceAddr> {
        if self.tables.is_empty() {
            return Some(DeviceAddr(home.0));
        }
        let residence = self.residence(PageNumber::of(home));
        residence.filter(|residence| residence.holds(home)).map(|residence| residence.address(home))
    }

    /// Only with CXL expansion.
    #[inline]
    pub fn residence(&self, page: PageNumber) -> Option<crate::cxl::Residence> {
        self.frames[page.gpu()].residence(page)
    }

    /// Readies a chunk for a write that does not come from L2, and gives where it then lies.
    pub fn admit_write(&mut self, plan: &mut dyn Planner, home: HomeAddr) -> Option<DeviceAddr> {
        let page = PageNumber::of(home);
        if !self.tables.is_empty() {
            // Writing one chunk at home may re-encrypt the whole page there, so none of it may be away.
            if !self.residence(page)?.holds(home) {
                self.fill(plan, page, chunk_of(home));
            }
            self.mark_dirty(plan, home);
        }
        self.device_address(home)
    }

    /// The chunk that holds `home`: in device memory at `device`, or else in CXL memory.
    #[inline]
    pub fn chunk(&self, home: HomeAddr, device: Option<DeviceAddr>) -> Place {
        let at: Location =
            device.map_or_else(|| self.layout.cxl(home), |device| self.layout.device(device));
        Place { at: at.floor(CHUNK), home: home.floor(CHUNK) }
    }

    /// As [`Self::chunk`], for one that is in this slice of L2.
    #[inline]
    pub fn chunk_behind(&self, slice: u16, device: DeviceAddr) -> Place {
        let device = device.floor(CHUNK);
        Place { at: self.layout.behind(slice, device), home: self.home_of(device) }
    }

    /// Whether a line has left the place in device memory that it had.
    #[inline]
    pub fn has_left(&self, line: VirtAddr, device: DeviceAddr) -> bool {
        self.placement.has_vacated && self.placement.virtual_address(self.home_of(device)) != line
    }

    /// Of what device memory holds at an address.
    #[inline]
    fn home_of(&self, device: DeviceAddr) -> HomeAddr {
        match self.frames.get(device.index(GPU_SPAN) as usize) {
            Some(frames) => frames.home_of(device),
            None => HomeAddr(device.0),
        }
    }

    #[inline]
    pub fn read(
        &mut self,
        plan: &mut dyn Planner,
        chunk: Place,
        sectors: Sectors,
        cause: Cause,
    ) -> Task {
        if self.off_chip.is_untimed && self.remembers < Remembered::Accesses {
            return Task::DONE;
        }
        self.off_chip.auditor.begin(cause.situation());
        self.checked_read(plan, chunk, sectors, (cause, Class::Data))
    }

    /// Writes sectors, of which `partial` are new in only some bytes.
    pub fn write(
        &mut self,
        plan: &mut dyn Planner,
        chunk: Place,
        (sectors, partial): (Sectors, Sectors),
        after: Task,
        cause: Cause,
    ) -> Task {
        if self.is_unaffected() {
            return Task::DONE;
        }
        self.off_chip.auditor.begin(cause.situation());
        let merges = partial != 0 && !self.off_chip.is_untimed && self.scheme.needs_whole_sectors();
        let merged = if merges { partial } else { 0 };
        let old = self.checked_read(plan, chunk, merged, (cause, Class::Reencryption));
        let after = plan.both(after, old);
        runs(chunk, sectors).fold(Task::DONE, |done, (place, count)| {
            let address =
                |index| self.placement.virtual_address(place.home + u64::from(index) * SECTOR);
            let value = |index| Plaintext(self.off_chip.auditor.program_write(|| address(index)));
            let data: Run<_> = (0..count).map(value).collect();
            let written = self.scheme.write(
                &mut Bus::new(&mut self.off_chip, plan),
                place.by(cause),
                &data,
                after,
            );
            plan.both(done, written)
        })
    }

    pub fn allocated(&mut self, plan: &mut dyn Planner, allocation: &Allocation) {
        self.off_chip.auditor.begin("an allocation");
        self.scheme.allocated(&mut Bus::new(&mut self.off_chip, plan), allocation);
    }

    pub fn freed(&mut self, plan: &mut dyn Planner, allocation: &Allocation) {
        self.off_chip.auditor.begin("a free");
        self.scheme.freed(&mut Bus::new(&mut self.off_chip, plan), allocation);
    }

    pub fn began(&mut self, plan: &mut dyn Planner, call: Call<'_>) {
        self.off_chip.auditor.begin("the start of a call");
        self.scheme.began(&mut Bus::new(&mut self.off_chip, plan), call);
    }

    /// Gives when the scheme lets the call end.
    pub fn ended(&mut self, plan: &mut dyn Planner, call: Call<'_>) -> Task {
        self.off_chip.auditor.begin("the end of a call");
        let done = self.scheme.ended(&mut Bus::new(&mut self.off_chip, plan), call);
        self.off_chip.auditor.conclude_call();
        done
    }

    /// Reads a page's mapping from the table.
    pub fn look_up(&mut self, plan: &mut dyn Planner, page: PageNumber) -> Task {
        self.off_chip.auditor.begin("a mapping miss");
        let (mapping, read) = self.with_table(plan, page, |table, port| table.read(port, page));
        self.check_mapping(page, mapping);
        read
    }

    /// Brings chunks of a page into device memory.
    pub fn fill(&mut self, plan: &mut dyn Planner, page: PageNumber, chunks: Chunks) -> Task {
        self.off_chip.auditor.begin("a page fill");
        let present = self.residence(page).map_or(0, |residence| residence.present);
        let new = self.frames[page.gpu()].move_in(page, chunks);
        self.with_table(plan, page, |table, port| {
            table.update(port, page, |mapping| mapping.residence = Some(new))
        });
        let moved = Move {
            home: page.start(),
            frame: new.address(page.start()),
            chunks: chunks & !present,
            dirty: 0,
        };
        self.fills += 1;
        self.chunks_filled += u64::from(moved.chunks.count_ones());
        if self.is_unaffected() {
            return Task::DONE;
        }
        self.scheme.fill(&mut Bus::new(&mut self.off_chip, plan), &self.layout, &moved)
    }

    /// Takes a page out of device memory, once `after` has flushed it from L2.
    pub fn evict(&mut self, plan: &mut dyn Planner, page: PageNumber, after: Task) -> Task {
        let Some(residence) = self.residence(page) else { return after };
        self.off_chip.auditor.begin("a page eviction");
        let (mapping, read) = self.with_table(plan, page, |table, port| table.remove(port, page));
        self.check_mapping(page, mapping);
        self.frames[page.gpu()].move_out(residence);
        let (chunks, frame) = (residence.present, residence.address(page.start()));
        let dirty = if self.scheme.writes_back_clean() { chunks } else { mapping.dirty & chunks };
        let moved = Move { home: page.start(), frame, chunks, dirty };
        self.evictions += 1;
        self.chunks_written_back += u64::from(moved.dirty.count_ones());
        if self.is_unaffected() {
            return Task::DONE;
        }
        let start = plan.both(after, read);
        let evicted = self.scheme.evict(
            &mut Bus { off_chip: &mut self.off_chip, plan, start },
            &self.layout,
            &moved,
        );
        plan.both(start, evicted)
    }

    /// Notes a write to a page that is resident in a frame.
    #[inline]
    pub fn mark_dirty(&mut self, plan: &mut dyn Planner, home: HomeAddr) {
        let chunks = if self.scheme.dirty_tracking() == Granularity::Chunk {
            chunk_of(home)
        } else {
            Chunks::MAX
        };
        let page = PageNumber::of(home);
        self.with_table(plan, page, |table, port| table.mark_dirty(port, page, chunks));
    }

    pub fn report(&self, stats: &mut Stats) {
        self.scheme.report(&self.layout, stats);
        if !self.tables.is_empty() {
            stats.add(CxlStatistics::FILLS, self.fills);
            stats.add(CxlStatistics::EVICTIONS, self.evictions);
            stats.add(CxlStatistics::CHUNKS_FILLED, self.chunks_filled);
            stats.add(CxlStatistics::CHUNKS_WRITTEN_BACK, self.chunks_written_back);
        }
    }

    #[inline]
    fn checked_read(
        &mut self,
        plan: &mut dyn Planner,
        chunk: Place,
        sectors: Sectors,
        (cause, class): (Cause, Class),
    ) -> Task {
        runs(chunk, sectors).fold(Task::DONE, |done, (place, count)| {
            let (data, read) = self.scheme.read(
                &mut Bus::new(&mut self.off_chip, plan),
                place.by(cause),
                count,
                class,
            );
            for (index, value) in (0..).zip(&data) {
                let address = || self.placement.virtual_address(place.home + index * SECTOR);
                self.off_chip.auditor.program_read(address, &value.0);
            }
            plan.both(done, read)
        })
    }

    /// Whether the scheme need not hear of an access.
    #[inline]
    fn is_unaffected(&self) -> bool {
        self.off_chip.is_untimed && self.remembers == Remembered::Nothing
    }

    /// A mapping is a value like any other: using a false one is getting wrong data.
    fn check_mapping(&mut self, page: PageNumber, mapping: Mapping) {
        if mapping.residence != self.residence(page) {
            let addr = self.placement.virtual_address(page.start());
            self.off_chip
                .auditor
                .misled(|| format!("the mapping of the page at {addr} did not say where it is"));
        }
    }

    #[inline]
    fn with_table<T>(
        &mut self,
        plan: &mut dyn Planner,
        page: PageNumber,
        act: impl FnOnce(&mut MappingTable, &mut Port<'_, '_, S>) -> T,
    ) -> T {
        let bus = &mut Bus::new(&mut self.off_chip, plan);
        let mut port = Port { bus, scheme: self.scheme.as_mut(), layout: &self.layout };
        act(&mut self.tables[page.gpu()], &mut port)
    }
}

/// Each run of consecutive sectors, as its start and length.
#[inline]
fn runs(chunk: Place, sectors: Sectors) -> impl Iterator<Item = (Place, u8)> {
    set_bits(sectors & !(sectors << 1)).map(move |first| {
        let offset = first as u64 * SECTOR;
        (
            Place { at: chunk.at + offset, home: chunk.home + offset },
            (sectors >> first).trailing_ones() as u8,
        )
    })
}
