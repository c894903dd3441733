"""Times are in units of what the programs' `work` takes, which dwarfs all else."""

import io

import pytest
import sealsim
from harness import build, cases, passes, replay, run
from sealsim._core import InputError


def waits():
    return build("waits")


def children():
    return build("children", "-rdc=true")


@pytest.mark.parametrize("case", cases("waits"))
def test_kernels_and_the_host_wait_for_each_other(case, tmp_path):
    passes(waits(), case, tmp_path)


@pytest.mark.parametrize(
    ("case", "units"),
    [
        ("no_grid_barrier", 1),
        ("grid_barrier", 4),
        ("producer_first", 5),
        ("producer_last", 5),
        ("in_shared_memory", 2),
        ("lock", 2),
        ("nobody_writes", 3),
        ("later_kernel", 3),
        ("host_through_pinned_memory", 3),
    ],
)
def test_replay_holds_a_warp_for_the_store_that_it_needs(case, units):
    stats = replay(waits(), case)[0]["stats"]
    assert units <= stats["kernel_seconds"] / 100e-6 < units + 0.4
    assert "abandoned_waits" not in stats


@pytest.mark.parametrize("case", ["grid_barrier", "later_kernel"])
def test_a_trace_with_waits_is_the_same_each_time(case, tmp_path):
    first, second = (passes(waits(), case, tmp_path).trace.read_bytes() for _ in range(2))
    assert first == second


def test_a_kernel_that_nobody_serves_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"kernel serve: .* a flag that does not change"):
        run(waits(), "never_served", tmp_path, max_instructions=1_000_000)


def test_a_wait_for_a_block_that_finds_no_room_is_given_up_with_a_warning(tmp_path):
    trace = passes(waits(), "grid_barrier", tmp_path).trace
    result = sealsim.run(trace, schemes=["none"], settings={"sm.count": 1, "sm.blocks": 2})
    assert result.document["runs"][0]["stats"]["abandoned_waits"] > 0
    assert any("found no room" in warning for warning in result.warnings)


@pytest.mark.parametrize("case", cases("children"))
def test_kernels_launch_kernels(case, tmp_path):
    warnings = passes(children(), case, tmp_path).warnings
    assert len(warnings) == (case == "runtime")


@pytest.mark.parametrize(
    ("case", "units"),
    [
        ("one_stream", 3),
        ("two_streams", 2),
        ("launched_late", 3),
        ("launched_early", 2),
        ("awaited", 3),
        ("tail", 3),
    ],
)
def test_a_child_starts_when_its_parent_and_its_stream_allow(case, units):
    stats = replay(children(), case)[0]["stats"]
    assert units <= stats["kernel_seconds"] / 1e-3 < units + 0.1
    assert "abandoned_waits" not in stats


def test_children_cost_the_host_nothing_and_are_protected():
    how = {"args": ["recursion"], "output": io.StringIO()}
    plain, confidential = sealsim.run(children(), machine="h100", schemes=["cc"], **how).document[
        "runs"
    ]
    assert plain["stats"]["launches"] == confidential["stats"]["launches"] == 32
    assert [it["calls"] for it in confidential["calls"] if it["cause"] == "launches"] == [1]
    assert not sealsim.run(
        children(), machine="v100", schemes=["pssm"], verify=True, **how
    ).failures


@pytest.mark.parametrize(("program", "case"), [(children, "order"), (waits, "later_kernel")])
def test_fast_times_coupled_launches_in_full(program, case, tmp_path):
    trace = passes(program(), case, tmp_path).trace
    exact, fast = (sealsim.run(trace, schemes=["none"], fast=fast) for fast in (False, True))
    cycles = [result.document["runs"][0]["stats"]["kernel_cycles"] for result in (exact, fast)]
    assert cycles[0] == cycles[1]
