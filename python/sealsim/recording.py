"""Gets the trace of a workload, from the cache if it is a bundled one."""

import functools
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Any

from sealsim import _core, cpu_traces, devices
from sealsim._core import InputError
from sealsim.cache import cache_folder, cached, digest
from sealsim.cuda import accelsim, nvcc, targets, toolchain
from sealsim.cuda.execution import Execution, execute
from sealsim.cuda.scripts import execute_script
from sealsim.ending import Ending
from sealsim.inputs import CPU_CORES, IS_VOLATILE, Workload, arguments, check
from sealsim.pmem import execution as pmem
from sealsim.pmem import toolchain as pmem_toolchain
from sealsim.pmem.options import Options
from sealsim.processes import describe_status
from sealsim.storage import replacing, write_text
from sealsim.workloads import DIRTY_CACHES, Bundled, bundled

_NO_DEPENDENCES = (
    "does not say which accesses depend on others, so all its misses overlap; record it again"
)


@dataclass(frozen=True)
class Recording:
    name: str
    args: Sequence[str]
    #: As a shell gives it: 128 plus the signal's number if one killed the program.
    exit_code: int
    #: All that fails the run, an exit code other than 0 included.
    failures: Sequence[str]
    warnings: Sequence[str]
    #: Absent if the program died before it could finish one.
    trace: Path | None
    summary: Mapping[str, Any]


@contextmanager
def record(
    workload: Workload,
    device: Mapping[str, Any],
    output: IO[Any],
    began: Callable[[Path], object] | None = None,
) -> Iterator[Recording]:
    """Yields a trace, which may not outlast the block. The program prints to `output`.

    If a CUDA program has to run, `began` is told where its trace will grow.
    """
    kind, is_cpu = check(workload, device), CPU_CORES in device
    how = Execution(device, arguments(workload), workload.max_instructions, workload.folder, began)
    if kind == "bundled":
        program = bundled()[workload.name]
        yield (_record_bundled_pmem if is_cpu else _record_bundled)(program, how, output)
    elif kind == "trace":
        yield _stored(
            workload.name, f"the program that {workload.name} records", how, workload.path
        )
    else:
        with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
            trace = Path(folder, "trace")
            if kind == "accel-sim":
                ending = Ending(warnings=accelsim.import_trace(workload.path, device, trace))
            elif kind == "cpu-trace":
                ending = cpu_traces.import_trace(workload.path, workload.max_instructions, trace)
            elif kind == "script":
                with _as_file(output) as file:
                    ending = execute_script(workload.path, workload.script, how, trace, file)
            else:
                with _as_file(output) as file:
                    ending = _run_program(workload, how, trace, file)
            yield _finish(workload.name, how, ending, trace)


def _run_program(workload: Workload, how: Execution, trace: Path, output: IO[Any]) -> Ending:
    path = workload.path
    if CPU_CORES in how.device:
        options = Options(workload.cflags, workload.set_up, IS_VOLATILE in how.device)
        status, warnings = pmem.execute(path, options, how.args, how.folder, trace, output)
        return Ending(status, warnings=warnings)
    if not workload.is_cuda_source:
        return execute(path, how, trace, output)
    target = targets.for_capability(how.device["capability"])
    language = [] if path.suffix == ".cu" else ["-x", "cu"]
    nvcc.compile_program(path, trace.with_name("program"), [target, *language])
    return execute(trace.with_name("program"), how, trace, output)


@contextmanager
def _as_file(output: IO[Any]) -> Iterator[IO[Any]]:
    """Another process can print only to a real file, which a notebook's stream may not be."""
    output.flush()
    try:
        output.fileno()
    except io.UnsupportedOperation:
        pass
    else:
        yield output
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as captured:
        try:
            yield captured
        finally:
            captured.seek(0)
            shutil.copyfileobj(captured, output)


def _finish(name: str, how: Execution, ending: Ending, trace: Path) -> Recording:
    """Adds the ending to a new trace, so that every replay tells of it."""
    try:
        if ending != Ending():
            _core.append_ending(trace, json.dumps(asdict(ending)))
        return _stored(name, name, how, trace)
    except InputError:
        if not (ending.status or ending.failures):
            raise
        return _recording(name, name, how, ending)


def _stored(name: str, program: str, how: Execution, trace: Path) -> Recording:
    summary = json.loads(_core.summarise_trace(trace))
    ending = Ending(**json.loads(_core.read_ending(trace)))
    if CPU_CORES not in how.device:
        differences = devices.compare(name, summary, ending.asked, how.device)
        ending = replace(ending, warnings=[*ending.warnings, *differences])
    elif "valgrind" in summary["header"]["tools"] and not summary["header"]["dependences"]:
        ending = replace(ending, warnings=[*ending.warnings, f"{name} {_NO_DEPENDENCES}"])
    return replace(_recording(name, program, how, ending), trace=trace, summary=summary)


def _recording(name: str, program: str, how: Execution, ending: Ending) -> Recording:
    """`program` is what a failure calls it."""
    status = ending.status
    exit_code = 128 - status if status < 0 else status
    ended = ending.exception or (f"{program} {describe_status(status)}" if status else None)
    failures = [*([ended] if ended else []), *ending.failures]
    return Recording(name, how.args, exit_code, failures, ending.warnings, None, {})


def _record_bundled(program: Bundled, how: Execution, output: IO[Any]) -> Recording:
    build = digest(*program.files(), *toolchain.ingredients())

    def run(trace: Path, printed: IO[Any]) -> Ending:
        return execute(_built(program, build, nvcc.compile_program), how, trace, printed)

    return _record_once(program, how, digest(build, _runtime_digest()), run, output)


def _record_bundled_pmem(program: Bundled, how: Execution, output: IO[Any]) -> Recording:
    if program is DIRTY_CACHES:
        return _record_once(program, how, _core.BUILD, _fill_caches, output)
    build = digest(*program.files(), *pmem.ingredients())

    def run(trace: Path, printed: IO[Any]) -> Ending:
        executable = _built(program, build, pmem_toolchain.compile_program)
        cores = how.device[CPU_CORES]
        return Ending(pmem.execute_bundled(executable, how.args, cores, trace, printed))

    return _record_once(program, how, digest(build, _core.BUILD), run, output)


def _fill_caches(trace: Path, output: IO[Any]) -> Ending:
    return Ending(pmem.write_dirty_caches(trace, output))


def _built(program: Bundled, build: str, compile_program: Callable[[Path, Path], None]) -> Path:
    executable = cache_folder("programs") / f"{program.name}-{build}"
    return cached(executable, lambda path: compile_program(program.source, path))


def _record_once(
    program: Bundled,
    how: Execution,
    build: str,
    run: Callable[[Path, IO[Any]], Ending],
    output: IO[Any],
) -> Recording:
    """A bundled program reads no file, so its trace and what it printed can be kept."""
    key = digest(build, list(how.args), devices.properties(how.device), how.max_instructions)
    trace = cache_folder("traces") / f"{program.name}-{key}.trace"
    printed = trace.with_suffix(".txt")
    # An entry that is missing, damaged or of a failed run is made again.
    with suppress(InputError, OSError, UnicodeError):
        recording = _stored(program.name, program.name, how, trace)
        if not recording.failures:
            output.write(printed.read_text("utf-8"))
            return recording
    with replacing(trace) as partial:
        with _as_file(captured := io.StringIO()) as file:
            ending = run(partial, file)
        output.write(text := captured.getvalue())
        partial.touch()
        recording = _finish(program.name, how, ending, partial)
        if not recording.failures:
            write_text(printed, text)
    return replace(recording, trace=recording.trace and trace)


@functools.cache
def _runtime_digest() -> str:
    return digest(toolchain.runtime_library())
