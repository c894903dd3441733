//! A module's code in the forms that programs give it, and its loading.

use crate::cubin::{self, INSTRUCTION_BYTES};
use crate::machine_code::{self, Source};
use crate::report::{asked, warn};
use crate::runtime::Runtime;
use crate::{fatbin, watch};
use ptx::Module;
use std::borrow::Cow;
use std::collections::HashMap;
use trace::{AllocKind, HostEvent};

pub enum Code {
    /// If files were compiled separately, only they hold its PTX.
    Fatbin {
        whole: Cow<'static, [u8]>,
        linked: Vec<&'static [u8]>,
    },
    Ptx(String),
    /// Machine code. With line information, it holds its PTX too.
    Cubin(Vec<u8>),
}

pub struct LoadedModule {
    pub ptx: Module,
    pub registers: HashMap<String, u32>,
    pub architecture: u32,
}

/// The oldest that CUDA 13 compiles for. Older devices run its code too.
const OLDEST_ARCHITECTURE: u32 = 75;
const DAMAGED: &str = "the program's embedded device code is damaged";

impl Code {
    /// From the contents of a file.
    pub fn of(bytes: &[u8]) -> Self {
        if fatbin::length(bytes).is_some() {
            Self::Fatbin { whole: bytes.to_vec().into(), linked: Vec::new() }
        } else if bytes.starts_with(&object::elf::ELFMAG) {
            Self::Cubin(bytes.into())
        } else {
            Self::Ptx(String::from_utf8_lossy(bytes).trim_end_matches('\0').into())
        }
    }

    /// The PTX that a device would run, and the machine code that was made from it.
    fn unpack(&self, capability: u32) -> Result<(Vec<Source>, Option<Vec<u8>>), &'static str> {
        let (text, cubin) = match self {
            Self::Ptx(text) => (Some(text.clone()), None),
            Self::Cubin(cubin) => (cubin::ptx(cubin), Some(cubin.clone())),
            Self::Fatbin { whole, linked } => {
                let files = if linked.is_empty() { &[&whole[..]][..] } else { linked };
                let mut sources = Vec::new();
                for file in files {
                    let source = choose_source(file, capability)?;
                    // It is NVIDIA's runtime library for kernels, whose work is done here.
                    sources.extend(source.filter(|it| !it.text.contains("__cuda_syscall_cnp")));
                }
                let cubin =
                    machine_code::embedded(&fatbin::images(whole).ok_or(DAMAGED)?, &sources);
                return Ok((sources, cubin));
            }
        };
        let source = |text: String| {
            let digits = machine_code::target(&text)
                .map(|it| it.trim_matches(|c: char| !c.is_ascii_digit()));
            let architecture = digits.and_then(|digits| digits.parse().ok()).unwrap_or(0);
            Source { text, architecture, next_architecture: None }
        };
        Ok((text.map(source).into_iter().collect(), cubin))
    }
}

impl Runtime {
    /// Gives nothing if it has no PTX.
    pub(crate) fn load(&mut self, index: usize) -> Result<Option<LoadedModule>, String> {
        let code = self.registry.modules.get(index).ok_or("a kernel has no module")?;
        let capability = self.settings.header.device.capability;
        let (sources, cubin) = code.unpack(capability)?;
        let Some(architecture) = sources.iter().map(|source| source.architecture as u32).max()
        else {
            return Ok(None);
        };
        if architecture > capability.max(OLDEST_ARCHITECTURE) {
            warn(format!(
                "the program was built for compute_{architecture}, which a real GPU with this \
                 machine's capability, {}.{}, could not run",
                capability / 10,
                capability % 10
            ));
        }
        let functions =
            machine_code::functions(cubin.as_deref(), &sources, self.settings.ptxas.as_deref());
        let texts: Vec<_> = sources.into_iter().map(|source| source.text).collect();

        // Debugging sections hold the source's path, which must not change what is timed.
        let lines = texts.iter().flat_map(|text| text.lines());
        let instructions = lines.filter(|line| line.ends_with(';')).count() as u64;
        self.record(HostEvent::LoadModule { bytes: instructions * INSTRUCTION_BYTES as u64 });
        let mut shared = Vec::new();
        let ptx = Module::load(&texts, |variable| {
            let key = (index, variable.name.to_owned());
            if let Some(&addr) = self.registry.managed.get(&key) {
                shared.push(addr);
                return Some(addr);
            }
            let kind = if variable.managed { AllocKind::Managed } else { AllocKind::Device };
            let addr = self.allocate(variable.bytes, variable.align, kind).ok()?;
            watch::as_device(|| self.arena.slice(addr, variable.bytes).fill(0));
            self.registry.managed.extend(variable.managed.then_some((key, addr)));
            Some(addr)
        });
        let mut ptx = ptx.map_err(|error| error.to_string())?;
        let mut registers = HashMap::new();
        for function in functions {
            ptx.set_spills(&function.name, function.spills);
            registers.insert(function.name, function.registers);
        }
        for value in ptx.initial_values() {
            let (addr, bytes) = value.map_err(|error| error.to_string())?;
            if !shared.contains(&addr) {
                let target = self.arena.slice(addr, bytes.len() as u64);
                watch::as_device(|| target.copy_from_slice(&bytes));
            }
        }
        Ok(Some(LoadedModule { ptx, registers, architecture }))
    }
}

/// The PTX that a device would run: the newest that is not newer than it, or else the oldest.
fn choose_source(fatbin: &[u8], capability: u32) -> Result<Option<Source>, &'static str> {
    let images = fatbin::images(fatbin).ok_or(DAMAGED)?;
    let mut sources: Vec<_> = images.iter().filter(|image| image.is_ptx).collect();
    sources.sort_by_key(|image| image.architecture);
    if sources.len() > 1 {
        asked(&["capability"]);
    }
    let suitable = sources.iter().rfind(|image| image.architecture <= capability.into());
    let Some(source) = suitable.or(sources.first()) else { return Ok(None) };
    let text = source.contents().ok_or(DAMAGED)?;
    let text = String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned();
    let newer = sources.iter().map(|image| image.architecture);
    let next_architecture = newer.filter(|&other| other > source.architecture).min();
    Ok(Some(Source { text, architecture: source.architecture, next_architecture }))
}
