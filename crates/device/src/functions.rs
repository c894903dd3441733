//! Questions about kernels, and their preferences.

use crate::console::fatal;
use crate::error::{Error, Status};
use crate::launch::Configuration;
use crate::limits::{MAX_THREADS, OCCUPANCY, cache_carve_out};
use crate::report::asked;
use crate::runtime::Runtime;
use trace::Launch;

/// `cudaFuncAttributes`
#[derive(Default)]
#[repr(C)]
pub struct FunctionAttributes {
    shared_bytes: usize,
    constant_bytes: usize,
    local_bytes: usize,
    max_threads: u32,
    registers: u32,
    ptx_version: u32,
    binary_version: u32,
    caches_loads: u32,
    max_dynamic_shared_bytes: u32,
    carve_out: i32,
    rest: [u32; 22],
}

/// Values of `cudaFuncAttribute`, and of `CUfunction_attribute`.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVE_OUT: u32 = 9;
const CLUSTER_SIDES: std::ops::RangeInclusive<u32> = 11..=13;

impl FunctionAttributes {
    /// By `CUfunction_attribute`.
    pub fn get(&self, which: u32) -> u32 {
        match which {
            0 => self.max_threads,
            1 => self.shared_bytes as u32,
            3 => self.local_bytes as u32,
            4 => self.registers,
            5 => self.ptx_version,
            6 => self.binary_version,
            MAX_DYNAMIC_SHARED => self.max_dynamic_shared_bytes,
            CARVE_OUT => self.carve_out as u32,
            _ => 0,
        }
    }
}

impl Runtime {
    pub fn attributes(&mut self, kernel: usize) -> Status<FunctionAttributes> {
        asked(&["registers_per_sm"]);
        let kernel = self.kernel(kernel)?;
        let preferences = *self.preferences(&kernel);
        let device = &self.settings.header.device;
        Ok(FunctionAttributes {
            shared_bytes: kernel.program.shared_bytes as usize,
            local_bytes: kernel.program.local_bytes as usize,
            max_threads: kernel.max_threads(device),
            registers: kernel.registers,
            ptx_version: kernel.architecture,
            binary_version: kernel.architecture.max(device.capability),
            max_dynamic_shared_bytes: kernel.max_dynamic_shared_bytes(device, preferences) as u32,
            carve_out: preferences.carve_out.map_or(-1, i32::from),
            ..Default::default()
        })
    }

    pub fn set_attribute(&mut self, kernel: usize, which: u32, value: i32) -> Status {
        let kernel = self.kernel(kernel)?;
        let most = self.settings.header.device.shared_bytes_per_block();
        let fits = u64::from(kernel.program.shared_bytes) + value.max(0) as u64 <= most;
        let preferences = self.preferences(&kernel);
        match (which, value) {
            // A framework's kernel is only modelled, in tiles that do fit.
            (MAX_DYNAMIC_SHARED, 0..) if !fits && kernel.has_ptx() => {
                asked(&["shared_bytes_per_sm"]);
                return Err(Error::InvalidValue);
            }
            (MAX_DYNAMIC_SHARED, 0..) => preferences.dynamic_shared_bytes = Some(value as u32),
            (CARVE_OUT, -1..=100) => preferences.carve_out = u8::try_from(value).ok(),
            (..=CARVE_OUT, _) => return Err(Error::InvalidValue),
            (_, 2..) if CLUSTER_SIDES.contains(&which) => fatal(format!(
                "kernel {} needs clusters of thread blocks, which are not supported",
                kernel.name
            )),
            _ => {}
        }
        Ok(())
    }

    pub fn set_cache_configuration(&mut self, kernel: usize, configuration: u32) -> Status {
        let kernel = self.kernel(kernel)?;
        self.preferences(&kernel).cache_carve_out = cache_carve_out(configuration)?;
        Ok(())
    }

    /// The blocks that an SM holds at once.
    pub fn occupancy(&mut self, kernel: usize, threads: u32, shared_bytes: usize) -> Status<u32> {
        if threads as i32 <= 0 {
            return Err(Error::InvalidValue);
        }
        asked(OCCUPANCY);
        let (launch, allowed) = self.one_block(kernel, threads, shared_bytes)?;
        let is_allowed = threads <= MAX_THREADS && shared_bytes as u64 <= allowed;
        Ok(if is_allowed { self.settings.header.device.occupancy(&launch) } else { 0 })
    }

    /// The dynamic shared memory that each of so many blocks on an SM can have.
    pub fn available_shared_bytes(
        &mut self,
        kernel: usize,
        blocks: u32,
        threads: u32,
    ) -> Status<u64> {
        if blocks == 0 || self.occupancy(kernel, threads, 0)? < blocks {
            return Err(Error::InvalidValue);
        }
        let (launch, allowed) = self.one_block(kernel, threads, 0)?;
        let device = &self.settings.header.device;
        let all =
            if blocks == 1 { device.shared_bytes_per_sm } else { device.shared_bytes_for(&launch) };
        let share = all / u64::from(blocks) / device.shared_unit() * device.shared_unit();
        let fixed = u64::from(launch.shared_bytes) + device.reserved_shared_bytes();
        Ok(share.saturating_sub(fixed).min(allowed))
    }

    /// A launch of one such block, and the dynamic shared memory that the kernel may have.
    fn one_block(
        &mut self,
        kernel: usize,
        threads: u32,
        shared_bytes: usize,
    ) -> Status<(Launch, u64)> {
        let configuration = Configuration::new([1; 3], [threads, 1, 1], shared_bytes);
        let kernel = self.kernel(kernel)?;
        let preferences = *self.preferences(&kernel);
        let allowed = kernel.max_dynamic_shared_bytes(&self.settings.header.device, preferences);
        Ok((self.describe(&kernel, &configuration), allowed))
    }
}
