//! No protection: the baseline.

use super::{Access, Built, Granularity, Layout, MemoryScheme, Remembered};
use engine::Task;
use engine::config::Config;
use secure::{Bus, Class, Plaintext, Run, Span, Suite};

#[derive(Clone)]
pub struct Unprotected;

impl Unprotected {
    pub fn build<S: Suite>(_: &Config, _: &Layout, _: &mut Bus<'_, S>) -> Built<S> {
        Ok(Box::new(Self))
    }
}

impl<S: Suite> MemoryScheme<S> for Unprotected {
    fn read(
        &mut self,
        bus: &mut Bus<'_, S>,
        access: Access,
        sectors: u8,
        class: Class,
    ) -> (Run<Plaintext<S>>, Task) {
        let zeros = |_: &S, _| Plaintext::<S>::default().0;
        let (values, read) = bus.read(Span { at: access.at, sectors }, class, Task::DONE, zeros);
        (values.into_iter().map(Plaintext).collect(), read)
    }

    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        access: Access,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Task {
        bus.write(access.at, data.iter().map(|value| value.0), Class::Data, after)
    }

    /// The finest that any scheme has, so that none beats the baseline by writing back less.
    fn dirty_tracking(&self) -> Granularity {
        Granularity::Chunk
    }

    fn remembers(&self) -> Remembered {
        Remembered::Nothing
    }

    fn needs_whole_sectors(&self) -> bool {
        false
    }
}
