//! The part of CUDA's runtime that kernels call, for dynamic parallelism.

use crate::children::{Children, Parameters, Queue, Work};
use crate::context::Context;
use crate::error::{Error, Status, describe};
use crate::launch::Configuration;
use crate::limits::is_allowed_shape;
use crate::properties::{attribute, sources};
use crate::report::{asked, warn};
use crate::runtime::DEVICE;
use ptx::{Module, Reply, RuntimeCall};
use std::collections::HashMap;
use trace::{DeviceProfile, Flag};

pub(crate) struct DeviceRuntime<'a> {
    pub children: &'a mut Children,
    pub context: &'a mut Context,
    pub module: &'a Module,
    pub device: &'a DeviceProfile,
}

/// What the calls of one launch have left.
#[derive(Default)]
pub(crate) struct Calls {
    /// Of the parameters of its queued children.
    pub pooled_bytes: u64,
    /// The kernel and the shape for which each buffer of parameters was taken.
    buffers: HashMap<u64, (u64, Configuration)>,
    /// By block and thread.
    last_errors: HashMap<(u64, u32), Error>,
    handles: u64,
    /// The queue in which each event was recorded, and the one that each stream has joined.
    queues: HashMap<u64, Queue>,
}

/// It counts toward the program's footprint, so it is small, and is emptied when a quarter full.
pub const PARAMETER_POOL_BYTES: u64 = 1 << 20;
const MOST_QUEUED_BYTES: u64 = PARAMETER_POOL_BYTES / 4;
/// `cudaStreamTailLaunch` and `cudaStreamFireAndForget`. Those below are the default streams.
const TAIL: u64 = 3;
const FIRE_AND_FORGET: u64 = 4;

impl DeviceRuntime<'_> {
    pub fn call(&mut self, call: RuntimeCall<'_>) -> Result<Reply, String> {
        let RuntimeCall { block, thread, .. } = call;
        let name = call.name.trim_start_matches("__cudaCDP2").trim_end_matches("_ptsz");
        let last_errors = &mut self.children.calls.last_errors;
        let code = |error: Option<Error>| error.map_or(0, |error| error as u64);
        let value = |value| Ok(Reply { value, ..Reply::default() });
        let status = match (name, call.arguments) {
            ("GetLastError", []) => return value(code(last_errors.remove(&(block, thread)))),
            ("PeekAtLastError", []) => {
                return value(code(last_errors.get(&(block, thread)).copied()));
            }
            ("GetErrorName", &[code]) => return self.text(describe(code as i32).0),
            ("GetErrorString", &[code]) => return self.text(describe(code as i32).1),
            ("GetParameterBuffer", &[_, bytes]) => return value(self.take_buffer(bytes)?),
            ("GetParameterBufferV2", &[kernel, ref shape @ ..]) if shape.len() == 7 => {
                let buffer = self.take_buffer(self.kernel_at(kernel)?.1)?;
                self.children.calls.buffers.insert(buffer, (kernel, configuration(shape)));
                return value(buffer);
            }
            ("LaunchDeviceV2", &[buffer, stream]) => {
                let known = self.children.calls.buffers.remove(&buffer);
                let (kernel, configuration) = known.ok_or("a launch has no parameter buffer")?;
                self.launch(
                    self.kernel_at(kernel)?,
                    configuration,
                    buffer,
                    self.queue(stream, block),
                )
            }
            ("LaunchDevice", &[kernel, buffer, ref shape @ .., stream]) if shape.len() == 7 => {
                let queue = self.queue(stream, block);
                self.launch(self.kernel_at(kernel)?, configuration(shape), buffer, queue)
            }
            (_, arguments) => self.other(name, arguments, block).ok_or_else(|| {
                format!("a kernel called cuda{name}, which is not supported there")
            })?,
        };
        Ok(status.unwrap_or_else(|error| {
            self.children.calls.last_errors.insert((block, thread), error);
            Reply { value: error as u64, ..Reply::default() }
        }))
    }

    fn other(&mut self, name: &str, arguments: &[u64], block: u64) -> Option<Status<Reply>> {
        let give = |to, bytes: &[u8]| Reply { output: (to, bytes.into()), ..Reply::default() };
        let give_int = |to, value: u32| give(to, &value.to_le_bytes());
        Some(Ok(match (name, arguments) {
            ("StreamCreateWithFlags" | "EventCreateWithFlags", &[to, _]) => {
                self.children.calls.handles += 1;
                give(to, &(FIRE_AND_FORGET + self.children.calls.handles).to_le_bytes())
            }
            ("StreamDestroy" | "EventDestroy", [_]) => Reply::default(),
            ("EventRecord" | "EventRecordWithFlags", &[event, stream, ..]) => {
                let queue = self.queue(stream, block);
                self.children.calls.queues.insert(event, queue);
                Reply::default()
            }
            // It is `cudaDeviceSynchronize`, as `sealsim_removed.h` spells that.
            ("StreamWaitEvent", [_, 0, _]) => self.synchronize(),
            // From then on the two streams are timed as one.
            ("StreamWaitEvent", &[stream, event, _]) => {
                let queues = &mut self.children.calls.queues;
                let joined = queues.get(&event).copied().filter(|_| stream > FIRE_AND_FORGET);
                queues.extend(joined.map(|queue| (stream, queue)));
                Reply::default()
            }
            ("MemcpyAsync", &[to, from, bytes, _, stream]) => {
                self.enqueue(self.queue(stream, block), Work::Copy { to, from, bytes })
            }
            ("MemsetAsync", &[to, value, bytes, stream]) => self
                .enqueue(self.queue(stream, block), Work::Fill { to, value: value as u8, bytes }),
            ("Malloc", &[to, bytes]) => match self.context.heap.as_mut()?.malloc(bytes) {
                Some(addr) => give(to, &addr.to_le_bytes()),
                None => return Some(Err(Error::MemoryAllocation)),
            },
            ("Free", &[addr]) => {
                let is_known =
                    addr == 0 || self.context.heap.as_mut().is_some_and(|it| it.free(addr));
                return Some(is_known.then(Reply::default).ok_or(Error::InvalidValue));
            }
            ("GetDevice", &[to]) => give_int(to, DEVICE.get()),
            ("GetDeviceCount", &[to]) => {
                asked(&["gpus"]);
                give_int(to, self.device.gpus)
            }
            ("DeviceGetAttribute", &[to, which, _]) => {
                asked(sources(which as u32));
                give_int(to, attribute(self.device, which as u32))
            }
            ("DeviceGetLimit", &[to, limit]) => {
                give(to, &self.context.limits.get(&(limit as u32)).unwrap_or(&0).to_le_bytes())
            }
            _ => return None,
        }))
    }

    fn launch(
        &mut self,
        (kernel, bytes): (String, u64),
        configuration: Configuration,
        buffer: u64,
        queue: Queue,
    ) -> Status<Reply> {
        let Configuration { grid, block, .. } = configuration;
        let pool = self.context.parameter_pool.as_mut().ok_or(Error::InvalidValue)?;
        if !pool.holds(buffer, bytes) && bytes > 0 {
            return Err(Error::InvalidValue);
        } else if !is_allowed_shape(grid, block) {
            pool.free(buffer);
            let name = trace::kernel_name(&kernel);
            warn(format!("a kernel's launch of {name} failed: CUDA does not allow its shape"));
            return Err(Error::InvalidConfiguration);
        }
        let parameters = match pool.holds(buffer, bytes) {
            true => Parameters::InPool(buffer..buffer + bytes),
            false => Parameters::Read(Vec::new()),
        };
        let number = self.children.launched;
        self.children.launched += 1;
        self.children.calls.pooled_bytes += bytes.max(1).next_multiple_of(16);
        self.enqueue(queue, Work::Launch { number, kernel, configuration, parameters });
        let pauses = self.children.calls.pooled_bytes > MOST_QUEUED_BYTES;
        Ok(Reply { signals: Some(Flag::child(number)), pauses, ..Reply::default() })
    }

    /// The runtime runs the queued children when the kernel pauses, and then records a `Resume`.
    fn synchronize(&self) -> Reply {
        let pauses = self.children.has_any_to_start();
        let last = (self.children.resumes + u32::from(pauses)).checked_sub(1);
        Reply { awaits: last.map(Flag::resume), pauses, ..Reply::default() }
    }

    fn enqueue(&mut self, queue: Queue, work: Work) -> Reply {
        let Children { queued, tails, .. } = self.children;
        if queue == Queue::Tail { tails } else { queued }.push_back((queue, work));
        Reply::default()
    }

    fn queue(&self, stream: u64, block: u64) -> Queue {
        match stream {
            ..TAIL => Queue::Block(block),
            TAIL => Queue::Tail,
            FIRE_AND_FORGET => Queue::FireAndForget,
            _ => self.children.calls.queues.get(&stream).copied().unwrap_or(Queue::Named(stream)),
        }
    }

    fn kernel_at(&self, address: u64) -> Result<(String, u64), String> {
        let found = self.module.kernel_at(address).map(|(name, bytes)| (name.into(), bytes));
        found.ok_or_else(|| format!("launch of {address:#x}, which is no kernel of this module"))
    }

    fn take_buffer(&mut self, bytes: u64) -> Result<u64, String> {
        let buffer = self.context.parameter_pool.as_mut().and_then(|pool| pool.malloc(bytes));
        buffer.ok_or_else(|| "the parameters of pending launches take over 1 MiB".into())
    }

    fn text(&mut self, text: &'static std::ffi::CStr) -> Result<Reply, String> {
        let bytes = text.to_bytes_with_nul();
        let known = self.context.texts.get(text).copied();
        let addr = known.map_or_else(|| self.take_buffer(bytes.len() as u64), Ok)?;
        self.context.texts.insert(text, addr);
        Ok(Reply { value: addr, output: (addr, bytes.into()), ..Reply::default() })
    }
}

/// From a grid, a block and the bytes of shared memory.
fn configuration(shape: &[u64]) -> Configuration {
    let sides = |first: usize| [0, 1, 2].map(|axis| shape[first + axis] as u32);
    Configuration {
        returns_error: false,
        ..Configuration::new(sides(0), sides(3), shape[6] as usize)
    }
}
