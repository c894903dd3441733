//! Writes the trace in the order in which things began. What comes after a launch that is still
//! running waits in memory.

use crate::console::fatal;
use std::collections::VecDeque;
use trace::{Code, HostEvent, Launch, TraceError, TraceWriter};

/// With no writer it only counts.
pub struct Recorder {
    writer: Option<TraceWriter>,
    /// The first is always a running launch, whose blocks go straight to the writer.
    held: VecDeque<Entry>,
    pub launches: u32,
    pub events: u64,
}

enum Entry {
    Event(HostEvent),
    Launch { number: u32, blocks: Vec<Vec<Vec<u8>>>, ended: Option<Launch> },
}

impl Recorder {
    pub fn new(writer: Option<TraceWriter>) -> Self {
        Self { writer, held: VecDeque::new(), launches: 0, events: 0 }
    }

    pub fn is_on(&self) -> bool {
        self.writer.is_some()
    }

    pub fn event(&mut self, event: HostEvent) {
        self.events += 1;
        self.launches += u32::from(matches!(event, HostEvent::Launch(_)));
        self.held.push_back(Entry::Event(event));
        self.flush();
    }

    pub fn code(&mut self, code: &Code) -> Option<u32> {
        self.writer.as_mut().map(|writer| checked(writer.code(code)))
    }

    /// Gives its number.
    pub fn begin_launch(&mut self) -> u32 {
        let number = self.launches;
        self.launches += 1;
        self.events += 1;
        self.held.push_back(Entry::Launch { number, blocks: Vec::new(), ended: None });
        number
    }

    pub fn block(&mut self, launch: u32, warps: &[&[u8]]) -> Result<(), TraceError> {
        let place = self.place(launch);
        match (&mut self.writer, &mut self.held[place]) {
            (Some(writer), _) if place == 0 => return writer.block(warps),
            (Some(_), Entry::Launch { blocks, .. }) => {
                blocks.push(warps.iter().map(|runs| runs.to_vec()).collect());
            }
            _ => {}
        }
        Ok(())
    }

    pub fn end_launch(&mut self, number: u32, launch: Launch) {
        let place = self.place(number);
        if let Entry::Launch { ended, .. } = &mut self.held[place] {
            *ended = Some(launch);
        }
        self.flush();
    }

    pub fn finish(&mut self) {
        self.writer.take().into_iter().for_each(|writer| checked(writer.finish()));
    }

    fn place(&self, launch: u32) -> usize {
        let is_it = |it: &Entry| matches!(it, Entry::Launch { number, .. } if *number == launch);
        let first = self.held.front().is_some_and(is_it).then_some(0);
        first.or_else(|| self.held.iter().rposition(is_it)).expect("it has begun and not ended")
    }

    fn flush(&mut self) {
        while let Some(entry) = self.held.front_mut() {
            if let (Entry::Launch { blocks, .. }, Some(writer)) = (&mut *entry, &mut self.writer) {
                for warps in blocks.drain(..) {
                    checked(writer.block(&warps.iter().map(Vec::as_slice).collect::<Vec<_>>()));
                }
            }
            if matches!(entry, Entry::Launch { ended: None, .. }) {
                return;
            }
            let event = match self.held.pop_front() {
                Some(Entry::Event(event)) => event,
                Some(Entry::Launch { ended: Some(launch), .. }) => HostEvent::Launch(launch),
                _ => return,
            };
            self.writer.iter_mut().for_each(|writer| checked(writer.event(&event)));
        }
    }
}

fn checked<T>(result: Result<T, TraceError>) -> T {
    result.unwrap_or_else(|error| fatal(error))
}
