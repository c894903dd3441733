//! The energy of the GPUs' memories, links and protection.

use crate::GpuConfig;
use crate::chip::Chip;
use crate::peer::LinkStatistics;
use engine::{DramEnergyStatistics, EnergyStatistics, Stats, statistics};
use secure::{Class, MetadataStatistics, Suite};
use units::{ChannelId, SECTOR};

statistics! {
    pub struct LinkEnergyStatistics {
        /// Moving bits over PCIe, the peer links and CXL
        JOULES: Joules = "energy.link_joules",
    }
}

/// Adds the events that cost energy, from the start of the run until now.
pub fn count<S: Suite>(chip: &Chip<S>, stats: &mut Stats) {
    for (memory, channels) in chip.backing.layout.memories() {
        let bytes = chip.backing.off_chip.traffic.bytes(channels.clone(), &Class::ALL);
        let rows = channels.map(|channel| chip.engine.activations(ChannelId(channel as u16)));
        stats.add(DramEnergyStatistics::BYTES.of([memory]), bytes.iter().sum());
        stats.add(DramEnergyStatistics::ACTIVATIONS.of([memory]), rows.sum());
    }
    // A copy engine's cipher is AES-GCM, which does both.
    let both = chip.engine.bytes_through("gpu_cipher");
    for (engine, resource) in [("aes", "aes_engine"), ("mac", "mac_engine")] {
        let bytes = chip.engine.bytes_through(resource) + both;
        stats.add(EnergyStatistics::ENGINE_BYTES.of([engine]), bytes);
    }
}

/// Prices the events that were counted.
pub fn conclude(config: &GpuConfig, stats: &mut Stats) {
    let costs = &config.energy;
    let sent =
        stats.total(LinkStatistics::BYTES) + stats.count(DramEnergyStatistics::BYTES.of(["cxl"]));
    let links = (LinkEnergyStatistics::JOULES.into(), costs.link.joules(8 * sent));
    let cache_bytes = stats.total(MetadataStatistics::CACHE) * SECTOR;
    let parts = costs.dram.parts(config.dram.row, stats).into_iter().chain([links]);
    config.protection_energy.conclude(cache_bytes, parts, stats);
}
