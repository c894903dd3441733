//! Graviton. The `graviton` crate takes each call through the protocol, and this prices what it did.

mod costs;

pub use costs::GravitonParams;

use super::{Context, Cost, Surroundings};
use crate::GpuError;
use audit::Auditor;
use costs::{PARTS, Part};
use engine::Stats;
use engine::config::{Config, ConfigError};
use graviton::{Alarm, Api, CopySuite, Options, Protection, Session, Step};
use secure::Repairs;
use trace::HostEvent;
use units::{Cycles, Frequency};

#[derive(Clone)]
pub struct Graviton {
    session: Session,
    options: Options,
    params: GravitonParams,
    clock: Frequency,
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
        Ok(Box::new(Self {
            session: Session::new(options, surroundings.is_watched),
            options,
            params: config.read()?,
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

    fn count(&mut self, name: &str, amount: u64) {
        let index = COUNTS.iter().position(|&known| known == name).expect("the name is listed");
        self.counts[index] += amount;
    }

    fn pass_findings(&mut self, auditor: &mut Auditor) {
        self.session.take_findings().into_iter().for_each(|(kind, it)| auditor.report(kind, it));
    }
}

impl<S> Context<S> for Graviton {
    fn call(&mut self, event: &HostEvent, auditor: &mut Auditor) -> Result<Cost, GpuError> {
        let mut cost = Cost::default();
        for call in self.session.call(event)? {
            self.params.price(&call, |part, time| {
                let cycles = self.clock.cycles(time);
                self.cycles[part as usize] += cycles.0;
                *(if matches!(part, Part::Command) { &mut cost.queued } else { &mut cost.host }) +=
                    cycles;
            });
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

    fn report(&self, stats: &mut Stats) {
        for (name, count) in COUNTS.into_iter().zip(self.counts) {
            stats.add(format!("graviton.{name}"), count);
        }
        stats.add("graviton.pmm_bytes", self.gpus * self.options.pmm_bytes());
        stats.add("graviton.hidden_bytes", self.gpus * self.options.hidden_bytes());
        stats.add("graviton.memory_bytes", self.gpus * self.options.capacity);
        stats.add("security.off_chip_bytes", self.gpus * self.options.hidden_bytes());
    }

    fn times(&self) -> Vec<(String, Cycles)> {
        let copy = self.cycles[Part::CpuCipher as usize..].iter().sum();
        let parts = PARTS.into_iter().zip(self.cycles).chain([("copy", copy)]);
        let parts = parts.chain([("added", self.cycles.iter().sum())]);
        parts.map(|(name, cycles)| (format!("graviton.{name}"), Cycles(cycles))).collect()
    }
}

/// With an honest driver, only a lack of memory stops the runtime.
impl From<Alarm> for GpuError {
    fn from(alarm: Alarm) -> Self {
        Self::Replay(format!(
            "the program's context failed: {alarm}. Its objects take whole pages, and share memory \
             with page tables and Graviton's hidden region; raise dram.capacity, or cxl.capacity"
        ))
    }
}
