//! Streams a file that is plain, or compressed with gzip, xz or bzip2.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

pub const BUFFER_BYTES: usize = 64 << 10;
/// `xz -9` needs 65 MiB.
const MOST_XZ_KIB: u32 = 512 << 10;

pub fn unpack(file: File) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
    Ok(match file.fill_buf()? {
        // A ChampSim trace may start with any bytes, so these go beyond the magic numbers.
        [0x1f, 0x8b, 8, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, MOST_XZ_KIB))
        }
        _ => Box::new(file),
    })
}
