//! The `memory` boundary: what a GPU stores off chip.

mod common_counters;
mod hooks;
mod none;
mod partitions;
mod pssm;
mod salus;
mod shm;

pub use crate::cxl::{Chunks, Move, chunk_of};
pub use crate::layout::Layout;
pub use common_counters::{CommonCounters, CommonCountersParams, CommonCountersStatistics};
pub use hooks::{Access, Allocation, Call, Cause, Place, Remembered};
pub use none::Unprotected;
pub use partitions::Partitions;
pub use pssm::{Pssm, PssmParams};
pub use salus::{Salus, SalusParams, SalusStatistics};
pub use shm::{Shm, ShmParams, ShmStatistics};

use audit::Sector;
use dyn_clone::DynClone;
use engine::config::{Config, ConfigError};
use engine::{Stats, Task, choice};
use secure::{Bus, Class, Plaintext, Run, Span, Suite};
use units::{HomeAddr, Location, SECTOR};

/// Builds a scheme from its keys.
pub type Builder<S> = fn(&Config, &Layout, &mut Bus<'_, S>) -> Built<S>;
pub type Built<S> = Result<Box<dyn MemoryScheme<S>>, ConfigError>;

choice! {
    /// How finely writes are tracked, and so how much of a written page is written back.
    pub enum Granularity {
        Page = "page",
        Chunk = "chunk",
    }
}

/// A scheme needs only `read` and `write`. Each returns the task that ends when it is done.
pub trait MemoryScheme<S: Suite>: DynClone + Send {
    /// Reads sectors of one chunk.
    fn read(
        &mut self,
        bus: &mut Bus<'_, S>,
        access: Access,
        sectors: u8,
        class: Class,
    ) -> (Run<Plaintext<S>>, Task);

    /// Writes sectors of one chunk, whose values are known once `after` has ended.
    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        access: Access,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Task;

    /// Those of a scheme that is built on them. They then protect the mappings and size L2's fetches.
    fn partitions(&mut self) -> Option<&mut Partitions<S>> {
        None
    }

    fn allocated(&mut self, _bus: &mut Bus<'_, S>, _allocation: &Allocation) {}

    /// Comes while the memory is still the program's.
    fn freed(&mut self, _bus: &mut Bus<'_, S>, _allocation: &Allocation) {}

    /// Calls in different streams overlap.
    fn began(&mut self, _bus: &mut Bus<'_, S>, _call: Call<'_>) {}

    /// A call has done its work, though L2 may keep some of it. It ends when the task does.
    fn ended(&mut self, _bus: &mut Bus<'_, S>, _call: Call<'_>) -> Task {
        Task::DONE
    }

    /// Copies chunks from CXL memory into a frame.
    fn fill(&mut self, bus: &mut Bus<'_, S>, layout: &Layout, page: &Move) -> Task {
        fill_through_chip(self, bus, layout, page)
    }

    /// Takes a page out of its frame.
    fn evict(&mut self, bus: &mut Bus<'_, S>, layout: &Layout, page: &Move) -> Task {
        evict_through_chip(self, bus, layout, page)
    }

    /// Reads a sector of the CXL mapping table. Salus leaves it bare, and the repair is the tree.
    fn read_mapping(&mut self, bus: &mut Bus<'_, S>, at: Location) -> (Sector, Task) {
        match self.partitions().filter(|partitions| partitions.repairs) {
            Some(partitions) => partitions.of(at).read_mapping(bus, at.addr),
            None => {
                let zeros = |_: &S, _| Sector::default();
                let (values, read) = bus.read(Span::sector(at), Class::Mapping, Task::DONE, zeros);
                (values[0], read)
            }
        }
    }

    fn write_mapping(
        &mut self,
        bus: &mut Bus<'_, S>,
        at: Location,
        value: Sector,
        after: Task,
    ) -> Task {
        match self.partitions().filter(|partitions| partitions.repairs) {
            Some(partitions) => partitions.of(at).write_mapping(bus, at.addr, value, after),
            None => bus.write(at, std::iter::once(value), Class::Mapping, after),
        }
    }

    fn dirty_tracking(&self) -> Granularity {
        Granularity::Page
    }

    /// Whether an eviction treats all of a page as dirty.
    fn writes_back_clean(&self) -> bool {
        false
    }

    /// Whether a partly written sector must be read before it can be written.
    fn needs_whole_sectors(&self) -> bool {
        true
    }

    /// What `--fast` must show it of the work that is not timed.
    fn remembers(&self) -> Remembered {
        Remembered::Accesses
    }

    /// What L2 fetches on a miss, from a sector to a line.
    fn fetch_bytes(&mut self) -> u64 {
        self.partitions().map_or(SECTOR, |partitions| partitions.mac_coverage())
    }

    /// Whether a kernel may use data that is verified only by the time that [`Self::ended`] returns.
    fn verifies_lazily(&self) -> bool {
        false
    }

    /// The most home memory that the scheme can protect.
    fn capacity(&self) -> u64 {
        u64::MAX
    }

    fn report(&self, _layout: &Layout, _stats: &mut Stats) {}
}

dyn_clone::clone_trait_object!(<S> MemoryScheme<S> where S: Suite);

/// Reads each chunk from its home and writes it to the frame, as any other data.
pub fn fill_through_chip<S: Suite>(
    scheme: &mut (impl MemoryScheme<S> + ?Sized),
    bus: &mut Bus<'_, S>,
    layout: &Layout,
    page: &Move,
) -> Task {
    let moves =
        page.each(page.chunks).map(|(home, frame)| (home, layout.cxl(home), layout.device(frame)));
    through_chip(scheme, bus, moves)
}

/// The reverse, for the dirty chunks.
pub fn evict_through_chip<S: Suite>(
    scheme: &mut (impl MemoryScheme<S> + ?Sized),
    bus: &mut Bus<'_, S>,
    layout: &Layout,
    page: &Move,
) -> Task {
    let moves =
        page.each(page.dirty).map(|(home, frame)| (home, layout.device(frame), layout.cxl(home)));
    through_chip(scheme, bus, moves)
}

fn through_chip<S: Suite>(
    scheme: &mut (impl MemoryScheme<S> + ?Sized),
    bus: &mut Bus<'_, S>,
    moves: impl Iterator<Item = (HomeAddr, Location, Location)>,
) -> Task {
    moves.fold(Task::DONE, |done, (home, from, to)| {
        let access = |at| Access { at, home, cause: Cause::PageMove };
        let (data, read) = scheme.read(bus, access(from), Span::chunk(from).sectors, Class::Data);
        let written = scheme.write(bus, access(to), &data, read);
        bus.plan.gather(done, written)
    })
}
