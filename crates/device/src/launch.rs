//! Checks a launch as the driver would.

use crate::command::Command;
use crate::error::{Error, Status};
use crate::kernels::Kernel;
use crate::limits::{OCCUPANCY, Preferences, Refusal, cache_carve_out};
use crate::operators;
use crate::queues::StreamHandle;
use crate::report::{asked, warn};
use crate::runtime::{DEVICE, Runtime};
use std::sync::Arc;
use trace::Launch;

/// What `<<<...>>>` says.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    /// Whether all blocks must run at once, so that they can meet at a barrier.
    pub cooperative: bool,
    /// Whether the program gets the call's error code, which `<<<...>>>` drops.
    pub returns_error: bool,
}

/// One that the device has admitted.
#[derive(Clone)]
pub struct KernelLaunch {
    pub kernel: Arc<Kernel>,
    pub configuration: Configuration,
    pub(crate) parameters: Vec<u8>,
}

impl Configuration {
    pub fn new(grid: [u32; 3], block: [u32; 3], shared_bytes: usize) -> Self {
        Self { grid, block, shared_bytes, cooperative: false, returns_error: true }
    }
}

impl Runtime {
    pub fn preferences(&mut self, kernel: &Kernel) -> &mut Preferences {
        self.context().preferences.entry(kernel.handle).or_default()
    }

    pub fn describe(&mut self, kernel: &Kernel, configuration: &Configuration) -> Launch {
        let dynamic = u32::try_from(configuration.shared_bytes).unwrap_or(u32::MAX);
        let last_parameter = kernel.program.parameters.last();
        let own = *self.preferences(kernel);
        let general = cache_carve_out(self.context().cache_configuration).ok().flatten();
        Launch {
            kernel: kernel.name.clone(),
            grid: configuration.grid,
            block: configuration.block,
            registers: kernel.registers,
            shared_bytes: kernel.program.shared_bytes.saturating_add(dynamic),
            carve_out: own.carve_out.or(own.cache_carve_out).or(general),
            local_bytes: kernel.program.local_bytes,
            parameter_bytes: last_parameter.map_or(0, |last| last.offset + last.bytes),
            ..Launch::default()
        }
    }

    /// `parameters` are laid out as the kernel's program says.
    pub fn launch(
        &mut self,
        stream: StreamHandle,
        kernel: Arc<Kernel>,
        configuration: Configuration,
        parameters: Vec<u8>,
    ) -> Status {
        let Some(stream) = self.stream(stream).ok().filter(|it| it.device == DEVICE.get()) else {
            let refusal = Refusal {
                error: Error::InvalidResourceHandle,
                why: "its stream is not one of this device's".into(),
                depends_on_machine: false,
            };
            return Err(self.refuse(&kernel, &configuration, refusal));
        };
        let command = self.admit(kernel, configuration, parameters)?;
        self.submit(stream, command)
    }

    pub fn admit(
        &mut self,
        kernel: Arc<Kernel>,
        configuration: Configuration,
        mut parameters: Vec<u8>,
    ) -> Status<Command> {
        if !operators::is_active() {
            if !kernel.has_ptx() {
                self.lacks_ptx(&format!("kernel {}", kernel.name), kernel.handle);
            }
            let (launch, preferences) =
                (self.describe(&kernel, &configuration), *self.preferences(&kernel));
            let checked =
                kernel.check(&self.settings.header.device, preferences, &configuration, &launch);
            checked.map_err(|refusal| self.refuse(&kernel, &configuration, refusal))?;
            self.unreported.forget_returned(Some(&kernel.name));
        }
        // The compiler may read a small argument with a wider load.
        parameters.resize(parameters.len().next_multiple_of(16), 0);
        Ok(Command::Launch(KernelLaunch { kernel, configuration, parameters }))
    }

    fn refuse(
        &mut self,
        kernel: &Kernel,
        configuration: &Configuration,
        refusal: Refusal,
    ) -> Error {
        let (kernel, Configuration { grid, block, .. }) = (&kernel.name, configuration);
        let why = refusal.why;
        let message =
            format!("kernel {kernel} did not run with grid {grid:?} and block {block:?}: {why}");
        if refusal.depends_on_machine {
            asked(OCCUPANCY);
            asked(if configuration.cooperative { &["sms"] } else { &[] });
        }
        if refusal.depends_on_machine || !configuration.returns_error {
            self.unreported.add(kernel, message.clone(), configuration.returns_error);
        }
        warn(message);
        refusal.error
    }
}
