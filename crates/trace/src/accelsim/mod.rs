//! Imports the SASS traces of Accel-Sim's tracer, versions 1.2 to 6.
//!
//! They hold only copies to the device and kernels. So kernels run one after another, and the
//! allocations are inferred from the addresses that are used.

mod barriers;
mod columns;
mod copies;
mod footprint;
mod header;
mod instruction;
mod kernel;
mod list;
mod opcodes;
mod recording;
mod text;
mod tracez;
mod warp;

use crate::{AllocKind, CopyEnd, Header, HostEvent, TraceError, TraceWriter};
use footprint::Footprint;
use list::Command;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use units::VirtAddr;

/// What an import could not carry over exactly.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The warp instructions that were counted as plain arithmetic, by opcode.
    pub unknown_opcodes: BTreeMap<String, u64>,
    /// The kernels to which each applies.
    pub approximations: BTreeMap<Approximation, u64>,
    /// Thread blocks for which the trace has no instructions.
    pub missing_blocks: u64,
    /// Likewise, warps of the other blocks.
    pub missing_warps: u64,
    /// Files beside the list of kernels, which come after the last one that it names.
    pub unlisted_kernels: Vec<String>,
}

/// What is not timed as a GPU does it. `docs/compatibility.md` says how each is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Approximation {
    Mbarriers,
    NamedBarriers,
    Clusters,
    BulkCopies,
    WarpgroupMma,
    SpinLoops,
    Prefetches,
    LostAddresses,
}

/// The state that kernels share.
struct Import<'a> {
    writer: TraceWriter,
    footprint: Footprint,
    report: Report,
    /// Where temporary files go.
    scratch: &'a Path,
    stop: &'a mut dyn FnMut() -> bool,
}

/// All the files that an import of `source` reads.
pub fn files(source: &Path) -> Result<Vec<PathBuf>, TraceError> {
    let list = list::read(source)?;
    Ok(list.kernels().chain(list.file.as_deref()).map(Path::to_owned).collect())
}

/// Converts a list of kernels, a folder or one kernel's file. `stop` is asked now and then
/// whether to give up.
pub fn import(
    source: &Path,
    target: &Path,
    header: &Header,
    stop: &mut dyn FnMut() -> bool,
) -> Result<Report, TraceError> {
    let list = list::read(source)?;
    let (writer, scratch) = (TraceWriter::create(target, header)?, target.with_file_name("."));
    let footprint = Footprint::default();
    let report = Report { unlisted_kernels: list.unlisted(), ..Report::default() };
    let mut import = Import { writer, footprint, report, scratch: &scratch, stop };
    let mut events = Vec::new();
    for command in list.commands {
        match command {
            Command::Copy { addr, bytes, to_device } => {
                import.footprint.add_range(addr..addr + bytes);
                let (device, host) = (CopyEnd::Device(VirtAddr(addr)), CopyEnd::Pageable);
                let (to, from) = if to_device { (device, host) } else { (host, device) };
                events.push(HostEvent::Copy { to, from, bytes, stream: 0, blocking: true });
            }
            Command::Kernel(path) => {
                events.extend(kernel::import(&path, &mut import)?.map(HostEvent::Launch));
            }
        }
    }
    if !events.iter().any(|event| matches!(event, HostEvent::Launch(_))) {
        return Err(TraceError::new(source, "this Accel-Sim trace holds no instructions"));
    }
    let allocations = import.footprint.allocations().into_iter().map(|range| HostEvent::Alloc {
        addr: VirtAddr(range.start),
        bytes: range.end - range.start,
        kind: AllocKind::Device,
    });
    let start = [HostEvent::CreateContext { device: 0 }].into_iter().chain(allocations);
    for event in start.chain(events).chain([HostEvent::Synchronize { stream: None }]) {
        import.writer.append(&event)?;
    }
    import.writer.finish()?;
    Ok(import.report)
}
