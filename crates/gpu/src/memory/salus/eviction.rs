//! Writing a page back to CXL memory (figure 8).

use super::formats::Group;
use super::{NO_PAGE, Salus, tag};
use crate::memory::{Move, chunk_of};
use arrayvec::ArrayVec;
use engine::Task;
use secure::{Bus, Class, Span, Suite};
use units::{CHUNK, LINE, Location, PAGE};

/// A dirty chunk whose metadata is in device memory.
struct Written {
    device: Location,
    home: Location,
    group: Group,
}

impl<S: Suite> Salus<S> {
    pub(super) fn evict_tagged(&mut self, bus: &mut Bus<'_, S>, page: &Move) -> Task {
        // A tag that outlives its page's stay would match again after a refill, with old counters.
        let repairs = self.partitions.repairs;
        let mut done = Task::DONE;
        let mut written = ArrayVec::<_, { (PAGE / CHUNK) as usize }>::new();
        for (home, frame) in page.each(if repairs { page.chunks } else { page.dirty }) {
            let device = self.layout.device(frame);
            let dirty = page.dirty & chunk_of(home) != 0;
            let group = self.group(bus, device);
            let accessed = group.tag() == tag(home);
            done = bus.plan.gather(done, group.counters.known);
            if accessed && repairs {
                let mut vacated = group;
                vacated.set_tag(NO_PAGE);
                self.partitions.of(device).set_counters(bus, &vacated.counters);
            }
            if dirty && accessed {
                written.push(Written { device, home: self.layout.cxl(home), group });
            } else if dirty {
                let copied = self.copy_ciphertext(bus, device, self.layout.cxl(home));
                done = bus.plan.gather(done, copied);
            }
        }
        let returned = match self.params.collapsed {
            true => self.collapse(bus, &written),
            false => written.iter().fold(Task::DONE, |done, chunk| {
                let copied = self.copy_with_metadata(bus, chunk);
                bus.plan.both(done, copied)
            }),
        };
        bus.plan.both(done, returned)
    }

    /// Encrypts each chunk again under one major, and records that in the page's counter sector.
    fn collapse(&mut self, bus: &mut Bus<'_, S>, chunks: &[Written]) -> Task {
        // The major may have advanced by overflows too, so its value goes back, not an increment.
        let collapsed = |Written { group, .. }: &Written| {
            group.major() + u64::from(group.minors().any(|minor| minor != 0))
        };
        let Some(highest) = chunks.iter().map(collapsed).max() else { return Task::DONE };
        let page = chunks[0].home.floor(PAGE);
        let bits = self.params.cxl_minor_bits;
        let old = self.group(bus, page);
        let expansion = self.partitions.of(page);
        let mut new = old;
        let mut done = Task::DONE;
        if highest >> bits > old.major() {
            // The new value lies above all that any chunk has used in either memory.
            new.reset((highest >> bits) + 1);
            expansion.count_overflow(bus);
            let clean = Span::covering(page, 0..PAGE / units::SECTOR)
                .filter(|span| chunks.iter().all(|chunk| chunk.home != span.at));
            for span in clean {
                let rewritten =
                    expansion.reencrypt(bus, span, span.at, &old.counters, &new.counters);
                done = bus.plan.gather(done, rewritten);
            }
        } else {
            for chunk in chunks {
                new.set_minor(expansion.counter_index(chunk.home), collapsed(chunk) % (1 << bits));
            }
        }
        expansion.set_counters(bus, &new.counters);
        for &Written { device, home, ref group } in chunks {
            let source = self.partitions.of(device);
            let read =
                source.read_under(bus, &group.counters, (Span::chunk(device), home), Class::Data);
            let target = self.partitions.of(home);
            let versions = target.versions_under(&new.counters, Span::chunk(home));
            let sealed =
                target.seal(bus, (home, home), &versions, &read.data, Class::Data, read.ready);
            done = bus.plan.gather(done, sealed.done);
        }
        done
    }

    /// Without collapsing, nothing is encrypted again, but the whole counter group travels.
    fn copy_with_metadata(&mut self, bus: &mut Bus<'_, S>, chunk: &Written) -> Task {
        for line in [0, LINE] {
            let source = self.partitions.of(chunk.device);
            let (macs, read) = source.mac_block(bus, source.mac_number(chunk.device + line));
            let target = self.partitions.of(chunk.home);
            target.set_mac_block(bus, target.mac_number(chunk.home + line), &macs, read);
        }
        let mut stored = self.group(bus, chunk.home);
        stored.copy_from(&chunk.group);
        stored.counters.known = bus.plan.both(stored.counters.known, chunk.group.counters.known);
        self.partitions.of(chunk.home).set_counters(bus, &stored.counters);
        let copied = self.copy_ciphertext(bus, chunk.device, chunk.home);
        bus.plan.both(stored.counters.known, copied)
    }
}
