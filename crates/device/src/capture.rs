//! Stream capture, which turns calls into a graph's nodes.

use crate::command::Command;
use crate::error::{Error, Status};
use crate::queues::Stream;
use crate::runtime::Runtime;

/// One stream's part in a capture.
#[derive(Clone)]
pub struct Capture {
    pub graph: u64,
    /// The nodes that its next one waits for.
    pub tails: Vec<u64>,
    /// Whether the capture began in this stream. Others join it through events.
    is_origin: bool,
    pub is_invalid: bool,
}

impl Runtime {
    pub fn capture_of(&self, stream: Stream) -> Option<&Capture> {
        self.graphs.captures.get(&stream.number)
    }

    pub fn is_capturing(&self) -> bool {
        !self.graphs.captures.is_empty()
    }

    pub fn begin_capture(&mut self, stream: Stream) -> Status {
        if stream.number == 0 {
            return Err(Error::StreamCaptureUnsupported);
        } else if self.capture_of(stream).is_some() {
            return Err(Error::IllegalState);
        }
        let graph = self.create_graph();
        let capture = Capture { graph, tails: Vec::new(), is_origin: true, is_invalid: false };
        self.graphs.captures.insert(stream.number, capture);
        Ok(())
    }

    pub fn end_capture(&mut self, stream: Stream) -> Status<u64> {
        let origin = self.capture_of(stream).ok_or(Error::IllegalState)?.clone();
        if !origin.is_origin {
            return Err(Error::StreamCaptureUnmatched);
        }
        let parts = self.graphs.captures.extract_if(|_, part| part.graph == origin.graph);
        let is_invalid = parts.filter(|(_, part)| part.is_invalid).count() > 0;
        for event in self.queues.events.values_mut() {
            event.capture.take_if(|capture| capture.graph == origin.graph);
        }
        let nodes = &self.graph(origin.graph)?.nodes;
        let mut is_joined: Vec<_> =
            nodes.iter().map(|it| origin.tails.contains(&it.handle)).collect();
        nodes.iter().flat_map(|node| &node.after).for_each(|&place| is_joined[place] = true);
        let error = match (is_invalid, is_joined.contains(&false)) {
            (false, false) => return Ok(origin.graph),
            (true, _) => Error::StreamCaptureInvalidated,
            (_, true) => Error::StreamCaptureUnjoined,
        };
        self.destroy_graph(origin.graph).and(Err(error))
    }

    pub(crate) fn capture(&mut self, stream: Stream, command: Command) -> Status {
        let mut capture = self.capture_of(stream).ok_or(Error::IllegalState)?.clone();
        if capture.is_invalid {
            return Err(Error::StreamCaptureInvalidated);
        }
        capture.tails = vec![self.add_node(capture.graph, command, &capture.tails)?];
        self.graphs.captures.insert(stream.number, capture);
        Ok(())
    }

    /// A stream waits for an event that was recorded in a capture.
    pub(crate) fn join_capture(&mut self, stream: Stream, recorded: Capture) -> Status {
        if stream.number == 0 {
            return Err(Error::StreamCaptureUnsupported);
        }
        let joined = Capture { tails: Vec::new(), is_origin: false, ..recorded };
        let own = self.graphs.captures.entry(stream.number).or_insert(joined);
        if own.graph != recorded.graph {
            return Err(Error::StreamCaptureMerge);
        }
        own.tails.extend(recorded.tails);
        Ok(())
    }

    /// The host cannot wait for work that is only being stored. `None` means every stream.
    pub(crate) fn forbid_capture(&mut self, stream: Option<Stream>) -> Status {
        let mut status = Ok(());
        for (&number, capture) in &mut self.graphs.captures {
            if stream.is_none_or(|stream| stream.number == number) {
                capture.is_invalid = true;
                status = Err(Error::StreamCaptureUnsupported);
            }
        }
        status
    }
}
