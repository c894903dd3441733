//! Unpacks a fat binary, and reads the registers and spills of its machine code.

#![no_main]
#![allow(dead_code)]

// The device keeps these readers private, so they come in as source.
#[path = "../../crates/device/src/cubin.rs"]
mod cubin;
#[path = "../../crates/device/src/fatbin.rs"]
mod fatbin;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    fatbin::length(data);
    cubin::ptx(data);
    for image in fatbin::images(data).unwrap_or_default() {
        image.contents().and_then(|code| cubin::read(&code));
    }
});
