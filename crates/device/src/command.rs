//! The work that a stream takes. It is done in its turn, or stored in a graph.

use crate::error::Status;
use crate::launch::KernelLaunch;
use crate::order::Turn;
use crate::queues::Stream;
use crate::runtime::Runtime;
use crate::timeline::{Cost, Engine};
use crate::transfers::{Copy, Fill};
use crate::{operators, watch};
use std::sync::Arc;
use trace::{HostEvent, Launch};
use units::VirtAddr;

#[derive(Clone)]
pub enum Command {
    Launch(KernelLaunch),
    /// A launch whose traffic is modelled, and what gives its results if anything here does.
    Modelled(Launch, Option<Computation>),
    Copy(Copy),
    Fill(Fill),
    Prefetch {
        addr: u64,
        bytes: u64,
        device: Option<u32>,
    },
    /// Only a graph holds one. Its caller runs it, with the runtime unlocked.
    Host(HostFunction),
    /// One after another. It is a child graph, or else an empty node.
    Sequence(Vec<Command>),
}

pub type Computation = Arc<dyn Fn(&mut Runtime) + Send + Sync>;
pub type HostFunction = Arc<dyn Fn() + Send + Sync>;

impl Runtime {
    pub fn submit(&mut self, stream: Stream, command: Command) -> Status {
        if operators::is_active() {
            return self.submit_in_operator(stream, command);
        }
        if let Command::Launch(_) = command {
            self.note_scripted_launch();
        }
        self.capture_or_execute(stream, command)
    }

    pub(crate) fn capture_or_execute(&mut self, stream: Stream, command: Command) -> Status {
        if self.capture_of(stream).is_none() {
            return self.execute(stream, command);
        }
        self.capture(stream, command)
    }

    pub(crate) fn execute(&mut self, stream: Stream, command: Command) -> Status {
        let blocks = matches!(&command, Command::Copy(copy) if copy.needs_caller());
        let turn = Turn { blocks, ..Turn::work(stream) };
        self.in_turn(turn, move |runtime| runtime.execute_now(stream, &command))
    }

    pub(crate) fn execute_now(&mut self, stream: Stream, command: &Command) -> Status {
        match command {
            Command::Launch(launch) => return self.run_kernel(stream, launch),
            Command::Modelled(launch, computation) => {
                let cost = Cost::of_model(&self.settings, launch);
                let launch = Launch { stream: stream.number, ..launch.clone() };
                self.enqueue(stream, HostEvent::Launch(launch), cost);
                computation.iter().for_each(|compute| watch::as_device(|| compute(self)));
            }
            Command::Copy(copy) => self.run_copy(stream, copy),
            Command::Fill(fill) => self.run_fill(stream, fill),
            &Command::Prefetch { addr, bytes, device } => {
                let engine = if device.is_some() { Engine::ToDevice } else { Engine::ToHost };
                let rate = self.settings.rates.pcie_bytes_per_second;
                let cost = Cost::of_transfer(&self.settings, engine, bytes, rate);
                let addr = VirtAddr(addr);
                let event = HostEvent::Prefetch { addr, bytes, device, stream: stream.number };
                self.enqueue(stream, event, cost);
            }
            Command::Host(_) | Command::Sequence(_) => unreachable!("a schedule takes these apart"),
        }
        Ok(())
    }
}
