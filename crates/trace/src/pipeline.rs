//! How long each class of instruction takes in a core's pipelines.

use crate::{OpClass, Work};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pipelines {
    /// GPGPU-Sim's SM7_QV100, which issues PTX as it stands.
    #[default]
    GpgpuSim,
    A100,
    H100,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timing {
    /// An index into [`Work::units`].
    pub unit: usize,
    /// Cycles from issue until a dependent instruction may issue.
    pub latency: u32,
    /// Cycles for which the unit is held.
    pub interval: u32,
    /// The machine instructions that it stands for.
    pub issue_slots: u32,
    /// Cycles from issue until the warp's next instruction may issue.
    pub stall: u32,
}

const INT: usize = 0;
const F32: usize = 1;
const F64: usize = 2;
const SFU: usize = 3;
const LSU: usize = Work::LOAD_STORE;

impl Pipelines {
    /// Whether PTX is first changed as an assembler would change it.
    pub(crate) fn runs_machine_code(self) -> bool {
        self != Self::GpgpuSim
    }

    pub(crate) fn timing(self, class: OpClass) -> Timing {
        match self {
            Self::GpgpuSim => gpgpu_sim(class),
            Self::A100 => hardware(class, 16),
            Self::H100 => hardware(class, 32),
        }
    }
}

fn gpgpu_sim(class: OpClass) -> Timing {
    use OpClass::*;
    /// Operand read and write-back: an L1 hit of 20 cycles is measured as 24 from load to use.
    const REGISTER_STAGES: u32 = 4;
    let (unit, latency, interval) = match class {
        Simple | Move | ShiftLeft | Convert | Branch | Barrier => (INT, 1, 1),
        IntAdd | IntMul => (INT, 4, 2),
        IntMinMax => (INT, 13, 2),
        IntMad => (INT, 5, 2),
        IntDiv => (SFU, 145, 8),
        Shuffle => (INT, 21, 4),
        F32Add => (F32, 4, 2),
        F32MinMax => (F32, 13, 2),
        F32Fma => (F32, 5, 2),
        F32Div | F32DivApproximate => (SFU, 39, 4),
        F64Arithmetic => (F64, 8, 4),
        F64MinMax => (F64, 19, 4),
        F64Div => (SFU, 330, 130),
        Special | F32Root | F64Root => (SFU, 100, 8),
        Tensor => (SFU, 64, 64),
        TensorHalf => (SFU, 64, 32),
        TensorQuarter => (SFU, 64, 16),
        Parameter | Constant => (LSU, 1, 1),
        Shared => (LSU, 20, 1),
        Load | ReadOnlyLoad | Store | Copy => (LSU, 20, 0),
    };
    Timing { unit, latency: latency + REGISTER_STAGES, interval, issue_slots: 1, stall: 1 }
}

/// A scheduler has `lanes` FP32 lanes, half as many for FP64, 16 for integers and 4 for special
/// functions (NVIDIA's white papers). The latencies of single instructions are those of Accel-Sim's
/// H100, MT4G's for shared memory, and gpu-benches' for L1. Those of a branch, a barrier and
/// the tensor cores are assumed.
fn hardware(class: OpClass, lanes: u32) -> Timing {
    use OpClass::*;
    const ALU: u32 = 4;
    const DOUBLE: u32 = 8;
    const MUFU: u32 = 23;
    let f32_interval = 32 / lanes;
    let f64_interval = 2 * f32_interval;
    let single =
        |unit, latency, interval| Timing { unit, latency, interval, issue_slots: 1, stall: 1 };
    // A division or a root is a first guess that a chain of further instructions refines.
    let sequence = |issue_slots, unit, latency, interval| Timing {
        issue_slots,
        stall: issue_slots,
        ..single(unit, latency, interval)
    };
    match class {
        Move | Parameter => Timing::default(),
        Simple | IntMinMax | F32MinMax => single(INT, ALU, 2),
        // ptxas writes about half of these as IMAD, which another unit runs.
        IntAdd | ShiftLeft => single(INT, ALU, 1),
        IntMul | IntMad => single(F32, ALU, 2),
        F32Add | F32Fma => single(F32, ALU, f32_interval),
        F64Arithmetic => single(F64, DOUBLE, f64_interval),
        Special | Convert => single(SFU, MUFU, 8),
        Branch => Timing { stall: 12, ..single(INT, ALU, 0) },
        Barrier => Timing { stall: 20, ..single(INT, ALU, 0) },
        IntDiv => sequence(20, SFU, 3 * MUFU + 12 * ALU, 3 * 8),
        F32DivApproximate => sequence(2, SFU, MUFU + ALU, 8),
        F32Div | F32Root => sequence(9, SFU, MUFU + 7 * ALU, 8),
        F64MinMax => sequence(3, F64, DOUBLE + ALU, f64_interval),
        F64Div | F64Root => sequence(14, F64, MUFU + 8 * DOUBLE + 3 * ALU, 8 * f64_interval),
        // 16 multiply-adds of half precision a cycle for each FP32 lane.
        Tensor => sequence(2, SFU, 32, 256 / lanes),
        TensorHalf => single(SFU, 24, 128 / lanes),
        TensorQuarter => single(SFU, 16, 64 / lanes),
        Constant => single(LSU, ALU, 0),
        Shuffle | Shared => single(LSU, 30, 1),
        Load | ReadOnlyLoad | Store | Copy => single(LSU, 32, 0),
    }
}
