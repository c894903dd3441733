//! Every statistic of a GPU machine, in the manual's order.

use crate::{chip, context, cxl, host, machine, memory, peer, system};
use engine::StatisticGroup;

const KERNELS: &str = "GPU machines: kernels";
const RUN: &str = "GPU machines: the whole run";
const LIMITS: &str = "GPU machines: what limits a run";
const ENERGY: &str = "GPU machines: energy";
const SCHEMES: &str = "GPU machines: one system";

pub const STATISTICS: &[StatisticGroup] = &[
    (KERNELS, machine::KernelStatistics::ALL),
    (RUN, machine::RunStatistics::ALL),
    (RUN, machine::TimeStatistics::ALL),
    (RUN, secure::StorageStatistics::ALL),
    (RUN, secure::MetadataStatistics::ALL),
    (RUN, chip::ChipStatistics::ALL),
    (RUN, chip::TlbStatistics::ALL),
    (RUN, engine::LatencyStatistics::ALL),
    (RUN, cxl::CxlStatistics::ALL),
    (RUN, peer::LinkStatistics::ALL),
    (RUN, system::CopyStatistics::ALL),
    (RUN, system::DriverStatistics::ALL),
    (RUN, system::MigrationStatistics::ALL),
    (RUN, peer::BurstStatistics::ALL),
    (RUN, engine::TimelineStatistics::ALL),
    (LIMITS, machine::BusyStatistics::ALL),
    (ENERGY, engine::EnergyStatistics::ALL),
    (ENERGY, engine::DramEnergyStatistics::ALL),
    (ENERGY, machine::LinkEnergyStatistics::ALL),
    (SCHEMES, memory::CommonCountersStatistics::ALL),
    (SCHEMES, memory::ShmStatistics::ALL),
    (SCHEMES, memory::SalusStatistics::ALL),
    (SCHEMES, host::CipherStatistics::ALL),
    (SCHEMES, host::LaegisStatistics::ALL),
    (SCHEMES, peer::OtpStatistics::ALL),
    (SCHEMES, context::GravitonStatistics::ALL),
];
