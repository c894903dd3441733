//! What a machine shows its context scheme.

use super::{KernelStatistics, Machine};
use crate::context::Surroundings;
use crate::{GpuConfig, GpuError, Schemes, Setup};
use audit::Auditor;
use engine::config::ConfigError;
use secure::Suite;
use std::sync::Arc;
use trace::Trace;
use units::Cycles;

/// A scheme's own kernels run on one GPU that has room for their data, and all of them count.
const ALONE: [(&str, &str); 6] = [
    ("gpus", "1"),
    ("uvm.faults", "none"),
    ("uvm.manage_all", "false"),
    ("cxl.resident_fraction", "1"),
    ("sample.kernels", ""),
    ("sample.launches", ""),
];

impl Surroundings {
    pub fn of<S: Suite>(setup: &Setup<'_, S>) -> Result<Self, ConfigError> {
        let config = GpuConfig::read(setup.config)?;
        let mut keys = setup.config.clone();
        ALONE.iter().for_each(|(key, value)| keys.set(key, value, "a scheme's own kernel"));
        let (memory, seed) = (setup.schemes.memory, setup.seed);
        let time_kernels = move |trace: Trace| -> Result<Cycles, GpuError> {
            let schemes = Schemes { memory, ..Schemes::default() };
            let auditor = Auditor::default();
            let setup = Setup { config: &keys, schemes, seed, auditor, weakness: None };
            let mut machine = Machine::<S>::new(setup, trace.into())?;
            while machine.run(u32::MAX)? {}
            Ok(Cycles(machine.report().stats.count(KernelStatistics::CYCLES)))
        };
        Ok(Self {
            clock: config.sm.clock,
            gpus: config.gpus(),
            sms: config.sm.count.into(),
            sm_warps: config.sm.warps.into(),
            scale: config.scale,
            capacity: config.profile().memory_bytes,
            seed,
            covers_copies: !setup.schemes.protect_pcie,
            is_watched: setup.auditor.is_snooping(),
            time_kernels: Arc::new(time_kernels),
        })
    }
}
