use crate::syntax::{self, Operand, Source, Statement, Variable};
use crate::types::{StateSpace, window};
use crate::{Program, PtxError, Spill, lower};
use rustc_hash::FxHashMap;

/// One or more PTX files, with the addresses of its global and constant variables.
#[derive(Debug)]
pub struct Module {
    pub(crate) source: Source,
    pub(crate) functions: FxHashMap<String, usize>,
    /// By the function whose machine code holds them.
    pub(crate) spills: FxHashMap<usize, Vec<Spill>>,
    addresses: FxHashMap<String, u64>,
}

/// A variable for which the runtime must find memory.
#[derive(Clone, Copy, Debug)]
pub struct GlobalVariable<'a> {
    pub name: &'a str,
    pub bytes: u64,
    pub align: u64,
    pub managed: bool,
}

impl Module {
    /// Parses and links `files`. `allocate` gives each global or constant variable zeroed memory.
    pub fn load(
        files: &[impl AsRef<str>],
        mut allocate: impl FnMut(GlobalVariable<'_>) -> Option<u64>,
    ) -> Result<Self, PtxError> {
        let files = files.iter().map(|text| syntax::parse(text.as_ref()));
        let source = syntax::link(files.collect::<Result<_, _>>()?);
        let mut addresses = FxHashMap::default();
        for variable in globals(&source) {
            let &Variable { ref name, bytes, align, managed, line, .. } = variable;
            let address = allocate(GlobalVariable { name, bytes, align, managed });
            let problem = || format!("{name} ({bytes} bytes) does not fit in device memory");
            addresses.insert(
                name.clone(),
                address.ok_or_else(|| PtxError { line, problem: problem() })?,
            );
        }
        let names = source.functions.iter().map(|function| function.name.clone());
        Ok(Self {
            functions: names.zip(0..).collect(),
            source,
            spills: FxHashMap::default(),
            addresses,
        })
    }

    /// The address and first bytes of each variable that has an initialiser.
    pub fn initial_values(&self) -> impl Iterator<Item = Result<(u64, Vec<u8>), PtxError>> {
        globals(&self.source).filter(|variable| !variable.initialiser.is_empty()).map(|variable| {
            let problem = format!("the initialiser of {} is not supported", variable.name);
            let bytes = self.initial_value(variable);
            let bytes = bytes.ok_or(PtxError { line: variable.line, problem })?;
            Ok((self.addresses[&variable.name], bytes))
        })
    }

    /// The address of a global or constant variable, or of a function.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let function = || self.functions.get(name).map(|&index| window::CODE + index as u64);
        self.addresses.get(name).copied().or_else(function)
    }

    /// The name of the kernel with this address, and the bytes of its parameters.
    pub fn kernel_at(&self, address: u64) -> Option<(&str, u64)> {
        let index = usize::try_from(address.checked_sub(window::CODE)?).ok()?;
        let kernel = self.source.functions.get(index).filter(|function| function.is_kernel)?;
        let append = |end: u64, it: &Variable| end.next_multiple_of(it.align) + it.bytes;
        Some((&kernel.name, kernel.parameters.iter().fold(0, append)))
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        let kernels = self.source.functions.iter().filter(|function| function.is_kernel);
        kernels.map(|kernel| kernel.name.as_str())
    }

    /// Takes what the assembler spilled in its code for one kernel or device function.
    pub fn set_spills(&mut self, function: &str, spills: Vec<Spill>) {
        self.spills.extend(self.functions.get(function).map(|&index| (index, spills)));
    }

    /// Prepares a kernel, and all that it may call, for execution.
    pub fn kernel(&self, name: &str) -> Option<Program> {
        let index = *self.functions.get(name)?;
        self.source.functions[index].is_kernel.then(|| lower::kernel(self, index))
    }

    fn initial_value(&self, variable: &Variable) -> Option<Vec<u8>> {
        let ty = variable.ty?;
        let mut bytes = Vec::new();
        for item in &variable.initialiser {
            let value = match item {
                Operand::Byte(shift, inner) => self.symbol(inner).or(inner.literal(ty))? >> shift,
                _ => self.symbol(item).or(item.literal(ty))?,
            };
            bytes.extend(&value.to_le_bytes()[..ty.bytes() as usize]);
        }
        Some(bytes)
    }

    fn symbol(&self, operand: &Operand) -> Option<u64> {
        let (Operand::Name(name, offset) | Operand::Generic(name, offset)) = operand else {
            return None;
        };
        Some(self.address_of(name)?.wrapping_add_signed(*offset))
    }
}

fn globals(source: &Source) -> impl Iterator<Item = &Variable> {
    let statements = source.functions.iter().flat_map(|function| &function.body);
    let nested = statements.filter_map(|statement| match statement {
        Statement::Declare(variable) => Some(variable),
        _ => None,
    });
    let all = source.variables.iter().chain(nested);
    all.filter(|variable| matches!(variable.space, Some(StateSpace::Global | StateSpace::Constant)))
}
