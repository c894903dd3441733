"""Builds each test program once, and runs its cases."""

import contextlib
import fcntl
import functools
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

import sealsim
from sealsim import _core
from sealsim.cache import cache_folder, digest
from sealsim.cuda import nvcc, toolchain
from sealsim.cuda.execution import Execution, execute
from sealsim.storage import replacing

PROGRAMS = Path(__file__).parent / "programs"
DEVICE = {
    "gpus": 1,
    "sms": 4,
    "warps_per_sm": 64,
    "blocks_per_sm": 32,
    "registers_per_sm": 65536,
    "shared_bytes_per_sm": 96 << 10,
    "l2_bytes": 1 << 20,
    "memory_bytes": 1 << 30,
    "clock_hz": 10**9,
    "capability": 70,
}


@dataclass
class Outcome:
    status: int
    warnings: list
    out: str
    trace: Path

    def events(self, *kinds):
        """The host's timeline as (kind, fields), with only these kinds if any are named."""
        events = json.loads(_core.trace_events(self.trace))
        pairs = [(e, {}) if isinstance(e, str) else next(iter(e.items())) for e in events]
        return [pair for pair in pairs if not kinds or pair[0] in kinds]


def cases(name):
    source = (PROGRAMS / f"{name}.cu").read_text()
    return re.findall(r"^(?:CASE|FAMILY)\((\w+)", source, re.MULTILINE)


@functools.cache
def build(name, *flags):
    source = PROGRAMS / f"{name}.cu"
    headers = sorted([*PROGRAMS.glob("*.h"), *toolchain.INCLUDE.rglob("*.*h")])
    program = cache_folder("tests") / f"{name}-{digest(source, *headers, flags)}"
    with program.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            with replacing(program) as partial:
                linking = [] if "-rdc=true" in flags else ["-nodlink"]
                words = [*linking, "-Xptxas=-O0", *flags, str(source), "-o", str(partial)]
                assert nvcc.call(words) == 0
    return program


def run(program, case, folder, max_instructions=None, **device):
    printed, trace = folder / "printed", folder / "trace"
    trace.unlink(missing_ok=True)
    with printed.open("w") as output, contextlib.chdir(folder):
        ending = execute(
            program, Execution(DEVICE | device, [case], max_instructions), trace, output
        )
    return Outcome(ending.status, ending.warnings, printed.read_text(), trace)


def passes(program, case, folder, **device):
    outcome = run(program, case, folder, **device)
    assert (outcome.status, outcome.out.splitlines()[-1:]) == (0, ["passed"]), outcome.out
    return outcome


def replay(program, case, machine="h100", **settings):
    """Runs a case with no protection. Gives that run, and the lines that the program printed."""
    output = io.StringIO()
    how = {"machine": machine, "schemes": ["none"], "settings": settings, "output": output}
    result = sealsim.run(program, args=[case], **how)
    assert not result.failures, output.getvalue()
    return result.document["runs"][0], output.getvalue().splitlines()
