//! The memory controllers: each channel's batch of writes, its protected partition and its DRAM.

use super::channels::Channels;
use super::{DramStatistics, MachineParams, Setup};
use crate::cpu::{Fill, Memory, Progress, Ticket, UNKNOWN};
use crate::crypto::Line;
use crate::memory::Powered;
use audit::Auditor;
use engine::config::ConfigError;
use engine::{
    DramEnergyStatistics, EnergyStatistics, Engine, Intervals, LatencyStatistics, Readings, Stats,
    Task,
};
use secure::{
    Addressing, Bus, ChannelShape, Class, Extras, FormatParams, Interleave, MetadataStatistics,
    OffChip, Partition, Plaintext, Run, SecurityParams, Span, Suite, Traffic,
};
use std::sync::Arc;
use trace::pmem::LINE;
use units::{ChannelId, Cycles, NvmAddr, PAGE, SECTOR};

#[derive(Clone)]
pub struct Controller<S: Suite> {
    engine: Engine<Event>,
    off_chip: OffChip<S>,
    channels: Channels,
    /// Empty if the memory is unprotected.
    partitions: Vec<Partition<S>>,
    batches: Vec<Vec<(NvmAddr, Line<S>)>>,
    batch_size: usize,
    issued: Ticket,
    /// The writes that have left their batch, and have not ended.
    writing: u64,
    reads: Intervals,
    /// The time of the last `Event::Core`.
    awaited: Cycles,
}

#[derive(Clone, Copy)]
enum Event {
    /// Brings the clock to a core's next operation.
    Core,
    /// With the read's number.
    Read(NvmAddr, u64),
    Written,
}

const SECTORS: u8 = (LINE / SECTOR) as u8;
const ENGINES: [&str; 2] = ["aes_engine", "mac_engine"];

impl<S: Suite> Controller<S> {
    pub fn new(params: &MachineParams, setup: Setup<'_>) -> Result<Self, ConfigError> {
        let count = params.channels as usize;
        let mut controller = Self {
            engine: Engine::default(),
            off_chip: OffChip {
                suite: S::new(setup.seed),
                auditor: setup.auditor.scattered(),
                traffic: Traffic::new(count),
                weakness: setup.weakness,
                overflows: 0,
                is_untimed: false,
            },
            channels: Channels(params.channels.into()),
            partitions: Vec::new(),
            batches: vec![Vec::new(); count],
            batch_size: params.write_batch as usize,
            issued: 0,
            writing: 0,
            reads: Intervals::default(),
            awaited: Cycles(0),
        };
        for _ in 0..count {
            let engine = &mut controller.engine;
            let channel = engine.add_channel(&params.dram, params.cpu.clock, 1.0, Cycles(0));
            engine.set_refresh(channel, &params.refresh);
        }
        if setup.is_protected {
            controller.protect(params, setup.config)?;
        }
        Ok(controller)
    }

    /// Adds the scheme's sizes, and the energy of what was measured.
    pub fn conclude(&self, params: &MachineParams, stats: &mut Stats) {
        let sizes = self.metadata();
        sizes.counts().filter(|(name, _)| !is_running_count(name)).for_each(|(name, count)| {
            stats.add(name, count);
        });
        let block = self.partitions.first().map_or(0, |first| first.design().block as u64);
        let cache_bytes = stats.total(MetadataStatistics::CACHE) * block;
        let dram = params.dram_energy.parts(params.dram.row, stats);
        params.protection_energy.conclude(cache_bytes, dram, stats);
    }

    fn protect(
        &mut self,
        params: &MachineParams,
        config: &engine::config::Config,
    ) -> Result<(), ConfigError> {
        let (security, format): (SecurityParams, FormatParams) = (config.read()?, config.read()?);
        let design = format.design(config, &security)?;
        config.require(
            design.counter_coverage <= LINE,
            "security.counter_coverage must be at most a CPU's line of 64B, or each write would \
             encrypt its neighbours again",
        )?;
        let interleave = (format.addressing == Addressing::Physical)
            .then(|| Arc::new(self.channels) as Arc<dyn Interleave>);
        let bus = &mut Bus::new(&mut self.off_chip, &mut self.engine);
        let partition = |id| {
            let shape = ChannelShape {
                id: ChannelId(id as u16),
                data_bytes: params.size.0.div_ceil(self.channels.0).next_multiple_of(PAGE),
                table_bytes: 0,
                share: 1.0,
                bytes_per_cycle: (SECTOR * params.dram.clock.0) as f64 / params.cpu.clock.0 as f64,
                is_cxl: false,
            };
            let extras = Extras::default();
            Partition::new(bus, &security, design.clone(), shape, interleave.clone(), extras)
        };
        self.partitions = (0..params.channels).map(partition).collect();
        Ok(())
    }

    fn write_batch(&mut self, channel: usize) {
        for (addr, line) in self.batches[channel].drain(..) {
            self.off_chip.auditor.begin("a write-back");
            let bus = &mut Bus::new(&mut self.off_chip, &mut self.engine);
            let (at, values) = (self.channels.of(addr.0), line.0.into_iter().take(SECTORS.into()));
            let done = match self.partitions.get_mut(channel) {
                Some(partition) => {
                    let data: Run<_> = values.map(Plaintext).collect();
                    partition.write(bus, at, &data, Task::DONE).done
                }
                None => bus.write(at, values, Class::Data, Task::DONE),
            };
            self.engine.signal(done, Event::Written);
            self.writing += 1;
        }
    }

    fn metadata(&self) -> Stats {
        let mut stats = Stats::default();
        self.partitions.iter().for_each(|partition| partition.report("dram", &mut stats));
        stats
    }

    /// For each kind of unit, the time for which they have been in use, summed over the channels.
    fn busy_times(&self) -> impl Iterator<Item = (&'static str, Cycles)> {
        let channels = (0..self.channels.0).map(|id| ChannelId(id as u16));
        let dram = channels.map(|channel| self.engine.bus_time_so_far(channel)).sum();
        let engines = ENGINES.into_iter().filter(|_| !self.partitions.is_empty()).map(|kind| {
            (kind, self.engine.usage().filter(|unit| unit.0 == kind).map(|unit| unit.1).sum())
        });
        std::iter::once(("dram", dram)).chain(engines)
    }
}

impl<S: Suite> Memory<S> for Controller<S> {
    fn read(&mut self, addr: NvmAddr, now: Cycles) -> Powered<(Line<S>, Cycles)> {
        let (at, number) = (self.channels.of(addr.0), self.reads.begun);
        let channel = usize::from(at.channel.0);
        self.reads.begin(now);
        if let Some(&(_, line)) = self.batches[channel].iter().rfind(|write| write.0 == addr) {
            self.reads.end(now);
            return Ok((line, now));
        }
        self.engine.watch(Some(at));
        let bus = &mut Bus::new(&mut self.off_chip, &mut self.engine);
        let (span, mut line) = (Span { at, sectors: SECTORS }, Line::<S>::zero());
        let (data, ready) = match self.partitions.get_mut(channel) {
            Some(partition) => {
                let opened = partition.read(bus, span, Class::Data);
                (opened.data.into_iter().map(|plain| plain.0).collect(), opened.ready)
            }
            None => bus.read(span, Class::Data, Task::DONE, |_, _| line.0[0]),
        };
        line.0[..data.len()].copy_from_slice(&data);
        self.engine.watch(None);
        self.engine.signal(ready, Event::Read(addr, number));
        Ok((line, UNKNOWN + Cycles(number)))
    }

    fn write(&mut self, addr: NvmAddr, line: Line<S>, _: Cycles) -> Ticket {
        let channel = usize::from(self.channels.of(addr.0).channel.0);
        self.batches[channel].push((addr, line));
        self.issued += 1;
        if self.batches[channel].len() == self.batch_size {
            self.write_batch(channel);
        }
        self.issued
    }

    fn ticket_of(&self, _: NvmAddr) -> Option<Ticket> {
        None
    }

    fn issued(&self) -> Ticket {
        self.issued
    }

    /// A write that waits in its batch holds no core up.
    fn persistent(&self) -> Ticket {
        self.issued - self.writing
    }

    #[inline]
    fn tick_before(&mut self, time: Cycles) -> Powered<Progress> {
        if time <= self.engine.now() {
            return Ok(Progress::Idle);
        } else if time < UNKNOWN && std::mem::replace(&mut self.awaited, time) != time {
            self.engine.schedule(time, Event::Core);
        }
        Ok(match self.engine.next_event() {
            Some(Event::Core) if self.engine.now() == time => Progress::Idle,
            Some(Event::Core) => Progress::Ticked,
            Some(Event::Written) => {
                self.writing -= 1;
                Progress::Ticked
            }
            Some(Event::Read(addr, number)) => {
                let ends = self.engine.now();
                self.reads.end(ends);
                Progress::Filled(Fill { addr, unknown: UNKNOWN + Cycles(number), ends })
            }
            None if self.batches.iter().all(Vec::is_empty) => Progress::Idle,
            None => {
                (0..self.batches.len()).for_each(|channel| self.write_batch(channel));
                Progress::Ticked
            }
        })
    }

    fn now(&self) -> Cycles {
        self.engine.now()
    }

    fn auditor(&mut self) -> &mut Auditor {
        &mut self.off_chip.auditor
    }

    fn report(&self, stats: &mut Stats) {
        let channels = 0..self.batches.len();
        let bytes = |classes: &[Class]| self.off_chip.traffic.bytes(channels.clone(), classes);
        for (direction, moved) in ["read", "write"].into_iter().zip(bytes(&Class::ALL)) {
            stats.add(DramStatistics::BYTES.of([direction]), moved);
            stats.add(DramEnergyStatistics::BYTES.of(["dram"]), moved);
        }
        for class in Class::SECURITY {
            let moved = bytes(&[class]).iter().sum();
            stats.add(DramStatistics::SECURITY_PART_BYTES.of([class.name()]), moved);
            stats.add(DramStatistics::SECURITY_BYTES, moved);
        }
        let rows = channels.map(|id| self.engine.activations(ChannelId(id as u16))).sum();
        stats.add(DramEnergyStatistics::ACTIVATIONS.of(["dram"]), rows);
        for (engine, unit) in ["aes", "mac"].into_iter().zip(ENGINES) {
            stats.add(EnergyStatistics::ENGINE_BYTES.of([engine]), self.engine.bytes_through(unit));
        }
        self.busy_times()
            .for_each(|(kind, time)| stats.add(DramStatistics::BUSY.of([kind]), time.0));
        stats.add(LatencyStatistics::READS, self.reads.begun);
        stats.add(LatencyStatistics::READ_CYCLES, self.reads.total(self.engine.now()).0);
        stats.add(LatencyStatistics::DATA_READ_CYCLES, self.engine.watched_time().0);
        let metadata = self.metadata();
        metadata.counts().filter(|(name, _)| is_running_count(name)).for_each(|(name, count)| {
            stats.add(name, count);
        });
    }

    fn readings(&self) -> Readings {
        self.busy_times().map(|(kind, time)| (kind, Cycles(time.0 / self.channels.0))).collect()
    }
}

/// The rest of what a partition reports are sizes.
fn is_running_count(name: &str) -> bool {
    MetadataStatistics::CACHE.covers(name) || MetadataStatistics::COUNTER_OVERFLOWS.covers(name)
}
