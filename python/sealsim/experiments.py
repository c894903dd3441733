"""The experiments on one workload: `run`, `attack`, `crash` and `trace`."""

import functools
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from sealsim import _core, foreign, reliefs, timeline, unused_keys
from sealsim._core import InputError
from sealsim.early_replay import EarlyReplay
from sealsim.failures import failed_checks
from sealsim.glossary import declared
from sealsim.inputs import CPU_CORES, DRAM_MACHINE, IS_VOLATILE, Workload, natural_machine
from sealsim.pmem.cautions import cautions
from sealsim.recording import Recording, record
from sealsim.results import Document, add_slowdowns, provenance
from sealsim.simulator import Progress as Progress
from sealsim.simulator import Simulator, build_digest
from sealsim.storage import PRESETS, check_writable, copy_file
from sealsim.user_crates.sources import files_of

_ABANDONED_WAITS = (
    "some warps waited for blocks that found no room on this machine, or for calls that were not "
    "counted; replay let them go on once all else had stopped, so their time is uncertain"
)


@dataclass(frozen=True)
class Resolved:
    """A set-up that has been checked."""

    #: What programs will see.
    device: dict[str, Any]
    machine: str
    baseline: str
    #: For each scheme that a run compares, the value of every key that bears on it.
    configs: dict[str, Document]
    #: For each scheme file among them, the code that it runs.
    bases: dict[str, str]
    #: The keys that are set, but that no scheme's run reads. `unused_keys` judges them.
    unused_keys: list[Document]
    #: For each scheme, the keys that its run reads and whose values are assumed or fitted.
    assumed_keys: dict[str, list[Document]]
    #: Those that users' crates declare.
    statistics: list[Document]
    simulator: Simulator

    def base(self, scheme: str) -> str:
        return self.bases.get(scheme, scheme)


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
    #: Where the paths among the schemes and the baseline start.
    folder: str = ""
    #: Whether a GPU's runs are estimates.
    fast: bool = False

    def __post_init__(self) -> None:
        machine = Path(self.machine or "")
        if machine.suffix not in ("", ".toml") and machine.is_file():
            foreign.refuse_as_machine(machine)

    def request(self, **more: object) -> str:
        settings = [(key, str(value)) for key, value in self.settings.items()]
        return json.dumps(
            vars(self) | {"presets": str(PRESETS), "settings": settings} | more, ensure_ascii=False
        )

    def fitted_to(self, workload: Workload) -> "Setup":
        """Takes the workload's natural machine if neither a machine nor a scheme chooses one."""
        natural = None if self.machine else natural_machine(workload)
        if not natural:
            return self
        if {*self.schemes, self.baseline} <= {"none", None}:
            return replace(self, machine=natural)
        # The baselines run on both, and choose a GPU when left to themselves.
        chooses_gpu = CPU_CORES not in replace(self, settings={}).resolve().device
        return (
            replace(self, machine=DRAM_MACHINE) if chooses_gpu and not workload.is_script else self
        )

    def files(self) -> list[Path]:
        """The files of the machine and the schemes, and those that they extend."""
        files, crates = _core.sources(self.request())
        return files + [path for _, folder in crates for path in files_of(folder)]

    def crates(self) -> list[tuple[str, Path]]:
        """The name and the folder of each user's crate that it needs."""
        return _core.sources(self.request())[1]

    def resolve(self, simulator: Simulator | None = None) -> Resolved:
        """Also builds the users' crates, unless it is given a simulator that holds them."""
        simulator = simulator or Simulator.holding(self.crates())
        answer = simulator.call("resolve", self.request())
        return Resolved(**answer | {"configs": dict(answer["configs"])}, simulator=simulator)


@dataclass(frozen=True)
class Observer:
    """Where an experiment shows itself as it goes."""

    #: For what the program prints. By default, standard output.
    output: IO[Any] | None = None
    progress: Progress | None = None

    def watch(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)


def run(
    workload: Workload,
    setup: Setup,
    verify: bool,
    timeline_file: Path | None,
    observer: Observer,
    diagnose: bool | None = False,
) -> Document:
    """Compares the schemes. With `verify`, uses real cryptography and the oracle."""
    setup = setup.fitted_to(workload)
    resolved = _checked(setup)
    request = setup.request(timeline=bool(timeline_file))
    if setup.fast and (verify or timeline_file):
        other = "--verify checks" if verify else "--timeline shows"
        raise InputError(f"{other} every access, and --fast leaves most out; give only one")
    if setup.fast and diagnose:
        raise InputError(
            "--diagnose compares times more finely than --fast gives them; give only one"
        )
    if setup.fast and CPU_CORES in resolved.device:
        raise InputError(f"--fast needs a GPU machine, and {resolved.machine} is none")
    if timeline_file:
        check_writable(timeline_file)

    call = functools.partial(resolved.simulator.call, verify=verify)
    early = EarlyReplay(functools.partial(call, "early", request))
    # A user's scheme may print, which must happen once, and after what the program prints.
    overlaps = len(os.sched_getaffinity(0)) > 1 and not resolved.simulator.crates

    def simulate(trace: Path) -> list[Document]:
        runs: list[Document] = early.finish(observer.watch) or call(
            "run", request, trace, observer.watch
        )
        (baseline,) = (run for run in runs if run["scheme"] == resolved.baseline)
        for run in runs:
            add_slowdowns(run, baseline)

        def replay(run: Document, config: Document) -> Document:
            code = resolved.base(run["scheme"])
            simulator = resolved.simulator.for_code(code)
            return dict(replay_as(simulator, code, config, trace, observer.watch)["stats"])

        if diagnose or (diagnose is None and not setup.fast and all(map(reliefs.is_small, runs))):
            reliefs.measure(runs, replay)
        return runs

    with early:
        began = early.begin if overlaps else None
        document = _replay("run", workload, setup, resolved, observer, simulate, began)
    if timeline_file and document["runs"]:
        timelines = {run["scheme"]: run.pop("timeline") for run in document["runs"]}
        try:
            document["warnings"] += timeline.write(timelines, timeline_file)
        except InputError as error:
            document["failures"].append(str(error))
    return document


def attack(workload: Workload, setup: Setup, trials: int, observer: Observer) -> Document:
    return _campaign("attack", workload, setup.fitted_to(workload), {"trials": trials}, observer)


def crash(workload: Workload, setup: Setup, points: int, observer: Observer) -> Document:
    if not (setup.machine or setup.schemes):
        natural = natural_machine(workload)
        setup = replace(setup, machine="dolos" if natural in (None, DRAM_MACHINE) else natural)
    setup = setup.fitted_to(workload)
    device = setup.resolve().device
    if CPU_CORES not in device or IS_VOLATILE in device:
        raise InputError("only a persistent-memory machine can crash and recover, such as -m dolos")
    return _campaign("crash", workload, setup, {"points": points}, observer)


def trace(workload: Workload, setup: Setup, path: Path, observer: Observer) -> Document:
    """Records a workload. Nothing is written if the program dies first."""
    check_writable(path)
    device = _checked(setup.fitted_to(workload)).device
    with record(workload, device, observer.output or sys.stdout) as recording:
        if recording.trace:
            copy_file(recording.trace, path)
    counts = {name: n for name, n in recording.summary.items() if type(n) is int}
    return _describe("trace", workload, recording) | {"counts": counts}


def replay_as(
    simulator: Simulator,
    code: str,
    config: Document,
    trace: Path,
    watch: Progress,
    *,
    fast: bool = False,
    verify: bool = False,
    trace_hash: str | None = None,
) -> Document:
    """One scheme's run under a result's `config`. It names no preset or file."""
    quoted = {key: json.dumps(str(value), ensure_ascii=False) for key, value in config.items()}
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        machine = Path(folder, "machine.toml")
        machine.write_text("".join(f'"{k}" = {v}\n' for k, v in quoted.items()), encoding="utf-8")
        request = Setup(str(machine), [code], alone=True, folder=folder, fast=fast).request()
        (run,) = simulator.call("run", request, trace, watch, verify=verify, hash=trace_hash)
    return dict(run)


def about_crates(setups: Sequence[Resolved]) -> Document:
    """What a result says of the users' crates that it came from, if there are any."""
    crates = [crate for setup in setups for crate in setup.simulator.crates]
    statistics = {each["name"]: each for setup in setups for each in setup.statistics}
    about = {
        "build": build_digest(crates),
        "crates": {crate.name: crate.digest for crate in crates},
        "statistics": list(statistics.values()),
    }
    return about if crates else {}


def _checked(setup: Setup) -> Resolved:
    resolved = setup.resolve()
    unused_keys.refuse([(setup.settings, resolved.unused_keys)])
    return resolved


def _campaign(
    command: str, workload: Workload, setup: Setup, options: Document, observer: Observer
) -> Document:
    resolved = _checked(setup)
    machine = setup.machine or resolved.machine
    plain = replace(setup, machine=machine, schemes=["none"], alone=True)
    call = resolved.simulator.call

    def simulate(trace: Path) -> list[Document]:
        (baseline,) = call("run", plain.request(), trace, verify=False)
        runs: list[Document] = call(command, setup.request(), trace, observer.watch, **options)
        for run in runs:
            add_slowdowns(run, baseline)
        return runs

    return _replay(command, workload, setup, resolved, observer, simulate) | {"seed": setup.seed}


def _replay(
    command: str,
    workload: Workload,
    setup: Setup,
    resolved: Resolved,
    observer: Observer,
    simulate: Callable[[Path], list[Document]],
    began: Callable[[Path], object] | None = None,
) -> Document:
    with record(workload, resolved.device, observer.output or sys.stdout, began) as recording:
        runs = simulate(recording.trace) if recording.trace else []
    document = _describe(command, workload, recording)
    document |= about_crates([resolved])
    document |= {"baseline": resolved.baseline, "runs": runs}
    document["warnings"] += unused_keys.in_files(resolved.unused_keys)
    if command == "run" and runs:
        header = recording.summary["header"]
        document["warnings"] += cautions(header, runs[0]["config"], setup.settings)
    if any(run["stats"].get(declared("abandoned_waits")) for run in runs):
        document["warnings"].append(_ABANDONED_WAITS)
    for run in runs:
        document["failures"] += [f"{run['scheme']}: {text}" for text in failed_checks(run)]
    return document


def _describe(command: str, workload: Workload, recording: Recording) -> Document:
    named = {"name": recording.name, "args": list(recording.args)}
    named |= {"cflags": list(workload.cflags)} if workload.cflags else {}
    named |= {option: name for option, name in vars(workload.set_up).items() if name}
    return provenance(command, recording.summary) | {
        "failures": list(recording.failures),
        "warnings": list(recording.warnings),
        "workload": named | {"exit_code": recording.exit_code},
    }
