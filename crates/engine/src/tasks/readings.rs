//! What the DRAM channels and the resources have done so far.

use super::Engine;
use crate::dram::{DramChannel, OpenRows};
use crate::{Resource, TICKS_PER_CYCLE};
use units::{ChannelId, Cycles, Location};

impl<E: Copy> Engine<E> {
    /// How long a channel's data bus has been in use, or is already booked for.
    pub fn bus_time(&self, channel: ChannelId) -> Cycles {
        Cycles(self.channels[usize::from(channel.0)].booked_ticks / TICKS_PER_CYCLE)
    }

    /// The same, without the requests that still wait.
    pub fn bus_time_so_far(&self, channel: ChannelId) -> Cycles {
        Cycles(self.channels[usize::from(channel.0)].used_ticks / TICKS_PER_CYCLE)
    }

    /// If DRAM has no request, its open rows and the time from which they are all of its state.
    pub fn resting_rows(&self) -> Option<(OpenRows, Cycles)> {
        OpenRows::of(&self.channels)
    }

    pub fn set_open_rows(&mut self, rows: &OpenRows) {
        rows.impose(&mut self.channels);
    }

    pub fn raw_dram_counts(&mut self) -> impl Iterator<Item = &mut u64> {
        self.channels.iter_mut().flat_map(DramChannel::raw_counts)
    }

    /// How many rows a channel has opened.
    pub fn activations(&self, channel: ChannelId) -> u64 {
        self.channels[usize::from(channel.0)].activations
    }

    /// Has the next read that includes a sector timed, whoever plans it. `None` calls that off.
    #[inline]
    pub fn watch(&mut self, sector: Option<Location>) {
        self.watched = sector;
    }

    /// The time that the watched reads have spent in DRAM and its queues, summed.
    pub fn watched_time(&self) -> Cycles {
        self.channels.iter().map(|channel| channel.watched.total(self.now())).sum()
    }

    /// The bytes that have entered the resources with this name.
    pub fn bytes_through(&self, name: &str) -> u64 {
        self.servers.iter().filter(|server| server.name == name).map(|server| server.bytes).sum()
    }

    /// How long a resource has been in use, or is already booked for.
    pub fn busy_time(&self, resource: Resource) -> Cycles {
        self.servers[resource.0 as usize].booked()
    }

    /// Each resource's name, and how long it has been in use up to now.
    pub fn usage(&self) -> impl Iterator<Item = (&'static str, Cycles)> {
        self.servers.iter().map(|server| (server.name, server.used(self.now())))
    }
}
