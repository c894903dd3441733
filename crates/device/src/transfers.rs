//! Copies and fills, in one to three dimensions.
//!
//! The trace holds each as one run of as many bytes, from its first address. A call for each row
//! would pay the cost of a call many times. Who waits follows "API synchronization behavior" in
//! NVIDIA's reference, where a call without `Async` in its name need not block.

use crate::command::Command;
use crate::error::{Error, Status};
use crate::heap::Owner;
use crate::queues::Stream;
use crate::runtime::Runtime;
use crate::timeline::{Cost, Engine};
use crate::watch;
use trace::{AllocKind, CopyEnd, HostEvent};

/// `cudaExtent`, with its width in bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

/// `cudaPitchedPtr`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PitchedPointer {
    pub addr: u64,
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
}

#[derive(Clone)]
pub struct Copy {
    /// The target and the source.
    boxes: [PitchedPointer; 2],
    ends: [CopyEnd; 2],
    extent: Extent,
    is_async: bool,
    has_effect: bool,
}

#[derive(Clone)]
pub struct Fill {
    target: PitchedPointer,
    place: CopyEnd,
    extent: Extent,
    /// The bytes of one element.
    pattern: Vec<u8>,
    is_async: bool,
    has_effect: bool,
}

impl Copy {
    pub(crate) fn is_to_host(&self) -> bool {
        !matches!(self.ends[0], CopyEnd::Device(_))
    }

    /// Whether the host may read the result as soon as the call returns.
    pub(crate) fn keeps_host_waiting(&self) -> bool {
        self.is_to_host() && !self.is_async
    }

    /// Whether the call may not return before the copy is done.
    pub(crate) fn needs_caller(&self) -> bool {
        !self.is_async || self.ends.contains(&CopyEnd::Pageable)
    }

    pub(crate) fn without_effect(self) -> Self {
        Self { has_effect: false, ..self }
    }
}

impl Fill {
    pub(crate) fn without_effect(self) -> Self {
        Self { has_effect: false, ..self }
    }
}

impl Extent {
    pub fn bytes(self) -> u64 {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }

    /// Each row's place in its plane, and its plane.
    fn rows(self) -> impl Iterator<Item = (u64, u64)> {
        (0..self.depth).flat_map(move |z| (0..self.height).map(move |y| (y, z)))
    }
}

impl PitchedPointer {
    /// The address of byte `x` of row `y` of plane `z`.
    pub fn at(self, x: u64, y: u64, z: u64) -> u64 {
        let row = z.saturating_mul(self.height).saturating_add(y);
        row.saturating_mul(self.pitch).saturating_add(x).saturating_add(self.addr)
    }

    /// What kind of memory holds a box that is not empty.
    fn classify(self, runtime: &Runtime, extent: Extent, on_device: bool) -> Status<CopyEnd> {
        let Extent { width, height, depth } = extent;
        if width > self.pitch || depth > 1 && height > self.height {
            return Err(Error::InvalidPitchValue);
        }
        runtime.classify(self.addr, self.at(width, height - 1, depth - 1) - self.addr, on_device)
    }
}

pub fn rows(addr: u64, pitch: u64) -> PitchedPointer {
    PitchedPointer { addr, pitch, width: pitch, height: 0 }
}

pub fn plane(width: u64, height: u64) -> Extent {
    Extent { width, height, depth: 1 }
}

impl Runtime {
    /// Each pair is for the target and the source. `on_device` means that pageable memory will not do.
    ///
    /// # Safety
    /// An end in pageable memory must be valid whenever the command runs.
    pub unsafe fn copy(
        &self,
        boxes: [PitchedPointer; 2],
        on_device: [bool; 2],
        extent: Extent,
        is_async: bool,
    ) -> Status<Command> {
        let classify = |end: usize| match extent.bytes() {
            0 => Ok(CopyEnd::Pageable),
            _ => boxes[end].classify(self, extent, on_device[end]),
        };
        let ends = [classify(0)?, classify(1)?];
        Ok(Command::Copy(Copy { boxes, ends, extent, is_async, has_effect: true }))
    }

    pub(crate) fn copy_on_device(&self, to: u64, from: u64, bytes: u64) -> Status<Command> {
        // SAFETY: neither end may be pageable.
        unsafe { self.copy([rows(to, bytes), rows(from, bytes)], [true; 2], plane(bytes, 1), true) }
    }

    pub fn fill(
        &self,
        target: PitchedPointer,
        pattern: &[u8],
        extent: Extent,
        is_async: bool,
    ) -> Status<Command> {
        let place = if extent.bytes() == 0 {
            CopyEnd::Pageable
        } else {
            target.classify(self, extent, true)?
        };
        let pattern = pattern.into();
        Ok(Command::Fill(Fill { target, place, extent, pattern, is_async, has_effect: true }))
    }

    pub(crate) fn run_copy(&mut self, stream: Stream, copy: &Copy) {
        let Copy { boxes: [target, source], ends: [to, from], extent, is_async, has_effect } =
            *copy;
        if extent.bytes() == 0 {
            return;
        }
        self.record_copy(to, from, extent.bytes(), stream, is_async);
        let row = |(y, z)| {
            let (from, to) = (source.at(0, y, z) as *const u8, target.at(0, y, z) as *mut u8);
            // SAFETY: each end is in the arena, or is host memory that the caller vouched for.
            unsafe { std::ptr::copy(from, to, extent.width as usize) };
        };
        if has_effect {
            watch::as_device(|| extent.rows().for_each(row));
        }
    }

    pub(crate) fn run_fill(&mut self, stream: Stream, fill: &Fill) {
        let Fill { target, place, extent, ref pattern, is_async, has_effect } = *fill;
        if extent.bytes() == 0 {
            return;
        }
        self.record_fill(place, extent.bytes(), stream, is_async);
        let row = |(y, z)| {
            let start = target.at(0, y, z) as *mut u8;
            // SAFETY: the row is in the arena, or in host memory that the caller has registered.
            let row = unsafe { std::slice::from_raw_parts_mut(start, extent.width as usize) };
            match pattern[..] {
                [byte] => row.fill(byte),
                _ => row.chunks_exact_mut(pattern.len()).for_each(|it| it.copy_from_slice(pattern)),
            }
        };
        if has_effect {
            watch::as_device(|| extent.rows().for_each(row));
        }
    }

    pub(crate) fn record_copy(
        &mut self,
        to: CopyEnd,
        from: CopyEnd,
        bytes: u64,
        stream: Stream,
        is_async: bool,
    ) {
        let owners = [to, from].map(|end| self.device_owner(end));
        let device = &self.settings.header.device;
        let is_pageable = [to, from].contains(&CopyEnd::Pageable);
        let staging =
            if is_pageable { self.settings.rates.staging_bytes_per_second } else { u64::MAX };
        let link = self.settings.rates.pcie_bytes_per_second.min(staging);
        let (engine, rate) = match owners {
            [Some(to), Some(from)] if to.device == from.device => {
                (Engine::WithinDevices, device.memory_bytes_per_second() / 2)
            }
            [Some(_), Some(_)] => {
                (Engine::WithinDevices, self.settings.rates.peer_bytes_per_second)
            }
            [Some(_), None] => (Engine::ToDevice, link),
            [None, Some(_)] => (Engine::ToHost, link),
            // The host does this itself, in its turn.
            [None, None] => return self.record_wait(stream),
        };
        let cost = Cost::of_transfer(&self.settings, engine, bytes, rate);
        let stays_on_devices =
            owners.iter().all(|end| end.is_some_and(|end| end.kind == AllocKind::Device));
        let blocking = !is_async && !stays_on_devices;
        let event = HostEvent::Copy { to, from, bytes, stream: stream.number, blocking };
        self.enqueue(stream, event, cost);
        if blocking || is_pageable {
            self.timeline.wait_for_stream(stream);
        }
    }

    fn record_fill(&mut self, target: CopyEnd, bytes: u64, stream: Stream, is_async: bool) {
        if let CopyEnd::Device(addr) = target {
            let device = &self.settings.header.device;
            let rate = device.memory_bytes_per_second();
            let cost = Cost::of_transfer(&self.settings, Engine::WithinDevices, bytes, rate);
            let event = HostEvent::Memset { addr, bytes, stream: stream.number, blocking: false };
            self.enqueue(stream, event, cost);
        } else if !is_async {
            self.record_wait(stream);
        }
    }

    fn device_owner(&self, end: CopyEnd) -> Option<Owner> {
        let CopyEnd::Device(addr) = end else { return None };
        self.heap.owner(addr.0, 1)
    }
}
