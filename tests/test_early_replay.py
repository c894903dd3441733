"""Replay beside the program. `crates/sim/tests/gpu/sharing.rs` checks it on traces that grow."""

import io

import pytest
import sealsim as api
from sealsim import early_replay
from sealsim.simulator import Simulator

SOURCE = """
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
__global__ void add(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
int main(int, char **argv) {
  float *x;
  cudaMalloc(&x, 4 << 20);
  for (int turn = 0; turn < 6; turn++) {
    add<<<4096, 256>>>(x);
    cudaDeviceSynchronize();
    usleep(50000);
  }
  return raise(atoi(argv[1]));
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = tmp_path_factory.mktemp("early") / "turns.cu"
    source.write_text(SOURCE)
    api.cc([source, "-o", source.with_suffix("")])
    return source.with_suffix("")


@pytest.fixture
def functions(monkeypatch):
    """Those of the simulator that are called."""
    called, call = [], Simulator.call

    def spy(self, function, *args, **options):
        called.extend({function} - {"resolve"})
        return call(self, function, *args, **options)

    monkeypatch.setattr(Simulator, "call", spy)
    monkeypatch.setattr(early_replay, "_DELAY", 0.02)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    return called


def run(workload, *args, **options):
    return api.run(
        workload, args=args, machine="h100", schemes="cc", output=io.StringIO(), **options
    )


def test_it_gives_the_result_of_the_stored_trace(program, functions, tmp_path):
    api.trace(program, tmp_path / "trace", args=["0"], machine="h100", output=io.StringIO())
    assert run(program, "0").document["runs"] == run(tmp_path / "trace").document["runs"]
    assert functions == ["early", "run"]


def test_it_is_dropped_if_the_program_dies(program, functions):
    result = run(program, "9")
    assert (functions, result.document["runs"]) == (["early"], [])
    assert "SIGKILL" in result.failures[0]


def test_its_errors_are_left_to_the_whole_trace(program, functions):
    with pytest.raises(api.InputError, match="none of the program's 6 launches"):
        run(program, "0", settings={"sample.launches": "7"})
    assert functions == ["early", "run"]
