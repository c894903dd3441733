//! When each of one SM's warps performs its next operation.
//!
//! A reply is known for L2's latency before it arrives. So an SM can run that far ahead of the rest
//! of the machine in one go, while the host's cache holds its state.

use units::Cycles;

#[derive(Clone)]
pub struct Agenda {
    /// The wheel holds the warps that are due from `now` and before `horizon`.
    now: Cycles,
    horizon: Cycles,
    /// The first time in the wheel, and of those that are `later`.
    first: Cycles,
    first_later: Cycles,
    occupied: [u64; LONGEST_WINDOW / 64],
    later: Vec<(Cycles, u8)>,
    /// The last warp of each cycle. They form a ring, so the first follows it.
    wheel: [u8; LONGEST_WINDOW],
    next: [u8; 256],
}

pub const LONGEST_WINDOW: usize = 256;
pub const NEVER: Cycles = Cycles(u64::MAX);

impl Default for Agenda {
    fn default() -> Self {
        Self {
            now: Cycles(0),
            horizon: Cycles(0),
            first: NEVER,
            first_later: NEVER,
            occupied: [0; _],
            later: Vec::new(),
            wheel: [0; _],
            next: [0; _],
        }
    }
}

impl Agenda {
    /// How far the SM has run.
    #[inline(always)]
    pub fn now(&self) -> Cycles {
        self.now
    }

    #[inline(always)]
    pub fn reach(&mut self, time: Cycles) -> Cycles {
        self.now = self.now.max(time);
        self.now
    }

    /// Takes in the warps that are due before `horizon`, and shows each to `prepare`.
    #[inline(always)]
    pub fn open(&mut self, horizon: Cycles, prepare: impl Fn(u8)) {
        self.horizon = horizon;
        if self.first_later >= horizon {
            return;
        }
        self.first_later = NEVER;
        let mut kept = 0;
        for index in 0..self.later.len() {
            let (time, warp) = self.later[index];
            if time < horizon {
                prepare(warp);
                self.enter(time, warp);
            } else {
                self.first_later = self.first_later.min(time);
                self.later[kept] = (time, warp);
                kept += 1;
            }
        }
        self.later.truncate(kept);
    }

    /// The time cannot be past. Warps of one cycle come out in the order that they went in.
    #[inline(always)]
    pub fn push(&mut self, time: Cycles, warp: u8) {
        if time < self.horizon {
            self.enter(time, warp);
        } else {
            self.first_later = self.first_later.min(time);
            self.later.push((time, warp));
        }
    }

    /// When the next warp within the horizon is due.
    #[inline(always)]
    pub fn first(&self) -> Cycles {
        self.first
    }

    /// When any is.
    #[inline]
    pub fn due(&self) -> Cycles {
        self.first.min(self.first_later)
    }

    /// Goes on to the [`Self::first`] warp.
    #[inline(always)]
    pub fn pop(&mut self) -> u8 {
        self.now = self.first;
        let place = self.now.0 as usize % LONGEST_WINDOW;
        let last = usize::from(self.wheel[place]);
        let warp = self.next[last];
        self.next[last] = self.next[usize::from(warp)];
        if usize::from(warp) == last {
            self.occupied[place / 64] &= !(1 << (place % 64));
            self.first = self.search();
        }
        warp
    }

    #[inline(always)]
    fn enter(&mut self, time: Cycles, warp: u8) {
        let place = time.0 as usize % LONGEST_WINDOW;
        let is_occupied = self.occupied[place / 64] >> (place % 64) & 1 != 0;
        let last = std::mem::replace(&mut self.wheel[place], warp);
        let last = usize::from(if is_occupied { last } else { warp });
        self.next[usize::from(warp)] = self.next[last];
        self.next[last] = warp;
        self.occupied[place / 64] |= 1 << (place % 64);
        self.first = self.first.min(time);
    }

    #[inline(always)]
    fn search(&self) -> Cycles {
        let mut time = self.now.0;
        while time < self.horizon.0 {
            match self.occupied[time as usize % LONGEST_WINDOW / 64] >> (time % 64) {
                0 => time = (time / 64 + 1) * 64,
                bits => return Cycles(time + u64::from(bits.trailing_zeros())),
            }
        }
        NEVER
    }
}
