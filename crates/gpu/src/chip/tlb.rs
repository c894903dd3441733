//! A TLB for each SM and one for each GPU. They decide only how long a translation takes.

use crate::GpuConfig;
use crate::event::Event;
use crate::params::VmParams;
use crate::peer::{Links, REQUEST_HEADER, RESPONSE_HEADER};
use crate::placement::VA_BLOCK;
use engine::{Cache, Engine, Planner, Stats, Task, statistics};
use rustc_hash::FxHashSet;
use units::{Node, Route, VirtAddr};

statistics! {
    pub struct TlbStatistics {
        /// Look-ups in the SMs' TLBs
        ACCESSES: Count = "tlb.accesses",
        /// Look-ups that missed in an SM's TLB
        MISSES: Count = "tlb.misses",
        /// The share of the look-ups that hit in an SM's TLB
        HIT_RATE: Share = "tlb.hit_rate",
        /// Page walks
        WALKS: Count = "tlb.walks",
    }
}

/// An entry holds the walk that fills it, which later misses join.
#[derive(Clone)]
pub struct Tlbs {
    params: VmParams,
    private: Vec<Cache<Task>>,
    shared: Vec<Cache<Task>>,
    /// The VABlocks that any TLB has ever held part of. Freeing the others needs no search.
    seen: FxHashSet<u64>,
    accesses: u64,
    misses: u64,
    walks: u64,
}

impl Tlbs {
    pub fn new(config: &GpuConfig) -> Option<Self> {
        let (params, gpus) = (config.vm.clone(), config.gpus());
        let shared = if params.shared_tlb > 0 { gpus } else { 0 };
        (params.tlb > 0).then(|| Self {
            private: vec![Cache::new(1, params.tlb); gpus * config.sm.count as usize],
            shared: vec![Cache::growing(params.shared_tlb, 1 << 14); shared],
            params,
            seen: FxHashSet::default(),
            accesses: 0,
            misses: 0,
            walks: 0,
        })
    }

    #[inline]
    pub fn look_up(
        &mut self,
        (engine, links): (&mut Engine<Event>, &mut Links),
        (gpu, sm): (usize, u16),
        addr: VirtAddr,
        asked: Task,
    ) -> Task {
        let (tag, private) = (self.tag(addr), usize::from(sm));
        self.accesses += 1;
        if let Some(way) = self.private[private].find(tag) {
            return self.private[private][way];
        }
        self.misses += 1;
        self.seen.insert(addr.index(VA_BLOCK));
        let mut known = self.shared.get_mut(gpu).and_then(|tlb| tlb.find(tag).map(|way| tlb[way]));
        let walked = *known.get_or_insert_with(|| {
            let walked = self.walk(engine, links, gpu, asked);
            self.shared.get_mut(gpu).map(|tlb| tlb.replace_oldest(0, tag, walked));
            walked
        });
        let filled = match self.shared.is_empty() {
            true => walked,
            false => {
                let known = engine.both(asked, walked);
                engine.wait(self.params.shared_latency, known)
            }
        };
        self.private[private].replace_oldest(0, tag, filled);
        filled
    }

    pub fn shoot_down(&mut self, addr: VirtAddr) {
        if !self.seen.contains(&addr.index(VA_BLOCK)) {
            return;
        }
        let tag = self.tag(addr);
        for tlb in self.private.iter_mut().chain(&mut self.shared) {
            tlb.peek(tag).into_iter().for_each(|way| tlb.remove(way));
        }
    }

    pub fn raw_counts(&mut self) -> [&mut u64; 3] {
        [&mut self.accesses, &mut self.misses, &mut self.walks]
    }

    pub fn report(&self, stats: &mut Stats) {
        stats.add(TlbStatistics::ACCESSES, self.accesses);
        stats.add(TlbStatistics::MISSES, self.misses);
        stats.add(TlbStatistics::WALKS, self.walks);
    }

    fn walk(
        &mut self,
        engine: &mut Engine<Event>,
        links: &mut Links,
        gpu: usize,
        after: Task,
    ) -> Task {
        self.walks += 1;
        if !self.params.iommu {
            return engine.wait(self.params.walk_latency, after);
        }
        let route = Route { from: Node::gpu(gpu), to: Node::CPU };
        let asked = links.send(engine, route, REQUEST_HEADER, 0, after);
        let walked = engine.wait(self.params.walk_latency, asked);
        links.send(engine, route.reversed(), RESPONSE_HEADER + ENTRY_BYTES, 0, walked)
    }

    #[inline]
    fn tag(&self, addr: VirtAddr) -> u64 {
        addr.0 >> self.params.page_size.0.ilog2()
    }
}

const ENTRY_BYTES: u32 = 8;
