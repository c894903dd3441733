"""Gets the trace of a workload: a bundled name, a `.cu` or `.c` file, an executable or a trace."""

import difflib
import functools
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from sealsim import _core
from sealsim._core import InputError
from sealsim.cuda import accelsim, toolchain
from sealsim.cuda.execution import Execution, execute
from sealsim.pmem import execution as pmem
from sealsim.pmem import toolchain as pmem_toolchain
from sealsim.storage import cache_folder, digest, replacing, write_text
from sealsim.workloads import DIRTY_CACHES, Bundled, bundled, embedded

#: What a persistent-memory machine has in place of a device.
PMEM_CORES = "pmem_cores"
_TRACE_MAGIC = b"SEALTRC\n"
_PROGRAM_MAGICS = (b"\x7fELF", b"#!")


@dataclass(frozen=True)
class Workload:
    name: str
    args: Sequence[str] = field(default_factory=list)
    #: For a bundled program with no `args`.
    size: str | None = None
    max_instructions: int | None = None


@dataclass(frozen=True)
class Recording:
    name: str
    args: Sequence[str]
    exit_code: int
    #: Absent if the program died before it could finish one.
    trace: Path | None
    summary: Mapping[str, Any]


def pmem_machine(workload: Workload) -> str | None:
    """The natural machine of a workload that is plainly a persistent-memory one."""
    if program := bundled().get(workload.name):
        return program.pmem_machine
    path = Path(workload.name)
    if not path.is_file() or not (start := _first_bytes(path)) or path.suffix == ".cu":
        return None
    if start != _TRACE_MAGIC and accelsim.is_accel_sim(path):
        return None  # It may be huge, so it is not searched.
    is_pmem = _core.is_pmem_trace(path) if start == _TRACE_MAGIC else pmem.uses_pmdk(path)
    return "dolos" if is_pmem else None


@contextmanager
def record(workload: Workload, device: Mapping[str, int], output: IO[Any]) -> Iterator[Recording]:
    """Yields a trace, which may not outlast the block. The program prints to `output`."""
    how = Execution(device, workload.args, workload.max_instructions)
    is_pmem = PMEM_CORES in device
    if program := bundled().get(workload.name):
        if is_pmem != bool(program.pmem_machine):
            kind = "a persistent-memory" if program.pmem_machine else "a GPU"
            example = program.pmem_machine or "v100"
            raise InputError(f"{program.name} needs {kind} machine, such as -m {example}")
        if workload.size and workload.args:
            raise InputError("--size and program arguments both choose the input; give only one")
        how = replace(how, args=workload.args or program.sizes[workload.size or "default"])
        yield (_record_bundled_pmem if is_pmem else _record_bundled)(program, how, output)
        return
    path = Path(workload.name)
    start = _first_bytes(path)
    if workload.size:
        raise InputError(f"--size is for bundled workloads; give {path} its arguments after --")
    is_trace = bool(start) and _TRACE_MAGIC.startswith(start)
    imported = not is_trace and accelsim.is_accel_sim(path)
    if (is_trace or imported) and workload.args:
        raise InputError(f"{path} is a trace, so it takes no program arguments")
    if imported and is_pmem:
        raise InputError(f"{path} needs a GPU machine, such as -m v100")
    if is_trace:
        yield _recording(workload.name, how, 0, path)
        return
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        executable, trace = path, Path(folder, "trace")
        if is_pmem:
            yield _recording(workload.name, how, pmem.execute(path, how.args, trace, output), trace)
            return
        if imported:
            accelsim.import_trace(path, device, trace)
            yield _recording(workload.name, how, 0, trace)
            return
        if path.suffix == ".cu":
            executable = Path(folder, "program")
            toolchain.compile_program(path, executable)
        elif not start.startswith(_PROGRAM_MAGICS):
            what = "is not" if start else "is empty, so it is not"
            raise InputError(f"{path} {what} a .cu file, an executable or a trace")
        output.flush()
        yield _recording(workload.name, how, execute(executable, how, trace, output), trace)


def _first_bytes(path: Path) -> bytes:
    if not os.path.lexists(path):
        if str(path) in embedded():
            raise InputError(f"{path} is firmware; run it with 'sealsim athena run {path}'")
        near = difflib.get_close_matches(str(path), bundled(), n=1)
        advice = f"did you mean '{near[0]}'?" if near else "'sealsim list' names the bundled ones"
        if near == [str(path)]:
            advice = "for the bundled workload, leave out the ./"
        raise InputError(f"unknown workload '{path}': there is no such file; {advice}")
    if path.is_dir():
        return b""
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    with path.open("rb") as file:
        return file.read(len(_TRACE_MAGIC))


def _recording(name: str, how: Execution, exit_code: int, trace: Path) -> Recording:
    try:
        summary = json.loads(_core.summarise_trace(trace))
    except InputError:
        if exit_code == 0:
            raise
        return Recording(name, how.args, exit_code, None, {})
    return Recording(name, how.args, exit_code, trace, summary)


def _record_bundled(program: Bundled, how: Execution, output: IO[Any]) -> Recording:
    build = digest(*program.files(), toolchain.nvcc_version(), Path(toolchain.__file__))

    def run(trace: Path, printed: IO[Any]) -> int:
        return execute(_built(program, build, toolchain.compile_program), how, trace, printed)

    return _record_once(program, how, digest(build, _runtime_digest()), run, output)


def _record_bundled_pmem(program: Bundled, how: Execution, output: IO[Any]) -> Recording:
    if program is DIRTY_CACHES:
        if how.args:
            raise InputError("dirty-caches takes no arguments; set the sizes of the caches")
        return _record_once(program, how, _core.VERSION, pmem.write_dirty_caches, output)
    build = digest(*program.files(), *pmem.ingredients())

    def run(trace: Path, printed: IO[Any]) -> int:
        executable = _built(program, build, pmem_toolchain.compile_program)
        return pmem.execute_bundled(executable, how.args, how.device[PMEM_CORES], trace, printed)

    return _record_once(program, how, build, run, output)


def _built(program: Bundled, build: str, compile_program: Callable[[Path, Path], None]) -> Path:
    executable = cache_folder("programs") / f"{program.name}-{build}"
    if not executable.exists():
        with replacing(executable) as partial:
            compile_program(program.source, partial)
    return executable


def _record_once(
    program: Bundled,
    how: Execution,
    build: str,
    run: Callable[[Path, IO[Any]], int],
    output: IO[Any],
) -> Recording:
    """A bundled program reads no file, so its trace and what it printed can be kept."""
    key = digest(build, list(how.args), how.device, how.max_instructions)
    trace = cache_folder("traces") / f"{program.name}-{key}.trace"
    printed = trace.with_suffix(".txt")
    # An entry that is missing or damaged is made again.
    with suppress(InputError, OSError, UnicodeError):
        recording, text = _recording(program.name, how, 0, trace), printed.read_text("utf-8")
        output.write(text)
        return recording
    with replacing(trace) as partial, tempfile.TemporaryFile("w+", encoding="utf-8") as captured:
        exit_code = run(partial, captured)
        captured.seek(0)
        text = captured.read()
        output.write(text)
        partial.touch()
        if exit_code == 0:
            write_text(printed, text)
    return _recording(program.name, how, exit_code, trace)


@functools.cache
def _runtime_digest() -> str:
    return digest(toolchain.runtime_library())
