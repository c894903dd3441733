use crate::container::{FrameFile, Placed};
use crate::cursor::visit_lines;
use crate::frame::Kind;
use crate::model::{Model, WARPS, WarpWriter};
use crate::runs::{Run, RunEnding};
use crate::timer::Timer;
use crate::{
    Access, Code, DeviceProfile, Header, HostEvent, Launch, Op, Parent, Pipelines, Touched,
    TraceError, WarpCursor, flags, varint,
};
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

/// An open trace. The host's timeline is in memory, and thread blocks are read on demand.
#[derive(Clone, Debug)]
pub struct Trace {
    pub header: Header,
    pub events: Vec<HostEvent>,
    /// Identifies the contents, unless they came through a [`crate::Feed`].
    pub hash: u128,
    /// False while its program may still add to it.
    pub is_whole: bool,
    file: FrameFile,
    last_frame: Option<Placed>,
    /// For each launch that was executed, its frames in the order of their blocks.
    launches: BTreeMap<usize, Vec<BlockFrame>>,
    codes: Vec<Arc<Code>>,
}

/// Reads a launch's thread blocks in any order, as steps for one device. It keeps the last frame.
#[derive(Clone, Debug, Default)]
pub struct BlockReader {
    launch: usize,
    timer: Option<Box<Timer>>,
    modelled: Option<Box<Modelled>>,
    /// Of the launch's code, if it has one.
    instructions: Option<usize>,
    bytes_read: u64,
    first_block: u64,
    plain: Arc<[u8]>,
    /// Where each warp lies in `plain`, and which warps are each block's.
    warps: Vec<Range<usize>>,
    blocks: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
struct Modelled {
    model: Model,
    block_bytes: u64,
    warps: [WarpWriter; WARPS],
}

#[derive(Clone, Debug)]
struct BlockFrame {
    placed: Placed,
    blocks: Range<u64>,
}

const MAX_WARPS_PER_BLOCK: u64 = 32;
const MAX_JSON_BYTES: u32 = 16 << 20;
/// Far more than a writer puts in one, so that a small file cannot demand a huge index.
const MAX_BLOCKS_PER_FRAME: u32 = 1 << 18;
const MAX_CODE_BYTES: u32 = 64 << 20;
const MAX_ADDRESS: u64 = 1 << 56;

impl Trace {
    /// Opens a trace and checks that it is whole.
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let unread = Self::unread(path)?;
        let (frames, hash) = unread.file.index()?;
        let mut trace = Self { hash, is_whole: true, ..unread };
        frames.into_iter().try_for_each(|placed| trace.take(placed))?;
        trace.check_events()?;
        Ok(trace)
    }

    pub(crate) fn unread(path: &Path) -> Result<Self, TraceError> {
        let file = FrameFile::open(path)?;
        let (header, events, launches, codes) = Default::default();
        Ok(Self {
            header,
            events,
            hash: 0,
            is_whole: false,
            file,
            last_frame: None,
            launches,
            codes,
        })
    }

    /// Takes the frames that have been written since. The seal is left unchecked.
    pub(crate) fn read_on(&mut self) -> Result<(), TraceError> {
        while !self.is_whole
            && let Some(placed) = self.file.frame_after(self.last_frame)?
        {
            self.last_frame = Some(placed);
            match placed.frame.kind {
                Kind::Ending | Kind::End => self.is_whole = true,
                _ => self.take(placed)?,
            }
        }
        self.check_events()
    }

    /// Checks every thread block's checksum now, and not as replay reaches it.
    pub fn check_blocks(&self) -> Result<(), TraceError> {
        self.launches
            .values()
            .flatten()
            .try_for_each(|found| self.file.stored(&found.placed).map(drop))
    }

    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.events.iter().filter_map(|event| match event {
            HostEvent::Launch(launch) => Some(launch),
            _ => None,
        })
    }

    /// What the blocks of the launch with this number take, uncompressed.
    pub fn launch_bytes(&self, number: usize, launch: &Launch) -> u64 {
        match &launch.model {
            Some(model) => model.block_bytes(launch.blocks()) * launch.blocks(),
            None => {
                self.frames(number).iter().map(|it| u64::from(it.placed.frame.plain_bytes)).sum()
            }
        }
    }

    /// Launches with the same signature do just the same. It reads all of this one's blocks.
    pub fn signature(&self, number: usize, launch: &Launch) -> Result<u64, TraceError> {
        let mut digest = Xxh3::new();
        Launch { stream: 0, parent: None, ..launch.clone() }.hash(&mut digest);
        for frame in self.frames(number) {
            digest.update(&self.file.stored(&frame.placed)?);
        }
        Ok(digest.digest())
    }

    /// The error for contents that pass their checksum but make no sense.
    pub fn malformed(&self, what: impl std::fmt::Display) -> TraceError {
        self.file.malformed(what)
    }

    fn frames(&self, launch: usize) -> &[BlockFrame] {
        self.launches.get(&launch).map_or(&[], Vec::as_slice)
    }

    fn take(&mut self, placed: Placed) -> Result<(), TraceError> {
        match placed.frame.kind {
            Kind::Header | Kind::HostEvents if placed.frame.plain_bytes > MAX_JSON_BYTES => {
                return Err(self.malformed("a frame holds more than 16 MiB of JSON"));
            }
            Kind::Header => {
                self.header = serde_json::from_slice(&self.file.load(&placed)?)
                    .map_err(|error| self.malformed(error))?;
            }
            Kind::HostEvents => {
                let plain = self.file.load(&placed)?;
                for event in serde_json::Deserializer::from_slice(&plain).into_iter() {
                    self.events.push(event.map_err(|error| self.malformed(error))?);
                }
            }
            Kind::Code if placed.frame.plain_bytes > MAX_CODE_BYTES => {
                return Err(self.malformed("a kernel's code takes more than 64 MiB"));
            }
            Kind::Code => {
                let code = Code::decode(&self.file.load(&placed)?);
                let code = code.ok_or_else(|| self.malformed("a kernel's code cannot be read"))?;
                self.codes.push(code.into());
            }
            Kind::Blocks => self.index_blocks(placed)?,
            _ => {
                let advice = "it needs a machine such as -m dolos";
                return Err(self
                    .file
                    .error(format!("this is a persistent-memory trace; {advice}")));
            }
        }
        Ok(())
    }

    fn index_blocks(&mut self, placed: Placed) -> Result<(), TraceError> {
        let frame = placed.frame;
        if frame.blocks > MAX_BLOCKS_PER_FRAME {
            return Err(self.malformed("a frame holds more than 262,144 thread blocks"));
        } else if self.launches.last_key_value().is_some_and(|last| *last.0 > frame.launch as usize)
        {
            return Err(self.file.damaged(placed.offset));
        }
        let frames = self.launches.entry(frame.launch as usize).or_default();
        let first = frames.last().map_or(0, |last| last.blocks.end);
        frames.push(BlockFrame { placed, blocks: first..first + u64::from(frame.blocks) });
        Ok(())
    }

    fn check_events(&self) -> Result<(), TraceError> {
        for (index, launch) in self.launches().enumerate() {
            let warps = launch.warps_per_block();
            let blocks = match &launch.model {
                Some(_) if warps != WARPS as u64 || launch.code.is_some() => None,
                Some(model) => model.checked_blocks().map(u64::from),
                None => self.frames(index).last().map(|frame| frame.blocks.end),
            };
            if !(1..=MAX_WARPS_PER_BLOCK).contains(&warps) || blocks != Some(launch.blocks()) {
                return Err(self.malformed(format!("launch {index} does not match its blocks")));
            }
            if launch.code.is_some_and(|code| code as usize >= self.codes.len()) {
                return Err(self.malformed(format!("launch {index} lacks its code")));
            }
            let is_orphan = |parent: &Parent| {
                let Range { start, end } = parent.after;
                parent.launch as usize >= index || start > end || end as usize > index
            };
            if launch.parent.as_ref().is_some_and(is_orphan) {
                return Err(self.malformed(format!("launch {index} follows a later one")));
            }
        }
        let within = |addr: units::VirtAddr, bytes: u64| addr.0.saturating_add(bytes) < MAX_ADDRESS;
        let stray = self.events.iter().position(|event| !event.ranges().all(|(a, n)| within(a, n)));
        stray.map_or(Ok(()), |index| Err(self.malformed(format!("event {index} is out of range"))))
    }
}

impl BlockReader {
    /// For the launch with this number, counting from 0.
    pub fn new(trace: &Trace, number: usize, launch: &Launch, device: &DeviceProfile) -> Self {
        let timer = launch.code.map(|code| Timer::new(&trace.codes[code as usize], device).into());
        let modelled = Modelled::of(launch, device.pipelines);
        Self { timer, modelled, ..Self::untimed(trace, number, launch) }
    }

    /// One that gives only [`Self::accesses`].
    pub fn untimed(trace: &Trace, number: usize, launch: &Launch) -> Self {
        let instructions = launch.code.map(|code| trace.codes[code as usize].instructions.len());
        let modelled = Modelled::of(launch, Pipelines::default());
        Self { launch: number, instructions, modelled, ..Self::default() }
    }

    /// What the blocks that it has given take in the trace, uncompressed.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// Only counts a block's bytes.
    pub fn skip(&mut self, trace: &Trace, block: u64) -> Result<(), TraceError> {
        match &self.modelled {
            Some(modelled) => self.bytes_read += modelled.block_bytes,
            None => _ = self.find(trace, block)?,
        }
        Ok(())
    }

    /// Visits each line that a block touches, warp by warp. With it come the warp's number, and the
    /// bytes of the first sector that is touched in part.
    #[inline(always)]
    pub fn accesses(
        &mut self,
        trace: &Trace,
        block: u64,
        mut visit: impl FnMut(u64, Access, Touched, u32),
    ) -> Result<(), TraceError> {
        let warps = self.find(trace, block)?;
        let mut each_warp = (0..).zip(&self.warps[warps]);
        let read = each_warp.try_for_each(|(warp, place)| {
            let visit = |access, touched, bytes| visit(warp, access, touched, bytes);
            match self.instructions {
                Some(instructions) => run_accesses(&self.plain[place.clone()], instructions, visit),
                None => step_accesses(WarpCursor::new(self.plain.clone(), place.clone()), visit),
            }
        });
        read.ok_or_else(|| {
            trace.malformed(format!("a warp of launch {} cannot be read", self.launch))
        })
    }

    /// The warps of one block. Blocks run along x, then y, then z.
    pub fn block(&mut self, trace: &Trace, block: u64) -> Result<Vec<WarpCursor>, TraceError> {
        let launch = self.launch;
        let warps = self.find(trace, block)?;
        let mut warps = self.warps[warps].to_vec();
        let mut bytes = self.plain.clone();
        if let Some(timer) = &mut self.timer {
            let malformed = || trace.malformed(format!("a warp of launch {launch} cannot be read"));
            let mut steps = Vec::with_capacity(2 * warps.iter().map(Range::len).sum::<usize>());
            for warp in &mut warps {
                let start = steps.len();
                steps.extend_from_slice(timer.steps(&bytes[warp.clone()]).ok_or_else(malformed)?);
                *warp = start..steps.len();
                u32::try_from(steps.len()).map_err(|_| malformed())?;
            }
            bytes = steps.into();
        }
        Ok(warps.into_iter().map(|steps| WarpCursor::new(bytes.clone(), steps)).collect())
    }

    /// Loads a block's frame, and gives its warps.
    fn find(&mut self, trace: &Trace, block: u64) -> Result<Range<usize>, TraceError> {
        if let Some(Modelled { model, block_bytes, warps }) = self.modelled.as_deref_mut() {
            model.write_block(block, warps);
            let mut plain = Vec::new();
            self.warps.clear();
            for warp in warps {
                self.warps.push(plain.len()..plain.len() + warp.bytes().len());
                plain.extend_from_slice(warp.bytes());
            }
            self.plain = plain.into();
            self.bytes_read += *block_bytes;
            return Ok(0..WARPS);
        }
        let launch = self.launch;
        if !(self.first_block..self.first_block + self.blocks.len() as u64).contains(&block) {
            let missing = || trace.malformed(format!("launch {launch} lacks block {block}"));
            let frames = trace.frames(launch);
            let index = frames.partition_point(|frame| frame.blocks.end <= block);
            let found = frames.get(index).ok_or_else(missing)?;
            self.plain = trace.file.load(&found.placed)?.into();
            self.first_block = found.blocks.start;
            self.split_blocks(found.placed.frame.blocks).ok_or_else(missing)?;
        }
        let warps = self.blocks[(block - self.first_block) as usize].clone();
        self.bytes_read += self.warps[warps.clone()].iter().map(|it| it.len() as u64).sum::<u64>();
        Ok(warps)
    }

    fn split_blocks(&mut self, count: u32) -> Option<()> {
        self.warps.clear();
        self.blocks.clear();
        let rest = &mut &self.plain[..];
        for _ in 0..count {
            let warps =
                varint::take(rest).filter(|warps| (1..=MAX_WARPS_PER_BLOCK).contains(warps))?;
            for _ in 0..warps {
                let length = varint::take(rest)? as usize;
                let start = self.plain.len() - rest.len();
                self.warps.push(rest.split_off(..length).map(|_| start..start + length)?);
            }
            self.blocks.push(self.warps.len() - warps as usize..self.warps.len());
        }
        Some(())
    }
}

impl Modelled {
    fn of(launch: &Launch, pipelines: Pipelines) -> Option<Box<Self>> {
        let model = launch.model.as_deref()?.clone();
        let block_bytes = model.block_bytes(launch.blocks());
        let warps = std::array::from_fn(|_| WarpWriter::new(pipelines));
        Some(Self { model, block_bytes, warps }.into())
    }
}

#[inline(always)]
fn run_accesses(
    mut runs: &[u8],
    instructions: usize,
    mut visit: impl FnMut(Access, Touched, u32),
) -> Option<()> {
    let (mut expected, mut last_line) = (0, 0);
    loop {
        let run = Run::take(&mut runs, expected, instructions)?;
        expected = run.next();
        match run.ending {
            RunEnding::Access(kind, space) => {
                let access = Access { kind, space, slot: 0 };
                visit_lines(&mut runs, &mut last_line, |touched, bytes| {
                    visit(access, touched, bytes)
                })?;
            }
            RunEnding::Signal | RunEnding::Await => _ = flags::skip(&mut runs)?,
            RunEnding::Exit => return Some(()),
            _ => {}
        }
    }
}

fn step_accesses(mut warp: WarpCursor, mut visit: impl FnMut(Access, Touched, u32)) -> Option<()> {
    loop {
        match warp.step()?.1 {
            Op::Access(access) => {
                warp.visit_lines(|touched, bytes| visit(access, touched, bytes))?
            }
            Op::Exit => return Some(()),
            _ => {}
        }
    }
}
