//! Writes a small trace by hand, for flaws and tests.

use crate::encoder::{EncodedLines, Encoder};
use crate::{
    Access, AccessKind, AllocKind, Header, HostEvent, Launch, LineAccess, Op, Space, Trace,
    TraceError, TraceWriter, Work,
};
use std::path::Path;
use units::VirtAddr;

#[derive(Clone, Debug, Default)]
pub struct Sketch {
    /// Each event, with the blocks of a launch.
    events: Vec<(HostEvent, Vec<Vec<Warp>>)>,
}

type Warp = Vec<Coalesced>;

/// Some arithmetic, and then a warp's access to any lines.
#[derive(Clone, Debug)]
pub struct Coalesced {
    pub work: Work,
    pub kind: AccessKind,
    pub lines: Vec<LineAccess>,
}

/// A warp's access to some bytes of one line, after `delay` cycles of arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub kind: AccessKind,
    pub addr: VirtAddr,
    pub bytes: u64,
    pub delay: u32,
}

impl Touch {
    pub fn load(addr: VirtAddr, bytes: u64) -> Self {
        Self { kind: AccessKind::Load, addr, bytes, delay: 1 }
    }

    pub fn store(addr: VirtAddr, bytes: u64) -> Self {
        Self { kind: AccessKind::Store, ..Self::load(addr, bytes) }
    }
}

impl Sketch {
    pub fn event(&mut self, event: HostEvent) -> &mut Self {
        self.events.push((event, Vec::new()));
        self
    }

    pub fn allocate(&mut self, addr: VirtAddr, bytes: u64, kind: AllocKind) -> &mut Self {
        self.event(HostEvent::Alloc { addr, bytes, kind })
    }

    pub fn host_write(&mut self, addr: VirtAddr, bytes: u64) -> &mut Self {
        self.event(HostEvent::HostAccess { addr, bytes, write: true })
    }

    /// Each block is one warp, which waits for each load before its next touch.
    pub fn launch(&mut self, stream: u64, blocks: Vec<Vec<Touch>>) -> &mut Self {
        let step = |Touch { kind, addr, bytes, delay }| Coalesced {
            work: Work { latency: delay, issue_slots: 1, ..Work::default() },
            kind,
            lines: vec![LineAccess::of(addr, bytes)],
        };
        let block = |touches: Vec<Touch>| vec![touches.into_iter().map(step).collect()];
        self.launch_warps(stream, blocks.into_iter().map(block).collect())
    }

    /// Each block has as many warps, and each of those waits for a load before its next step.
    pub fn launch_warps(&mut self, stream: u64, blocks: Vec<Vec<Warp>>) -> &mut Self {
        let steps = blocks.iter().flatten().flatten();
        let instructions = steps.map(|step| u64::from(step.work.issue_slots)).sum();
        let launch = Launch {
            kernel: format!("kernel{}", self.events.len()),
            grid: [blocks.len() as u32, 1, 1],
            block: [32 * blocks.first().map_or(1, Vec::len) as u32, 1, 1],
            stream,
            warp_instructions: instructions,
            thread_instructions: 32 * instructions,
            ..Launch::default()
        };
        self.events.push((HostEvent::Launch(launch), blocks));
        self
    }

    /// The launch that was added last, to give it more than a shape.
    pub fn last_launch(&mut self) -> &mut Launch {
        let mut events = self.events.iter_mut().rev();
        let launch =
            events.find_map(|(it, _)| if let HostEvent::Launch(it) = it { Some(it) } else { None });
        launch.expect("a launch has been added")
    }

    pub fn trace(&self) -> Result<Trace, TraceError> {
        let file = tempfile::NamedTempFile::new();
        let file = file.map_err(|error| TraceError::new(&std::env::temp_dir(), error))?;
        self.write(file.path())?;
        Trace::open(file.path())
    }

    pub fn write(&self, path: &Path) -> Result<(), TraceError> {
        let mut writer = TraceWriter::create(path, &Header::default())?;
        for (event, blocks) in &self.events {
            for block in blocks {
                let warps: Vec<_> = block.iter().map(|warp| encode(warp)).collect();
                writer.block(&Vec::from_iter(warps.iter().map(Encoder::bytes)))?;
            }
            writer.event(event)?;
        }
        writer.finish()
    }
}

fn encode(warp: &[Coalesced]) -> Encoder {
    let (mut steps, mut lines) = (Encoder::default(), EncodedLines::default());
    for &Coalesced { work, kind, lines: ref touched } in warp {
        let access = Op::Access(Access { kind, space: Space::Global, slot: 0 });
        lines.encode(touched);
        steps.push(&work, access);
        steps.push_lines(&lines, 0);
        if kind != AccessKind::Store {
            steps.push(&Work::default(), Op::Use(1));
        }
    }
    steps.push(&Work::default(), Op::Exit);
    steps
}
