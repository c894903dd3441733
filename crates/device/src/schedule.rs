//! Launches a graph. Each chain of nodes gets a stream, so that independent ones overlap.

use crate::command::{Command, HostFunction};
use crate::error::{Error, Status};
use crate::graph::Graph;
use crate::queues::{NON_BLOCKING, Stream};
use crate::runtime::Runtime;
use trace::HostEvent;

pub struct Executable {
    graph: Graph,
    /// The nodes' places in order, each with its lane. Lane 0 is the stream of the launch.
    order: Vec<(usize, usize)>,
    side_streams: Vec<Stream>,
    /// For the start, and then for the end of each lane.
    events: Vec<u64>,
}

pub struct Step(Stream, Action);

enum Action {
    Begin,
    Run(Box<Command>),
    Record(u64),
    Wait(u64),
    End,
}

impl Runtime {
    pub fn instantiate(&mut self, graph: u64) -> Status<u64> {
        let graph = self.graph(graph)?.clone();
        let (mut order, mut lasts) = (Vec::new(), Vec::new());
        for place in graph.order()? {
            let continued = lasts.iter().position(|last| graph.nodes[place].after.contains(last));
            let lane = continued.unwrap_or(lasts.len());
            lasts.resize(lasts.len().max(lane + 1), place);
            lasts[lane] = place;
            order.push((place, lane));
        }
        let side_streams = (1..lasts.len()).map(|_| self.create_stream(NON_BLOCKING, 0)).collect();
        let events = (0..lasts.len().max(1)).map(|_| self.queues.handle()).collect();
        let handle = self.queues.handle();
        self.graphs.executables.insert(handle, Executable { graph, order, side_streams, events });
        Ok(handle)
    }

    pub fn destroy_executable(&mut self, handle: u64) -> Status {
        self.graphs.executables.remove(&handle).map(drop).ok_or(Error::InvalidValue)
    }

    pub fn set_executable_node(&mut self, handle: u64, node: u64, command: Command) -> Status {
        self.executable(handle)?.graph.set_command(node, command)
    }

    /// Takes the commands of another graph of the same shape.
    pub fn update_executable(&mut self, handle: u64, graph: u64) -> Status {
        let new = self.graph(graph)?.clone();
        let old = &mut self.executable(handle)?.graph;
        old.has_shape_of(&new).then_some(()).ok_or(Error::GraphExecUpdateFailure)?;
        old.nodes.iter_mut().zip(new.nodes).for_each(|(old, new)| old.command = new.command);
        Ok(())
    }

    /// The caller gives each to [`Self::take_step`].
    pub fn plan_launch(&mut self, handle: u64, stream: Stream) -> Status<Vec<Step>> {
        if self.capture_of(stream).is_some() {
            let command = self.executable(handle)?.graph.as_command()?;
            return self.capture(stream, command).map(|()| Vec::new());
        }
        let Executable { graph, order, side_streams, events } = self.executable(handle)?;
        let streams: Vec<_> = [stream].into_iter().chain(side_streams.iter().copied()).collect();
        let mut lanes = vec![0; order.len()];
        order.iter().for_each(|&(place, lane)| lanes[place] = lane);
        let mut is_awaited = vec![false; order.len()];
        for (place, node) in graph.nodes.iter().enumerate() {
            node.after.iter().for_each(|&it| is_awaited[it] |= lanes[it] != lanes[place]);
        }
        let mut steps = vec![Step(stream, Action::Begin), Step(stream, Action::Record(events[0]))];
        steps.extend(side_streams.iter().map(|&side| Step(side, Action::Wait(events[0]))));
        for &(place, lane) in order.iter() {
            let (node, stream) = (&graph.nodes[place], streams[lane]);
            let foreign = node.after.iter().filter(|&&earlier| lanes[earlier] != lane);
            steps.extend(foreign.map(|&it| Step(stream, Action::Wait(graph.nodes[it].handle))));
            flatten(stream, &node.command, &mut steps);
            steps.extend(is_awaited[place].then_some(Step(stream, Action::Record(node.handle))));
        }
        for (&side, &event) in side_streams.iter().zip(&events[1..]) {
            steps.extend([Step(side, Action::Record(event)), Step(stream, Action::Wait(event))]);
        }
        steps.push(Step(stream, Action::End));
        Ok(steps)
    }

    /// Gives the program's own function, if that is the step.
    pub fn take_step(&mut self, Step(stream, action): Step) -> Status<Option<HostFunction>> {
        match action {
            Action::Begin => {
                self.note_scripted_launch();
                self.record_on(stream.device, HostEvent::BeginGraph { stream: stream.number });
            }
            Action::Run(command) => match *command {
                Command::Host(function) => {
                    return self.await_turn(stream).map(|()| Some(function));
                }
                command => self.execute(stream, command)?,
            },
            Action::Record(event) => self.mark(event, stream)?,
            Action::Wait(event) => self.await_mark(event, Some(stream))?,
            Action::End => self.record_on(stream.device, HostEvent::EndGraph),
        }
        Ok(None)
    }

    fn executable(&mut self, handle: u64) -> Status<&mut Executable> {
        self.graphs.executables.get_mut(&handle).ok_or(Error::InvalidValue)
    }
}

fn flatten(stream: Stream, command: &Command, steps: &mut Vec<Step>) {
    match command {
        Command::Sequence(commands) => commands.iter().for_each(|it| flatten(stream, it, steps)),
        _ => steps.push(Step(stream, Action::Run(command.clone().into()))),
    }
}
