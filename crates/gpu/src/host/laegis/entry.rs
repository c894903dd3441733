//! An IV Bank entry (figure 9), and one side's bank of them.

use secure::{Nonce, Real, Suite};
use units::bits;

pub const ID_BITS: u32 = 19;
/// A VABlock's base pages.
pub const PAGE_BITS: u32 = 9;

/// From the lowest bit: a 77-bit RV, the ID, the flags V, D, O and R, and CTR.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry([u8; 16]);

const RV_BITS: u32 = 77;
const VALID: u32 = RV_BITS + ID_BITS;
const DIRTY: u32 = VALID + 1;
const OVERFLOW: u32 = VALID + 2;
const ROTATE: u32 = VALID + 3;
const CTR: u32 = VALID + 4;

#[derive(Clone)]
pub struct Bank {
    entries: Vec<Entry>,
    /// Real in both suites, because when an RV overflows depends on it.
    prf: Real,
    epoch: u32,
    version_mask: u128,
}

impl Entry {
    /// The paper gives a block's pages one IV, so their GCM tags would share a mask, which leaks
    /// the hash key. Here the page's number takes the place of the RV's top bits.
    pub fn nonce(self, page: u64) -> Nonce {
        let (version_bits, id) = (RV_BITS - PAGE_BITS, bits::get(&self.0, RV_BITS, ID_BITS));
        let place = u128::from(id << PAGE_BITS | page) << version_bits;
        Nonce(place | self.rv() & ((1 << version_bits) - 1))
    }

    pub fn needs_rotation(self) -> bool {
        bits::get(&self.0, ROTATE, 1) == 1
    }

    fn rv(self) -> u128 {
        u128::from_le_bytes(self.0) & ((1 << RV_BITS) - 1)
    }

    fn set_rv(&mut self, rv: u128) {
        self.0 = (u128::from_le_bytes(self.0) - self.rv() + rv % (1 << RV_BITS)).to_le_bytes();
    }

    fn raise(&mut self, flags: [u32; 2]) {
        flags.into_iter().for_each(|flag| bits::set(&mut self.0, flag, 1, 1));
    }
}

impl Bank {
    pub fn new(seed: u64, version_bits: u32) -> Self {
        Self {
            entries: Vec::new(),
            prf: Real::new(seed),
            epoch: 0,
            version_mask: (1 << version_bits) - 1,
        }
    }

    /// Both sides start an entry from the same PRF, the first time that they need it.
    pub fn entry(&mut self, id: u32) -> &mut Entry {
        self.entries.resize(self.entries.len().max(id as usize + 1), Entry::default());
        let entry = &mut self.entries[id as usize];
        if bits::get(&entry.0, VALID, 1) == 0 {
            let random = self.prf.tag(&[b"rv", &self.epoch.to_le_bytes(), &id.to_le_bytes()]);
            entry.set_rv(u128::from_le_bytes(random.as_chunks().0[0]));
            bits::set(&mut entry.0, RV_BITS, ID_BITS, id.into());
            entry.raise([VALID, DIRTY]);
        }
        entry
    }

    /// Counts a migrated page, and tells whether that was the block's 512th.
    pub fn count_page(&mut self, id: u32) -> bool {
        let entry = self.entry(id);
        let count = bits::get(&entry.0, CTR, PAGE_BITS) + 1;
        bits::set(&mut entry.0, CTR, PAGE_BITS, count);
        count >> PAGE_BITS != 0
    }

    pub fn advance(&mut self, id: u32) {
        let (mask, entry) = (self.version_mask, self.entry(id));
        bits::set(&mut entry.0, CTR, PAGE_BITS, 0);
        if entry.rv() & mask == mask {
            entry.raise([OVERFLOW, ROTATE])
        } else {
            entry.set_rv(entry.rv() + 1)
        }
    }

    /// Starts again under new keys, and gives their number.
    pub fn rotate(&mut self) -> u32 {
        self.entries.clear();
        self.epoch += 1;
        self.epoch
    }
}
