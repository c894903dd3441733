//! CUDA arrays. Each is ordinary device memory, row by row, and its handle is its address.

use crate::error::{Error, Status};
use crate::runtime::Runtime;
use ptx::TexelFormat;
use trace::AllocKind;

/// `cudaChannelFormatDesc`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChannelFormat {
    pub bits: [u32; 4],
    pub kind: u32,
}

#[derive(Clone, Copy)]
pub struct Array {
    pub channels: ChannelFormat,
    pub format: TexelFormat,
    /// In texels, as the program gave it: an absent dimension is 0.
    pub size: [u64; 3],
    pub flags: u32,
}

impl ChannelFormat {
    pub fn texel(self) -> Status<TexelFormat> {
        let channels = self.bits.iter().take_while(|&&bits| bits == self.bits[0]).count();
        let uniform = self.bits[channels..].iter().all(|&bits| bits == 0);
        let (signed, float, channel_bytes) = (self.kind == 0, self.kind == 2, self.bits[0] / 8);
        match (self.kind, self.bits[0]) {
            (0 | 1, 8) | (0..=2, 16 | 32) if uniform => {
                Ok(TexelFormat { channels: channels as u32, channel_bytes, signed, float })
            }
            _ => Err(Error::InvalidChannelDescriptor),
        }
    }
}

impl Array {
    pub fn pitch(&self) -> u64 {
        self.size[0].saturating_mul(self.format.bytes())
    }

    pub fn bytes(&self) -> u64 {
        self.pitch().saturating_mul(self.size[1].max(1)).saturating_mul(self.size[2].max(1))
    }
}

impl Runtime {
    pub fn create_array(
        &mut self,
        channels: ChannelFormat,
        size: [u64; 3],
        flags: u32,
    ) -> Status<u64> {
        if size[0] == 0 || size.iter().any(|&side| side > i32::MAX as u64) {
            return Err(Error::InvalidValue);
        }
        let array = Array { channels, format: channels.texel()?, size, flags };
        let addr = self.allocate(array.bytes(), 1, AllocKind::Device)?;
        self.arrays.insert(addr, array);
        Ok(addr)
    }

    pub fn array(&self, handle: u64) -> Status<Array> {
        self.arrays.get(&handle).copied().ok_or(Error::InvalidResourceHandle)
    }
}
