"""Runs an x86-64 program under pmtrace, and turns what that logs into a trace."""

import json
import os
import shlex
import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from sealsim import _core, processes
from sealsim._core import VERSION, InputError
from sealsim.pmem import toolchain
from sealsim.pmem.options import Options

#: PMDK would call msync on an ordinary file, and would not flush at all on a host with eADR.
_AS_PERSISTENT = {
    "PMEM_IS_PMEM_FORCE": "1",
    "PMEM2_FORCE_GRANULARITY": "CACHE_LINE",
    "PMEM_NO_FLUSH": "0",
}
_OPTIONS = [
    *("--command-line-only=yes", "--tool=pmtrace", "--quiet", "--vgdb=no", "--trace-children=yes"),
    *("--run-libc-freeres=no", "--run-cxx-freeres=no", "--sigill-diagnostics=no"),
    # A thread that pmtrace makes wait must hand over to the others.
    "--fair-sched=yes",
]
_UNKNOWN_INSTRUCTION = (
    "Valgrind gives SIGILL for an instruction that it lacks, such as one of AVX-512; "
    "if the program runs without sealsim, build it for -march=x86-64-v3 -mclwb -mclflushopt"
)
_ELF_64 = b"\x7fELF\x02"
_X86_64 = b"\x3e\x00"


def ingredients() -> list[object]:
    """All that a bundled program's trace depends on, besides its own source."""
    files = [*toolchain.tool_files(), *toolchain.INCLUDE.glob("*.h"), Path(toolchain.__file__)]
    return [*files, Path(__file__), _tools(), toolchain.version("libpmemobj")]


def execute(
    path: Path,
    options: Options,
    args: Sequence[str],
    where: Path | None,
    trace: Path,
    output: IO[Any],
) -> tuple[int, list[str]]:
    """Runs a user's executable or source, with this environment. Gives its status and warnings.

    Afterwards `trace` exists unless a signal killed the program.
    """
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        program, logs, cflags = path.absolute(), Path(folder, "logs"), options.cflags
        if path.suffix in toolchain.COMPILERS:
            program = Path(folder, "program")
            toolchain.compile_program(path, program, cflags)
            if not os.access(program, os.X_OK):
                raise InputError(
                    f"{path}: with {shlex.join(cflags)}, the compiler links no program"
                )
        else:
            _check_executable(path)
        choices = options.set_up.options() + ["--page-cache=yes"] * options.page_cache
        command = [*choices, str(program), *args]
        status = _run(command, logs, toolchain.environment(), where, output)
        warnings = [_UNKNOWN_INSTRUCTION] * (status == -signal.SIGILL)
        return _finish(path, status, [logs], trace, _tools(), options), warnings


def execute_bundled(
    program: Path, args: Sequence[str], cores: int, trace: Path, output: IO[Any]
) -> int:
    """Runs it once for each core, with other keys, and with nothing that would move its stack."""
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        Path(folder, "program").symlink_to(program)
        logs, status = [Path(folder, f"log{core}") for core in range(cores)], 0
        for core, log in enumerate(logs):
            # A shell that starts Valgrind would export the folder's own name.
            environment = {"SEALSIM_CORE": str(core), "PWD": "/proc/self/cwd"}
            status = status or _run(["./program", *args], log, environment, Path(folder), output)
        tools = _tools() | {"pmdk": toolchain.version("libpmemobj")}
        return _finish(
            program, status, [log for log in logs if log.exists()], trace, tools, Options()
        )


def write_dirty_caches(trace: Path, _output: IO[Any]) -> int:
    header = {"tools": {"sealsim": VERSION}, "dirty_caches": True}
    _core.import_pmtrace(trace, [], None, json.dumps(header), trace)
    return 0


def _check_executable(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(20)
    if not (start.startswith(b"#!") or (start.startswith(_ELF_64) and start[18:] == _X86_64)):
        raise InputError(
            f"{path} is not a C or C++ file, an x86-64 executable or a trace, "
            "so a CPU machine cannot run it"
        )
    if not os.access(path, os.X_OK):
        raise InputError(f"cannot run {path}: permission denied")


def _tools() -> dict[str, str]:
    valgrind = toolchain.version("valgrind")
    return {"sealsim": VERSION, "valgrind": valgrind, "gcc": toolchain.gcc_version()}


def _run(
    command: Sequence[str],
    logs: Path,
    environment: Mapping[str, str],
    folder: Path | None,
    output: IO[Any],
) -> int:
    output.flush()
    logs.mkdir()
    with _plain_name(toolchain.tool_folder()) as library:
        return processes.run(
            [toolchain.valgrind(), *_OPTIONS, f"--log-to={logs.absolute()}", *command],
            # The name ends up on the program's stack, so it gets a fixed length.
            env={**_AS_PERSISTENT, **environment, "VALGRIND_LIB": library.ljust(64, "/")},
            cwd=folder,
            stdout=output,
        ).returncode


@contextmanager
def _plain_name(folder: Path) -> Iterator[str]:
    """Valgrind puts its folder into LD_PRELOAD, where a space, a colon or a `$` is not text."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield str(Path("/proc/self/fd").resolve() / str(descriptor))
    finally:
        os.close(descriptor)


def _finish(
    program: Path,
    status: int,
    logs: Sequence[Path],
    trace: Path,
    tools: Mapping[str, str],
    options: Options,
) -> int:
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status < 0:
        return status
    if not any(logs[0].iterdir()):
        raise InputError(f"Valgrind could not start {program}")
    header = json.dumps({"tools": tools, "dependences": True, "page_cache": options.page_cache})
    _core.import_pmtrace(program, list(logs), options.set_up.function, header, trace)
    return status
