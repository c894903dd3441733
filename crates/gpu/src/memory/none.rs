//! No protection: the baseline.

use super::{Granularity, Layout, MemoryScheme, Place};
use engine::Task;
use engine::config::{Config, ConfigError};
use secure::{Bus, Class, Plaintext, Run, Span, Suite};

#[derive(Clone)]
pub struct Unprotected;

impl Unprotected {
    pub fn build<S: Suite>(
        _: &Config,
        _: &Layout,
        _: &mut Bus<'_, S>,
    ) -> Result<Box<dyn MemoryScheme<S>>, ConfigError> {
        Ok(Box::new(Self))
    }
}

impl<S: Suite> MemoryScheme<S> for Unprotected {
    fn read(
        &mut self,
        bus: &mut Bus<'_, S>,
        place: Place,
        sectors: u8,
        class: Class,
    ) -> (Run<Plaintext<S>>, Task) {
        let zeros = |_: &S, _| Plaintext::<S>::default().0;
        let (values, read) = bus.read(Span { at: place.at, sectors }, class, Task::DONE, zeros);
        (values.into_iter().map(Plaintext).collect(), read)
    }

    fn write(
        &mut self,
        bus: &mut Bus<'_, S>,
        place: Place,
        data: &[Plaintext<S>],
        after: Task,
    ) -> Task {
        bus.write(place.at, data.iter().map(|value| value.0), Class::Data, after)
    }

    /// The finest that any scheme has, so that none beats the baseline by writing back less.
    fn dirty_tracking(&self) -> Granularity {
        Granularity::Chunk
    }

    fn needs_whole_sectors(&self) -> bool {
        false
    }
}
