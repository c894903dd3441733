//! Private L1 and L2 caches and a shared last level. They are exclusive: what one level evicts goes
//! to the next, and the last level holds no block that a core holds.
//!
//! Threads keep their copies coherent as under MOESI. A dirty block has one owner, and a store
//! invalidates all the other copies.

use super::cached::Cached;
use super::cached::Flag::{Dirty, Shared};
use super::{CpuStatistics, Fill, Shape, after};
use crate::crypto::Line;
use engine::{Cache, Stats, Way};
use secure::Suite;
use units::{Cycles, NvmAddr};

#[derive(Clone)]
pub struct Hierarchy<S: Suite> {
    /// The last level, then each core's L2 and L1.
    caches: Vec<Level<S>>,
    block_shift: u32,
    has_threads: bool,
    copies: u64,
    range_bytes: u64,
    /// The time to reach each level, L1 first, and then another core's L2.
    latencies: [Cycles; 4],
    /// The look-ups that reach each level, and then those that miss them all.
    lookups: [u64; 4],
    transfers: u64,
    invalidations: u64,
}

/// A dirty block that has left the caches.
pub type Victim<S> = (NvmAddr, Line<S>);

#[derive(Clone)]
struct Level<S: Suite> {
    lines: Cache<Cached<S>>,
    sets: u64,
    ways: u32,
}

const LAST_LEVEL: usize = 0;

impl<S: Suite> Hierarchy<S> {
    pub fn new(shape: Shape<'_>) -> Self {
        let params = shape.cpu;
        let [l1, l2, llc] = params.caches().map(|(size, ways)| {
            let sets = size.0 / shape.block_bytes / u64::from(ways);
            Level { lines: Cache::new(sets as usize, ways), sets, ways }
        });
        let private = std::iter::repeat_n([l2, l1], params.cores as usize).flatten();
        let to_l2 = params.l1_latency + params.l2_latency;
        let to_llc = to_l2 + params.llc_latency;
        Self {
            caches: std::iter::once(llc).chain(private).collect(),
            block_shift: shape.block_bytes.ilog2(),
            has_threads: shape.has_threads,
            copies: shape.copies(),
            range_bytes: shape.range_bytes(),
            latencies: [params.l1_latency, to_l2, to_llc, to_llc + params.l2_latency],
            lookups: [0; 4],
            transfers: 0,
            invalidations: 0,
        }
    }

    /// The time from a core to the memory controller.
    #[inline]
    pub fn latency(&self) -> Cycles {
        self.latencies[2]
    }

    /// A block in a core's L1, unless a store must first take it from the other cores.
    #[inline]
    pub fn hit(&mut self, core: usize, addr: NvmAddr, stores: bool) -> Option<&mut Cached<S>> {
        let l1 = &mut self.caches[path(core)[0]].lines;
        let way = l1.find(addr.0 >> self.block_shift)?;
        if stores && l1[way].is(Shared) {
            return None;
        }
        self.lookups[0] += 1;
        Some(&mut l1[way])
    }

    /// After a miss in L1 at `now`, gets a block from another cache, for L1 to install.
    #[inline]
    pub fn take_for_l1(
        &mut self,
        core: usize,
        addr: NvmAddr,
        stores: bool,
        now: Cycles,
    ) -> Option<Cached<S>> {
        let tag = addr.0 >> self.block_shift;
        let mut depths = usize::from(!self.has_threads)..3;
        let own = depths.find_map(|at| Some((at, self.caches[path(core)[at]].lines.peek(tag)?)));
        let (mut reached, mut found) = (3, None);
        if let Some((depth, way)) = own {
            let level = &mut self.caches[path(core)[depth]].lines;
            level.remove(way);
            (reached, found) =
                (depth, Some(level[way].clone().delayed(now + self.latencies[depth])));
        }
        if self.has_threads && found.as_ref().is_none_or(|cached| stores && cached.is(Shared)) {
            found = self.ask_others(tag, found, stores, now);
            reached = if found.is_some() { 2 } else { 3 };
        }
        self.lookups[..=reached].iter_mut().for_each(|count| *count += 1);
        found
    }

    /// Takes a block out of the last level, for a prefetch at `now`.
    pub fn take_for_l2(&mut self, addr: NvmAddr, now: Cycles) -> Option<Cached<S>> {
        let lines = &mut self.caches[LAST_LEVEL].lines;
        let way = lines.peek(addr.0 >> self.block_shift)?;
        lines.remove(way);
        Some(lines[way].clone().delayed(now + self.latencies[2]))
    }

    /// Puts a block that a core does not hold into its L1, or at `depth` 1 into its L2.
    #[inline]
    pub fn install(
        &mut self,
        core: usize,
        depth: usize,
        addr: NvmAddr,
        cached: Cached<S>,
    ) -> Option<Victim<S>> {
        let (mut tag, mut moving) = (addr.0 >> self.block_shift, cached);
        for &index in &path(core)[depth..] {
            if index == LAST_LEVEL
                && moving.take(Shared)
                && let Some((index, way)) = self.find(tag, 1..self.caches.len())
            {
                self.caches[index].lines[way].set_if(Dirty, moving.is(Dirty));
                return None;
            }
            let Level { lines, sets, .. } = &mut self.caches[index];
            let set = if sets.is_power_of_two() { tag & (*sets - 1) } else { tag % *sets };
            (tag, moving) = lines.replace_oldest(set as usize, tag, moving).1?;
        }
        moving.is(Dirty).then_some((NvmAddr(tag << self.block_shift), moving.line))
    }

    /// Puts a dirty block back, in place of any copies.
    pub fn restore(&mut self, addr: NvmAddr, line: Line<S>, now: Cycles) -> Option<Victim<S>> {
        self.invalidate(addr);
        self.install(self.owner(addr), 0, addr, Cached::new(line, now).with(Dirty))
    }

    /// A copy of a block, the dirty one if there is one, without counting that as a use.
    #[inline]
    pub fn peek(&mut self, addr: NvmAddr) -> Option<&mut Cached<S>> {
        let mut chosen = None;
        self.visit(addr, |lines, index, way| {
            chosen = Some((index, way));
            !lines[way].is(Dirty)
        });
        chosen.map(|(index, way)| &mut self.caches[index].lines[way])
    }

    pub fn invalidate(&mut self, addr: NvmAddr) {
        self.visit(addr, |lines, _, way| {
            lines.remove(way);
            true
        });
    }

    pub fn fill(&mut self, fill: &Fill) {
        self.visit(fill.addr, |lines, _, way| {
            let mut ready = lines[way].ready();
            fill.apply(&mut ready);
            lines[way].set_ready(ready);
            true
        });
    }

    /// The dirty blocks set by set, from the last level to L1.
    pub fn dirty(&self) -> impl Iterator<Item = Victim<S>> {
        self.caches.iter().flat_map(|Level { lines, sets, .. }| {
            let all = (0..*sets as usize).flat_map(|set| lines.ways(set));
            let victim = |way| (NvmAddr(lines.tag(way) << self.block_shift), lines[way].line);
            all.filter(|&way| lines[way].is(Dirty)).map(victim)
        })
    }

    pub fn clear(&mut self) {
        self.caches.iter_mut().for_each(|level| level.lines.reset(level.ways));
    }

    pub fn report(&self, stats: &mut Stats) {
        for (depth, name) in ["l1", "l2", "llc"].into_iter().enumerate() {
            stats.add(CpuStatistics::CACHE.of([name, "accesses"]), self.lookups[depth]);
            stats.add(CpuStatistics::CACHE.of([name, "misses"]), self.lookups[depth + 1]);
        }
        if self.has_threads {
            stats.add(CpuStatistics::TRANSFERS, self.transfers);
            stats.add(CpuStatistics::INVALIDATIONS, self.invalidations);
        }
    }

    /// Copies a block from another core, unless the core has its `own`. A store takes every copy.
    fn ask_others(
        &mut self,
        tag: u64,
        own: Option<Cached<S>>,
        stores: bool,
        now: Cycles,
    ) -> Option<Cached<S>> {
        let (mut found, latency) = (own, self.latencies[3]);
        let mut first = 1;
        while let Some((index, way)) = self.find(tag, first..self.caches.len()) {
            let lines = &mut self.caches[index].lines;
            lines[way].set_if(Shared, true);
            let cached = found.get_or_insert_with(|| {
                self.transfers += 1;
                // A block that is on its way to one core reaches the next only afterwards.
                let ready = after(lines[way].ready().max(now), latency);
                Cached::new(lines[way].line, ready).with(Shared)
            });
            if !stores {
                return found;
            }
            cached.set_if(Dirty, lines[way].is(Dirty));
            lines.remove(way);
            self.invalidations += 1;
            first = index + 1;
        }
        let mut only = found?.delayed(now + latency);
        only.take(Shared);
        Some(only)
    }

    #[inline]
    fn find(&self, tag: u64, mut among: impl Iterator<Item = usize>) -> Option<(usize, Way)> {
        among.find_map(|index| Some((index, self.caches[index].lines.peek(tag)?)))
    }

    /// Shows `goes_on` each copy of a block, with its cache's index, until that gives false.
    #[inline]
    fn visit(
        &mut self,
        addr: NvmAddr,
        mut goes_on: impl FnMut(&mut Cache<Cached<S>>, usize, Way) -> bool,
    ) {
        let [l1, l2, _] = path(self.owner(addr));
        let private = l2..if self.has_threads { self.caches.len() } else { l1 + 1 };
        let mut among = private.rev().chain([LAST_LEVEL]);
        while let Some((index, way)) = self.find(addr.0 >> self.block_shift, &mut among) {
            let lines = &mut self.caches[index].lines;
            let has_others = lines[way].is(Shared);
            if !(goes_on(lines, index, way) && has_others) {
                return;
            }
        }
    }

    /// The first core whose range holds an address.
    #[inline]
    fn owner(&self, addr: NvmAddr) -> usize {
        if self.copies == 1 {
            0
        } else {
            addr.index(self.range_bytes).min(self.copies - 1) as usize
        }
    }
}

/// A core's caches, L1 first.
#[inline]
fn path(core: usize) -> [usize; 3] {
    [2 * core + 2, 2 * core + 1, LAST_LEVEL]
}
