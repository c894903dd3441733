"""Where NVIDIA's compiler and sealsim's CUDA runtime are."""

import functools
import importlib.util
from pathlib import Path

from sealsim._core import InputError
from sealsim.cache import cache_folder, cached, digest
from sealsim.processes import require, run_tool
from sealsim.storage import PACKAGE, replacing

#: Headers that add to NVIDIA's, or take their place.
INCLUDE = Path(__file__).with_name("include")

# NVIDIA's libraries that hold no PTX or need its driver: their files' stems, and the headers that
# are refused.
CLOSED_LIBRARIES = {
    "cuDNN": (["cudnn"], ["cudnn.h"]),
    "cuFFT": (["cufft"], ["cufftXt.h", "cufftw.h"]),
    "cuSOLVER": (["cusolver"], ["cusolverDn.h", "cusolverSp.h"]),
    "cuSPARSE": (["cusparse"], ["cusparse.h", "cusparse_v2.h"]),
    "NCCL": (["nccl"], ["nccl.h"]),
}
_RUNTIME_NAMES = ["libcudart.so", "libcudart.so.13", "libcuda.so", "libcuda.so.1"]
_RUNTIME_NAMES += ["libcublas.so", "libcublasLt.so"]
CLOSED_ADVICE = (
    "sealsim cannot run; replace its calls with kernels in CUDA C++, "
    "or record the program with Accel-Sim on a GPU and give sealsim that trace"
)


@functools.cache
def cuda_home() -> Path:
    """The folder that NVIDIA's wheels share."""
    spec = importlib.util.find_spec("nvidia")
    for folder in (spec.submodule_search_locations or []) if spec else []:
        if Path(folder, "cu13/bin/nvcc").exists():
            return Path(folder, "cu13")
    raise InputError("NVIDIA's nvcc wheels are missing; install sealsim with its dependencies")


def nvcc_version() -> str:
    found = sorted(cuda_home().parent.parent.glob("nvidia_cuda_nvcc-*.dist-info"))
    return found[-1].stem.removeprefix("nvidia_cuda_nvcc-") if found else "unknown"


def ingredients() -> list[object]:
    """All that a program and its recording depend on, besides its source and the runtime."""
    patterns = ("*.py", "*.c", "*.h", "*.cuh")
    own = [file for pattern in patterns for file in INCLUDE.parent.rglob(pattern)]
    return [nvcc_version(), *sorted(own)]


def runtime_library() -> Path:
    found = sorted(PACKAGE.glob("_cudart*.so"), key=lambda path: path.stat().st_mtime)
    if not found:
        raise InputError("sealsim's CUDA runtime is missing; install sealsim again")
    return found[-1]


def runtime_folder() -> Path:
    """A folder in which the runtime has the names that the linker and the loader look for."""
    library = runtime_library()
    folder = cache_folder(f"runtime/{digest(str(library))}")
    for name in _RUNTIME_NAMES:
        link(folder / name, library)
    # NVIDIA's own compiler for programs that make their kernels as they run.
    for nvrtc in cuda_home().glob("lib/libnvrtc*.so.*"):
        link(folder / nvrtc.name, nvrtc)
    link(folder / "libnvrtc.so", cuda_home() / "lib/libnvrtc.so.13")
    return folder


def link(path: Path, target: Path) -> None:
    if not path.is_symlink() or path.readlink() != target:
        with replacing(path, follow=False) as partial:
            partial.symlink_to(target)


def preloaded_library() -> Path:
    """The library that lets the runtime see a recorded program's system calls and its exit."""
    source = Path(__file__).with_name("preload.c")
    library = runtime_folder() / f"libsealsim-io-{digest(source)}.so"
    return cached(library, lambda path: compile_library(source, path))


def compile_library(source: Path, library: Path, *flags: str) -> None:
    usual = ["-O2", "-shared", "-fPIC", "-U_FORTIFY_SOURCE"]
    run_tool([require("gcc", "g++"), *usual, *flags, source, "-ldl", "-o", library], source)
