//! Knows what a context should hold and run, and compares the device with that. It knows no keys.

use crate::device::Device;
use crate::device::engines::History;
use crate::geometry::{Chid, Geometry, Pages};
use crate::memory::{Memory, pieces};
use crate::messages::{Data, GROUP_HEADER, Request, Response};
use audit::FindingKind;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use units::VirtAddr;

#[derive(Clone)]
pub struct Oracle {
    pub findings: Vec<(FindingKind, String)>,
    pub history: History,
    geometry: Geometry,
    /// By virtual address.
    expected: Memory,
    objects: BTreeMap<VirtAddr, Pages>,
    /// How each sealed group began.
    pads: FxHashSet<[u8; 8]>,
}

/// Begins each 16 bytes of the program's code, data and parameters, so that a leak is plain to see.
const MARK: [u8; 8] = *b"\xd3secret\x9b";

/// Bytes of the program's. No two serial numbers give the same.
pub fn secret(serial: u32, bytes: u64) -> Vec<u8> {
    let block = |index: u64| [MARK, (u64::from(serial) << 32 ^ index).to_le_bytes()];
    let mut all =
        (0..bytes.div_ceil(16)).map(block).collect::<Vec<_>>().into_flattened().into_flattened();
    all.truncate(bytes as usize);
    all
}

pub fn holds_secret(bytes: &[u8]) -> bool {
    bytes.windows(MARK.len()).any(|window| window[0] == MARK[0] && window == MARK)
}

impl Request {
    /// What it puts on the bus, apart from addresses and tags.
    pub fn payload(&self) -> &[u8] {
        match self {
            Self::Stage(Data::Bytes(bytes)) | Self::Submit { group: bytes, .. } => bytes,
            _ => &[],
        }
    }
}

impl Response {
    pub fn payload(&self) -> &[u8] {
        if let Self::Data(Data::Bytes(bytes)) = self { bytes } else { &[] }
    }
}

impl Oracle {
    pub fn new(geometry: Geometry) -> Self {
        let (findings, history, objects, pads) = Default::default();
        Self { findings, history, geometry, expected: Memory::new(geometry.page), objects, pads }
    }

    pub fn snoop(&mut self, bytes: &[u8]) {
        if holds_secret(bytes) {
            let example = "the program's code, data or parameters reach the driver in the clear";
            self.findings.push((FindingKind::Plaintext, example.into()));
        }
    }

    pub fn snoop_group(&mut self, group: &[u8]) {
        if group.first_chunk().is_some_and(|&pad| pad != GROUP_HEADER && !self.pads.insert(pad)) {
            let example = "a command group shares its pad with an earlier one";
            self.findings.push((FindingKind::PadReuse, example.into()));
        }
    }

    /// A new object may hold anything, but must go on holding it.
    pub fn allocate(&mut self, device: &Device, chid: Chid, pages: Pages) {
        self.objects.insert(pages.start, pages);
        for addr in self.addresses(pages) {
            let frame = device.inspect().resolve(chid, addr).ok();
            self.expected
                .set_page(addr.0, frame.and_then(|at| device.inspect().contents(at).cloned()));
        }
    }

    pub fn free(&mut self, object: VirtAddr) {
        if let Some(pages) = self.objects.remove(&object) {
            self.addresses(pages).for_each(|addr| self.expected.set_page(addr.0, None));
        }
    }

    pub fn write(&mut self, start: VirtAddr, bytes: &[u8]) {
        self.expected.write(start.0, bytes);
    }

    /// With no source, clears.
    pub fn copy(&mut self, to: VirtAddr, from: Option<VirtAddr>, bytes: u64) {
        for (at, part) in pieces(self.geometry.page, from.unwrap_or(to).0, bytes as usize) {
            let mut contents = vec![0; part.len()];
            if from.is_some() {
                self.expected.read(at, &mut contents);
            }
            self.expected.write(to.0 + part.start as u64, &contents);
        }
    }

    pub fn check_read(&mut self, start: VirtAddr, bytes: u64, got: &Data) {
        let mut expected = vec![0; bytes as usize];
        self.expected.read(start.0, &mut expected);
        if *got != Data::Bytes(expected) {
            self.wrong(format!("a copy from {start} did not return what was written there"));
        }
    }

    pub fn check_history(&mut self, device: &Device) {
        if device.history() != self.history {
            self.wrong("the kernels that ran are not those that were launched".into());
        }
    }

    /// Checks all that a kernel on this channel could read.
    pub fn check_memory(&mut self, device: &Device, chid: Chid) {
        let spaces = device.inspect();
        // A destroyed channel runs nothing: that is a denial of service, which the paper leaves out.
        if spaces.channel(chid).is_err() {
            return;
        }
        let differs = |&addr: &VirtAddr| {
            let held = spaces.resolve(chid, addr).map(|frame| spaces.contents(frame));
            held != Ok(self.expected.page(addr.0))
        };
        let wrong = self.objects.values().flat_map(|&pages| self.addresses(pages)).find(differs);
        if let Some(addr) = wrong {
            self.wrong(format!("the page at {addr} does not hold what the program put there"));
        }
    }

    fn wrong(&mut self, example: String) {
        self.findings.push((FindingKind::WrongData, example));
    }

    fn addresses(&self, pages: Pages) -> impl Iterator<Item = VirtAddr> + use<> {
        let end = pages.start.0 + self.geometry.bytes_of(pages);
        (pages.start.0..end).step_by(self.geometry.page as usize).map(VirtAddr)
    }
}
