use crate::MachineParams;
use crate::memory::Bus;
use engine::config::Config;

/// What a scheme is built from.
pub struct Parts<'a> {
    pub(crate) config: &'a Config,
    pub(crate) machine: &'a MachineParams,
    pub(crate) seed: u64,
    pub(crate) bus: &'a mut Bus,
}
