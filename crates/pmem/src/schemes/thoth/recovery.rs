//! Merges the PUB into the metadata after a crash (section 5.2.4).

use super::entry::{self, PartialUpdate};
use super::{Thoth, second_level};
use crate::memory::{Bus, Class, Hashing, Powered, Write};
use crate::unit::counters::{self, Counter, leaf_of};
use crate::unit::{Lost, Unit, mac_slot};
use secure::Suite;

impl Thoth {
    /// Goes from the oldest update to the newest.
    pub(super) fn merge_all<S: Suite>(
        &self,
        unit: &mut Unit<S>,
        bus: &mut Bus,
        lost: &mut Lost,
    ) -> Powered<()> {
        for age in 0..self.held {
            bus.auditor.begin("recovery");
            let block = bus.read_plain(self.place(bus, age), Class::Pub);
            for update in entry::unpack(block, bus.block_bytes) {
                self.merge(unit, bus, lost, update)?;
            }
        }
        Ok(())
    }

    /// Only an update that fits the ciphertext in memory is the newest for its block. MACs are
    /// merged in place. Counters are merged into `lost`, and are written once they are verified.
    fn merge<S: Suite>(
        &self,
        unit: &Unit<S>,
        bus: &mut Bus,
        lost: &mut Lost,
        update: PartialUpdate,
    ) -> Powered<()> {
        let (layout, block) = (&unit.tree.layout, u64::from(update.block));
        let Some(mac_block) = layout.mac_block(block).filter(|_| block < layout.data_blocks())
        else {
            bus.check(false, "check of a partial update's address", self.area);
            return Ok(());
        };
        bus.auditor.begin("recovery");
        let (leaf, pending) = (leaf_of(block), unit.counter_before_overflow(block));
        let in_place = counters::get(&unit.tree.load(bus, leaf).0.bytes, block);
        let counter = Counter { minor: update.minor, ..pending.unwrap_or(in_place) };
        let (cipher, _) = unit.load_cipher(bus, block, Class::Data);
        let (mut macs, _) = unit.load_macs(bus, mac_block, block);

        let mut merged = macs;
        let field = merged.field_mut(mac_slot(block), unit.mac_bytes());
        unit.mac(bus.weakness, block, counter, &cipher).store(field);
        bus.tally.hash(Hashing::Data, 1);
        bus.tally.hash(Hashing::SecondLevel, 1);
        if !S::HAS_BYTES || second_level(unit, field) == update.mac {
            macs = merged;
            if let Some(counters) = lost.get_mut(&leaf).filter(|_| pending.is_none()) {
                counters::set_minor(&mut counters.bytes, block, update.minor);
            }
        } else {
            bus.check(self.repairs, "check of a partial update's MAC", layout.addr(block));
        }
        bus.write(&Write::new(layout.addr(mac_block), Class::Mac, macs), bus.now)
    }
}
