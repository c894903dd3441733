//! A kernel and its callees, decoded once and ready to run.

use crate::Texture;
use crate::compute::Compute;
use crate::registers::{Extent, Mask, Reg, Registers};
use crate::types::{StateSpace, Type};
use std::ops::Range;
use trace::AccessKind;

#[derive(Default)]
pub struct Program {
    pub parameters: Vec<Parameter>,
    /// Static shared memory. The launch's dynamic part follows it.
    pub shared_bytes: u32,
    /// The stack of each thread.
    pub local_bytes: u32,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u64>,
    /// Whether it reads the number of SMs, or that of its own.
    pub counts_sms: bool,
    pub reads_clock: bool,
    /// Whether it may call `malloc`.
    pub uses_heap: bool,
    /// Whether it may call the device's runtime library, as a launch from a kernel does.
    pub calls_runtime: bool,
    pub(crate) code: Vec<Inst>,
    /// The same instructions, as a trace holds them.
    pub timings: std::sync::Arc<trace::Code>,
    /// The kernel comes first.
    pub(crate) routines: Vec<Routine>,
    pub(crate) registers: Extent,
    pub(crate) constants: Vec<(Reg, u64)>,
    pub(crate) specials: Vec<(Reg, Special)>,
    /// For each instruction, where it was written.
    pub(crate) places: Vec<crate::syntax::Place>,
    pub(crate) files: rustc_hash::FxHashMap<u32, String>,
}

/// Bytes in the kernel's parameters, or in a stack frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parameter {
    pub offset: u32,
    pub bytes: u32,
}

/// An index into [`Program::code`].
pub(crate) type Pc = u32;

/// Frames start on this boundary, which is the widest that an access needs.
pub(crate) const FRAME_ALIGN: u32 = 32;

pub(crate) struct Inst {
    pub action: Action,
    /// A predicate, and the value for which the instruction runs.
    pub guard: Option<(Reg, bool)>,
}

#[repr(u8)] // A plain tag is the quickest to test.
pub(crate) enum Action {
    Compute(Compute),
    Memory(Box<MemoryOp>),
    Gather(Gather),
    /// Lanes that part here meet again at `join`.
    Branch {
        target: Pc,
        join: Pc,
    },
    Switch {
        index: Reg,
        targets: Vec<Pc>,
        join: Pc,
    },
    Call(Box<Call>),
    /// A routine's last instruction, to which all its other returns jump.
    Return,
    Exit,
    Barrier(Box<BarrierOp>),
    /// Runs once all the lanes in `members` have reached it.
    Collective {
        members: Reg,
        exchange: Option<Box<Exchange>>,
    },
    Fence,
    /// Closes a group of asynchronous copies if `commit`, and then waits for all but `pending` groups.
    Copies {
        commit: bool,
        pending: Option<u8>,
    },
    Clock(Reg, Timer),
    /// For as many nanoseconds as the register says.
    Sleep(Reg),
    /// Takes `bytes` of stack in a routine, which is an index into [`Program::routines`].
    Alloca {
        to: Reg,
        bytes: Reg,
        routine: usize,
    },
    /// Stops the program with this message, if a thread gets here.
    Fail(String),
}

/// What a shuffle, a vote or the like computes. Lanes at another with the same opcode can take part.
pub(crate) struct Exchange {
    pub compute: Compute,
    /// Absent if all lanes must be at this one.
    pub opcode: Option<Box<str>>,
    /// What each lane gives the others, and whether it is inverted first.
    pub input: Option<(Reg, bool)>,
    pub outputs: Vec<Reg>,
}

pub(crate) struct MemoryOp {
    pub space: StateSpace,
    pub base: Reg,
    pub offset: i64,
    /// Whether it loads one value from a kernel's parameter, at `offset`.
    pub parameter: bool,
    /// What one lane touches, which is a power of two.
    pub bytes: u32,
    pub ty: Type,
    /// One register for each element: what a store writes, or where a result goes.
    pub values: Vec<Reg>,
    pub kind: AccessKind,
    pub atomic: Option<Atomic>,
    /// If a thread could be waiting here for another one, a number among such instructions.
    pub poll: Option<u8>,
    pub sharing: Sharing,
    pub role: Role,
}

/// The part that an access plays in waits between threads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    None,
    /// A write that could end a wait.
    Signals,
    /// A read in this loop, which does nothing but wait for it to change.
    Waits(Range<Pc>),
}

/// How an access bears on other warps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    /// The thread's own memory, or constants.
    Private,
    ReadsShared,
    ReadsGlobal,
    Writes,
}

/// A counter that a thread can read, from this bit on.
#[derive(Clone, Copy)]
pub(crate) enum Timer {
    Cycles(u32),
    Nanoseconds(u32),
}

/// An access that works out its own addresses: to a texture, a surface, a matrix or a barrier in
/// memory, or an asynchronous copy.
pub(crate) struct Gather {
    pub kind: AccessKind,
    /// Whether the warp's asynchronous copies must have arrived when it ends.
    pub awaits_copies: bool,
    pub run: Box<GatherFn>,
}

type GatherFn = dyn Fn(&mut Registers, Mask, &mut dyn Port) -> Outcome + Send + Sync;

/// How a [`Gather`] reaches memory. A value has up to eight bytes.
pub(crate) trait Port {
    fn load(&mut self, lane: usize, space: StateSpace, addr: u64, size: u64) -> Outcome<u64>;
    fn store(
        &mut self,
        lane: usize,
        space: StateSpace,
        addr: u64,
        size: u64,
        value: u64,
    ) -> Outcome;
    /// For reading or for writing. Shared memory serves eight of these at a time.
    fn row(&mut self, lane: usize, space: StateSpace, addr: u64) -> Outcome<&mut Row>;
    fn texture(&self, lane: usize, object: u64) -> Outcome<Texture>;
}

/// The widest access that a lane can make.
pub(crate) type Row = [u8; 16];

/// What one thread did wrong.
pub(crate) struct LaneFault {
    pub lane: usize,
    pub problem: String,
}

pub(crate) type Outcome<T = ()> = Result<T, LaneFault>;

pub(crate) struct Atomic {
    /// Whether it is an exchange or a compare-and-swap, with which locks are taken.
    pub swaps: bool,
    /// Whether it only reads, as adding 0 does.
    pub is_idle: bool,
    /// Whether it is atomic for the host's threads too.
    pub is_system_wide: bool,
    pub operands: [Reg; 2],
    /// From the old value and the operands to the new value.
    pub update: Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>,
}

pub(crate) struct BarrierOp {
    pub id: Reg,
    pub threads: Option<Reg>,
    pub wait: bool,
    /// `bar.red`: the result, the predicate with the value that counts, and how to combine.
    pub reduce: Option<(Reg, (Reg, bool), Reduction)>,
}

#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Count,
    All,
    Any,
}

pub(crate) struct Call {
    pub callee: Callee,
    pub name: Box<str>,
    /// The caller's index in [`Program::routines`].
    pub caller: usize,
    pub arguments: Vec<Parameter>,
    pub results: Vec<Parameter>,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    Routine(usize),
    Pointer(Reg),
    Provided(Provided),
}

/// The device functions that the runtime provides.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Provided {
    Printf,
    AssertFail,
    Malloc,
    Free,
    /// One of the device's runtime library.
    Runtime,
}

#[derive(Default)]
pub(crate) struct Routine {
    pub address: u64,
    pub entry: Pc,
    /// Holds the offset of the routine's frame in its thread's stack.
    pub frame: Reg,
    pub frame_bytes: u32,
    /// Holds the bytes that `alloca` has taken after the frame, if the routine uses it.
    pub allocated: Option<Reg>,
    pub arguments: Vec<Parameter>,
    pub results: Vec<Parameter>,
    pub registers: Range<Extent>,
    /// A routine that may call itself saves its registers on entry.
    pub recursive: bool,
}

/// A read-only register, with its axis if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The lanes below this one, this one, and those above: which of them are set.
    LaneMask([bool; 3]),
    Sm,
    Sms,
    DynamicShared,
    StaticShared,
    TotalShared,
    /// The half of the grid barrier's address that starts at this bit.
    GridBarrier(u32),
}

impl Exchange {
    pub fn aligned(compute: Compute) -> Option<Box<Self>> {
        Some(Self { compute, opcode: None, input: None, outputs: Vec::new() }.into())
    }
}

impl MemoryOp {
    /// A generic address counts as global.
    #[inline(always)]
    pub fn writes_global(&self) -> bool {
        self.sharing == Sharing::Writes && self.space != StateSpace::Shared
    }

    pub fn only_reads(&self) -> bool {
        self.atomic.as_ref().map_or(self.kind != AccessKind::Store, |atomic| atomic.is_idle)
    }

    /// The true space that a lane with this `base` reaches, and its address there. `stated` is
    /// `self.space`, which a caller may know as a constant.
    #[inline(always)]
    pub fn locate(&self, stated: StateSpace, base: u64) -> (StateSpace, u64) {
        let addr = base.wrapping_add_signed(self.offset);
        match stated {
            StateSpace::Shared if !self.base.wide => (stated, addr & u64::from(u32::MAX)),
            space => space.resolve(addr),
        }
    }
}

impl Sharing {
    pub fn of(space: StateSpace, kind: AccessKind) -> Self {
        use StateSpace::{Generic, Global, Shared};
        match (space, kind) {
            (Generic | Global | Shared, AccessKind::Store | AccessKind::Atomic) => Self::Writes,
            (Shared, _) => Self::ReadsShared,
            (Generic | Global, _) => Self::ReadsGlobal,
            _ => Self::Private,
        }
    }
}

impl Gather {
    pub fn sharing(&self) -> Sharing {
        Sharing::of(StateSpace::Generic, self.kind)
    }

    pub fn action(
        kind: AccessKind,
        run: impl Fn(&mut Registers, Mask, &mut dyn Port) -> Outcome + Send + Sync + 'static,
    ) -> Action {
        Action::Gather(Self { kind, awaits_copies: false, run: Box::new(run) })
    }
}

impl Program {
    /// Where an instruction was written, for messages.
    pub(crate) fn place(&self, pc: Pc) -> String {
        let ptx_line = format!("PTX line {}", self.places[pc as usize].ptx_line);
        self.source_line(pc).map_or(ptx_line.clone(), |line| format!("{line}, {ptx_line}"))
    }

    pub(crate) fn source_line(&self, pc: Pc) -> Option<String> {
        let (file, line) = self.places[pc as usize].source?;
        Some(format!("{} line {line}", self.files.get(&file)?))
    }
}
