//! Writing a page back to CXL memory (figure 8).

use super::{NO_PAGE, Salus, tag};
use crate::cxl::chunk_of;
use crate::memory::Move;
use arrayvec::ArrayVec;
use engine::Task;
use secure::{Bus, Class, Counters, Span, Suite};
use units::{CHUNK, LINE, Location, PAGE};

/// A dirty chunk whose metadata is in device memory.
struct Written {
    device: Location,
    home: Location,
    counters: (Counters, Task),
}

impl<S: Suite> Salus<S> {
    pub(super) fn evict_tagged(&mut self, bus: &mut Bus<'_, S>, page: &Move) -> Task {
        // A tag that outlives its page's stay would match again after a refill, with old counters.
        let repairs = self.partitions.repairs;
        let (mut done, mut written) =
            (Task::DONE, ArrayVec::<_, { (PAGE / CHUNK) as usize }>::new());
        for (home, frame) in page.each(if repairs { page.chunks } else { page.dirty }) {
            let (device, dirty) = (self.layout.device(frame), page.dirty & chunk_of(home) != 0);
            let (counters, known) = self.partitions.of(device).counters(bus, device.addr);
            let accessed = counters.tag() == tag(home);
            done = bus.plan.both(done, known);
            if accessed && repairs {
                let mut vacated = counters;
                vacated.set_tag(NO_PAGE);
                self.partitions.of(device).set_counters(bus, &vacated, known);
            }
            if dirty && accessed {
                written.push(Written {
                    device,
                    home: self.layout.cxl(home),
                    counters: (counters, known),
                });
            } else if dirty {
                let copied = self.copy_ciphertext(bus, device, self.layout.cxl(home));
                done = bus.plan.both(done, copied);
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
        let collapsed =
            |chunk: &Written| chunk.counters.0.major() + u32::from(chunk.counters.0.any_minor());
        let Some(highest) = chunks.iter().map(collapsed).max() else { return Task::DONE };
        let (page, bits) = (chunks[0].home.floor(PAGE), self.params.cxl_minor_bits);
        let expansion = self.partitions.of(page);
        let (old, known) = expansion.counters(bus, page.addr);
        let (mut new, mut done) = (old, Task::DONE);
        if highest >> bits > old.major() {
            // The new value lies above all that any chunk has used in either memory.
            new.reset((highest >> bits) + 1);
            expansion.count_overflow();
            let clean = Span::covering(page, 0..PAGE / units::SECTOR)
                .filter(|span| chunks.iter().all(|chunk| chunk.home != span.at));
            for span in clean {
                let rewritten = expansion.reencrypt(bus, span, span.at, &(old, known), &new);
                done = bus.plan.both(done, rewritten);
            }
        } else {
            for chunk in chunks {
                new.set_minor(new.index(chunk.home.addr), collapsed(chunk) % (1 << bits));
            }
        }
        expansion.set_counters(bus, &new, known);
        for &Written { device, home, ref counters } in chunks {
            let (data, read) = self.partitions.of(device).open(
                bus,
                Span::chunk(device),
                home,
                counters,
                Class::Data,
            );
            let sealed = self.partitions.of(home).seal(
                bus,
                (home, home),
                &(new, known),
                &data,
                Class::Data,
                read,
            );
            done = bus.plan.both(done, sealed);
        }
        done
    }

    /// Without collapsing, nothing is encrypted again, but the whole counter group travels.
    fn copy_with_metadata(&mut self, bus: &mut Bus<'_, S>, chunk: &Written) -> Task {
        for line in [0, LINE] {
            let (tags, read) = self.partitions.of(chunk.device).macs(bus, chunk.device + line);
            self.partitions.of(chunk.home).set_macs(bus, chunk.home + line, tags, read);
        }
        let expansion = self.partitions.of(chunk.home);
        let (mut stored, known) = expansion.counters(bus, chunk.home.addr);
        stored.copy_from(&chunk.counters.0);
        let known = bus.plan.both(known, chunk.counters.1);
        expansion.set_counters(bus, &stored, known);
        let copied = self.copy_ciphertext(bus, chunk.device, chunk.home);
        bus.plan.both(known, copied)
    }
}
