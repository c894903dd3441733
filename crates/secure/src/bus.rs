//! The one way off chip. Each access is timed, counted and shown to the auditor.

use crate::{Ciphertext, Suite};
use arrayvec::ArrayVec;
use audit::{Auditor, Content, Payload};
use engine::{Direction, Planner, Task};
use std::ops::Range;
use units::{CHUNK, LocalAddr, Location, SECTOR};

/// Something for each sector of a [`Span`].
pub type Run<T> = ArrayVec<T, { (CHUNK / SECTOR) as usize }>;

/// Consecutive sectors within one chunk.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub at: Location,
    pub sectors: u8,
}

/// Why bytes move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Data,
    Mapping,
    Counter,
    Mac,
    Tree,
    /// Data that moves only because it shares a counter, a MAC or a sector with other data.
    Reencryption,
}

/// Sectors moved, for each channel, class and direction.
#[derive(Clone, Debug)]
pub struct Traffic(Vec<[[u64; 2]; Class::ALL.len()]>);

/// A deliberate defect, with which tests show that attacks and the oracle can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weakness {
    NoTree,
    MacWithoutAddress,
    SkippedIncrement,
    /// Receivers on a link accept any tag.
    UncheckedTags,
}

/// What a machine's memory controllers share.
#[derive(Clone)]
pub struct OffChip<S> {
    pub suite: S,
    pub auditor: Auditor,
    pub traffic: Traffic,
    pub weakness: Option<Weakness>,
    /// The counter overflows in all partitions.
    pub overflows: u64,
    /// Set while the machine is only being warmed. There is then no data, and no task takes time.
    pub is_untimed: bool,
}

pub struct Bus<'a, S> {
    pub off_chip: &'a mut OffChip<S>,
    pub plan: &'a mut dyn Planner,
    /// No read starts before this ends. It holds back reads that depend on an earlier answer.
    pub start: Task,
}

impl Span {
    pub fn sector(at: Location) -> Self {
        Self { at, sectors: 1 }
    }

    pub fn chunk(at: Location) -> Self {
        Self { at, sectors: (CHUNK / SECTOR) as u8 }
    }

    /// The spans that cover a range of sectors, counted from `base`.
    pub fn covering(base: Location, sectors: Range<u64>) -> impl Iterator<Item = Self> {
        let mut at = base + sectors.start * SECTOR;
        let end = base + sectors.end * SECTOR;
        std::iter::from_fn(move || {
            let bytes = (CHUNK - at.addr.offset(CHUNK)).min(end.addr.0.checked_sub(at.addr.0)?);
            let span = Self { at, sectors: (bytes / SECTOR) as u8 };
            at = at + bytes;
            (bytes > 0).then_some(span)
        })
    }

    /// Widens it to multiples of `unit` bytes, which is at most a chunk.
    #[inline]
    pub fn aligned(self, unit: u64) -> Self {
        let mask = unit - 1;
        let start = self.at.addr.0 & !mask;
        let end = (self.end().addr.0 + mask) & !mask;
        let at = Location { addr: LocalAddr(start), ..self.at };
        Self { at, sectors: ((end - start) / SECTOR) as u8 }
    }

    /// The parts of a wider span that lie before this one, and after it.
    pub fn rest_of(self, wider: Self) -> [Self; 2] {
        let between = |at: Location, end: Location| Self {
            at,
            sectors: ((end.addr.0 - at.addr.0) / SECTOR) as u8,
        };
        [between(wider.at, self.at), between(self.end(), wider.end())]
    }

    #[inline]
    pub fn end(self) -> Location {
        self.at + u64::from(self.bytes())
    }

    pub fn locations(self) -> impl Iterator<Item = Location> {
        (0..u64::from(self.sectors)).map(move |index| self.at + index * SECTOR)
    }

    pub fn bytes(self) -> u32 {
        u32::from(self.sectors) * SECTOR as u32
    }
}

impl Class {
    pub const ALL: [Self; 6] =
        [Self::Data, Self::Mapping, Self::Counter, Self::Mac, Self::Tree, Self::Reencryption];
    /// Those that exist only for protection.
    pub const SECURITY: [Self; 4] = [Self::Counter, Self::Mac, Self::Tree, Self::Reencryption];

    pub fn name(self) -> &'static str {
        if self == Self::Reencryption { "reencryption" } else { self.content().name() }
    }

    pub(crate) fn content(self) -> Content {
        match self {
            Self::Data | Self::Reencryption => Content::Data,
            Self::Mapping => Content::Mapping,
            Self::Counter => Content::Counter,
            Self::Mac => Content::Mac,
            Self::Tree => Content::Tree,
        }
    }
}

impl Traffic {
    pub fn new(channels: usize) -> Self {
        Self(vec![Default::default(); channels])
    }

    #[doc(hidden)]
    pub fn raw_counts(&mut self) -> &mut [u64] {
        self.0.as_flattened_mut().as_flattened_mut()
    }

    /// Bytes read and bytes written.
    pub fn bytes(&self, channels: Range<usize>, classes: &[Class]) -> [u64; 2] {
        let counts = || {
            self.0[channels.clone()]
                .iter()
                .flat_map(|all| classes.iter().map(|&class| all[class as usize]))
        };
        [0, 1].map(|direction| counts().map(|sectors| sectors[direction] * SECTOR).sum())
    }
}

impl<'a, S: Suite> Bus<'a, S> {
    #[inline]
    pub fn new(off_chip: &'a mut OffChip<S>, plan: &'a mut dyn Planner) -> Self {
        Self { off_chip, plan, start: Task::DONE }
    }

    /// Reads sectors. One that was never written holds what `initial` computes for it.
    #[inline]
    pub fn read<P: Payload>(
        &mut self,
        span: Span,
        class: Class,
        after: Task,
        initial: impl Fn(&S, Location) -> P,
    ) -> (Run<P>, Task) {
        let after = self.plan.both(self.start, after);
        let OffChip { suite, auditor, .. } = self.off_chip;
        let values =
            span.locations().map(|at| auditor.read(at, class.content(), || initial(suite, at)));
        (values.collect(), self.transfer(span, class, Direction::Read, after))
    }

    #[inline]
    pub fn write<P: Payload>(
        &mut self,
        at: Location,
        values: impl Iterator<Item = P>,
        class: Class,
        after: Task,
    ) -> Task {
        let mut span = Span { at, sectors: 0 };
        for value in values {
            self.off_chip.auditor.write(at + span.bytes().into(), class.content(), &value);
            span.sectors += 1;
        }
        self.transfer(span, class, Direction::Write, after)
    }

    #[inline(always)]
    pub fn read_ciphertext(
        &mut self,
        span: Span,
        class: Class,
        untouched: impl Fn(&S, Location) -> Ciphertext<S>,
    ) -> (Run<Ciphertext<S>>, Task) {
        let OffChip { suite, auditor, .. } = self.off_chip;
        let value = |at| Ciphertext(auditor.read(at, class.content(), || untouched(suite, at).0));
        let values = span.locations().map(value).collect();
        (values, self.transfer(span, class, Direction::Read, self.start))
    }

    pub fn write_ciphertext(
        &mut self,
        at: Location,
        values: &[Ciphertext<S>],
        class: Class,
        after: Task,
    ) -> Task {
        self.write(at, values.iter().map(|value| value.0), class, after)
    }

    /// Times and counts an access without touching any bytes.
    #[inline]
    pub fn transfer(
        &mut self,
        span: Span,
        class: Class,
        direction: Direction,
        after: Task,
    ) -> Task {
        self.off_chip.traffic.0[usize::from(span.at.channel.0)][class as usize]
            [direction as usize] += u64::from(span.sectors);
        self.plan.access(span.at, span.sectors, direction, after)
    }

    #[inline]
    pub fn check(&mut self, passed: bool, check: &str, at: Location) {
        if !passed {
            self.off_chip.auditor.alarm(check, at);
        }
    }

    #[inline]
    pub fn has(&self, weakness: Weakness) -> bool {
        self.off_chip.weakness == Some(weakness)
    }
}
