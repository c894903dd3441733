//! The protected memory metadata: who owns each protected page (section 5.3).

use crate::geometry::{Chid, ENTRY, Frame, PageSize};
use std::collections::BTreeMap;

/// A page with no entry is FREE.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pmm(BTreeMap<Frame, Entry>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub owner: Chid,
    /// The entries that point here. At its limit it sticks, until the context ends.
    pub references: u8,
    pub locked: bool,
    pub role: Role,
    /// For a table, its place in the page directory and its valid entries.
    pub slot: u16,
    pub entries: u16,
}

const _: () = assert!(size_of::<Entry>() as u64 == ENTRY);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Data,
    /// The first page of a table.
    Table(PageSize),
    /// Any other page of a descriptor, a directory or a table.
    Structure,
}

impl Pmm {
    pub fn get(&self, frame: Frame) -> Option<&Entry> {
        self.0.get(&frame)
    }

    /// Adds a reference. Gives whether the page was FREE, in which case `first` is now its entry.
    pub fn claim(&mut self, frame: Frame, first: Entry) -> bool {
        let entry = self.0.entry(frame).or_insert(Entry { references: 0, ..first });
        entry.references = entry.references.saturating_add(1);
        entry.references == 1
    }

    /// Drops a reference, and gives whether that was the last.
    pub fn release(&mut self, frame: Frame) -> bool {
        self.0.get_mut(&frame).is_some_and(|entry| {
            entry.references -= u8::from(entry.references < u8::MAX);
            entry.references == 0
        })
    }

    pub fn remove(&mut self, frame: Frame) -> Option<Entry> {
        self.0.remove(&frame)
    }

    pub fn count_entries(&mut self, table: Frame, change: i32) {
        if let Some(entry) = self.0.get_mut(&table) {
            entry.entries = (i32::from(entry.entries) + change).max(0) as u16;
        }
    }

    pub fn owned_by(&mut self, chid: Chid) -> impl Iterator<Item = (Frame, &mut Entry)> {
        self.0
            .iter_mut()
            .filter(move |(_, entry)| entry.owner == chid)
            .map(|(at, entry)| (*at, entry))
    }
}
