//! Follows values through ChampSim's registers and through memory, back to the loads that gave them.

use crate::pmem::LINE;
use arrayvec::ArrayVec;

pub struct Instruction<'a> {
    pub reads: &'a [u8],
    pub writes: &'a [u8],
    pub loads: ArrayVec<u64, 4>,
    pub stores: ArrayVec<u64, 4>,
}

/// A value's *source* is the latest access that may have missed, of those that it was computed from.
/// An event waits for one access only, so a later hit must not hide a miss. Instructions count from
/// 1, so 0 stands for none.
pub struct Dependences {
    instruction: u64,
    registers: [u64; 256],
    /// Direct-mapped by address.
    stores: Vec<Store>,
    /// The lines that any L1 would hold, direct-mapped, each with the instruction that fetched it.
    lines: [(u64, u64); RECENT_LINES],
}

#[derive(Clone, Copy, Default)]
struct Store {
    address: u64,
    instruction: u64,
    source: u64,
}

const NO_REGISTER: u8 = 0;
const STACK_POINTER: u8 = 6;
const INSTRUCTION_POINTER: u8 = 26;
/// The largest `core.window`. Nothing waits for a load that is further back.
const FURTHEST: u64 = 4096;
/// A store this recent is taken to be in the store queue or L1, so a load of it cannot miss.
const RECENT: u64 = 512;
const STORE_PLACES: usize = 1021;
/// 16 KiB, as in pmtrace.
const RECENT_LINES: usize = 256;

impl Default for Dependences {
    fn default() -> Self {
        Self {
            instruction: 0,
            registers: [0; 256],
            stores: vec![Store::default(); STORE_PLACES],
            lines: [(u64::MAX, 0); RECENT_LINES],
        }
    }
}

impl Dependences {
    /// Gives the instructions back to the load that the next instruction's accesses wait for, or 0.
    ///
    /// A record does not say which registers form an address, so all count, as in ChampSim.
    #[inline]
    pub fn follow(&mut self, instruction: &Instruction) -> u32 {
        self.instruction += 1;
        let read = instruction.reads.iter().map(|&register| self.registers[usize::from(register)]);
        let operands = read.max().unwrap_or(0);
        let loaded = instruction.loads.iter().map(|&address| self.loaded(address));
        let source = loaded.fold(operands, u64::max);
        let has_access = !(instruction.loads.is_empty() && instruction.stores.is_empty());
        for &register in instruction.writes {
            match register {
                NO_REGISTER | INSTRUCTION_POINTER => {}
                // A push, a pop, a call or a return moves it by a constant.
                STACK_POINTER if has_access => {}
                _ => self.registers[usize::from(register)] = source,
            }
        }
        for &address in &instruction.stores {
            self.fetcher(address);
            self.stores[place(address)] = Store { address, instruction: self.instruction, source };
        }
        let distance = self.instruction - operands;
        if operands > 0 && distance < FURTHEST { distance as u32 } else { 0 }
    }

    /// The source of the value that the current instruction loads.
    #[inline]
    fn loaded(&mut self, address: u64) -> u64 {
        let fetcher = self.fetcher(address);
        let store = self.stores[place(address)];
        let is_forwarded =
            store.address == address && self.instruction - store.instruction <= RECENT;
        if is_forwarded { store.source } else { fetcher }
    }

    /// The instruction that fetched an address's line, which may be the current one.
    #[inline]
    fn fetcher(&mut self, address: u64) -> u64 {
        let line = address / LINE;
        let recent = &mut self.lines[line as usize % RECENT_LINES];
        if recent.0 != line {
            *recent = (line, self.instruction);
        }
        recent.1
    }
}

#[inline]
fn place(address: u64) -> usize {
    (address % STORE_PLACES as u64) as usize
}
