"""The driver API, NVRTC, graphs, NVTX, cuBLAS and inline tensor-core instructions."""

import pytest
import sealsim
from harness import build, cases, passes, replay, run
from sealsim._core import InputError


def interfaces():
    return build("interfaces", "-lnvrtc", "-lcuda")


def tensor_cores():
    return build("tensor_cores", "-arch=sm_80")


@pytest.mark.parametrize("case", cases("interfaces"))
def test_the_driver_and_graphs(case, tmp_path):
    passes(interfaces(), case, tmp_path)


@pytest.mark.parametrize("case", cases("blas"))
def test_cublas_agrees_with_the_host(case, tmp_path):
    passes(build("blas", "-lcublas"), case, tmp_path)


@pytest.mark.parametrize("case", cases("tensor_cores"))
def test_fragments_lie_as_the_manual_says(case, tmp_path):
    passes(tensor_cores(), case, tmp_path, capability=80)


@pytest.mark.parametrize(("machine", "rate"), [("a100", 1024), ("h100", 2048)])
def test_an_sm_multiplies_at_its_published_rate(machine, rate):
    stats = replay(tensor_cores(), "rate", machine)[0]["stats"]
    products = 16 * 8 * 1000 * (16 * 8 * 16)
    assert 0.9 * rate < products / stats["kernel_duration_cycles"] <= rate


def test_a_graph_pays_for_one_launch_and_its_branches_overlap(capfd):
    def runs(case):
        return sealsim.run(interfaces(), args=[case], machine="h100", schemes="cc").document["runs"]

    def host_microseconds(run, cause):
        return sum(1e6 * call["seconds"] for call in run["calls"] if call["cause"] == cause)

    (_, eager), (_, chain), (_, branches) = map(runs, ["eager", "chain", "branches"])
    assert host_microseconds(eager, "launches") == pytest.approx(20 * (4.8 + 6.6), rel=0.01)
    assert host_microseconds(chain, "launches") == 0
    assert host_microseconds(chain, "graphs") == pytest.approx(4.8 + 6.6, rel=0.01)
    assert branches["stats"]["seconds"] == pytest.approx(chain["stats"]["seconds"] / 2, rel=0.05)
    plain, protected = (each["stats"]["seconds"] for each in runs("copies"))
    assert protected - plain == pytest.approx(50 * 19.8e-6, rel=0.1)
    for each in eager, chain, branches:
        assert each["stats"]["launches"] == 20
        total = sum(call["seconds"] for call in each["calls"])
        assert total == pytest.approx(each["stats"]["seconds"])


def test_an_nvtx_range_chooses_what_counts():
    for name, launches in ("", 4), ("whole", 3), ("step", 2):
        counted = replay(interfaces(), "ranges", **{"sample.range": name})[0]
        assert counted["stats"]["launches"] == launches
    with pytest.raises(InputError, match=r"'steps' chooses nothing.*'step', 'warm-up', 'whole'"):
        replay(interfaces(), "ranges", **{"sample.range": "steps"})


def test_cublas_is_modelled_at_the_rate_of_the_arithmetic():
    result = replay(build("blas", "-lcublas"), "large")[0]
    stats = result["stats"]
    assert (result["kernels"][0]["name"], stats["modelled_share"]) == ("cublasSgemm", 1)
    assert stats["dram.read_bytes"] == pytest.approx(2 * 4 << 20, rel=0.01)
    assert 0.6 < 1024**3 / (132 * 128) / stats["kernel_duration_cycles"] < 1


def test_cublas_stops_at_an_operand_beyond_its_allocation(tmp_path):
    with pytest.raises(InputError, match=r"cublasSscal: an operand's 44 bytes .* not within one"):
        run(build("blas", "-lcublas"), "beyond", tmp_path)
