//! The engine: a machine's events, and the graph of the tasks whose ends are not known yet.

mod planning;
mod readings;

use crate::dram::{Direction, DramChannel, DramParams, RefreshParams, Request};
use crate::planner::NodeId;
use crate::queue::EventQueue;
use crate::resource::Server;
use crate::{Resource, Task, prefetch};
use units::{ChannelId, Cycles, Frequency, LocalAddr, Location};

/// How near an event is. Only one that was shown as `Soon` is shown again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    Soon,
    Now,
}

/// The clock of a machine whose own events are of type `E`.
#[derive(Clone, Debug)]
pub struct Engine<E> {
    /// While this is set, what is planned takes no time and uses nothing.
    pub is_untimed: bool,
    queue: EventQueue<Event<E>>,
    nodes: Vec<Node<E>>,
    free: Vec<u32>,
    ended: Vec<u32>,
    channels: Vec<DramChannel>,
    servers: Vec<Server>,
    /// How many of the next cycle's events were known as this one began.
    prefetched: usize,
    /// The sector whose next read is to be timed.
    watched: Option<Location>,
}

#[derive(Clone, Copy, Debug)]
enum Event<E> {
    Machine(E),
    Start(u32),
    End(u32),
    Controller(ChannelId),
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Access {
        channel: ChannelId,
        addr: LocalAddr,
        sectors: u8,
        direction: Direction,
        is_watched: bool,
    },
    Occupy(Resource, u32),
    Wait(Cycles),
    Join,
    /// A join of any number of nodes, which name it in `gatherer`.
    Gather,
}

#[derive(Clone, Debug)]
#[repr(align(64))]
struct Node<E> {
    generation: u32,
    /// It has started when this is 0.
    waits: u16,
    action: Action,
    /// The earliest that it may start, and then the earliest that its signal may come.
    earliest: Cycles,
    signal: Option<E>,
    /// Those that wait for this one form a ring. An edge is twice a node's index plus an input.
    last_edge: u32,
    gatherer: u32,
    next_edge: [u32; 2],
}

const NONE: u32 = u32::MAX;

impl<E: Copy> Default for Engine<E> {
    fn default() -> Self {
        let (nodes, free, ended, channels, servers) = Default::default();
        Self {
            is_untimed: false,
            queue: EventQueue::new(),
            nodes,
            free,
            ended,
            channels,
            servers,
            prefetched: 0,
            watched: None,
        }
    }
}

impl<E: Copy> Engine<E> {
    /// `share` is the part of a whole channel's bandwidth that this one has.
    pub fn add_channel(
        &mut self,
        dram: &DramParams,
        core: Frequency,
        share: f64,
        extra_latency: Cycles,
    ) -> ChannelId {
        self.channels.push(DramChannel::new(dram, core, share, extra_latency));
        ChannelId(self.channels.len() as u16 - 1)
    }

    /// A channel has no refresh without this. [`OpenRows`] takes no account of it.
    pub fn set_refresh(&mut self, channel: ChannelId, refresh: &RefreshParams) {
        self.channels[usize::from(channel.0)].set_refresh(refresh);
    }

    #[inline]
    pub fn now(&self) -> Cycles {
        self.queue.now()
    }

    #[inline(always)]
    pub fn schedule(&mut self, at: Cycles, event: E) {
        self.queue.push(at, Event::Machine(event));
    }

    /// Delivers `event` when a task ends.
    #[inline(always)]
    pub fn signal(&mut self, after: Task, event: E) {
        if !self.is_pending(after) {
            return self.schedule(after.time, event);
        }
        let mut holder = after.node.index() as usize;
        let node = &mut self.nodes[holder];
        if node.signal.is_none() && node.waits == 0 {
            node.earliest = after.time;
        } else if node.signal.is_some() || after.time > self.queue.now() {
            holder = self.plan(Action::Join, after).node.index() as usize;
        }
        self.nodes[holder].signal = Some(event);
    }

    /// A task that ends some cycles after another.
    #[inline]
    pub fn wait(&mut self, cycles: Cycles, after: Task) -> Task {
        match self.is_pending(after) {
            _ if self.is_untimed => Task::DONE,
            false => Task::at(after.time.max(self.now()) + cycles),
            true if cycles.0 == 0 => after,
            true => self.plan(Action::Wait(cycles), after),
        }
    }

    /// When a task ends, if that is known.
    #[inline]
    pub fn end_of(&self, task: Task) -> Option<Cycles> {
        (!self.is_pending(task)).then_some(task.time)
    }

    /// A task for work that the machine's own events will do. It ends at [`Self::finish`].
    #[inline]
    pub fn promise(&mut self) -> Task {
        self.new_node(Action::Join, 0, Cycles(0))
    }

    #[inline]
    pub fn finish(&mut self, promise: Task) {
        debug_assert!(self.is_pending(promise), "a promise is kept once");
        self.end(promise.node.index());
    }

    /// Keeps a promise when another task ends.
    pub fn finish_after(&mut self, promise: Task, after: Task) {
        let index = promise.node.index();
        let last = self.plan(Action::Join, after).node.index();
        self.nodes[last as usize].gatherer = index;
        self.nodes[index as usize].waits = 1;
    }

    /// Runs tasks until the machine has an event to handle. `None` means that all has drained.
    #[inline]
    pub fn next_event(&mut self) -> Option<E> {
        loop {
            if let Some(event) = self.next_in_cycle() {
                return Some(event);
            }
            self.next_cycle()?;
        }
    }

    /// As [`Self::next_event`], but `None` means only that this cycle is over.
    #[inline(always)]
    pub fn next_in_cycle(&mut self) -> Option<E> {
        loop {
            match self.queue.pop()? {
                Event::Machine(event) => return Some(event),
                Event::Start(index) => {
                    if self.start(index) {
                        self.end(index);
                    }
                }
                Event::End(index) => {
                    let node = &mut self.nodes[index as usize];
                    let is_due = node.earliest <= self.queue.now();
                    let signal = node.signal.take_if(|_| is_due);
                    self.end(index);
                    if signal.is_some() {
                        return signal;
                    }
                }
                Event::Controller(channel) => self.run_controller(channel),
            }
        }
    }

    #[inline]
    pub fn next_cycle(&mut self) -> Option<()> {
        self.queue.advance()
    }

    /// At the start of a cycle, shows `prepare` the events to come, so that it can prefetch.
    #[inline(always)]
    pub fn look_ahead(&mut self, prepare: impl Fn(&E, Due)) {
        let [now, soon] = self.queue.upcoming();
        for event in now.iter().take(std::mem::replace(&mut self.prefetched, soon.len())) {
            match event {
                Event::Machine(event) => prepare(event, Due::Now),
                &Event::End(index) => {
                    let node = &self.nodes[index as usize];
                    node.signal.iter().for_each(|event| prepare(event, Due::Soon));
                    self.nodes.get(node.last_edge as usize / 2).into_iter().for_each(prefetch);
                }
                Event::Start(_) | Event::Controller(_) => {}
            }
        }
        for event in soon {
            match event {
                Event::Machine(event) => prepare(event, Due::Soon),
                &(Event::Start(index) | Event::End(index)) => prefetch(&self.nodes[index as usize]),
                Event::Controller(_) => {}
            }
        }
    }

    #[inline(always)]
    fn is_pending(&self, task: Task) -> bool {
        let node = self.nodes.get(task.node.index() as usize);
        node.is_some_and(|node| node.generation == task.node.generation())
    }

    #[inline(always)]
    fn new_node(&mut self, action: Action, waits: u16, earliest: Cycles) -> Task {
        let index = self.free.pop().unwrap_or_else(|| self.grow());
        let node = &mut self.nodes[index as usize];
        node.action = action;
        node.waits = waits;
        node.earliest = earliest;
        Task { node: NodeId::new(index, node.generation), time: Cycles(0) }
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.nodes.push(Node {
            generation: 0,
            waits: 0,
            action: Action::Join,
            earliest: Cycles(0),
            signal: None,
            last_edge: NONE,
            gatherer: NONE,
            next_edge: [NONE; 2],
        });
        self.nodes.len() as u32 - 1
    }

    /// For what cannot start now.
    #[inline]
    fn plan(&mut self, action: Action, after: Task) -> Task {
        let is_pending = self.is_pending(after);
        let task = self.new_node(action, 1, after.time);
        match is_pending {
            true => self.add_edge(after, task.node.index() * 2),
            false => self.queue.push(after.time, Event::Start(task.node.index())),
        }
        task
    }

    #[inline(always)]
    fn add_edge(&mut self, earlier: Task, edge: u32) {
        let earlier = &mut self.nodes[earlier.node.index() as usize];
        *self.next_edge(edge) = match std::mem::replace(&mut earlier.last_edge, edge) {
            NONE => edge,
            last => std::mem::replace(self.next_edge(last), edge),
        };
    }

    #[inline(always)]
    fn next_edge(&mut self, edge: u32) -> &mut u32 {
        &mut self.nodes[edge as usize / 2].next_edge[edge as usize % 2]
    }

    /// Takes a task whose inputs have ended. Tells whether it ends at once too.
    #[inline(always)]
    fn start(&mut self, task: u32) -> bool {
        let now = self.now();
        let node = &mut self.nodes[task as usize];
        if node.earliest > now {
            self.queue.push(node.earliest, Event::Start(task));
            return false;
        }
        node.waits = 0;
        match node.action {
            Action::Access { channel, addr, sectors, direction, is_watched } => {
                self.submit(channel, addr, Request { task, sectors, direction, is_watched });
            }
            Action::Occupy(resource, bytes) => {
                let end = self.servers[resource.0 as usize].book(now, bytes);
                self.queue.push(end, Event::End(task));
            }
            Action::Wait(cycles) => self.queue.push(now + cycles, Event::End(task)),
            Action::Join | Action::Gather => return true,
        }
        false
    }

    #[inline(always)]
    fn end(&mut self, index: u32) {
        let edge = self.release(index);
        if edge != NONE || !self.ended.is_empty() {
            self.follow(edge);
        }
    }

    /// Frees a node that has ended, and gives its last edge.
    #[inline(always)]
    fn release(&mut self, index: u32) -> u32 {
        let node = &mut self.nodes[index as usize];
        if let Some(event) = node.signal.take() {
            self.queue.push(node.earliest, Event::Machine(event));
        }
        node.generation = node.generation.wrapping_add(1);
        self.free.push(index);
        let edge = std::mem::replace(&mut node.last_edge, NONE);
        let gatherer = std::mem::replace(&mut node.gatherer, NONE);
        if let Some(all) = self.nodes.get_mut(gatherer as usize) {
            all.waits -= 1;
            if all.waits == 0 {
                self.ended.push(gatherer);
            }
        }
        edge
    }

    #[inline(never)]
    fn follow(&mut self, mut last: u32) {
        loop {
            let mut edge =
                if last == NONE { NONE } else { std::mem::replace(self.next_edge(last), NONE) };
            while edge != NONE {
                let later = edge / 2;
                let node = &mut self.nodes[later as usize];
                edge = node.next_edge[edge as usize % 2];
                if node.waits > 1 {
                    node.waits -= 1;
                } else if self.start(later) {
                    self.ended.push(later);
                }
            }
            let Some(index) = self.ended.pop() else { return };
            last = self.release(index);
        }
    }

    #[inline(never)]
    fn submit(&mut self, id: ChannelId, addr: LocalAddr, request: Request) {
        let now = self.now();
        self.catch_up(id);
        self.channels[usize::from(id.0)].accept(addr, request, now);
        self.set_deadline(id);
    }

    #[inline(never)]
    fn run_controller(&mut self, id: ChannelId) {
        // A wake-up that an earlier one overtook has nothing to do.
        if self.channels[usize::from(id.0)].take_deadline(self.queue.now()) {
            self.catch_up(id);
            self.set_deadline(id);
        }
    }

    #[inline(always)]
    fn catch_up(&mut self, id: ChannelId) {
        let Self { channels, queue, .. } = self;
        let channel = &mut channels[usize::from(id.0)];
        channel.catch_up(queue.now(), |task, end| queue.push(end, Event::End(task)));
    }

    #[inline(always)]
    fn set_deadline(&mut self, id: ChannelId) {
        if let Some(due) = self.channels[usize::from(id.0)].new_deadline() {
            self.queue.push(due, Event::Controller(id));
        }
    }
}
