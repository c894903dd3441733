//! The crossbar from the SMs to L2, with a queue at each input. Each port passes one flit a cycle,
//! and a packet that waits for its output holds up those behind it.
//!
//! It has no events. A packet books its output's first free cycles as it joins its queue.

use super::calendar::Calendar;
use units::Cycles;

#[derive(Clone)]
pub struct Crossbar {
    input_free: Vec<Cycles>,
    outputs: Calendar,
    /// Of the packet that each output took last.
    last_flits: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Packet {
    pub input: usize,
    pub output: usize,
    /// When it may leave.
    pub ready: Cycles,
    pub flits: u32,
}

impl Crossbar {
    pub fn new(inputs: usize, outputs: usize) -> Self {
        Self {
            input_free: vec![Cycles(0); inputs],
            outputs: Calendar::new(outputs),
            last_flits: vec![1; outputs],
        }
    }

    /// Gives the cycle in which the packet's first flit crosses. It cannot be ready before `now`.
    #[inline(always)]
    pub fn send(&mut self, now: Cycles, packet: Packet) -> Cycles {
        let Packet { input, output, ready, flits } = packet;
        let head = self.input_free[input].max(ready);
        let wait = (self.outputs.book(now, output, head, flits) - head).0 as u32;
        // An output takes its inputs' flits in turn, so a packet that waits also delays the one that
        // was booked before it. That adds 1 - 1/n to the wait, if the shorter has n flits.
        let shorter = flits.min(std::mem::replace(&mut self.last_flits[output], flits));
        let crosses = head + Cycles((2 * wait - wait.div_ceil(shorter)).into());
        self.input_free[input] = crosses + Cycles(flits.into());
        crosses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each packet is an input, an output, when it is ready, and its flits.
    fn crossings<const N: usize>(packets: [(usize, usize, u64, u32); N]) -> [u64; N] {
        let mut crossbar = Crossbar::new(2, 2);
        packets.map(|(input, output, ready, flits)| {
            crossbar.send(Cycles(0), Packet { input, output, ready: Cycles(ready), flits }).0
        })
    }

    #[test]
    fn a_packet_that_waits_for_its_output_holds_up_its_input() {
        let packets = [(0, 0, 0, 1), (1, 0, 0, 1), (1, 1, 0, 1), (0, 1, 9, 1)];
        assert_eq!(crossings(packets), [0, 1, 2, 9]);
    }

    #[test]
    fn two_packets_wait_as_long_in_all_as_if_their_flits_took_turns() {
        // Their last flits would cross in cycles 6 and 7, which is 3 and 4 cycles late.
        assert_eq!(crossings([(0, 0, 0, 4), (1, 0, 0, 4)]), [0, 3 + 4]);
    }
}
