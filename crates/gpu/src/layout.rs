//! Where addresses lie: channels, L2 slices and sets, and the mapping table.

use crate::GpuConfig;
use crate::placement::GPU_SPAN;
use secure::{ChannelShape, Interleave};
use std::ops::Range;
use units::{CHUNK, ChannelId, DeviceAddr, HomeAddr, LINE, LocalAddr, Location, PAGE, SECTOR};

/// The device channels of all GPUs are numbered first, and their CXL channels follow.
#[derive(Clone, Debug)]
pub struct Layout {
    /// One for each channel.
    pub shapes: Vec<ChannelShape>,
    gpus: u64,
    /// For each GPU.
    device_channels: Divisor,
    slices: Divisor,
    cxl_channels: Divisor,
    /// The logarithm of the slices of a channel.
    slice_bits: u32,
    hashes: Hashes,
}

/// A count that numbers of 32 bits are divided by, with a multiplication by its reciprocal.
#[derive(Clone, Copy, Debug)]
struct Divisor {
    count: u64,
    reciprocal: u64,
}

/// Rau's pseudo-random interleaving, as GPGPU-Sim uses it: the remainder of the upper address bits
/// by an irreducible polynomial over GF(2). That is linear, so there is a table for each byte of
/// a line's number within its slice. An entry has the turn of the slices, above the set.
#[derive(Clone, Debug)]
struct Hashes(Box<[[u32; 256]; 4]>);

/// For each degree. Those of degree 5 and 6 are GPGPU-Sim's.
const POLYNOMIALS: [u32; 13] =
    [0x1, 0x3, 0x7, 0xb, 0x13, 0x25, 0x43, 0x83, 0x11b, 0x211, 0x409, 0x805, 0x1053];

impl Layout {
    pub(crate) fn new(config: &GpuConfig) -> Self {
        let channels = u64::from(config.device.channels);
        let data_bytes = config.device.capacity.0.div_ceil(channels).next_multiple_of(PAGE);
        // One sector for each frame, so the table has room however the resident pages are spread.
        let table_bytes =
            if config.has_cxl() { (data_bytes / PAGE * SECTOR).next_multiple_of(CHUNK) } else { 0 };
        let device = ChannelShape {
            id: ChannelId(0),
            data_bytes,
            table_bytes,
            share: 1.0,
            bytes_per_cycle: SECTOR as f64 * config.dram.clock.0 as f64 / config.sm.clock.0 as f64,
            is_cxl: false,
        };
        let gpus = u64::from(config.host.gpus);
        let mut shapes = vec![device; (gpus * channels) as usize];
        if let Some(cxl) = &config.cxl {
            let worth = cxl.bandwidth_ratio.0 * channels as f64;
            let count = f64::from(cxl.channels_beside(config.device.channels));
            let data_bytes = cxl.capacity.0.div_ceil(count as u64).next_multiple_of(PAGE);
            let share = worth / count;
            let expansion = ChannelShape {
                data_bytes,
                table_bytes: 0,
                share,
                bytes_per_cycle: share * device.bytes_per_cycle,
                is_cxl: true,
                ..device
            };
            shapes.extend(vec![expansion; count as usize * gpus as usize]);
        }
        shapes.iter_mut().zip(0..).for_each(|(shape, id)| shape.id = ChannelId(id));
        Self {
            cxl_channels: Divisor::new(shapes.len() as u64 / gpus - channels),
            shapes,
            gpus,
            device_channels: Divisor::new(channels),
            slices: Divisor::new(config.slices().into()),
            slice_bits: config.l2.slices.ilog2(),
            hashes: Hashes::new(
                config.slices().next_power_of_two().ilog2(),
                config.l2.sets.ilog2(),
            ),
        }
    }

    pub fn device_channels(&self) -> Range<usize> {
        0..(self.gpus * self.device_channels.count) as usize
    }

    /// Empty without CXL expansion.
    pub fn cxl_channels(&self) -> Range<usize> {
        self.device_channels().end..self.shapes.len()
    }

    #[inline]
    pub fn is_cxl(&self, at: Location) -> bool {
        u64::from(at.channel.0) >= self.gpus * self.device_channels.count
    }

    pub fn gpus(&self) -> usize {
        self.gpus as usize
    }

    #[inline]
    pub fn gpu_of(&self, channel: ChannelId) -> usize {
        self.split(channel).0 as usize
    }

    /// What one GPU's device memory holds.
    pub fn device_bytes(&self) -> u64 {
        self.shapes[0].data_bytes * self.device_channels.count
    }

    /// The channels of each kind of memory that there is, with its name.
    pub fn memories(&self) -> impl Iterator<Item = (&'static str, Range<usize>)> {
        let all = [self.device_channels(), self.cxl_channels()].into_iter();
        all.filter(|channels| !channels.is_empty())
            .map(|channels| (self.memory_name(channels.start), channels))
    }

    /// What statistics call a channel's memory.
    pub fn memory_name(&self, channel: usize) -> &'static str {
        if self.device_channels().contains(&channel) { "dram" } else { "cxl" }
    }

    /// Chunks are dealt over the channels.
    #[inline]
    pub fn device(&self, addr: DeviceAddr) -> Location {
        self.behind(self.in_l2(addr).0, addr)
    }

    /// As [`Self::device`], for an address whose slice is known.
    #[inline]
    pub(crate) fn behind(&self, slice: u16, addr: DeviceAddr) -> Location {
        let channel = ChannelId(slice >> self.slice_bits);
        let (row, _) = self.device_channels.divide(addr.offset(GPU_SPAN) / CHUNK);
        Location { channel, addr: LocalAddr(row * CHUNK + addr.offset(CHUNK)) }
    }

    /// Whole pages are dealt over CXL's channels, so that one counter sector can cover a page.
    #[inline]
    pub fn cxl(&self, home: HomeAddr) -> Location {
        let (row, channel) = self.cxl_channels.divide(home.offset(GPU_SPAN) / PAGE);
        let first =
            self.gpus * self.device_channels.count + home.index(GPU_SPAN) * self.cxl_channels.count;
        let channel = ChannelId((first + channel) as u16);
        Location { channel, addr: LocalAddr(row * PAGE + home.offset(PAGE)) }
    }

    /// A line's L2 slice, and its set there.
    #[inline(always)]
    pub(crate) fn in_l2(&self, addr: DeviceAddr) -> (u16, u16) {
        let (row, position) = self.slices.divide(addr.offset(GPU_SPAN) / CHUNK);
        let (part, channel) = self.device_channels.divide(position);
        let (hash, set) = self.hashes.of(row * (CHUNK / LINE) + addr.offset(CHUNK) / LINE);
        let count = self.device_channels.count;
        let turn = hash >> self.slice_bits;
        let channel = match count & (count - 1) {
            0 => channel ^ turn,
            _ => self.device_channels.divide(channel + turn).1,
        };
        let part = part ^ hash ^ turn << self.slice_bits;
        (((addr.index(GPU_SPAN) * count + channel) << self.slice_bits | part) as u16, set)
    }

    /// The same for both lines of a chunk, which share their slice.
    #[inline(always)]
    pub(crate) fn chunk_in_l2(&self, chunk: DeviceAddr) -> (u16, [u16; 2]) {
        let (slice, set) = self.in_l2(chunk);
        (slice, [set, set ^ self.hashes.of(1).1])
    }

    /// A channel's GPU, its number among those of its memory there, and how many those are.
    #[inline]
    fn split(&self, channel: ChannelId) -> (u64, u64, u64) {
        let id = u64::from(channel.0);
        let (id, channels) = match id.checked_sub(self.gpus * self.device_channels.count) {
            Some(id) => (id, self.cxl_channels),
            None => (id, self.device_channels),
        };
        let (gpu, number) = channels.divide(id);
        (gpu, number, channels.count)
    }

    pub(crate) fn table_sectors(&self) -> u64 {
        self.shapes[0].table_bytes / SECTOR * self.device_channels.count
    }

    /// The table is interleaved as data is, and lies just above it.
    pub(crate) fn table(&self, gpu: usize, sector: u64) -> Location {
        self.device(DeviceAddr(gpu as u64 * GPU_SPAN + sector * SECTOR)) + self.shapes[0].data_bytes
    }
}

impl Interleave for Layout {
    /// The inverse of [`Self::device`] and of [`Self::cxl`], within one GPU.
    fn physical(&self, at: Location) -> u64 {
        let (_, channel, count) = self.split(at.channel);
        if self.is_cxl(at) {
            return (at.addr.index(PAGE) * count + channel) * PAGE + at.addr.offset(PAGE);
        }
        let row = at.addr.index(CHUNK);
        let turn = self.hashes.of((row >> self.slice_bits) * (CHUNK / LINE)).0 >> self.slice_bits;
        let position = match count.is_power_of_two() {
            true => channel ^ turn,
            false => (channel + count - turn % count) % count,
        };
        (row * count + position) * CHUNK + at.addr.offset(CHUNK)
    }

    fn locate(&self, channel: ChannelId, physical: u64) -> Location {
        let address = self.split(channel).0 * GPU_SPAN + physical;
        match self.shapes[usize::from(channel.0)].is_cxl {
            _ if physical >= GPU_SPAN => Location { channel, addr: LocalAddr(u64::MAX) },
            true => self.cxl(HomeAddr(address)),
            false => self.device(DeviceAddr(address)),
        }
    }

    fn channels(&self, channel: ChannelId) -> u64 {
        self.split(channel).2
    }
}

impl Hashes {
    fn new(slice_bits: u32, set_bits: u32) -> Self {
        let entry = |byte: usize, value: usize| {
            let line = (value as u64) << (8 * byte);
            let set = (line % (1 << set_bits)) ^ remainder(line >> set_bits, set_bits);
            (remainder(line / (CHUNK / LINE), slice_bits) << 16 | set) as u32
        };
        Self(Box::new(std::array::from_fn(|byte| std::array::from_fn(|value| entry(byte, value)))))
    }

    #[inline(always)]
    fn of(&self, line: u64) -> (u64, u16) {
        let bytes = (line as u32).to_le_bytes();
        let both = (0..4).fold(0, |sum, byte| sum ^ self.0[byte][usize::from(bytes[byte])]);
        ((both >> 16).into(), both as u16)
    }
}

/// Of a value times x to the power of `degree`.
fn remainder(value: u64, degree: u32) -> u64 {
    let mut rest = value << degree;
    while rest >> degree != 0 {
        rest ^= u64::from(POLYNOMIALS[degree as usize]) << (rest.ilog2() - degree);
    }
    rest
}

impl Divisor {
    fn new(count: u64) -> Self {
        Self { count, reciprocal: u64::MAX / count.max(1) }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    fn divide(self, value: u64) -> (u64, u64) {
        let quotient = ((u128::from(self.reciprocal) * u128::from(value + 1)) >> 64) as u64;
        (quotient, value - quotient * self.count)
    }
}
