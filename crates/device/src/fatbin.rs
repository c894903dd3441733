//! The container in which nvcc embeds PTX and machine code.

use std::borrow::Cow;
use std::io::Read;

pub const MAGIC: u32 = 0xba55_ed50;
pub const HEADER_BYTES: usize = 16;

/// One form of a module's code.
pub struct Image<'a> {
    pub is_ptx: bool,
    /// 75 for `compute_75` or `sm_75`.
    pub architecture: u64,
    flags: u64,
    plain_bytes: u64,
    payload: &'a [u8],
}

const ZSTD: u64 = 0x8000;
const LZ4: u64 = 0x2000;
const MAX_IMAGE_BYTES: u64 = 1 << 30;

/// The length of a whole fat binary, from its header.
pub fn length(header: &[u8]) -> Option<usize> {
    let known = field(header, 0, 4)? == u64::from(MAGIC);
    usize::try_from(field(header, 6, 2)?.checked_add(field(header, 8, 8)?)?).ok().filter(|_| known)
}

pub fn images(fatbin: &[u8]) -> Option<Vec<Image<'_>>> {
    let mut rest = fatbin.get(field(fatbin, 6, 2)? as usize..)?;
    let mut images = Vec::new();
    while !rest.is_empty() {
        let header = rest.split_off(..field(rest, 4, 4)? as usize)?;
        let padded = rest.split_off(..field(header, 8, 8)? as usize)?;
        let flags = field(header, 40, 8)?;
        let compressed = flags & (ZSTD | LZ4) != 0;
        images.push(Image {
            is_ptx: field(header, 0, 2)? == 1,
            architecture: field(header, 28, 4)?,
            flags,
            plain_bytes: field(header, 56, 8).filter(|&bytes| bytes <= MAX_IMAGE_BYTES)?,
            payload: if compressed {
                padded.get(..field(header, 16, 4)? as usize)?
            } else {
                padded
            },
        });
    }
    Some(images)
}

impl<'a> Image<'a> {
    pub fn contents(&self) -> Option<Cow<'a, [u8]>> {
        Some(if self.flags & ZSTD != 0 {
            let (decoder, mut plain) = (zstd::Decoder::new(self.payload).ok()?, Vec::new());
            decoder.single_frame().take(self.plain_bytes).read_to_end(&mut plain).ok()?;
            plain.into()
        } else if self.flags & LZ4 != 0 {
            // No byte of LZ4 stands for more than 255.
            lz4_flex::decompress(
                self.payload,
                (self.plain_bytes as usize).min(255 * self.payload.len()),
            )
            .ok()?
            .into()
        } else {
            self.payload.into()
        })
    }
}

fn field(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(
        bytes
            .get(offset..offset + size)?
            .iter()
            .rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    )
}
