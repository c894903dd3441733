//! The wires: PCIe to each GPU, and a port from each GPU to a switch that joins them.

use crate::GpuConfig;
use crate::event::Event;
use engine::{Engine, Planner, Resource, Stats, Task, statistics};
use units::{Cycles, Node, Route};

statistics! {
    pub struct LinkStatistics {
        /// The traffic of PCIe, or of the peer links
        BYTES: Bytes = "{pcie,peer}.bytes",
        /// The part of those links' traffic that exists only for protection
        SECURITY_BYTES: Bytes = "{pcie,peer}.security_bytes",
    }
}

#[derive(Clone, Debug)]
pub struct Links {
    /// For each GPU: towards it, and from it.
    pcie: Vec<[Resource; 2]>,
    ports: Vec<[Resource; 2]>,
    /// For PCIe and for the ports.
    rates: [f64; 2],
    /// As many bytes as PCIe could carry while a transfer is set up.
    setup_bytes: u32,
    traffic: [Traffic; 2],
}

#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    bytes: u64,
    security_bytes: u64,
}

impl Links {
    pub fn new(config: &GpuConfig, engine: &mut Engine<Event>) -> Self {
        let params = &config.links;
        let rates =
            [params.pcie_bandwidth, params.peer_bandwidth].map(|b| config.bytes_per_cycle(b));
        let mut links = |names: [_; 2], count, rate, latency| -> Vec<_> {
            (0..count)
                .map(|_| names.map(|name| engine.add_resource(name, rate, config.cycles(latency))))
                .collect()
        };
        let buses = if params.pcie_shared { 1 } else { config.gpus() };
        Self {
            pcie: links(["pcie_to_gpu", "pcie_to_host"], buses, rates[0], params.pcie_latency),
            ports: links(["peer_link"; 2], config.gpus(), rates[1], params.peer_latency),
            rates,
            setup_bytes: (config.cycles(params.pcie_setup).0 as f64 * rates[0]) as u32,
            traffic: Default::default(),
        }
    }

    /// Ends when the last byte has arrived. A route delivers in order.
    #[inline]
    pub fn send(
        &mut self,
        engine: &mut Engine<Event>,
        route: Route,
        plain_bytes: u32,
        security_bytes: u32,
        after: Task,
    ) -> Task {
        let (bytes, traffic) = (plain_bytes + security_bytes, &mut self.traffic[kind(route)]);
        traffic.bytes += u64::from(bytes);
        traffic.security_bytes += u64::from(security_bytes);
        match (route.from.as_gpu(), route.to.as_gpu()) {
            (Some(from), Some(to)) => {
                // The switch cuts through, so the two ports work at the same time.
                let left = engine.occupy(self.ports[from][1], bytes, after);
                let came = engine.occupy(self.ports[to][0], bytes, after);
                engine.both(left, came)
            }
            _ => engine.occupy(self.pcie_of(route), bytes, after),
        }
    }

    /// Holds PCIe for the start of a copy engine's transfer. That is no traffic.
    #[inline]
    pub fn set_up_transfer(&self, engine: &mut Engine<Event>, route: Route, after: Task) -> Task {
        match route.is_pcie() && self.setup_bytes > 0 {
            true => engine.occupy(self.pcie_of(route), self.setup_bytes, after),
            false => Task::DONE,
        }
    }

    #[inline]
    fn pcie_of(&self, route: Route) -> Resource {
        let gpu = route.from.as_gpu().or(route.to.as_gpu()).unwrap_or(0);
        self.pcie[gpu % self.pcie.len()][usize::from(route.to == Node::CPU)]
    }

    /// How long some bytes hold a route.
    #[inline]
    pub fn duration(&self, route: Route, bytes: u32) -> Cycles {
        Cycles((f64::from(bytes) / self.rates[kind(route)]) as u64)
    }

    /// All bytes on all links, and those of them that exist only for protection.
    pub fn bytes(&self) -> (u64, u64) {
        let [pcie, peer] = self.traffic;
        (pcie.bytes + peer.bytes, pcie.security_bytes + peer.security_bytes)
    }

    /// How long the links towards the GPUs have been in use.
    pub fn pcie_busy(&self, engine: &Engine<Event>) -> u64 {
        self.pcie.iter().map(|link| engine.busy_time(link[0]).0).sum()
    }

    pub fn report(&self, stats: &mut Stats) {
        let names = ["pcie", "peer"].into_iter().take(self.ports.len());
        for (name, traffic) in names.zip(self.traffic) {
            stats.add(LinkStatistics::BYTES.of([name]), traffic.bytes);
            stats.add(LinkStatistics::SECURITY_BYTES.of([name]), traffic.security_bytes);
        }
    }
}

#[inline]
fn kind(route: Route) -> usize {
    usize::from(!route.is_pcie())
}
