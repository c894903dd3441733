//! What a kernel may ask of its device, and the error that CUDA gives when it asks for more.

use crate::error::Error;
use crate::kernels::Kernel;
use crate::launch::Configuration;
use trace::{DeviceProfile, Launch, WARP_SIZE};

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// A kernel must opt in to more shared memory than this.
pub const SHARED_PER_BLOCK: u64 = 48 << 10;
/// The fields of a `DeviceProfile` that decide occupancy.
pub const OCCUPANCY: &[&str] =
    &["warps_per_sm", "blocks_per_sm", "registers_per_sm", "shared_bytes_per_sm", "capability"];
const MAX_LOCAL_BYTES: u32 = 512 << 10;

/// What `cudaFuncSetAttribute` and its relatives have said about a kernel.
#[derive(Clone, Copy, Default)]
pub struct Preferences {
    pub dynamic_shared_bytes: Option<u32>,
    /// Per cent of an SM's shared memory. The first outranks the one from a cache configuration.
    pub carve_out: Option<u8>,
    pub cache_carve_out: Option<u8>,
}

pub struct Refusal {
    pub error: Error,
    pub why: String,
    /// Whether a larger machine would have run it.
    pub depends_on_machine: bool,
}

impl Kernel {
    /// The largest block that its launch bounds and its registers allow.
    pub fn max_threads(&self, device: &DeviceProfile) -> u32 {
        let block = device.footprint(&Launch { registers: self.registers, ..Launch::default() });
        let by_registers = device.warps_by_registers(&block).map(|warps| warps * WARP_SIZE as u64);
        let bounds = by_registers.into_iter().chain(self.program.max_threads);
        bounds.fold(MAX_THREADS.into(), u64::min) as u32
    }

    pub fn max_dynamic_shared_bytes(
        &self,
        device: &DeviceProfile,
        preferences: Preferences,
    ) -> u64 {
        let usual = SHARED_PER_BLOCK.min(device.shared_bytes_per_block());
        let usual = usual.saturating_sub(self.program.shared_bytes.into());
        preferences.dynamic_shared_bytes.map_or(usual, u64::from)
    }

    /// Checks a launch as the driver would.
    pub fn check(
        &self,
        device: &DeviceProfile,
        preferences: Preferences,
        configuration: &Configuration,
        launch: &Launch,
    ) -> Result<(), Refusal> {
        let anywhere = |error, why| Err(Refusal { error, why, depends_on_machine: false });
        let here = |error, why| Err(Refusal { error, why, depends_on_machine: true });
        let threads = || launch.block.iter().product::<u32>();
        if !is_allowed_shape(launch.grid, launch.block) {
            return anywhere(Error::InvalidConfiguration, "CUDA does not allow that shape".into());
        }
        if let Some(bound) = self.program.max_threads.filter(|&bound| u64::from(threads()) > bound)
        {
            let why = format!("its launch bounds allow {bound} threads");
            return anywhere(Error::InvalidConfiguration, why);
        }
        if launch.local_bytes > MAX_LOCAL_BYTES {
            return anywhere(
                Error::LaunchOutOfResources,
                "a thread needs over 512 KiB of stack".into(),
            );
        }
        let dynamic = configuration.shared_bytes as u64;
        let shared = u64::from(launch.shared_bytes);
        if dynamic > self.max_dynamic_shared_bytes(device, preferences)
            && (shared > SHARED_PER_BLOCK || preferences.dynamic_shared_bytes.is_some())
            && shared <= device.shared_bytes_per_block()
        {
            let why = format!(
                "for {dynamic} B of dynamic shared memory it must raise \
                 cudaFuncAttributeMaxDynamicSharedMemorySize"
            );
            return anywhere(Error::InvalidValue, why);
        }
        if shared > device.shared_bytes_per_block() {
            let most = device.shared_bytes_per_block();
            let why = format!("a block needs {shared} B of shared memory, and may have {most} B");
            let error = if dynamic > 0 { Error::InvalidValue } else { Error::LaunchOutOfResources };
            return here(error, why);
        }
        let resident = u64::from(device.occupancy(launch)) * u64::from(device.sms);
        if resident == 0 {
            let (warps, registers) = (launch.warps_per_block(), launch.registers);
            let why =
                format!("{warps} warps with {registers} registers a thread do not fit on an SM");
            return here(Error::LaunchOutOfResources, why);
        }
        if configuration.cooperative && launch.blocks() > resident {
            let why = format!("only {resident} of its blocks fit at once");
            return here(Error::CooperativeLaunchTooLarge, why);
        }
        Ok(())
    }
}

pub fn is_allowed_shape(grid: [u32; 3], block: [u32; 3]) -> bool {
    let within =
        |sides: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&sides[i]));
    within(grid, MAX_GRID)
        && within(block, MAX_BLOCK)
        && block.iter().product::<u32>() <= MAX_THREADS
}

/// The carve-out that a `cudaFuncCache` stands for.
pub fn cache_carve_out(configuration: u32) -> Result<Option<u8>, Error> {
    [None, Some(100), Some(0), Some(50)]
        .get(configuration as usize)
        .copied()
        .ok_or(Error::InvalidValue)
}
