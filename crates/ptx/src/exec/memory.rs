//! The state spaces as byte arrays, and the checks that keep threads inside them.

use super::Launch;
use crate::program::{LaneFault, Outcome};
use crate::registers::{Lanes, Mask};
use crate::types::StateSpace;
use std::collections::BTreeMap;
use std::ops::Range;
use units::set_bits;

/// The memory that a kernel may touch.
pub struct GlobalMemory<'a> {
    base: u64,
    bytes: &'a mut [u8],
    allocations: &'a BTreeMap<u64, u64>,
    host: Vec<HostRange<'a>>,
    /// The length of each allocation that was touched, by its start.
    touched: BTreeMap<u64, u64>,
    /// The last allocations that were hit.
    recent: [Range<u64>; 8],
    turn: usize,
}

/// The host's own memory, which kernels reach at its own address once it is registered.
pub struct HostRange<'a> {
    pub start: u64,
    pub bytes: &'a mut [u8],
    /// Its address in the trace.
    pub stand_in: u64,
}

/// The driver maps device memory in pages of this size, and packs small allocations into them.
/// Ours lie elsewhere in their pages than a GPU's, so anything this near to one may be mapped.
const MAPPING_BYTES: u64 = 2 << 20;
/// CUDA's default for a thread's stack, and the most that a kernel's parameters could once take.
const STACK_BYTES: u64 = 1 << 10;
const PARAMETER_BYTES: u64 = 4 << 10;

/// The spaces that one warp can reach.
pub(super) struct Spaces<'s, 'l, 'm> {
    pub launch: &'s mut Launch<'l, 'm>,
    pub shared: &'s mut [u8],
    /// Each lane's stack in turn.
    pub local: &'s mut [u8],
}

impl<'a> GlobalMemory<'a> {
    /// `bytes` start at address `base`. `allocations` gives the length at each start within them.
    pub fn new(base: u64, bytes: &'a mut [u8], allocations: &'a BTreeMap<u64, u64>) -> Self {
        let (host, touched, recent) = Default::default();
        Self { base, bytes, allocations, host, touched, recent, turn: 0 }
    }

    pub fn with_host(self, host: Vec<HostRange<'a>>) -> Self {
        Self { host, ..self }
    }

    /// The total length of the allocations that were touched.
    pub fn footprint(&self) -> u64 {
        self.touched.values().sum()
    }

    /// What the trace holds for an address that has passed its check.
    #[inline(always)]
    pub(super) fn recorded(&self, addr: u64) -> u64 {
        let host = self.on_host(addr).map(|index| &self.host[index]);
        host.map_or(addr, |range| range.stand_in + (addr - range.start))
    }

    #[inline(always)]
    fn on_host(&self, addr: u64) -> Option<usize> {
        let holds =
            |range: &HostRange<'_>| addr.wrapping_sub(range.start) < range.bytes.len() as u64;
        self.host.iter().position(holds)
    }

    /// The bytes among which an address lies, and the address of the first.
    #[inline(always)]
    fn around(&mut self, addr: u64) -> (&mut [u8], u64) {
        match self.on_host(addr) {
            Some(index) => {
                let range = &mut self.host[index];
                (range.bytes, range.start)
            }
            None => (self.bytes, self.base),
        }
    }

    /// Whether the bytes from `first` to `last` lie in one allocation.
    #[inline(always)]
    fn holds(&mut self, first: u64, last: u64) -> bool {
        let covers = |range: &Range<u64>| range.start <= first && last < range.end;
        self.recent.iter().any(covers) || self.look_up(first, last)
    }

    #[cold]
    fn look_up(&mut self, first: u64, last: u64) -> bool {
        let host = self.on_host(first).map(|index| &self.host[index]);
        let host = host.map(|range| range.start..range.start + range.bytes.len() as u64);
        let found = host.or_else(|| self.before(first)).filter(|range| last < range.end);
        let Some(range) = found else { return false };
        self.touched.insert(range.start, range.end - range.start);
        self.turn = (self.turn + 1) % self.recent.len();
        self.recent[self.turn] = range;
        true
    }

    fn before(&self, addr: u64) -> Option<Range<u64>> {
        self.allocations.range(..=addr).next_back().map(|(&start, &bytes)| start..start + bytes)
    }

    fn is_near_an_allocation(&self, addr: u64) -> bool {
        let before = self.before(addr.saturating_add(MAPPING_BYTES));
        before.is_some_and(|range| addr < range.end + MAPPING_BYTES)
    }

    fn describe(&self, addr: u64) -> String {
        let inside =
            addr.checked_sub(self.base).is_some_and(|offset| offset < self.bytes.len() as u64);
        match self.before(addr).filter(|_| inside) {
            Some(Range { start, end }) => format!(
                "offset {} from the allocation of {} bytes at {start:#x}",
                addr - start,
                end - start
            ),
            None => "not device memory".into(),
        }
    }
}

impl Spaces<'_, '_, '_> {
    /// If `length` bytes are there from `addr`: all the bytes from it on, and the distance between
    /// the lanes' own parts of them.
    #[inline(always)]
    pub fn span(
        &mut self,
        space: StateSpace,
        addr: u64,
        length: u32,
    ) -> Option<(&mut [u8], usize)> {
        self.holds(space, addr, addr.checked_add((length - 1).into())?).then_some(())?;
        let (bytes, base, stride) = self.storage(space, addr);
        Some((&mut bytes[(addr - base) as usize..], stride))
    }

    /// The lanes whose access is out of bounds.
    pub fn strays(
        &mut self,
        space: StateSpace,
        addrs: &Lanes<u64>,
        lanes: Mask,
        size: u64,
    ) -> Mask {
        let outside =
            |&lane: &usize| !self.holds(space, addrs[lane], addrs[lane].saturating_add(size - 1));
        set_bits(lanes).filter(outside).fold(0, |mask, lane| mask | 1 << lane)
    }

    /// Whether a GPU would have memory at an address that is out of bounds.
    pub fn is_mapped(&self, space: StateSpace, addr: u64) -> bool {
        let device = self.launch.grid.device;
        match space {
            StateSpace::Shared => {
                let end = (self.shared.len() as u64).next_multiple_of(device.shared_unit());
                addr < end
                    || u64::from((addr as u32).wrapping_neg()) <= device.reserved_shared_bytes()
            }
            StateSpace::Local | StateSpace::Frame => addr < STACK_BYTES,
            StateSpace::Param => addr < PARAMETER_BYTES,
            _ => self.launch.global.is_near_an_allocation(addr),
        }
    }

    /// The bytes of an access that has passed [`Self::check`].
    #[inline]
    pub fn checked(&mut self, space: StateSpace, lane: usize, addr: u64, size: u64) -> &mut [u8] {
        let (bytes, base, stride) = self.storage(space, addr);
        &mut bytes[(addr - base) as usize + lane * stride..][..size as usize]
    }

    /// Reads one value of up to eight bytes through a generic address.
    pub fn peek(&mut self, lane: usize, addr: u64, size: u64) -> Outcome<u64> {
        let (space, addr) = StateSpace::Generic.resolve(addr);
        self.check(space, lane, addr, size)?;
        Ok(read(self.checked(space, lane, addr, size), 0, size as usize))
    }

    /// A space's bytes, the address of the first, and the distance between the lanes' own parts.
    #[inline(always)]
    fn storage(&mut self, space: StateSpace, addr: u64) -> (&mut [u8], u64, usize) {
        let stack = self.launch.program.local_bytes as usize;
        match space {
            StateSpace::Shared => (self.shared, 0, 0),
            StateSpace::Local | StateSpace::Frame => (self.local, 0, stack),
            StateSpace::Param => (&mut self.launch.state.parameters, 0, 0),
            _ => {
                let (bytes, base) = self.launch.global.around(addr);
                (bytes, base, 0)
            }
        }
    }

    /// Whether the bytes from `first` to `last` are all there, and in one allocation.
    #[inline(always)]
    fn holds(&mut self, space: StateSpace, first: u64, last: u64) -> bool {
        match self.capacity(space) {
            Some(bytes) => last < bytes,
            None => self.launch.global.holds(first, last),
        }
    }

    #[inline(always)]
    fn capacity(&self, space: StateSpace) -> Option<u64> {
        match space {
            StateSpace::Shared => Some(self.shared.len() as u64),
            StateSpace::Local | StateSpace::Frame => Some(self.launch.program.local_bytes.into()),
            StateSpace::Param => Some(self.launch.state.parameters.len() as u64),
            _ => None,
        }
    }

    pub fn check(&mut self, space: StateSpace, lane: usize, addr: u64, size: u64) -> Outcome {
        let fault = |problem| Err(LaneFault { lane, problem });
        if !self.holds(space, addr, addr.saturating_add(size - 1)) {
            let place = match (space, self.capacity(space)) {
                (StateSpace::Shared, Some(bytes)) => format!("shared memory has {bytes} bytes"),
                (StateSpace::Param, Some(bytes)) => format!("the parameters have {bytes} bytes"),
                (_, Some(bytes)) => format!("local memory has {bytes} bytes"),
                (_, None) => self.launch.global.describe(addr),
            };
            return fault(format!(
                "out-of-bounds access of {size} bytes at address {addr:#x}: {place}"
            ));
        }
        if !addr.is_multiple_of(size) {
            return fault(format!("misaligned access of {size} bytes at address {addr:#x}"));
        }
        Ok(())
    }
}

#[inline(always)]
pub(super) fn read(bytes: &[u8], index: usize, size: usize) -> u64 {
    let mut value = [0; 8];
    value[..size].copy_from_slice(&bytes[index..index + size]);
    u64::from_le_bytes(value)
}

#[inline(always)]
pub(super) fn write(bytes: &mut [u8], index: usize, size: usize, value: u64) {
    bytes[index..index + size].copy_from_slice(&value.to_le_bytes()[..size]);
}
