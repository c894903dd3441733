//! A framework's operators, whose host code runs but whose kernels cannot.
//!
//! Within an operator, commands are recorded and change no memory. The framework's adapter
//! computes the values afterwards, and names the operands from which the launches are modelled. So
//! host code that waits for its own results would read stale memory, and is interrupted instead.

use crate::command::Command;
use crate::console::{self, fatal};
use crate::error::{Error, Status};
use crate::queues::Stream;
use crate::report::asked;
use crate::runtime::Runtime;
use serde::Deserialize;
use std::cell::RefCell;
use trace::model::{Model, Product, Region, Streamed};
use trace::{HostEvent, Launch};

/// What an operator did, as far as its launches' traffic goes.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Traffic {
    pub operands: Vec<Operand>,
    /// With this, one launch computes it, and any others do nothing.
    pub product: Option<Product>,
    /// The name and the stream of a launch to add, for host code that did not run to its end.
    pub launch: Option<(String, u64)>,
}

/// Its address, the bytes of an element, its sizes, its strides in elements, and whether it is written.
#[derive(Deserialize)]
pub struct Operand(pub u64, pub u64, pub Vec<u64>, pub Vec<u64>, pub bool);

#[derive(Default)]
struct Thread {
    /// For each operator that has begun and not ended, where its part of `held` starts.
    starts: Vec<usize>,
    /// The commands from the first launch that has no model yet.
    held: Vec<(Stream, Held)>,
    /// Whether the host code only passes on what it copies back, as `copy_` does.
    ignores_results: bool,
    has_stale_memory: bool,
    is_interrupted: bool,
}

enum Held {
    Ready(Box<Command>),
    Unmodelled { kernel: String, shared_bytes: usize },
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

/// Whether this thread is within an operator.
pub fn is_active() -> bool {
    THREAD.try_with(|thread| !thread.borrow().starts.is_empty()).unwrap_or(false)
}

/// Notes that the current operator's host code cannot go on, and tells whether there is one.
pub fn interrupt() -> bool {
    is_active()
        && THREAD.with_borrow_mut(|thread| {
            thread.is_interrupted = true;
            true
        })
}

/// Whether the innermost operator has launches that need its operands.
pub fn awaits_traffic() -> bool {
    THREAD.with_borrow(|thread| {
        let mut own = thread.held.iter().skip(thread.starts.last().copied().unwrap_or(0));
        own.any(|(_, held)| matches!(held, Held::Unmodelled { .. }))
    })
}

pub fn is_interrupted() -> bool {
    THREAD.with_borrow(|thread| thread.is_interrupted)
}

/// Tells whether the operator has launched anything or skipped a write, so that values are owed.
pub fn has_stale_memory() -> bool {
    THREAD.with_borrow(|thread| thread.has_stale_memory)
}

impl Runtime {
    pub fn note_call_site(&mut self, place: String) {
        console::set_place(place.clone());
        self.annotate(HostEvent::CallSite { place });
    }

    pub fn begin_operator(&mut self, ignores_results: bool) {
        if !is_active() {
            self.annotate(HostEvent::Operator);
            THREAD.set(Thread { ignores_results, ..Thread::default() });
        }
        THREAD.with_borrow_mut(|thread| thread.starts.push(thread.held.len()));
    }

    pub fn end_operator(&mut self, traffic: Traffic) -> Status {
        let mut thread = THREAD.take();
        let start = thread.starts.pop().ok_or(Error::IllegalState)?;
        if let Some((kernel, stream)) = &traffic.launch {
            let stream = self.stream(crate::queues::StreamHandle(*stream))?;
            thread.has_stale_memory = true;
            thread
                .held
                .push((stream, Held::Unmodelled { kernel: kernel.clone(), shared_bytes: 0 }));
        }
        self.model(&mut thread.held[start..], traffic);
        let is_whole = thread.held.iter().all(|(_, held)| matches!(held, Held::Ready(_)));
        THREAD.set(thread);
        if is_whole { self.release_held() } else { Ok(()) }
    }

    /// Python's launch of a kernel or a graph takes the host about as long as an operator.
    pub(crate) fn note_scripted_launch(&mut self) {
        if self.is_scripted {
            self.annotate(HostEvent::Operator);
        }
    }

    pub(crate) fn submit_in_operator(&mut self, stream: Stream, command: Command) -> Status {
        let is_stale = has_stale_memory();
        let blocks = matches!(&command, Command::Copy(copy) if copy.keeps_host_waiting());
        let held = match command {
            Command::Launch(launch) => Held::Unmodelled {
                kernel: launch.kernel.name.clone(),
                shared_bytes: launch.configuration.shared_bytes,
            },
            // Host code may read what earlier operators computed.
            Command::Copy(copy)
                if copy.is_to_host() && !is_stale && self.capture_of(stream).is_none() =>
            {
                return self.execute(stream, Command::Copy(copy));
            }
            Command::Copy(copy) => Held::Ready(Command::Copy(copy.without_effect()).into()),
            Command::Fill(fill) => Held::Ready(Command::Fill(fill.without_effect()).into()),
            Command::Modelled(launch, _) => Held::Ready(Command::Modelled(launch, None).into()),
            other => Held::Ready(other.into()),
        };
        let is_whole = THREAD.with_borrow_mut(|thread| {
            thread.has_stale_memory = true;
            thread.held.push((stream, held));
            matches!(thread.held[..], [(_, Held::Ready(_))])
        });
        if is_whole || blocks {
            self.release_held()?;
        }
        if blocks && is_stale { forbid_stale_results() } else { Ok(()) }
    }

    /// Comes before anything that must follow the held commands. Launches that have no model yet
    /// get no traffic.
    pub(crate) fn release_held(&mut self) -> Status {
        let take = |thread: &RefCell<Thread>| {
            let thread = &mut *thread.borrow_mut();
            thread.starts.fill(0);
            std::mem::take(&mut thread.held)
        };
        let mut held = THREAD.try_with(take).unwrap_or_default();
        self.model(&mut held, Traffic::default());
        held.into_iter().try_for_each(|(stream, held)| match held {
            Held::Ready(command) => self.capture_or_execute(stream, *command),
            Held::Unmodelled { .. } => unreachable!("each has just been modelled"),
        })
    }

    fn model(&self, held: &mut [(Stream, Held)], traffic: Traffic) {
        let region = |Operand(addr, element, sizes, strides, is_written): Operand| {
            let dimensions: Vec<_> = sizes.into_iter().zip(strides).map(<[u64; 2]>::from).collect();
            Region::of(addr, element, &dimensions, is_written)
        };
        let is_on_device = |region: &Region| self.heap.owner(region.addr, 1).is_some();
        let operands: Vec<_> =
            traffic.operands.into_iter().filter_map(region).filter(is_on_device).collect();
        let shared_bytes = |(_, held): &(Stream, Held)| match held {
            Held::Unmodelled { shared_bytes, .. } => Some(*shared_bytes),
            Held::Ready(_) => None,
        };
        let parts = held.iter().filter_map(shared_bytes).count() as u32;
        // The kernel with the tiles has the most shared memory.
        let most = held.iter().filter_map(shared_bytes).max();
        let (mut product, mut part) = (traffic.product, 0);
        for (_, held) in held {
            let Held::Unmodelled { kernel, shared_bytes } = held else { continue };
            let model = match product.take_if(|_| Some(*shared_bytes) == most) {
                Some(product) => self.tiled(product),
                None => Model::Streamed(Streamed { operands: operands.clone(), part, parts }),
            };
            part += 1;
            *held = Held::Ready(Command::Modelled(modelled(model, kernel), None).into());
        }
    }

    pub(crate) fn tiled(&self, product: Product) -> Model {
        asked(&["sms"]);
        Model::Tiled(product.tile(self.settings.header.device.sms))
    }
}

pub(crate) fn modelled(model: Model, kernel: &str) -> Launch {
    let refuse = || fatal(format!("the operands of {kernel} are too large to model"));
    model.launch(kernel.into()).unwrap_or_else(refuse)
}

/// Follows a wait by the host.
pub(crate) fn forbid_stale_results() -> Status {
    let is_wrong =
        is_active() && THREAD.with_borrow(|it| it.has_stale_memory && !it.ignores_results);
    if is_wrong && interrupt() { Err(Error::NotSupported) } else { Ok(()) }
}
