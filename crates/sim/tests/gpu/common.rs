use engine::Stats;
use sealsim_sim::{Monitor, Plan, Request, Run};
use std::path::PathBuf;
use std::sync::Arc;
use trace::{Sketch, Touch};
use units::VirtAddr;

pub const BASE: VirtAddr = VirtAddr(1 << 40);
pub const MIB: u64 = 1 << 20;

/// Small enough that a few pages overflow every cache.
pub const TINY: &str = "sm.count=2 sm.warps=8 sm.blocks=8 vm.shared_tlb_entries=8 vm.tlb_entries=4 \
    l1.size=4KiB l1.unified=false dram.channels=2 l2.size=4KiB l2.sets=4 \
    security.counter_cache=256B security.mac_cache=256B security.tree_cache=256B \
    security.counter_ways=2 security.mac_ways=2 security.tree_ways=2";
pub const TINY_CXL: &str = "cxl.gpcs=2 cxl.mapping_cache_entries=2 cxl.dirty_buffer_entries=2 \
    dram.capacity=32MiB cxl.capacity=64MiB";

pub fn presets() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../python/sealsim/machines"].iter().collect()
}

/// `settings` are `KEY=VALUE`, between spaces.
pub fn request(machine: &str, scheme: &str, settings: &str) -> Request {
    let settings = settings.split_whitespace().map(|setting| setting.split_once('=').unwrap());
    Request {
        presets: presets(),
        machine: Some(machine.into()),
        schemes: vec![scheme.into()],
        settings: settings.map(|(key, value)| (key.into(), value.into())).collect(),
        alone: true,
        ..Request::default()
    }
}

pub fn try_plan(machine: &str, scheme: &str, settings: &str) -> Result<Plan, sealsim_sim::Error> {
    Plan::new(&request(machine, scheme, settings))
}

pub fn plan(machine: &str, scheme: &str, settings: &str) -> Plan {
    try_plan(machine, scheme, settings).unwrap()
}

pub fn replay(plan: &Plan, program: &Sketch, verify: bool) -> Run {
    let trace = Arc::new(program.trace().unwrap());
    sealsim_sim::run(plan, &trace, verify, &Monitor::default()).unwrap().remove(0)
}

pub fn timed(machine: &str, scheme: &str, settings: &str, program: &Sketch) -> Stats {
    replay(&plan(machine, scheme, settings), program, false).stats
}

pub fn micros(machine: &str, scheme: &str, settings: &str, program: &Sketch) -> f64 {
    timed(machine, scheme, settings, program).real("seconds").unwrap() * 1e6
}

/// A warp that computes for so many cycles, and then loads a word.
pub fn spin(delay: u32) -> Vec<Touch> {
    vec![Touch { delay, ..Touch::load(BASE, 4) }]
}
