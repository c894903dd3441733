//! Texture and surface objects.

use crate::boundary::{Out, give};
use device::arrays::ChannelFormat;
use device::console::fatal;
use device::error::{Error, Status};
use device::runtime::Runtime;
use ptx::{Addressing, Texture};

/// The start of `cudaResourceDesc`, as its widest case has it.
#[repr(C)]
pub struct Resource {
    pub kind: u32,
    /// An address, or an array.
    pub data: u64,
    pub channels: ChannelFormat,
    /// In bytes for linear memory, and in texels for rows.
    pub width: u64,
    pub height: u64,
    pub pitch: u64,
}

/// Its kinds.
pub const ARRAY: u32 = 0;
pub const LINEAR: u32 = 2;
pub const ROWS: u32 = 3;

/// The start of `cudaTextureDesc`.
#[repr(C)]
struct Sampling {
    addressing: [u32; 3],
    linear: u32,
    normalised_values: u32,
    srgb: u32,
    border: [f32; 4],
    normalised_coordinates: u32,
}

api! {
    fn cudaCreateTextureObject(runtime, object: Out<u64>, resource: Option<&Resource>, how: Option<&Sampling>, view: usize) {
        let (texture, how) = (texels(runtime, resource)?, how.ok_or(Error::InvalidValue)?);
        if how.srgb != 0 || view != 0 {
            fatal("cudaCreateTextureObject: sRGB textures and resource views are not supported");
        }
        give(object, add(runtime, Texture {
            addressing: how.addressing.map(addressing),
            border: how.border,
            linear: how.linear != 0,
            normalised_coordinates: how.normalised_coordinates != 0,
            normalised_values: how.normalised_values != 0,
            ..texture
        }))
    }

    fn cudaCreateSurfaceObject(runtime, object: Out<u64>, resource: Option<&Resource>) {
        give(object, add(runtime, texels(runtime, resource)?))
    }

    fn cudaDestroyTextureObject(runtime, object: u64) { remove(runtime, object) }
    fn cudaDestroySurfaceObject(runtime, object: u64) { remove(runtime, object) }
}

/// From a `cudaTextureAddressMode`.
pub fn addressing(mode: u32) -> Addressing {
    [Addressing::Wrap, Addressing::Clamp, Addressing::Mirror, Addressing::Border][mode as usize % 4]
}

pub fn texels(runtime: &Runtime, resource: Option<&Resource>) -> Status<Texture> {
    let &Resource { kind, data, channels, width, height, pitch } =
        resource.ok_or(Error::InvalidValue)?;
    let (format, size, pitch) = match kind {
        ARRAY => runtime.array(data).map(|array| (array.format, array.size, array.pitch()))?,
        LINEAR => channels.texel().map(|format| (format, [width / format.bytes(), 1, 1], 0))?,
        ROWS => (channels.texel()?, [width, height, 1], pitch.min(u32::MAX.into())),
        _ => return Err(Error::InvalidValue),
    };
    runtime.classify(data, 1, true)?;
    let size = size.map(|side| side.clamp(1, i32::MAX as u64) as u32);
    Ok(Texture { addr: data, pitch, size, format, ..Texture::default() })
}

fn add(runtime: &mut Runtime, texture: Texture) -> u64 {
    let object = runtime.queues.handle();
    runtime.textures.insert(object, texture);
    object
}

fn remove(runtime: &mut Runtime, object: u64) -> Status {
    let known = runtime.textures.remove(&object).is_some() || object == 0;
    known.then_some(()).ok_or(Error::InvalidValue)
}
