"""Checks that this computer has what sealsim needs."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sealsim import experiments
from sealsim._core import InputError
from sealsim.athena import toolchain as athena
from sealsim.cuda import toolchain
from sealsim.pmem import toolchain as pmem_toolchain
from sealsim.recording import Workload
from sealsim.storage import cache_root

_PROBE = """
__global__ void twice(int *value) { *value *= 2; }
int main() {
  int *value;
  cudaMallocManaged(&value, sizeof *value);
  *value = 21;
  twice<<<1, 1>>>(value);
  cudaDeviceSynchronize();
  return *value != 42;
}
"""


def checks() -> Iterator[tuple[str, bool, str]]:
    """Each check's name, whether it passed, and what was found or what to do."""
    everything: dict[str, Callable[[], object]] = {
        "system": _system,
        "host compiler": lambda: require("g++", package="g++"),
        "nvcc": toolchain.nvcc_version,
        "CUDA runtime": toolchain.runtime_library,
        "cache": cache_root,
        "a CUDA program": _compile_and_run,
        "Valgrind": _valgrind,
        "PMDK": lambda: pmem_toolchain.version("libpmemobj"),
        "pmtrace": pmem_toolchain.tool_folder,
    }
    for name, check in everything.items():
        try:
            yield name, True, str(check())
        except InputError as error:
            yield name, False, str(error)


def optional_checks() -> Iterator[tuple[str, bool, str]]:
    """As `checks`, for what only some commands need."""
    try:
        found = athena.versions()
        yield "ATHENA", True, ", ".join(f"{name} {version}" for name, version in found.items())
    except InputError as error:
        yield "ATHENA", False, str(error)


def require(program: str, package: str) -> str:
    if found := shutil.which(program):
        return found
    raise InputError(f"{program} is not on PATH; on Debian: apt-get install {package}")


def _system() -> str:
    if platform.system() != "Linux":
        raise InputError("CUDA programs can be built and run only on Linux")
    return f"Linux on {platform.machine()}, Python {platform.python_version()}"


def _valgrind() -> str:
    return f"{pmem_toolchain.valgrind()}, version {pmem_toolchain.version('valgrind')}"


def _compile_and_run() -> str:
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        source = Path(folder, "probe.cu")
        source.write_text(_PROBE)
        if experiments.failures(experiments.run(Workload(str(source)), experiments.Setup())):
            raise InputError("it gave a wrong result")
    return "compiles, runs and replays"
