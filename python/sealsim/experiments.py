"""The experiments. Each gives the JSON document that `docs/commands.md` describes."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from sealsim import _core
from sealsim._core import InputError
from sealsim.recording import PMEM_CORES, Recording, Workload, pmem_machine, record
from sealsim.storage import PRESETS, check_writable, copy_file
from sealsim.workloads import bundled, embedded

Document = dict[str, Any]
SCHEMA = 1


@dataclass(frozen=True)
class Setup:
    """The machine and the schemes to try a workload on."""

    machine: str | None = None
    schemes: Sequence[str] = field(default_factory=list)
    settings: Mapping[str, object] = field(default_factory=dict)
    baseline: str | None = None
    seed: int = 0
    #: Runs only the schemes named, with no baseline and so no slowdown.
    alone: bool = False

    def request(self) -> str:
        settings = [(key, str(value)) for key, value in self.settings.items()]
        return json.dumps(vars(self) | {"presets": str(PRESETS), "settings": settings})

    def fitted_to(self, workload: Workload) -> "Setup":
        """Takes the workload's natural machine if neither a machine nor a scheme chooses one."""
        named = {*self.schemes, self.baseline} - {"none", None}
        return self if self.machine or named else replace(self, machine=pmem_machine(workload))

    def device(self) -> dict[str, int]:
        """Checks the whole set-up, and gives the device that programs will see."""
        device: dict[str, int] = json.loads(_core.profile(self.request()))
        return device


def run(
    workload: Workload, setup: Setup, verify: bool = False, output: IO[Any] | None = None
) -> Document:
    """Compares the schemes. With `verify`, uses real cryptography and the oracle."""
    setup = setup.fitted_to(workload)
    return _replay(workload, setup, output, lambda trace: _core.run(setup.request(), trace, verify))


def attack(
    workload: Workload, setup: Setup, trials: int, output: IO[Any] | None = None
) -> Document:
    setup, options = setup.fitted_to(workload), json.dumps({"trials": trials})
    return _replay(
        workload, setup, output, lambda trace: _core.attack(setup.request(), trace, options)
    )


def crash(workload: Workload, setup: Setup, points: int, output: IO[Any] | None = None) -> Document:
    setup, options = setup.fitted_to(workload), json.dumps({"points": points})
    if not (setup.machine or setup.schemes):
        setup = replace(setup, machine="dolos")
    if PMEM_CORES not in setup.device():
        raise InputError("only a persistent-memory machine can crash and recover, such as -m dolos")
    return _replay(
        workload, setup, output, lambda trace: _core.crash(setup.request(), trace, options)
    )


def trace(workload: Workload, setup: Setup, path: Path) -> Recording:
    """Records a workload. Nothing is written if the program dies first."""
    check_writable(path)
    with record(workload, setup.fitted_to(workload).device(), sys.stdout) as recording:
        if recording.trace:
            copy_file(recording.trace, path)
        return recording


def flaws(system: str | None = None) -> Document:
    if system == "athena":
        # No failure follows from its paper's text alone; see docs/systems/athena.md.
        return provenance() | {"flaws": []}
    return provenance() | {"flaws": json.loads(_core.flaws(system, PRESETS))}


def catalog() -> Document:
    workloads = [
        {"name": program.name, "summary": program.summary, "sizes": program.sizes}
        for program in bundled().values()
    ]
    workloads += [{"name": name, "summary": each.summary} for name, each in embedded().items()]
    return provenance() | {"workloads": workloads} | dict(json.loads(_core.catalog(PRESETS)))


def describe_machine(machine: str) -> Document:
    return dict(json.loads(_core.describe_machine(machine, PRESETS)))


def provenance(summary: Mapping[str, Any] | None = None, seed: int = 0) -> Document:
    """What every document starts with. `summary` is that of its trace, if it has one."""
    tools = summary["header"]["tools"] if summary else {}
    compilers = {name: version for name, version in tools.items() if name != "sealsim"}
    return {
        "schema": SCHEMA,
        "version": _core.VERSION,
        "commit": _core.COMMIT,
        "compilers": {"rustc": _core.RUSTC, **compilers},
        "trace_hash": summary["hash"] if summary else None,
        "seed": seed,
    }


def failures(document: Document) -> list[str]:
    """The checks that a `run`, an `attack` or a `crash` failed, each as a sentence."""
    code, found = document["workload"]["exit_code"], []
    if code != 0:
        found.append(f"{document['workload']['name']} exited with status {code}")
    for result in document["runs"]:
        if undetected := sum(tally["undetected"] for tally in result.get("attacks", [])):
            found.append(f"{result['scheme']}: {undetected} attacks went undetected")
        if example := result.get("crashes", {}).get("example"):
            found.append(f"{result['scheme']}: {example}")
        for finding in result.get("findings", []):
            # Plaintext is what `none` is for, and every `run` includes it.
            if (result["scheme"], finding["kind"]) != ("none", "plaintext"):
                found.append(f"{result['scheme']}: {finding['example']}")
    return found


def _replay(
    workload: Workload, setup: Setup, output: IO[Any] | None, simulate: Callable[[Path], str]
) -> Document:
    with record(workload, setup.device(), output or sys.stdout) as recording:
        about = {
            "name": recording.name,
            "args": list(recording.args),
            "exit_code": recording.exit_code,
        }
        runs = json.loads(simulate(recording.trace)) if recording.trace else []
        return provenance(recording.summary, setup.seed) | {"workload": about, "runs": runs}
