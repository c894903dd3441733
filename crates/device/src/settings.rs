//! The environment variables that configure the runtime.

use std::path::PathBuf;
use trace::{Header, Rates};

pub struct Settings {
    /// `SEALSIM_TRACE`: where to record. Without it, the program only runs.
    pub trace: Option<PathBuf>,
    /// `SEALSIM_HEADER`: the trace's header as JSON, which holds the device to present.
    pub header: Header,
    /// `SEALSIM_RATES`: as JSON, the rates from which events get their times.
    pub rates: Rates,
    /// `SEALSIM_PTXAS`: the assembler that tells a kernel's registers.
    pub ptxas: Option<PathBuf>,
    /// `SEALSIM_MAX_INSTRUCTIONS`: warp instructions without a block finishing.
    pub instruction_limit: u64,
    /// `SEALSIM_STRAY_LOADS`: 0 for none, and 1 for all.
    pub stray_loads: StrayLoads,
}

/// Which out-of-bounds loads give zero, unrecorded. The others stop the program.
#[derive(Clone, Copy)]
pub enum StrayLoads {
    None,
    AsOnGpu,
    All,
}

/// Seconds of execution here, and half a day in GPGPU-Sim.
const INSTRUCTION_LIMIT: u64 = 250_000_000;

impl Default for Settings {
    fn default() -> Self {
        let (trace, header, rates, ptxas) = Default::default();
        Self {
            trace,
            header,
            rates,
            ptxas,
            instruction_limit: INSTRUCTION_LIMIT,
            stray_loads: StrayLoads::AsOnGpu,
        }
    }
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        Ok(Self {
            trace: path("SEALSIM_TRACE"),
            header: parsed("SEALSIM_HEADER", |text| serde_json::from_str(text).ok())?
                .unwrap_or_default(),
            rates: parsed("SEALSIM_RATES", |text| serde_json::from_str(text).ok())?
                .unwrap_or_default(),
            ptxas: path("SEALSIM_PTXAS"),
            instruction_limit: parsed("SEALSIM_MAX_INSTRUCTIONS", |text| text.parse().ok())?
                .unwrap_or(INSTRUCTION_LIMIT),
            stray_loads: parsed("SEALSIM_STRAY_LOADS", |text| match text {
                "0" => Some(StrayLoads::None),
                "1" => Some(StrayLoads::All),
                _ => None,
            })?
            .unwrap_or(StrayLoads::AsOnGpu),
        })
    }
}

/// `SEALSIM_ERROR`: the file that takes a fatal message, in place of standard error.
pub fn error_file() -> Option<PathBuf> {
    path("SEALSIM_ERROR")
}

/// `SEALSIM_REPORT`: the file that takes warnings, and what the program asked about its device.
pub fn report_file() -> Option<PathBuf> {
    path("SEALSIM_REPORT")
}

fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from)
}

fn parsed<T>(name: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, String> {
    let Some(text) = std::env::var_os(name) else { return Ok(None) };
    let value = text.to_str().and_then(parse);
    value.map(Some).ok_or_else(|| format!("{name} has the unreadable value {text:?}"))
}
