//! What device queries answer.

use crate::limits::{MAX_BLOCK, MAX_GRID, MAX_THREADS, SHARED_PER_BLOCK};
use trace::{DeviceProfile, WARP_SIZE};

/// The fields of a `DeviceProfile` that `cudaGetDeviceProperties` gives away.
pub const PROPERTIES: &[&str] = &[
    "sms",
    "warps_per_sm",
    "blocks_per_sm",
    "registers_per_sm",
    "shared_bytes_per_sm",
    "l2_bytes",
    "memory_bytes",
    "capability",
    "memory_bus_bits",
];
pub const NAME: &str = "sealsim GPU";
const CONSTANT_BYTES: u32 = 64 << 10;
const TEXTURE_ALIGNMENT: u32 = 512;
/// For every kind of texture and surface. Larger ones work too.
const TEXTURE_SIDE: u32 = 1 << 16;
const RESTORED_ATTRIBUTES: [u32; 8] = [13, 36, 15, 69, 87, 20, 17, 96];

/// `cudaDeviceProp`. Runs of fields that are always zero are arrays.
#[repr(C)]
pub struct Properties {
    name: [u8; 256],
    identity: [u32; 7],
    memory_bytes: u64,
    shared_per_block: u64,
    registers_per_block: u32,
    warp_size: u32,
    max_pitch: u64,
    max_threads: u32,
    max_block: [u32; 3],
    max_grid: [u32; 3],
    constant_bytes: u64,
    capability: [u32; 2],
    texture_alignment: [u64; 2],
    sms: u32,
    integrated: u32,
    can_map_host_memory: u32,
    texture_limits: [u32; 39],
    surface_alignment: u64,
    concurrent_kernels: u32,
    board: [u32; 5],
    copy_engines: u32,
    unified_addressing: u32,
    memory_bus_bits: u32,
    l2_bytes: u32,
    persisting_l2_bytes: u32,
    threads_per_sm: u32,
    priorities_and_l1: [u32; 3],
    shared_per_sm: u64,
    registers_per_sm: u32,
    managed_memory: u32,
    host_access: [u32; 4],
    concurrent_managed_access: u32,
    preemption_and_host_pointers: [u32; 2],
    cooperative_launch: u32,
    shared_per_block_opt_in: u64,
    host_page_tables: [u32; 2],
    blocks_per_sm: u32,
    persistence_window: u32,
    reserved_shared_per_block: u64,
    host_register: u32,
    interoperation: [u32; 3],
    memory_pools: u32,
    rest: [u32; 63],
    /// The fields that CUDA 13 removed, which `python/sealsim/cuda/headers.py` puts here.
    restored: [u32; 8],
}

impl Properties {
    pub fn of(device: &DeviceProfile) -> Self {
        let restored = RESTORED_ATTRIBUTES.map(|which| attribute(device, which));
        Self { restored, ..Self::of_current_fields(device) }
    }

    fn of_current_fields(device: &DeviceProfile) -> Self {
        let mut name = [0; 256];
        name.iter_mut().zip(NAME.as_bytes()).for_each(|(slot, &byte)| *slot = byte);
        Self {
            name,
            identity: [0; 7],
            memory_bytes: device.memory_bytes.min(crate::arena::HALF_BYTES),
            shared_per_block: SHARED_PER_BLOCK.min(device.shared_bytes_per_block()),
            registers_per_block: device.registers_per_sm,
            warp_size: WARP_SIZE as u32,
            max_pitch: i32::MAX as u64,
            max_threads: MAX_THREADS,
            max_block: MAX_BLOCK,
            max_grid: MAX_GRID,
            constant_bytes: CONSTANT_BYTES.into(),
            capability: [device.capability / 10, device.capability % 10],
            texture_alignment: [TEXTURE_ALIGNMENT.into(), 32],
            sms: device.sms,
            integrated: 0,
            can_map_host_memory: 1,
            texture_limits: [TEXTURE_SIDE; 39],
            surface_alignment: TEXTURE_ALIGNMENT.into(),
            concurrent_kernels: 1,
            board: [0; 5],
            copy_engines: 2,
            unified_addressing: 1,
            memory_bus_bits: device.memory_bus_bits,
            l2_bytes: device.l2_bytes as u32,
            persisting_l2_bytes: 0,
            threads_per_sm: device.warps_per_sm * WARP_SIZE as u32,
            priorities_and_l1: [1; 3],
            shared_per_sm: device.shared_bytes_per_sm,
            registers_per_sm: device.registers_per_sm,
            managed_memory: 1,
            host_access: [0; 4],
            concurrent_managed_access: 1,
            preemption_and_host_pointers: [1; 2],
            cooperative_launch: 1,
            shared_per_block_opt_in: device.shared_bytes_per_block(),
            host_page_tables: [0; 2],
            blocks_per_sm: device.blocks_per_sm,
            persistence_window: 0,
            reserved_shared_per_block: device.reserved_shared_bytes(),
            host_register: 1,
            interoperation: [0; 3],
            memory_pools: 1,
            rest: [0; 63],
            restored: [0; 8],
        }
    }
}

/// Answers a `cudaDeviceAttr`. Features that the device lacks are 0.
pub fn attribute(device: &DeviceProfile, which: u32) -> u32 {
    let all = Properties::of_current_fields(device);
    match which {
        1 => all.max_threads,
        2..=4 => all.max_block[which as usize - 2],
        5..=7 => all.max_grid[which as usize - 5],
        8 => all.shared_per_block as u32,
        9 => CONSTANT_BYTES,
        10 => all.warp_size,
        11 => all.max_pitch as u32,
        12 | 82 => all.registers_per_sm,
        13 => (device.clock_hz / 1000) as u32,
        14 | 30 | 51 => TEXTURE_ALIGNMENT,
        15 | 31 => all.concurrent_kernels,
        16 => all.sms,
        19 => all.can_map_host_memory,
        21..=29 | 42..=49 | 52..=68 | 70..=74 | 77 => TEXTURE_SIDE,
        36 => (device.memory_clock_hz / 1000) as u32,
        37 => all.memory_bus_bits,
        38 => all.l2_bytes,
        39 => all.threads_per_sm,
        40 => all.copy_engines,
        41 => all.unified_addressing,
        69 => 1 << 28,
        75 | 76 => all.capability[which as usize - 75],
        78..=80 => all.priorities_and_l1[which as usize - 78],
        81 => all.shared_per_sm as u32,
        83 => all.managed_memory,
        // FP32 operations for each FP64 one.
        87 => 2,
        89 => all.concurrent_managed_access,
        90 | 91 => all.preemption_and_host_pointers[which as usize - 90],
        95 => all.cooperative_launch,
        97 => all.shared_per_block_opt_in as u32,
        99 => all.host_register,
        106 => all.blocks_per_sm,
        111 => all.reserved_shared_per_block as u32,
        115 => all.memory_pools,
        _ => 0,
    }
}

/// The fields of a `DeviceProfile` from which an attribute follows.
pub fn sources(attribute: u32) -> &'static [&'static str] {
    match attribute {
        8 | 81 | 97 => &["shared_bytes_per_sm"],
        12 | 82 => &["registers_per_sm"],
        13 => &["clock_hz"],
        16 => &["sms"],
        36 => &["memory_clock_hz"],
        37 => &["memory_bus_bits"],
        38 => &["l2_bytes"],
        39 => &["warps_per_sm"],
        75 | 76 | 111 => &["capability"],
        106 => &["blocks_per_sm"],
        _ => &[],
    }
}

const _: () = assert!(size_of::<Properties>() == 1008);
