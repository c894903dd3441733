import subprocess

import pytest
from conftest import sealsim
from harness import build, cases, passes, run
from sealsim._core import InputError

CMAKE = """
cmake_minimum_required(VERSION 3.18)
project(old LANGUAGES C)
find_package(CUDAToolkit REQUIRED)
add_executable(program main.c kernel.o)
target_link_libraries(program CUDA::cudart_static CUDA::cuda_driver CUDA::nvml CUDA::nvToolsExt)
"""
KERNEL = """
__global__ void kernel() {}
extern "C" int launch(cudaDeviceProp *seen) { kernel<<<1, 1>>>(); return seen->clockRate; }
int overloaded(const cudaDeviceProp &) { return 0; }
"""
MAIN = r"""
#include <cuda_runtime.h>
#include <nvToolsExt.h>
#include <nvml.h>
#include <stdio.h>
int launch(struct cudaDeviceProp *);
int main(void) {
  struct cudaDeviceProp properties;
  nvmlDevice_t device;
  unsigned watts;
  cudaGetDeviceProperties(&properties, 0);
  nvtxRangePushA("all");
  int ok = launch(&properties) == 1000000 && sizeof properties == 1008 && !nvmlInit() &&
           !nvmlDeviceGetHandleByIndex(0, &device) &&
           nvmlDeviceGetPowerUsage(device, &watts) == NVML_ERROR_NOT_SUPPORTED;
  puts(ok ? "passed" : "failed");
}
"""


@pytest.fixture(scope="module")
def toolkit():
    return sealsim("cc", "--print-toolkit").out.strip()


@pytest.mark.parametrize("case", cases("removed"))
def test_what_cuda_has_removed(case, tmp_path):
    passes(build("removed"), case, tmp_path)


def test_an_unbound_texture_is_named(tmp_path):
    with pytest.raises(InputError, match="nor a bound reference"):
        run(build("removed"), "unbound", tmp_path)


def test_cmake_and_plain_gcc_link_a_kernel(toolkit, tmp_path):
    for name, text in {"CMakeLists.txt": CMAKE, "kernel.cu": KERNEL, "main.c": MAIN}.items():
        (tmp_path / name).write_text(text)
    libraries = [f"-L{toolkit}/lib64", "-lcuda", "-lcudart", "-lnvidia-ml", "-lnvToolsExt"]
    for command in (
        [f"{toolkit}/bin/nvcc", "-c", "kernel.cu"],
        ["gcc", "main.c", "kernel.o", f"-I{toolkit}/include", *libraries, "-o", "by_gcc"],
        ["cmake", f"-DCUDAToolkit_ROOT={toolkit}", "."],
        ["make"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert b"overloadedRK14cudaDeviceProp" in (tmp_path / "kernel.o").read_bytes()
    for program in ("by_gcc", "program"):
        events = passes(tmp_path / program, "", tmp_path).events("begin_range", "launch")
        assert [kind for kind, _ in events] == ["begin_range", "launch"]


@pytest.mark.parametrize(
    ("library", "function"),
    [("cublas", "cublasInit"), ("cufft", "cufftPlan1d"), ("curand", "curandGenerateUniform")],
)
def test_a_probe_links_and_a_call_is_refused_by_name(library, function, toolkit, tmp_path):
    (tmp_path / "probe.c").write_text(f"char {function}(); int main() {{ return {function}(); }}")
    command = ["gcc", "probe.c", f"-L{toolkit}/lib64", f"-l{library}", "-o", "probe"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with pytest.raises(InputError, match=f"called {function}, which is not supported"):
        run(tmp_path / "probe", "", tmp_path)


def test_a_dry_run_names_the_libraries_after_the_output():
    assert "-lcudart" in sealsim("cc", "-dryrun", "any.cu").err.partition('-o "a.out"')[2]


def test_a_source_that_launches_from_a_kernel_needs_no_flag(tmp_path):
    source = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }\n"
    (tmp_path / "a.cu").write_text(source + "int main() { parent<<<1, 3>>>(); }")
    assert "4 launches" in sealsim("trace", tmp_path / "a.cu", "-o", tmp_path / "trace").out
