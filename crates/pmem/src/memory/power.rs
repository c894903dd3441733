/// Power has failed. It unwinds the operation in progress, whose volatile state is then lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PowerCut;

pub type Powered<T> = Result<T, PowerCut>;

/// Numbers the persistent writes, on chip and off it, and fails at a chosen one.
#[derive(Clone, Debug)]
pub struct Power {
    writes: u64,
    cut_at: Option<u64>,
    /// Under eADR, the operation in progress always ends.
    battery: bool,
}

impl Power {
    pub fn new(battery: bool) -> Self {
        Self { writes: 0, cut_at: None, battery }
    }

    pub fn writes(&self) -> u64 {
        self.writes
    }

    pub fn cut_at(&mut self, write: Option<u64>) {
        self.cut_at = write;
    }

    /// Fails if the next persistent write would.
    #[inline]
    pub fn check(&self) -> Powered<()> {
        if self.cut_at == Some(self.writes) && !self.battery { Err(PowerCut) } else { Ok(()) }
    }

    /// Comes just before each persistent write.
    #[inline]
    pub fn persist(&mut self) -> Powered<()> {
        self.check()?;
        self.writes += 1;
        Ok(())
    }

    /// Comes between operations, which is where a machine with a battery stops.
    #[inline]
    pub fn interrupt(&self) -> Powered<()> {
        if self.cut_at.is_some_and(|cut| self.writes > cut) { Err(PowerCut) } else { Ok(()) }
    }
}
