"""C and C++ files as workloads."""

import subprocess

import pytest
from conftest import sealsim
from sealsim import InputError, api

FLUSHES = """
#include <immintrin.h>
#include <sealsim_roi.h>
%s
int main(void) {
  static long lines[64] __attribute__((aligned(64)));
  SEALSIM_ROI_BEGIN();
  for (int i = 0; i < ROUNDS; i++) {
    lines[0]++, _mm_clwb(lines);
    lines[8]++, _mm_clflushopt(lines + 8);
    _mm_sfence();
  }
  SEALSIM_ROI_END();
  return 0;
}
"""


def test_the_flush_intrinsics_need_no_flag(tmp_path):
    (source := tmp_path / "a.c").write_text(FLUSHES % "#define ROUNDS 7")
    stats = api.run(source, machine="dolos", schemes="none").stats("none")
    assert (stats["flushes"], stats["fences"]) == (14, 7)


def test_a_cxx_file_takes_flags_and_a_library(tmp_path):
    (tmp_path / "three.c").write_text("int three(void) { return 3; }")
    subprocess.run(["gcc", "-c", "three.c"], cwd=tmp_path, check=True)
    subprocess.run(["ar", "rcs", "libthree.a", "three.o"], cwd=tmp_path, check=True)
    start = 'extern "C" int three();\nint *volatile rounds = new int(three() * TIMES);\n'
    (source := tmp_path / "a.cpp").write_text(FLUSHES % f"{start}#define ROUNDS *rounds")
    flags = [f"--cflag={flag}" for flag in ("-DTIMES=2", f"-L{tmp_path}", "-lthree")]
    run = sealsim("run", source, "-m", "dolos", "-s", "none", *flags, "--json", "-")
    assert run.stats()["none"]["flushes"] == 12
    assert run.json["workload"]["cflags"] == ["-DTIMES=2", f"-L{tmp_path}", "-lthree"]


@pytest.mark.parametrize("command", ["run", "attack", "crash", "trace"])
def test_flags_reach_the_compiler(command, tmp_path):
    (source := tmp_path / "a.c").write_text("int main(void) {}")
    output = ["-o", tmp_path / "trace"] * (command == "trace")
    result = sealsim(command, source, "-m", "dolos", "--cflag=-c", *output, status=2)
    result.refused("with -c, the compiler links no program")


def test_flags_are_refused_where_nothing_would_use_them():
    with pytest.raises(InputError, match="--cflag is for a C or C"):
        api.run("hashmap", cflags=["-O0"])


def test_a_gpu_machine_refuses_a_source_file(tmp_path):
    (source := tmp_path / "a.cc").write_text("int main() {}")
    with pytest.raises(InputError, match="needs a machine such as -m cpu-dram or -m dolos"):
        api.run(source, machine="v100")


def test_a_file_that_a_flag_names_is_not_overwritten(tmp_path):
    (source := tmp_path / "a.c").write_text("int main(void) {}")
    (other := tmp_path / "b.c").write_text("int b;")
    with pytest.raises(InputError, match=r"b\.c"):
        api.trace(source, other, machine="dolos", cflags=[other])
    assert other.read_text() == "int b;"
