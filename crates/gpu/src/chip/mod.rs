//! One GPU's cores and caches. Each file handles the events of one stage of a request's path.

mod blocks;
mod crossbar;
mod l1;
mod l2;
mod paging;
mod warps;

use crate::backing::Backing;
use crate::cxl::MissHandler;
use crate::event::Event;
use crate::params::L2Params;
use crate::{GpuConfig, GpuError};
use crossbar::Crossbar;
use engine::{Engine, Planner, Resource, Slab, Stats, Way};
use secure::Suite;
use std::sync::Arc;
use trace::{AccessKind, Trace};
use units::{Cycles, DeviceAddr, HomeAddr, SECTOR};

#[derive(Clone)]
pub struct Chip<S: Suite> {
    pub engine: Engine<Event>,
    pub backing: Backing<S>,
    /// The link to the host: towards the GPU, and from it.
    pub pcie: [Resource; 2],
    config: GpuConfig,
    trace: Arc<Trace>,
    kernel: blocks::Kernel,
    sms: Vec<warps::Sm>,
    l1s: Vec<l1::L1>,
    slices: Vec<l2::Slice>,
    requests: Slab<Request>,
    to_slices: Crossbar,
    to_sms: Crossbar,
    paging: Option<MissHandler>,
    counts: Counts,
}

/// One sector's journey from an SM to L2 and back.
#[derive(Clone, Copy, Debug)]
struct Request {
    home: HomeAddr,
    device: DeviceAddr,
    /// When it may leave the queue that it is in.
    ready: Cycles,
    /// The bytes that a store writes.
    bytes: u32,
    /// The L1 line that a load fills. Other requests answer to their warp directly.
    l1_line: Way,
    l2_line: Way,
    sm: u16,
    warp: u16,
    slice: u16,
    slot: u8,
    kind: AccessKind,
}

#[derive(Clone, Debug, Default)]
struct Counts {
    l1_accesses: u64,
    l1_misses: u64,
    l2_accesses: u64,
    l2_misses: u64,
    host_accesses: u64,
}

type Outcome = Result<(), GpuError>;

impl<S: Suite> Chip<S> {
    pub fn new(
        config: GpuConfig,
        trace: Arc<Trace>,
        mut engine: Engine<Event>,
        backing: Backing<S>,
        paging: Option<MissHandler>,
    ) -> Self {
        let (sms, slices) = (config.sm.count as usize, config.slices() as usize);
        let bytes_per_cycle = config.host.bandwidth.0 as f64 / config.sm.clock.0 as f64;
        Self {
            pcie: [(); 2].map(|()| {
                engine.add_resource(bytes_per_cycle, config.sm.clock.cycles(config.host.latency))
            }),
            kernel: blocks::Kernel::default(),
            sms: vec![warps::Sm::new(&config); sms],
            l1s: vec![l1::L1::new(&config); sms],
            slices: vec![l2::Slice::new(&config); slices],
            requests: Slab::default(),
            to_slices: Crossbar::new(sms, slices, Event::RequestPort),
            to_sms: Crossbar::new(slices, sms, Event::ReplyPort),
            counts: Counts::default(),
            config,
            trace,
            engine,
            backing,
            paging,
        }
    }

    /// Handles any event but the host's.
    #[inline]
    pub fn handle(&mut self, event: Event) -> Outcome {
        match event {
            Event::Warp { sm, warp } => return self.perform(sm, warp),
            Event::RequestPort(sm) => {
                let (id, left) =
                    self.to_slices
                        .forward(&mut self.engine, &self.requests, sm, |request| request.slice);
                let L2Params { crossbar_latency, latency, .. } = self.config.l2;
                self.engine.schedule(left + crossbar_latency + latency, Event::Lookup(id));
            }
            Event::Lookup(id) => self.look_up(id),
            Event::Fetched(id) => self.fetched(id),
            Event::WrittenBack(slice) => self.written_back(slice),
            Event::ReplyPort(slice) => {
                let (id, left) =
                    self.to_sms
                        .forward(&mut self.engine, &self.requests, slice, |request| request.sm);
                self.unpin(self.requests[id].device);
                return self.receive(id, left + self.config.l2.crossbar_latency);
            }
            Event::HostReply(id) => return self.receive(id, self.engine.now()),
            Event::MappingKnown(page) => self.serve_miss(page),
            Event::Filled(page) => self.filled(page),
            Event::Evicted => self.evicted(),
            Event::StartBlocks => return self.start_blocks(),
            Event::Host | Event::CopyPage => unreachable!("the machine handles these"),
        }
        Ok(())
    }

    pub fn config(&self) -> &GpuConfig {
        &self.config
    }

    /// What still waits, for the message about a run that is stuck.
    pub fn waiting(&self) -> String {
        let blocks = self.sms.iter().map(warps::Sm::resident_blocks).sum::<usize>();
        let pages = self.paging.as_ref().map_or(0, |paging| paging.misses.len());
        format!("{blocks} blocks, {} memory requests and {pages} page misses", self.requests.len())
    }

    pub fn is_idle(&self) -> bool {
        self.requests.is_empty() && self.kernel.is_finished()
    }

    pub fn report(&self, stats: &mut Stats) {
        stats.add("l1.accesses", self.counts.l1_accesses);
        stats.add("l1.misses", self.counts.l1_misses);
        stats.add("l2.bytes", self.config.l2.size.0);
        stats.add("l2.accesses", self.counts.l2_accesses);
        stats.add("l2.misses", self.counts.l2_misses);
        stats.add("pcie.kernel_bytes", self.counts.host_accesses * SECTOR);
        self.paging.iter().for_each(|paging| paging.report(stats));
        self.backing.report(stats);
    }
}
