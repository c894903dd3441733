//! The column command that each busy bank wants next, in the order in which they become ready.

use super::Direction;
use crate::Ticks;

pub const MOST_BANKS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub ready: Ticks,
    pub bank: u8,
    pub group: u8,
    pub direction: Direction,
}

/// A ring, since commands mostly join at the back and leave near the front.
#[derive(Clone, Debug)]
pub struct Columns {
    first: usize,
    len: usize,
    ring: [Column; MOST_BANKS],
}

impl Default for Columns {
    fn default() -> Self {
        let unused = Column { ready: 0, bank: 0, group: 0, direction: Direction::Read };
        Self { first: 0, len: 0, ring: [unused; _] }
    }
}

impl Columns {
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Column> {
        (0..self.len).map(|place| self.ring[self.index(place)])
    }

    #[inline(always)]
    pub fn insert(&mut self, column: Column) {
        let mut place = self.len;
        while place > 0 && self.ring[self.index(place - 1)].ready > column.ready {
            self.ring[self.index(place)] = self.ring[self.index(place - 1)];
            place -= 1;
        }
        self.ring[self.index(place)] = column;
        self.len += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, place: usize) -> Column {
        let column = self.ring[self.index(place)];
        for place in (0..place).rev() {
            self.ring[self.index(place + 1)] = self.ring[self.index(place)];
        }
        self.len -= 1;
        self.first = if self.len == 0 { 0 } else { self.index(1) };
        column
    }

    #[inline(always)]
    fn index(&self, place: usize) -> usize {
        (self.first + place) % MOST_BANKS
    }
}
