import shlex
import subprocess
import sys

import pytest
from conftest import sealsim
from harness import build, passes, run
from sealsim._core import InputError
from sealsim.cuda import toolchain

MAKEFILE = """
FLAGS = -O2 -m64 -arch sm_20 -gencode arch=compute_35,code=sm_35 --default-stream per-thread
program: kernel.o library.o main.o
\t$(NVCC) $(FLAGS) $^ -o $@ -L/usr/local/cuda/lib64 -lcudart -lcuda -lcublas
%.o: %.cu
\t$(NVCC) $(FLAGS) -dc $<
%.o: %.cpp
\t$(NVCC) $(FLAGS) -c $<
"""
# Both files have a private string, whose name in PTX is the same.
KERNEL = r"""
extern "C" int printf(const char *, ...);
extern __device__ int base;
__device__ int twice(int);
__global__ void kernel() { printf("kernel %d\n", twice(base)); }
void launch() { kernel<<<1, 1>>>(); }
"""
LIBRARY = r"""
extern "C" int printf(const char *, ...);
__device__ int base = 21;
__device__ int twice(int x) { printf("library\n"); return 2 * x; }
"""
MAIN = r"""
#include <cstdio>
#include <cuda_runtime_api.h>
void launch();
int main() { launch(); puts(cudaThreadSynchronize() ? "failed" : "passed"); }
"""
SMALL = r"""
extern "C" int puts(const char *);
__global__ void kernel() {}
int main() { kernel<<<1, 1>>>(); puts(cudaDeviceSynchronize() ? "failed" : "passed"); }
"""


def nvcc(*arguments, folder):
    """NVIDIA's compiler as it comes, and its own runtime."""
    library = toolchain.cuda_home() / "lib"
    command = [toolchain.cuda_home() / "bin/nvcc", "-nodlink", f"-L{library}", *arguments]
    subprocess.run(command, cwd=folder, check=True)


def test_make_builds_an_old_project_of_several_files(tmp_path):
    folder = tmp_path / "mon résumé"
    folder.mkdir()
    files = {"Makefile": MAKEFILE, "kernel.cu": KERNEL, "library.cu": LIBRARY, "main.cpp": MAIN}
    for name, text in files.items():
        (folder / name).write_text(text)
    compiler = f"NVCC={shlex.quote(sys.executable)} -m sealsim cc"
    subprocess.run(["make", compiler], cwd=folder, check=True)
    outcome = passes(folder / "program", "", folder)
    assert outcome.out.splitlines() == ["library", "kernel 42", "passed"]
    [(_, launch)], [(_, stream)] = outcome.events("launch"), outcome.events("create_stream")
    assert launch["stream"] == stream["stream"]
    assert subprocess.check_output(folder / "program", text=True).endswith("passed\n")


def test_a_project_can_use_the_toolkit_folder_with_gcc(tmp_path):
    home = sealsim("cc", "--print-toolkit").out.strip()
    (tmp_path / "main.c").write_text(
        "#include <cuda_runtime_api.h>\n#include <stdio.h>\n"
        'int main(void) { puts(cudaDeviceSynchronize() ? "failed" : "passed"); }'
    )
    command = ["gcc", "main.c", f"-I{home}/include", f"-L{home}/lib64", "-lcudart", "-o", "program"]
    subprocess.run(command, cwd=tmp_path, check=True)
    passes(tmp_path / "program", "", tmp_path)
    assert b"release 13" in subprocess.check_output([f"{home}/bin/nvcc", "--version"])


def test_binaries_from_nvidias_own_toolchain(tmp_path):
    (tmp_path / "small.cu").write_text(SMALL)
    shared = ["-cudart=none", "-l:libcudart.so.13"]
    nvcc("-c", "small.cu", "-Xfatbin=-compress-all", "--compress-mode=speed", folder=tmp_path)
    nvcc("small.o", *shared, "-o", "shared", folder=tmp_path)
    [(_, launch)] = passes(tmp_path / "shared", "", tmp_path).events("launch")
    assert 0 < launch["registers"] < 32

    nvcc("small.o", "-o", "static", folder=tmp_path)
    with pytest.raises(InputError, match=r"static or an older CUDA runtime; rebuild it with"):
        run(tmp_path / "static", "", tmp_path)

    nvcc("small.cu", "-gencode=arch=compute_80,code=sm_80", *shared, "-o", "sass", folder=tmp_path)
    with pytest.raises(InputError, match="holds no PTX; rebuild it with 'sealsim cc'"):
        run(tmp_path / "sass", "", tmp_path)


def test_a_binary_that_needs_a_closed_library_is_told_what_to_do(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    for command in (
        "gcc -shared main.c -Wl,-soname,libcudnn.so.9 -o libcudnn.so",
        "gcc main.c -Wl,--no-as-needed -L. -lcudnn -o program",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    with pytest.raises(InputError, match="needs cuDNN, which sealsim cannot run; replace"):
        run(tmp_path / "program", "", tmp_path)


@pytest.mark.parametrize(
    ("source", "phrase"),
    [("\nint main() { return missing; }", "bad.cu(2)"), ("#include <cublas_v2.h>", "is cuBLAS")],
)
def test_a_compile_error_is_one_message(source, phrase, tmp_path):
    (tmp_path / "bad.cu").write_text(source)
    result = sealsim("trace", tmp_path / "bad.cu", "-o", tmp_path / "trace", status=2)
    result.refused("does not build", phrase)


def test_thrust_and_cub(tmp_path):
    assert len(passes(build("libraries"), "thrust_and_cub", tmp_path).events("launch")) > 3
