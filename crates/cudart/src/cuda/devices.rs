//! Choosing a device, and asking about it.

use super::contexts::make_primary_current;
use crate::boundary::{Items, Out, give};
use device::error::{Error, Status};
use device::limits::cache_carve_out;
use device::properties::{NAME, PROPERTIES, Properties, attribute, sources};
use device::report::asked;
use device::runtime::{DEVICE, Runtime};

/// CUDA 13.5, whose compiler the programs are built with.
pub const VERSION: u32 = 13050;

api! {
    fn cudaGetDeviceCount | cuDeviceGetCount(runtime, count: Out<u32>) {
        asked(&["gpus"]);
        give(count, runtime.settings.header.device.gpus)
    }

    fn cudaGetDevice(_, device: Out<u32>) { give(device, DEVICE.get()) }
    fn cudaSetDevice(runtime, device: u32) { runtime.profile(device).map(|_| make_primary_current(device)) }
    fn cudaInitDevice(runtime, device: u32) { runtime.profile(device).map(drop) }
    fn cudaChooseDevice(_, device: Out<u32>) { give(device, 0) }
    fn cudaDeviceReset(runtime) { runtime.reset_device() }

    fn cudaDeviceCanAccessPeer | cuDeviceCanAccessPeer(runtime, can: Out<u32>, device: u32, peer: u32) {
        runtime.profile(device.max(peer))?;
        give(can, u32::from(device != peer))
    }

    fn cudaDeviceGetP2PAttribute | cuDeviceGetP2PAttribute(runtime, value: Out<u32>, which: u32, device: u32, peer: u32) {
        runtime.profile(device.max(peer)).ok().filter(|_| device != peer).ok_or(Error::InvalidDevice)?;
        // The first is the link's rank, and the next three are features.
        give(value, u32::from(matches!(which, 2..=4)))
    }

    fn cudaDeviceEnablePeerAccess(runtime, peer: u32) { enable_peer(peer, runtime) }

    fn cudaDeviceDisablePeerAccess(runtime, peer: u32) {
        runtime.context().peers.remove(&peer).then_some(()).ok_or(Error::PeerAccessNotEnabled)
    }

    fn cudaGetDeviceProperties(runtime, properties: Out<Properties>, device: u32) {
        asked(PROPERTIES);
        give(properties, Properties::of(runtime.profile(device)?))
    }

    fn cudaDeviceGetAttribute | cuDeviceGetAttribute(runtime, value: Out<u32>, which: u32, device: u32) {
        asked(sources(which));
        give(value, attribute(runtime.profile(device)?, which))
    }

    fn cudaDriverGetVersion | cuDriverGetVersion(_, version: Out<u32>) { give(version, VERSION) }
    fn cudaRuntimeGetVersion(_, version: Out<u32>) { give(version, VERSION) }

    fn cudaDeviceGetPCIBusId | cuDeviceGetPCIBusId(runtime, text: Items<u8>, room: i32, device: u32) {
        runtime.profile(device).and_then(|_| give_text(text, room, &format!("0000:{device:02x}:00.0")))
    }

    fn cuDeviceGet(runtime, same: Out<u32>, device: u32) { runtime.profile(device).and_then(|_| give(same, device)) }

    fn cuDeviceGetName(runtime, text: Items<u8>, room: i32, device: u32) {
        runtime.profile(device).and_then(|_| give_text(text, room, NAME))
    }

    fn cuDeviceGetUuid_v2(runtime, identity: Out<[u8; 16]>, device: u32) {
        runtime.profile(device).and_then(|_| give(identity, u128::from(device).to_be_bytes()))
    }

    fn cuDeviceTotalMem_v2(runtime, bytes: Out<u64>, device: u32) {
        asked(&["memory_bytes"]);
        give(bytes, runtime.profile(device)?.memory_bytes.min(device::arena::HALF_BYTES))
    }

    fn cuDeviceComputeCapability(runtime, major: Out<u32>, minor: Out<u32>, device: u32) {
        asked(&["capability"]);
        let capability = runtime.profile(device)?.capability;
        give(major, capability / 10).and(give(minor, capability % 10))
    }

    fn cudaSetDeviceFlags(runtime, flags: u32) {
        runtime.context().flags = flags;
        Ok(())
    }

    fn cudaGetDeviceFlags | cuCtxGetFlags(runtime, flags: Out<u32>) { give(flags, runtime.context().flags) }

    fn cudaDeviceSetLimit | cuCtxSetLimit(runtime, limit: u32, value: u64) {
        runtime.context().limits.insert(limit, value);
        Ok(())
    }

    fn cudaDeviceGetLimit | cuCtxGetLimit(runtime, value: Out<u64>, limit: u32) {
        give(value, runtime.context().limits.get(&limit).copied().unwrap_or(0))
    }

    fn cudaDeviceSetCacheConfig | cuCtxSetCacheConfig(runtime, configuration: u32) {
        cache_carve_out(configuration).map(|_| runtime.context().cache_configuration = configuration)
    }

    fn cudaDeviceGetCacheConfig | cuCtxGetCacheConfig(runtime, configuration: Out<u32>) {
        give(configuration, runtime.context().cache_configuration)
    }

    // Preferences that change nothing that is modelled.
    fn cudaDeviceSetSharedMemConfig(_) { Ok(()) }
    fn cudaDeviceGetSharedMemConfig(_, four_byte_banks: Out<u32>) { give(four_byte_banks, 1) }
    fn cudaSetValidDevices(_) { Ok(()) }
    fn cudaCtxResetPersistingL2Cache(_) { Ok(()) }

    // All streams have one priority. Either result is optional.
    fn cudaDeviceGetStreamPriorityRange | cuCtxGetStreamPriorityRange(_, least: Out<i32>, greatest: Out<i32>) {
        give(least, 0).or(give(greatest, 0))
    }

    fn cuInit(_) { Ok(()) }
}

pub fn enable_peer(peer: u32, runtime: &mut Runtime) -> Status {
    runtime.profile(peer).ok().filter(|_| peer != DEVICE.get()).ok_or(Error::InvalidDevice)?;
    runtime.context().peers.insert(peer).then_some(()).ok_or(Error::PeerAccessAlreadyEnabled)
}

/// It is cut to fit.
fn give_text(out: Items<u8>, room: i32, text: &str) -> Status {
    let room = usize::try_from(room).ok().filter(|&room| room > 0 && !out.is_null());
    let room = room.ok_or(Error::InvalidValue)?;
    out.fill(room, text.bytes().take(room - 1).chain([0]));
    Ok(())
}
