"""Gets the trace of a workload: a bundled name, a `.cu` or `.c` file, an executable or a trace."""

import functools
import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from sealsim import _core
from sealsim._core import InputError
from sealsim.cuda import accelsim, toolchain
from sealsim.cuda.execution import Execution, execute
from sealsim.names import suggest
from sealsim.pmem import execution as pmem
from sealsim.pmem import toolchain as pmem_toolchain
from sealsim.storage import cache_folder, cached, digest, replacing, write_text
from sealsim.workloads import DIRTY_CACHES, SIZES, Bundled, bundled, embedded

#: What a persistent-memory machine has in place of a device.
PMEM_CORES = "pmem_cores"
_TRACE_MAGIC = b"SEALTRC\n"
_PROGRAM_MAGICS = (b"\x7fELF", b"#!")
_Kind = Literal["bundled", "trace", "accel-sim", "program"]


@dataclass(frozen=True)
class Workload:
    name: str
    args: tuple[str, ...] = ()
    #: For a bundled program with no `args`.
    size: str | None = None
    max_instructions: int | None = None
    #: Where the program is found and run. By default, here.
    folder: Path | None = None

    @property
    def path(self) -> Path:
        return Path(self.folder or "", self.name)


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
    path = workload.path
    if not path.is_file() or not (start := _first_bytes(path)) or path.suffix == ".cu":
        return None
    if start != _TRACE_MAGIC and accelsim.is_accel_sim(path):
        return None  # It may be huge, so it is not searched.
    is_pmem = _core.is_pmem_trace(path) if start == _TRACE_MAGIC else pmem.uses_pmdk(path)
    return "dolos" if is_pmem else None


def check(workload: Workload, device: Mapping[str, int]) -> _Kind:
    """Refuses what cannot be run on this device, without running anything."""
    is_pmem, path = PMEM_CORES in device, workload.path
    if workload.size not in (None, *SIZES):
        raise InputError(f"unknown size '{workload.size}'; choose from {', '.join(SIZES)}")
    if any("\0" in word for word in (workload.name, *workload.args)):
        raise InputError("a workload's name and arguments cannot hold a NUL character")
    if program := bundled().get(workload.name):
        if is_pmem != bool(program.pmem_machine):
            kind = "a persistent-memory" if program.pmem_machine else "a GPU"
            example = program.pmem_machine or "v100"
            raise InputError(f"{program.name} needs {kind} machine, such as -m {example}")
        if workload.size and workload.args:
            raise InputError("--size and program arguments both choose the input; give only one")
        if program is DIRTY_CACHES and workload.args:
            raise InputError("dirty-caches takes no arguments; set the sizes of the caches")
        return "bundled"
    if not workload.name or not os.path.lexists(path):
        raise InputError(_unknown(workload))
    start = _first_bytes(path)
    if workload.size:
        raise InputError(f"--size is for bundled workloads; give {path} its arguments after --")
    is_trace = bool(start) and _TRACE_MAGIC.startswith(start)
    imported = not is_trace and accelsim.is_accel_sim(path)
    if (is_trace or imported) and workload.args:
        raise InputError(f"{path} is a trace, so it takes no program arguments")
    if imported and is_pmem:
        raise InputError(f"{path} needs a GPU machine, such as -m v100")
    if is_trace or imported:
        return "trace" if is_trace else "accel-sim"
    if not (is_pmem or path.suffix == ".cu" or start.startswith(_PROGRAM_MAGICS)):
        what = "is not" if start else "is empty, so it is not"
        raise InputError(f"{path} {what} a .cu file, an executable or a trace")
    return "program"


def arguments(workload: Workload) -> Sequence[str]:
    """What the program is given: its own arguments, or those of its size."""
    program = bundled().get(workload.name)
    return workload.args or (program.sizes[workload.size or "default"] if program else ())


@contextmanager
def record(workload: Workload, device: Mapping[str, int], output: IO[Any]) -> Iterator[Recording]:
    """Yields a trace, which may not outlast the block. The program prints to `output`."""
    kind, is_pmem = check(workload, device), PMEM_CORES in device
    how = Execution(device, arguments(workload), workload.max_instructions, workload.folder)
    if kind == "bundled":
        program = bundled()[workload.name]
        yield (_record_bundled_pmem if is_pmem else _record_bundled)(program, how, output)
    elif kind == "trace":
        yield _recording(workload.name, how, 0, workload.path)
    else:
        with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
            trace, exit_code = Path(folder, "trace"), 0
            if kind == "accel-sim":
                accelsim.import_trace(workload.path, device, trace)
            else:
                with _as_file(output) as file:
                    exit_code = _run_program(workload.path, how, trace, file)
            yield _recording(workload.name, how, exit_code, trace)


def _run_program(path: Path, how: Execution, trace: Path, output: IO[Any]) -> int:
    if PMEM_CORES in how.device:
        return pmem.execute(path, how.args, how.folder, trace, output)
    if path.suffix != ".cu":
        return execute(path, how, trace, output)
    toolchain.compile_program(path, trace.with_name("program"))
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


def _unknown(workload: Workload) -> str:
    name = workload.name
    if name in embedded():
        return f"{name} is firmware; run it with 'sealsim athena run {name}'"
    advice = suggest(name, bundled(), "'sealsim list' names the bundled ones")
    if str(Path(name)) in bundled():
        advice = "for the bundled workload, leave out the ./"
    place = f" in {workload.folder}" if workload.folder else ""
    return f"unknown workload '{name}': there is no such file{place}; {advice}"


def _first_bytes(path: Path) -> bytes:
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
        return _record_once(program, how, _core.VERSION, pmem.write_dirty_caches, output)
    build = digest(*program.files(), *pmem.ingredients())

    def run(trace: Path, printed: IO[Any]) -> int:
        executable = _built(program, build, pmem_toolchain.compile_program)
        return pmem.execute_bundled(executable, how.args, how.device[PMEM_CORES], trace, printed)

    return _record_once(program, how, build, run, output)


def _built(program: Bundled, build: str, compile_program: Callable[[Path, Path], None]) -> Path:
    executable = cache_folder("programs") / f"{program.name}-{build}"
    return cached(executable, lambda path: compile_program(program.source, path))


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
    with replacing(trace) as partial:
        with _as_file(captured := io.StringIO()) as file:
            exit_code = run(partial, file)
        output.write(text := captured.getvalue())
        partial.touch()
        if exit_code == 0:
            write_text(printed, text)
    return _recording(program.name, how, exit_code, trace)


@functools.cache
def _runtime_digest() -> str:
    return digest(toolchain.runtime_library())
