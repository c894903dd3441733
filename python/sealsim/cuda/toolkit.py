"""A folder laid out like CUDA's, which is the home of NVIDIA's nvcc and serves gcc and CMake."""

import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from sealsim.cache import cache_folder, digest, exclusive
from sealsim.cuda.headers import write_headers
from sealsim.cuda.toolchain import INCLUDE, cuda_home, ingredients, link, runtime_folder
from sealsim.processes import require, run_tool

#: Where nvcc finds its parts. It reads this beside the name by which it was called.
_PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(_HERE_)
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" "-isystem" "$(TOP)/include/samples" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""
#: ptxas refuses the shuffles and votes from before Volta, which act on the lanes that are active.
_ADD_SYNC = (
    r"s/(@!?[%[:alnum:]_]+\s+)?\b(shfl|vote)(\.[a-z]+\.(b32|pred)\s[^;]*);/"
    r"{ .reg .b32 %active; activemask.b32 %active; \1\2.sync\3, %active; }/g"
)
#: After `using namespace thrust`, the names `cuda` and `cub` are ambiguous in nvcc's own code.
_QUALIFY = r"s/([^:_[:alnum:]]|^)(cuda|cub)::/\1 ::\2::/g"
_COMPILER = f"""\
"${{0%/*}}/../nvvm/bin/cicc" "$@" || exit
for word; do
  case $last$word in
    -o*.ptx) sed -E -i {shlex.quote(_ADD_SYNC)} "$word" || exit;;
    --stub_file_name?*) sed -E -i {shlex.quote(_QUALIFY)} "$word" || exit;;
  esac
  last=$word
done
"""
#: The code that nvcc writes for a launch needs the C++ library, which gcc does not link.
_RUNTIME_SCRIPT = "GROUP(libcudart.so.13 AS_NEEDED(libstdc++.so.6 libm.so.6))\n"
_RUNTIME_NAMES = ["libcudart.so", "libcudart_static.a"]
_OTHERS_SCRIPT = "GROUP(libsealsim.a libcudart.so.13)\n"
_OTHERS = [
    "cublas",
    "cublasLt",
    "cufft",
    "curand",
    "cusolver",
    "cusparse",
    "nvidia-ml",
    "nvToolsExt",
]
#: From NVIDIA's old samples. They lie where a user's own copy is found first.
_UNUSED = ["cutil", "cutil_x86_64", "shrutil_x86_64"]
#: What `configure` scripts try to link, where our headers declare no such symbol.
_PROBED = ["cublasInit", "cusolverDnCreate", "cusolverSpCreate", "cusparseCreate"]


def toolkit_folder() -> Path:
    """Its path stays the same when sealsim or NVIDIA's wheels are upgraded."""
    parent = cache_folder("toolkits")
    place = digest(sys.executable, str(runtime_folder()))
    wheels = sorted(path.name for path in cuda_home().parents[1].glob("nvidia_*.dist-info"))
    version = parent / f"{place}-{digest(*ingredients(), wheels)}"
    with exclusive(parent / ".lock"):
        if not _seal(version, version).exists():
            with tempfile.TemporaryDirectory(dir=parent) as scratch:
                made = Path(scratch, "toolkit")
                _write_toolkit(made)
                _seal(version, made).touch()
                shutil.rmtree(version, ignore_errors=True)
                made.rename(version)
    link(parent / place, Path(version.name))
    return parent / place


def _seal(version: Path, folder: Path) -> Path:
    """The file that exists if `folder` holds what was once written for `version`."""
    entries = sorted(folder.rglob("*"))
    sizes = [(str(path.relative_to(folder)), path.lstat().st_size) for path in entries]
    return version.with_name(f".{version.name}.{digest(sizes)}")


def _write_toolkit(folder: Path) -> None:
    for part in ("bin", "libexec", "lib64/stubs"):
        (folder / part).mkdir(parents=True)
    (folder / "lib").symlink_to("lib64")
    (folder / "nvvm").symlink_to(cuda_home() / "nvvm")
    write_headers(folder / "include")
    _write_programs(folder)
    _write_libraries(folder / "lib64", folder / "include")


def _write_programs(folder: Path) -> None:
    for tool in (cuda_home() / "bin").iterdir():
        if tool.name != "nvcc.profile":
            (folder / "libexec" / tool.name).symlink_to(tool)
        if tool.stem != "nvcc":
            (folder / "bin" / tool.name).symlink_to(tool)
    (folder / "libexec/nvcc.profile").write_text(_PROFILE)
    _write_script(folder / "bin/nvcc", f'exec {shlex.quote(sys.executable)} -m sealsim cc "$@"\n')
    _write_script(folder / "libexec/cicc", _COMPILER)
    # A program keeps this path, so it must be the real one. A file carries it past the shell.
    option = b"-rpath=" + bytes(runtime_folder())
    (folder / "libexec/rpath").write_bytes(re.sub(rb"(\W)", rb"\\\1", option))


def _write_script(path: Path, commands: str) -> None:
    path.write_text(f"#!/bin/sh\n{commands}")
    path.chmod(0o755)


def _write_libraries(folder: Path, include: Path) -> None:
    for name in ("libcudart.so.13", "libcuda.so", "libcuda.so.1", "libnvrtc.so", "libnvrtc.so.13"):
        (folder / name).symlink_to(runtime_folder() / name)
    (folder / "stubs/libcuda.so").symlink_to("../libcuda.so")
    (folder / "libcudadevrt.a").symlink_to(cuda_home() / "lib/libcudadevrt.a")
    (folder / "cmake").symlink_to(cuda_home() / "cccl/lib/cmake")
    for name in _RUNTIME_NAMES:
        (folder / name).write_text(_RUNTIME_SCRIPT)
    for stem in _OTHERS:
        (folder / f"lib{stem}.so").write_text(_OTHERS_SCRIPT)
    for stem in _UNUSED:
        (folder / f"stubs/lib{stem}.a").write_text("!<arch>\n")
    _compile_others(folder, include)


def _compile_others(folder: Path, include: Path) -> None:
    def declared(header: str, prefix: str) -> list[str]:
        text = (include / header).read_text("latin-1")
        return re.findall(rf"\b(?:DECLDIR|CURANDAPI|cufftResult)\s+({prefix}\w+)\s*\(", text)

    lists = {
        "REFUSED": [*declared("cufft.h", "cufft"), *declared("curand.h", "curand"), *_PROBED],
        "UNMEASURED": declared("nvml.h", "nvml"),
    }
    flags = [f"-D{key}=" + "".join(f"X({it})" for it in sorted({*lists[key]})) for key in lists]
    # The first of an archive's definitions stands.
    sources = [INCLUDE.with_name("libraries") / name for name in ("nvml.c", "absent.c")]
    objects = [folder / f"{source.stem}.o" for source in sources]
    for source, made in zip(sources, objects, strict=True):
        command = [require("gcc", "g++"), "-c", "-fPIC", f"-I{include}", *flags]
        run_tool([*command, source, "-o", made], source)
    run_tool([require("ar", "binutils"), "rcs", folder / "libsealsim.a", *objects], folder)
    for made in objects:
        made.unlink()
