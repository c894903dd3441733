//! Anubis's shadow table: for each place in the counter and tree caches, the last block that was
//! dirty there. It tells recovery which blocks in memory may be stale.

use crate::memory::{Block, Bus, Class, Write};
use units::NvmAddr;

#[derive(Clone)]
pub struct Shadow {
    base: NvmAddr,
    /// The chip's volatile copy. No metadata block has the number 0, which marks a vacant place.
    table: Vec<u64>,
}

impl Shadow {
    pub fn new(base: NvmAddr, places: usize) -> Self {
        Self { base, table: vec![0; places] }
    }

    #[inline]
    pub fn lists(&self, place: usize, block: u64) -> bool {
        self.table[place] == block
    }

    #[inline]
    pub fn list(&mut self, bus: &mut Bus, place: usize, block: u64) {
        if std::mem::replace(&mut self.table[place], block) != block {
            let index = place / bus.words_per_block();
            let entries = self.table.iter().skip(index * bus.words_per_block());
            let bytes = Block::of_words(entries.take(bus.words_per_block()).copied());
            bus.stage(Write::new(
                self.base + (index * bus.block_bytes) as u64,
                Class::Shadow,
                bytes,
            ));
        }
    }

    /// Reads the table back, and gives each place in use with its block.
    pub fn recover(&mut self, bus: &mut Bus) -> Vec<(usize, u64)> {
        for (index, entries) in self.table.chunks_mut(bus.words_per_block()).enumerate() {
            bus.auditor.begin("recovery");
            let bytes = bus.read_plain(self.base + (index * bus.block_bytes) as u64, Class::Shadow);
            entries.iter_mut().enumerate().for_each(|(at, entry)| *entry = bytes.word(at));
        }
        self.table.iter().copied().enumerate().filter(|&(_, block)| block != 0).collect()
    }
}
