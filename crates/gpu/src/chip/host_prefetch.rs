//! Prefetches what coming events will read into the real CPU's cache. That cannot change a result.

use super::Chip;
use crate::event::Event;
use engine::Due;
use secure::Suite;

/// With fewer requests under way, the host's cache holds them, and looking ahead only takes time.
pub const MANY_REQUESTS: usize = 1024;

impl<S: Suite> Chip<S> {
    #[inline(never)]
    pub(super) fn look_ahead(&mut self) {
        let Self { engine, requests, partitions, .. } = self;
        engine.look_ahead(
            #[inline(always)]
            |&event, due| match (event, due) {
                (Event::Lookup { id, slice, set }, Due::Soon) => {
                    requests.prefetch(id);
                    partitions[usize::from(slice)].lines.prefetch_victim(set.into());
                }
                (Event::Fetched { id, slice, line, .. }, _) => {
                    requests.prefetch(id);
                    partitions[usize::from(slice)].lines.prefetch(line);
                }
                _ => {}
            },
        );
    }
}
