//! Which cycles of some units are booked. SMs run ahead in turn, so bookings come in no order.

use units::Cycles;

#[derive(Clone)]
pub struct Calendar {
    units: usize,
    /// A bit for each cycle that is booked. Each row is 64 cycles, with a word for each unit.
    booked: Vec<u64>,
    first_row: u64,
}

const ROW: u64 = u64::BITS as u64;

impl Calendar {
    pub fn new(units: usize) -> Self {
        Self { units, booked: Vec::new(), first_row: 0 }
    }

    /// Books a unit's first free cycles from a time, which cannot be before `now`. Gives where they
    /// would start if they had no gaps.
    #[inline(always)]
    pub fn book(&mut self, now: Cycles, unit: usize, from: Cycles, cycles: u32) -> Cycles {
        let together = self.book_together(unit, from.0, cycles.into());
        Cycles(together.unwrap_or_else(|| self.book_apart(now, unit, from.0, cycles.into())))
    }

    /// The common case: the first gap is wide enough, and in the same row.
    #[inline(always)]
    fn book_together(&mut self, unit: usize, from: u64, cycles: u64) -> Option<u64> {
        let word = self.word(unit, from)?;
        let wait = u64::from((*word >> (from % ROW)).trailing_ones());
        let first = from % ROW + wait;
        let wanted = (first + cycles < ROW).then(|| ((1 << cycles) - 1) << first)?;
        (*word & wanted == 0).then(|| {
            *word |= wanted;
            from + wait
        })
    }

    #[inline(never)]
    fn book_apart(&mut self, now: Cycles, unit: usize, mut next: u64, cycles: u64) -> u64 {
        let mut left = cycles;
        loop {
            let Some(word) = self.word(unit, next) else {
                self.extend(now, next);
                continue;
            };
            let row = next / ROW * ROW;
            let mut free = !*word & u64::MAX << (next % ROW);
            while free != 0 {
                let first = free & free.wrapping_neg();
                *word |= first;
                free ^= first;
                left -= 1;
                if left == 0 {
                    return row + u64::from(first.trailing_zeros()) + 1 - cycles;
                }
            }
            next = row + ROW;
        }
    }

    #[inline(always)]
    fn word(&mut self, unit: usize, cycle: u64) -> Option<&mut u64> {
        self.booked.get_mut((cycle / ROW - self.first_row) as usize * self.units + unit)
    }

    /// Forgets the past, and makes room for twice as far ahead as a cycle lies.
    #[cold]
    fn extend(&mut self, now: Cycles, cycle: u64) {
        let past = (now.0 / ROW - self.first_row) as usize * self.units;
        self.booked.drain(..past.min(self.booked.len()));
        self.first_row = now.0 / ROW;
        let rows = 2 * (cycle / ROW - self.first_row + 2);
        self.booked.resize(rows as usize * self.units, 0);
    }
}

#[test]
fn a_booking_fills_the_gaps_that_earlier_ones_leave() {
    let mut calendar = Calendar::new(2);
    let bookings = [(0, 62, 4), (0, 0, 4), (0, 60, 4), (1, 60, 200), (0, 9000, 1), (0, 60, 1)];
    let starts =
        bookings.map(|(unit, from, cycles)| calendar.book(Cycles(0), unit, Cycles(from), cycles).0);
    assert_eq!(starts, [62, 0, 68 - 4, 60, 9000, 68]);
}
