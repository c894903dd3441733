"""Imports Accel-Sim traces."""

import json
from collections.abc import Mapping
from pathlib import Path

from sealsim import _core
from sealsim.processes import check_cancelled

_KERNEL_SUFFIXES = {".traceg", ".trace", ".tracez"}
_APPROXIMATIONS = {
    "mbarriers": "mbarriers (SYNCS, ARRIVES) hold no warp for another warp or for its copies, "
    "so times may be too short",
    "named_barriers": "barriers for a part of a thread block (BAR) hold no warp, "
    "so times may be too short",
    "clusters": "the blocks of a cluster run apart, with no waits (UCGABAR) and no network "
    "(STAS, multicast) between them, so times may be too short",
    "bulk_copies": "TMA copies (UTMALDG, UTMASTG, UBLKCP) go through the load-store unit and "
    "hold up their warp, so times may be too long",
    "warpgroup_mma": "wgmma (HGMMA and its kin) holds its warp while the tensor cores work, "
    "so times may be too long",
    "spin_loops": "spin loops (REPLAY_START) wait for nothing, so times may be too short",
    "prefetches": "prefetches (CCTL.PF, UTMAPF, UBLKPF) fetch nothing",
    "lost_addresses": "bulk copies of one element (UBLKCP, UTMALDG, UTMASTG) are left out, since "
    "the tracer loses their addresses unless TOOL_COMPRESS=0",
}


def is_accel_sim(path: Path) -> bool:
    """A folder, a list of kernels or one kernel's file. A sealsim trace may be named so too."""
    plain = Path(path.name.lower().removesuffix(".xz"))
    is_list = plain.name.startswith("kernelslist") or plain.suffix == ".g"
    return path.is_dir() or is_list or plain.suffix in _KERNEL_SUFFIXES


def import_trace(source: Path, device: Mapping[str, int], trace: Path) -> list[str]:
    """Gives a warning for each thing that it could not carry over."""
    header = {"tools": {"sealsim": _core.VERSION}, "device": device}
    report = json.loads(_core.import_accel_sim(source, trace, json.dumps(header), check_cancelled))
    found = []
    if unknown := report["unknown_opcodes"]:
        counts = ", ".join(f"{name} ({count:,})" for name, count in unknown.items())
        found.append(f"these opcodes count as plain arithmetic, with no memory access: {counts}")
    for key, kernels in report["approximations"].items():
        found.append(f"{_APPROXIMATIONS[key]} ({kernels:,} kernel{'s' * (kernels > 1)})")
    if blocks := report["missing_blocks"]:
        found.append(f"{blocks:,} thread blocks have no instructions, and are left out")
    if warps := report["missing_warps"]:
        found.append(f"{warps:,} warps have no instructions")
    if later := report["unlisted_kernels"]:
        found.append(f"the list stops before {later[0]}, so {len(later):,} kernels are left out")
    return [f"in the Accel-Sim trace, {text}" for text in found]
