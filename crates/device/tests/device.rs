//! The device, with no C interface in between.

#![allow(unsafe_code)] // A copy takes the host's memory on trust.

use sealsim_device::command::Command;
use sealsim_device::error::Error;
use sealsim_device::launch::Configuration;
use sealsim_device::modules::Code;
use sealsim_device::operators::{self, Operand, Traffic};
use sealsim_device::queues::{Stream, StreamHandle};
use sealsim_device::runtime::Runtime;
use sealsim_device::settings::Settings;
use sealsim_device::transfers::{plane, rows};
use std::sync::Mutex;
use trace::model::Model;
use trace::{AllocKind, HostEvent, Trace};

const DOUBLE: &str = "
.version 8.0
.target sm_80
.address_size 64
.visible .entry double(.param .u64 where) {
  .reg .b32 %r<2>;
  .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [where];
  ld.global.u32 %r1, [%rd1];
  add.u32 %r1, %r1, %r1;
  st.global.u32 [%rd1], %r1;
  ret;
}";

/// A device with one word of memory, which holds 1, and a kernel that doubles it.
struct Fixture {
    runtime: Runtime,
    word: u64,
    kernel: usize,
    stream: Stream,
}

/// Gives the events of `test`.
fn record(test: impl FnOnce(&mut Fixture)) -> Vec<HostEvent> {
    // Device memory has a fixed address.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(|it| it.into_inner());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace");
    let mut runtime =
        Runtime::start(Settings { trace: Some(path.clone()), ..Settings::default() }).unwrap();
    let word = runtime.allocate(4, 1, AllocKind::Device).unwrap();
    runtime.arena.slice(word, 1)[0] = 1;
    let module = runtime.registry.add_module(Code::of(DOUBLE.as_bytes()));
    let kernel = runtime.registry.handle(module, "double".into()).unwrap();
    let stream = runtime.create_stream(0, 0);
    let mut fixture = Fixture { runtime, word, kernel, stream };
    test(&mut fixture);
    fixture.runtime.finish();
    Trace::open(&path).unwrap().events.split_off(3)
}

impl Fixture {
    fn double(&mut self) -> Command {
        let kernel = self.runtime.kernel(self.kernel).unwrap();
        let configuration = Configuration::new([1; 3], [1; 3], 0);
        self.runtime.admit(kernel, configuration, self.word.to_le_bytes().into()).unwrap()
    }

    fn set(&self, value: u8) -> Command {
        self.runtime.fill(rows(self.word, 1), &[value], plane(1, 1), true).unwrap()
    }

    fn submit_double(&mut self, stream: Stream) {
        let command = self.double();
        self.runtime.submit(stream, command).unwrap();
    }

    fn read_back(&mut self) -> Result<u8, Error> {
        let mut value = 0;
        let ends = [rows(&raw mut value as u64, 1), rows(self.word, 1)];
        // SAFETY: the copy runs before `value` goes.
        let copy = unsafe { self.runtime.copy(ends, [false, true], plane(1, 1), false) };
        self.runtime.submit(self.stream, copy?).map(|()| value)
    }

    fn launch(&mut self, graph: u64) {
        let executable = self.runtime.instantiate(graph).unwrap();
        for step in self.runtime.plan_launch(executable, self.stream).unwrap() {
            assert!(self.runtime.take_step(step).unwrap().is_none());
        }
    }

    fn traffic(&self) -> Traffic {
        let operand = Operand(self.word, 4, vec![], vec![], true);
        Traffic { operands: vec![operand], ..Traffic::default() }
    }
}

fn launches(events: &[HostEvent]) -> Vec<&trace::Launch> {
    events
        .iter()
        .filter_map(|it| if let HostEvent::Launch(it) = it { Some(it) } else { None })
        .collect()
}

#[test]
fn commands_take_effect_at_once_and_in_order() {
    let events = record(|it| {
        it.runtime.submit(it.stream, it.set(5)).unwrap();
        it.submit_double(it.stream);
        assert_eq!(it.read_back(), Ok(10));
    });
    use HostEvent::*;
    assert!(matches!(
        events[..],
        [Memset { .. }, LoadModule { .. }, Launch(_), Copy { blocking: true, .. }]
    ));
}

#[test]
fn a_graph_runs_its_nodes_in_the_order_of_their_dependencies() {
    record(|it| {
        let graph = it.runtime.create_graph();
        let commands = [it.double(), it.set(3)];
        let [double, set] =
            commands.map(|command| it.runtime.add_node(graph, command, &[]).unwrap());
        it.runtime.add_dependency(graph, set, double).unwrap();
        it.launch(graph);
        assert_eq!(it.read_back(), Ok(6));
        it.runtime.add_dependency(graph, double, set).unwrap();
        assert_eq!(it.runtime.instantiate(graph), Err(Error::InvalidValue));
    });
}

#[test]
fn captured_work_waits_for_its_graph() {
    let events = record(|it| {
        it.runtime.begin_capture(it.stream).unwrap();
        it.submit_double(it.stream);
        let graph = it.runtime.end_capture(it.stream).unwrap();
        assert_eq!(it.read_back(), Ok(1));
        it.launch(graph);
        it.launch(graph);
        assert_eq!(it.read_back(), Ok(4));
    });
    assert_eq!(events.iter().filter(|it| **it == HostEvent::EndGraph).count(), 2);
}

#[test]
fn a_wait_spoils_a_capture_and_so_does_a_branch_that_never_joins() {
    record(|it| {
        let main = StreamHandle(it.stream.number);
        assert_eq!(
            it.runtime.begin_capture(Stream::legacy(0)),
            Err(Error::StreamCaptureUnsupported)
        );
        it.runtime.begin_capture(it.stream).unwrap();
        assert_eq!(it.runtime.synchronize(main), Err(Error::StreamCaptureUnsupported));
        assert_eq!(it.runtime.end_capture(it.stream), Err(Error::StreamCaptureInvalidated));

        let side = it.runtime.create_stream(0, 0);
        let event = it.runtime.create_event(0);
        it.runtime.begin_capture(it.stream).unwrap();
        it.runtime.record_event(event, main).unwrap();
        it.runtime.wait_for_event(event, Some(StreamHandle(side.number))).unwrap();
        it.submit_double(side);
        assert_eq!(it.runtime.end_capture(side), Err(Error::StreamCaptureUnmatched));
        assert_eq!(it.runtime.end_capture(it.stream), Err(Error::StreamCaptureUnjoined));
        assert!(!it.runtime.is_capturing());
    });
}

#[test]
fn an_operator_changes_no_memory_and_its_launches_share_its_operands() {
    let events = record(|it| {
        it.runtime.begin_operator(false);
        it.submit_double(it.stream);
        it.runtime.submit(it.stream, it.set(9)).unwrap();
        it.submit_double(it.stream);
        assert!(operators::awaits_traffic() && operators::has_stale_memory());
        it.runtime.end_operator(it.traffic()).unwrap();
        assert_eq!(it.read_back(), Ok(1));
    });
    use HostEvent::*;
    assert!(matches!(events[..], [Operator, Launch(_), Memset { .. }, Launch(_), Copy { .. }]));
    let parts = launches(&events).into_iter().map(|launch| match launch.model.as_deref() {
        Some(Model::Streamed(model)) => (model.part, model.parts, model.operands.len()),
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(parts), [(0, 2, 1), (1, 2, 1)]);
}

#[test]
fn host_code_cannot_read_what_its_own_launch_would_have_written() {
    record(|it| {
        it.runtime.begin_operator(false);
        assert_eq!(it.read_back(), Ok(1));
        it.submit_double(it.stream);
        assert!(!operators::is_interrupted());
        assert_eq!(it.read_back(), Err(Error::NotSupported));
        assert_eq!(it.runtime.synchronize_device(), Err(Error::NotSupported));
        assert!(operators::is_interrupted());
        it.runtime.end_operator(Traffic::default()).unwrap();
        assert_eq!(it.read_back(), Ok(1));
    });
}
