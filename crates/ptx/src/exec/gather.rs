//! Executes an instruction that works out its own addresses, and records them as one access.

use super::memory::{Spaces, read, write};
use crate::Texture;
use crate::program::{Gather, LaneFault, Port};
use crate::registers::{Mask, Registers};
use crate::types::StateSpace;
use trace::{OpClass, Space, WarpRecorder, word_passes};
use units::VirtAddr;

struct Recorded<'a, 's, 'l, 'm> {
    spaces: &'a mut Spaces<'s, 'l, 'm>,
    shared_words: Vec<u32>,
}

#[inline(never)]
pub(super) fn run(
    gather: &Gather,
    timing: &trace::Instruction,
    (registers, lanes): (&mut Registers, Mask),
    recorder: &mut WarpRecorder,
    spaces: &mut Spaces<'_, '_, '_>,
) -> Result<(), LaneFault> {
    let mut port = Recorded { spaces, shared_words: Vec::new() };
    (gather.run)(registers, lanes, &mut port)?;
    let coalescer = &mut port.spaces.launch.coalescer;
    if coalescer.is_empty() {
        recorder.execute_on_chip(timing, OpClass::Shared, word_passes(&mut port.shared_words));
    } else {
        recorder.access(timing, gather.kind, Space::Global, coalescer);
        coalescer.clear();
    }
    Ok(())
}

impl Recorded<'_, '_, '_, '_> {
    fn touch(
        &mut self,
        lane: usize,
        space: StateSpace,
        addr: u64,
        size: u64,
    ) -> Result<&mut [u8], LaneFault> {
        let (space, addr) = space.resolve(addr);
        self.spaces.check(space, lane, addr, size)?;
        match space {
            StateSpace::Shared => self.shared_words.push(addr as u32 / 4),
            StateSpace::Global => self.spaces.launch.coalescer.add(VirtAddr(addr), size),
            _ => {}
        }
        Ok(self.spaces.checked(space, lane, addr, size))
    }
}

impl Port for Recorded<'_, '_, '_, '_> {
    fn load(
        &mut self,
        lane: usize,
        space: StateSpace,
        addr: u64,
        size: u64,
    ) -> Result<u64, LaneFault> {
        self.touch(lane, space, addr, size).map(|bytes| read(bytes, 0, size as usize))
    }

    fn store(
        &mut self,
        lane: usize,
        space: StateSpace,
        addr: u64,
        size: u64,
        value: u64,
    ) -> Result<(), LaneFault> {
        self.touch(lane, space, addr, size).map(|bytes| write(bytes, 0, size as usize, value))
    }

    fn texture(&self, lane: usize, object: u64) -> Result<Texture, LaneFault> {
        let problem = || format!("{object:#x} is not a texture or surface object");
        let found = self.spaces.launch.grid.textures.get(&object);
        found.copied().ok_or_else(|| LaneFault { lane, problem: problem() })
    }
}
