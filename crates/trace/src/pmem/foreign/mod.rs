//! Imports the traces of ChampSim and Ramulator. `docs/compatibility.md` says what each becomes.

mod champsim;
mod dependences;
mod input;
mod output;
mod ramulator;
#[cfg(test)]
mod tests;

use super::{PmemHeader, PmemWriter};
use crate::TraceError;
use input::Input;
use output::Output;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Champsim,
    /// ChampSim's longer record, for SPARC.
    Cloudsuite,
    /// Also that of Ramulator 2's SimpleO3.
    RamulatorCpu,
    RamulatorMemory,
    RamulatorLoadStore,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Options {
    pub format: Format,
    /// For the header.
    pub tools: BTreeMap<String, String>,
    /// What follows this many is not read.
    pub max_instructions: Option<u64>,
}

/// `stop` is asked now and then whether to give up.
pub fn import(
    source: &Path,
    target: &Path,
    options: &Options,
    stop: &mut dyn FnMut() -> bool,
) -> Result<(), TraceError> {
    let dependences = matches!(options.format, Format::Champsim | Format::Cloudsuite);
    let header = PmemHeader { tools: options.tools.clone(), dependences, ..PmemHeader::default() };
    let ratio = if dependences { champsim::MOST_RATIO } else { ramulator::MOST_RATIO };
    let input = Input::open(source, ratio, options.max_instructions, stop)
        .map_err(|error| TraceError::new(source, error))?;
    let mut output = Output::new(PmemWriter::create(target, &header)?, options.max_instructions);
    match options.format {
        Format::Champsim => champsim::copy(source, input, champsim::STANDARD, &mut output),
        Format::Cloudsuite => champsim::copy(source, input, champsim::CLOUDSUITE, &mut output),
        Format::RamulatorCpu => ramulator::copy(source, input, ramulator::CPU, &mut output),
        Format::RamulatorMemory => ramulator::copy(source, input, ramulator::MEMORY, &mut output),
        Format::RamulatorLoadStore => {
            ramulator::copy(source, input, ramulator::LOAD_STORE, &mut output)
        }
    }?;
    if output.instructions() == 0 {
        return Err(TraceError::new(source, "this trace holds no instructions"));
    }
    output.finish()
}
