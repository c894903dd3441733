//! Sorts a trace's calls into classes of like work, as principal kernel analysis does (Baddouh and
//! others, MICRO 2021), and finds the launches that are exact repeats.

use super::memories::{Memories, MemorySet};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::mem::{Discriminant, discriminant};
use trace::{CopyEnd, HostEvent, Trace, TraceError};

/// What is known of each of a trace's events before any is replayed. Schemes share it.
#[derive(Debug)]
pub struct Survey {
    calls: Vec<Surveyed>,
    classes: Vec<Class>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Surveyed {
    /// Only launches and transfers have one.
    pub class: Option<u32>,
    /// In bytes of trace, which replay's time follows closely.
    pub work: f64,
    /// That of all earlier calls.
    pub work_before: f64,
    /// The place of the last launch before it.
    pub previous_launch: u32,
    /// Launches with the same one do just the same.
    pub signature: u64,
    /// Whether a later launch has its signature.
    pub recurs: bool,
    /// Whether it is modelled, and so alike throughout, and asks for more than L2 holds.
    pub is_steady: bool,
}

#[derive(Debug, Default)]
pub struct Class {
    /// Its calls' places in the trace.
    pub calls: Vec<u32>,
}

#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    Launch {
        kernel: &'a str,
        /// It leaves its data in the caches.
        previous: &'a str,
        device: u32,
        resources: ([u32; 3], u32, u32),
        sizes: [i32; 3],
        memories: MemorySet,
    },
    Transfer {
        call: Discriminant<HostEvent>,
        /// Pageable memory is in no set.
        ends: [MemorySet; 2],
        /// Whether the host writes, or a prefetch goes to a GPU.
        direction: bool,
        device: u32,
        size: i32,
    },
}

/// Sizes are alike within an eighth.
const STEPS_PER_DOUBLING: f64 = 6.0;
/// A launch records about one byte for each sector that it touches.
const COPIED_BYTES_PER_WORK: f64 = 32.0;
/// What any call costs replay.
const LEAST_WORK: f64 = 64.0;

impl Survey {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let mut survey = Self { calls: Vec::new(), classes: Vec::new() };
        let mut numbers = FxHashMap::default();
        let (mut device, mut launches, mut previous, mut work_before) = (0, 0, "", 0.0);
        let mut previous_launch = 0;
        let mut memories = Memories::default();
        let mut used_by = FxHashMap::default();
        for (place, event) in (0..).zip(&trace.events) {
            let mut call = Surveyed { work_before, previous_launch, ..Surveyed::default() };
            memories.follow(event, device);
            let mut transfer = |bytes: u64, ends: [Option<CopyEnd>; 2], direction| {
                call.work = LEAST_WORK + Self::copy_work(bytes);
                let ends = ends.map(|end| end.map_or(0, |end| memories.at(end)));
                let call = discriminant(event);
                Some(Likeness::Transfer { call, ends, direction, device, size: step(bytes) })
            };
            let likeness = match *event {
                HostEvent::Copy { to, from, bytes, .. } => {
                    transfer(bytes, [Some(to), Some(from)], false)
                }
                HostEvent::Memset { addr, bytes, .. } => {
                    transfer(bytes, [Some(CopyEnd::Device(addr)), None], false)
                }
                HostEvent::Prefetch { bytes, device, .. } => {
                    transfer(bytes, [None; 2], device.is_some())
                }
                HostEvent::HostAccess { bytes, write, .. } => transfer(bytes, [None; 2], write),
                HostEvent::Launch(ref launch) => {
                    let bytes = trace.launch_bytes(launches, launch);
                    call.work = LEAST_WORK + bytes as f64;
                    call.signature = trace.signature(launches, launch)? ^ u64::from(device);
                    let memories = match used_by.entry(call.signature) {
                        Entry::Occupied(known) => *known.get(),
                        Entry::Vacant(new) => {
                            *new.insert(memories.used_by(trace, launches, launch)?)
                        }
                    };
                    let requested = launch.model.as_ref().map_or(0, |model| model.bytes()[0]);
                    call.is_steady = requested > trace.header.device.l2_bytes;
                    let before = std::mem::replace(&mut previous, &launch.kernel);
                    launches += 1;
                    previous_launch = place;
                    Some(Likeness::Launch {
                        kernel: &launch.kernel,
                        previous: if call.is_steady { "" } else { before },
                        device,
                        resources: (launch.block, launch.registers, launch.shared_bytes),
                        sizes: [launch.blocks(), launch.warp_instructions, bytes].map(step),
                        memories,
                    })
                }
                HostEvent::SetDevice { device: chosen } => {
                    device = chosen;
                    None
                }
                _ => None,
            };
            if let Some(likeness) = likeness {
                let number = *numbers.entry(likeness).or_insert_with(|| {
                    survey.classes.push(Class::default());
                    survey.classes.len() - 1
                });
                survey.classes[number].calls.push(place);
                call.class = Some(number as u32);
            }
            work_before += call.work;
            survey.calls.push(call);
        }
        let mut later = FxHashSet::default();
        survey.calls.iter_mut().rev().for_each(|call| call.recurs = !later.insert(call.signature));
        Ok(survey)
    }

    pub(crate) fn copy_work(bytes: u64) -> f64 {
        bytes as f64 / COPIED_BYTES_PER_WORK
    }

    #[inline]
    pub(crate) fn call(&self, place: u32) -> &Surveyed {
        &self.calls[place as usize]
    }

    /// The last call before this one in its class, or else the trace's start.
    pub(crate) fn earlier_like(&self, place: u32) -> u32 {
        let calls = self.call(place).class.map_or(&[][..], |it| &self.classes[it as usize].calls);
        calls[..calls.partition_point(|&call| call < place)].last().copied().unwrap_or(0)
    }

    pub(crate) fn classes(&self) -> &[Class] {
        &self.classes
    }

    pub(crate) fn work(&self) -> f64 {
        self.calls.last().map_or(0.0, |last| last.work_before + last.work)
    }
}

fn step(size: u64) -> i32 {
    // Powers of two are common, so no boundary lies on one.
    ((size as f64 + 1.0).log2() * STEPS_PER_DOUBLING).round() as i32
}
