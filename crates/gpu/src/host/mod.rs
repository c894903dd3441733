//! The `host` boundary: the data that crosses PCIe, by way of bounce buffers.

mod bounce;
mod cc;
mod driver;
mod laegis;
mod overheads;
mod port;

pub use bounce::{Bounce, CipherParams, CipherStatistics, Codec};
pub use cc::{Cc, SynchronisedIvs};
pub use driver::{DriverPhase, DriverView, FaultReader};
pub use laegis::{Laegis, LaegisParams, LaegisStatistics};
pub use overheads::Overheads;
pub use port::Port;

pub use crate::placement::VA_BLOCK;
pub use crate::threads::Thread;

use dyn_clone::DynClone;
use engine::config::{Config, ConfigError};
use engine::{Stats, Task};
use secure::Suite;
use units::{Cycles, Route, VirtAddr};

/// Builds a scheme from its keys.
pub type Builder<S> = fn(&Config, &mut Port<'_, S>) -> Result<Box<dyn HostScheme<S>>, ConfigError>;

/// At most one page of data on its way.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub addr: VirtAddr,
    pub bytes: u32,
    /// When the sender has it, and after it is carried, when the receiver has.
    pub ready: Task,
}

impl Load {
    /// Whether it can go in one transfer with the load before it.
    pub fn follows(&self, before: Option<Self>, purpose: Purpose) -> bool {
        before.is_some_and(|it| purpose == Purpose::Copy || it.addr + it.bytes.into() == self.addr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Pages of one VABlock.
    Migration,
    /// At most one bounce buffer of an explicit copy.
    Copy,
    Launch,
}

pub trait HostScheme<S: Suite>: DynClone + Send {
    /// Takes loads across PCIe, and sets when each is `ready` at its receiver.
    fn carry(&mut self, port: &mut Port<'_, S>, route: Route, purpose: Purpose, loads: &mut [Load]);

    /// The fixed times that it adds to the host's calls and to faults.
    fn overheads(&self) -> Overheads;

    /// The host now owns a managed page, or has changed one that it owns.
    fn on_host(&mut self, _page: VirtAddr) {}

    /// A GPU gave up its copies of pages of this VABlock without sending them.
    fn dropped(&mut self, _port: &mut Port<'_, S>, _gpu: usize, _block: VirtAddr) {}

    /// A page was freed, or the host gave it up without sending it.
    fn freed(&mut self, _page: VirtAddr) {}

    /// The driver has fetched a batch of faults, and will move these pages. Gives the time that
    /// the scheme adds to the batch's preparation.
    fn batch_began(&mut self, _pages: &[VirtAddr]) -> Cycles {
        Cycles(0)
    }

    /// The batch's pages have moved, and its faults are about to be replayed.
    fn batch_ended(&mut self) {}

    /// May begin one piece of work, and give its end. Called at that
    /// end, and after each fault, step of the driver and piece of a transfer unless work is under
    /// way. The driver lets that work end before it services a batch.
    fn work_in_background(
        &mut self,
        _port: &mut Port<'_, S>,
        _driver: DriverView<'_>,
    ) -> Option<Task> {
        None
    }

    fn report(&self, stats: &mut Stats);
}

dyn_clone::clone_trait_object!(<S> HostScheme<S> where S: Suite);
