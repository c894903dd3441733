//! What the oracle expects of persistent memory after a crash.
//!
//! A sector must hold its last acknowledged write or a later one. Later ones may be lost.

use crate::oracle::version_of;
use crate::{Auditor, Payload};
use engine::Sparse;
use units::{SECTOR, VirtAddr};

impl Auditor {
    /// Makes a new auditor take less memory when what is written lies far apart.
    pub fn scattered(mut self) -> Self {
        self.memory = Sparse::scattered();
        self.oracle.versions = Sparse::scattered();
        self.oracle.acknowledged = Sparse::scattered();
        self
    }

    /// The number of the program's last write to a sector.
    pub fn version(&self, addr: VirtAddr) -> u64 {
        self.oracle.versions.get(addr.index(SECTOR)).unwrap_or(0)
    }

    /// The machine has told the program that this write is persistent.
    pub fn acknowledge(&mut self, addr: VirtAddr, version: u64) {
        let known = self.oracle.acknowledged.slot(addr.index(SECTOR));
        *known = (*known).max(Some(version));
    }

    /// Whether a sector has a write that must survive a crash.
    pub fn is_acknowledged(&self, addr: VirtAddr) -> bool {
        self.oracle.acknowledged.get(addr.index(SECTOR)).is_some_and(|version| version > 0)
    }

    /// The blocks of this size whose first sector the program has written, in order.
    pub fn written(&self, block: u64) -> Vec<VirtAddr> {
        let sectors = self.oracle.versions.indices().map(|at| VirtAddr(at * SECTOR));
        let mut all: Vec<_> = sectors.filter(|at| at.offset(block) == 0).collect();
        all.sort_unstable();
        all
    }

    /// Whether a sector may hold this after a crash. If so, later reads must return it.
    pub fn survived(&mut self, addr: VirtAddr, value: &impl Payload) -> bool {
        let Some(bytes) = value.bytes() else { return true };
        let allowed =
            self.oracle.acknowledged.get(addr.index(SECTOR)).unwrap_or(0)..=self.version(addr);
        let Some(version) = version_of(addr, bytes).filter(|found| allowed.contains(found)) else {
            self.misled(|| format!("after a crash, {addr} does not hold what was written there"));
            return false;
        };
        if version != *allowed.end() {
            *self.oracle.versions.slot(addr.index(SECTOR)) = Some(version);
        }
        if version != *allowed.start() {
            self.acknowledge(addr, version);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sector;

    #[test]
    fn only_the_acknowledged_write_or_a_later_one_survives() {
        let (mut auditor, addr) = (Auditor::default().scattered(), VirtAddr(4096));
        let mut write = |addr| auditor.program_write::<Sector>(|| addr);
        let [old, acknowledged, later] = [(); 3].map(|()| write(addr));
        let elsewhere = write(addr + SECTOR);
        assert!(auditor.clone().survived(addr, &Sector::default()));
        auditor.acknowledge(addr, 2);
        let values = [Sector::default(), old, acknowledged, later, elsewhere];
        let allowed = values.map(|value| auditor.clone().survived(addr, &value));
        assert_eq!(allowed, [false, false, true, true, false]);

        auditor.survived(addr, &acknowledged);
        auditor.program_read(|| addr, &acknowledged);
        assert_eq!(auditor.findings(), []);
        assert_eq!(auditor.written(SECTOR), [addr, addr + SECTOR]);
    }
}
