"""Imports the traces of ChampSim and Ramulator."""

import json
from pathlib import Path

from sealsim import _core, foreign
from sealsim.ending import Ending
from sealsim.processes import check_cancelled

_NO_DEPENDENCES = (
    "a Ramulator trace does not say which accesses depend on others, so its misses overlap as they "
    "do in Ramulator; a scheme's added latency may cost the real program more"
)
_NO_INSTRUCTIONS = (
    "this Ramulator trace has requests to memory and no instructions; each counts as one "
    "instruction, and passes through this machine's caches, which Ramulator would not have"
)
_WARNINGS = {
    "ramulator-cpu": [_NO_DEPENDENCES],
    "ramulator-memory": [_NO_INSTRUCTIONS],
    "ramulator-load-store": [_NO_INSTRUCTIONS],
}


def import_trace(source: Path, max_instructions: int | None, trace: Path) -> Ending:
    """The ending warns of what the format lacks."""
    name = foreign.importer(source) or ""
    tools = {"sealsim": _core.VERSION}
    options = {"format": name, "tools": tools, "max_instructions": max_instructions}
    _core.import_cpu_trace(source, trace, json.dumps(options), check_cancelled)
    return Ending(warnings=_WARNINGS.get(name, ()))
