//! Questions about an address.

use super::contexts::Context;
use crate::boundary::{Items, Out, give, offer};
use device::error::{Error, Status};
use device::runtime::{DEVICE, Runtime};
use trace::AllocKind;

/// The start of `cudaPointerAttributes`.
#[repr(C)]
struct PointerAttributes {
    kind: u32,
    device: i32,
    on_device: u64,
    on_host: u64,
}

/// Values of `cudaMemoryType`.
const UNKNOWN: u32 = 0;
const HOST: u32 = 1;
const ON_DEVICE: u32 = 2;
const MANAGED: u32 = 3;

api! {
    fn cudaPointerGetAttributes(runtime, attributes: Out<PointerAttributes>, addr: u64) {
        give(attributes, describe(runtime, addr))
    }

    fn cudaHostGetDevicePointer | cuMemHostGetDevicePointer_v2(runtime, on_device: Out<u64>, addr: u64) {
        let is_mapped = matches!(describe(runtime, addr).kind, HOST | MANAGED);
        give(on_device, is_mapped.then_some(addr).ok_or(Error::InvalidValue)?)
    }

    fn cuPointerGetAttribute(runtime, value: Items<u8>, which: u32, addr: u64) {
        if describe(runtime, addr).kind == UNKNOWN { Err(Error::InvalidValue) } else { answer(runtime, value, which, addr) }
    }

    fn cuPointerGetAttributes(runtime, count: u32, which: Items<u32>, values: Items<Items<u8>>, addr: u64) {
        let mut questions = which.first(count as usize)?.iter().zip(values.first(count as usize)?);
        questions.try_for_each(|(&which, &value)| answer(runtime, value, which, addr))
    }

    fn cuMemGetAddressRange_v2(runtime, start: Out<u64>, bytes: Out<u64>, addr: u64) {
        let found = allocation(runtime, addr).ok_or(Error::SymbolNotFound)?;
        offer(start, found.0);
        offer(bytes, found.1);
        Ok(())
    }
}

fn describe(runtime: &Runtime, addr: u64) -> PointerAttributes {
    let owner = runtime.heap.owner(addr, 1);
    let device = owner.map_or(DEVICE.get(), |owner| owner.device) as i32;
    let (kind, device, on_device, on_host) = match owner.map(|owner| owner.kind) {
        Some(AllocKind::Pinned) => (HOST, device, addr, addr),
        Some(AllocKind::Device) => (ON_DEVICE, device, addr, 0),
        Some(AllocKind::Managed) => (MANAGED, device, addr, addr),
        None if runtime.registered.stand_in(addr, 1).is_some() => (HOST, device, addr, addr),
        None => (UNKNOWN, -2, 0, addr),
    };
    PointerAttributes { kind, device, on_device, on_host }
}

fn allocation(runtime: &Runtime, addr: u64) -> Option<(u64, u64)> {
    let (&start, &bytes) = runtime.heap.allocations.range(..=addr).next_back()?;
    (addr - start < bytes).then_some((start, bytes))
}

/// `which` is a `CUpointer_attribute`.
fn answer(runtime: &Runtime, out: Items<u8>, which: u32, addr: u64) -> Status {
    let all = describe(runtime, addr);
    let (start, length) = allocation(runtime, addr).unwrap_or_default();
    let (value, bytes) = match which {
        1 if all.kind != UNKNOWN => (Context::primary(all.device as u32).0, 8),
        1 => (0, 8),
        2 => (all.kind.min(ON_DEVICE).into(), 4),
        3 => (all.on_device, 8),
        4 => (all.on_host, 8),
        8 => ((all.kind == MANAGED).into(), 4),
        9 => (all.device as u64, 4),
        11 => (start, 8),
        12 => (length, 8),
        _ => return Err(Error::NotSupported),
    };
    out.fill(bytes, value.to_le_bytes());
    Ok(())
}
