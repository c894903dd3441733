//! One DRAM channel: banks with row buffers behind a first-ready, first-come controller.
//!
//! Nothing sees a command's effect before the channel's latency has passed. So the controller lags,
//! and catches up when a request arrives or that time is over.

mod columns;
mod refresh;

pub use refresh::RefreshParams;

use crate::config::{Config, ConfigError, key};
use crate::{Intervals, TICKS_PER_CYCLE, Ticks, params};
use columns::{Column, Columns, MOST_BANKS};
use refresh::Refresh;
use std::collections::VecDeque;
use units::{Bytes, CHUNK, Cycles, Frequency, LocalAddr};

params! {
    /// A channel moves one sector in each of its cycles, and its timings count those cycles.
    pub struct DramParams {
        /// The clock of the memory.
        clock: Frequency = key("dram.clock").within("1MHz", "100GHz"),
        /// Banks in each channel.
        banks: u32 = key("dram.banks").within("2", "64"),
        /// Bank groups in each channel.
        bank_groups: u32 = key("dram.bank_groups").within("1", "64"),
        /// The size of a row buffer.
        row: Bytes = key("dram.row").within("256B", "1MiB"),
        /// The sectors among which the controller chooses.
        queue: u32 = key("dram.queue").within("1", "4096"),
        /// Core cycles between L2 and the controller, there and back.
        latency: Cycles = key("dram.latency").within("0", "1000000"),
        /// Memory cycles between column commands to one bank group.
        ccdl: u32 = key("dram.t_ccdl").within("1", "100000"),
        /// Memory cycles between activations in one channel.
        rrd: u32 = key("dram.t_rrd").within("0", "100000"),
        /// Memory cycles from an activation to a column command.
        rcd: u32 = key("dram.t_rcd").within("0", "100000"),
        /// Memory cycles from an activation to a precharge.
        ras: u32 = key("dram.t_ras").within("0", "100000"),
        /// Memory cycles for a precharge.
        rp: u32 = key("dram.t_rp").within("0", "100000"),
        /// Memory cycles from a read command to its data.
        cl: u32 = key("dram.t_cl").within("0", "100000"),
        /// Memory cycles from a write command to its data.
        wl: u32 = key("dram.t_wl").within("0", "100000"),
        /// Memory cycles from written data to a precharge.
        wr: u32 = key("dram.t_wr").within("0", "100000"),
        /// Memory cycles from a read command to a precharge.
        rtp: u32 = key("dram.t_rtp").within("0", "100000"),
        /// Memory cycles from a read command to a write command.
        rtw: u32 = key("dram.t_rtw").within("0", "100000"),
        /// Memory cycles from a write command to a read command.
        wtr: u32 = key("dram.t_wtr").within("0", "100000"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub task: u32,
    pub sectors: u8,
    pub direction: Direction,
    pub is_watched: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct DramChannel {
    /// When the next command can be given, and its place among the `columns`.
    next: (Ticks, usize),
    /// When the controller must next catch up.
    deadline: Cycles,
    /// How many more sectors the queue has room for. The last request may overfill it.
    room: i64,
    overflow: VecDeque<(Place, Request)>,
    bus_free: Ticks,
    activation_free: Ticks,
    /// When a read, and a write, may next be commanded.
    turnaround: [Ticks; 2],
    timings: Timings,
    refresh: Refresh,
    latency: Cycles,
    row_bits: u32,
    pair_bits: u32,
    banks: Vec<Bank>,
    columns: Columns,
    group_free: [Ticks; MOST_BANKS],
    /// The data bus's time for the requests that have been accepted, and for those commanded.
    pub booked_ticks: Ticks,
    pub used_ticks: Ticks,
    pub activations: u64,
    /// The time that watched requests have taken.
    pub watched: Intervals,
}

/// Those of [`DramParams`]. A pair is for a read and for a write.
#[derive(Clone, Debug)]
struct Timings {
    cycle: Ticks,
    /// One sector on the data bus.
    burst: Ticks,
    ccdl: Ticks,
    rrd: Ticks,
    rcd: Ticks,
    ras: Ticks,
    rp: Ticks,
    to_data: [Ticks; 2],
    to_precharge: [Ticks; 2],
    to_other_direction: [Ticks; 2],
}

/// A row, times `MOST_BANKS`, plus its bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place(u64);

/// Of each bank of some channels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpenRows(Vec<Option<Place>>);

#[derive(Clone, Debug, Default)]
struct Bank {
    /// The request under way, whose row is open or opening.
    current: Option<Request>,
    open: Option<Place>,
    waiting: Vec<(Place, Request)>,
    column_ready: Ticks,
    precharge_ready: Ticks,
    group: u8,
}

const NO_COMMAND: (Ticks, usize) = (Ticks::MAX, 0);
const NO_DEADLINE: Cycles = Cycles(u64::MAX);

impl DramParams {
    pub fn checked(config: &Config) -> Result<Self, ConfigError> {
        let params: Self = config.read()?;
        let shaped = params.banks.is_power_of_two() && params.row.0.is_power_of_two();
        let grouped = params.banks.is_multiple_of(params.bank_groups);
        config.require(shaped, "dram.banks and dram.row must be powers of two")?;
        config.require(grouped, "dram.bank_groups must divide dram.banks")?;
        Ok(params)
    }
}

impl OpenRows {
    /// Also gives the time after which nothing else of the channels' past matters. There is none
    /// while any has a request.
    pub(crate) fn of(channels: &[DramChannel]) -> Option<(Self, Cycles)> {
        let mut rests = channels.iter().map(DramChannel::rest);
        let rest = rests.try_fold(Cycles(0), |latest, rest| Some(latest.max(rest?)))?;
        let banks = channels.iter().flat_map(|channel| &channel.banks);
        Some((Self(banks.map(|bank| bank.open).collect()), rest))
    }

    pub(crate) fn impose(&self, channels: &mut [DramChannel]) {
        let banks = channels.iter_mut().flat_map(|channel| &mut channel.banks);
        banks.zip(&self.0).for_each(|(bank, &open)| bank.open = open);
    }
}

impl DramChannel {
    /// `share` is the part of a whole channel's bandwidth that this one has.
    pub fn new(params: &DramParams, core: Frequency, share: f64, extra_latency: Cycles) -> Self {
        let cycle = TICKS_PER_CYCLE as f64 * core.0 as f64 / params.clock.0 as f64;
        let ticks = |cycles: u32| u64::from(cycles) * cycle.ceil() as Ticks;
        let bank = |index| Bank { group: (index % params.bank_groups) as u8, ..Bank::default() };
        Self {
            next: NO_COMMAND,
            deadline: NO_DEADLINE,
            room: params.queue.into(),
            overflow: VecDeque::new(),
            bus_free: 0,
            activation_free: 0,
            turnaround: [0; 2],
            timings: Timings {
                cycle: ticks(1),
                burst: (cycle / share).ceil() as Ticks,
                ccdl: ticks(params.ccdl),
                rrd: ticks(params.rrd),
                rcd: ticks(params.rcd),
                ras: ticks(params.ras),
                rp: ticks(params.rp),
                to_data: [params.cl, params.wl].map(ticks),
                to_precharge: [params.rtp, params.wl + 1 + params.wr].map(ticks),
                to_other_direction: [params.rtw, params.wtr].map(ticks),
            },
            refresh: Refresh::NEVER,
            latency: params.latency + extra_latency,
            row_bits: params.row.0.ilog2(),
            pair_bits: (params.banks / 2).ilog2(),
            banks: (0..params.banks).map(bank).collect(),
            columns: Columns::default(),
            group_free: [0; MOST_BANKS],
            booked_ticks: 0,
            used_ticks: 0,
            activations: 0,
            watched: Intervals::default(),
        }
    }

    pub fn set_refresh(&mut self, params: &RefreshParams) {
        self.refresh = Refresh::new(params, self.timings.cycle);
    }

    /// The controller must have caught up.
    #[inline(always)]
    pub fn accept(&mut self, addr: LocalAddr, request: Request, now: Cycles) {
        if request.is_watched {
            self.watched.begin(now);
        }
        self.booked_ticks += u64::from(request.sectors) * self.timings.burst;
        // Neighbouring chunks alternate between two banks, so that a stream uses two bank groups.
        let stripe = addr.0 >> (self.row_bits + 1);
        let bank = (stripe & ((1 << self.pair_bits) - 1)) * 2 + addr.index(CHUNK) % 2;
        let place = Place((stripe >> self.pair_bits) * MOST_BANKS as u64 + bank);
        if self.room <= 0 {
            self.overflow.push_back((place, request));
        } else if self.admit(place, request, now.0 * TICKS_PER_CYCLE) {
            self.next = self.first_command();
        }
    }

    /// Commands what is due, and tells `served` when each task ends.
    #[inline(always)]
    pub fn catch_up(&mut self, now: Cycles, mut served: impl FnMut(u32, Cycles)) {
        while self.next.0 <= now.0 * TICKS_PER_CYCLE {
            let (task, end) = self.command();
            served(task, end);
        }
    }

    /// When the controller must next catch up, if that is sooner than it last said.
    #[inline(always)]
    pub fn new_deadline(&mut self) -> Option<Cycles> {
        let due = Cycles(self.next.0.div_ceil(TICKS_PER_CYCLE)) + self.latency;
        (self.next != NO_COMMAND && due < self.deadline).then(|| {
            self.deadline = due;
            due
        })
    }

    pub fn take_deadline(&mut self, now: Cycles) -> bool {
        let has_come = self.deadline <= now;
        if has_come {
            self.deadline = NO_DEADLINE;
        }
        has_come
    }

    pub fn raw_counts(&mut self) -> impl Iterator<Item = &mut u64> {
        let own = [&mut self.booked_ticks, &mut self.used_ticks, &mut self.activations];
        own.into_iter().chain(self.watched.raw_counts())
    }

    fn rest(&self) -> Option<Cycles> {
        let [read, write] = self.timings.to_data;
        let answered = self.bus_free + read.max(write) + self.latency.0 * TICKS_PER_CYCLE;
        let timers = (self.banks.iter().map(|bank| bank.precharge_ready))
            .chain(self.group_free)
            .chain(self.turnaround)
            .chain([self.activation_free]);
        let latest = timers.fold(answered, Ticks::max);
        (self.next == NO_COMMAND).then_some(Cycles(latest.div_ceil(TICKS_PER_CYCLE)))
    }

    /// Tells whether the request's bank was idle.
    #[inline(always)]
    fn admit(&mut self, place: Place, request: Request, now: Ticks) -> bool {
        let index = place.0 as usize % MOST_BANKS;
        self.room -= i64::from(request.sectors);
        let is_idle = self.banks[index].current.is_none();
        match is_idle {
            true => self.begin(index, place, request, now),
            false => self.banks[index].waiting.push((place, request)),
        }
        is_idle
    }

    #[inline(always)]
    fn begin(&mut self, index: usize, place: Place, request: Request, now: Ticks) {
        if now >= self.refresh.due {
            self.refresh(now);
        }
        let timings = &self.timings;
        let bank = &mut self.banks[index];
        if bank.open == Some(place) {
            bank.column_ready = bank.column_ready.max(now);
        } else {
            let closed = bank.open.map_or(now, |_| now.max(bank.precharge_ready) + timings.rp);
            let slot = self.activation_free.max(now);
            self.activation_free = slot + timings.rrd;
            let activation = closed.max(slot);
            self.activations += 1;
            bank.open = Some(place);
            bank.column_ready = activation + timings.rcd;
            bank.precharge_ready = activation + timings.ras;
        }
        bank.current = Some(request);
        let Bank { column_ready: ready, group, .. } = *bank;
        self.columns.insert(Column {
            ready,
            bank: index as u8,
            group,
            direction: request.direction,
        });
    }

    /// Nothing sees a refresh before the next request begins. Those that have begun go first.
    #[cold]
    fn refresh(&mut self, now: Ticks) {
        let precharge = self.banks.iter().map(|bank| bank.precharge_ready);
        let closed = precharge.fold(self.refresh.due, Ticks::max) + self.timings.rp;
        self.banks.iter_mut().for_each(|bank| bank.open = None);
        self.activation_free = self.activation_free.max(self.refresh.end(closed, now));
    }

    /// Gives the next command's task, and its end.
    #[inline(never)]
    fn command(&mut self) -> (u32, Cycles) {
        let (start, place) = self.next;
        let index = usize::from(self.columns.remove(place).bank);
        let timings = &self.timings;
        let bank = &mut self.banks[index];
        let request = bank.current.take().expect("a busy bank has a request");
        let direction = request.direction as usize;
        let transfer = u64::from(request.sectors) * timings.burst;
        let last = start + transfer - timings.burst;
        self.bus_free = start + transfer;
        self.used_ticks += transfer;
        self.group_free[usize::from(bank.group) % MOST_BANKS] =
            start + u64::from(request.sectors) * timings.ccdl;
        self.turnaround[1 - direction] = last + timings.to_other_direction[direction];
        bank.precharge_ready = bank.precharge_ready.max(last + timings.to_precharge[direction]);
        let end = start + timings.to_data[direction] + transfer;
        let end = Cycles(end.div_ceil(TICKS_PER_CYCLE)) + self.latency;
        if request.is_watched {
            self.watched.end(end);
        }

        self.room += i64::from(request.sectors);
        if !bank.waiting.is_empty() {
            // The oldest row hit, or else the oldest request.
            let hit = bank.waiting.iter().position(|&(place, _)| Some(place) == bank.open);
            let (place, request) = bank.waiting.remove(hit.unwrap_or(0));
            self.begin(index, place, request, start);
        }
        while self.room > 0
            && let Some((place, request)) = self.overflow.pop_front()
        {
            self.admit(place, request, start);
        }
        self.next = self.first_command();
        (request.task, end)
    }

    /// Of the commands that can be given first, the one whose bank has been ready longest.
    #[inline(always)]
    fn first_command(&self) -> (Ticks, usize) {
        let mut first = NO_COMMAND;
        for (place, Column { ready, group, direction, .. }) in self.columns.iter().enumerate() {
            let earliest = ready.max(self.bus_free);
            if earliest >= first.0 {
                break;
            }
            let group_free = self.group_free[usize::from(group) % MOST_BANKS];
            first = first
                .min((earliest.max(group_free).max(self.turnaround[direction as usize]), place));
        }
        first
    }
}
