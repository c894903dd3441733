//! Finds the keys that were set, but cannot change the result of any scheme of a plan.

use crate::plan::{Family, PlanOf, admitted, keys_with};
use crate::registry::{BASELINE, BUNDLED, Registry, Stack};
use engine::config::{Config, ConfigError, Json, Key, KeyInfo, likeness};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Serialize)]
pub struct UnusedKey {
    key: String,
    /// Why it is unused, and what may have been meant.
    reason: String,
    /// The machine file or scheme file that sets it. Otherwise it is one of the request's settings.
    file: Option<String>,
    /// It only repeats a value that the results would record anyway.
    is_redundant: bool,
}

/// Keys that a run has, but reads only on a condition.
struct Rule {
    keys: &'static [&'static str],
    needs: &'static str,
    is_met: fn(&Run) -> bool,
}

/// One scheme, with the value of each key that it or the machine declares.
struct Run {
    stack: Stack,
    values: BTreeMap<&'static str, Json>,
}

/// How the source of a value starts if no paper or measurement gives it.
const OUR_SOURCES: [&str; 3] = ["assumed", "fitted", "our reading"];

/// Names at least this alike are offered in place of each other.
const LEAST_LIKENESS: f64 = 0.6;

#[rustfmt::skip]
const RULES: &[Rule] = &[
    Rule { keys: &["peer.bandwidth", "peer.latency", "peer.spread", "uvm.thrashing_threshold", "peer.blocks", "peer.pages", "pcie.shared", "threat.peer", "laegis.iv_bank"],
        needs: "several GPUs, as with gpus=4", is_met: Run::has_peers },
    Rule { keys: &["peer.blocks", "peer.pages"],
        needs: "peer.spread=true", is_met: |run| run.is("peer.spread", true) },
    Rule { keys: &["peer.pages"],
        needs: "uvm.manage_all=false", is_met: |run| !run.is("uvm.manage_all", true) },
    Rule { keys: &["peer.burst_window"],
        needs: "several GPUs, or a peer scheme", is_met: |run| run.has_peers() || run.stack.at("peer").is_some() },
    Rule { keys: &["peer.migration_threshold", "peer.migration", "peer.migration_latency"],
        needs: "several GPUs with peer.spread=true, uvm.faults=hardware or uvm.first_touch=remote", is_met: Run::counts_accesses },
    Rule { keys: &["vm.page_size"],
        needs: "a TLB, several GPUs or unified memory", is_met: |run| run.moves_pages() || !run.is("vm.tlb_entries", 0) },
    Rule { keys: &["vm.shared_tlb_entries", "vm.shared_tlb_latency", "vm.walk_latency", "vm.iommu"],
        needs: "vm.tlb_entries above 0", is_met: |run| !run.is("vm.tlb_entries", 0) },
    Rule { keys: &["vm.shared_tlb_latency"],
        needs: "vm.shared_tlb_entries above 0", is_met: |run| !run.is("vm.shared_tlb_entries", 0) },
    Rule { keys: &["uvm.batch_size", "uvm.prefetch_threshold", "uvm.entry_time", "uvm.preparation", "uvm.service_time", "uvm.batch_delay", "uvm.thrashing_threshold"],
        needs: "uvm.faults=driver", is_met: |run| run.is("uvm.faults", "driver") },
    Rule { keys: &["uvm.faults_per_sm"],
        needs: "cc.fault_time above 0, under a scheme such as cc", is_met: |run| run.reads("cc.fault_time") && !run.is("cc.fault_time", "0ps") },
    Rule { keys: &["repairs"],
        needs: "a scheme with a flaw that 'sealsim flaws' lists", is_met: Run::has_flaws },
    Rule { keys: &["pssm.free_moves", "pssm.dirty_tracking", "pssm.write_back_clean", "cxl.aes_rate"],
        needs: "cxl.enabled=true", is_met: |run| run.is("cxl.enabled", true) },
    Rule { keys: &["security.counter_cache", "security.counter_ways", "security.counter_format", "security.counters_per_block", "security.major_bits", "security.minor_bits", "security.counter_coverage", "security.tree"],
        needs: "security.cipher=counter", is_met: |run| !run.is("security.cipher", "xts") },
    Rule { keys: &["security.major_bits"],
        needs: "security.counter_format=split", is_met: |run| run.is("security.counter_format", "split") },
    Rule { keys: &["security.tree_cache", "security.tree_ways", "security.tree_arity", "security.tree_update"],
        needs: "a tree, as with security.tree=hash", is_met: Run::has_tree },
    Rule { keys: &["security.mac_bytes", "security.mac_coverage"],
        needs: "MACs, as with security.mac=blocks", is_met: Run::has_macs },
    Rule { keys: &["security.mac_cache", "security.mac_ways"],
        needs: "security.mac=blocks", is_met: |run| run.has_macs() && !run.is("security.mac", "ecc") },
    Rule { keys: &["security.mac_latency", "security.mac_width", "security.speculative"],
        needs: "MACs or a tree", is_met: |run| run.has_macs() || run.has_tree() },
    Rule { keys: &["security.metadata_block", "security.cache_line", "security.mshrs", "security.unified_cache", "security.addressing"],
        needs: "counters, or MACs in blocks", is_met: |run| !run.is("security.cipher", "xts") || run.is("security.mac", "blocks") },
    Rule { keys: &["security.mac_ways", "security.tree_ways"],
        needs: "security.unified_cache=false", is_met: |run| !run.is("security.unified_cache", true) },
    Rule { keys: &["salus.fetch_on_access"],
        needs: "salus.interleaving_friendly=true", is_met: |run| run.is("salus.interleaving_friendly", true) },
    Rule { keys: &["salus.cxl_minor_bits"],
        needs: "salus.collapsed_counters=true", is_met: |run| run.is("salus.collapsed_counters", true) },
    Rule { keys: &["cc.cipher", "cc.page_time", "cc.sync_time", "cc.copy_bandwidth", "cc.threads_bandwidth", "cc.threads_dispatch", "cc.engine_clock", "cc.engine_setup", "cc.gpu_bandwidth", "cc.gpu_latency", "cc.fault_time"],
        needs: "a scheme whose cryptography takes time, such as cc", is_met: |run| !run.has(&["cc-ideal"]) },
    Rule { keys: &["cc.page_time", "cc.copy_bandwidth"],
        needs: "cc.cipher=software", is_met: |run| run.is("cc.cipher", "software") },
    Rule { keys: &["cc.threads_bandwidth", "cc.threads_dispatch"],
        needs: "cc.cipher=threads", is_met: |run| run.is("cc.cipher", "threads") },
    Rule { keys: &["cc.engine_clock", "cc.engine_setup"],
        needs: "cc.cipher=engine", is_met: |run| run.is("cc.cipher", "engine") },
    Rule { keys: &["otp.batching"],
        needs: "a scheme other than otp-batched, which always batches", is_met: |run| !run.has(&["otp-batched"]) },
    Rule { keys: &["otp.batch_size"],
        needs: "otp-batched, or otp.batching=true", is_met: |run| run.has(&["otp-batched"]) || run.is("otp.batching", true) },
    Rule { keys: &["otp.ghash_latency"],
        needs: "a MAC for each message, as under otp-private", is_met: |run| !run.has(&["otp-batched"]) && !run.is("otp.batching", true) },
    Rule { keys: &["otp.keep_idle_weights"],
        needs: "repairs=false", is_met: |run| run.is("repairs", false) },
    Rule { keys: &["graviton.emulated_decrypt"],
        needs: "graviton.command_decryption=emulated", is_met: |run| run.is("graviton.command_decryption", "emulated") },
    Rule { keys: &["graviton.hardware_decrypt"],
        needs: "graviton.command_decryption=hardware", is_met: |run| run.is("graviton.command_decryption", "hardware") },
    Rule { keys: &["security.mac_cache", "security.mac_ways"],
        needs: "a scheme whose MACs do not travel with their data, such as anubis-strict", is_met: |run| !run.values.contains_key("anubis.tree") },
    Rule { keys: &["security.cache_tree_levels"],
        needs: "a lazy tree that is recoverable, as with anubis.tree=lazy-counters", is_met: Run::has_cache_tree },
    Rule { keys: &["security.pipelined"],
        needs: "a scheme with several MACs for each write, such as epd-eager", is_met: |run| !run.has(&["epd-lazy", "horus-slm", "horus-dlm"]) },
    Rule { keys: &["l2.prefetch_degree", "l2.prefetch_distance", "l2.prefetch_streams"],
        needs: "a prefetcher, as with l2.prefetcher=stream", is_met: |run| !run.is("l2.prefetcher", "none") },
    Rule { keys: &["l2.prefetch_distance", "l2.prefetch_streams"],
        needs: "l2.prefetcher=stream or stride", is_met: |run| !run.is("l2.prefetcher", "next-line") },
    Rule { keys: &["anubis.stop_loss"],
        needs: "anubis.recoverable=true", is_met: |run| run.is("anubis.recoverable", true) || run.is("anubis.tree", "lazy-counters") },
];

impl<F: Family> PlanOf<F> {
    /// A machine file may hold keys for its own main schemes, and a preset for any.
    pub(crate) fn unused_keys(&self) -> Result<Vec<UnusedKey>, ConfigError> {
        let run = |stack: Stack| Ok(Run { values: self.values(&stack)?, stack });
        let runs = self.compared().into_iter().map(run).collect::<Result<Vec<_>, _>>()?;
        let main = self.file.schemes.iter();
        let main: Vec<_> =
            main.flat_map(|name| self.registry.stack(name, &self.file.schemes_folder)).collect();
        let of_main: Vec<_> = keys_with::<F>(main.iter().flat_map(Stack::definitions)).collect();
        let mut unused = Vec::new();
        for (name, origin) in unread(&self.config, &runs) {
            let is_declared = runs.iter().any(|run| run.key::<F>(name).is_some());
            let file = (origin != Self::SETTINGS).then(|| origin.to_owned());
            let is_excused = file.is_some()
                && (origin.starts_with("preset ")
                    || is_declared
                    || of_main.iter().any(|key| key.name == name));
            if !is_excused {
                let is_redundant = is_declared && runs.iter().all(|run| self.repeats(name, run));
                unused.push(UnusedKey {
                    file,
                    is_redundant,
                    ..self.unused(&self.config, name, &runs)
                });
            }
        }
        for run in runs.chunks(1) {
            let values = run[0].stack.over(&Config::default());
            for (name, origin) in unread(&values, run).filter(|(_, it)| !it.starts_with(BUNDLED)) {
                unused.push(UnusedKey {
                    file: Some(origin.into()),
                    ..self.unused(&values, name, run)
                });
            }
        }
        Ok(unused)
    }

    /// The keys that a scheme's run reads, and whose values are our assumptions or fits.
    pub(crate) fn assumed_keys(&self, stack: &Stack) -> Result<Vec<KeyInfo>, ConfigError> {
        let run = Run { values: self.values(stack)?, stack: stack.clone() };
        let mut keys = self.describe(keys_with::<F>(stack.definitions()), self.config_of(stack))?;
        let is_ours = |source: &str| OUR_SOURCES.iter().any(|start| source.starts_with(start));
        keys.retain(|key| run.reads(key.name) && is_ours(&key.source));
        Ok(keys)
    }

    fn unused(&self, config: &Config, name: &str, runs: &[Run]) -> UnusedKey {
        let written = config.written_name(name);
        let reason = reason::<F>(&self.registry, name, written, runs);
        UnusedKey { key: written.into(), reason, file: None, is_redundant: false }
    }

    /// Whether the run would record the same value without the request's settings.
    fn repeats(&self, name: &str, run: &Run) -> bool {
        run.key::<F>(name).is_none_or(|key| {
            let value = |config: Config| key.describe(&config).ok().map(|info| info.value);
            value(run.stack.over(&self.file.config)) == value(self.whole_config(&run.stack))
        })
    }
}

/// The keys that no run reads, with their origins. A former name that sets several comes once,
/// and only if none of them is read.
fn unread<'a>(config: &'a Config, runs: &[Run]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let read = config.origins().filter(|(name, _)| runs.iter().any(|run| run.reads(name)));
    let mut seen: BTreeSet<_> = read.map(|(name, _)| config.written_name(name)).collect();
    config.origins().filter(move |(name, _)| seen.insert(config.written_name(name)))
}

impl Run {
    fn key<F: Family>(&self, name: &str) -> Option<&'static Key> {
        keys_with::<F>(self.stack.definitions()).find(|key| key.name == name)
    }

    fn reads(&self, key: &str) -> bool {
        self.values.contains_key(key) && self.unmet(key).is_none()
    }

    fn unmet(&self, key: &str) -> Option<&'static Rule> {
        RULES.iter().find(|rule| rule.keys.contains(&key) && !(rule.is_met)(self))
    }

    fn is(&self, key: &str, value: impl Into<Json>) -> bool {
        self.values.get(key) == Some(&value.into())
    }

    /// Whether it runs the code of one of these, under whatever name.
    fn has(&self, schemes: &[&str]) -> bool {
        self.stack.definitions().any(|part| schemes.contains(&part.name))
    }

    fn has_peers(&self) -> bool {
        !self.is("gpus", 1)
    }

    fn moves_pages(&self) -> bool {
        self.has_peers() || !self.is("uvm.faults", "none")
    }

    fn counts_accesses(&self) -> bool {
        self.has_peers() && self.is("peer.spread", true)
            || self.is("uvm.faults", "hardware")
            || self.is("uvm.first_touch", "remote")
    }

    fn has_tree(&self) -> bool {
        !(self.is("security.cipher", "xts") || self.is("security.tree", "none"))
    }

    fn has_macs(&self) -> bool {
        !self.is("security.mac", "none")
    }

    fn has_flaws(&self) -> bool {
        self.stack.protections().any(|part| match part.definition.name {
            "cc" | "cc-ideal" => false,
            "pssm" | "common-counters" | "shm" => self.is("cxl.enabled", true),
            _ => true,
        })
    }

    fn has_cache_tree(&self) -> bool {
        !(self.has(&["epd-lazy", "epd-eager", "horus-slm", "horus-dlm"])
            || self.is("anubis.tree", "eager-merkle")
            || self.is("anubis.recoverable", false))
    }
}

fn reason<F: Family>(registry: &Registry, key: &str, written: &str, runs: &[Run]) -> String {
    let chosen: Vec<_> = runs.iter().map(|run| run.stack.name.as_str()).collect();
    let chosen = match &chosen[..] {
        [BASELINE, others @ ..] if !others.is_empty() => others.join(", "),
        all => all.join(", "),
    };
    let declaring = runs.iter().filter(|run| run.values.contains_key(key));
    let rule = declaring.filter_map(|run| run.unmet(key)).next_back();
    let cause = match rule {
        Some(rule) => format!("it needs {}", rule.needs),
        None => {
            let owners = admitted::<F>(registry)
                .filter(|scheme| scheme.declared().any(|declared| declared.name == key));
            let owners: Vec<_> = owners.map(|scheme| scheme.name).collect();
            format!("it is a key of {}", owners.join(", "))
        }
    };
    let advice = match nearest::<F>(key, runs, rule.is_some()) {
        Some(other) => format!("; did you mean '{other}'?"),
        None if rule.is_some() => String::new(),
        None => "; 'sealsim show' lists a scheme's keys".into(),
    };
    format!("{written} changes nothing under {chosen}: {cause}{advice}")
}

/// A key that is read, and is named alike after its dot. A scheme's comes before the machine's.
fn nearest<F: Family>(key: &str, runs: &[Run], only_same: bool) -> Option<&'static str> {
    let tail = |name: &'_ str| name.rsplit('.').next().unwrap_or(name).to_owned();
    let of_machine: BTreeSet<_> = keys_with::<F>(std::iter::empty()).map(|key| key.name).collect();
    let read = runs.iter().flat_map(|run| run.values.keys().filter(|name| run.reads(name)));
    let scored = read.filter_map(|&name| {
        let is_schemes = !of_machine.contains(name);
        let least = if is_schemes && !only_same { LEAST_LIKENESS } else { 1.0 };
        let alike = likeness(&tail(key), &tail(name));
        (alike >= least).then(|| (name, f64::from(is_schemes) + alike + likeness(key, name) / 8.0))
    });
    scored.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rules_name_keys_that_exist() {
        let machines = gpu::KEYS.iter().chain(pmem::KEYS).chain(pmem::dram::KEYS);
        let all = machines
            .chain(crate::registry::BUILT_IN.iter().flat_map(|scheme| scheme.keys))
            .copied()
            .flatten();
        let known: BTreeSet<_> = all.map(|key| key.name).collect();
        for name in RULES.iter().flat_map(|rule| rule.keys) {
            assert!(known.contains(name), "{name}");
        }
    }
}
