//! Graviton. The `graviton` crate takes each call through the protocol, and this prices what it did.

mod costs;
mod kernels;

pub use costs::GravitonParams;

use super::{Context, Cost, Surroundings};
use crate::{GpuError, Scale};
use audit::Auditor;
use costs::{PARTS, Part};
use engine::config::{Config, ConfigError};
use engine::{StatisticName, Stats, statistics};
use graviton::{Api, Call, CopySuite, Options, Protection, Session, Step};
use kernels::{Kernel, Kernels};
use secure::{Repairs, StorageStatistics};
use trace::HostEvent;
use units::{Cycles, Frequency};

statistics! {
    pub struct GravitonStatistics {
        /// All that Graviton charges
        ADDED_CYCLES: Cycles = "graviton.added_cycles",
        /// The parts of what Graviton charges
        PART_CYCLES: Cycles = "graviton.{context,memory,command,copy}_cycles",
        /// The parts of what Graviton charges for copies
        COPY_CYCLES: Cycles = "graviton.{cpu,gpu}_{cipher,hash}_cycles",
        /// What Graviton charges and its parts, in seconds
        SECONDS: Seconds = "graviton.{added,context,memory,command,copy}_seconds",
        /// The parts of what Graviton charges for copies, in seconds
        COPY_SECONDS: Seconds = "graviton.{cpu,gpu}_{cipher,hash}_seconds",
        /// Commands to the command processor
        COMMANDS: Count = "graviton.ch_{create,destroy,pde,pte,measure}",
        /// Encrypted command groups
        COMMAND_GROUPS: Count = "graviton.command_groups",
        /// Encrypted copies
        SECURE_COPIES: Count = "graviton.secure_copies",
        /// The data of encrypted copies
        SECURE_COPY_BYTES: Bytes = "graviton.secure_copy_bytes",
        /// The ownership table
        PMM_BYTES: Bytes = "graviton.pmm_bytes",
        /// The hidden region that holds the ownership table
        HIDDEN_BYTES: Bytes = "graviton.hidden_bytes",
        /// The memory that the ownership table describes
        MEMORY_BYTES: Bytes = "graviton.memory_bytes",
    }
}

#[derive(Clone)]
pub struct Graviton {
    session: Session,
    options: Options,
    params: GravitonParams,
    kernels: Kernels,
    clock: Frequency,
    scale: Scale,
    gpus: u64,
    cycles: [u64; PARTS.len()],
    counts: [u64; COUNTS.len()],
}

const COUNTS: [&str; 8] = [
    "ch_create",
    "ch_destroy",
    "ch_pde",
    "ch_pte",
    "ch_measure",
    "command_groups",
    "secure_copies",
    "secure_copy_bytes",
];

impl Graviton {
    pub fn build<S>(
        config: &Config,
        surroundings: &Surroundings,
    ) -> Result<Box<dyn Context<S>>, ConfigError> {
        let options = Self::options(config, surroundings)?;
        let params = config.read()?;
        Ok(Box::new(Self {
            session: Session::new(options, surroundings.is_watched),
            options,
            kernels: Kernels::new(&params, surroundings),
            params,
            scale: surroundings.scale,
            clock: surroundings.clock,
            gpus: surroundings.gpus as u64,
            cycles: Default::default(),
            counts: Default::default(),
        }))
    }

    pub fn options(config: &Config, surroundings: &Surroundings) -> Result<Options, ConfigError> {
        let (GravitonParams { cipher, hash, .. }, Repairs { enabled }) =
            (config.read()?, config.read()?);
        Ok(Options {
            protection: if enabled { Protection::Repaired } else { Protection::Published },
            capacity: surroundings.capacity,
            suite: CopySuite { cipher, hash },
            copies: surroundings.covers_copies,
            seed: surroundings.seed,
        })
    }

    fn price(&mut self, call: &Call) -> Result<Vec<(Part, Cycles)>, GpuError> {
        let fixed = self.params.price(call).map(|(part, time)| (part, self.clock.cycles(time)));
        let mut parts = Vec::from_iter(fixed);
        let (Api::Copy { bytes } | Api::LoadModule { bytes }) = call.api else { return Ok(parts) };
        for (part, time) in self.params.on_cpu(bytes) {
            parts.push((part, self.clock.cycles(self.scale.time(time))));
        }
        parts.push((Part::GpuHash, self.kernels.time(Kernel::Hash, bytes)?));
        parts.push((Part::GpuCipher, self.kernels.time(Kernel::Cipher, bytes)?));
        if matches!(call.api, Api::LoadModule { .. }) {
            parts.iter_mut().for_each(|(part, _)| *part = Part::Context);
        }
        Ok(parts)
    }

    fn count(&mut self, name: &str, amount: u64) {
        let index = COUNTS.iter().position(|&known| known == name).expect("the name is listed");
        self.counts[index] += amount;
    }

    fn times(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let copy = self.cycles[Part::CpuCipher as usize..].iter().sum();
        let added = self.cycles.iter().sum();
        PARTS.into_iter().zip(self.cycles).chain([("copy", copy), ("added", added)])
    }

    fn pass_findings(&mut self, auditor: &mut Auditor) {
        self.session.take_findings().into_iter().for_each(|(kind, it)| auditor.report(kind, it));
    }
}

impl<S> Context<S> for Graviton {
    fn call(&mut self, event: &HostEvent, auditor: &mut Auditor) -> Result<Cost, GpuError> {
        let mut cost = Cost::default();
        for call in self.session.call(event)? {
            for (part, cycles) in self.price(&call)? {
                self.cycles[part as usize] += cycles.0;
                *(if matches!(part, Part::Command) { &mut cost.queued } else { &mut cost.host }) +=
                    cycles;
            }
            for step in call.steps {
                let name = match step {
                    Step::Create => "ch_create",
                    Step::Destroy => "ch_destroy",
                    Step::Pde(_) => "ch_pde",
                    Step::Pte(..) => "ch_pte",
                    Step::Measure => "ch_measure",
                    Step::Group => "command_groups",
                };
                self.count(name, 1);
            }
            if let Api::Copy { bytes } = call.api {
                self.count("secure_copies", 1);
                self.count("secure_copy_bytes", bytes);
            }
        }
        self.pass_findings(auditor);
        Ok(cost)
    }

    fn finish(&mut self, auditor: &mut Auditor) -> Result<(), GpuError> {
        self.session.finish()?;
        self.pass_findings(auditor);
        Ok(())
    }

    fn seals_copies(&self) -> bool {
        self.options.copies
    }

    fn protocol(&self) -> Option<Options> {
        Some(self.options)
    }

    fn report(&self, stats: &mut Stats) {
        for (name, count) in COUNTS.into_iter().zip(self.counts) {
            stats.add(statistic(name), count);
        }
        for (part, cycles) in self.times() {
            stats.add(statistic(&format!("{part}_cycles")), cycles);
        }
        stats.add(GravitonStatistics::PMM_BYTES, self.gpus * self.options.pmm_bytes());
        stats.add(GravitonStatistics::HIDDEN_BYTES, self.gpus * self.options.hidden_bytes());
        stats.add(GravitonStatistics::MEMORY_BYTES, self.gpus * self.options.capacity);
        stats.add(StorageStatistics::OFF_CHIP_BYTES, self.gpus * self.options.hidden_bytes());
    }

    fn conclude(&self, stats: &mut Stats) {
        for (part, _) in self.times() {
            let cycles = Cycles(stats.count(statistic(&format!("{part}_cycles"))));
            stats.set(statistic(&format!("{part}_seconds")), self.clock.seconds(cycles));
        }
    }
}

fn statistic(name: &str) -> StatisticName {
    StatisticName::among(GravitonStatistics::ALL, format!("graviton.{name}"))
}
