//! Executes an instruction that works out its own addresses, and records them as one access.

use super::memory::{Spaces, read, write};
use super::{Launch, State};
use crate::Texture;
use crate::program::{Gather, LaneFault, Outcome, Pc, Port, Row};
use crate::registers::{Mask, Registers};
use crate::types::StateSpace;
use trace::{OpClass, RunEnding, RunRecorder, Space, WARP_SIZE, row_passes, word_passes};
use units::VirtAddr;

struct Recorded<'a, 's, 'l, 'm> {
    spaces: &'a mut Spaces<'s, 'l, 'm>,
    shared_words: Vec<u32>,
    /// The numbers of the rows in shared memory, by lane.
    shared_rows: [Option<u32>; WARP_SIZE],
}

const ROW: u64 = size_of::<Row>() as u64;

#[inline(never)]
pub(super) fn run(
    gather: &Gather,
    pc: Pc,
    (registers, lanes): (&mut Registers, Mask),
    recorder: &mut RunRecorder,
    spaces: &mut Spaces<'_, '_, '_>,
) -> Outcome {
    let mut port = Recorded { spaces, shared_words: Vec::new(), shared_rows: [None; WARP_SIZE] };
    (gather.run)(registers, lanes, &mut port)?;
    let coalescer = &mut port.spaces.launch.state.coalescer;
    if !coalescer.fits() {
        let problem = "a warp's bulk copies of over 128 KiB at once are not supported".into();
        return Err(LaneFault { lane: lanes.trailing_zeros() as usize, problem });
    }
    if coalescer.is_empty() {
        let passes = word_passes(&mut port.shared_words).max(row_passes(&port.shared_rows));
        recorder.on_chip(pc, OpClass::Shared, passes);
    } else {
        recorder.access(pc, (gather.kind, Space::Global), (coalescer.finish(), 0));
    }
    if gather.awaits_copies {
        recorder.mark(RunEnding::CommitCopies);
        recorder.mark(RunEnding::AwaitCopies(0));
    }
    Ok(())
}

impl Recorded<'_, '_, '_, '_> {
    #[inline(always)]
    fn touch(
        &mut self,
        lane: usize,
        space: StateSpace,
        addr: u64,
        size: u64,
    ) -> Outcome<&mut [u8]> {
        let (space, addr) = space.resolve(addr);
        self.spaces.check(space, lane, addr, size)?;
        match space {
            StateSpace::Shared if size == ROW => self.shared_rows[lane] = Some((addr / ROW) as u32),
            StateSpace::Shared => self.shared_words.push(addr as u32 / 4),
            StateSpace::Global => {
                let Launch { global, state: State { coalescer, counts, .. }, .. } =
                    self.spaces.launch;
                coalescer.add(VirtAddr(global.recorded(addr)), size);
                counts.global_bytes += size;
            }
            _ => {}
        }
        Ok(self.spaces.checked(space, lane, addr, size))
    }
}

impl Port for Recorded<'_, '_, '_, '_> {
    fn load(&mut self, lane: usize, space: StateSpace, addr: u64, size: u64) -> Outcome<u64> {
        self.touch(lane, space, addr, size).map(|bytes| read(bytes, 0, size as usize))
    }

    fn store(
        &mut self,
        lane: usize,
        space: StateSpace,
        addr: u64,
        size: u64,
        value: u64,
    ) -> Outcome {
        self.touch(lane, space, addr, size).map(|bytes| write(bytes, 0, size as usize, value))
    }

    fn row(&mut self, lane: usize, space: StateSpace, addr: u64) -> Outcome<&mut Row> {
        self.touch(lane, space, addr, ROW).map(|bytes| bytes.try_into().expect("it is as long"))
    }

    fn texture(&self, lane: usize, object: u64) -> Outcome<Texture> {
        let problem =
            || format!("{object:#x} is no texture or surface object, nor a bound reference");
        let found = self.spaces.launch.grid.textures.get(&object);
        found.copied().ok_or_else(|| LaneFault { lane, problem: problem() })
    }
}
