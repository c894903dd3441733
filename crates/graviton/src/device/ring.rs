use std::sync::Arc;

/// A channel's ring buffer of command groups. It lies in host memory, so the driver has it all.
#[derive(Clone, Debug, Default)]
pub struct Ring {
    groups: Vec<Arc<[u8]>>,
    put: u64,
}

const SLOTS: u64 = 512;

impl Ring {
    pub fn push(&mut self, group: &[u8]) {
        match self.groups.get_mut((self.put % SLOTS) as usize) {
            Some(slot) => *slot = group.into(),
            None => self.groups.push(group.into()),
        }
        self.put += 1;
    }

    /// How many groups have been pushed.
    pub fn put(&self) -> u64 {
        self.put
    }

    /// The number of the first group that has not been overwritten.
    pub fn oldest(&self) -> u64 {
        self.put.saturating_sub(SLOTS)
    }

    pub fn group(&self, number: u64) -> &[u8] {
        self.groups.get((number % SLOTS) as usize).map_or(&[], |group| group)
    }
}
