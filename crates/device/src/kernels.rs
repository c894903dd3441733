//! The modules, kernels and variables that a program registers. Modules load on first use.

use crate::console::fatal;
use crate::error::{Error, Status};
use crate::modules::{Code, LoadedModule};
use crate::operators;
use crate::report::warn;
use crate::runtime::{DEVICE, Runtime};
use ptx::Program;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub struct Registry {
    pub(crate) modules: Vec<Code>,
    /// Each device has its own copy of a module, and so of its variables and kernels.
    loaded: HashMap<(u32, usize), Option<Arc<LoadedModule>>>,
    /// The module and the name of each kernel and variable, by its handle. In the runtime API, that
    /// is its stand-in on the host.
    symbols: HashMap<usize, (usize, String)>,
    /// The other way round. The driver API makes up its own.
    handles: HashMap<(usize, String), usize>,
    kernels: HashMap<(u32, usize), Arc<Kernel>>,
    /// Stand-ins for the kernels that are never run.
    opaque: HashMap<usize, Arc<Kernel>>,
    /// The addresses of the managed variables, which all devices share, by module and name.
    pub(crate) managed: HashMap<(usize, String), u64>,
}

pub struct Kernel {
    pub handle: usize,
    /// As the programmer wrote it.
    pub name: String,
    pub program: Program,
    /// The number of its code in the trace, once it has been launched.
    pub code: OnceLock<Option<u32>>,
    pub registers: u32,
    /// That of its PTX: 80 for `compute_80`.
    pub architecture: u32,
}

/// The most that lets a block of 1024 threads run twice on an SM.
const ASSUMED_REGISTERS: u32 = 32;
/// No function on the host lies this high.
const FIRST_HANDLE: usize = 1 << 60;

impl Kernel {
    pub fn has_ptx(&self) -> bool {
        !self.program.timings.instructions.is_empty()
    }
}

impl Registry {
    pub fn add_module(&mut self, code: Code) -> usize {
        self.modules.push(code);
        self.modules.len() - 1
    }

    pub fn add_symbol(&mut self, host: usize, module: usize, name: String) {
        self.handles.entry((module, name.clone())).or_insert(host);
        self.symbols.insert(host, (module, name));
    }

    /// For a name that the module may not have.
    pub fn handle(&mut self, module: usize, name: String) -> Status<usize> {
        self.modules.get(module).ok_or(Error::InvalidResourceHandle)?;
        let new = FIRST_HANDLE + self.handles.len();
        let handle = *self.handles.entry((module, name.clone())).or_insert(new);
        self.add_symbol(handle, module, name);
        Ok(handle)
    }

    /// The handle of the first symbol whose name passes a test.
    pub fn find(&self, is_meant: impl Fn(&str) -> bool) -> Option<usize> {
        let found = self.symbols.iter().filter(|(_, (_, name))| is_meant(name));
        found.min_by_key(|&(_, &(module, _))| module).map(|(&handle, _)| handle)
    }

    pub fn module_of(&self, handle: usize) -> Status<usize> {
        Ok(self.symbols.get(&handle).ok_or(Error::InvalidResourceHandle)?.0)
    }

    pub fn unload(&mut self, device: u32) {
        self.loaded.retain(|key, _| key.0 != device);
        self.kernels.retain(|key, _| key.0 != device);
    }
}

impl Runtime {
    /// Within an operator, no module is loaded.
    pub fn kernel(&mut self, handle: usize) -> Status<Arc<Kernel>> {
        if let Some(kernel) = self.registry.kernels.get(&(DEVICE.get(), handle)) {
            return Ok(kernel.clone());
        }
        let &(index, _) = self.registry.symbols.get(&handle).ok_or(Error::InvalidDeviceFunction)?;
        let module = if operators::is_active() { None } else { self.module(index) };
        let Registry { symbols, opaque, .. } = &mut self.registry;
        let symbol = &symbols[&handle].1;
        let kernel = |program, registers, architecture| {
            let name = trace::kernel_name(symbol);
            Arc::new(Kernel {
                handle,
                name,
                program,
                code: OnceLock::new(),
                registers,
                architecture,
            })
        };
        let Some(module) = module else {
            let capability = self.settings.header.device.capability;
            let stand_in = || kernel(Program::default(), ASSUMED_REGISTERS, capability);
            return Ok(opaque.entry(handle).or_insert_with(stand_in).clone());
        };
        let program = module.ptx.kernel(symbol).ok_or(Error::InvalidDeviceFunction)?;
        let registers = module.registers.get(symbol).copied();
        let kernel = kernel(program, registers.unwrap_or(ASSUMED_REGISTERS), module.architecture);
        if registers.is_none() && self.settings.trace.is_some() {
            let name = &kernel.name;
            warn(format!("ptxas gave no register count for {name}; assuming {ASSUMED_REGISTERS}"));
        }
        self.registry.kernels.insert((DEVICE.get(), handle), kernel.clone());
        Ok(kernel)
    }

    /// By its name in PTX.
    pub(crate) fn kernel_named(&mut self, module: usize, name: String) -> Status<Arc<Kernel>> {
        let handle = self.registry.handle(module, name)?;
        self.kernel(handle)
    }

    pub(crate) fn module_holding(&mut self, kernel: &Kernel) -> Option<Arc<LoadedModule>> {
        self.module(self.registry.module_of(kernel.handle).ok()?)
    }

    /// The address and the length of a `__device__`, `__constant__` or `__managed__` variable.
    pub fn variable(&mut self, handle: usize) -> Status<(u64, u64)> {
        let (index, name) = self.registry.symbols.get(&handle).ok_or(Error::InvalidSymbol)?.clone();
        if operators::interrupt() {
            return Err(Error::NotSupported);
        }
        let module = self.module(index).unwrap_or_else(|| self.lacks_ptx(&name, handle));
        let addr = module.ptx.address_of(&name);
        let found = addr.and_then(|addr| Some((addr, *self.heap.allocations.get(&addr)?)));
        found.ok_or(Error::InvalidSymbol)
    }

    pub(crate) fn lacks_ptx(&self, name: &str, handle: usize) -> ! {
        let code = self.registry.symbols.get(&handle).map(|it| &self.registry.modules[it.0]);
        fatal(match code {
            Some(Code::Cubin(_)) => format!(
                "{name} is machine code with no PTX; compile it with line information, or load its PTX"
            ),
            _ if self.is_scripted => format!(
                "{name} is machine code with no PTX, outside the PyTorch operators that sealsim models"
            ),
            _ => "the program holds no PTX; rebuild it with 'sealsim cc'".into(),
        })
    }

    fn module(&mut self, index: usize) -> Option<Arc<LoadedModule>> {
        let key = (DEVICE.get(), index);
        if !self.registry.loaded.contains_key(&key) {
            let module = self.load(index).unwrap_or_else(|problem| fatal(problem));
            self.registry.loaded.insert(key, module.map(Arc::new));
        }
        self.registry.loaded[&key].clone()
    }
}
