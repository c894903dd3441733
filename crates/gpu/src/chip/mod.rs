//! The cores and caches of all the GPUs. SMs and L2 slices are numbered across them. An `Sm`, a
//! `Crossbar` and a `Partition` each own their state, and the other files join them.

mod blocks;
mod calendar;
mod cores;
mod crossbar;
mod dma;
mod effects;
mod flags;
mod host_prefetch;
mod l2;
mod paging;
mod partition;
#[cfg(test)]
mod parts;
mod remote;
mod request;
mod residency;
mod sharing;
mod sm;
mod tlb;
mod transcript;
mod translation;
mod warming;

pub use blocks::{Share, Unread};
pub use effects::{Effect, PageUse, Recorder};
pub use request::Ticket;
pub use sharing::{Role, Sharing};
pub use tlb::TlbStatistics;
pub use transcript::{Transcript, TranscriptReader};

use crate::backing::Backing;
use crate::cxl::MissHandler;
use crate::event::Event;
use crate::journal::{Journal, Readings};
use crate::peer::Fabric;
use crate::{GpuConfig, GpuError};
use calendar::Calendar;
use crossbar::Crossbar;
use engine::{Engine, Intervals, LatencyStatistics, Slab, Stats, statistics};
use partition::Partition;
use request::Request;
use secure::Suite;
use sm::Sm;
use std::sync::Arc;
use trace::Trace;
use units::{ChannelId, Cycles};

statistics! {
    pub struct ChipStatistics {
        /// Caches count sectors. One that is already being fetched is no miss.
        CACHE: Count = "{l1,l2}.{accesses,misses}",
        /// The cache's hits over its accesses
        CACHE_HIT_RATE: Share = "{l1,l2}.hit_rate",
        /// The L2 of one GPU
        L2_BYTES: Bytes = "l2.bytes",
        /// The SMs of one GPU
        SMS: Count = "sms",
        /// Kernels' direct accesses to the host's memory, or to another GPU's
        REMOTE_ACCESSES: Count = "{pcie,peer}.remote_accesses",
        /// Warps that were let go without the write for which they waited, since nothing else could run
        ABANDONED_WAITS: Count = "abandoned_waits",
    }
}

#[derive(Clone)]
pub struct Chip<S: Suite> {
    pub engine: Engine<Event>,
    pub backing: Backing<S>,
    pub fabric: Fabric<S>,
    pub journal: Journal,
    /// False under a host scheme, which cannot protect single accesses to host memory.
    pub reaches_host: bool,
    /// Whether GPUs map each other's managed pages and move them by access counters, not by faults.
    pub counts_accesses: bool,
    pub dispatcher: blocks::Dispatcher,
    pub recorder: Option<Recorder>,
    pub sharing: Sharing,
    pub trace: Arc<Trace>,
    config: GpuConfig,
    sms: Vec<Sm>,
    flags: flags::Flags,
    tlbs: Option<tlb::Tlbs>,
    pages: translation::PageWatch,
    remote: remote::Gate,
    partitions: Vec<Partition>,
    requests: Requests,
    scratch: cores::Scratch,
    crossbar: Crossbar,
    /// When each slice's tags are in use.
    tags: Calendar,
    /// With CXL, one for each GPU.
    paging: Vec<MissHandler>,
    counts: Counts,
}

/// Why [`Chip::run`] has returned.
pub enum Pause {
    Event(Event),
    Budget,
    Drained,
}

#[derive(Clone, Debug, Default)]
struct Counts {
    host_accesses: u64,
    peer_accesses: u64,
    /// L2's reads from memory.
    fetches: Intervals,
}

type Requests = Slab<Request>;
type Outcome = Result<(), GpuError>;

impl<S: Suite> Chip<S> {
    pub fn new(
        config: GpuConfig,
        trace: Arc<Trace>,
        (engine, backing, fabric): (Engine<Event>, Backing<S>, Fabric<S>),
        paging: Option<MissHandler>,
    ) -> Self {
        let gpus = config.gpus();
        let (sms, slices) = (gpus * config.sm.count as usize, gpus * config.slices() as usize);
        let notice = Cycles(1) + config.l2.latency;
        let sm = |number| Sm::new(&config.sm, &config.l1, (number / config.sm.count) as u8, notice);
        let ways = (config.l2.size.0 / config.l2_way_bytes()) as u32;
        let partition = |number| {
            let gpu = (number / config.slices()) as u8;
            Partition::new(
                &config.l2,
                ways.div_ceil(config.l2.copies) as u16,
                backing.fetch_bytes,
                gpu,
            )
        };
        Self {
            journal: Journal::default(),
            remote: remote::Gate::default(),
            recorder: None,
            sharing: Sharing::default(),
            reaches_host: true,
            counts_accesses: true,
            dispatcher: blocks::Dispatcher::new(&config),
            sms: (0..sms as u32).map(sm).collect(),
            flags: flags::Flags::default(),
            tlbs: tlb::Tlbs::new(&config),
            pages: translation::PageWatch::default(),
            partitions: (0..slices as u32).map(partition).collect(),
            requests: Slab::default(),
            scratch: cores::Scratch::default(),
            crossbar: Crossbar::new(2 * sms, slices),
            tags: Calendar::new(slices),
            paging: paging.map_or(Vec::new(), |handler| vec![handler; gpus]),
            counts: Counts::default(),
            config,
            trace,
            engine,
            backing,
            fabric,
        }
    }

    /// Handles events, and counts them off `budget`, until one is the host's or its driver's.
    pub fn run(&mut self, budget: &mut u32) -> Result<Pause, GpuError> {
        while *budget > 0 {
            let Some(event) = self.engine.next_in_cycle() else {
                if self.engine.next_cycle().is_none() {
                    return Ok(Pause::Drained);
                } else if self.requests.len() >= host_prefetch::MANY_REQUESTS {
                    self.look_ahead();
                }
                continue;
            };
            *budget -= 1;
            match event {
                Event::Sm(sm) => self.run_sm(sm)?,
                Event::BlockEnded { sm, block } => self.end_block(sm, block)?,
                Event::Flags { sm, warp } => self.meet_flags(sm, warp)?,
                Event::Lookup { id, slice, .. } => self.look_up(id, slice),
                Event::Fetched { id, slice, line, sectors } => {
                    self.fetched(id, slice, line, sectors)
                }
                Event::WrittenBack(slice) => self.written_back(slice),
                Event::Translated(id) => self.route(id)?,
                Event::RemoteArrived { id, home } => self.remote_arrived(id, home),
                Event::RemoteAnswered { id, from } => self.remote_answered(id, from),
                Event::Link(event) => {
                    self.fabric.handle(&mut self.engine, &mut self.backing.off_chip, event)
                }
                Event::MappingKnown(page) => self.serve_miss(page),
                Event::Filled(page) => self.filled(page),
                Event::Evicted(gpu) => self.evicted(gpu.into()),
                Event::StartBlocks(kernel) => self.queue_kernel(kernel)?,
                Event::SharedLaunchEnded(kernel) => self.end_shared_launch(kernel)?,
                _ => return Ok(Pause::Event(event)),
            }
        }
        Ok(Pause::Budget)
    }

    pub fn config(&self) -> &GpuConfig {
        &self.config
    }

    /// What still waits, for the message about a run that is stuck.
    pub fn waiting(&self) -> String {
        let blocks = self.sms.iter().map(|sm| sm.residents.count()).sum::<usize>();
        let pages = self.paging.iter().map(|paging| paging.misses.len()).sum::<usize>()
            + self.pages.awaited();
        format!("{blocks} blocks, {} memory requests and {pages} page misses", self.requests.len())
    }

    pub fn is_idle(&self) -> bool {
        self.requests.is_empty() && self.dispatcher.running == 0 && self.fabric.is_idle()
    }

    pub fn report(&self, stats: &mut Stats) {
        stats.add(
            ChipStatistics::CACHE.of(["l1", "accesses"]),
            self.sms.iter().map(|sm| sm.l1.accesses).sum(),
        );
        stats.add(
            ChipStatistics::CACHE.of(["l1", "misses"]),
            self.sms.iter().map(|sm| sm.l1.misses).sum(),
        );
        stats.add(ChipStatistics::L2_BYTES, self.config.l2.size.0);
        stats.add(ChipStatistics::SMS, self.config.sm.count.into());
        stats.add(
            ChipStatistics::CACHE.of(["l2", "accesses"]),
            self.partitions.iter().map(|it| it.accesses).sum(),
        );
        stats.add(
            ChipStatistics::CACHE.of(["l2", "misses"]),
            self.partitions.iter().map(|it| it.misses).sum(),
        );
        stats.add(LatencyStatistics::READS, self.counts.fetches.begun);
        stats.add(LatencyStatistics::READ_CYCLES, self.counts.fetches.total(self.engine.now()).0);
        stats.add(LatencyStatistics::DATA_READ_CYCLES, self.engine.watched_time().0);
        stats.add(ChipStatistics::REMOTE_ACCESSES.of(["pcie"]), self.counts.host_accesses);
        if self.config.gpus() > 1 {
            stats.add(ChipStatistics::REMOTE_ACCESSES.of(["peer"]), self.counts.peer_accesses);
        }
        if self.flags.abandoned > 0 {
            stats.add(ChipStatistics::ABANDONED_WAITS, self.flags.abandoned);
        }
        self.tlbs.iter().for_each(|tlbs| tlbs.report(stats));
        self.fabric.report(stats);
        self.paging.iter().for_each(|paging| paging.report(stats));
        self.backing.report(stats);
    }

    pub fn sample_usage(&mut self) {
        if self.journal.wants_sample(self.engine.now()) {
            self.journal.sample(self.engine.now(), self.readings(Engine::bus_time_so_far));
        }
    }

    pub fn usage(&self) -> Readings {
        self.readings(Engine::bus_time)
    }

    fn readings(&self, bus_time: fn(&Engine<Event>, ChannelId) -> Cycles) -> Readings {
        let schedulers = self.sms.len() as u64 * u64::from(self.config.sm.schedulers);
        let buses = self.backing.layout.memories().flat_map(|(memory, channels)| {
            channels.map(move |channel| (memory, bus_time(&self.engine, ChannelId(channel as u16))))
        });
        let issue =
            ("issue", Cycles(self.sms.iter().map(|sm| sm.issue_slots).sum::<u64>() / schedulers));
        let pads = self.fabric.pad_waits(self.engine.now()).map(|waited| ("pad_buffers", waited));
        buses.chain([issue]).chain(self.engine.usage()).chain(pads).collect()
    }

    #[inline]
    pub fn gpu_of(&self, sm: u16) -> usize {
        self.sms[usize::from(sm)].gpu.into()
    }
}
