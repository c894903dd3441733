//! A warp's record is a list of runs: consecutive instructions of its kernel's [`Code`], and then
//! one thing that the code alone does not tell. `docs/trace-format.md` lays out the bytes.

use crate::encoder::{EncodedLines, Encoder};
use crate::step::{Access, AccessKind, Barrier, Space};
use crate::{Flag, OpClass, flags, varint};

/// Records one warp. Instructions are named by their place in the code.
#[derive(Default)]
pub struct RunRecorder {
    encoder: Encoder,
    /// The first instruction that has run but is not yet recorded.
    start: u32,
    /// Where a reader takes the next run to start, unless it is told.
    expected: u32,
    replays: u64,
}

/// A place in a warp's record.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    position: (usize, u64),
    start: u32,
    expected: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    pub start: u32,
    pub end: u32,
    pub ending: RunEnding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunEnding {
    Nothing,
    /// The instruction at the run's end counts as this class, with so many turns at the banks.
    OnChip(OpClass, u32),
    /// The instruction at the run's end accesses the lines that follow.
    Access(AccessKind, Space),
    Barrier(Barrier),
    Fence,
    /// Makes a group of the asynchronous copies that are in none.
    CommitCopies,
    /// Waits for all but so many of the newest groups.
    AwaitCopies(u8),
    /// For so many nanoseconds.
    Sleep(u32),
    /// Adds to the counts of the flags that follow.
    Signal,
    /// Waits until the flags that follow have their counts.
    Await,
    Exit,
}

const JUMPS: u8 = 1 << 4;
const LENGTH_SHIFT: u8 = 5;
/// In place of a length, this says that a varint follows.
const LONG: u32 = 7;
const MOST_PASSES: u32 = 1 << 12;
/// The longest that PTX allows.
pub const LONGEST_SLEEP_NANOSECONDS: u32 = 1_000_000;

impl RunRecorder {
    /// Starts a new warp.
    pub fn reset(&mut self) {
        self.encoder.clear();
        self.start = 0;
        self.expected = 0;
        self.replays = 0;
    }

    /// The further turns that its accesses have needed at the banks.
    #[inline(always)]
    pub fn replays(&self) -> u64 {
        self.replays
    }

    /// The warp goes on from this instruction.
    #[inline(always)]
    pub fn begin(&mut self, first: u32) {
        self.start = first;
    }

    /// Records the instructions before `end`.
    #[inline(always)]
    pub fn reach(&mut self, end: u32) {
        if self.start < end {
            self.record(Run { start: self.start, end, ending: RunEnding::Nothing });
        }
    }

    /// Records up to an instruction that counts as `class`, and needs `passes` turns at the banks.
    #[inline(always)]
    pub fn on_chip(&mut self, at: u32, class: OpClass, passes: u32) {
        self.replays += u64::from(passes.saturating_sub(1));
        self.record_through(at, RunEnding::OnChip(class, passes.min(MOST_PASSES)));
    }

    /// Records up to a global or local access, with each of its lines moved up by `origin` lines.
    #[inline(always)]
    pub fn access(
        &mut self,
        at: u32,
        (kind, space): (AccessKind, Space),
        (lines, origin): (&EncodedLines, u64),
    ) {
        self.record_through(at, RunEnding::Access(kind, space));
        self.encoder.push_lines(lines, origin);
    }

    /// Records an ending that is no instruction of its own, after all that has been recorded.
    pub fn mark(&mut self, ending: RunEnding) {
        self.record(Run { start: self.expected, end: self.expected, ending });
    }

    /// As [`Self::mark`], for a signal or a wait. With no flags it does nothing.
    pub fn mark_flags(&mut self, ending: RunEnding, flags: &[(Flag, u32)]) {
        if !flags.is_empty() {
            self.mark(ending);
            self.encoder.push_bytes(&flags::encode(flags));
        }
    }

    /// It is good until [`Self::take_bytes`].
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { position: self.encoder.position(), start: self.start, expected: self.expected }
    }

    /// Forgets what has been recorded since.
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        self.encoder.rewind(checkpoint.position);
        self.start = checkpoint.start;
        self.expected = checkpoint.expected;
    }

    /// The runs so far, encoded.
    pub fn bytes(&self) -> &[u8] {
        self.encoder.bytes()
    }

    /// Hands over the runs so far. The rest continue them.
    pub fn take_bytes(&mut self) -> Vec<u8> {
        self.encoder.take_bytes()
    }

    /// An instruction whose lanes reach several spaces is recorded once for each.
    #[inline(always)]
    fn record_through(&mut self, end: u32, ending: RunEnding) {
        let start = std::mem::replace(&mut self.start, end + 1).min(end);
        self.record(Run { start, end, ending });
    }

    #[inline(always)]
    fn record(&mut self, run: Run) {
        let jumps = std::mem::replace(&mut self.expected, run.next()) != run.start;
        let length = run.end - run.start;
        let tag = (length.min(LONG) as u8) << LENGTH_SHIFT | (JUMPS * u8::from(jumps));
        self.encoder.append(
            #[inline(always)]
            |record| {
                record.put([tag | run.ending.code()], 1);
                if jumps {
                    record.varint(run.start.into());
                }
                if length >= LONG {
                    record.varint(length.into());
                }
                match run.ending {
                    RunEnding::OnChip(class, passes) => {
                        record.put([class as u8], 1);
                        record.varint(passes.into());
                    }
                    RunEnding::Access(kind, space) => {
                        record.put([Access { kind, space, slot: 0 }.encode()], 1);
                    }
                    RunEnding::Barrier(barrier) => record.put(barrier.encode(), 2),
                    RunEnding::AwaitCopies(pending) => record.put([pending], 1),
                    RunEnding::Sleep(nanoseconds) => record.varint(nanoseconds.into()),
                    _ => {}
                }
            },
        );
    }
}

impl Run {
    /// The instruction after it.
    #[inline(always)]
    pub fn next(self) -> u32 {
        self.end + u32::from(matches!(self.ending, RunEnding::OnChip(..) | RunEnding::Access(..)))
    }

    /// Gives `None` if it is malformed, or leaves a code of so many instructions.
    #[inline(always)]
    pub fn take(bytes: &mut &[u8], expected: u32, instructions: usize) -> Option<Self> {
        let number = |bytes: &mut &[u8], most: u32| {
            varint::take(bytes).filter(|&value| value <= most.into()).map(|value| value as u32)
        };
        let tag = varint::take_byte(bytes)?;
        let start = if tag & JUMPS == 0 { expected } else { number(bytes, instructions as u32)? };
        let length = match u32::from(tag >> LENGTH_SHIFT) {
            LONG => number(bytes, instructions as u32)?,
            short => short,
        };
        let ending = match tag & 15 {
            0 => RunEnding::Nothing,
            1 => {
                let class = *OpClass::ALL.get(usize::from(varint::take_byte(bytes)?))?;
                RunEnding::OnChip(class, number(bytes, MOST_PASSES)?)
            }
            2 => {
                let Access { kind, space, .. } = Access::decode(varint::take_byte(bytes)?);
                RunEnding::Access(kind, space)
            }
            3 => RunEnding::Barrier(Barrier::take(bytes)?),
            4 => RunEnding::Fence,
            5 => RunEnding::Exit,
            6 => RunEnding::CommitCopies,
            7 => RunEnding::AwaitCopies(varint::take_byte(bytes)?),
            8 => RunEnding::Sleep(number(bytes, LONGEST_SLEEP_NANOSECONDS)?),
            9 => RunEnding::Signal,
            10 => RunEnding::Await,
            _ => return None,
        };
        Some(Self { start, end: start + length, ending })
            .filter(|run| run.next() as usize <= instructions)
    }
}

impl RunEnding {
    #[inline(always)]
    fn code(self) -> u8 {
        match self {
            Self::Nothing => 0,
            Self::OnChip(..) => 1,
            Self::Access(..) => 2,
            Self::Barrier(_) => 3,
            Self::Fence => 4,
            Self::Exit => 5,
            Self::CommitCopies => 6,
            Self::AwaitCopies(_) => 7,
            Self::Sleep(_) => 8,
            Self::Signal => 9,
            Self::Await => 10,
        }
    }
}
