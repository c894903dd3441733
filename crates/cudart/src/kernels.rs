//! The modules, kernels and variables that a program registers. Modules load on first use.

use crate::console::{fatal, warn};
use crate::error::{Error, Status};
use crate::runtime::{DEVICE, Runtime};
use crate::{cubin, fatbin, watch};
use ptx::{Module, Program};
use std::collections::HashMap;
use std::sync::Arc;
use trace::{AllocKind, HostEvent};

#[derive(Default)]
pub struct Registry {
    fatbins: Vec<Fatbins>,
    /// Each device has its own copy of a module, and so of its variables and kernels.
    loaded: HashMap<(u32, usize), Arc<LoadedModule>>,
    /// The module and the name of each kernel and variable, by its stand-in on the host.
    symbols: HashMap<usize, (usize, String)>,
    kernels: HashMap<(u32, usize), Arc<Kernel>>,
    /// The addresses of the managed variables, which all devices share, by module and name.
    managed: HashMap<(usize, String), u64>,
}

/// A module's code. If files were compiled separately, only they hold its PTX.
#[derive(Clone)]
pub struct Fatbins {
    pub whole: &'static [u8],
    pub linked: Vec<&'static [u8]>,
}

pub struct Kernel {
    /// As the programmer wrote it.
    pub name: String,
    pub program: Program,
    pub registers: u32,
}

struct LoadedModule {
    ptx: Module,
    registers: HashMap<String, u32>,
}

/// The most that lets a block of 1024 threads run twice on an SM.
const ASSUMED_REGISTERS: u32 = 32;

impl Registry {
    pub fn add_module(&mut self, fatbins: Fatbins) -> usize {
        self.fatbins.push(fatbins);
        self.fatbins.len() - 1
    }

    pub fn add_symbol(&mut self, host: usize, module: usize, name: String) {
        self.symbols.insert(host, (module, name));
    }

    pub fn unload(&mut self, device: u32) {
        self.loaded.retain(|key, _| key.0 != device);
        self.kernels.retain(|key, _| key.0 != device);
    }
}

impl Runtime {
    pub fn kernel(&mut self, host: usize) -> Status<Arc<Kernel>> {
        if let Some(kernel) = self.registry.kernels.get(&(DEVICE.get(), host)) {
            return Ok(kernel.clone());
        }
        let (module, symbol) = self.symbol(host).ok_or(Error::InvalidDeviceFunction)?;
        let program = module.ptx.kernel(&symbol).ok_or(Error::InvalidDeviceFunction)?;
        let name = trace::kernel_name(&symbol);
        let registers = module.registers.get(&symbol).copied().unwrap_or_else(|| {
            if self.settings.trace.is_some() {
                warn(format!(
                    "ptxas gave no register count for {name}; assuming {ASSUMED_REGISTERS}"
                ));
            }
            ASSUMED_REGISTERS
        });
        let kernel = Arc::new(Kernel { name, program, registers });
        self.registry.kernels.insert((DEVICE.get(), host), kernel.clone());
        Ok(kernel)
    }

    /// The address and the length of a `__device__`, `__constant__` or `__managed__` variable.
    pub fn variable(&mut self, host: usize) -> Status<(u64, u64)> {
        let addr = self.symbol(host).and_then(|(module, name)| module.ptx.address_of(&name));
        let found = addr.and_then(|addr| Some((addr, *self.heap.allocations.get(&addr)?)));
        found.ok_or(Error::InvalidSymbol)
    }

    fn symbol(&mut self, host: usize) -> Option<(Arc<LoadedModule>, String)> {
        let (index, name) = self.registry.symbols.get(&host)?.clone();
        let key = (DEVICE.get(), index);
        if !self.registry.loaded.contains_key(&key) {
            let module = self.load(index).unwrap_or_else(|problem| fatal(problem));
            self.registry.loaded.insert(key, module.into());
        }
        Some((self.registry.loaded[&key].clone(), name))
    }

    fn load(&mut self, index: usize) -> Result<LoadedModule, String> {
        let fatbins = self.registry.fatbins.get(index).ok_or("a kernel has no module")?.clone();
        let files = if fatbins.linked.is_empty() { vec![fatbins.whole] } else { fatbins.linked };
        let damaged = "the program's embedded device code is damaged";
        let mut texts = Vec::new();
        for file in files {
            let images = fatbin::images(file).ok_or(damaged)?;
            let sources = images.iter().filter(|image| image.is_ptx);
            if let Some(source) = sources.min_by_key(|image| image.architecture) {
                let text = source.contents().ok_or(damaged)?;
                texts.push(String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned());
            }
        }
        if texts.is_empty() {
            return Err("the program holds no PTX; rebuild it with 'sealsim cc'".into());
        }
        let images = fatbin::images(fatbins.whole).ok_or(damaged)?;
        let embedded =
            images.iter().find(|image| !image.is_ptx && image.architecture == cubin::ARCHITECTURE);
        let registers = match (embedded.and_then(fatbin::Image::contents), &self.settings.ptxas) {
            (Some(code), _) => cubin::register_counts(&code).unwrap_or_default(),
            (_, Some(ptxas)) => {
                let codes =
                    texts.iter().filter_map(|text| cubin::assemble(ptxas, text, texts.len() > 1));
                codes.filter_map(|code| cubin::register_counts(&code)).flatten().collect()
            }
            _ => HashMap::new(),
        };

        // Debugging sections hold the source's path, which must not change what is timed.
        let lines = texts.iter().flat_map(|text| text.lines());
        let instructions = lines.filter(|line| line.ends_with(';')).count() as u64;
        self.record(HostEvent::LoadModule { bytes: instructions * INSTRUCTION_BYTES });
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
        let ptx = ptx.map_err(|error| error.to_string())?;
        for value in ptx.initial_values() {
            let (addr, bytes) = value.map_err(|error| error.to_string())?;
            if !shared.contains(&addr) {
                let target = self.arena.slice(addr, bytes.len() as u64);
                watch::as_device(|| target.copy_from_slice(&bytes));
            }
        }
        Ok(LoadedModule { ptx, registers })
    }
}

/// The size of a machine instruction since Volta.
const INSTRUCTION_BYTES: u64 = 16;
