//! Holds a warp until the flags that it waits for have been signalled, and a child launch until its
//! parent has made the call. A held warp sends no polls.

use super::sm::Malformed;
use super::{Chip, Outcome};
use crate::event::Event;
use engine::Task;
use rustc_hash::FxHashMap;
use secure::Suite;
use std::collections::BTreeMap;
use trace::{Flag, Op};
use units::Cycles;

#[derive(Clone, Default)]
pub struct Flags {
    /// By the launch's number in the trace.
    launches: BTreeMap<usize, FxHashMap<Flag, Signals>>,
    /// The waits that were given up.
    pub abandoned: u64,
}

#[derive(Clone, Default)]
struct Signals {
    count: u32,
    /// By the count that each needs.
    warps: BTreeMap<u32, Vec<(u16, u8)>>,
    child: Option<Task>,
}

impl<S: Suite> Chip<S> {
    pub fn signal(&mut self, launch: usize, flag: Flag, count: u32) {
        let signals = self.flags.launches.entry(launch).or_default().entry(flag).or_default();
        signals.count = signals.count.saturating_add(count);
        // The write takes half a round trip to L2, where the waiter's own poll then finds it.
        let visible = self.engine.now() + Cycles(self.config.l2.latency.0 / 2);
        while let Some(first) = signals.warps.first_entry().filter(|it| *it.key() <= signals.count)
        {
            for (sm, warp) in first.remove() {
                self.engine.schedule(visible, Event::Flags { sm, warp });
            }
        }
        signals.child.take().into_iter().for_each(|task| self.engine.finish(task));
    }

    /// When a launch in progress makes the call for one of its children.
    pub fn child_called(&mut self, launch: usize, child: u32) -> Task {
        let flags = self.flags.launches.entry(launch).or_default();
        match flags.entry(Flag::child(child)).or_default() {
            Signals { count: 0, child, .. } => *child.get_or_insert_with(|| self.engine.promise()),
            _ => Task::DONE,
        }
    }

    pub fn forget_flags(&mut self, launch: usize) {
        let flags = self.flags.launches.remove(&launch).unwrap_or_default();
        let mut children: Vec<_> =
            flags.iter().filter_map(|(flag, it)| Some((flag, it.child?))).collect();
        children.sort_by_key(|&(flag, _)| flag);
        children.into_iter().for_each(|(_, task)| self.engine.finish(task));
    }

    /// For when nothing else can happen: a signal may be due from a block that finds no room. Tells
    /// whether any warp was held.
    pub fn abandon_waits(&mut self) -> Result<bool, crate::GpuError> {
        let all = self.flags.launches.values_mut().flat_map(|flags| flags.values_mut());
        let held = all.flat_map(|signals| std::mem::take(&mut signals.warps).into_values());
        let mut held: Vec<_> = held.flatten().collect();
        held.sort_unstable();
        for &(sm, warp) in &held {
            self.flags.abandoned += 1;
            self.sharing.end();
            self.release_warp(sm, warp, Cycles(0))?;
        }
        Ok(!held.is_empty())
    }

    /// A warp has come to a signal or a wait, or one of its flags has the count that it needs.
    pub(super) fn meet_flags(&mut self, sm: u16, warp: u8) -> Outcome {
        let launch = self.kernel_of(sm, warp).number;
        let (op, flags) = self.sms[usize::from(sm)].flags(warp);
        let flags = flags.ok_or_else(|| self.malformed(sm, Malformed(warp)))?;
        if let Op::Signal(_) = op {
            let children = flags.iter().filter(|(flag, _)| flag.is_child()).count() as u64;
            if children == 0 {
                flags.into_iter().for_each(|(flag, count)| self.signal(launch, flag, count));
                return self.release_warp(sm, warp, Cycles(0));
            }
            // The lanes' launches are made one after another.
            let params = &self.config.sm;
            let mut spent = params.child_call;
            for (flag, _) in flags {
                spent += params.child_launch;
                let launch = launch as u32;
                self.engine.schedule(self.engine.now() + spent, Event::Signal { launch, flag });
            }
            return self.release_warp(sm, warp, spent);
        }
        let known = self.flags.launches.entry(launch).or_default();
        for (flag, needed) in flags {
            let signals = known.entry(flag).or_default();
            if signals.count < needed {
                signals.warps.entry(needed).or_default().push((sm, warp));
                return Ok(());
            }
        }
        self.release_warp(sm, warp, Cycles(0))
    }

    fn release_warp(&mut self, sm: u16, warp: u8, delay: Cycles) -> Outcome {
        let released = self.sms[usize::from(sm)].release(warp, self.engine.now(), delay);
        released.map_err(|malformed| self.malformed(sm, malformed))?;
        self.wake_sm(sm);
        Ok(())
    }
}
