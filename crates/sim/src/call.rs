//! The functions that depend on which schemes there are. Each takes JSON and gives JSON, so the
//! Python extension and a program with users' schemes answer alike.

use crate::dram::{self, DramPlan};
use crate::pmem::{self, CrashOptions, PmemPlan};
use crate::{AttackOptions, Definition, Error, Monitor, Plan, Request, catalog, cpu};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::Arc;
use trace::Trace;
use trace::pmem::PmemTrace;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Function {
    Resolve {},
    Describe {},
    /// With `hash`, refuses a file that now holds another trace.
    Run {
        verify: bool,
        hash: Option<String>,
    },
    /// For a GPU's trace that is still being written.
    Early {
        verify: bool,
    },
    Attack(AttackOptions),
    Crash(CrashOptions),
}

/// `text` is `[{FUNCTION: ARGUMENTS}, REQUEST]`. `crates` are the users' schemes that are linked in.
///
/// Nothing here is generic, so every machine is compiled once, with this library.
pub fn call(
    text: &str,
    trace: &Path,
    crates: &'static [Definition],
    monitor: &Monitor,
) -> Result<String, Error> {
    let (function, request) = serde_json::from_str(text)?;
    let request = &Request { crates, ..request };
    let gpu_trace = || Trace::open(trace).map(Arc::new);
    let pmem_trace = || PmemTrace::open(trace).map(Arc::new);
    let check = |expected: Option<String>, found: u128| match expected {
        Some(hash) if hash != format!("{found:032x}") => Err(Error::Replaced(trace.into())),
        _ => Ok(()),
    };
    match function {
        Function::Resolve {} => encode(catalog::resolve(request)?),
        Function::Describe {} => encode(catalog::describe(request)?),
        Function::Run { verify, hash } if PmemPlan::is_meant_by(request) => {
            let trace = pmem_trace()?;
            check(hash, trace.hash)?;
            encode(cpu::run(&PmemPlan::new(request)?, &trace, verify, monitor)?)
        }
        Function::Run { verify, hash } if DramPlan::is_meant_by(request) => {
            let trace = pmem_trace()?;
            check(hash, trace.hash)?;
            encode(cpu::run(&DramPlan::new(request)?, &trace, verify, monitor)?)
        }
        Function::Run { verify, hash } => {
            let trace = gpu_trace()?;
            check(hash, trace.hash)?;
            encode(crate::run(&Plan::new(request)?, &trace, verify, monitor)?)
        }
        Function::Early { verify } => {
            encode(crate::run_early(&Plan::new(request)?, trace, verify, monitor)?)
        }
        Function::Attack(options) if PmemPlan::is_meant_by(request) => {
            encode(pmem::attack(&PmemPlan::new(request)?, &pmem_trace()?, options, monitor)?)
        }
        Function::Attack(options) if DramPlan::is_meant_by(request) => {
            encode(dram::attack(&DramPlan::new(request)?, &pmem_trace()?, options, monitor)?)
        }
        Function::Attack(options) => {
            encode(crate::attack(&Plan::new(request)?, &gpu_trace()?, options, monitor)?)
        }
        Function::Crash(options) => {
            encode(pmem::crash(&PmemPlan::new(request)?, &pmem_trace()?, options, monitor)?)
        }
    }
}

fn encode(result: impl Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(&result)?)
}
