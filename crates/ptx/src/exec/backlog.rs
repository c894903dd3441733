//! Moves the steps of long-running blocks to disk, so that an endless kernel cannot fill memory.

use super::Fault;
use std::io;
use trace::Spool;

#[derive(Default)]
pub(super) struct Backlog {
    /// What each running warp may keep in memory.
    pub bytes_per_warp: usize,
    spool: Option<Spool>,
}

const BYTES_IN_MEMORY: usize = 128 << 20;

impl Backlog {
    pub fn share_among(&mut self, warps: usize) {
        self.bytes_per_warp = BYTES_IN_MEMORY / warps.max(1);
    }

    #[cold]
    pub fn push(&mut self, warp: (u64, u8), steps: &[u8]) -> Result<(), Fault> {
        self.spool().and_then(|spool| spool.push(warp, steps)).map_err(fault)
    }

    pub fn take(&mut self, block: u64, warps: usize) -> Result<Vec<Vec<u8>>, Fault> {
        self.spool().and_then(|spool| spool.take(block, warps)).map_err(fault)
    }

    fn spool(&mut self) -> io::Result<&mut Spool> {
        let spool = self.spool.take().map_or_else(|| Spool::new(&std::env::temp_dir()), Ok)?;
        Ok(self.spool.insert(spool))
    }
}

fn fault(error: io::Error) -> Fault {
    Fault::Output(format!(
        "cannot use a temporary file in {}: {error}",
        std::env::temp_dir().display()
    ))
}
