//! A short program that makes every kind of call, for flaws and tests.

use crate::{Cipher, CopySuite, Hash, Options, Protection};
use trace::{AllocKind, CopyEnd, HostEvent, Launch};
use units::VirtAddr;

/// Indices into [`program`].
pub const LAST_ALLOC: usize = 5;
pub const FIRST_LAUNCH: usize = 8;
/// A launch on a stream, whose result is then copied out on the default stream.
pub const LAST_LAUNCH: usize = 12;

pub fn options(protection: Protection) -> Options {
    let suite = CopySuite { cipher: Cipher::Aes256, hash: Hash::Marsupilami14 };
    Options { protection, capacity: 64 << 20, suite, copies: true, seed: 0 }
}

pub fn program() -> Vec<HostEvent> {
    let [big, small, other] = [1, 2, 3].map(|number| VirtAddr(number << 20));
    let (host, device, stream, blocking) = (CopyEnd::Pageable, CopyEnd::Device, 3, true);
    let alloc = |addr, bytes| HostEvent::Alloc { addr, bytes, kind: AllocKind::Device };
    let copy = |to, from, bytes| HostEvent::Copy { to, from, bytes, stream: 0, blocking };
    let launch = |stream| HostEvent::Launch(Launch { stream, ..Launch::default() });
    vec![
        HostEvent::CreateContext { device: 0 },
        HostEvent::LoadModule { bytes: 1000 },
        alloc(big, 200_000),
        alloc(small, 5000),
        copy(device(big), host, 10_000),
        alloc(other, 5000),
        copy(device(other), host, 5000),
        HostEvent::CreateStream { stream, non_blocking: false },
        launch(0),
        launch(0),
        copy(device(small), device(other + 8), 4500),
        copy(device(big + 4000), host, 300),
        launch(stream),
        copy(host, device(small), 5000),
        HostEvent::DestroyStream { stream },
        HostEvent::Memset { addr: big + 100, bytes: 5000, stream: 0, blocking },
        HostEvent::Free { addr: other },
        copy(host, device(big), 12_000),
        HostEvent::DestroyContext { device: 0 },
    ]
}
