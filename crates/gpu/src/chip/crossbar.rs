//! A crossbar with a queue at each input. Each port passes one packet a cycle, and a packet that
//! waits for its output holds up those behind it.

use super::Request;
use crate::event::Event;
use engine::{Chain, Engine, Slab};
use units::Cycles;

#[derive(Clone)]
pub struct Crossbar {
    inputs: Vec<Input>,
    output_free: Vec<Cycles>,
    /// The event that calls [`Self::forward`] for an input.
    event: fn(u16) -> Event,
}

#[derive(Clone, Default)]
struct Input {
    queue: Chain,
    free: Cycles,
}

impl Crossbar {
    pub fn new(inputs: usize, outputs: usize, event: fn(u16) -> Event) -> Self {
        Self {
            inputs: vec![Input::default(); inputs],
            output_free: vec![Cycles(0); outputs],
            event,
        }
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        engine: &mut Engine<Event>,
        requests: &mut Slab<Request>,
        input: u16,
        id: u32,
    ) {
        let port = &mut self.inputs[usize::from(input)];
        if port.queue.front().is_none() {
            engine.schedule(port.free.max(requests[id].ready), (self.event)(input));
        }
        requests.push(&mut port.queue, id);
    }

    /// Takes the packet at the head of an input, and gives the cycle in which it crosses.
    #[inline]
    pub(super) fn forward(
        &mut self,
        engine: &mut Engine<Event>,
        requests: &Slab<Request>,
        input: u16,
        output: impl Fn(&Request) -> u16,
    ) -> (u32, Cycles) {
        let port = &mut self.inputs[usize::from(input)];
        let id = requests.pop(&mut port.queue).expect("a port wakes only for a packet");
        let output_free = &mut self.output_free[usize::from(output(&requests[id]))];
        let crosses = engine.now().max(*output_free);
        *output_free = crosses + Cycles(1);
        port.free = *output_free;
        if let Some(next) = port.queue.front() {
            engine.schedule(port.free.max(requests[next].ready), (self.event)(input));
        }
        (id, crosses)
    }
}
