//! Small parts, for the tests of each alone.

use crate::params::{L1Params, L2Params, SmParams};
use units::{Bytes, Cycles, Frequency, Time};

pub fn sm() -> SmParams {
    SmParams {
        count: 1,
        capability: 70,
        clock: Frequency(1_000_000_000),
        schedulers: 2,
        pipelines: crate::params::PipelineChoice::GpgpuSim,
        kernel_startup: Time(0),
        block_startup: Cycles(0),
        child_call: Cycles(0),
        child_launch: Cycles(0),
        warps: 4,
        blocks: 4,
        kernels: 1,
        registers: 1024,
        shared: Bytes(0),
    }
}

pub fn l1() -> L1Params {
    L1Params {
        size: Bytes(512),
        unified: false,
        sets: 1,
        latency: Cycles(20),
        mshrs: 8,
        fetch: Bytes(32),
        store_buffer: 8,
    }
}

pub fn l2() -> L2Params {
    L2Params {
        crossbar_latency: Cycles(0),
        size: Bytes(256),
        copies: 1,
        slices: 1,
        sets: 1,
        latency: Cycles(100),
        store_interval: Cycles(3),
        mshrs: 2,
        write_queue: 1,
        preload: false,
    }
}
