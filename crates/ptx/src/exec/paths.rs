//! Divergence. Lanes that part become separate paths, and wait for each other at a join.
//!
//! Unlike a plain reconvergence stack, any path may run next, and lanes can leave a join early.
//! That gives Volta's guarantee that no thread is starved by its own warp.

use crate::program::Pc;
use crate::registers::{Mask, Registers};

#[derive(Clone, Copy, Debug)]
pub(super) struct Path {
    pub pc: Pc,
    pub lanes: Mask,
    join: Option<usize>,
}

#[derive(Default)]
pub(super) struct Paths {
    /// The last one runs next.
    pub ready: Vec<Path>,
    /// Stopped at a barrier or a collective instruction.
    pub blocked: Vec<Path>,
    /// The lanes that have not exited.
    pub live: Mask,
    joins: Vec<Join>,
    free: Vec<usize>,
}

/// A call in progress.
pub(super) struct Activation {
    pub call: Pc,
    pub routine: usize,
    /// The callee's registers as they were, if it is recursive.
    pub saved: Registers,
}

struct Join {
    pc: Pc,
    parent: Option<usize>,
    expected: Mask,
    arrived: Mask,
    /// Lanes reach a call's join by returning, and any other by reaching its `pc`.
    activation: Option<Activation>,
}

impl Paths {
    pub fn start(&mut self, lanes: Mask) {
        self.ready.clear();
        self.joins.clear();
        self.free.clear();
        self.ready.push(Path { pc: 0, lanes, join: None });
        self.live = lanes;
    }

    /// Where the path must stop for its siblings.
    #[inline]
    pub fn stop(&self, path: &Path) -> Pc {
        let join = path.join.map(|join| &self.joins[join]);
        join.filter(|join| join.activation.is_none()).map_or(Pc::MAX, |join| join.pc)
    }

    /// Sends each group of lanes to its own target. The last group runs first.
    pub fn split(&mut self, path: Path, meet: Pc, groups: impl Iterator<Item = (Pc, Mask)>) {
        let join = if self.stop(&path) == meet { path.join } else { self.open(path, meet, None) };
        for (pc, lanes) in groups.filter(|&(_, lanes)| lanes != 0) {
            let part = Path { pc, lanes, join };
            if pc == meet { self.arrive(part) } else { self.ready.push(part) }
        }
    }

    /// Runs `guarded` lanes through the instruction at the path's pc, and lets the rest skip it.
    pub fn split_on_guard(&mut self, path: Path, guarded: Mask) {
        let groups = [(path.pc + 1, path.lanes & !guarded), (path.pc, guarded)];
        self.split(path, path.pc + 1, groups.into_iter());
    }

    pub fn call(&mut self, path: Path, entry: Pc, activation: Activation) {
        let join = self.open(path, path.pc + 1, Some(activation));
        self.ready.push(Path { pc: entry, lanes: path.lanes, join });
    }

    /// The call from which this path would return, if it is not in the kernel itself.
    pub fn activation(&self, path: &Path) -> Option<&Activation> {
        self.joins[path.join?].activation.as_ref()
    }

    pub fn arrive(&mut self, path: Path) {
        if let Some(index) = path.join {
            let join = &mut self.joins[index];
            join.arrived |= path.lanes;
            if join.arrived == join.expected {
                self.release(index);
            }
        }
    }

    /// Lets a blocked path go on, as one with any that is about to run from the same place.
    pub fn resume(&mut self, path: Path) {
        match self.ready.iter_mut().find(|other| (other.pc, other.join) == (path.pc, path.join)) {
            Some(other) => other.lanes |= path.lanes,
            None => self.ready.push(path),
        }
    }

    pub fn exit(&mut self, path: Path) {
        self.live &= !path.lanes;
        let mut next = path.join;
        while let Some(index) = next {
            let join = &mut self.joins[index];
            join.expected &= !path.lanes;
            next = join.parent;
            if join.arrived == join.expected {
                self.release(index);
            }
        }
    }

    /// Lets the lanes at one join go on without their siblings, if any wait.
    pub fn release_any(&mut self) -> bool {
        let waiting = self.joins.iter().rposition(|join| join.arrived != 0);
        waiting.map(|index| self.release(index)).is_some()
    }

    fn release(&mut self, index: usize) {
        let join = &mut self.joins[index];
        let lanes = std::mem::take(&mut join.arrived);
        join.expected &= !lanes;
        if lanes != 0 {
            self.ready.push(Path { pc: join.pc, lanes, join: join.parent });
        }
        if join.expected == 0 {
            self.free.push(index);
        }
    }

    fn open(&mut self, path: Path, pc: Pc, activation: Option<Activation>) -> Option<usize> {
        let join = Join { pc, parent: path.join, expected: path.lanes, arrived: 0, activation };
        let index = self.free.pop().unwrap_or(self.joins.len());
        if index == self.joins.len() {
            self.joins.push(join)
        } else {
            self.joins[index] = join
        }
        Some(index)
    }
}

/// Groups lanes by a value, such as the target of an indirect jump.
pub(super) fn group_by(lanes: Mask, key: impl Fn(usize) -> u64) -> Vec<(u64, Mask)> {
    let mut groups: Vec<(u64, Mask)> = Vec::new();
    for lane in units::set_bits(lanes) {
        match groups.iter_mut().find(|(known, _)| *known == key(lane)) {
            Some((_, lanes)) => *lanes |= 1 << lane,
            None => groups.push((key(lane), 1 << lane)),
        }
    }
    groups
}

impl Path {
    pub fn at(self, pc: Pc) -> Self {
        Self { pc, ..self }
    }

    pub fn only(self, lanes: Mask) -> Self {
        Self { lanes, ..self }
    }
}
