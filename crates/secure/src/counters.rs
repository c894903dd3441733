//! Split counters, packed to the bit as they lie in memory.

use audit::Sector;
use std::ops::Range;
use units::{LocalAddr, SECTOR};

/// How a counter sector is divided. A group is an optional tag, a major, and its minors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterFormat {
    pub groups: u32,
    pub tag_bits: u32,
    pub minors: u32,
    /// The width of a minor's field.
    pub minor_field: u32,
    /// The bits of that field that are used. Fewer make overflows common enough to test.
    pub minor_bits: u32,
    /// Above 1, the counters are collapsed: major and minor together form one major.
    pub sectors_per_minor: u32,
}

/// One group, within a copy of its sector.
#[derive(Clone, Copy, Debug)]
pub struct Counters {
    pub(crate) sector: Sector,
    format: CounterFormat,
    first_bit: u32,
    /// The first data address that the group covers.
    base: LocalAddr,
}

const MAJOR_BITS: u32 = 32;

impl CounterFormat {
    /// The data that one group covers.
    pub const fn group_bytes(&self) -> u64 {
        (self.minors * self.sectors_per_minor) as u64 * SECTOR
    }

    /// The data that one counter sector covers.
    pub const fn sector_coverage(&self) -> u64 {
        self.group_bytes() * self.groups as u64
    }

    pub const fn group_bits(&self) -> u32 {
        self.tag_bits + MAJOR_BITS + self.minors * self.minor_field
    }

    pub const fn is_collapsed(&self) -> bool {
        self.sectors_per_minor > 1
    }
}

impl Counters {
    /// The group that covers `addr`, given its counter sector.
    #[inline]
    pub(crate) fn of(format: CounterFormat, sector: Sector, addr: LocalAddr) -> Self {
        let group = addr.0 >> format.group_bytes().ilog2();
        let first_bit = (group as u32 & (format.groups - 1)) * format.group_bits();
        Self { sector, format, first_bit, base: LocalAddr(group * format.group_bytes()) }
    }

    pub fn base(&self) -> LocalAddr {
        self.base
    }

    pub fn tag(&self) -> u32 {
        self.get(0, self.format.tag_bits)
    }

    pub fn set_tag(&mut self, tag: u32) {
        self.set(0, self.format.tag_bits, tag);
    }

    #[inline]
    pub fn major(&self) -> u32 {
        self.get(self.format.tag_bits, MAJOR_BITS)
    }

    /// Sets the major and clears the minors.
    pub fn reset(&mut self, major: u32) {
        self.set(self.format.tag_bits, MAJOR_BITS, major);
        (0..self.format.minors).for_each(|index| self.set_minor(index, 0));
    }

    /// The index of the minor that covers `addr`.
    #[inline]
    pub fn index(&self, addr: LocalAddr) -> u32 {
        ((addr.0 - self.base.0) / SECTOR) as u32 >> self.format.sectors_per_minor.ilog2()
    }

    #[inline]
    pub fn minor(&self, index: u32) -> u32 {
        self.get(self.minor_offset(index), self.format.minor_field)
    }

    #[inline]
    pub fn set_minor(&mut self, index: u32, value: u32) {
        self.set(self.minor_offset(index), self.format.minor_field, value);
    }

    pub fn any_minor(&self) -> bool {
        (0..self.format.minors).any(|index| self.minor(index) != 0)
    }

    /// Takes the major and the minors of a group with the same format.
    pub fn copy_from(&mut self, other: &Self) {
        self.reset(other.major());
        (0..self.format.minors).for_each(|index| self.set_minor(index, other.minor(index)));
    }

    /// Whether advancing these minors would overflow one.
    #[inline]
    pub fn would_overflow(&self, mut indices: Range<u32>) -> bool {
        indices.any(|index| (self.minor(index) + 1) >> self.format.minor_bits != 0)
    }

    /// The major and the minor that go into a sector's IV.
    #[inline]
    pub fn version(&self, addr: LocalAddr) -> (u32, u16) {
        let (major, minor) = (self.major(), self.minor(self.index(addr)));
        if self.format.is_collapsed() {
            (major << self.format.minor_bits | minor, 0)
        } else {
            (major, minor as u16)
        }
    }

    #[inline]
    fn minor_offset(&self, index: u32) -> u32 {
        self.format.tag_bits + MAJOR_BITS + index * self.format.minor_field
    }

    #[inline]
    fn get(&self, offset: u32, bits: u32) -> u32 {
        units::bits::get(&self.sector, self.first_bit + offset, bits) as u32
    }

    #[inline]
    fn set(&mut self, offset: u32, bits: u32, value: u32) {
        units::bits::set(&mut self.sector, self.first_bit + offset, bits, value.into());
    }
}
