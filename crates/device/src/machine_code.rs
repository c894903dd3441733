//! Finds a module's machine code, or assembles it. It is never run, but only it tells how many
//! registers a kernel has, and what it spills.

use crate::cubin::{self, Cubin};
use crate::fatbin::Image;
use crate::report::warn;
use crate::spills;
use ptx::Spill;
use std::path::Path;
use std::process::Command;

/// One file's PTX.
pub struct Source {
    pub text: String,
    pub architecture: u64,
    /// From this architecture on, machine code was made from other PTX.
    pub next_architecture: Option<u64>,
}

pub struct Function {
    pub name: String,
    pub registers: u32,
    pub spills: Vec<Spill>,
}

/// Of the targets that CUDA 13 has, this is the oldest with Volta's 2048 threads on an SM, so the
/// assembler aims at the same register budget.
const OLDEST_TARGET: u64 = 80;

pub fn functions(
    embedded: Option<&[u8]>,
    sources: &[Source],
    ptxas: Option<&Path>,
) -> Vec<Function> {
    let embedded = embedded.and_then(cubin::read);
    let limit = embedded.as_ref().and_then(|cubin| cubin.register_limit);
    let cubins = match (embedded, ptxas) {
        (Some(cubin), _) if cubin.functions.iter().all(cubin::Function::can_place_spills) => {
            vec![cubin]
        }
        (_, Some(ptxas)) => {
            let is_part =
                sources.len() > 1 || sources.iter().any(|it| it.text.contains("__cudaCDP2"));
            let assemble = |source| assemble(ptxas, source, is_part, limit);
            sources.iter().filter_map(assemble).collect()
        }
        (embedded, None) => embedded.into_iter().collect(),
    };
    let describe = |function: cubin::Function| {
        if ptxas.is_some() && !function.can_place_spills() {
            let name = trace::kernel_name(&function.name);
            warn(format!(
                "ptxas does not say where {name} spills registers, so that costs no time"
            ));
        }
        let spills = spills::place(&function);
        Function { name: function.name, registers: function.registers, spills }
    };
    cubins.into_iter().flat_map(|cubin| cubin.functions).map(describe).collect()
}

pub fn embedded(images: &[Image<'_>], sources: &[Source]) -> Option<Vec<u8>> {
    let is_made_from = |image: &Image<'_>, source: &Source| {
        (source.architecture..source.next_architecture.unwrap_or(u64::MAX))
            .contains(&image.architecture)
    };
    let suitable = images
        .iter()
        .filter(|image| !image.is_ptx && sources.iter().all(|source| is_made_from(image, source)));
    Some(suitable.min_by_key(|image| image.architecture)?.contents()?.into_owned())
}

/// As in `sm_80`.
pub fn target(ptx: &str) -> Option<&str> {
    ptx.lines()
        .find_map(|line| Some(line.trim().strip_prefix(".target")?.split(',').next()?.trim()))
}

fn assemble(ptxas: &Path, source: &Source, relocatable: bool, limit: Option<u32>) -> Option<Cubin> {
    let folder = tempfile::tempdir().ok()?;
    let input = folder.path().join("module.ptx");
    let output = folder.path().join("module.cubin");
    std::fs::write(&input, &source.text).ok()?;
    let stated = target(&source.text).filter(|_| source.architecture >= OLDEST_TARGET);
    let target = stated.map_or(format!("sm_{OLDEST_TARGET}"), Into::into);
    let mut command = Command::new(ptxas);
    command.args(["-lineinfo", &format!("-arch={target}")]);
    command.args(relocatable.then_some("--compile-only"));
    command.args(limit.map(|limit| format!("-maxrregcount={limit}")));
    command.arg(&input).arg("-o").arg(&output).output().ok()?;
    cubin::read(&std::fs::read(output).ok()?)
}
