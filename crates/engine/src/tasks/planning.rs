//! Adds the tasks that a model plans to the graph, unless their ends can be computed at once.

use super::{Action, Engine, NONE, Node};
use crate::dram::{Direction, Request};
use crate::resource::Server;
use crate::{Planner, Resource, Task};
use units::{Cycles, Location, SECTOR};

impl<E: Copy> Planner for Engine<E> {
    #[inline]
    fn access(&mut self, at: Location, sectors: u8, direction: Direction, after: Task) -> Task {
        if self.is_untimed {
            return Task::DONE;
        }
        let Location { channel, addr } = at;
        let is_read = |sector: &mut Location| {
            direction == Direction::Read
                && sector.channel == channel
                && sector.addr.0.wrapping_sub(addr.0) < u64::from(sectors) * SECTOR
        };
        let is_watched = self.watched.take_if(is_read).is_some();
        if !self.is_done(after) {
            let action = Action::Access { channel, addr, sectors, direction, is_watched };
            return self.plan(action, after);
        }
        let started = self.promise();
        let task = started.node.index();
        self.submit(channel, addr, Request { task, sectors, direction, is_watched });
        started
    }

    #[inline]
    fn occupy(&mut self, resource: Resource, bytes: u32, after: Task) -> Task {
        if self.is_untimed {
            return Task::DONE;
        } else if !self.is_done(after) {
            return self.plan(Action::Occupy(resource, bytes), after);
        }
        Task::at(self.servers[resource.0 as usize].book(self.queue.now(), bytes))
    }

    #[inline]
    fn both(&mut self, a: Task, b: Task) -> Task {
        let node = match (self.is_pending(a), self.is_pending(b)) {
            (false, _) => b.node,
            (true, true) if a.node != b.node => {
                let join = self.new_node(Action::Join, 2, Cycles(0)).node;
                self.add_edge(a, join.index() * 2);
                self.add_edge(b, join.index() * 2 + 1);
                join
            }
            _ => a.node,
        };
        Task { node, time: a.time.max(b.time) }
    }

    #[inline]
    fn gather(&mut self, all: Task, task: Task) -> Task {
        let time = all.time.max(task.time);
        if !self.is_pending(task) {
            return Task { node: all.node, time };
        }
        let gatherer = self.nodes[task.node.index() as usize].gatherer;
        if gatherer == all.node.index() && self.is_pending(all) {
            return Task { node: all.node, time };
        } else if gatherer != NONE {
            // A node has room for one gatherer.
            let alone = Task { time: Cycles(0), ..task };
            let copy = self.plan(Action::Join, alone);
            return self.gather(Task { time, ..all }, copy);
        }
        let has_room =
            |node: &Node<E>| matches!(node.action, Action::Gather) && node.waits < u16::MAX;
        let node = if self.is_pending(all) && has_room(&self.nodes[all.node.index() as usize]) {
            all.node
        } else {
            let new = self.new_node(Action::Gather, 0, Cycles(0));
            self.gather(new, all).node
        };
        self.nodes[task.node.index() as usize].gatherer = node.index();
        self.nodes[node.index() as usize].waits += 1;
        Task { node, time }
    }

    #[inline]
    fn is_done(&self, task: Task) -> bool {
        task.time <= self.now() && !self.is_pending(task)
    }

    #[inline]
    fn now(&self) -> Cycles {
        self.queue.now()
    }

    fn add_resource(
        &mut self,
        name: &'static str,
        bytes_per_cycle: f64,
        latency: Cycles,
    ) -> Resource {
        self.servers.push(Server::new(name, bytes_per_cycle, latency));
        Resource(self.servers.len() as u32 - 1)
    }
}
