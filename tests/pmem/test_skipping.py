"""Set-up is left out with no change to the source."""

import io
import subprocess
from pathlib import Path

import pytest
from conftest import sealsim
from sealsim import InputError, api

PROGRAMS = Path(__file__).parent / "programs"
PHASES = PROGRAMS / "phases.c"


def run(workload=PHASES, **options):
    return api.run(workload, **{"schemes": "none", "output": io.StringIO()} | options)


def instructions(**options):
    return run(**options).stats("none")["instructions"]


def test_a_function_or_a_count_ends_set_up():
    whole, after = instructions(), instructions(skip="set_up")
    assert whole > 220_000 and 20_000 < after < 25_000
    assert instructions(start="work") == pytest.approx(after, abs=5)
    assert instructions(skip="100,000") == pytest.approx(whole - 100_000, rel=0.01)


def test_set_up_is_cut_out_of_a_region_of_interest():
    assert instructions(args=["marked"], skip="set_up") == pytest.approx(20_000, abs=50)
    # Only the first call counts, and not the calls that it makes.
    assert instructions(args=["marked"], skip="spin") == pytest.approx(120_000, abs=50)


@pytest.mark.parametrize(
    ("definition", "call", "name"),
    [
        ("namespace db { NAMED void load(int) { work(); } }", "db::load(1)", "db::load"),
        ("template <class T> NAMED T load(T n) { return work(), n; }", "load(1)", "load"),
        ("namespace { NAMED void load() { work(); } }", "load()", "load"),
    ],
)
def test_a_cpp_function_goes_by_its_plain_name(definition, call, name, tmp_path):
    source = tmp_path / "phases.cc"
    lines = ["#define main unused", f'#include "{PHASES}"', "#undef main"]
    lines += ["#define NAMED __attribute__((noipa))", definition]
    source.write_text("\n".join([*lines, f"int main() {{ set_up(); {call}; }}"]))
    assert 20_000 < run(source, start=name).stats("none")["instructions"] < 40_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": "set"}, "no whole call of a function named set;"),
        ({"skip": "1e6"}, "a whole number of instructions"),
        ({"skip": 10**12}, "leaves nothing to measure"),
        ({"skip": "set_up", "start": "work"}, "give only one"),
        ({"skip": "main", "args": ["marked"]}, "no region of interest is left after main"),
        ({"workload": "hashmap", "start": "main"}, "give --skip a number"),
        ({"workload": "hotspot", "skip": 5}, "needs a CPU machine"),
    ],
)
def test_what_cannot_be_skipped_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)


def test_a_run_that_mostly_makes_its_pool_says_so(tmp_path):
    subprocess.run(["gcc", PROGRAMS / "counter.c", "-o", tmp_path / "app", "-lpmemobj"], check=True)
    command = ("run", "./app", "-s", "none", "--json", "-")
    whole = sealsim(*command, "--", "one", cwd=tmp_path)
    assert "of the flushes create or open PMDK's pool" in whole.err
    rest = sealsim(*command, "--skip", "pmemobj_create", "--", "two", cwd=tmp_path)
    assert "warning" not in rest.err
    assert 30 <= rest.stats()["none"]["flushes"] < whole.stats()["none"]["flushes"] / 20
