"""Threads and processes run side by side, in the order that their locks give."""

import io
from pathlib import Path

import pytest
from sealsim import InputError, api
from sealsim.pmem import toolchain

#: The program's items, each of 5,000 instructions, at two a cycle.
ITEMS, SERIAL_CYCLES = 120, 120 * 2500
KINDS = ["threads", "processes"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("programs") / "threads"
    source = Path(__file__).parent / "programs/threads.c"
    toolchain.compile_program(source, built, ["-Wall", "-Wextra", "-Werror"])
    return built


def options(way, kind, workers=4, **more):
    usual = {"machine": "dolos", "schemes": "none", "output": io.StringIO()}
    # A quick memory keeps the cold misses of starting a thread out of the way.
    return usual | {"args": [way, workers, kind], "settings": {"nvm.read_latency": "10ns"}} | more


def run(program, *args, **more):
    result = api.run(program, **options(*args, **more))
    assert result.failures == []
    (own,) = result.document["runs"]
    assert own["stats"]["write_requests"] == ITEMS
    return own["stats"] | {"cores": own["config"]["cores"]}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("way", ["mutex", "spin"])
def test_work_outside_a_lock_overlaps(program, way, kind):
    stats = run(program, way, kind)
    assert stats["cores"] == 5
    assert SERIAL_CYCLES / 4 < stats["cycles"] < SERIAL_CYCLES / 2
    assert stats["coherence.transfers"] > ITEMS


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("way", ["held", "flag", "pipe", "semaphore"])
def test_work_that_takes_turns_does_not(program, way, kind):
    # A slow fence shows that replay waits, since a spinning thread's instructions cannot cover it.
    slow = {"nvm.read_latency": "10ns", "llc.latency": 2000}
    assert run(program, way, kind, settings=slow)["cycles"] > SERIAL_CYCLES + ITEMS * 2000


@pytest.mark.parametrize(("way", "steps"), [("full pipe", 2), ("file", 2), ("late", 21)])
def test_a_thread_that_is_told_indirectly_waits_too(way, steps):
    source = Path(__file__).parent / "programs/handover.c"
    stats = api.run(source, args=[way], schemes="none", start="hand_over").stats("none")
    assert stats["cycles"] > steps * 200_000


@pytest.mark.parametrize("ways", [("byte", "word"), ("word", "byte"), ("file", "file")])
def test_a_read_waits_for_a_write_that_starts_at_another_byte(ways):
    source = Path(__file__).parent / "programs/overlap.c"
    result = api.run(source, args=ways, schemes="none", settings={"llc.latency": 2000})
    # The writer's 1,000 fences, and only then the reader's steps.
    assert result.stats("none")["cycles"] > 1000 * 2000 + 2_000_000


def test_short_regions_do_not_wait_for_a_thread_that_is_ahead():
    source = Path(__file__).parent / "programs/handover.c"
    stats = api.run(source, args=["regions"], schemes="none").stats("none")
    assert stats["cycles"] == pytest.approx(200 * 1000, rel=0.15)


def test_a_sweep_says_that_cores_changes_nothing(program, tmp_path):
    file = tmp_path / "sweep.toml"
    lines = [f'workloads.own = "{program} mutex 2 threads"', 'machines = ["cpu-dram"]']
    file.write_text("\n".join([*lines, 'schemes = ["vault"]', "[keys]", "cores = [1, 2]"]))
    assert "the key cores changes nothing" in api.sweep(file, tmp_path / "out").warnings[0]


def test_neighbours_in_one_line_take_it_from_each_other(program):
    apart, together = (run(program, way, "threads") for way in ("mutex", "neighbours"))
    assert together["coherence.transfers"] > apart["coherence.transfers"] + ITEMS / 2


def test_a_thread_gets_the_core_of_one_that_has_been_joined(program):
    stats = run(program, "relay", "threads", workers=80)
    assert stats["cores"] == 2
    assert stats["cycles"] > SERIAL_CYCLES


def test_threads_are_not_copied(program):
    result = api.run(program, **options("barrier", "threads", settings={"cores": 2}))
    assert "the key cores changes nothing" in result.warnings[0]


@pytest.mark.parametrize("kind", KINDS)
def test_crashes_cover_every_core(program, kind):
    result = api.crash(program, points=10, **options("mutex", kind, schemes="dolos-partial"))
    crashes = result.document["runs"][0]["crashes"]
    assert (result.failures, crashes["recovered"]) == ([], 10)
    assert crashes["possible"] > ITEMS
    broken = options("mutex", kind, schemes="anubis", settings={"anubis.recoverable": False})
    assert api.crash(program, points=10, **broken).failures


@pytest.mark.parametrize(
    ("way", "kind", "workers", "message"),
    [("crowd", "threads", 70, "more than 64 threads"), ("killed", "processes", 2, "gets SIGKILL")],
)
def test_what_cannot_be_recorded_whole_is_refused(program, way, kind, workers, message):
    with pytest.raises(InputError, match=message):
        run(program, way, kind, workers)
