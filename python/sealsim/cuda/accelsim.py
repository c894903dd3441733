"""Imports Accel-Sim traces."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from sealsim import _core

_KERNEL_SUFFIXES = {".traceg", ".trace", ".tracez"}


def is_accel_sim(path: Path) -> bool:
    """A folder, a list of kernels or one kernel's file. A sealsim trace may be named so too."""
    plain = Path(path.name.removesuffix(".xz"))
    is_list = plain.name.startswith("kernelslist") or plain.suffix == ".g"
    return path.is_dir() or is_list or plain.suffix in _KERNEL_SUFFIXES


def import_trace(source: Path, device: Mapping[str, int], trace: Path) -> None:
    header = {"tools": {"sealsim": _core.VERSION}, "device": device}
    report = json.loads(_core.import_accel_sim(source, trace, json.dumps(header)))
    if unknown := report["unknown_opcodes"]:
        counts = ", ".join(f"{name} ({count:,})" for name, count in unknown.items())
        _warn(f"{source}: these opcodes count as plain arithmetic, with no memory access: {counts}")
    if missing := report["missing_blocks"]:
        _warn(f"{source}: {missing:,} thread blocks have no instructions, and are left out")


def _warn(message: str) -> None:
    print(f"sealsim: warning: {message}", file=sys.stderr)
