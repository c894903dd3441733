import io
import re
import shutil

import pytest
from conftest import sealsim
from sealsim.experiments import Setup
from sealsim.inputs import Workload
from sealsim.recording import record
from sealsim.workloads import SIZES, bundled

CUDA = {name: program for name, program in bundled().items() if program.source.suffix == ".cu"}


def trace(name, args="", size=None):
    """The recording, and what the program printed."""
    output = io.StringIO()
    workload = Workload(name, tuple(args.split()), size)
    with record(workload, Setup().resolve().device, output) as recording:
        return recording, output.getvalue()


@pytest.mark.parametrize("name", CUDA)
def test_each_program_passes_its_own_check(name):
    assert tuple(CUDA[name].sizes) == SIZES
    recording, printed = trace(name, size="small")
    assert printed.endswith("PASS\n")
    assert recording.exit_code == 0
    runs_kernels = name != "round-trip"
    assert (recording.summary["warp_instructions"] > 0) == runs_kernels


@pytest.mark.parametrize(
    "command",
    [
        "gemm 128 48 24 naive",
        "pagerank 301 40 2 warp",
        "spmv 1001 5 1 csr",
        "atax 67 131 64 1",
        "atax 67 131 32 7",
        "bfs 1 1",
        "btree-search 1 1 1",
        "btree-search 16385 8 8",
        "hotspot 33 17 7 9",
        "lavamd 3 3 3 33",
        "pathfinder 257 130 127",
        "sssp 300 4 1000",
    ],
)
def test_other_variants_and_awkward_shapes_pass(command):
    assert trace(*command.split(" ", 1))[1] == "PASS\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("nw 100", "argument 1 (sequence length) must be a multiple of 16"),
        ("bfs 100", "argument 2 (mean degree) must be a whole number from 1 to 4096"),
        ("bfs 1e3 4", "argument 1 (nodes) must be a whole number"),
        ("bfs 100 4 5", "argument 3 (5) is one too many"),
        ("gemm 128 16 8 fast", "argument 4 (variant) must be tiled or naive"),
        ("gemm 262144 262144 8", "an array of over 2^28 values"),
        ("stencil 32 4 2 1", "the depth must be at least 3"),
    ],
)
def test_bad_arguments_are_refused(command, message, capfd):
    recording, printed = trace(*command.split(" ", 1))
    assert (recording.exit_code, printed) == (2, "")
    assert message in capfd.readouterr().err


def test_a_wrong_kernel_fails_the_check(tmp_path):
    program = CUDA["relu"]
    for file in program.files():
        shutil.copy(file, tmp_path)
    source = tmp_path / program.source.name
    source.write_text(source.read_text().replace("fmaxf(in[i], 0)", "fabsf(in[i])"))
    result = sealsim("trace", source, "-o", tmp_path / "trace", "--", 100, status=1)
    assert re.search(r"^FAIL: value\[\d+\] is 0\.\d+, not 0$", result.out, re.MULTILINE)
    assert "PASS" not in result.out
