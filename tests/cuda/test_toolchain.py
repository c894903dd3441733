import os
import shlex
import subprocess
import sys

import pytest
from conftest import sealsim
from harness import build, passes, replay, run
from sealsim._core import InputError
from sealsim.cuda import targets, toolchain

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
GENERATIONS = (
    "-arch=sm_50",
    "-gencode",
    "arch=compute_80,code=sm_86",
    "-gencode=arch=compute_90,code=sm_90",
)
#: All that a shell, nvcc or the loader could take for something else.
AWKWARD = "x$(touch ran)`touch ran`;a,b:c'd\"e"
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
    [("\nint main() { return missing; }", "bad.cu(2)"), ("#include <cudnn.h>", "is cuDNN")],
)
def test_a_compile_error_is_one_message(source, phrase, tmp_path):
    (tmp_path / "bad.cu").write_text(source)
    result = sealsim("trace", tmp_path / "bad.cu", "-o", tmp_path / "trace", status=2)
    result.refused("does not build", phrase)


def test_thrust_and_cub(tmp_path):
    assert (
        len(
            passes(
                build("libraries", "-arch=sm_90"), "thrust_and_cub", tmp_path, capability=90
            ).events("launch")
        )
        > 3
    )


def test_their_old_functors(tmp_path):
    passes(build("libraries", "-arch=sm_90"), "old_functors", tmp_path, capability=90)


@pytest.mark.parametrize(("capability", "chosen"), [(70, 750), (86, 800), (90, 900)])
def test_a_machine_runs_the_newest_code_that_suits_it(capability, chosen, tmp_path):
    program = build("generations", *GENERATIONS)
    outcome = passes(program, "architecture", tmp_path, capability=capability)
    assert (outcome.out.split()[0], outcome.warnings) == (str(chosen), [])


def test_code_for_a_newer_gpu_runs_with_a_warning(tmp_path):
    [warning] = passes(build("libraries", "-arch=sm_90"), "thrust_and_cub", tmp_path).warnings
    assert "built for compute_90" in warning


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ([], "compute_75,code=[compute_75,sm_80]"),
        ([("-arch", "sm_80")], "compute_80,code=[compute_80,sm_80]"),
        ([("-code", "sm_80")], "compute_80,code=[compute_80,sm_80]"),
        ([("-arch", "compute_86"), ("-code", "sm_89")], "compute_86,code=[compute_86,sm_86]"),
        ([("-gencode", "arch=compute_90a,code=sm_90a")], "compute_90a,code=[compute_90a,sm_90a]"),
    ],
)
def test_it_compiles_for_what_was_asked(arguments, target):
    assert targets.options(arguments) == [f"-gencode=arch={target}"]


def test_asynchronous_copies_are_timed_to_their_waits():
    kernels = replay(build("generations", *GENERATIONS), "copies")[0]["kernels"]
    cycles = {kernel["name"]: kernel["stats"]["kernel_cycles"] for kernel in kernels}
    # With two copies in flight, the 16 take about 8 round trips to memory fewer.
    assert cycles["copy_ahead<true>"] - cycles["copy_ahead<false>"] > 6 * 300


def test_hoppers_barriers_run_and_its_clusters_are_refused_by_name(tmp_path):
    program = build("generations", *GENERATIONS)
    passes(program, "bulk", tmp_path, capability=90)
    with pytest.raises(InputError, match="special register %cluster_ctarank is not supported"):
        run(program, "cluster", tmp_path, capability=90)


def test_names_stay_text(tmp_path):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    (folder / "near.h").write_text("#if __CUDA_ARCH__ == 750\n#error not for an H100\n#endif\n")
    (folder / f"{AWKWARD}.cu").write_text(f'#include "near.h"\n{SMALL}')
    places = {"TMPDIR": str(folder), "SEALSIM_CACHE": str(folder)}
    how = {"cwd": folder, "env": os.environ | places}
    assert "passed" in sealsim("trace", f"{AWKWARD}.cu", "-o", "t", "-m", "h100", **how).out

    (folder / "far.c").write_text("#include <near.h>\nconst char *text = TEXT;")
    words = ["-I", folder, '-DTEXT="$(touch ran)"', "-c", "far.c", "-o", f"{AWKWARD}.o"]
    sealsim("cc", *words, **how)
    assert b"$(touch ran)" in (folder / f"{AWKWARD}.o").read_bytes()
    assert not list(tmp_path.rglob("ran"))
    sealsim("cc", "far.c", "-o", "./far.c", status=2, **how).refused("it is an input")


@pytest.mark.parametrize(
    "options", [["-MMD", "-c"], ["-MMD", "-c", "-o", "a.o"], ["-MM", "-o", "a.d"]]
)
def test_rules_for_make_have_the_real_names(options, tmp_path):
    (tmp_path / "v1, v2").mkdir()
    (tmp_path / "v1, v2/near.h").touch()
    (tmp_path / "v1, v2/a (1).c").write_text('#include "near.h"')
    sealsim("cc", *options, "v1, v2/a (1).c", cwd=tmp_path)
    [rules] = (file.read_text() for file in tmp_path.glob("*.d"))
    assert r"v1,\ v2/a\ (1).c" in rules
    assert r"v1,\ v2/near.h" in rules
    assert "sealsim-" not in rules
