//! Reads one kernel's file. A grouped one has each warp's lines together, and a raw one has them
//! in the order in which the GPU ran them.

use super::columns::{Columns, Placed};
use super::header::{KernelHeader, triple};
use super::opcodes::{Opcode, Role};
use super::recording::Recording;
use super::text;
use super::warp::Warp;
use super::{Approximation, Import, Report};
use crate::lines::Lines;
use crate::spool::{Spool, WarpId};
use crate::{Launch, RunEnding, TraceError, WARP_SIZE};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::path::Path;

struct Kernel<'a> {
    recording: Recording<'a>,
    unknown_opcodes: BTreeMap<String, u64>,
    opcodes: FxHashMap<String, Opcode>,
    running: FxHashMap<WarpId, Warp>,
    /// For each block, the warps that have ended.
    ended: FxHashMap<u64, u32>,
    spool: Spool,
    /// In a grouped file: the open block, its current warp, and the lines that the warp has left.
    group: Option<(Option<u64>, Option<WarpId>, u64)>,
    /// The last block that a grouped file has named.
    last_named: Option<u64>,
    columns: Columns,
}

type Outcome<T = ()> = Result<T, String>;

/// A warp's steps go to disk when they pass this.
const PIECE_BYTES: usize = 4 << 10;
/// Several times what the largest GPU holds at once.
const MAX_RUNNING_WARPS: usize = 1 << 15;
const MAX_OPCODES: usize = 1 << 14;
const MAX_INSTRUCTIONS: usize = 1 << 20;
const MAX_OPCODE_BYTES: usize = 200;
const MAX_LOCAL_BYTES: u32 = 1 << 20;
const BYTES_BETWEEN_CHECKS: usize = 4 << 20;

/// Writes the kernel's blocks, and gives its launch unless it has none.
pub(super) fn import(path: &Path, import: &mut Import<'_>) -> Result<Option<Launch>, TraceError> {
    let Import { writer, footprint, report, scratch, stop } = import;
    let failed = |error| TraceError::new(scratch, spool_problem(error));
    let mut whole_blocks_only = false;
    let mut kernel = loop {
        let mut lines = text::open(path)?;
        let recording =
            Recording::new(KernelHeader::read(&mut lines)?, footprint, whole_blocks_only);
        let mut kernel = Kernel::new(recording, Spool::new(scratch).map_err(failed)?);
        kernel.read(&mut lines, stop)?;
        if !kernel.recording.barriers.is_inconsistent() {
            kernel.finish().map_err(|problem| lines.error(problem))?;
            break kernel;
        }
        whole_blocks_only = true;
    };
    kernel.add_to(report);

    let warps = kernel.ended_warps();
    kernel.recording.header.launch.code = Some(writer.code(&kernel.recording.code())?);
    let (mut launch, present) = (kernel.recording.header.launch, kernel.ended.len() as u64);
    let mut idle = Warp::new(0).recorder;
    idle.mark(RunEnding::Exit);
    for block in kernel.spool.sort().map_err(failed)?.blocks(launch.warps_per_block() as usize) {
        let block = block.map_err(failed)?;
        let warps = block.iter().map(|steps| if steps.is_empty() { idle.bytes() } else { steps });
        writer.block(&warps.collect::<Vec<_>>())?;
    }
    report.missing_warps += present * launch.warps_per_block() - warps;
    if present < launch.blocks() {
        report.missing_blocks += launch.blocks() - present;
        launch.grid = [present as u32, 1, 1];
    }
    (present > 0).then(|| writer.end_launch().map(|()| launch)).transpose()
}

impl<'a> Kernel<'a> {
    fn new(recording: Recording<'a>, spool: Spool) -> Self {
        Self {
            recording,
            unknown_opcodes: BTreeMap::new(),
            opcodes: FxHashMap::default(),
            running: FxHashMap::default(),
            ended: FxHashMap::default(),
            spool,
            group: None,
            last_named: None,
            columns: Columns::default(),
        }
    }

    /// Stops early if the barriers so far must be recorded anew.
    fn read(
        &mut self,
        lines: &mut Lines,
        stop: &mut dyn FnMut() -> bool,
    ) -> Result<(), TraceError> {
        let mut unchecked = BYTES_BETWEEN_CHECKS;
        while !lines.text().is_empty() && !self.recording.barriers.is_inconsistent() {
            if unchecked >= BYTES_BETWEEN_CHECKS {
                unchecked = 0;
                if stop() {
                    return Err(lines.error("the import was interrupted"));
                }
            }
            unchecked += lines.text().len();
            self.line(lines.text()).map_err(|problem| lines.error(problem))?;
            lines.advance()?;
        }
        Ok(())
    }

    fn add_to(&mut self, report: &mut Report) {
        if self.recording.barriers.has_simplified {
            self.recording.note(Approximation::NamedBarriers);
        }
        for &approximation in &self.recording.approximations {
            *report.approximations.entry(approximation).or_default() += 1;
        }
        for (name, count) in std::mem::take(&mut self.unknown_opcodes) {
            *report.unknown_opcodes.entry(name).or_default() += count;
        }
    }

    fn line(&mut self, text: &str) -> Outcome {
        if text.starts_with(|first: char| first.is_ascii_hexdigit()) && !text.starts_with("cluster")
        {
            return self.instruction(text);
        }
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        let number = || value.trim().parse::<u64>().map_err(|_| "expected a number");
        self.group = match (key.trim(), self.group) {
            ("#BEGIN_TB", None) => Some((None, None, 0)),
            ("thread block", Some((None, ..))) => {
                self.last_named = Some(self.block(triple(value).ok_or("expected x,y,z")?)?);
                Some((self.last_named, None, 0))
            }
            ("cluster id" | "cluster cta", group @ Some((Some(_), None, _))) => {
                triple(value).map(|_| group).ok_or("expected x,y,z")?
            }
            ("cluster rank", group @ Some((Some(_), None, _))) => {
                self.rank(number()?);
                group
            }
            ("warp", Some((Some(block), _, 0))) => {
                self.end_all()?;
                Some((Some(block), Some(self.warp(block, number()?)?), 0))
            }
            ("insts", Some((block, warp @ Some(_), 0))) => Some((block, warp, number()?)),
            ("#END_TB", Some((.., 0))) => self.end_all().map(|()| None)?,
            ("#BEGIN_TB" | "#END_TB" | "warp", Some((.., left @ 1..))) => {
                return Err(format!("the warp lacks {left} of its instructions"));
            }
            (other, group) if other.starts_with('#') && !other.ends_with("_TB") => group,
            _ => return Err(format!("did not expect '{text:.40}' here")),
        };
        Ok(())
    }

    fn instruction(&mut self, text: &str) -> Outcome {
        let is_raw = self.group.is_none();
        let placed = self.columns.parse(text, &self.recording.header, is_raw);
        let Placed { block, warp, cluster_rank, line } =
            placed.map_err(|what| format!("expected {what}"))?;
        let id = match &mut self.group {
            None => self.warp(self.block(block)?, warp.into())?,
            Some((_, Some(id), left @ 1..)) => (*id, *left -= 1).0,
            _ => return Err("the warp has more instructions than 'insts' says".into()),
        };
        self.rank(cluster_rank.into());
        let Some(line) = line else {
            self.recording.note(Approximation::SpinLoops);
            return Ok(());
        };
        let opcode = self.opcode(line.opcode, !line.addresses.is_empty() || line.bulk.is_some())?;
        self.start(id)?;
        let Some(warp) = self.running.get_mut(&id) else { return Ok(()) };
        let is_copy = matches!(opcode.role, Role::AsyncCopy(_));
        if is_copy && warp.is_extra_copy(&line, is_raw, &self.recording.header)
            || warp.is_spin(&line, opcode.role)
        {
            return Ok(());
        }
        warp.record(&line, opcode, &mut self.recording)?;
        let launch = &mut self.recording.header.launch;
        launch.warp_instructions += 1;
        launch.thread_instructions += u64::from(line.mask.count_ones());
        if launch.local_bytes > MAX_LOCAL_BYTES {
            Err("a thread uses more than 1 MiB of local memory".into())
        } else if self.recording.instructions.len() > MAX_INSTRUCTIONS {
            Err("the kernel has more than 1,048,576 different instructions".into())
        } else if is_raw && warp.live == 0 {
            self.end(id)
        } else if warp.recorder.bytes().len() >= PIECE_BYTES {
            self.spool.push(id, &warp.recorder.take_bytes()).map_err(spool_problem)
        } else {
            Ok(())
        }
    }

    fn rank(&mut self, rank: u64) {
        if rank > 0 {
            self.recording.note(Approximation::Clusters);
        }
    }

    fn opcode(&mut self, text: &str, accesses: bool) -> Outcome<Opcode> {
        let opcode = match self.opcodes.get(text) {
            Some(&known) => known,
            None if self.opcodes.len() == MAX_OPCODES || text.len() > MAX_OPCODE_BYTES => {
                return Err("there are more than 16,384 opcodes, or one of over 200 bytes".into());
            }
            None => *self.opcodes.entry(text.into()).or_insert(Opcode::parse(text)),
        };
        if opcode.role == Role::Unknown {
            if accesses {
                return Err(format!("the memory instruction {text} is not supported"));
            }
            let name = text.split('.').next().unwrap_or(text);
            *self.unknown_opcodes.entry(name.into()).or_default() += 1;
        }
        Ok(opcode)
    }

    fn block(&self, at: [u32; 3]) -> Outcome<u64> {
        let grid = self.recording.header.launch.grid;
        if (0..3).any(|axis| at[axis] >= grid[axis]) {
            return Err(format!("block {at:?} is outside the grid {grid:?}"));
        }
        Ok((0..3).rfold(0, |number, axis| number * u64::from(grid[axis]) + u64::from(at[axis])))
    }

    fn warp(&self, block: u64, warp: u64) -> Outcome<WarpId> {
        let warps = self.recording.header.launch.warps_per_block();
        (warp < warps)
            .then_some((block, warp as u8))
            .ok_or_else(|| format!("a block has only {warps} warps"))
    }

    fn start(&mut self, id @ (block, warp): WarpId) -> Outcome {
        if self.running.contains_key(&id) {
            return Ok(());
        } else if self.ended.get(&block).is_some_and(|ended| ended >> warp & 1 != 0) {
            return Err(format!("warp {warp} of this block has already ended"));
        } else if self.running.len() == MAX_RUNNING_WARPS {
            return Err("more than 32,768 warps are running at once".into());
        }
        let threads: u32 = self.recording.header.launch.block.iter().product();
        let lanes = threads - u32::from(warp) * WARP_SIZE as u32;
        self.running.insert(id, Warp::new(!u32::MAX.unbounded_shl(lanes)));
        Ok(())
    }

    fn end(&mut self, id: WarpId) -> Outcome {
        let Some(mut warp) = self.running.remove(&id) else { return Ok(()) };
        warp.mark(RunEnding::Exit);
        *self.ended.entry(id.0).or_default() |= 1 << id.1;
        self.spool.push(id, warp.recorder.bytes()).map_err(spool_problem)
    }

    fn end_all(&mut self) -> Outcome {
        if self.running.values().any(|warp| warp.live != 0 && !warp.is_at_exit) {
            return Err("the warp before this never exits, so its trace was cut short".into());
        }
        self.running.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|id| self.end(id))
    }

    fn ended_warps(&self) -> u64 {
        self.ended.values().map(|warps| u64::from(warps.count_ones())).sum()
    }

    /// Accel-Sim groups blocks in order, and leaves out any of which nothing was traced. So a
    /// grouped file that reaches the grid's last block is whole. A raw one must have every warp.
    fn finish(&self) -> Outcome {
        let launch = &self.recording.header.launch;
        let blocks = launch.blocks();
        let present = self.ended.len() as u64;
        let absent_warps = blocks * launch.warps_per_block() - self.ended_warps();
        let evidence = if self.group.is_some() {
            " within a thread block".into()
        } else if !self.running.is_empty() {
            format!(": {} warps never exit", self.running.len())
        } else if present < blocks && self.last_named != Some(blocks - 1) {
            format!(": it has {present} of the grid's {blocks} thread blocks")
        } else if self.last_named.is_none() && absent_warps > 0 {
            format!(": {absent_warps} warps never start")
        } else {
            return Ok(());
        };
        Err(format!("the file is cut short{evidence}"))
    }
}

fn spool_problem(error: std::io::Error) -> String {
    format!("cannot use a temporary file: {error}")
}
