//! Choosing a device, and asking about it.

use super::properties::{Properties, attribute};
use super::{Out, give};
use crate::error::{Error, Status};
use crate::runtime::Runtime;
use trace::{DeviceProfile, HostEvent};

/// CUDA 13.5, whose headers the programs are built with.
const VERSION: u32 = 13050;

api! {
    fn cudaGetDeviceCount(runtime, count: Out<u32>) { give(count, runtime.settings.header.device.gpus) }
    fn cudaGetDevice(runtime, device: Out<u32>) { give(device, runtime.device) }

    fn cudaSetDevice(runtime, device: u32) {
        profile(runtime, device)?;
        if std::mem::replace(&mut runtime.device, device) != device {
            runtime.record(HostEvent::SetDevice { device });
        }
        Ok(())
    }

    fn cudaDeviceReset(runtime) {
        runtime.record(HostEvent::DestroyContext { device: runtime.device });
        Ok(())
    }

    fn cudaGetDeviceProperties(runtime, properties: Out<Properties>, device: u32) {
        give(properties, Properties::of(profile(runtime, device)?))
    }

    fn cudaDeviceGetAttribute(runtime, value: Out<u32>, which: u32, device: u32) {
        give(value, attribute(profile(runtime, device)?, which))
    }

    fn cudaDriverGetVersion(_, version: Out<u32>) { give(version, VERSION) }
    fn cudaRuntimeGetVersion(_, version: Out<u32>) { give(version, VERSION) }

    // Preferences that change nothing that is modelled.
    fn cudaSetDeviceFlags(_) { Ok(()) }
    fn cudaDeviceSetCacheConfig(_) { Ok(()) }
    fn cudaDeviceSetLimit(_) { Ok(()) }
}

fn profile(runtime: &Runtime, device: u32) -> Status<&DeviceProfile> {
    Some(&runtime.settings.header.device)
        .filter(|profile| device < profile.gpus)
        .ok_or(Error::InvalidDevice)
}
