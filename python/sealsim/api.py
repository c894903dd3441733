"""The Python API: a function for each command, whose arguments are that command's options.

Bad input raises `InputError`. A failed check does not raise: it is in the result's `failures`.
Heavy libraries are imported only by the functions that need them.
"""

import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal

from sealsim import baselines, catalogue, citations, experiments, inputs, results
from sealsim._core import InputError
from sealsim.api_result import Result
from sealsim.cuda.scripts import ScriptOptions
from sealsim.experiments import Observer, Progress, Setup
from sealsim.inputs import Workload
from sealsim.overwrites import Files, check_compiler_arguments, named_in
from sealsim.pmem.options import SetUp
from sealsim.workloads import bundled, embedded

StrPath = str | os.PathLike[str]
Size = Literal["small", "default", "large"]
#: One name, or several.
Names = StrPath | Iterable[StrPath]
Words = Iterable[StrPath | int | float]
Settings = Mapping[str, str | int | float | bool]

MOST_TRIALS, MAX_U64, MOST_JOBS, LONGEST_TIMEOUT = 10_000_000, 2**64 - 1, 100_000, 10**6


def run(
    workload: StrPath,
    *,
    args: Words = (),
    size: Size | None = None,
    machine: StrPath | None = None,
    schemes: Names = (),
    settings: Settings | None = None,
    baseline: StrPath | None = None,
    verify: bool = False,
    fast: bool = False,
    diagnose: bool | None = False,
    timeline: StrPath | None = None,
    max_instructions: int | None = None,
    python: StrPath | None = None,
    skip_values: bool = False,
    timeout: float | None = None,
    cflags: Words = (),
    skip: str | int | None = None,
    start: str | None = None,
    output: IO[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Runs a program, and compares what the schemes cost.

    `diagnose` finds each scheme's bottleneck by more replays. With `None`, only a short run does.
    """
    script = _script(python, skip_values, timeout)
    program = _workload(workload, args, size, max_instructions, script, cflags=cflags)
    setup = replace(_setup(machine, schemes, settings, baseline), fast=bool(fast))
    program, setup = _skipping(program, setup, skip, start)
    file = None if timeline is None else Path(timeline)
    files = _files(program, setup, file)
    document = experiments.run(
        program, setup, bool(verify), file, Observer(output, progress), diagnose
    )
    return _finished(document, files)


def compare(
    workload: StrPath,
    *,
    args: Words = (),
    size: Size | None = None,
    machine: StrPath | None = None,
    schemes: Names = (),
    settings: Settings | None = None,
    max_instructions: int | None = None,
    python: StrPath | None = None,
    skip_values: bool = False,
    timeout: float | None = None,
    cflags: Words = (),
    skip: str | int | None = None,
    start: str | None = None,
    output: IO[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Runs a program under every baseline and `schemes`, and measures what each gives up."""
    script = _script(python, skip_values, timeout)
    program = _workload(workload, args, size, max_instructions, script, cflags=cflags)
    program, setup = _skipping(program, _setup(machine, schemes, settings), skip, start)
    files = _files(program, setup)
    return _finished(baselines.compare(program, setup, Observer(output, progress)), files)


def attack(
    workload: StrPath,
    *,
    args: Words = (),
    size: Size | None = None,
    machine: StrPath | None = None,
    schemes: Names = (),
    settings: Settings | None = None,
    trials: int = 200,
    seed: int = 0,
    max_instructions: int | None = None,
    python: StrPath | None = None,
    skip_values: bool = False,
    timeout: float | None = None,
    cflags: Words = (),
    output: IO[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Runs a program with real cryptography while a simulated adversary tampers with it."""
    trials = _whole("trials", trials, 1, MOST_TRIALS)
    script = _script(python, skip_values, timeout)
    program = _workload(
        workload, args, size, max_instructions, script, usual_size="small", cflags=cflags
    )
    setup = _setup(machine, schemes, settings, seed=seed)
    files = _files(program, setup)
    return _finished(experiments.attack(program, setup, trials, Observer(output, progress)), files)


def crash(
    workload: StrPath,
    *,
    args: Words = (),
    size: Size | None = None,
    machine: StrPath | None = None,
    schemes: Names = (),
    settings: Settings | None = None,
    points: int = 200,
    seed: int = 0,
    cflags: Words = (),
    output: IO[str] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Cuts the power under a persistent-memory program, recovers, and checks its writes."""
    points = _whole("points", points, 1, MOST_TRIALS)
    program = _workload(workload, args, size, None, usual_size="small", cflags=cflags)
    setup = _setup(machine, schemes, settings, seed=seed)
    files = _files(program, setup)
    return _finished(experiments.crash(program, setup, points, Observer(output, progress)), files)


def trace(
    workload: StrPath,
    path: StrPath,
    *,
    args: Words = (),
    size: Size | None = None,
    machine: StrPath | None = None,
    settings: Settings | None = None,
    max_instructions: int | None = None,
    python: StrPath | None = None,
    skip_values: bool = False,
    timeout: float | None = None,
    cflags: Words = (),
    skip: str | int | None = None,
    start: str | None = None,
    output: IO[str] | None = None,
) -> Result:
    """Runs a program, and keeps its trace in `path` for later runs."""
    script = _script(python, skip_values, timeout)
    program = _workload(workload, args, size, max_instructions, script, cflags=cflags)
    program, setup = _skipping(program, _setup(machine, "none", settings), skip, start)
    if skip is not None and not program.set_up.skip:
        raise InputError("a trace holds all the instructions; give --skip N when you replay it")
    files = _files(program, setup, Path(path))
    return _finished(experiments.trace(program, setup, Path(path), Observer(output)), files)


def sweep(
    file: StrPath,
    folder: StrPath,
    *,
    fast: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Runs the grid in a TOML file, and writes its tables to `folder`, where it also resumes."""
    from sealsim.sweeps.run import sweep

    jobs = None if jobs is None else _whole("jobs", jobs, 1, MOST_JOBS)
    files = Files(named_in([scheduler or ""]))
    document = sweep(Path(file), Path(folder), bool(fast), jobs, scheduler, progress, files)
    return _finished(document, files)


def reproduce(
    system: StrPath,
    folder: StrPath = "results",
    *,
    size: Literal["quick", "default", "full"] = "default",
    fast: bool = False,
    check: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Runs the study of a paper, of `all` or of a TOML file, and writes its results to `folder`."""
    from sealsim.batches.batch import open_batch
    from sealsim.reproduction import study
    from sealsim.reproduction.earlier import read_claims
    from sealsim.reproduction.run import check_study, reproduce, reserving

    if size not in ("quick", "default", "full"):
        raise InputError(f"unknown size '{size}'; choose from quick, default, full")
    jobs = None if jobs is None else _whole("jobs", jobs, 1, MOST_JOBS)
    names = study.systems() if system == "all" else [os.fspath(system)]
    studies = [study.load(name) for name in names]
    earlier = None if check is None else read_claims(Path(check))
    reference = [] if check is None else [results.file_of(Path(check))]
    files = Files([*reference, *named_in([scheduler or ""])])
    for each in studies:
        check_study(each, size, bool(fast), files)
    slurm = studies[0].plan.slurm
    with (
        reserving(studies, Path(folder), files),
        open_batch(Path(folder), bool(fast), jobs, scheduler, progress, slurm) as batch,
    ):
        return _finished(reproduce(studies, size, Path(folder), batch, earlier), files)


def report(
    sources: Result | StrPath | Iterable[Result | StrPath],
    path: StrPath,
    *,
    style: Literal["page", "paper"] = "page",
) -> list[Path]:
    """Writes one HTML page, and its figures as PDF files beside it. Gives all those files.

    In the style `paper` they fit a paper's columns, and CSV, LaTeX and BibTeX files join them.
    """
    from sealsim.reports.page import write

    if style not in ("page", "paper"):
        raise InputError(f"unknown style '{style}'; choose from page, paper")
    documents: dict[str, results.Document] = {}
    files = Files()
    several = [sources] if isinstance(sources, Result | str | os.PathLike) else sources
    for number, source in enumerate(several, 1):
        if isinstance(source, Result):
            documents[f"result {number}"] = source.document
        else:
            found = results.find(Path(source))
            documents |= {str(file): results.read(file) for file in found}
            files.add(map(results.file_of, found), [])
    return write(documents, Path(path), style == "paper", files)


def load(path: StrPath) -> Result:
    """Opens what `--json` or `Result.save` wrote, or the folder of a sweep."""
    return Result(results.read(Path(path)))


def flaws(system: str | None = None) -> Result:
    """Shows where a design fails as published, and that its repair holds."""
    return _finished(catalogue.flaws(system))


def catalog() -> Result:
    """Lists the bundled workloads, the machines and the schemes, as `sealsim list` does."""
    return _finished(catalogue.everything())


def show(name: StrPath) -> Result:
    """Explains a workload, a machine, a scheme, a key or a statistic."""
    document = catalogue.explain(os.fspath(name))
    kinds = {item["kind"] for item in document["items"]}
    machine = os.fspath(name) if "machine" in kinds else None
    schemes = [os.fspath(name)] if "scheme" in kinds else []
    return _finished(document, Files(Setup(machine, schemes).files()))


def new_scheme(folder: StrPath, *, boundary: str = "memory") -> list[Path]:
    """Writes a Rust crate with a working scheme, to edit and run. Gives its files."""
    return catalogue.new_scheme(Path(folder), boundary)


def doctor() -> Result:
    """Checks that this computer has what sealsim needs."""
    from sealsim.checks import check_all

    return _finished(check_all())


def cc(args: Words) -> int:
    """Runs nvcc, linking to sealsim's CUDA runtime. Gives its exit status."""
    from sealsim.cuda import nvcc

    check_compiler_arguments(words := _words(args))
    return nvcc.call(words)


def athena_cc(
    args: Words,
    *,
    mode: str = "mot",
    daes: bool = False,
    settings: Settings | None = None,
    report: bool = False,
) -> int:
    """Runs arm-none-eabi-gcc with ATHENA's plug-in and runtime. Gives its exit status."""
    from sealsim.athena.config import configure
    from sealsim.athena.toolchain import call_gcc

    check_compiler_arguments(words := _words(args))
    return call_gcc(words, configure(mode, daes, settings or {}), report)


def athena_run(
    workload: Names,
    *,
    args: Words = (),
    modes: Names = (),
    daes: bool = False,
    settings: Settings | None = None,
    level: str | None = None,
    cflags: Words = (),
    dump: StrPath | None = None,
    timeout: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Runs firmware on an emulated Cortex-M7, and compares what the modes cost."""
    from sealsim.athena import experiment
    from sealsim.athena.config import Mode, configure

    timeout = None if timeout is None else _whole("timeout", timeout, 1, LONGEST_TIMEOUT)
    name, *others = _names(workload) or [""]
    names, flags = _names(modes), _words(cflags)
    firmware = experiment.Firmware(
        name, _words(args), "2" if level is None else level, flags, timeout, others
    )
    if not firmware.is_linked():
        configs = [configure(mode, daes, settings or {}) for mode in dict.fromkeys(names or Mode)]
    elif names or daes or settings or level or flags:
        raise InputError(f"{name} is already built; give those options to 'sealsim athena cc'")
    else:
        configs = []
    file = None if dump is None else Path(dump)
    named = [] if name in embedded() else [Path(each) for each in (name, *others)]
    files = Files([*named, *named_in([*firmware.args, *flags])], [file])
    document = experiment.run(firmware, configs, file, Observer(None, progress).watch)
    return _finished(document, files)


def _files(workload: Workload, setup: Setup, output: Path | None = None) -> Files:
    return Files([*inputs.files(workload), *setup.files()], [output])


def _finished(document: results.Document, files: Files | None = None) -> Result:
    """Warnings are printed here, and not by the command line, so that a script shows them too."""
    if "runs" in document:
        document["citations"] = citations.of(document)
    result = Result(document, files or Files())
    results.announce(result.warnings, "warning: ")
    return result


def _workload(
    name: StrPath,
    args: Words,
    size: str | None,
    max_instructions: int | None,
    script: ScriptOptions | None = None,
    usual_size: str | None = None,
    cflags: Words = (),
) -> Workload:
    max_instructions = (
        None
        if max_instructions is None
        else _whole("max_instructions", max_instructions, 1, MAX_U64)
    )
    text, words = os.fspath(name), _words(args)
    if text in bundled() and not isinstance(name, str):
        # A Path drops the ./ that tells a file from the bundled workload.
        text = f"./{text}"
    is_sized = text in bundled() and not words
    size = size or (usual_size if is_sized else None)
    script = script or ScriptOptions()
    return Workload(text, words, size, max_instructions, script=script, cflags=_words(cflags))


def _skipping(
    program: Workload, setup: Setup, skip: str | int | None, start: str | None
) -> tuple[Workload, Setup]:
    """A function is found as the program is recorded, and instructions are counted in replay."""
    set_up = SetUp(None if skip is None else str(skip), start)
    if not (set_up.skip and re.match(r"[-+.\d]", set_up.skip)):
        return replace(program, set_up=set_up), setup
    if not re.fullmatch(r"[0-9]{1,19}", count := re.sub("[,_]", "", set_up.skip)):
        raise InputError(f"--skip {skip}: expected a function, or a whole number of instructions")
    if inputs.CPU_CORES not in setup.fitted_to(program).resolve().device:
        raise InputError("--skip needs a CPU machine; on a GPU, sample.kernels chooses what counts")
    return program, replace(setup, settings={**setup.settings, "warmup.instructions": int(count)})


def _script(python: StrPath | None, skip_values: bool, timeout: float | None) -> ScriptOptions:
    if timeout is not None and not 0 < timeout <= LONGEST_TIMEOUT:
        raise InputError(f"the timeout must be above 0 and at most {LONGEST_TIMEOUT:,} seconds")
    return ScriptOptions(None if python is None else os.fspath(python), bool(skip_values), timeout)


def _setup(
    machine: StrPath | None,
    schemes: Names,
    settings: Settings | None,
    baseline: StrPath | None = None,
    seed: int = 0,
) -> Setup:
    seed = _whole("seed", seed, 0, MAX_U64)
    name = None if machine is None else os.fspath(machine)
    base = None if baseline is None else os.fspath(baseline)
    return Setup(name, _names(schemes), dict(settings or {}), base, seed)


def _names(names: Names) -> list[str]:
    several = [names] if isinstance(names, str | os.PathLike) else names or ()
    return [os.fspath(name) if isinstance(name, os.PathLike) else name for name in several]


def _words(words: Words) -> tuple[str, ...]:
    if isinstance(words, str | bytes):
        raise InputError(f"expected a list of arguments, but got the text {words!r}")
    return tuple(os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in words)


def _whole(name: str, value: int, least: int, most: int) -> int:
    """NumPy's integers are welcome too."""
    if not isinstance(value, int | numbers.Integral) or not least <= value <= most:
        raise InputError(f"{name}={value!r}: expected a whole number from {least} to {most:,}")
    return int(value)
