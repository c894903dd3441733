//! A first pass over a recording, for what one stream's events need to know of the others.

use super::log::{Log, Mark, Point, Record};
use super::marks::{Bounds, Cut};
use crate::pmem::pages::LINES_PER_PAGE;
use crate::pmem::{EventKind, MOST_THREADS};
use rustc_hash::FxHashMap;
use std::path::Path;

pub struct Survey {
    /// The streams that have instructions after the trace begins.
    pub traced: Vec<usize>,
    /// It is 0 if the recording has marks, since its user has then chosen what counts.
    pub pool_share: f64,
    bounds: Bounds,
    /// For each stream, the positions that others wait for.
    signals: Vec<Vec<u64>>,
    /// From a shared page's number in one process to its number in the first.
    aliases: FxHashMap<u64, u64>,
}

#[derive(Default)]
struct Found {
    ends: Cut,
    marks: Vec<Mark>,
    /// Who waits, and for what.
    waits: Vec<(Point, Point)>,
    pages: FxHashMap<[u64; 3], u64>,
    aliases: FxHashMap<u64, u64>,
    /// Outside PMDK's functions that give a pool, and inside them.
    flushes: [u64; 2],
    unfinished: Option<usize>,
}

impl Survey {
    pub fn of(folder: &Path, set_up: Option<&str>) -> Result<Self, String> {
        let mut found = Found::default();
        for stream in (0..MOST_THREADS).take_while(|&n| n == 0 || Log::exists(folder, n)) {
            found.read(Log::open(folder, stream)?, stream)?;
        }
        let Found { ends, marks, waits, aliases, flushes: [others, pool], unfinished, .. } = found;
        match unfinished {
            Some(0) => return Err("the recording stops before the program's end".into()),
            Some(_) => return Err(UNFINISHED_CHILD.into()),
            None => {}
        }
        let pool_share =
            if marks.is_empty() { pool as f64 / (pool + others).max(1) as f64 } else { 0.0 };
        let bounds = Bounds::of(marks, &ends, set_up)?;
        let traced: Vec<_> = (0..ends.len()).filter(|&n| ends[n] > bounds.begin[n]).collect();
        let is_traced = |Point { stream, position }| {
            traced.contains(&stream) && position > bounds.begin[stream]
        };
        let mut signals = vec![Vec::new(); MOST_THREADS];
        for (_, awaited) in waits.into_iter().filter(|&(at, to)| is_traced(at) && is_traced(to)) {
            signals[awaited.stream].push(awaited.position);
        }
        for positions in &mut signals {
            positions.sort_unstable();
            positions.dedup();
        }
        Ok(Self { traced, pool_share, bounds, signals, aliases })
    }

    pub fn begin(&self, stream: usize) -> u64 {
        self.bounds.begin[stream]
    }

    /// The signals and the marks of a stream. Each follows the records at its position.
    pub fn insertions(&self, stream: usize) -> Vec<(u64, EventKind)> {
        let signals = self.signals[stream].iter().map(|&at| (at, EventKind::Signal));
        let kinds = [EventKind::RoiBegin, EventKind::RoiEnd].into_iter().cycle();
        let marks = self.bounds.regions.iter().map(|cut| cut[stream]).zip(kinds);
        let mut all: Vec<_> = signals.chain(marks).collect();
        all.sort_by_key(|&(at, _)| at);
        all
    }

    /// There is nothing to wait for in what came before the trace.
    pub fn wait_for(&self, Point { stream, position }: Point) -> EventKind {
        match (self.traced.binary_search(&stream), self.signals[stream].binary_search(&position)) {
            (Ok(thread), Ok(index)) => {
                EventKind::Wait { thread: thread as u8, signals: index as u32 + 1 }
            }
            _ => EventKind::Compute,
        }
    }

    /// The one number that a line has, whichever process names it.
    #[inline]
    pub fn first_name(&self, line: u64) -> u64 {
        let page = self.aliases.get(&(line / LINES_PER_PAGE));
        page.map_or(line, |page| page * LINES_PER_PAGE + line % LINES_PER_PAGE)
    }
}

const UNFINISHED_CHILD: &str = "a child process outlives the program or gets SIGKILL, so its \
    recording is not whole; let it end, and wait for it";

impl Found {
    fn read(&mut self, mut log: Log, stream: usize) -> Result<(), String> {
        let (mut has_ended, mut is_in_pool) = (false, false);
        while let Some(record) = log.next() {
            has_ended = matches!(record, Record::End);
            match record {
                Record::Event(event) => {
                    let streams =
                        matches!(event.kind, EventKind::StreamLine | EventKind::StreamBytes);
                    self.flushes[usize::from(is_in_pool)] +=
                        u64::from(streams || event.kind.is_flush());
                }
                Record::End => is_in_pool = false,
                Record::Alive => {}
                Record::AsynchronousIo => {
                    return Err("the program uses io_uring or io_submit, whose writes sealsim \
                        cannot see; use write or a mapping"
                        .into());
                }
                Record::TooManyThreads => {
                    return Err(format!(
                        "the program has more than {MOST_THREADS} threads and processes at once, \
                         and sealsim gives each a core; run it with fewer"
                    ));
                }
                Record::Wait(point) => {
                    self.waits.push((Point { stream, position: log.position }, point))
                }
                Record::SharedPage { number, place } => {
                    let first = *self.pages.entry(place).or_insert(number);
                    self.aliases.extend((first != number).then_some((number, first)));
                }
                Record::Mark(mark) => self.marks.push(mark),
                Record::InPool(is_in) => is_in_pool = is_in,
            }
        }
        self.ends.push(log.position);
        self.unfinished = self.unfinished.or((!has_ended).then_some(stream));
        Ok(())
    }
}
