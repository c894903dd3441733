//! What one warp is doing, and what it waits for.

use engine::prefetch;
use trace::{LOAD_SLOTS, Op, WarpCursor};
use units::{Cycles, VirtAddr, set_bits};

/// All before its slots fills one line of the host's cache.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Warp {
    pub cursor: WarpCursor,
    /// What it does once its arithmetic is over.
    pub op: Op,
    /// When the arithmetic is over, if the warp is waiting for memory as well.
    pub parked: Option<Cycles>,
    /// The slots whose loads are not all answered.
    unanswered: u32,
    stores: u32,
    slots: [Slot; LOAD_SLOTS],
    pub local_memory: VirtAddr,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    sectors_due: u32,
    /// When the sectors that hit in L1 can be used.
    ready: Cycles,
}

impl Default for Warp {
    fn default() -> Self {
        let (cursor, slots, local_memory) = Default::default();
        Self { cursor, op: Op::Exit, parked: None, unanswered: 0, stores: 0, slots, local_memory }
    }
}

impl Warp {
    #[inline]
    pub fn prefetch(&self, slot: u8) {
        prefetch(&self.stores);
        prefetch(&self.slot(slot).ready);
    }

    /// Notes more sectors that a load, or with `None` a store, must be answered for.
    #[inline]
    pub fn expect(&mut self, slot: Option<u8>, sectors: u32) {
        match slot {
            Some(slot) => {
                self.slot_mut(slot).sectors_due += sectors;
                self.unanswered |= u32::from(sectors > 0) << slot;
            }
            None => self.stores += sectors,
        }
    }

    /// The reverse. Gives when the warp may go on, if it was waiting for just this.
    #[inline]
    pub fn answer(&mut self, slot: Option<u8>, sectors: u32, now: Cycles) -> Option<Cycles> {
        let due = slot.map_or(self.stores, |slot| self.slot(slot).sectors_due) - sectors;
        match slot {
            Some(slot) => {
                self.slot_mut(slot).sectors_due = due;
                self.unanswered &= !(u32::from(due == 0) << slot);
            }
            None => self.stores = due,
        }
        let unblocked = self.unblocked(self.parked.filter(|_| due == 0)?.max(now))?;
        self.parked = None;
        Some(unblocked)
    }

    /// Notes when part of a load can be used.
    #[inline]
    pub fn ready_at(&mut self, slot: u8, time: Cycles) {
        let ready = &mut self.slot_mut(slot).ready;
        *ready = time.max(*ready);
    }

    /// When memory lets the next operation happen, if that is known yet.
    #[inline]
    pub fn unblocked(&self, from: Cycles) -> Option<Cycles> {
        let slots = match self.op {
            Op::Use(slots) => slots,
            Op::Fence | Op::Exit if self.stores > 0 || self.unanswered != 0 => return None,
            _ => return Some(from),
        };
        let ready = |slot: usize| self.slot(slot as u8).ready;
        (slots & self.unanswered == 0).then(|| set_bits(slots).map(ready).fold(from, Cycles::max))
    }

    #[inline]
    fn slot(&self, slot: u8) -> &Slot {
        &self.slots[usize::from(slot) % LOAD_SLOTS]
    }

    #[inline]
    fn slot_mut(&mut self, slot: u8) -> &mut Slot {
        &mut self.slots[usize::from(slot) % LOAD_SLOTS]
    }
}
