"""gcc, Valgrind and PMDK, and what is built with them."""

import functools
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sealsim._core import InputError
from sealsim.cache import cache_folder, cached, digest
from sealsim.processes import require, run_tool

#: Holds `sealsim_roi.h`.
INCLUDE = Path(__file__).parent / "include"
_TOOL_SOURCES = Path(__file__).parent / "pmtrace"
_PLATFORM = "amd64-linux"
#: A Valgrind tool is a static program with no C library.
_TOOL_FLAGS = [
    *("-O2", "-fno-stack-protector", "-fno-builtin", "-fno-strict-aliasing", "-fno-pie"),
    *("-DVGA_amd64=1", "-DVGO_linux=1", "-DVGP_amd64_linux=1", "-DVGPV_amd64_linux_vanilla=1"),
    *("-static", "-no-pie", "-nodefaultlibs", "-nostartfiles", "-u", "_start"),
]
#: By a source file's suffix.
COMPILERS = {".c": "gcc", ".cc": "g++", ".cpp": "g++", ".cxx": "g++"}
#: Without the last two, GCC refuses the intrinsics that flush.
_PROGRAM_FLAGS = ["-O2", f"-I{INCLUDE}", "-mclwb", "-mclflushopt"]
_PACKAGES = {"valgrind": "valgrind", "libpmemobj": "libpmemobj-dev"}


def version(library: str) -> str:
    """Of `valgrind` or `libpmemobj`."""
    return _ask(library, "--modversion")


@functools.cache
def gcc_version() -> str:
    return _output([require("gcc", "gcc"), "-dumpfullversion"]) or "unknown"


def valgrind() -> str:
    return require("valgrind", "valgrind")


def environment() -> dict[str, str]:
    """Ours, with an absolute TMPDIR. In a relative one, a file's name could read as an option."""
    return {**os.environ, "TMPDIR": tempfile.gettempdir()}


def tool_folder() -> Path:
    """A folder for `VALGRIND_LIB`, in which pmtrace is built if it is not there yet."""
    folder = cache_folder(f"pmtrace/{digest(*tool_files(), version('valgrind'), _TOOL_FLAGS)}")
    tool, preload = folder / f"pmtrace-{_PLATFORM}", folder / f"vgpreload_core-{_PLATFORM}.so"
    cached(preload, lambda path: shutil.copyfile(_valgrind_file(preload.name), path))
    cached(tool, build_tool)
    return folder


def tool_files() -> list[Path]:
    return sorted(_TOOL_SOURCES.glob("*.[ch]"))


def build_tool(tool: Path, flags: Sequence[str] = ()) -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise InputError("a CPU's programs can be recorded only on x86-64 Linux")
    sources = [str(path) for path in tool_files() if path.suffix == ".c"]
    found = ["-isystem", _ask("valgrind", "--variable=includedir")]
    found += [f"-Wl,-Ttext-segment={_ask('valgrind', '--variable=valt_load_address')}"]
    found += shlex.split(_ask("valgrind", "--libs"))
    if Path(_ask("valgrind", "--variable=libdir"), f"valgrind/libgcc-sup-{_PLATFORM}.a").exists():
        found.append(f"-lgcc-sup-{_PLATFORM}")
    _compile("gcc", "pmtrace", [*_TOOL_FLAGS, *flags, *sources, *found, "-o", str(tool)])


def compile_program(source: Path, program: Path, flags: Sequence[str] = ()) -> None:
    version("valgrind")
    pmdk = shlex.split(_ask("libpmemobj", "--cflags") + " " + _ask("libpmemobj", "--libs"))
    # A library among the flags must follow the source that uses it.
    arguments = [*_PROGRAM_FLAGS, str(source.absolute()), *flags, *pmdk, "-lpmem", "-lm"]
    # gcc would pass on the source's base name, and one that starts with @ names a file of options.
    arguments += ["-dumpdir", "", "-dumpbase", "program"]
    _compile(COMPILERS[source.suffix], str(source), [*arguments, "-o", str(program)])


def _compile(compiler: str, what: str, arguments: Sequence[str]) -> None:
    run_tool([require(compiler, compiler), *arguments], what, environment=environment())


def _valgrind_file(name: str) -> Path:
    prefix, libraries = (_ask("valgrind", f"--variable={key}") for key in ("prefix", "libdir"))
    for folder in (Path(prefix, "libexec"), Path(libraries), Path(prefix, "lib")):
        if (folder / "valgrind" / name).exists():
            return folder / "valgrind" / name
    raise InputError(f"Valgrind's {name} is missing; on Debian: apt-get install valgrind")


@functools.cache
def _ask(library: str, question: str) -> str:
    answer = _output([require("pkg-config", "pkgconf"), question, library])
    if answer is None:
        raise InputError(f"{library} is missing; on Debian: apt-get install {_PACKAGES[library]}")
    return answer


def _output(command: Sequence[str]) -> str | None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None
