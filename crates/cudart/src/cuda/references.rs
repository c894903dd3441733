//! Texture and surface references, which CUDA 12 removed. Each is a variable of its module.

use super::registration::symbol_handle;
use super::textures::{ARRAY, LINEAR, ROWS, Resource, addressing, texels};
use crate::boundary::{Out, give, offer};
use device::arrays::ChannelFormat;
use device::console::fatal;
use device::error::{Error, Status};
use device::runtime::Runtime;

/// `textureReference`, as `sealsim_removed_api.h` has it.
#[repr(C)]
struct Settings {
    normalised_coordinates: u32,
    linear: u32,
    addressing: [u32; 3],
    channels: ChannelFormat,
    normalised_values: u32,
    srgb: u32,
}

api! {
    // A texture may start anywhere, so its offset is always 0.
    fn cudaBindTexture(runtime, offset: Out<u64>, reference: usize, data: u64, channels: Option<&ChannelFormat>, bytes: u64) {
        offer(offset, 0);
        let within = runtime.heap.parts(data..data.saturating_add(bytes));
        let width = within.first().map_or(bytes, |part| part.end - data);
        let channels = *channels.ok_or(Error::InvalidValue)?;
        bind_texture(runtime, reference, Resource { kind: LINEAR, data, channels, width, height: 1, pitch: 0 })
    }

    fn cudaBindTexture2D(runtime, offset: Out<u64>, reference: usize, data: u64, channels: Option<&ChannelFormat>, width: u64, height: u64, pitch: u64) {
        offer(offset, 0);
        let channels = *channels.ok_or(Error::InvalidValue)?;
        bind_texture(runtime, reference, Resource { kind: ROWS, data, channels, width, height, pitch })
    }

    fn cudaBindTextureToArray(runtime, reference: usize, array: u64, channels: Option<&ChannelFormat>) {
        bind_texture(runtime, reference, in_array(array, channels)?)
    }

    fn cudaBindSurfaceToArray(runtime, reference: usize, array: u64, channels: Option<&ChannelFormat>) {
        bind(runtime, reference, in_array(array, channels)?).map(drop)
    }

    fn cudaUnbindTexture(runtime, reference: usize) {
        let Some(variable) = variable_of(runtime, reference)? else { return Ok(()) };
        runtime.textures.remove(&variable);
        runtime.bound_references.remove(&variable);
        Ok(())
    }

    fn cudaGetTextureAlignmentOffset(_, offset: Out<u64>) { give(offset, 0) }

    fn cudaGetTextureReference | cudaGetSurfaceReference(runtime, reference: Out<usize>, symbol: usize) {
        let handle = symbol_handle(runtime, symbol);
        variable_of(runtime, handle).and_then(|_| give(reference, handle))
    }
}

/// Comes before a launch, since a program may change a reference without binding it again.
pub fn read_settings(runtime: &mut Runtime) {
    for (variable, &reference) in &runtime.bound_references {
        let Some(texture) = runtime.textures.get_mut(variable) else { continue };
        // SAFETY: nvcc's code registered it, so it is a variable that lasts as long as the program.
        let settings = unsafe { &*(reference as *const Settings) };
        if settings.srgb != 0 {
            fatal("sRGB textures are not supported");
        }
        texture.addressing = settings.addressing.map(addressing);
        texture.linear = settings.linear != 0;
        texture.normalised_coordinates = settings.normalised_coordinates != 0;
        texture.normalised_values = settings.normalised_values != 0;
    }
}

fn in_array(array: u64, channels: Option<&ChannelFormat>) -> Status<Resource> {
    let channels = *channels.ok_or(Error::InvalidValue)?;
    Ok(Resource { kind: ARRAY, data: array, channels, width: 0, height: 0, pitch: 0 })
}

fn bind_texture(runtime: &mut Runtime, reference: usize, resource: Resource) -> Status {
    let variable = bind(runtime, reference, resource)?;
    runtime.bound_references.extend(variable.map(|variable| (variable, reference)));
    Ok(())
}

fn bind(runtime: &mut Runtime, reference: usize, resource: Resource) -> Status<Option<u64>> {
    let variable = variable_of(runtime, reference)?;
    let texture = texels(runtime, Some(&resource))?;
    runtime.textures.extend(variable.map(|variable| (variable, texture)));
    Ok(variable)
}

/// The compiler leaves out a reference that no kernel uses, but the program may still bind it.
fn variable_of(runtime: &mut Runtime, reference: usize) -> Status<Option<u64>> {
    runtime.registry.module_of(reference).map_err(|_| Error::InvalidTexture)?;
    Ok(runtime.variable(reference).ok().map(|(addr, _)| addr))
}
