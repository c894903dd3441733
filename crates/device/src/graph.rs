//! CUDA graphs: stored commands, and what each waits for.

use crate::capture::Capture;
use crate::command::Command;
use crate::error::{Error, Status};
use crate::runtime::Runtime;
use crate::schedule::Executable;
use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;

/// All by their handles.
#[derive(Default)]
pub struct Graphs {
    graphs: HashMap<u64, Graph>,
    /// Each node's graph.
    owners: HashMap<u64, u64>,
    pub(crate) executables: HashMap<u64, Executable>,
    /// By the number of each stream that is being captured.
    pub(crate) captures: HashMap<u64, Capture>,
}

#[derive(Clone, Default)]
pub struct Graph {
    /// In the order of their handles.
    pub nodes: Vec<Node>,
}

#[derive(Clone)]
pub struct Node {
    pub handle: u64,
    pub command: Command,
    /// The places in its graph of the nodes that it waits for.
    pub after: BTreeSet<usize>,
}

impl Graph {
    fn place(&self, node: u64) -> Status<usize> {
        self.nodes.binary_search_by_key(&node, |it| it.handle).map_err(|_| Error::InvalidValue)
    }

    /// The nodes' places, each after those that it waits for. A cycle has no such order.
    pub(crate) fn order(&self) -> Status<Vec<usize>> {
        let mut awaited: Vec<_> = self.nodes.iter().map(|node| node.after.len()).collect();
        let mut followers = vec![Vec::new(); awaited.len()];
        for (place, node) in self.nodes.iter().enumerate() {
            node.after.iter().for_each(|&earlier| followers[earlier].push(place));
        }
        let mut ready: BTreeSet<_> = (0..awaited.len()).filter(|&it| awaited[it] == 0).collect();
        let mut order = Vec::new();
        while let Some(place) = ready.pop_first() {
            order.push(place);
            for &follower in &followers[place] {
                awaited[follower] -= 1;
                ready.extend((awaited[follower] == 0).then_some(follower));
            }
        }
        (order.len() == awaited.len()).then_some(order).ok_or(Error::InvalidValue)
    }

    /// As a node of another graph.
    pub fn as_command(&self) -> Status<Command> {
        let commands = self.order()?.into_iter().map(|place| self.nodes[place].command.clone());
        Ok(Command::Sequence(commands.collect()))
    }

    /// A node keeps its kind.
    pub(crate) fn set_command(&mut self, node: u64, command: Command) -> Status {
        let place = self.place(node)?;
        let old = &mut self.nodes[place].command;
        (discriminant(old) == discriminant(&command))
            .then(|| *old = command)
            .ok_or(Error::InvalidValue)
    }

    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        let shape = |node: &Node| (discriminant(&node.command), node.after.clone());
        self.nodes.iter().map(shape).eq(other.nodes.iter().map(shape))
    }
}

impl Runtime {
    pub fn create_graph(&mut self) -> u64 {
        let handle = self.queues.handle();
        self.graphs.graphs.insert(handle, Graph::default());
        handle
    }

    pub fn graph(&mut self, handle: u64) -> Status<&mut Graph> {
        self.graphs.graphs.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn clone_graph(&mut self, original: u64) -> Status<u64> {
        let mut graph = self.graph(original)?.clone();
        let handle = self.queues.handle();
        for node in &mut graph.nodes {
            node.handle = self.queues.handle();
            self.graphs.owners.insert(node.handle, handle);
        }
        self.graphs.graphs.insert(handle, graph);
        Ok(handle)
    }

    pub fn destroy_graph(&mut self, handle: u64) -> Status {
        for node in self.graphs.graphs.remove(&handle).ok_or(Error::InvalidValue)?.nodes {
            self.graphs.owners.remove(&node.handle);
        }
        Ok(())
    }

    pub fn add_node(&mut self, graph: u64, command: Command, after: &[u64]) -> Status<u64> {
        let handle = self.queues.handle();
        let found = self.graph(graph)?;
        let after = after.iter().map(|&node| found.place(node)).collect::<Status<_>>()?;
        found.nodes.push(Node { handle, command, after });
        self.graphs.owners.insert(handle, graph);
        Ok(handle)
    }

    pub fn add_dependency(&mut self, graph: u64, from: u64, to: u64) -> Status {
        let graph = self.graph(graph)?;
        let [from, to] = [graph.place(from)?, graph.place(to)?];
        graph.nodes[to].after.insert(from).then_some(()).ok_or(Error::InvalidValue)
    }

    /// A node, with the nodes that it waits for.
    pub fn node(&mut self, handle: u64) -> Status<(&Node, Vec<u64>)> {
        let graph = self.owner(handle)?;
        let node = &graph.nodes[graph.place(handle)?];
        Ok((node, node.after.iter().map(|&place| graph.nodes[place].handle).collect()))
    }

    pub fn set_node(&mut self, node: u64, command: Command) -> Status {
        self.owner(node)?.set_command(node, command)
    }

    fn owner(&mut self, node: u64) -> Status<&mut Graph> {
        self.graph(*self.graphs.owners.get(&node).ok_or(Error::InvalidValue)?)
    }
}
