//! Runs the work that a kernel has queued. It comes after the kernel's last block, or when the kernel
//! waits for it, in the order of the calls. Each child is followed by its own children.

use crate::command::Command;
use crate::console::fatal;
use crate::error::Status;
use crate::launch::Configuration;
use crate::queues::Stream;
use crate::running::Running;
use crate::runtime::Runtime;
use crate::transfers::{plane, rows};
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use trace::Parent;

/// What one launch has queued.
#[derive(Default)]
pub(crate) struct Children {
    pub queued: VecDeque<(Queue, Work)>,
    /// They start when all the others have ended.
    pub tails: VecDeque<(Queue, Work)>,
    pub launched: u32,
    /// The launch's `Resume` events so far.
    pub resumes: u32,
    pub calls: crate::device_runtime::Calls,
    /// The trace's launches for each queue's last child and its descendants.
    last: HashMap<Queue, Range<u32>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Queue {
    /// The default stream of the block with this number.
    Block(u64),
    Named(u64),
    Tail,
    FireAndForget,
}

pub(crate) enum Work {
    Launch { number: u32, kernel: String, configuration: Configuration, parameters: Parameters },
    Copy { to: u64, from: u64, bytes: u64 },
    Fill { to: u64, value: u8, bytes: u64 },
}

pub(crate) enum Parameters {
    InPool(Range<u64>),
    Read(Vec<u8>),
}

/// A launch whose children are being run.
struct Family {
    launch: u32,
    module: usize,
    children: Children,
    /// The queue and the first launch of the child that is being run.
    current: Option<(Queue, u32)>,
}

/// CUDA's limit on kernels that wait for their children within each other.
const DEEPEST_WAIT: u32 = 24;
/// Beyond this, kernels that launch each other count as endless.
const MOST_DESCENDANTS: u32 = 1 << 20;

impl Children {
    pub fn has_any_to_start(&self) -> bool {
        !self.queued.is_empty()
    }

    pub fn cancel(&mut self) {
        self.queued.clear();
        self.tails.clear();
    }
}

impl Runtime {
    pub(crate) fn end_with_children(&mut self, running: Running) {
        let stream = running.stream;
        let family = self.end_as_family(running);
        self.run_family(family, stream, true);
    }

    /// Leaves the tail launches.
    pub(crate) fn run_children_so_far(&mut self, running: &mut Running) {
        self.nested_waits += 1;
        if self.nested_waits > DEEPEST_WAIT {
            let name = &running.kernel.name;
            fatal(format!("kernel {name}: over {DEEPEST_WAIT} kernels wait within each other"));
        }
        let children = std::mem::take(&mut running.children);
        let family = self.family(running.number, running.kernel.handle, children);
        running.children = self.run_family(family, running.stream, false);
        self.nested_waits -= 1;
    }

    fn end_as_family(&mut self, running: Running) -> Family {
        let (launch, kernel) = (running.number, running.kernel.handle);
        let children = self.end_kernel(running);
        self.family(launch, kernel, children)
    }

    /// Empties the pool of their parameters, which their own children will need.
    fn family(&mut self, launch: u32, kernel: usize, mut children: Children) -> Family {
        for (_, work) in children.queued.iter_mut().chain(&mut children.tails) {
            if let Work::Launch { parameters, .. } = work
                && let Parameters::InPool(Range { start, end }) = *parameters
            {
                *parameters = Parameters::Read(self.arena.slice(start, end - start).to_vec());
                self.context().parameter_pool.iter_mut().for_each(|pool| _ = pool.free(start));
            }
        }
        children.calls.pooled_bytes = 0;
        let module = self.registry.module_of(kernel).unwrap_or_default();
        Family { launch, module, children, current: None }
    }

    /// A chain of tail launches may be far deeper than the host's stack.
    fn run_family(&mut self, first: Family, stream: Stream, with_tails: bool) -> Children {
        let (root, mut ancestors, mut family) = (first.launch, Vec::new(), first);
        loop {
            let next_launch = self.recorder.launches;
            let Family { children, current, .. } = &mut family;
            children.last.extend(current.take().map(|(queue, start)| (queue, start..next_launch)));
            let may_end = with_tails || !ancestors.is_empty();
            let next = children.queued.pop_front();
            let next = next.or_else(|| may_end.then(|| children.tails.pop_front())?);
            let Some((queue, work)) = next.filter(|_| !self.context().has_failed) else {
                match ancestors.pop() {
                    Some(parent) => family = parent,
                    None => return family.children,
                }
                continue;
            };
            let after = match queue {
                Queue::Tail => family.launch..next_launch,
                Queue::FireAndForget => 0..0,
                _ => children.last.get(&queue).cloned().unwrap_or_default(),
            };
            match self.run_child(&family, work, after, stream) {
                Ok(Some(child)) if next_launch - root >= MOST_DESCENDANTS => fatal(format!(
                    "kernel {} seems endless: one launch has led to {MOST_DESCENDANTS} others",
                    child.kernel.name
                )),
                Ok(Some(child)) => {
                    family.current = Some((queue, next_launch));
                    ancestors.push(std::mem::replace(&mut family, self.end_as_family(child)));
                }
                Ok(None) => {}
                Err(error) => fatal(format!("work that a kernel queued has failed: {error:?}")),
            }
        }
    }

    /// Gives a kernel that has run its last block.
    fn run_child(
        &mut self,
        family: &Family,
        work: Work,
        after: Range<u32>,
        stream: Stream,
    ) -> Status<Option<Running>> {
        let command = match work {
            Work::Launch { number, kernel, configuration, parameters } => {
                let Parameters::Read(parameters) = parameters else { unreachable!("see `family`") };
                let kernel = self.kernel_named(family.module, kernel)?;
                // A refusal is reported as that of a launch whose error the program never saw.
                let Ok(Command::Launch(admitted)) = self.admit(kernel, configuration, parameters)
                else {
                    return Ok(None);
                };
                let parent = Parent { launch: family.launch, child: number, after };
                let mut child = self.begin_kernel(stream, &admitted, Some(parent))?;
                if self.advance(&mut child, 0).is_some() {
                    self.advance(&mut child, u64::MAX);
                }
                return Ok(Some(child));
            }
            Work::Copy { to, from, bytes } => self.copy_on_device(to, from, bytes)?,
            Work::Fill { to, value, bytes } => {
                self.fill(rows(to, bytes), &[value], plane(bytes, 1), true)?
            }
        };
        self.execute_now(stream, &command).map(|()| None)
    }
}
