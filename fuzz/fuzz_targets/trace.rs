//! Reads a sealsim trace. No mutation would get past a checksum, so input that lacks the magic
//! bytes is first packed into frames: a form feed separates them, and each starts with its kind,
//! launch and blocks as one digit each.

#![no_main]
#![allow(dead_code)]

#[path = "../../crates/trace/src/frame.rs"]
mod frame;
mod walk;

use frame::{Frame, Kind};
use xxhash_rust::xxh3::xxh3_128;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bytes = if data.starts_with(trace::MAGIC) { data.to_vec() } else { pack(data) };
    std::fs::write(&file, bytes).unwrap();
    walk::steps(file.path());
});

fn pack(data: &[u8]) -> Vec<u8> {
    let (mut file, mut heads) =
        ([&trace::MAGIC[..], &trace::VERSION.to_le_bytes()].concat(), Vec::new());
    let mut push = |kind, launch, blocks, plain: &[u8]| {
        let stored = zstd::bulk::compress(plain, 1).unwrap();
        let (plain_bytes, stored_bytes) = (plain.len() as u32, stored.len() as u32);
        let mut frame = Frame { kind, launch, blocks, plain_bytes, stored_bytes, checksum: 0 };
        frame.checksum = frame.checksum_of(&stored);
        file.extend(frame.encode().iter().chain(&stored));
        frame.encode()
    };
    for part in data.split(|&byte| byte == b'\x0c').take(16) {
        if let Some((digits, plain)) = part.split_first_chunk::<3>() {
            let [kind, launch, blocks] = digits.map(|digit| u32::from(digit % 16));
            let kind = [Kind::Header, Kind::HostEvents, Kind::Blocks, Kind::Code][kind as usize % 4];
            heads.extend(push(kind, launch, blocks, plain));
        }
    }
    push(Kind::End, 0, 0, &xxh3_128(&heads).to_le_bytes());
    file
}
