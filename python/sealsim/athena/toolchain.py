"""arm-none-eabi-gcc with the plug-in and the runtime, both built into the cache on first use."""

import functools
import itertools
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from sealsim._core import InputError
from sealsim.athena.config import Config, Mode
from sealsim.cache import cache_folder, cached, digest
from sealsim.processes import run_tool
from sealsim.storage import PACKAGE

GCC = "arm-none-eabi-gcc"
QEMU = "qemu-system-arm"
#: A wheel holds a copy of the repository's athena/.
_PACKAGED = PACKAGE / "athena/source"
SOURCE = _PACKAGED if _PACKAGED.exists() else PACKAGE.parent.parent / "athena"
RUNTIME = SOURCE / "runtime"
BOARD = SOURCE / "boards/mps2-an500"
MBEDTLS = PACKAGE / "athena/mbedtls"
CORTEX_M7 = ("-mcpu=cortex-m7", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv5-d16")
INCLUDE = f"-I{SOURCE / 'include'}"
CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".C")

#: The plug-in sets this itself. The plain build needs it too, to have the same variables in RAM.
_KEEP_WRITABLE = "-fno-ipa-reference-addressable"
_NO_LINK = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"}
_TARGET_OPTIONS = ("-mcpu=", "-march=", "-mfloat-abi=", "-mfpu=", "-mthumb", "-mno-unaligned")
_NEEDS_PACKAGES = "ATHENA needs more packages; on Debian: apt-get install"
_PROGRAMS = {
    GCC: "gcc-arm-none-eabi",
    "g++": "g++",
    QEMU: "qemu-system-arm",
    "setpriv": "util-linux",
}


def require(*programs: str) -> None:
    """Names at once all the Debian packages that are missing."""
    missing = [_PROGRAMS[program] for program in programs if not shutil.which(program)]
    if GCC in programs:
        if _PROGRAMS[GCC] in missing or not Path(_ask(GCC, "-print-file-name=libc.a")).exists():
            missing.append("libnewlib-arm-none-eabi")
        if not shutil.which("g++"):
            missing += ["g++", "libgmp-dev"]
        elif not _has_gmp():
            missing.append("libgmp-dev")
    if missing:
        raise InputError(f"{_NEEDS_PACKAGES} {' '.join(missing)}")


def versions() -> dict[str, str]:
    require(GCC, QEMU)
    return {GCC: _ask(GCC, "-dumpversion"), QEMU: _ask(QEMU, "--version").split()[3]}


def gcc_command(arguments: Sequence[str], config: Config) -> list[str]:
    """The command for GCC's `arguments`. With no `-T` among them, it links for the mps2-an500."""
    require(GCC)
    # The output's name may look like an option.
    words = [word for before, word in itertools.pairwise(["", *arguments]) if before != "-o"]
    if any(Path(word).suffix in CXX_SUFFIXES for word in words) and not _has_cxx_library():
        raise InputError(f"{_NEEDS_PACKAGES} libstdc++-arm-none-eabi-newlib")
    own = tuple(word for word in words if word.startswith(_TARGET_OPTIONS))
    target = own if any(word.startswith(("-mcpu=", "-march=")) for word in own) else CORTEX_M7 + own
    command = [GCC, *target, *plugin_flags(config), *arguments, INCLUDE]
    if _NO_LINK & set(words) or all(word.startswith("-") for word in words):
        return command
    has_script = any(word.startswith(("-T", "-Wl,-T", "-Wl,--script")) for word in words)
    return [*command, "-x", "none", *link_flags(config, target, for_board=not has_script)]


def call_gcc(arguments: Sequence[str], config: Config, report: bool) -> int:
    """With `report`, it then prints what the linked program protects. Gives the exit status."""
    if report and _NO_LINK & set(arguments):
        raise InputError("--report describes a linked program; give it to the command that links")
    status = subprocess.call(gcc_command(arguments, config))
    if status or not report:
        return status
    program = "a.out"
    for before, word in itertools.pairwise(["", *arguments]):
        if before == "-o" or (word.startswith("-o") and word != "-o"):
            program = word if before == "-o" else word[2:]
    return subprocess.call(["sh", SOURCE / "report.sh", program])


def plugin_flags(config: Config) -> list[str]:
    if config.mode is Mode.off:
        return [_KEEP_WRITABLE]
    return [f"-fplugin={plugin()}", *config.plugin_arguments()]


def link_flags(
    config: Config,
    target: tuple[str, ...] = CORTEX_M7,
    for_board: bool = True,
) -> list[str]:
    """Objects do not say their language, so the C++ library is offered whenever there is one."""
    library = str(runtime(tuple(config.defines()), target, for_board))
    flags = []
    libraries = [library, "-lc", "-lm"]
    if _has_cxx_library():
        libraries.insert(1, "-lstdc++")
    if config.mode is not Mode.off:
        flags += [f"@{RUNTIME / 'libc/wrap.flags'}"]
    if for_board:
        flags += ["-T", str(BOARD / "board.ld"), f"@{BOARD / 'count.flags'}"]
        flags += ["-nostartfiles", "-Wl,--gc-sections"]
        libraries.append("-lrdimon")
    flags.append(f"-T{RUNTIME / 'athena.ld'}")
    return [*flags, "-Wl,--start-group", *libraries, "-Wl,--end-group"]


def plugin() -> Path:
    folder, headers = SOURCE / "plugin", Path(_ask(GCC, "-print-file-name=plugin"), "include")
    if not (headers / "gcc-plugin.h").exists():
        raise InputError(f"this {GCC} has no plug-in headers; Debian's gcc-arm-none-eabi does")
    key = digest(headers / "plugin-version.h", _contents(folder))
    command = ["g++", f"@{folder / 'compile.flags'}", f"-isystem{headers}", f"{folder}/athena.cc"]
    return built(key, "athena.so", lambda output: run_tool([*command, "-o", output], "the plug-in"))


def runtime(defines: tuple[str, ...], target: tuple[str, ...], for_board: bool) -> Path:
    if not (MBEDTLS / "library/chacha20.c").exists():
        raise InputError("ATHENA's copy of Mbed TLS is missing; install sealsim again")
    common = [GCC, *target, f"@{RUNTIME / 'compile.flags'}", INCLUDE]
    mbedtls = [f"-I{folder}" for folder in (RUNTIME / "mbedtls", MBEDTLS, MBEDTLS / "include")]
    parts = [(RUNTIME / "mbedtls", mbedtls), (RUNTIME / "libc", []), (RUNTIME / "paths", [])]
    parts += [(RUNTIME / "cxx", [flag for flag in defines if flag.endswith("MODE=off")])]
    parts += [(RUNTIME / "core", list(defines))]
    parts += [(BOARD, [*defines, f"-I{RUNTIME}"])] if for_board else []
    sources = _contents(SOURCE / "include", RUNTIME, BOARD, MBEDTLS), _ask(GCC, "--version")

    def archive(output: Path) -> None:
        # Few of the parts depend on the settings, so each is cached by itself.
        members = [
            built(
                digest(sources, target, flags, folder.name),
                "part.a",
                functools.partial(_compile_folder, folder, [*common, *flags]),
            )
            for folder, flags in parts
        ]
        with tempfile.TemporaryDirectory(prefix="sealsim-") as scratch:
            for member in members:
                run_tool(["arm-none-eabi-ar", "x", member], "the runtime", scratch)
            _archive(output, Path(scratch))

    return built(digest(sources, target, defines, for_board), "libathena.a", archive)


def built(key: str, name: str, make: Callable[[Path], object]) -> Path:
    return cached(cache_folder(f"athena/{key}") / name, make)


@functools.cache
def fingerprint() -> str:
    """Of all that a build depends on, besides the program and the settings."""
    parts = [SOURCE / "plugin", SOURCE / "include", RUNTIME, BOARD, MBEDTLS]
    return digest(_contents(*parts), *sorted(Path(__file__).parent.glob("*.py")), versions())


def _compile_folder(folder: Path, command: list[str], output: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="sealsim-") as scratch:
        run_tool([*command, "-c", *sorted(folder.glob("*.[cS]"))], "the runtime", scratch)
        _archive(output, Path(scratch))


def _archive(output: Path, folder: Path) -> None:
    run_tool(["arm-none-eabi-ar", "rcs", output, *sorted(folder.glob("*.o"))], "the runtime")


@functools.cache
def _contents(*folders: Path) -> str:
    return digest(*(path for top in folders for path in sorted(top.rglob("*")) if path.is_file()))


@functools.cache
def _ask(*command: str) -> str:
    return run_tool(command, command[0]).strip()


def _has_cxx_library() -> bool:
    return Path(_ask(GCC, "-print-file-name=libstdc++.a")).exists()


@functools.cache
def _has_gmp() -> bool:
    probe = ["g++", "-E", "-include", "gmp.h", "-x", "c", "/dev/null"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0
