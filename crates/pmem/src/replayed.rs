use crate::cpu::Processor;
use audit::Auditor;
use engine::Stats;
use trace::TraceError;

/// A CPU machine of either kind, with its trace.
pub trait Replayed {
    /// Gives false when there is nothing left to do.
    fn step(&mut self) -> Result<bool, TraceError>;

    fn processor(&mut self) -> &mut Processor;

    fn auditor(&mut self) -> &mut Auditor;

    /// The statistics of a finished run.
    fn report(&self) -> Stats;

    /// Takes up to so many steps, and gives what the last gave.
    fn run(&mut self, steps: u32) -> Result<bool, TraceError> {
        for _ in 0..steps {
            if !self.step()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
