//! Turns one warp's SASS instructions into runs.

use super::Approximation;
use super::barriers::WHOLE_BLOCK;
use super::copies::Copies;
use super::header::{KernelHeader, WINDOW};
use super::instruction::{Bulk, Line, ZERO};
use super::opcodes::{Memory, Opcode, Role};
use super::recording::Recording;
use crate::step::MAX_LINES;
use crate::{AccessKind, Instruction, OpClass, RunEnding, RunRecorder, Space};
use crate::{WARP_SIZE, bank_passes};
use units::{LINE, VirtAddr, set_bits};

#[derive(Default)]
pub struct Warp {
    pub recorder: RunRecorder,
    /// The place in the code after its last instruction.
    next: u32,
    /// The lanes that have not exited.
    pub live: u32,
    /// Whether its last instruction so far is an exit.
    pub is_at_exit: bool,
    /// Whether the last `LDGSTS` was the first of a pair.
    copy_begun: bool,
    /// The mbarrier of its last wait, while only branches have followed.
    awaited: Option<u64>,
    /// Whether that wait was a repeated one.
    is_spinning: bool,
    copies: Copies,
}

impl Warp {
    pub fn new(live: u32) -> Self {
        Self { live, ..Self::default() }
    }

    /// The tracer writes each `LDGSTS` twice, first with its addresses in shared memory. Grouping
    /// drops the first, but mostly fails to where there are source lines.
    pub fn is_extra_copy(&mut self, line: &Line<'_>, is_raw: bool, header: &KernelHeader) -> bool {
        let is_shared =
            |&addr: &u64| addr < WINDOW || header.locate(None, addr).0 == Memory::Shared;
        let is_first = if is_raw {
            !self.copy_begun
        } else if header.source_lines {
            line.addresses.first().map_or(!self.copy_begun, is_shared)
        } else {
            false
        };
        self.copy_begun = is_first;
        is_first
    }

    /// How often a warp tried an mbarrier again depends on the tracer's own slowness.
    pub fn is_spin(&mut self, line: &Line<'_>, role: Role) -> bool {
        if role != Role::Compute(OpClass::Branch) {
            let awaited = mbarrier(line).filter(|_| role == Role::AwaitMbarrier);
            self.is_spinning = awaited.is_some() && awaited == self.awaited;
            self.awaited = awaited;
        }
        self.is_spinning
    }

    pub fn record(
        &mut self,
        line: &Line<'_>,
        Opcode { role, bytes }: Opcode,
        recording: &mut Recording<'_>,
    ) -> Result<(), String> {
        self.is_at_exit = role == Role::Exit;
        // A line names only the first register of a wide result.
        let span = |&first: &u32| {
            (first..first + bytes.div_ceil(4) as u32).filter(move |&n| n == first || n < ZERO)
        };
        let (reads, writes) = (line.reads[..].into(), line.writes.iter().flat_map(span).collect());
        let mut timing = Instruction { class: OpClass::Simple, reads, writes };
        let (mut access, mut ending) = (None, None);
        match role {
            Role::Compute(class) => timing.class = class,
            _ if line.mask == 0 => {}
            Role::Access(kind, memory) => access = Some((kind, memory)),
            Role::Barrier { wait } => {
                timing.class = if wait { OpClass::Barrier } else { OpClass::Simple };
                ending = recording.barriers.barrier(line, wait)?.map(RunEnding::Barrier);
            }
            Role::ClusterBarrier => {
                recording.note(Approximation::Clusters);
                recording.barriers.whole_blocks_only = true;
                timing.class = OpClass::Barrier;
                ending = Some(RunEnding::Barrier(WHOLE_BLOCK));
            }
            Role::Fence => ending = Some(RunEnding::Fence),
            Role::Exit => self.live &= !line.mask,
            Role::AsyncCopy(kind) => {
                timing.writes = [self.copies.start()].into();
                access = Some((kind, Some(Memory::Global)));
            }
            Role::CommitCopies => self.copies.commit(),
            Role::AwaitCopies => {
                let spared = line.immediates.first().copied().unwrap_or(0);
                timing.reads = self.copies.await_groups(spared).into();
            }
            Role::ReportCopies => {
                recording.note(Approximation::Mbarriers);
                mbarrier(line).inspect(|&it| self.copies.report_to(it));
            }
            Role::AwaitMbarrier => {
                recording.note(Approximation::Mbarriers);
                let due = mbarrier(line).map(|it| self.copies.await_mbarrier(it));
                timing.reads = timing.reads.iter().chain(due.unwrap_or_default()).collect();
            }
            Role::BulkCopy(kind) => match &line.bulk {
                None => {
                    return Err(format!(
                        "this tracer did not record what {} copies; use that of Accel-Sim 2.0",
                        line.opcode
                    ));
                }
                Some(Bulk { ranges: None, .. }) => recording.note(Approximation::LostAddresses),
                Some(bulk) => {
                    self.bulk_copy(line.pc, kind, bulk, recording);
                    return Ok(());
                }
            },
            Role::WarpgroupMma(pieces) => {
                recording.note(Approximation::WarpgroupMma);
                timing = self.begin_mma(line, pieces, recording);
            }
            Role::Approximated(approximation) => recording.note(approximation),
            Role::Unknown => {}
        }
        let place = self.pass(line.pc, timing, recording);
        if let Some((kind, memory)) = access {
            self.access(place, line, (kind, memory, bytes), recording);
        }
        ending.inspect(|&ending| self.mark(ending));
        Ok(())
    }

    pub fn mark(&mut self, ending: RunEnding) {
        self.recorder.reach(self.next);
        self.recorder.begin(self.next);
        self.recorder.mark(ending);
    }

    /// Adds an instruction to the warp's run, and gives its place in the code.
    fn pass(&mut self, pc: u64, timing: Instruction, recording: &mut Recording<'_>) -> u32 {
        let place = recording.place(pc, timing);
        if place != self.next {
            self.recorder.reach(self.next);
            self.recorder.begin(place);
        }
        self.next = place + 1;
        place
    }

    /// Records all the pieces but the last, and gives that. Those that add to the same sums follow
    /// one another through the tensor cores with no stall.
    fn begin_mma(
        &mut self,
        line: &Line<'_>,
        pieces: u8,
        recording: &mut Recording<'_>,
    ) -> Instruction {
        let reads = line.reads.iter().copied().filter(|read| !line.writes.contains(read)).collect();
        let piece = Instruction { class: OpClass::TensorHalf, reads, ..Instruction::default() };
        for _ in 1..pieces {
            self.pass(line.pc, piece.clone(), recording);
        }
        Instruction { writes: line.writes[..].into(), ..piece }
    }

    fn bulk_copy(&mut self, pc: u64, kind: AccessKind, bulk: &Bulk, recording: &mut Recording<'_>) {
        let (mbarrier, is_load) = (bulk.mbarrier % WINDOW, kind == AccessKind::UncachedLoad);
        let mut timing = Instruction::default();
        recording.note(Approximation::BulkCopies);
        if is_load {
            timing.reads = self.copies.await_earlier_phase(mbarrier).into();
        }
        let mut pieces = Vec::new();
        for range in bulk.ranges.iter().flatten() {
            let lines = (range.start / LINE..range.end.div_ceil(LINE)).map(|line| line * LINE);
            pieces.extend(lines.map(|line| line.max(range.start)..range.end.min(line + LINE)));
        }
        pieces.retain(|piece| !piece.is_empty());
        if pieces.is_empty() {
            self.pass(pc, timing.clone(), recording);
        }
        for together in pieces.chunks(MAX_LINES as usize) {
            if is_load {
                timing.writes = [self.copies.start_bulk(mbarrier)].into();
            }
            let place = self.pass(pc, std::mem::take(&mut timing), recording);
            for piece in together {
                recording.footprint.add(piece.start, piece.end - piece.start);
                recording.coalescer.add(VirtAddr(piece.start), piece.end - piece.start);
            }
            self.recorder.access(place, (kind, Space::Global), (recording.coalescer.finish(), 0));
        }
    }

    fn access(
        &mut self,
        place: u32,
        line: &Line<'_>,
        (kind, memory, bytes): (AccessKind, Option<Memory>, u64),
        recording: &mut Recording<'_>,
    ) {
        let Recording { header, footprint, coalescer, .. } = recording;
        let (mut addrs, mut lanes) = ([0; WARP_SIZE], [0; 3]);
        for (lane, &addr) in set_bits(line.mask).zip(&line.addresses) {
            let (found, addr) = header.locate(memory, addr);
            addrs[lane] = addr;
            lanes[found as usize] |= 1u32 << lane;
        }
        let [global, shared, local] = lanes;
        if shared != 0 {
            self.recorder.on_chip(place, OpClass::Shared, bank_passes(&addrs, shared));
        }
        if local != 0 {
            coalescer.clear();
            for lane in set_bits(local) {
                // The stack grows down from the top of the window.
                let offset = addrs[lane] % WINDOW;
                let offset = offset.min((WINDOW - offset).saturating_sub(bytes));
                header.launch.local_bytes = header.launch.local_bytes.max((offset + bytes) as u32);
                coalescer.add_local(lane, offset, bytes);
            }
            self.recorder.access(place, (kind, Space::Local), (coalescer.finish(), 0));
        }
        if global != 0 {
            coalescer.clear();
            for addr in set_bits(global).map(|lane| addrs[lane]) {
                footprint.add(addr, bytes);
                match kind {
                    AccessKind::Atomic => coalescer.add_atomic(VirtAddr(addr), bytes),
                    _ => coalescer.add(VirtAddr(addr), bytes),
                }
            }
            self.recorder.access(place, (kind, Space::Global), (coalescer.finish(), 0));
        }
    }
}

/// Its place in a block's shared memory.
fn mbarrier(line: &Line<'_>) -> Option<u64> {
    line.addresses.first().map(|addr| addr % WINDOW)
}
