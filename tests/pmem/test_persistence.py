"""Each way in which a program can make a write persistent is recorded, or the run is refused."""

import io
from pathlib import Path

import pytest
from sealsim import InputError, api
from sealsim.pmem import toolchain


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("programs") / "persists"
    source = Path(__file__).parent / "programs/persists.c"
    toolchain.compile_program(source, built, ["-Wall", "-Wextra", "-Werror"])
    return built


def options(way, scheme="none"):
    return {"args": [way], "machine": "dolos", "schemes": scheme, "output": io.StringIO()}


@pytest.mark.parametrize(
    ("way", "writes", "flushes", "fences"),
    [
        ("locked", 10, 10, 10),
        ("unfenced", 1, 1, 0),
        # The kernel flushes all 64 lines of each dirty page in the range, and no other page.
        ("msync", 3, 3 * 64, 3),
        ("fsync", 4, 4 * 64, 4),
        ("write", 7, 7, 5),
        ("read", 3, 4, 1),
        ("alias", 3, 3, 3),
        ("streams", 5 * 4 + 1, 5 * 4 + 1, 1),
        ("prepared", 3, 3, 3),
    ],
)
def test_a_write_is_persisted_once(program, way, writes, flushes, fences):
    result = api.run(program, **options(way))
    assert (result.failures, result.warnings) == ([], [])
    stats = result.stats("none")
    assert [stats["write_requests"], stats["flushes"], stats["fences"]] == [writes, flushes, fences]
    # Neither a flush nor a whole line of non-temporal stores fetches anything.
    assert stats["nvm.reads"] < 40


@pytest.mark.parametrize(
    ("way", "writes"), [("fork", 1), ("vfork", 5 * 4 + 1), ("spawn", 3), ("system", 1)]
)
def test_a_child_persists_on_a_core_of_its_own(program, way, writes, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (run,) = api.run(program, **options(way)).document["runs"]
    assert (run["config"]["cores"], run["stats"]["write_requests"]) == (2, writes)


def test_a_child_that_outlives_the_program_is_refused(program):
    with pytest.raises(InputError, match="persists: a child process outlives the program"):
        api.run(program, **options("daemon"))


@pytest.mark.parametrize("way", ["locked", "msync"])
def test_a_crash_checks_what_was_persisted(program, way):
    result = api.crash(program, points=4, **options(way, "anubis"))
    assert result.failures == []
    assert result.document["runs"][0]["crashes"]["acknowledged_writes"] > 0


def test_a_crash_with_nothing_to_check_fails(program):
    (failure,) = api.crash(program, points=4, **options("unfenced", "anubis")).failures
    assert failure.startswith("anubis: no write was acknowledged")


def test_an_attack_with_nothing_to_check_fails():
    how = {"settings": {"threat.memory": "false"}, "trials": 2, "output": io.StringIO()}
    trace = Path(__file__).parent.parent / "formats/v1/gpu.trace"
    (failure,) = api.attack(trace, machine="v100", schemes="pssm", **how).failures
    assert failure.startswith("pssm: there was nothing to attack")
    assert "v100 trusts everything" in failure
