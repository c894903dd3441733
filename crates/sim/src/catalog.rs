//! What there is to choose from, for `sealsim list` and `sealsim show`.

use crate::dram::DramPlan;
use crate::plan::{Family, PlanOf};
use crate::pmem::PmemPlan;
use crate::registry::{BUILT_IN, Registry, Scheme, Sources, check_distinct, is_machine_key};
use crate::relevance::UnusedKey;
use crate::{Error, Plan, Request};
use engine::Statistic;
use engine::config::{Json, KeyFile, KeyInfo, MachineFile};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;
use trace::{Header, Trace};

#[derive(Debug, Serialize)]
pub struct Catalog {
    machines: Vec<MachineInfo>,
    schemes: Vec<SchemeInfo>,
}

#[derive(Debug, Serialize)]
pub struct MachineInfo {
    name: String,
    summary: String,
    schemes: Vec<String>,
    keys: Vec<KeyInfo>,
}

#[derive(Debug, Serialize)]
pub struct SchemeInfo {
    name: String,
    summary: String,
    machine: &'static str,
    boundary: String,
    /// The code that it runs, which for a scheme file has another name.
    base: &'static str,
    keys: Vec<KeyInfo>,
    statistics: Vec<Statistic>,
}

/// What a name or a path stands for.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Item {
    Machine(MachineInfo),
    Scheme(SchemeInfo),
}

#[derive(Debug, Serialize)]
pub struct TraceSummary {
    hash: String,
    header: Header,
    launches: usize,
    /// Whether it holds times and not instructions, as those of format 1 do.
    is_timed: bool,
    uses_gpu: bool,
    warp_instructions: u64,
}

/// A checked request: the device that its programs see, and each run's whole configuration.
#[derive(Debug, Serialize)]
pub struct Resolved {
    device: Json,
    machine: String,
    baseline: String,
    configs: Vec<(String, BTreeMap<&'static str, Json>)>,
    /// The code that each scheme file runs.
    bases: BTreeMap<String, String>,
    /// Those that users' crates declare and sealsim does not.
    statistics: Vec<Statistic>,
    unused_keys: Vec<UnusedKey>,
    assumed_keys: BTreeMap<String, Vec<KeyInfo>>,
}

pub fn resolve(request: &Request) -> Result<Resolved, Error> {
    fn describe<F: Family>(plan: PlanOf<F>, device: Json) -> Result<Resolved, Error> {
        let configs =
            plan.compared().into_iter().map(|it| Ok((it.name.clone(), plan.values(&it)?)));
        let configs = configs.collect::<Result<_, Error>>()?;
        let bases = plan.compared().into_iter();
        let bases = bases.filter_map(|it| Some((it.name.clone(), it.base()?))).collect();
        let mut statistics = Vec::new();
        let known: Vec<_> = crate::statistics().into_iter().flat_map(|(_, group)| group).collect();
        for &statistic in
            plan.registry.definitions().flat_map(|it| it.statistics).copied().flatten()
        {
            if !known.contains(&&statistic) && !statistics.contains(&statistic) {
                statistics.push(statistic);
            }
        }
        let unused_keys = plan.unused_keys()?;
        let assumed =
            plan.compared().into_iter().map(|it| Ok((it.name.clone(), plan.assumed_keys(&it)?)));
        let assumed_keys = assumed.collect::<Result<_, Error>>()?;
        Ok(Resolved {
            device,
            machine: plan.machine,
            baseline: plan.baseline.name,
            configs,
            bases,
            statistics,
            unused_keys,
            assumed_keys,
        })
    }
    if PmemPlan::is_meant_by(request) {
        let plan = PmemPlan::new(request)?;
        let device = json!({"cpu_cores": plan.params.cpu.cores});
        return describe(plan, device);
    } else if DramPlan::is_meant_by(request) {
        let plan = DramPlan::new(request)?;
        let device = json!({"cpu_cores": plan.params.cpu.cores, "is_volatile": true});
        return describe(plan, device);
    }
    let plan = Plan::new(request)?;
    let mut device = json!(plan.profile());
    device["rates"] = json!(plan.params.rates());
    describe(plan, device)
}

pub fn catalog(presets: &Path) -> Result<Catalog, Error> {
    let request = Request { presets: presets.into(), ..Request::default() };
    let machines =
        KeyFile::names_in(presets).into_iter().map(|name| describe_machine(&name, &request));
    let registry = Registry::new(presets, &[]);
    let schemes = registry.names().map(|name| describe_scheme(registry.find(name, Path::new(""))?));
    let mut schemes = schemes.collect::<Result<Vec<_>, Error>>()?;
    schemes.sort_by_key(|scheme| BUILT_IN.iter().position(|it| it.boundary() == scheme.boundary));
    Ok(Catalog { machines: machines.collect::<Result<_, _>>()?, schemes })
}

/// Explains the request's one scheme. A file may be a machine instead, or both, as one that only
/// extends `salus` is.
pub fn describe(request: &Request) -> Result<Vec<Item>, Error> {
    let name = request.schemes.first().map_or("", String::as_str);
    let registry = request.registry();
    let schemes = registry.stack(name, &request.folder).map_err(Error::from).and_then(|stack| {
        stack.parts.into_iter().map(|part| describe_scheme(part).map(Item::Scheme)).collect()
    });
    let Ok(file) = KeyFile::read(name.as_ref(), name) else { return schemes };
    let is_machine = file.schemes.is_some()
        || file.config.origins().any(|(key, _)| is_machine_key(key))
        || registry.sources(name, &request.folder).is_err()
            && MachineFile::load(name, &request.presets).is_ok();
    match describe_machine(name, request) {
        Ok(machine) => {
            Ok([Item::Machine(machine)].into_iter().chain(schemes.unwrap_or_default()).collect())
        }
        Err(error) if is_machine => Err(error),
        Err(_) => schemes,
    }
}

fn describe_scheme(scheme: Scheme) -> Result<SchemeInfo, Error> {
    let Scheme { name, summary, definition, values, .. } = scheme;
    Ok(SchemeInfo {
        name,
        summary,
        machine: definition.machine,
        boundary: definition.boundary(),
        base: definition.name,
        statistics: definition.statistics.concat(),
        keys: definition.declared().map(|key| key.describe(&values)).collect::<Result<_, _>>()?,
    })
}

fn describe_machine(machine: &str, request: &Request) -> Result<MachineInfo, Error> {
    let MachineFile { name, description, schemes, .. } =
        MachineFile::load(machine, &request.presets)?;
    let request = Request { machine: Some(machine.into()), schemes: Vec::new(), ..request.clone() };
    let keys = if PmemPlan::is_meant_by(&request) {
        PmemPlan::new(&request)?.machine_keys()?
    } else if DramPlan::is_meant_by(&request) {
        DramPlan::new(&request)?.machine_keys()?
    } else {
        Plan::new(&request)?.machine_keys()?
    };
    Ok(MachineInfo { name, summary: description, schemes, keys })
}

/// The machine files, scheme files and crates that a request needs.
pub fn sources(request: &Request) -> Result<Sources, Error> {
    let registry = request.registry();
    let mut sources = Sources::default();
    for name in request.named() {
        sources.extend(registry.sources(name, &request.folder)?);
    }
    if let Some(machine) = &request.machine {
        let file = MachineFile::load(machine, &request.presets)?;
        // A plan reports what is wrong with these, if it uses them.
        let main =
            file.schemes.iter().flat_map(|name| registry.sources(name, &file.schemes_folder));
        main.for_each(|found| sources.extend(found));
        sources.files.extend(file.paths);
    }
    check_distinct(sources.crates.iter().map(|(name, folder)| (name.as_str(), folder.as_path())))?;
    Ok(sources)
}

/// Also checks all of the trace.
pub fn summarise_trace(path: &Path) -> Result<TraceSummary, Error> {
    let trace = Trace::open(path)?;
    trace.check_blocks()?;
    let is_timed = trace.launches().any(|launch| launch.code.is_none() && launch.model.is_none());
    let uses_gpu =
        trace.events.iter().any(|it| matches!(it, trace::HostEvent::CreateContext { .. }));
    Ok(TraceSummary {
        hash: format!("{:032x}", trace.hash),
        launches: trace.launches().count(),
        is_timed,
        uses_gpu,
        warp_instructions: trace
            .launches()
            .map(|launch| launch.warp_instructions)
            .fold(0, u64::saturating_add),
        header: trace.header,
    })
}
