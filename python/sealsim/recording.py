"""Gets the trace of a workload, from the cache if it is a bundled one."""

import functools
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from sealsim import _core
from sealsim._core import InputError
from sealsim.cache import cache_folder, cached, digest
from sealsim.cuda import accelsim, toolchain
from sealsim.cuda.execution import Execution, execute
from sealsim.inputs import PMEM_CORES, Workload, arguments, check
from sealsim.pmem import execution as pmem
from sealsim.pmem import toolchain as pmem_toolchain
from sealsim.storage import replacing, write_text
from sealsim.workloads import DIRTY_CACHES, Bundled, bundled


@dataclass(frozen=True)
class Recording:
    name: str
    args: Sequence[str]
    exit_code: int
    #: Absent if the program died before it could finish one.
    trace: Path | None
    summary: Mapping[str, Any]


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


def _recording(name: str, how: Execution, exit_code: int, trace: Path) -> Recording:
    try:
        summary = json.loads(_core.summarise_trace(trace))
    except InputError:
        if exit_code == 0:
            raise
        return Recording(name, how.args, exit_code, None, {})
    return Recording(name, how.args, exit_code, trace, summary)


def _record_bundled(program: Bundled, how: Execution, output: IO[Any]) -> Recording:
    build = digest(*program.files(), *toolchain.ingredients())

    def run(trace: Path, printed: IO[Any]) -> int:
        return execute(_built(program, build, toolchain.compile_program), how, trace, printed)

    return _record_once(program, how, digest(build, _runtime_digest()), run, output)


def _record_bundled_pmem(program: Bundled, how: Execution, output: IO[Any]) -> Recording:
    if program is DIRTY_CACHES:
        return _record_once(program, how, _core.BUILD, pmem.write_dirty_caches, output)
    build = digest(*program.files(), *pmem.ingredients())

    def run(trace: Path, printed: IO[Any]) -> int:
        executable = _built(program, build, pmem_toolchain.compile_program)
        return pmem.execute_bundled(executable, how.args, how.device[PMEM_CORES], trace, printed)

    return _record_once(program, how, digest(build, _core.BUILD), run, output)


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
