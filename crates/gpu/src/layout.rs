//! Where addresses lie: channels, L2 slices and sets, and the mapping table.

use crate::GpuConfig;
use crate::placement::GPU_SPAN;
use secure::ChannelShape;
use std::ops::Range;
use units::{CHUNK, ChannelId, DeviceAddr, HomeAddr, LINE, LocalAddr, Location, PAGE, SECTOR};

/// The device channels of all GPUs are numbered first, and their CXL channels follow.
#[derive(Clone, Debug)]
pub struct Layout {
    /// One for each channel.
    pub shapes: Vec<ChannelShape>,
    gpus: u64,
    /// For each GPU.
    device_channels: u64,
    cxl_channels: u64,
    slices_per_channel: u64,
    slice_hash: PolynomialHash,
    set_hash: PolynomialHash,
    sets: u64,
}

/// Rau's pseudo-random interleaving, as GPGPU-Sim uses it: the remainder of the upper address bits
/// by an irreducible polynomial over GF(2). One table for each byte of the input.
#[derive(Clone, Debug)]
struct PolynomialHash(Box<[[u16; 256]; 5]>);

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
        let device = ChannelShape { id: ChannelId(0), data_bytes, table_bytes, share: 1.0 };
        let gpus = u64::from(config.host.gpus);
        let mut shapes = vec![device; (gpus * channels) as usize];
        if let Some(cxl) = &config.cxl {
            let worth = cxl.bandwidth_ratio.0 * channels as f64;
            let count = (worth - 1e-9).ceil().max(1.0);
            let data_bytes = cxl.capacity.0.div_ceil(count as u64).next_multiple_of(PAGE);
            let expansion =
                ChannelShape { data_bytes, table_bytes: 0, share: worth / count, ..device };
            shapes.extend(vec![expansion; count as usize * gpus as usize]);
        }
        shapes.iter_mut().zip(0..).for_each(|(shape, id)| shape.id = ChannelId(id));
        Self {
            cxl_channels: shapes.len() as u64 / gpus - channels,
            shapes,
            gpus,
            device_channels: channels,
            slices_per_channel: config.l2.slices.into(),
            slice_hash: PolynomialHash::new(config.slices().next_power_of_two().ilog2()),
            set_hash: PolynomialHash::new(config.l2.sets.ilog2()),
            sets: config.l2.sets.into(),
        }
    }

    pub fn device_channels(&self) -> Range<usize> {
        0..(self.gpus * self.device_channels) as usize
    }

    /// Empty without CXL expansion.
    pub fn cxl_channels(&self) -> Range<usize> {
        self.device_channels().end..self.shapes.len()
    }

    #[inline]
    pub fn is_cxl(&self, at: Location) -> bool {
        u64::from(at.channel.0) >= self.gpus * self.device_channels
    }

    /// What one GPU's device memory holds.
    pub fn device_bytes(&self) -> u64 {
        self.shapes[0].data_bytes * self.device_channels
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
        let channel = ChannelId(self.slice(addr) >> self.slices_per_channel.ilog2());
        let (row, _) = divide(addr.offset(GPU_SPAN) / CHUNK, self.device_channels);
        Location { channel, addr: LocalAddr(row * CHUNK + addr.offset(CHUNK)) }
    }

    /// Whole pages are dealt over CXL's channels, so that one counter sector can cover a page.
    #[inline]
    pub fn cxl(&self, home: HomeAddr) -> Location {
        let (row, channel) = divide(home.offset(GPU_SPAN) / PAGE, self.cxl_channels);
        let first = self.gpus * self.device_channels + home.index(GPU_SPAN) * self.cxl_channels;
        let channel = ChannelId((first + channel) as u16);
        Location { channel, addr: LocalAddr(row * PAGE + home.offset(PAGE)) }
    }

    #[inline]
    pub(crate) fn slice(&self, addr: DeviceAddr) -> u16 {
        let (channels, each) = (self.device_channels, self.slices_per_channel);
        let (row, position) = divide(addr.offset(GPU_SPAN) / CHUNK, channels * each);
        let ((part, channel), hash) = (divide(position, channels), self.slice_hash.of(row));
        let turn = hash >> each.ilog2();
        let channel =
            if channels.is_power_of_two() { channel ^ turn } else { (channel + turn) % channels };
        ((addr.index(GPU_SPAN) * channels + channel) * each + (part ^ hash & (each - 1))) as u16
    }

    #[inline]
    pub(crate) fn l2_set(&self, addr: DeviceAddr) -> usize {
        let (row, _) =
            divide(addr.offset(GPU_SPAN) / CHUNK, self.device_channels * self.slices_per_channel);
        let line = row * (CHUNK / LINE) + addr.offset(CHUNK) / LINE;
        (line & (self.sets - 1) ^ self.set_hash.of(line >> self.sets.ilog2())) as usize
    }

    pub(crate) fn table_sectors(&self) -> u64 {
        self.shapes[0].table_bytes / SECTOR * self.device_channels
    }

    /// The table is interleaved as data is, and lies just above it.
    pub(crate) fn table(&self, gpu: usize, sector: u64) -> Location {
        self.device(DeviceAddr(gpu as u64 * GPU_SPAN + sector * SECTOR)) + self.shapes[0].data_bytes
    }
}

impl PolynomialHash {
    fn new(degree: u32) -> Self {
        let polynomial = POLYNOMIALS[degree as usize];
        let reduce = |value: u32| if value >> degree == 0 { value } else { value ^ polynomial };
        let powers =
            std::iter::successors(Some(reduce(1 << degree)), |power| Some(reduce(power << 1)));
        let powers: Vec<_> = powers.take(40).collect();
        let entry = |byte: usize, value| {
            units::set_bits(value as u8).fold(0, |sum, bit| sum ^ powers[8 * byte + bit] as u16)
        };
        Self(Box::new(std::array::from_fn(|byte| std::array::from_fn(|value| entry(byte, value)))))
    }

    #[inline]
    fn of(&self, value: u64) -> u64 {
        self.0
            .iter()
            .zip(value.to_le_bytes())
            .fold(0, |sum, (table, byte)| sum ^ table[usize::from(byte)])
            .into()
    }
}

#[inline]
fn divide(value: u64, by: u64) -> (u64, u64) {
    if by.is_power_of_two() {
        (value >> by.trailing_zeros(), value & (by - 1))
    } else {
        (value / by, value % by)
    }
}
